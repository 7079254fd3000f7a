"""Rows as dots: a sample of them, on axes that wild values cannot stretch."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from steadfit.core.arrays import Floats, Mask
from steadfit.core.wording import shortened
from steadfit.present.limits import limits
from steadfit.present.palette import DOTS, RED
from steadfit.present.plots.lettering import inscribe

MAX_POINTS = 10_000
OFF_SCALE = "Triangles at the edge are rows off the scale."


def sample_note(shown: int, total: int, extra: str = "") -> str:
    return f"A sample of {shown:,} of the {total:,} rows{extra}." if shown < total else ""


def frame(
    ax: Axes, x: Floats, y: Floats, tight: bool = True, scale: tuple[float, float] | None = None
) -> str:
    """Set the limits for these points, or a given vertical `scale`. Returns a note if some fall outside."""
    ax.set(xlim=limits(x, tight=tight), ylim=scale or limits(y, tight=tight))
    outside = bool((np.abs(np.subtract(pinned(ax, x, y), [x, y])) > 0).any())
    return OFF_SCALE * outside


def pinned(ax: Axes, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    (left, right), (low, high) = sorted(ax.get_xlim()), sorted(ax.get_ylim())
    return np.clip(x, left, right), np.clip(y, low, high)


def within_reach(ax: Axes, y: Floats) -> Floats:
    """Heights cut off far outside the axes: Matplotlib overflows on what diverges."""
    low, high = ax.get_ylim()
    return np.clip(y, low - 1e4 * (high - low), high + 1e4 * (high - low))


def dots(ax: Axes, x: Floats, y: Floats, marked: bool = False) -> Line2D:
    """Smaller and fainter as they crowd, so that density shows. Call `frame` first."""
    crowd = np.log10(max(len(x), 1))
    size = float(np.interp(crowd, [1.5, 2.5, 4], [5.5, 4, 2.4]))
    alpha = float(np.interp(crowd, [2, 3, 4], [0.7, 0.45, 0.22]))
    colour = RED if marked else DOTS
    if marked:
        size, alpha = size * min(0.45 + ax.bbox.width / ax.figure.dpi / 7, 1.1), min(1.5 * alpha, 1.0)
    left, up = pinned(ax, x, y)
    for marker, beyond in ((">", x > left), ("<", x < left), ("^", y > up), ("v", y < up)):
        if beyond.any():
            ax.plot(left[beyond], up[beyond], marker, color=colour, markersize=4.5, mew=0, clip_on=False)
    inside = (x == left) & (y == up)
    style = {"color": colour, "markersize": size, "alpha": alpha, "mew": 0, "rasterized": len(x) > 1000}
    if len(x) > 1000:  # a faint dot on its own would be missed, and those matter most
        lone = _lone(ax, left, up) & inside
        ax.plot(
            x[lone], y[lone], "o", color=colour, markersize=size + 0.6, alpha=0.7, mew=0, zorder=1.5 + marked
        )
        inside &= ~lone
    return ax.plot(x[inside], y[inside], "o", zorder=1.5 + marked, **style)[0]  # type: ignore[arg-type]


def _lone(ax: Axes, x: Floats, y: Floats) -> Mask:
    """The points that share their patch of the axes with at most one other."""
    patches = np.floor(25 * (ax.transScale + ax.transLimits).transform(np.column_stack([x, y])))
    _, which, sizes = np.unique(patches @ [1, 100], return_inverse=True, return_counts=True)
    return np.asarray(sizes[which] <= 2)


def name_points(ax: Axes, x: Floats, y: Floats, names: list[str]) -> None:
    """Label points in order of importance, leaving out any label that would cover another."""
    taken: list[Floats] = []
    for point, name in zip(np.column_stack(pinned(ax, x, y)), names, strict=True):
        at = (ax.transScale + ax.transLimits).transform(point)
        if any((np.abs(at - other) < (0.13, 0.05)).all() for other in taken):
            continue
        taken.append(at)
        side = -1 if at[0] > 0.75 else 1
        text = ax.annotate(
            "",
            tuple(point),
            (5 * side, 8 * (int(at[1] < 0.03) - int(at[1] > 0.97))),
            textcoords="offset points",
            size=8,
            color="#333",
        )
        text.set(ha="right" if side < 0 else "left", va="center", in_layout=False)
        inscribe(text, shortened(name, 30))
