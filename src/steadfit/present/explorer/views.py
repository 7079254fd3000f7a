"""The three linked pictures."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, CustomJSTickFormatter, FixedTicker, PlainText
from bokeh.models.annotations.legends import Legend
from bokeh.plotting import figure
from contourpy import contour_generator

from steadfit.core.arrays import Floats
from steadfit.present.explorer.dragging import make_editable
from steadfit.present.explorer.lab import LOSSES
from steadfit.present.limits import limits
from steadfit.present.palette import BLUE, COLOURS, DOTS, FAINT, GOLD, MUTED, RED, RINGS
from steadfit.present.plane import contour_levels
from steadfit.present.text import printable

FAR = 1e3  # widths of the view, beyond which a diverging run is not followed
SHORT = """
const size = Math.abs(tick), value = +tick.toPrecision(12)
const plain = size == 0 || (size >= 1e-3 && size < 1e7)
if (plain) return value.toLocaleString("en", {maximumFractionDigits: 12})
return value.toExponential().replace("+", "")
"""
MAX_LOOSE = 500  # more points than this are a crowd


def _figure(name: str, title: str, height: int, **options: Any) -> Any:
    options |= {"x_range": (0.1, 1), "y_range": (0.1, 1)}  # fixed, so that dragging never moves the view
    plot: Any = figure(
        name=name,
        title=title,
        height=height,
        sizing_mode="stretch_width",
        tools="",
        toolbar_location=None,
        outline_line_color=None,
        min_border_left=70,
        **options,
    )
    plot.grid.grid_line_color = FAINT
    for axis in plot.axis:
        axis.update(axis_label_text_font_style="normal", axis_line_color=MUTED, minor_tick_line_color=None)
        axis.formatter = CustomJSTickFormatter(code=SHORT)
    return plot


def _key(plot: Any, items: dict[str, Any]) -> None:
    """Stand-ins are listed, since Bokeh has no swatch for what is empty or on the overlay."""
    nowhere = ColumnDataSource({"x": np.full(2, np.nan), "y": np.full(2, np.nan)})
    entries = [(label, [plot.add_glyph(nowhere, each.glyph.clone())]) for label, each in items.items()]
    legend = Legend(items=entries, orientation="horizontal", border_line_color=None)
    legend.update(padding=0, margin=2, spacing=12)
    plot.add_layout(legend, "below")


def _source(name: str) -> ColumnDataSource:
    return ColumnDataSource({"x": [], "y": []}, name=name)


def _fill(source: ColumnDataSource, points: Any) -> None:
    x, y = np.array(points, np.float64).reshape(-1, 2).T.copy()
    source.data = {"x": x, "y": y}


def _set_view(plot: Any, bounds: Any) -> None:
    for axis, (low, high) in zip((plot.x_range, plot.y_range), bounds, strict=True):
        axis.update(start=float(low), end=float(high))


def _view(plot: Any) -> Floats:
    return np.array([(axis.start, axis.end) for axis in (plot.x_range, plot.y_range)])


def _within_reach(plot: Any, points: Floats) -> Floats:
    """Points far outside the view are drawn in towards it, in the same direction: canvases overflow."""
    middle, width = _view(plot).mean(axis=1), np.ptp(_view(plot), axis=1)
    away = (np.clip(np.nan_to_num(points), -1e150, 1e150) - middle) / width
    return np.asarray(middle + width * away / np.maximum(np.abs(away).max(axis=-1, keepdims=True) / FAR, 1))


def _round_ticks(low: float, high: float) -> list[float]:
    """Evenly spread on a logarithmic axis, which Bokeh's own are not within two decades."""
    wanted = np.geomspace(low, high, 7)[1:-1]
    if high > 1e3 * low:
        return sorted({10.0 ** round(float(np.log10(tick))) for tick in wanted})
    digits = max(int(np.ceil(-np.log10(wanted[1] / wanted[0] - 1) + 0.5)), 1)
    return sorted({float(f"{tick:.{digits}g}") for tick in wanted})


class DataView:
    """The points, which the user can move, with the exact lines and the current one."""

    def __init__(self) -> None:
        self.plot = plot = _figure("data", "The data: drag a point, or click to add one", 420)
        self.crowd = ColumnDataSource({"x": [], "y": [], "w": []}, name="crowd")
        self.points = ColumnDataSource({"x": [], "y": [], "w": []}, name="points")
        self._crowd = plot.scatter(source=self.crowd, color=DOTS, line_color=None)
        dots = plot.scatter(
            source=self.points, color=DOTS, line_color=None, size=8, alpha=0.7, level="overlay"
        )
        dots.nonselection_glyph = None
        dots.selection_glyph = dots.glyph.clone(fill_color=RED, fill_alpha=1, size=10)
        make_editable(plot, dots, self.crowd)
        self._lines = {name: _source(f"{name} line") for name in ("current", *LOSSES)}
        drawn = {"current line": plot.line(source=self._lines["current"], color=RED, width=7, alpha=0.4)}
        for name, colour, dash in zip(LOSSES, COLOURS, ("solid", "dashed", "dotted"), strict=False):
            drawn[f"best {name}"] = plot.line(source=self._lines[name], color=colour, width=2, line_dash=dash)
        for renderer in drawn.values():
            renderer.level = "overlay"  # so that a line moves without the points being painted again
        _key(plot, drawn)

    def load(self, x: Floats, y: Floats, w: Floats, feature: str, target: str) -> str:
        """Returns a note if some points are out of view."""
        self.points.selected.indices = []
        loose = len(x) if len(x) <= MAX_LOOSE else 0
        for source, part in (self.crowd, slice(loose, None)), (self.points, slice(loose)):
            source.data = {"x": x[part].copy(), "y": y[part].copy(), "w": w[part].copy()}
        decades = np.log10(len(x))
        size, alpha = np.interp(decades, [2, 4], [9, 3]), np.interp(decades, [2, 4], [0.7, 0.25])
        self._crowd.glyph.update(size=size, fill_alpha=alpha)
        bounds = np.array([limits(x, 0.12), limits(y, 0.2)])
        _set_view(self.plot, bounds)
        self.plot.xaxis.axis_label = PlainText(text=printable(feature))  # a string could be read as TeX
        self.plot.yaxis.axis_label = PlainText(text=printable(target))
        hidden = int(((np.clip(x, *bounds[0]) != x) | (np.clip(y, *bounds[1]) != y)).sum())
        return f"Wild rows that are fitted but out of view: {hidden:,}." if hidden else ""

    def rows(self) -> Floats:
        """x, y and the weights, as the user has left them."""
        rows = np.hstack([[source.data[name] for name in "xyw"] for source in (self.crowd, self.points)])
        return np.compress(~np.isnan(rows[1]), rows, axis=1)

    def draw(self, name: str, line: Floats) -> None:
        """The part of the line that is in view: nothing clips the overlay."""
        (left, right), (low, high) = _view(self.plot)
        intercept, slope = line
        if slope:
            first, last = sorted([(low - intercept) / slope, (high - intercept) / slope])
            left, right = max(left, first), min(right, last)
        x = np.array([left, right])
        in_view = left < right and low <= intercept + slope * x.mean() <= high
        _fill(self._lines[name], np.column_stack([x, intercept + slope * x]) if in_view else [])


class ContourView:
    def __init__(self) -> None:
        self.plot = plot = _figure("contours", "The cost: click to set the start", 420)
        plot.grid.visible = False
        self._bands = ColumnDataSource({"xs": [], "ys": []}, name="rings")
        plot.multi_polygons(source=self._bands, fill_color="#3f86c6", fill_alpha=0.06, line_color=RINGS)
        self._marks = {name: _source(name) for name in ("grid", "path", "start", "minimum", "here")}
        marks, outlined = self._marks, {"line_color": "#333333"}
        self._grid = plot.scatter(source=marks["grid"], color="#333333", line_color=None)
        path = plot.line(source=marks["path"], color=RED, width=1.5)
        plot.scatter(source=marks["path"], color=RED, size=3)
        start = plot.scatter(source=marks["start"], marker="square", size=10, fill_color="white", **outlined)
        best = plot.scatter(source=marks["minimum"], marker="star", size=20, fill_color=GOLD, **outlined)
        here = plot.scatter(source=marks["here"], size=9, fill_color=RED, line_color="white")
        _key(plot, {"start": start, "path": path, "current": here, "minimum": best})

    def ground(self, first: Floats, second: Floats, cost: Floats, standardised: bool) -> None:
        """Each level fills all that lies below it, so the shade deepens towards the minimum."""
        tracer = contour_generator(first, second, cost.T, fill_type="OuterOffset")
        bands: list[Any] = [tracer.filled(-np.inf, level)[0] for level in contour_levels(cost, 12)]
        self._bands.data = {
            key: [[[outline[:, k].copy()] for outline in band] for band in bands]
            for k, key in enumerate(("xs", "ys"))
        }
        _set_view(self.plot, [first[[0, -1]], second[[0, -1]]])
        self.plot.xaxis.axis_label = "intercept (at the mean)" if standardised else "intercept"
        self.plot.yaxis.axis_label = "slope for one standard deviation" if standardised else "slope"

    def mark(self, name: str, points: Any) -> None:
        _fill(self._marks[name], _within_reach(self.plot, np.reshape(points, (-1, 2))))
        if name == "grid":
            self._grid.glyph.size = float(np.interp(len(points), [50, 2500], [5, 2]))


class CurveView:
    def __init__(self) -> None:
        self.plot = plot = _figure("curve", "The learning curve", 250, y_axis_type="log")
        self._ticks = plot.yaxis.ticker = FixedTicker()
        plot.xaxis[0].ticker.min_interval = 1
        self._curve, self._floor, self._here = _source("losses"), _source("floor"), _source("now")
        curve = plot.line(source=self._curve, color=BLUE, width=2.5)
        floor = plot.line(source=self._floor, color=MUTED, line_dash="dashed")
        here = plot.scatter(source=self._here, size=9, fill_color=RED, line_color="white")
        _key(plot, {"loss": curve, "current": here, "least possible": floor})

    def draw(self, losses: Floats, least: float, loss: str, unit: str) -> None:
        high = max(min(losses.max(), 1e4 * losses[0]), least) or 1.0
        low, last = max(min(least, losses.min()), 1e-12 * high), max(len(losses) - 1, 1)
        margin = max((high / low) ** 0.07, 1.05)
        _set_view(self.plot, [(-0.01 * last, 1.01 * last), (low / margin, high * margin)])
        self._ticks.ticks = _round_ticks(*_view(self.plot)[1])
        self.plot.xaxis.axis_label = unit
        self._shown = np.clip(losses, low, 1e3 * high)
        _fill(self._curve, np.column_stack([np.arange(len(losses)), self._shown]))
        _fill(self._floor, [(0, low), (last, low)])
        self.plot.yaxis.axis_label = f"mean loss ({loss})"

    def mark(self, step: int) -> None:
        _fill(self._here, [(step, self._shown[step])])
