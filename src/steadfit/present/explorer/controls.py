"""The widgets of the page, and where they go."""

from math import log10
from typing import Any

from bokeh.layouts import column, row
from bokeh.models.widgets import Button, CheckboxGroup, Div, NumericInput, Select, Slider

from steadfit.core.errors import UsageError
from steadfit.present.explorer.lab import GRID, LOSSES, MAX_ITERATIONS, METHODS, Settings, Table
from steadfit.present.text import printable

WIDTH = 230  # pixels
DECADES = 2.5  # that the step's slider covers on each side


class Controls:
    def __init__(self, table: Table) -> None:
        def control(kind: Any, name: str, **options: Any) -> Any:
            return kind(name=name, **{"width": WIDTH} | options)

        features = [(str(j), printable(name)) for j, name in table.features.items()]
        self.feature = control(
            Select, "feature", title="Feature", options=features, value=str(table.strongest)
        )
        self.loss = control(Select, "loss", title="Loss", options=list(LOSSES), value=Settings.loss)
        self.method = control(Select, "method", title="Method", options=list(METHODS), value=Settings.method)
        self.standardise = control(
            CheckboxGroup, "standardise", labels=["Standardise the feature"], active=[0]
        )
        self.step = control(NumericInput, "step", title="Step", mode="float", value=Settings.step, width=130)
        self.suggest = control(Button, "suggest", label="Suggest", width=90, align="end")
        self.dial = control(
            Slider, "dial", start=-4, end=2, step=0.02, value=-1, show_value=False, tooltips=False
        )
        self.iterations = control(
            Slider, "iterations", title="Iterations", start=1, end=MAX_ITERATIONS, value=Settings.iterations
        )
        self.spacing = control(
            Slider,
            "spacing",
            title="Grid spacing, % of the view",
            start=2,
            end=25,
            value=100 * Settings.spacing,
        )
        self.reset = control(Button, "reset", label="Reset the points and the start")
        self.play = control(Button, "play", label="Play", button_type="primary", width=80, align="end")
        self.position = Slider(name="position", title="Iteration", start=0, end=1, value=0)
        self.position.sizing_mode = "stretch_width"
        self.heading, self.lines = Div(name="heading"), Div(name="lines")
        self.status = Div(
            name="status", min_height=44, sizing_mode="stretch_width", styles={"font-size": "14px"}
        )

    def layout(self, data: Any, contours: Any, curve: Any) -> Any:
        wide: dict[str, Any] = {"sizing_mode": "stretch_width"}
        choices = self.feature, self.loss, self.method, self.standardise
        numbers = row(self.step, self.suggest), self.dial, self.iterations, self.spacing
        controls = column(*choices, *numbers, self.reset, self.lines, spacing=6)
        pair = row(data, contours, spacing=12, **wide)
        views = column(self.status, pair, row(self.play, self.position, spacing=12, **wide), curve, **wide)
        body = row(controls, views, spacing=20, **wide)
        return column(self.heading, body, styles={"padding": "10px 20px"}, min_width=900, **wide)

    def settings(self, start: tuple[float, float]) -> Settings:
        if not 1e-300 <= (self.step.value or 0) <= 1e300:
            raise UsageError("The step must be a positive number, from 1e-300 to 1e300.")
        numbers = self.step.value, int(self.iterations.value), self.spacing.value / 100
        return Settings(self.loss.value, self.method.value, *numbers, start)

    def set_step(self, step: float) -> None:
        self.step.value, middle = step, log10(step)
        self.dial.update(start=middle - DECADES, end=middle + DECADES, value=middle)

    @property
    def gridded(self) -> bool:
        return bool(self.method.value == GRID)

    def suit_method(self) -> None:
        for control in (self.step, self.suggest, self.dial, self.iterations):
            control.disabled = self.gridded
        self.spacing.disabled = not self.gridded
        self.position.title = "Grid point" if self.gridded else "Iteration"
