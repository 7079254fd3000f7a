"""The widgets of the page, and what is typed into them. `page.html` places each by its name."""

import re
from math import log10, nan
from typing import Any

from bokeh.models.widgets import Button, CheckboxGroup, Div, Select, Slider, TextInput

from steadfit.analysis.lab import GRID, LOSSES, MAX_ITERATIONS, METHODS, Sample, Settings
from steadfit.core.errors import UsageError
from steadfit.core.wording import printable, quote

DECADES = 2.5  # that the step's slider covers on each side
LARGEST = 1e100  # of a typed number, whose square must not overflow


class Controls:
    def __init__(self, sample: Sample) -> None:
        self.widgets: list[Any] = []

        def add(kind: Any, name: str, **options: Any) -> Any:
            self.widgets.append(kind(name=name, sizing_mode="stretch_width", margin=0, **options))
            return self.widgets[-1]

        features = [(str(j), printable(name)) for j, name in sample.features.items()]
        self.feature = add(Select, "feature", title="Feature", options=features, value=str(sample.strongest))
        self.loss = add(Select, "loss", title="Loss", options=list(LOSSES), value=Settings.loss)
        self.method = add(Select, "method", title="Method", options=list(METHODS), value=Settings.method)
        self.standardise = add(CheckboxGroup, "standardise", labels=["Standardise the feature"], active=[0])
        self.step = add(TextInput, "step", title="Step", value=f"{Settings.step:g}")
        self.suggest = add(Button, "suggest", label="Suggest")
        self.dial = add(
            Slider, "dial", start=-3.5, end=1.5, step=0.02, value=-1, show_value=False, tooltips=False
        )
        self.intercept = add(TextInput, "intercept", title="Start: intercept")
        self.slope = add(TextInput, "slope", title="Start: slope")
        self.iterations = add(
            Slider, "iterations", title="Iterations", start=1, end=MAX_ITERATIONS, value=Settings.iterations
        )
        self.spacing = add(
            Slider,
            "spacing",
            title="Grid spacing, % of the view",
            start=2,
            end=25,
            value=100 * Settings.spacing,
        )
        self.remove = add(Button, "remove", label="Remove the red point", disabled=True)
        self.reset = add(Button, "reset", label="Reset the points and the start")
        self.play = add(Button, "play", label="Play", button_type="primary")
        self.position = add(Slider, "position", title="Iteration", start=0, end=1, value=0)
        self.heading, self.lines, self.status = (add(Div, name) for name in ("heading", "lines", "status"))
        self.status.styles = {"font": "13px/17px Helvetica, Arial, sans-serif"}

    @property
    def gridded(self) -> bool:
        return bool(self.method.value == GRID)

    def settings(self) -> Settings:
        """Only the controls that the method uses are read."""
        if self.gridded:
            return Settings(self.loss.value, GRID, spacing=self.spacing.value / 100)
        iterations = int(self.iterations.value)
        return Settings(self.loss.value, self.method.value, self.typed_step(), iterations, self.typed_start())

    def typed_step(self) -> float:
        step = _typed_number("The step", self.step.value)
        if step <= 0:
            raise UsageError("The step must be a positive number.")
        return step

    def typed_start(self) -> tuple[float, float]:
        intercept = _typed_number("The start's intercept", self.intercept.value)
        return intercept, _typed_number("The start's slope", self.slope.value)

    def set_start(self, point: Any) -> None:
        self.intercept.value, self.slope.value = (f"{value + 0.0:.7g}" for value in point)

    def turn_dial(self) -> None:
        self.dial.value = middle = log10(self.typed_step())
        if not self.dial.start + 1 < middle < self.dial.end - 1:  # new ends are slow to draw
            self.dial.update(start=middle - DECADES, end=middle + DECADES)

    def suit_method(self) -> None:
        for control in (self.step, self.suggest, self.dial, self.intercept, self.slope, self.iterations):
            control.disabled = self.gridded
        self.spacing.disabled = not self.gridded
        self.position.title = "Grid point, counted from 0" if self.gridded else "Iteration"


def _typed_number(name: str, text: str) -> float:
    """A comma is a decimal mark, unless it could as well mark thousands."""
    spelt = text.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", spelt):
        readings = f"{spelt.replace(',', '')} or {spelt.replace(',', '.')}"
        raise UsageError(f"{name} {quote(text)} could be {readings}. Type one of those.")
    try:
        value = float(spelt.replace(",", "."))
    except ValueError:
        value = nan
    if not abs(value) <= LARGEST:
        found = f"not {quote(text)}" if spelt else "but it is empty"
        raise UsageError(f"{name} must be a number such as 0.5 or 1e-3, of size at most 1e100, {found}.")
    return value
