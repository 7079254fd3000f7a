"""The mean loss at every point of a grid, without a pass for each.

MSE needs no rows. Along the intercept, MAE, quantile and Huber losses need the residuals sorted once
and their running sums. Any other loss is evaluated on pieces that stay in cache.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.parallel import imap, serial_blas
from steadfit.core.progress import track
from steadfit.losses import Huber, Loss
from steadfit.rows import Block
from steadfit.solvers.iterative.coordinates import raw
from steadfit.solvers.iterative.landscape import Landscape
from steadfit.solvers.iterative.running_sums import shifted_totals
from steadfit.solvers.problem import Problem

MAX_POINTS = 20_000_000
MAX_WORK = 2e11  # evaluations of the loss: several minutes
PIECE = 100_000  # residuals computed at once
SORT_COST = 4  # sorting a residual takes about as long as this many evaluations
HUBER_SPAN = 1e4  # on an axis wider than this many deltas, running sums of squares cancel


def cost_surface(
    problem: Problem, loss: Loss, beta: Floats, which: tuple[int, int], first: Floats, second: Floats
) -> Floats:
    """cost[i, j]: the mean loss at `beta` with its entries `which` set to first[i] and second[j].

    All are in the user's units, and entry 0 of `beta` is the intercept.
    """
    if which[0] > which[1]:
        return cost_surface(problem, loss, beta, (which[1], which[0]), second, first).T
    coordinates = raw(problem)
    if which[0] == which[1] or not np.isin(which, coordinates.free).all():
        raise UsageError(f"Choose two of the fitted coefficients {coordinates.free.tolist()}, not {which}.")
    origin = np.array(beta, dtype=np.float64)
    origin[list(which)] = 0.0
    directions = coordinates.from_user(np.eye(len(origin))[list(which)])
    axes = [np.asarray(first, np.float64), np.asarray(second, np.float64)]
    with serial_blas():
        return costs(Landscape(problem, loss, coordinates), coordinates.from_user(origin), directions, axes)


def check_size(landscape: Landscape, shape: Sequence[int], sortable: bool) -> None:
    points, n = prod(shape), landscape.whitened.n
    work = 0 if landscape.quadratic else points * n
    if sortable and shifted_totals(landscape.loss) is not None:
        work = min(work, work // shape[0] * SORT_COST)
    if points > MAX_POINTS or work > MAX_WORK:
        size = f"{points:,}" if points < 1e15 else f"over 1e{len(str(points)) - 1}"
        raise UsageError(
            f"The grid is too large: {size} points on {n:,} rows. The limits are {MAX_POINTS:,} points and "
            f"{MAX_WORK:.0e} evaluations of the loss. Use a wider spacing with zoom=, or another solver."
        )


def costs(landscape: Landscape, origin: Floats, directions: Floats, axes: Sequence[Floats]) -> Floats:
    """The mean loss at origin + the sum of axes[k][i] directions[k], with one dimension for each axis."""
    stretch, whitened, loss = landscape.coordinates.stretch, landscape.whitened, landscape.loss
    shape = [len(axis) for axis in axes]
    moves = directions @ stretch.T
    if landscape.quadratic:
        check_size(landscape, shape, sortable=False)
        bottom, least, _ = landscape.bowl
        # Rotated so that term k has only the axes from k on: most terms are then small arrays.
        triangle = np.linalg.qr(np.vstack([moves, stretch @ origin - bottom]).T, mode="r")
        open_axes = np.ix_(*axes)
        total = np.full(shape, 2 * least)
        with np.errstate(over="ignore"):
            for k, row in enumerate(triangle):
                total += sum((row[j] * open_axes[j] for j in range(k, len(axes))[::-1]), row[-1]) ** 2
        total /= 2
        return total

    moves = moves @ whitened.basis.T
    along_intercept = moves[0, 0] != 0 and not moves[0, 1:].any()
    shifts = moves[0, 0] * axes[0]
    sums = shifted_totals(loss) if along_intercept and shape[0] > SORT_COST else None
    if isinstance(loss, Huber) and np.ptp(shifts) > HUBER_SPAN * (loss.delta or 0.0):
        sums = None
    check_size(landscape, shape, sortable=sums is not None)
    beta = landscape.beta(origin)
    if sums is None:
        task = partial(_block_costs, partial(_direct, loss), beta, moves, axes)
        return np.reshape(whitened.rows.reduce(task), shape) / whitened.weight
    middle = float(shifts.mean())
    beta[0] += middle
    task = partial(_block_costs, partial(sums, shifts - middle), beta, moves[1:], axes[1:])
    return np.reshape(whitened.rows.reduce(task).T, shape) / whitened.weight


def _block_costs(
    total: Callable[[Floats, Floats | None], Floats],
    beta: Floats,
    moves: Floats,
    axes: Sequence[Floats],
    block: Block,
) -> Floats:
    """`total(residuals, weights)` for each point of the grid, given one row of residuals a point."""
    shape = [len(axis) for axis in axes]
    columns = np.vstack([block.residual(beta), -block.project(moves.T).T])
    size, points = max(PIECE // block.n, 1), prod(shape)

    def piece(first: int) -> Floats:
        flat = np.arange(first, min(first + size, points))
        indices = np.unravel_index(flat, shape) if shape else ()
        mix = np.column_stack([np.ones(len(flat)), *(a[i] for a, i in zip(axes, indices, strict=True))])
        with np.errstate(all="ignore"):
            return total(np.dot(mix, columns), block.w)

    firsts = range(0, points, size)
    return np.concatenate(list(track(imap(piece, firsts), "Searching the grid", len(firsts))))


def _direct(loss: Loss, r: Floats, w: Floats | None) -> Floats:
    values = loss.value(r.ravel()).reshape(r.shape)
    return values.sum(axis=1) if w is None else np.dot(values, w)  # type: ignore[no-any-return]
