"""Rows as dots: a sample of them, on axes that wild values cannot stretch."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from steadfit.core.arrays import Floats
from steadfit.core.wording import shortened
from steadfit.present.palette import DOTS, RED
from steadfit.present.plots.chart import Chart

MAX_POINTS, CROWD = 10_000, 1_000
OFF_SCALE = "Triangles at the edge are rows off the scale."


def pinned(ax: Axes, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Points outside the axes move to their edge."""
    (left, right), (low, high) = ax.get_xbound(), ax.get_ybound()
    return np.clip(x, left, right), np.clip(y, low, high)


def within_reach(ax: Axes, y: Floats) -> Floats:
    """Heights cut off far outside the axes: Matplotlib overflows on what diverges."""
    low, high = ax.get_ylim()
    return np.clip(y, low - 1e4 * (high - low), high + 1e4 * (high - low))


def dots(chart: Chart, x: Floats, y: Floats, marked: bool = False) -> Line2D:
    """Smaller and fainter as they crowd, so that density shows. Set the limits of the axes first."""
    decades, crowded = np.log10(max(len(x), 1)), len(x) > CROWD
    size = float(np.interp(decades, [1.5, 2.5, 4], [5.5, 4, 2.4]))
    alpha = float(np.interp(decades, [2, 3, 4], [0.7, 0.45, 0.22]))
    colour, layer = DOTS, 1.5
    if marked:
        size, alpha = size * min(0.45 + chart.inches / 7, 1.1), min(1.5 * alpha, 1.0)
        colour, layer = RED, 2.5
    near_x, near_y = pinned(chart.ax, x, y)
    for marker, beyond in (">", x > near_x), ("<", x < near_x), ("^", y > near_y), ("v", y < near_y):
        if beyond.any():
            chart.plot(near_x[beyond], near_y[beyond], marker, color=colour, ms=4.5, mew=0, clip_on=False)
            chart.notes.append(OFF_SCALE)
    inside = (x == near_x) & (y == near_y)
    if crowded:  # a faint dot on its own would be missed, and those matter most
        patches = np.floor(25 * _shares(chart.ax, near_x, near_y)) @ [1, 100]
        _, patch, occupants = np.unique(patches, return_inverse=True, return_counts=True)
        lone = inside & (occupants[patch] <= 2)
        chart.plot(x[lone], y[lone], "o", color=colour, ms=size + 0.6, alpha=0.7, mew=0, zorder=layer)
        inside &= ~lone
    x, y = x[inside], y[inside]
    return chart.plot(x, y, "o", color=colour, ms=size, alpha=alpha, mew=0, zorder=layer, rasterized=crowded)


def name_points(chart: Chart, x: Floats, y: Floats, names: list[str]) -> None:
    """Label the first points, one for each name, leaving out any label that would cover an earlier one."""
    x, y = pinned(chart.ax, x, y)
    taken: list[Floats] = []
    for k, (name, place) in enumerate(zip(names, _shares(chart.ax, x, y), strict=False)):
        if any((np.abs(place - other) < (0.13, 0.05)).all() for other in taken):
            continue
        taken.append(place)
        across, up = place  # near an edge, the label goes inwards
        offset = -5 if across > 0.75 else 5, 8 if up < 0.03 else -8 if up > 0.97 else 0
        text = chart.ax.annotate("", (x[k], y[k]), offset, textcoords="offset points", size=8, color="#333")
        text.set(ha="right" if across > 0.75 else "left", va="center", in_layout=False)
        chart.inscribe(text, shortened(name, 30))


def _shares(ax: Axes, x: Floats, y: Floats) -> Floats:
    """How far across and up the axes each point lies, from 0 to 1."""
    return (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
