"""The cost contours, with the grid or the path that searched them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from steadfit.analysis.leaderboard import Comparison
from steadfit.analysis.plane import Plane, Which
from steadfit.analysis.tuning import DescentTuning, Sweep
from steadfit.core.arrays import Floats
from steadfit.core.settings import whole_number
from steadfit.core.wording import number
from steadfit.models.linear import Fit
from steadfit.present.limits import contour_levels
from steadfit.present.palette import GOLD, MUTED, RED, RINGS
from steadfit.present.plots import curves
from steadfit.present.plots.canvas import Key, axes_or_new, figure_or_new, finish
from steadfit.present.plots.points import within_reach
from steadfit.present.plots.replay import Replay
from steadfit.present.plots.results import check_result
from steadfit.present.plots.scene import Scene
from steadfit.solvers import Status

MAX_GRID = 2_000  # a finer grid would hide the contours
MAX_PATH = 5_000


def contours(fit: Fit | DescentTuning | Comparison, which: Which = None, ax: Axes | None = None) -> Axes:
    """The mean loss over two coefficients, in the coordinates of the search, with its grid or path.

    `which` names the two, as features or "intercept". By default they are the two strongest slopes.
    """
    fit, notes = curves.descent_of(fit)
    plane = Plane.of(fit, which)
    ax = axes_or_new(ax)
    key = _ground(ax, plane)
    if plane.grid is not None:
        if (size := len(plane.grid[0]) * len(plane.grid[1])) <= MAX_GRID:
            first, second = np.reshape(np.meshgrid(*plane.grid), (2, -1))
            tried = ax.plot(first, second, "o", color="#333", mew=0, ms=min(15 / size**0.33, 5))[0]
            key.append((tried, "points tried"))
        notes.append(f"A grid of {' × '.join(f'{len(axis):,}' for axis in plane.grid)} values.")
        best = ax.plot(*plane.path[-1], "o", color=RED, mec="white", markersize=8, zorder=5, clip_on=False)[0]
        key.append((best, f"best found: {number(fit.objective)}"))
    elif len(plane.path):
        key += [(_trail(ax, plane.path, color=RED), curves.method_of(fit)), (_start(ax, plane.path), "start")]
    if fit.history is not None:
        notes.insert(0, curves.outcome(fit))
    return finish(ax, _title(fit), *plane.labels, [*notes, *plane.notes], key)


def sweep_paths(result: Sweep, which: Which = None, ax: Axes | None = None) -> Axes:
    """The path of each run of `sf.sweep` over the contours."""
    check_result(result, Sweep)
    plane = Plane.of(result.fits[0], which, result.fits[1:])
    ax = axes_or_new(ax)
    key = _ground(ax, plane)
    runs: Key = []
    for k, (path, label) in enumerate(zip(plane.paths, curves.sweep_labels(result), strict=True)):
        style = curves.run_style(k, len(plane.paths)) | {"zorder": 4 - k / len(plane.paths)}
        if result.fits[k].status is Status.DIVERGED:  # it would paint over the others
            inside = (np.clip(path, *np.transpose([ax.get_xlim(), ax.get_ylim()])) == path).all(axis=1)
            path = path[: np.append(inside, False).argmin() + 1]
            style |= {"marker": "", "linestyle": "-", "alpha": 0.4}
        runs.append((_trail(ax, path, **style), label))
        _start(ax, path)
    key = curves.thinned(runs) + key
    return finish(ax, _title(result.fits[0]), *plane.labels, plane.notes, key, "beside")


def animate(
    fit: Fit | DescentTuning | Comparison, frames: int = 30, which: Which = None, figure: Figure | None = None
) -> Replay:
    """The line settling on the data, beside its path over the contours. It sizes the figure.

    A long run is shown by at most `frames` of its steps, closer together at the start.
    """
    fit, notes = curves.descent_of(fit)
    history, plane, scene = curves.history_of(fit), Plane.of(fit, which), Scene.of([fit], size=2_000)
    if not fit.converged:  # its coefficients would scatter the points
        scene = replace(scene, beta=plane.bottom)
    whole_number("frames", frames, 2, 1_000)
    figure = figure_or_new(figure)
    figure.set_size_inches(10, 4.2)
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)

    feature = scene.features[0]
    notes += [scene.adjustment, *scene.notes, *scene.draw(left, feature, {})[1]]
    x, design = feature.trace(left, fit.encoding)
    line = left.plot(x, np.full(len(x), np.nan), color=RED, linewidth=2)[0]
    finish(left, scene.title(feature), feature.label, scene.target, notes)
    _ground(right, plane)
    trail, here = (
        _trail(right, plane.path, color=RED),
        right.plot([], [], "o", color=RED, mec="white", ms=9)[0],
    )
    _start(right, plane.path)
    finish(right, _title(fit), *plane.labels, [curves.outcome(fit), *plane.notes])
    counter = left.text(0.02, 0.98, "", transform=left.transAxes, va="top", size=9.5, backgroundcolor="white")

    def show(step: int) -> Sequence[Artist]:
        with np.errstate(all="ignore"):
            line.set_ydata(within_reach(left, design.fitted(history.parameters[step])))
        path = _visible(right, plane.path[: step + 1])
        trail.set_data(*path.T)
        here.set_data(*path[-1:].T)
        counter.set_text(f"{curves.unit_of(fit)} {step:,}: mean loss {number(history.loss[step])}")
        return line, trail, here, counter

    return Replay(figure, show, _moments(len(history), frames))


def _moments(length: int, most: int) -> list[int]:
    """The first and last of `length` positions and some between, with gaps that grow."""
    if length <= most:
        return list(range(length))
    extra = np.round((length - most) * np.linspace(0, 1, most) ** 4).astype(int)
    return (np.arange(most) + extra).tolist()  # type: ignore[no-any-return]


def _ground(ax: Axes, plane: Plane) -> Key:
    first, second = plane.axes
    if len(levels := contour_levels(plane.cost)):
        shades = colormaps["Blues"](np.linspace(0.42, 0.02, len(levels) + 1))
        edges = [np.nanmin(plane.cost) - abs(levels[0]), *levels, np.inf]
        ax.contourf(first, second, plane.cost.T, edges, colors=shades)
        rings = ax.contour(first, second, plane.cost.T, levels, colors=RINGS, linewidths=0.6)
        digits = 2 + int(np.log10(1 + np.abs(levels).max() / (np.ptp(levels) or 1)))
        ax.clabel(
            rings, levels[2::2], fmt=lambda value: number(value, digits + 1), fontsize=7.5, colors=MUTED
        )
    ax.set(xlim=first[[0, -1]], ylim=second[[0, -1]])
    star = ax.plot(*plane.minimum, "*", color=GOLD, mec="#333", mew=0.7, markersize=13, zorder=4.5)[0]
    if all(min(axis) <= at <= max(axis) for axis, at in zip(plane.axes, plane.minimum, strict=True)):
        return [(star, "minimum")]
    return [(star, f"minimum, out of view at ({', '.join(number(at, 3) for at in plane.minimum)})")]


def _trail(ax: Axes, path: Floats, **style: object) -> Line2D:
    style = {"marker": "o" if len(path) <= 300 else "", "markersize": 3} | style | {"linewidth": 1.2}
    return ax.plot(*_visible(ax, path).T, **style)[0]  # type: ignore[arg-type]


def _start(ax: Axes, path: Floats) -> Line2D:
    return ax.plot(*path[0], "s", color="white", mec="#333", markersize=6, zorder=4.2)[0]


def _visible(ax: Axes, path: Floats) -> Floats:
    """Enough of a path to draw it, up to where it has left for good."""
    path = path[_moments(len(path), MAX_PATH)]
    bounds = np.array([ax.get_xlim(), ax.get_ylim()])
    with np.errstate(all="ignore"):
        near = (np.abs(path - bounds.mean(axis=1)) < 1e4 * np.ptp(bounds, axis=1)).all(axis=1)
    return np.where(near[:, None], path, np.nan)


def _title(fit: Fit) -> str:
    return f"Contours of the mean loss ({fit.loss.name})"
