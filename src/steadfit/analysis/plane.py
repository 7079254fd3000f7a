"""The cost over two coefficients, framed round a search. Plots and the explorer both draw it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import serial_blas
from steadfit.losses import Loss
from steadfit.models.linear import Fit
from steadfit.rows import ArrayRows
from steadfit.solvers import Problem, Solution, solve
from steadfit.solvers.iterative.coordinates import Coordinates, raw, standardised
from steadfit.solvers.iterative.landscape import Landscape
from steadfit.solvers.iterative.surface import costs, penalties
from steadfit.solvers.tuning.unfactored import Unfactored

Which = tuple[int | str, int | str] | None

POINTS, SQUARED_POINTS = 101, 301  # along each axis; the surface of MSE needs no rows
ROWS, OWN_LOSS_ROWS = 10_000, 3_000  # behind any other surface
ESCAPE = 2.5  # a path is followed to this multiple of its first distance from the minimum


@dataclass(frozen=True, eq=False)
class Plane:
    """A slice through the minimum. Points are pairs, in the coordinates that the search moved in."""

    axes: tuple[Floats, Floats]
    cost: Floats  # the mean loss at (axes[0][i], axes[1][j])
    labels: tuple[str, str]
    minimum: Floats
    bottom: Floats  # all the coefficients there, on the columns of the design
    paths: tuple[Floats, ...]  # one for each fit; that of an exact fit is empty
    grid: tuple[Floats, Floats] | None  # the values that a grid search tried first
    notes: tuple[str, ...]

    @property
    def path(self) -> Floats:
        return self.paths[0]

    @classmethod
    def of(cls, fit: Fit, which: Which = None, others: Sequence[Fit] = ()) -> "Plane":
        """`others` are further searches of the same problem, in the same coordinates."""
        whole, grid = fit.checked_training(), fit.details.get("grid")
        factored = whole.without_l1 if isinstance(whole, Unfactored) else whole
        coordinates = raw(factored) if grid else _coordinates(fit, factored)
        problem, notes, squared = whole, [], fit.loss.exact_form == "squared"
        size = ROWS if fit.loss.exact_form else OWN_LOSS_ROWS
        if not squared and whole.moments.n > size:
            problem = whole.on(ArrayRows.of(whole.rows.sample(size)))
            notes.append(f"Contours from a sample of {size:,} of the {fit.n_rows:,} rows.")
        bottom = fit.solution.beta if fit.converged else _exact(problem, fit.loss).beta
        pair = _pair(fit, coordinates, bottom, which)
        origin = coordinates.from_user(bottom)
        minimum = origin[pair]
        with np.errstate(all="ignore"):
            histories = [run.solution.history for run in (fit, *others)]
            steps = [history.parameters if history else bottom[None][:0] for history in histories]
            paths = tuple(coordinates.from_user(each)[:, pair] for each in steps)

        tried = grid and tuple(grid.axes[j - (not fit.has_intercept)] for j in coordinates.free[pair])
        noise = typical_size(whole.rows.sample(1000).residual(bottom)) or 1.0
        units = np.equal.outer(pair, np.arange(len(origin))).astype(np.float64)  # one along each axis
        bounds = window(minimum, paths, noise / np.linalg.norm(units @ coordinates.stretch.T, axis=1))
        for k, values in enumerate(tried or ()):
            if len(values) > 1:
                bounds[k] = values[[0, -1]] + 0.03 * np.ptp(values) * np.array([-1, 1])
        first, second = np.linspace(bounds[:, 0], bounds[:, 1], SQUARED_POINTS if squared else POINTS).T
        origin[pair] = 0.0
        directions = coordinates.to_user(units)
        cost = _surface(problem, fit.loss, coordinates.to_user(origin), directions, [first, second])
        if len(origin) > 2:
            notes.append("The other coefficients are held at their best values.")
        across, up = (_label(fit.names, coordinates, j) for j in coordinates.free[pair])
        return cls((first, second), cost, (across, up), minimum, bottom, paths, tried, tuple(notes))


def window(minimum: Floats, paths: Sequence[Floats], unit: Floats) -> Floats:
    """(low, high) on each axis: a square in `unit`s round the minimum and the paths, until they escape."""
    near = minimum[None]
    for path in paths:
        with np.errstate(all="ignore"):
            distance = np.abs((path - minimum) / unit).max(axis=1)
        near = np.vstack([near, path[distance <= ESCAPE * max(distance[:1].sum(), 1.0)]])
    low, high = near.min(axis=0), near.max(axis=0)
    half = max(0.7 * float(((high - low) / unit).max()), 2.0) * unit
    middle = (low + high) / 2
    half = np.maximum(half, 1e-13 * np.abs(middle))  # or its ends would round to one number
    return np.column_stack([middle - half, middle + half])


def _exact(problem: Problem, loss: Loss) -> Solution:
    return problem.exact(loss) if isinstance(problem, Unfactored) else solve(problem, loss)


def _coordinates(fit: Fit, problem: Problem) -> Coordinates:
    """Those of the search. But once coded levels are decorrelated, no axis stands for one column."""
    own: Coordinates | None = fit.details.get("coordinates")
    return standardised(problem) if own is None or (problem.grouped and own.name == "decorrelated") else own


def _label(names: list[str], coordinates: Coordinates, position: int) -> str:
    """Words for one coefficient, where 0 is the intercept."""
    if coordinates.name == "raw":
        return f"slope of {names[position - 1]}" if position else "intercept"
    return f"slope of {coordinates.name} {names[position - 1]}" if position else "intercept (at the mean row)"


def _pair(fit: Fit, coordinates: Coordinates, bottom: Floats, which: Which) -> list[int]:
    """Two positions in a point. By default the strongest slopes, or the intercept and the only one."""
    free = coordinates.free.tolist()
    if len(free) < 2:
        raise DataError("Contours need two coefficients, and this model has fewer.")
    if which is not None:
        names = ["intercept", *fit.names]
        chosen = [names.index(each) if each in names else each for each in which]
        if len(set(chosen)) != 2 or not set(chosen) <= set(free):
            raise UsageError(f"which must be two of {[names[j] for j in free]}, not {which!r}.")
        return [free.index(each) for each in chosen]
    assert fit.problem is not None
    strength = np.append(0.0, np.abs(bottom[1:]) * fit.problem.moments.deviation[:-1] + 1e-300)[free]
    if grid := fit.details.get("grid"):
        strength[[len(grid.axes[j - (not fit.has_intercept)]) == 1 for j in free]] = -1.0
    return sorted(np.argsort(-strength, kind="stable")[:2].tolist())


def _surface(problem: Problem, loss: Loss, origin: Floats, directions: Floats, axes: list[Floats]) -> Floats:
    """The objective at origin + a directions[0] + b directions[1], for each a and b of `axes`."""
    l1 = None
    if isinstance(problem, Unfactored):
        l1, problem = problem.shrinkage.l1, problem.without_l1
    squares = None if loss.exact_form == "squared" else problem.penalty  # the bowl of MSE includes them
    added = penalties(squares, l1, origin, directions, axes)
    if loss.exact_form != "squared":  # each direction becomes a column, however many X has
        rows = problem.rows.collect()
        problem = Problem(ArrayRows(rows.design.times(directions[:, 1:].T), rows.residual(origin), rows.w))
        origin, directions = np.zeros(3), np.column_stack([directions[:, 0], np.eye(2)])
    plain = raw(problem)
    with serial_blas():
        landscape = Landscape(problem, loss, plain)
        return added + costs(landscape, plain.from_user(origin), plain.from_user(directions), axes)
