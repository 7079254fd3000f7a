"""The cost contours, with the grid or the path that searched them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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
from steadfit.present.palette import GOLD, MUTED, RED, RINGS
from steadfit.present.plots import curves
from steadfit.present.plots.canvas import Replay, pyplot_figure
from steadfit.present.plots.chart import Chart, Place, check_result
from steadfit.present.plots.points import within_reach
from steadfit.present.plots.scene import Scene
from steadfit.solvers import Status

MAX_GRID = 2_000  # a finer grid would hide the contours
MAX_PATH = 5_000


def contours(fit: Fit | DescentTuning | Comparison, which: Which = None, ax: Axes | None = None) -> Axes:
    """The mean loss over two coefficients, in the coordinates of the search, with its grid or path.

    `which` names the two, as features or "intercept". By default they are the two strongest slopes.
    """
    fit, sampling = curves.descent_of(fit)
    plane = Plane.of(fit, which)
    chart = Chart(ax, "" if fit.history is None else curves.outcome(fit), sampling)
    _ground(chart, plane)
    if plane.grid is not None:
        if (size := len(plane.grid[0]) * len(plane.grid[1])) <= MAX_GRID:
            x, y = np.reshape(np.meshgrid(*plane.grid), (2, -1))
            chart.plot(x, y, "o", color="#333", mew=0, ms=min(15 / size**0.33, 5), label="points tried")
        chart.notes.append(f"A grid of {' × '.join(f'{len(axis):,}' for axis in plane.grid)} values.")
        best = f"best found: {number(fit.objective)}"
        chart.plot(*plane.path[-1], "o", color=RED, mec="white", ms=8, zorder=5, clip_on=False, label=best)
    elif len(plane.path):
        _trail(chart, plane.path, "start", color=RED, label=curves.method_of(fit))
    return _finish(chart, fit, plane)


def sweep_paths(result: Sweep, which: Which = None, ax: Axes | None = None) -> Axes:
    """The path of each run of `sf.sweep` over the contours."""
    check_result(result, Sweep)
    plane, chart = Plane.of(result.fits[0], which, result.fits[1:]), Chart(ax)
    _ground(chart, plane)
    lowest, highest = np.transpose([chart.ax.get_xlim(), chart.ax.get_ylim()])
    for k, (path, label) in enumerate(zip(plane.paths, curves.sweep_labels(result), strict=True)):
        style = curves.run_style(k, len(plane.paths), label)
        if result.fits[k].status is Status.DIVERGED:  # it would paint over the others
            inside = ((lowest <= path) & (path <= highest)).all(axis=1)
            path = path[: np.append(inside, False).argmin() + 1]
            style |= {"marker": "", "linestyle": "-", "alpha": 0.4}
        _trail(chart, path, zorder=4 - k / len(plane.paths), **style)
    return _finish(chart, result.fits[0], plane, legend="beside")


def animate(
    fit: Fit | DescentTuning | Comparison, frames: int = 30, which: Which = None, figure: Figure | None = None
) -> Replay:
    """The line settling on the data, beside its path over the contours. It sizes the figure.

    A long run is shown by at most `frames` of its steps, closer together at the start.
    """
    fit, sampling = curves.descent_of(fit)
    history, plane, scene = curves.history_of(fit), Plane.of(fit, which), Scene.of([fit], size=2_000)
    if not fit.converged:  # its coefficients would scatter the points
        scene = replace(scene, fit=replace(fit, solution=replace(fit.solution, beta=plane.bottom)))
    whole_number("frames", frames, 2, 1_000)
    figure = figure or pyplot_figure()
    figure.set_size_inches(10, 4.2)

    feature = scene.feature(None)
    left = scene.chart(figure.add_subplot(1, 2, 1), feature, {})
    left.notes.insert(0, sampling)
    _, x, at = scene.lines(left.ax, feature)[0]
    design = scene.profile.design(at)
    line = left.plot(x, np.full(len(x), np.nan), color=RED, linewidth=2)
    left.finish(scene.title(feature), feature.label, scene.target)
    counter = left.ax.text(0.02, 0.98, "", transform=left.ax.transAxes, va="top", backgroundcolor="white")
    counter.set_fontsize(9.5)

    right = Chart(figure.add_subplot(1, 2, 2), curves.outcome(fit))
    _ground(right, plane)
    trail = _trail(right, plane.path, color=RED)
    here = right.plot([], [], "o", color=RED, mec="white", ms=9)
    _finish(right, fit, plane, legend="nowhere")

    def show(step: int) -> Sequence[Artist]:
        with np.errstate(all="ignore"):
            fitted = design.fitted(history.parameters[step])
            line.set_ydata(within_reach(left.ax, fit.encoding.transform.inverse(fitted)))
        path = _visible(right.ax, plane.path[: step + 1])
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


def _ground(chart: Chart, plane: Plane) -> None:
    """The contours and their minimum."""
    ax, (first, second) = chart.ax, plane.axes
    if len(levels := _levels(plane.cost)):
        shades = colormaps["Blues"](np.linspace(0.42, 0.02, len(levels) + 1))
        edges = [np.nanmin(plane.cost) - abs(levels[0]), *levels, np.inf]
        ax.contourf(first, second, plane.cost.T, edges, colors=shades)
        rings = ax.contour(first, second, plane.cost.T, levels, colors=RINGS, linewidths=0.6)
        digits = 3 + int(np.log10(1 + np.abs(levels).max() / (np.ptp(levels) or 1)))
        ax.clabel(rings, levels[2::2], fmt=lambda value: number(value, digits), fontsize=7.5, colors=MUTED)
    ax.set(xlim=first[[0, -1]], ylim=second[[0, -1]])
    label = "minimum"
    if not all(min(axis) <= at <= max(axis) for axis, at in zip(plane.axes, plane.minimum, strict=True)):
        label += f", out of view at ({', '.join(number(at, 3) for at in plane.minimum)})"
    chart.plot(*plane.minimum, "*", color=GOLD, mec="#333", mew=0.7, markersize=13, zorder=4.5, label=label)


def _levels(cost: Floats, count: int = 10) -> Floats:
    """Round numbers whose contours are about evenly spaced, whatever the shape of the loss."""
    finite = cost[np.isfinite(cost)]
    if not len(finite) or not np.ptp(finite) > 1e-12 * np.abs(finite).max():
        return np.empty(0)
    levels = np.unique(np.quantile(finite, np.linspace(0, 1, count + 2)[1:-1] ** 2))
    unit = 10 ** np.floor(np.log10(np.maximum(np.diff(levels, prepend=finite.min()), 1e-300) / 2))
    levels = np.unique(np.round(levels / unit) * unit)
    return np.asarray(levels[(levels > finite.min()) & (levels < finite.max())])


def _trail(chart: Chart, path: Floats, start_label: str = "", **style: Any) -> Line2D:
    """A path, with a square at its start."""
    style = {"marker": "o" if len(path) <= 300 else "", "markersize": 3} | style | {"linewidth": 1.2}
    trail = chart.plot(*_visible(chart.ax, path).T, **style)
    chart.plot(*path[0], "s", color="white", mec="#333", markersize=6, zorder=4.2, label=start_label)
    return trail


def _visible(ax: Axes, path: Floats) -> Floats:
    """Enough of a path to draw it, up to where it has left for good."""
    path = path[_moments(len(path), MAX_PATH)]
    bounds = np.array([ax.get_xlim(), ax.get_ylim()])
    with np.errstate(all="ignore"):
        near = (np.abs(path - bounds.mean(axis=1)) < 1e4 * np.ptp(bounds, axis=1)).all(axis=1)
    return np.where(near[:, None], path, np.nan)


def _finish(chart: Chart, fit: Fit, plane: Plane, legend: Place = "above") -> Axes:
    chart.notes += plane.notes
    return chart.finish(f"Contours of the {curves.objective(fit)}", *plane.labels, legend)
