"""Rows as dots: a sample of them, on axes that wild values cannot stretch."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from steadfit.arrays import Floats, Ints
from steadfit.present.limits import limits
from steadfit.present.plots.canvas import DOTS, RED
from steadfit.present.plots.lettering import count, inscribe, short
from steadfit.rows import Block, Rows

MAX_POINTS = 10_000


def sample_note(shown: int, total: int, extra: str = "") -> str:
    return f"A sample of {shown:,} of the {total:,} rows{extra}." if shown < total else ""


def rows_with(rows: Rows, ids: Ints) -> Block:
    return Block.join(rows.reduce(partial(_chosen, ids)))


def _chosen(ids: Ints, block: Block) -> list[Block]:
    return [block.take(np.flatnonzero(np.isin(block.ids, ids)))]


def frame(ax: Axes, x: Floats, y: Floats) -> str:
    """Set the limits for these points. Returns a note if some fall outside."""
    ax.set(xlim=limits(x), ylim=limits(y))
    outside = int((np.column_stack(pinned(ax, x, y)) != np.column_stack([x, y])).any(axis=1).sum())
    return f"Off the scale, as triangles at the edge: {count(outside, 'row')}." if outside else ""


def pinned(ax: Axes, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return np.clip(x, *sorted(ax.get_xlim())), np.clip(y, *sorted(ax.get_ylim()))


def dots(ax: Axes, x: Floats, y: Floats, marked: bool = False) -> Line2D:
    """Smaller and fainter as they crowd, so that density shows. Call `frame` first."""
    crowd = np.log10(max(len(x), 1))
    size, alpha = (
        np.interp(crowd, [1.5, 2.5, 4], [5.5, 4, 2.4]),
        np.interp(crowd, [2, 3, 4], [0.7, 0.45, 0.22]),
    )
    colour = RED if marked else DOTS
    if marked:
        size, alpha = 1.1 * size, min(1.6 * alpha, 1.0)
    left, up = pinned(ax, x, y)
    for marker, beyond in ((">", x > left), ("<", x < left), ("^", y > up), ("v", y < up)):
        if beyond.any():
            ax.plot(left[beyond], up[beyond], marker, color=colour, markersize=5, mew=0, clip_on=False)
    inside = (x == left) & (y == up)
    style = {"color": colour, "markersize": size, "alpha": alpha, "mew": 0, "rasterized": len(x) > 1000}
    return ax.plot(x[inside], y[inside], "o", zorder=1.5 + marked, **style)[0]  # type: ignore[arg-type]


def name_points(ax: Axes, x: Floats, y: Floats, names: list[str]) -> None:
    """Label points in order of importance, leaving out any label that would cover another."""
    taken: list[Floats] = []
    for point, name in zip(np.column_stack(pinned(ax, x, y)), names, strict=True):
        at = (ax.transScale + ax.transLimits).transform(point)
        if any((np.abs(at - other) < (0.2, 0.05)).all() for other in taken):
            continue
        taken.append(at)
        side = -1 if at[0] > 0.75 else 1
        text = ax.annotate("", tuple(point), (5 * side, 0), textcoords="offset points", size=8, color="#333")
        text.set(ha="right" if side < 0 else "left", va="top" if at[1] > 0.97 else "center", in_layout=False)
        inscribe(text, short(name, 30))
