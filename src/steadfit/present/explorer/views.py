"""The three linked pictures. Their titles and keys are in `page.html`."""

from pathlib import Path
from typing import Any

import numpy as np
from bokeh.events import Pan, PanEnd, PanStart, Tap
from bokeh.models import (
    ColumnDataSource,
    CustomJS,
    CustomJSTickFormatter,
    FixedTicker,
    NoOverlap,
    PlainText,
    Range1d,
)
from bokeh.models.tools import PanTool, ResetTool, WheelZoomTool, ZoomInTool, ZoomOutTool
from bokeh.plotting import figure

from steadfit.analysis.lab import LOSSES
from steadfit.core.arrays import Floats
from steadfit.core.wording import number, printable
from steadfit.present.explorer.clipping import clip, within
from steadfit.present.limits import limits
from steadfit.present.palette import BLUE, COLOURS, DOTS, FAINT, GOLD, MUTED, RED, RINGS

SHORT = """
const size = Math.abs(tick), value = +tick.toPrecision(12)
const plain = size == 0 || (size >= 1e-3 && size < 1e7)
window.tickFormat ??= new Intl.NumberFormat("en", {maximumFractionDigits: 12}) // slow to make
return plain ? tickFormat.format(value) : value.toExponential().replace("+", "")
"""
FONT = "Helvetica, Arial, sans-serif"
MAX_LOOSE = 500  # more points than this are a crowd
OVERLAY = "overlay"  # what is drawn at this level moves without the rest being painted again


class View:
    """A plot whose ranges move only when they are framed, or by the user's zoom."""

    def __init__(self, name: str, **options: Any) -> None:
        across, up = Range1d(start=0.1, end=1), Range1d(start=0.1, end=1)
        self.ranges: list[Any] = [across, up]
        self.plot: Any = figure(name=name, x_range=across, y_range=up, tools="", **options)
        self.plot.update(sizing_mode="stretch_both", toolbar_location=None, outline_line_color=None)
        self.plot.update(min_border_right=14, min_border_top=8)
        self.plot.grid.grid_line_color = FAINT
        for axis in self.plot.axis:
            axis.update(
                axis_label_text_font=FONT,
                axis_label_text_font_style="normal",
                axis_line_color=MUTED,
                formatter=CustomJSTickFormatter(code=SHORT),
                major_label_policy=NoOverlap(min_distance=2),
                major_label_text_font=FONT,
                minor_tick_line_color=None,
            )
        self._marks: dict[str, ColumnDataSource] = {}

    def allow_zoom(self, *tools: Any) -> None:
        self.wheel = wheel = WheelZoomTool(visible=False, zoom_on_axis=False)
        self.plot.add_tools(wheel, ZoomInTool(factor=0.5), ZoomOutTool(factor=0.5), ResetTool(), *tools)
        self.plot.toolbar.update(active_scroll=wheel, logo=None)
        self.plot.toolbar_location = "right"
        self.plot.xaxis[0].ticker.desired_num_ticks = 4

    @property
    def bounds(self) -> Floats:
        return np.array([(axis.start, axis.end) for axis in self.ranges])

    def frame(self, bounds: Any) -> None:
        for axis, (low, high) in zip(self.ranges, np.asarray(bounds).tolist(), strict=True):
            axis.update(start=low, end=high, reset_start=low, reset_end=high)

    def source(self, name: str) -> ColumnDataSource:
        return self._marks.setdefault(name, ColumnDataSource({"x": [], "y": []}, name=name))

    def mark(self, name: str, points: Any, **columns: Any) -> None:
        x, y = np.array(points, np.float64).reshape(-1, 2).T.copy()
        source = self._marks[name]
        data: Any = {key: [] for key in source.data} | {"x": x, "y": y} | columns
        if not all(np.array_equal(data[key], source.data[key]) for key in data):  # a change costs a painting
            source.data = data

    def clear(self) -> None:
        for name in self._marks:
            self.mark(name, [])


class DataView(View):
    """The points, which the user can move, with the exact lines and the current one."""

    def __init__(self) -> None:
        super().__init__("data")
        self.allow_zoom()
        plot = self.plot
        self.crowd = ColumnDataSource({"x": [], "y": [], "w": []}, name="crowd")
        self.points = ColumnDataSource({"x": [], "y": [], "w": []}, name="points")
        self._crowd = plot.scatter(source=self.crowd, color=DOTS, line_color=None)
        dots = plot.scatter(source=self.points, color=DOTS, line_color=None, size=8, alpha=0.7, level=OVERLAY)
        dots.nonselection_glyph = None
        dots.selection_glyph = dots.glyph.clone(fill_color=RED, fill_alpha=1, size=10)
        self.editor = CustomJS.from_file(
            Path(__file__).with_name("points.mjs"), plot=plot, points=self.points, crowd=self.crowd
        )
        for event in (Tap, PanStart, Pan, PanEnd):
            plot.js_on_event(event, self.editor)
        plot.line(source=self.source("current line"), color=RED, width=7, alpha=0.4, level=OVERLAY)
        for name, colour, dash in zip(LOSSES, COLOURS, ("solid", "dashed", "dotted"), strict=False):
            plot.line(
                source=self.source(f"{name} line"), color=colour, width=2, line_dash=dash, level=OVERLAY
            )
        pointer = self.source("line pointer")
        pointer.data.update(text=[], baseline=[])
        label = plot.text(source=pointer, text_baseline="baseline", text_align="center", level=OVERLAY)
        label.glyph.update(text_color=RED, text_font={"value": FONT}, text_font_size="12px")
        label.glyph.update(background_fill_color="white", background_fill_alpha=0.7)

    def load(self, points: Floats, feature: str, target: str) -> None:
        self.points.selected.indices = []
        self._loaded = points
        x, y, _ = points
        loose = len(x) if len(x) <= MAX_LOOSE else 0
        for source, part in (self.crowd, points[:, loose:]), (self.points, points[:, :loose]):
            source.data = dict(zip("xyw", part.copy(), strict=True))
        decades = np.log10(len(x))
        size, alpha = np.interp(decades, [2, 4], [9, 3]), np.interp(decades, [2, 4], [0.7, 0.25])
        self._crowd.glyph.update(size=size, fill_alpha=alpha)
        self.frame([limits(x, 0.12), limits(y, 0.2)])
        for axis, (low, high) in zip(self.ranges, self.bounds, strict=True):
            axis.min_interval = max(1e-6 * (high - low), 1e-12 * abs(high))
        self.plot.xaxis.axis_label = PlainText(text=printable(feature))  # a string could be read as TeX
        self.plot.yaxis.axis_label = PlainText(text=printable(target))

    def rows(self) -> Floats:
        """x, y and the weights, as the user has left them."""
        rows = np.hstack([[source.data[name] for name in "xyw"] for source in (self.crowd, self.points)])
        return np.compress(~np.isnan(rows[1]), rows, axis=1)

    @property
    def edited(self) -> bool:
        """To pick a row up changes only the order."""
        return not np.array_equal(np.sort(self.rows()), np.sort(self._loaded))

    def draw(self, name: str, line: Floats) -> None:
        """The part of the line that is in view: nothing clips the overlay."""
        bounds, (intercept, slope) = self.bounds, line
        left, right = np.column_stack([bounds[0], intercept + slope * bounds[0]])
        self.mark(f"{name} line", clip(left[None], right[None], bounds))

    def draw_current(self, line: Floats) -> None:
        """If the line misses the middle of the view, an arrow at the edge says where it is."""
        self.draw("current", line)
        middle, (low, high) = self.bounds[0].mean(), self.bounds[1]
        height = line[0] + line[1] * middle
        if low <= height <= high:
            self.mark("line pointer", [])
            return
        where = f"the current line is at {number(height, 4 if abs(height) < 1e9 else 2)} here"
        if height < low:
            self.mark("line pointer", [middle, low], text=[f"{where}\n▼"], baseline=["bottom"])
        else:
            self.mark("line pointer", [middle, high], text=[f"▲\n{where}"], baseline=["top"])


class ContourView(View):
    def __init__(self) -> None:
        super().__init__("contours")
        self.allow_zoom(PanTool(visible=False))
        plot, source, outlined = self.plot, self.source, {"line_color": "#333333"}
        plot.grid.visible = False
        plot.lod_timeout = 0  # nothing here is drawn coarsely while zooming, so no later repaint is due
        # Each ring is filled, so the shade deepens towards the minimum.
        plot.patches(
            "x", "y", source=source("rings"), fill_color="#3f86c6", fill_alpha=0.06, line_color=RINGS
        )
        self._grid = plot.scatter(source=source("grid"), color="#333333", line_color=None)
        plot.line(source=source("segments"), color=RED, width=1.5)
        plot.scatter(source=source("path"), color=RED, size=3)
        plot.scatter(source=source("start"), marker="square", size=10, fill_color="white", **outlined)
        plot.scatter(source=source("minimum"), marker="star", size=20, fill_color=GOLD, **outlined)
        plot.scatter(source=source("here"), size=9, fill_color=RED, line_color="white")
        source("pointer").data["angle"] = []
        plot.scatter(source=source("pointer"), marker="triangle", angle="angle", size=13, color=RED)

    def draw_rings(self, rings: list[Floats], minimum: Floats, units: Floats, standardised: bool) -> None:
        self._marks["rings"].data = {key: [ring[:, k].copy() for ring in rings] for k, key in enumerate("xy")}
        self.mark("minimum", minimum)
        for axis, unit in zip(self.ranges, units, strict=True):
            # Any closer, and rounding would shape the contours. A power of ten seldom needs sending again.
            axis.min_interval = 10.0 ** round(np.log10(unit) - 3)
        self.plot.xaxis.axis_label = "intercept (at the mean)" if standardised else "intercept"
        self.plot.yaxis.axis_label = "slope per standard deviation" if standardised else "slope"

    def lay_grid(self, axes: Any) -> None:
        points = np.reshape(np.meshgrid(*axes), (2, -1)).T
        self.mark("grid", points)
        self._grid.glyph.size = float(np.interp(len(points), [50, 2500], [5, 2]))

    def draw(self, path: Floats, here: Floats) -> None:
        bounds = self.bounds
        segments = clip(path[:-1], path[1:], bounds)
        gaps = np.full((len(segments), 1, 2), np.nan)
        self.mark("segments", np.hstack([segments, gaps]))
        for name, points in ("path", path), ("start", path[:1]), ("here", here[None]):
            self.mark(name, points[within(points, bounds)])
        if within(here, bounds):
            self.mark("pointer", [])
            return
        # The pointer is where a line from the last point in view would leave it.
        seen, width = path[within(path, bounds)], np.ptp(bounds, axis=1)
        origin = seen[-1] if len(seen) else bounds.mean(axis=1)
        leaves = clip(origin[None], here[None], bounds)[0, 1]
        edge = leaves.clip(bounds[:, 0] + 0.03 * width, bounds[:, 1] - 0.03 * width)
        across, up = (here - origin) / width
        self.mark("pointer", edge, angle=[float(np.arctan2(-across, up))])


class CurveView(View):
    def __init__(self) -> None:
        super().__init__("curve", y_axis_type="log")
        plot = self.plot
        self._ticks = plot.yaxis.ticker = FixedTicker()
        plot.xaxis[0].ticker.min_interval = 1
        plot.line(source=self.source("losses"), color=BLUE, width=2.5)
        plot.line(source=self.source("floor"), color=MUTED, line_dash="dashed")
        plot.scatter(source=self.source("now"), size=9, fill_color=RED, line_color="white")

    def draw(self, losses: Floats, least: float, label: str) -> None:
        """A loss of 0, which no logarithmic axis has, lies on the lower edge."""
        positive = [loss for loss in (*losses, least) if loss > 0] or [1.0]
        low, high = np.log10([min(positive), max(positive)])
        margin = max(0.07 * (high - low), 0.02)
        top = 10 ** min(high + margin, 308.0)
        bottom = max(10 ** (low - margin), top / 1e307)  # their ratio must not overflow
        last = max(len(losses) - 1, 1)
        self.plot.x_range.update(start=-0.01 * last, end=1.01 * last)
        self.plot.y_range.update(start=bottom, end=top)
        self._ticks.ticks = _round_ticks(bottom, top)
        self._curve = np.column_stack([np.arange(len(losses)), np.maximum(losses, bottom)])
        self.mark("losses", self._curve)
        self.mark("floor", [(0, least), (last, least)] if least >= bottom else [])
        self.plot.yaxis.axis_label = label

    def point_at(self, step: int) -> None:
        self.mark("now", self._curve[step])


def _round_ticks(low: float, high: float) -> list[float]:
    """Evenly spread on a logarithmic axis, which Bokeh's own are not within two decades."""
    wanted = np.geomspace(low, high, 9)[1::2]
    if high / 1e3 > low:
        return sorted({10.0 ** round(float(np.log10(tick))) for tick in wanted})
    digits = max(int(np.ceil(-np.log10(wanted[1] / wanted[0] - 1) + 0.5)), 1)
    return sorted({float(f"{tick:.{digits}g}") for tick in wanted})
