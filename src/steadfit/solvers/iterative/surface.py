"""The mean loss at every point of a grid, without a pass for each.

MSE needs no rows. Along the intercept, MAE, quantile and Huber losses need the residuals sorted once
and their running sums. Any other loss is evaluated on pieces that stay in cache.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import log10, prod
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.parallel import imap, serial_blas
from steadfit.core.progress import track
from steadfit.losses import Huber, Loss
from steadfit.rows import Block
from steadfit.solvers.anchor import Anchor, rise
from steadfit.solvers.iterative.coordinates import raw
from steadfit.solvers.iterative.landscape import Landscape
from steadfit.solvers.iterative.lasso import landscape_of
from steadfit.solvers.iterative.product import unit_vectors
from steadfit.solvers.iterative.running_sums import shifted_totals
from steadfit.solvers.problem import Problem, Quadratic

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
    landscape = landscape_of(problem, loss, raw)
    coordinates = landscape.coordinates
    if which[0] == which[1] or not np.isin(which, coordinates.free).all():
        raise UsageError(f"Choose two of the fitted coefficients {coordinates.free.tolist()}, not {which}.")
    origin = np.array(beta, dtype=np.float64)
    origin[list(which)] = 0.0
    directions = coordinates.from_user(unit_vectors(which, len(origin)))
    axes = [np.asarray(first, np.float64), np.asarray(second, np.float64)]
    with serial_blas():
        return costs(landscape, coordinates.from_user(origin), directions, axes)


def check_size(landscape: Landscape, shape: Sequence[int], sortable: bool) -> None:
    points, n = prod(shape), landscape.whitened.n
    work = 0 if landscape.quadratic else points * n
    if sortable and shifted_totals(landscape.loss) is not None:
        work = min(work, work // shape[0] * SORT_COST)
    if points > MAX_POINTS or work > MAX_WORK:
        size = f"{points:,}" if points < 1e15 else f"over 1e{int(log10(points))}"
        raise UsageError(
            f"The grid is too large: {size} points on {n:,} rows. The limits are {MAX_POINTS:,} points and "
            f"{MAX_WORK:.0e} evaluations of the loss. Use a wider spacing with zoom=, or another solver."
        )


def costs(landscape: Landscape, origin: Floats, directions: Floats, axes: Sequence[Floats]) -> Floats:
    """The mean loss at origin + the sum of axes[k][i] directions[k], with one dimension for each axis."""
    cost = heights(landscape, origin, directions, axes)
    cost += landscape.anchor.base
    return cost


def heights(landscape: Landscape, origin: Floats, directions: Floats, axes: Sequence[Floats]) -> Floats:
    """`costs` less the constant that wild rows add."""
    height = _loss_heights(landscape, origin, directions, axes)
    squares = None if landscape.quadratic else landscape.problem.penalty  # a bowl includes them
    if squares or landscape.l1 is not None:
        to_user = landscape.coordinates.to_user
        height += penalties(squares, landscape.l1, to_user(origin), to_user(directions), axes)
    return height


def penalties(
    squares: Quadratic | None, l1: Floats | None, origin: Floats, directions: Floats, axes: Sequence[Floats]
) -> Floats:
    """Their sum at each point of such a grid, which is in the user's units."""
    total = np.zeros([len(axis) for axis in axes])
    factors: list[Floats] = [np.ones(()), *np.ix_(*axes)]
    vectors = np.vstack([origin, directions])
    if squares:
        products = vectors[:, 1:] @ squares.times(vectors[:, 1:].T)
        for (i, j), product in np.ndenumerate(products):
            total += product / 2 * factors[i] * factors[j]
    if l1 is not None:
        moves = directions.any(axis=0)
        total += l1[~moves] @ np.abs(origin[~moves])
        for j in np.flatnonzero(moves * l1):
            total += l1[j] * np.abs(sum(map(np.multiply, vectors[:, j], factors)))
    return total


def _loss_heights(landscape: Landscape, origin: Floats, directions: Floats, axes: Sequence[Floats]) -> Floats:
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

    shifts = _intercept_shifts(landscape, moves[0], axes[0])
    check_size(landscape, shape, sortable=shifts is not None)
    beta, moves = landscape.beta(origin), moves @ whitened.basis.T
    task = partial(_block_heights, loss, landscape.anchor, beta, moves, axes, shifts)
    return np.reshape(whitened.rows.reduce(task), shape) / whitened.weight


def _intercept_shifts(landscape: Landscape, move: Floats, axis: Floats) -> Floats | None:
    """What this axis adds to every prediction, if it does only that and running sums are worth taking."""
    loss, constant = landscape.loss, landscape.whitened.constant
    rate = float(move @ constant)
    if len(axis) <= SORT_COST or not np.abs(move - rate * constant).max() < 1e-14 * abs(rate):
        return None
    if loss.exact_form == "huber" and np.ptp(rate * axis) > HUBER_SPAN * (cast(Huber, loss).delta or 0.0):
        return None
    return rate * axis if shifted_totals(loss) else None


def _block_heights(
    loss: Loss,
    anchor: Anchor,
    beta: Floats,
    moves: Floats,
    axes: Sequence[Floats],
    shifts: Floats | None,
    block: Block,
) -> Floats:
    """The block's total at each point of the grid, in one long list."""
    total = np.zeros(prod(map(len, axes)))
    if (wild := block.take(anchor.wild_rows(block))).n:
        rises = partial(_rises, loss, wild.residual(anchor.beta))
        total += _at_each_point(rises, wild.design.fitted(anchor.beta - beta), moves, axes, wild)
    if not (rows := anchor.ordinary(block)).n:
        return total
    r = rows.residual(beta)
    if shifts is None or (sums := shifted_totals(loss)) is None:
        return total + _at_each_point(partial(_direct, loss), r, moves, axes, rows)
    middle = float(shifts.mean())
    by_shift = _at_each_point(partial(sums, shifts - middle), r - middle, moves[1:], axes[1:], rows)
    return total + by_shift.T.ravel()


def _at_each_point(
    total: Callable[[Floats, Floats | None], Floats],
    r: Floats,
    moves: Floats,
    axes: Sequence[Floats],
    block: Block,
) -> Floats:
    """`total(residuals, weights)` for each point of the grid, where `r` are the residuals at its origin."""
    shape = [len(axis) for axis in axes]
    columns = np.vstack([r, -block.project(moves.T).T])
    size, points = max(PIECE // block.n, 1), prod(shape)

    def piece(first: int) -> Floats:
        flat = np.arange(first, min(first + size, points))
        indices = np.unravel_index(flat, shape) if shape else ()
        values = [axis[index] for axis, index in zip(axes, indices, strict=True)]
        with np.errstate(all="ignore"):
            return total(np.dot(np.column_stack([np.ones(len(flat)), *values]), columns), block.w)

    firsts = range(0, points, size)
    return np.concatenate(list(track(imap(piece, firsts), "Searching the grid", len(firsts))))


def _direct(loss: Loss, r: Floats, w: Floats | None) -> Floats:
    return _row_totals(loss.value(r.ravel()).reshape(r.shape), w)


def _rises(loss: Loss, r: Floats, moves: Floats, w: Floats | None) -> Floats:
    return _row_totals(rise(loss, r, moves), w)


def _row_totals(values: Floats, w: Floats | None) -> Floats:
    return np.asarray(values.sum(axis=1) if w is None else np.dot(values, w))
