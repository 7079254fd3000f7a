"""What each control changes. One `Page` serves one browser tab."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import ButtonClick, ConnectionLost, DocumentReady, Tap
from bokeh.models import CustomJS

from steadfit.analysis.lab import GRID, LOSSES, Lab, Sample, Settings
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.present import palette
from steadfit.present.explorer import words
from steadfit.present.explorer.clipping import within
from steadfit.present.explorer.controls import Controls
from steadfit.present.explorer.views import ContourView, CurveView, DataView

Action = Callable[[], None]

PLAY, PAUSE = "Play", "Pause"
GRID_FRAMES = 100  # in the replay of a grid, which may have thousands of points
DEBOUNCE = 10  # milliseconds for which the values of a slider or a zoom are gathered
STOPPED = "document.getElementById('stopped').hidden = false; document.querySelector('main').inert = true"
# Where the views are stacked, the wheel must scroll the page.
FREE_WHEEL = """
const wide = matchMedia("(min-width: 1024px)")
wide.onchange = () => wheels.forEach(wheel => wheel.modifiers = wide.matches ? {} : {ctrl: true})
wide.onchange()
"""
# The browser asks for each step of a replay once it has painted the last, so a slow one drops none.
ASK_FOR_NEXT = """
if (play.label == pause) requestAnimationFrame(() => {
    clearTimeout(window.nextStep)
    window.nextStep = setTimeout(() => play.tags = [performance.now()], 30)
})
"""


class Page:
    def __init__(self, sample: Sample, source: str, document: Document) -> None:
        self.sample, self.source, self.document = sample, source, document
        self.data, self.contours, self.curve = DataView(), ContourView(), CurveView()
        self.ui = Controls(sample)
        self.settings = Settings()  # of the last search
        self.step_is_chosen = False
        self._failed = False  # if so, nothing is drawn, and the next action draws everything
        self._busy = False
        self._waiting: set[Action] = set()
        self._listen()
        self._lay_out()
        self._react(self._change_feature)

    def _lay_out(self) -> None:
        document = self.document
        document.title = "Steadfit explorer"
        html = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        document.template = html  # type: ignore[assignment]  # Bokeh takes a string too
        document.template_variables.update(
            {name: getattr(palette, name) for name in ("COLOURS", "GOLD", "MUTED", "RED")}
        )
        with document.models.freeze():  # or each root would list every model again
            for model in (*self.ui.widgets, self.data.plot, self.contours.plot, self.curve.plot):
                document.add_root(model)
        wheels = [self.data.wheel, self.contours.wheel]
        document.js_on_event(DocumentReady, CustomJS(args={"wheels": wheels}, code=FREE_WHEEL))
        # A restarted server knows nothing of this tab, so to reconnect would only hide the loss.
        document.config.update(reconnect_session=False, notify_connection_status=False)
        document.js_on_event(ConnectionLost, CustomJS(code=STOPPED))

    def _listen(self) -> None:
        ui = self.ui
        for model, name, action in (
            (ui.feature, "value", self._change_feature),
            (ui.loss, "value", self._change_loss),
            (ui.method, "value", self._change_method),
            (ui.standardise, "active", self._change_scaling),
            (ui.step, "value", self._type_step),
            (ui.intercept, "value", self._frame),
            (ui.slope, "value", self._frame),
            (ui.play, "tags", self._advance),
            (self.data.points, "data", self._change_points),
        ):
            self._watch(model, name, action, self._react)
        for slider, action in (
            (ui.dial, self._slide_step),
            (ui.iterations, self._search),
            (ui.spacing, self._search),
            (ui.position, self._show),
        ):
            self._watch(slider, "value", action, self._react_soon)
        for view, action in (self.data, self._zoom_data), (self.contours, self._zoom_contours):
            for axis in view.ranges:
                self._watch(axis, "start", action, self._react_soon)
                self._watch(axis, "end", action, self._react_soon)
        ui.suggest.on_click(lambda: self._react(self._suggest))
        ui.reset.on_click(lambda: self._react(self._change_feature))
        ui.play.on_click(lambda: self._react(self._toggle))
        self.contours.plot.on_event(Tap, lambda event: self._react(lambda: self._click_start(event)))
        ask_for_next = CustomJS(args={"play": ui.play, "pause": PAUSE}, code=ASK_FOR_NEXT)
        ui.play.js_on_change("label", ask_for_next)
        ui.status.js_on_change("text", ask_for_next)
        ui.remove.js_on_event(ButtonClick, self.data.editor)
        self.document.js_on_event(DocumentReady, self.data.editor)
        self.data.points.selected.on_change(
            "indices", lambda attr, old, new: ui.remove.update(disabled=not new)
        )

    @staticmethod
    def _watch(model: Any, name: str, action: Action, react: Callable[[Action], None]) -> None:
        model.on_change(name, lambda attr, old, new: react(action))

    def _react(self, action: Action) -> None:
        """Ignores the page's own changes, and shows a mistake in place of the results."""
        if self._busy:
            return
        self._busy = True
        try:
            with np.errstate(all="ignore"):
                action()
        except (DataError, UsageError) as error:
            self._fail(error)
        finally:
            self._busy = False

    def _react_soon(self, action: Action) -> None:
        """Sliders and zooms send values faster than they can be worked out, so only the latest is."""

        def catch_up() -> None:
            self._waiting.discard(action)
            self._react(action)

        if not self.document.session_context:
            self._react(action)
        elif not self._busy and action not in self._waiting:
            self._waiting.add(action)
            self.document.add_timeout_callback(catch_up, DEBOUNCE)

    @once
    def lab(self) -> Lab:
        """Made on demand, so that while the points cannot be fitted every control says so."""
        x, y, w = self.data.rows()
        return Lab(x, y, w, bool(self.ui.standardise.active))

    def _change_feature(self) -> None:
        sample, j = self.sample, int(self.ui.feature.value)
        self.data.load(sample.points(j), sample.features[j], sample.encoding.target)
        self.ui.set_start(Settings.start)
        self._read_points()
        self._change_loss()

    def _change_loss(self) -> None:
        if not self.step_is_chosen:
            self._suggest_step()
        self._frame()

    def _change_method(self) -> None:
        self._frame(keep=GRID not in (self.ui.method.value, self.settings.method))

    def _change_scaling(self) -> None:
        self._read_points()
        with suppress(UsageError):  # the start stays the same line, if it is one
            before = replace(self.lab, standardise=not self.lab.standardise)
            self.ui.set_start(self.lab.point(before.line(np.array(self.ui.typed_start()))))
        self._frame()

    def _change_points(self) -> None:
        self._read_points()
        self._frame(keep=bool(within(self.lab.goal(self.ui.loss.value).beta, self.contours.bounds)))

    def _read_points(self) -> None:
        vars(self).pop("lab", None)
        self._draw_data()

    def _type_step(self) -> None:
        self.step_is_chosen = True
        self.ui.turn_dial()
        self._search()

    def _slide_step(self) -> None:
        self.step_is_chosen, self.ui.step.value = True, f"{10**self.ui.dial.value:.2g}"
        self._search()

    def _suggest(self) -> None:
        self.step_is_chosen = False
        self._suggest_step()
        self._search()

    def _suggest_step(self) -> None:
        with suppress(UsageError):  # a search that needs the start will say what is wrong with it
            self.ui.step.value = f"{self.lab.suggested_step(self.ui.loss.value, self.ui.typed_start()):g}"
            self.ui.turn_dial()

    def _click_start(self, event: Any) -> None:
        point = np.array([event.x, event.y], np.float64)
        if within(point, self.contours.bounds) and not self.ui.gridded:
            self.ui.set_start(point)
            self._search()

    def _zoom_data(self) -> None:
        self._draw_data()
        self._show()

    def _zoom_contours(self) -> None:
        if self.ui.gridded:  # a grid fills the view
            self._frame(keep=True)
        else:
            self._draw_contours()
            self._show()

    def _draw_data(self) -> None:
        points = self.data.rows()[:2].T
        n_hidden = int((~within(points, self.data.bounds)).sum())
        self.ui.heading.text = words.heading(
            self.sample, self.source, len(points), n_hidden, self.data.edited
        )
        for name in LOSSES:
            self.data.draw(name, self.lab.line(self.lab.exact(name).beta))

    def _draw_contours(self) -> None:
        lab, loss = self.lab, self.ui.loss.value
        rings = lab.rings(loss, self.contours.bounds)
        self.contours.draw_rings(rings, lab.goal(loss).beta, lab.units(loss), lab.standardise)

    def _frame(self, keep: bool = False) -> None:
        self.ui.suit_method()
        if not keep:
            self.contours.frame(self.lab.bounds(self.ui.settings()))
        self._draw_contours()
        self._search()

    def _search(self) -> None:
        self.ui.play.label = PLAY
        lab, self.settings = self.lab, self.ui.settings()
        if self._failed:
            self._failed = False
            self._draw_data()
            self._frame()
            return
        self.run, best = lab.search(self.settings, self.contours.bounds), lab.goal(self.settings.loss)
        assert self.run.history is not None
        self.history = self.run.history
        self.contours.lay_grid(self.run.details["grid"].axes if self.ui.gridded else ([], []))
        self.curve.draw(self.history.loss, best.objective, words.LOSS_NAMES[best.loss.name][0])
        last = len(self.history) - 1
        self.ui.position.update(end=max(last, 1), value=last, disabled=False)
        self.ui.play.disabled = False
        self._show()

    def _show(self) -> None:
        if self._failed:
            return
        step = min(int(self.ui.position.value), len(self.history) - 1)
        path = self.history.parameters[: step + 1]
        line = self.lab.line(path[-1])
        self.contours.draw(path[:0] if self.ui.gridded else path, path[-1])
        self.curve.point_at(step)
        self.data.draw_current(line)
        self.ui.lines.text = words.lines(self.lab, line)
        self.ui.status.text = words.status(self.lab, self.settings, self.run, step)

    def _fail(self, error: Exception) -> None:
        self.ui.play.label = PLAY
        self._failed = self.ui.play.disabled = self.ui.position.disabled = True
        for view in (self.data, self.contours, self.curve):
            view.clear()
        self.ui.status.text, self.ui.lines.text = words.problem(error), ""

    def _toggle(self) -> None:
        ui = self.ui
        ui.play.label = PAUSE if ui.play.label == PLAY else PLAY
        if ui.play.label == PAUSE and ui.position.value >= len(self.history) - 1:
            ui.position.value = 0
            self._show()

    def _advance(self) -> None:
        """A descent shows every step, since any stride could hide an oscillation."""
        ui, last = self.ui, len(self.history) - 1
        if ui.play.label == PAUSE:
            stride = 1 + last // GRID_FRAMES if ui.gridded else 1
            ui.position.value = min(int(ui.position.value) + stride, last)
            ui.play.label = PLAY if ui.position.value == last else PAUSE
            self._show()
