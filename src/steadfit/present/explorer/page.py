"""What each control changes. One `Page` serves one browser tab."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bokeh.document import Document
from bokeh.events import Tap
from bokeh.models.widgets import Slider

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.present.explorer import words
from steadfit.present.explorer.controls import Controls
from steadfit.present.explorer.lab import LOSSES, Lab, Settings, Table
from steadfit.present.explorer.views import ContourView, CurveView, DataView

TICK = 60  # milliseconds between the frames of a replay
LULL = 10  # milliseconds for which a slider's values are gathered


class Page:
    def __init__(self, table: Table, source: str, document: Document) -> None:
        self.table, self.source, self.document = table, source, document
        self.data, self.contours, self.curve = DataView(), ContourView(), CurveView()
        self.start, self.step_is_chosen = Settings.start, False
        self._busy = False
        self._waiting: set[Callable[[], None]] = set()
        self._ticker: Any = None
        self.ui = Controls(table)
        self._listen()
        document.title = "Steadfit explorer"
        document.add_root(self.ui.layout(self.data.plot, self.contours.plot, self.curve.plot))
        self._react(self._change_feature)()

    def _listen(self) -> None:
        changes = [
            (self.ui.feature, "value", self._change_feature),
            (self.ui.loss, "value", self._change_loss),
            (self.ui.standardise, "active", self._change_scaling),
            (self.data.points, "data", self._change_points),
            (self.ui.step, "value", self._type_step),
            (self.ui.dial, "value", self._slide_step),
            (self.ui.position, "value", self._show),
            *(
                (control, "value", self._search)
                for control in (self.ui.method, self.ui.iterations, self.ui.spacing)
            ),
        ]
        for model, name, action in changes:
            model.on_change(name, self._watcher(action, isinstance(model, Slider)))
        for button, action in (
            (self.ui.suggest, self._suggest),
            (self.ui.reset, self._change_feature),
            (self.ui.play, self._toggle),
        ):
            button.on_click(self._react(action))
        self.contours.plot.on_event(Tap, lambda event: self._react(lambda: self._move_start(event))())

    def _watcher(self, action: Callable[[], None], slides: bool) -> Callable[[str, Any, Any], None]:
        """A slider sends values faster than they can be worked out, so only its latest is."""

        def catch_up() -> None:
            self._waiting.discard(action)
            self._react(action)()

        def watch(attr: str, old: Any, new: Any) -> None:
            if not (slides and self.document.session_context):
                self._react(action)()
            elif not self._busy and action not in self._waiting:
                self._waiting.add(action)
                self.document.add_timeout_callback(catch_up, LULL)

        return watch

    def _react(self, action: Callable[[], None]) -> Callable[[], None]:
        """`action` as a callback: it ignores the page's own changes, and shows a mistake as the status."""

        def callback() -> None:
            if not self._busy:
                with self._working():
                    action()

        return callback

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._busy = True
        try:
            with np.errstate(all="ignore"):
                yield
        except (DataError, UsageError) as error:
            self._pause()
            self.ui.status.text = words.problem(error)
        finally:
            self._busy = False

    def _change_feature(self) -> None:
        table, j = self.table, int(self.ui.feature.value)
        rows, self.start = table.rows, Settings.start
        note = self.data.load(
            rows.X[:, j], rows.y, rows.weigh(np.ones(rows.n)), table.features[j], table.target
        )
        self.ui.heading.text = words.heading(table, self.source, note)
        self._read_points()
        self._change_loss()

    def _change_loss(self) -> None:
        if not self.step_is_chosen:
            self._suggest_step()
        self._frame()

    def _change_scaling(self) -> None:
        self._read_points()
        self._frame()

    def _change_points(self) -> None:
        self._read_points()
        self._frame(keep=self._in_view(self.lab.exact(self.ui.loss.value).beta))

    def _in_view(self, point: Floats) -> bool:
        return bool(((self.bounds[:, 0] < point) & (point < self.bounds[:, 1])).all())

    def _type_step(self) -> None:
        self.step_is_chosen = True
        self.ui.set_step(self.ui.settings(self.start).step)
        self._search()

    def _slide_step(self) -> None:
        self.step_is_chosen, self.ui.step.value = True, float(f"{10**self.ui.dial.value:.2g}")
        self._search()

    def _suggest(self) -> None:
        self.step_is_chosen = False
        self._suggest_step()
        self._search()

    def _move_start(self, event: Any) -> None:
        point = np.array([event.x, event.y], np.float64)
        if self._in_view(point) and not self.ui.gridded:
            intercept, slope = self.lab.line(point).tolist()
            self.start = intercept, slope
            self._search()

    def _suggest_step(self) -> None:
        self.ui.set_step(self.lab.suggested_step(Settings(self.ui.loss.value, start=self.start)))

    def _read_points(self) -> None:
        self.__dict__.pop("lab", None)
        for name in LOSSES:
            self.data.draw(name, self.lab.line(self.lab.exact(name).beta))

    @once
    def lab(self) -> Lab:
        """Made on demand, so that while the points cannot be fitted every control says so."""
        x, y, w = self.data.rows()
        return Lab(x, y, w, bool(self.ui.standardise.active))

    def _frame(self, keep: bool = False) -> None:
        lab, loss = self.lab, self.ui.loss.value
        if not keep:
            self.bounds = lab.bounds(Settings(loss, start=self.start))
        self.contours.ground(*lab.surface(loss, self.bounds), lab.standardise)
        self.contours.mark("minimum", lab.exact(loss).beta)
        self._search()

    def _search(self) -> None:
        self.ui.suit_method()
        self._pause()
        settings = self.ui.settings(self.start)
        run, best = self.lab.search(settings, self.bounds), self.lab.exact(settings.loss)
        assert run.history is not None
        self.history = run.history
        axes: Any = run.details["grid"].axes if self.ui.gridded else ([], [])
        self.contours.mark("grid", np.reshape(np.meshgrid(*axes), (2, -1)).T)
        self.contours.mark("start", [] if self.ui.gridded else self.history.parameters[0])
        self.curve.draw(self.history.loss, best.objective, settings.loss, str(self.ui.position.title).lower())
        self.ui.status.text = words.status(run, best, settings)
        self.ui.position.update(end=max(len(self.history) - 1, 1), value=len(self.history) - 1)
        self._show()

    def _show(self) -> None:
        step = min(int(self.ui.position.value), len(self.history) - 1)
        path = self.history.parameters[: step + 1]
        self.contours.mark("path", [] if self.ui.gridded else path)
        self.contours.mark("here", path[-1])
        self.curve.mark(step)
        self.data.draw("current", line := self.lab.line(path[-1]))
        self.ui.lines.text = words.lines(self.lab, line)

    def _toggle(self) -> None:
        if self._ticker is not None:
            self._pause()
            return
        if self.ui.position.value >= len(self.history) - 1:
            self.ui.position.value = 0
            self._show()
        self.ui.play.label = "Pause"
        self._ticker = self.document.add_periodic_callback(self._react(self._advance), TICK)

    def _advance(self) -> None:
        """One step at a time at first, where most happens, and then in strides."""
        now, last = int(self.ui.position.value), len(self.history) - 1
        self.ui.position.value = min(now + 1 + now // 25 + last // 300, last)
        self._show()
        if self.ui.position.value == last:
            self._pause()

    def _pause(self) -> None:
        if self._ticker is not None:
            self.document.remove_periodic_callback(self._ticker)
        self._ticker, self.ui.play.label = None, "Play"
