"""The mean loss at every point of a grid, without a pass for each.

MSE needs no rows. Along the intercept, MAE, quantile and Huber losses need the residuals sorted once
and their running sums. Any other loss is evaluated on pieces that stay in cache.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from steadfit.arrays import Floats, Ints
from steadfit.errors import UsageError
from steadfit.losses import Huber, Loss, Quantile
from steadfit.losses.check import is_built_in
from steadfit.parallel import imap, serial_blas
from steadfit.progress import track
from steadfit.rows import Block
from steadfit.solvers.coordinates import raw
from steadfit.solvers.landscape import Landscape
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
    points, n = prod(shape), landscape.frame.n
    work = 0 if landscape.quadratic else points * n
    if sortable and _sums(landscape.loss) is not None:
        work = min(work, work // shape[0] * SORT_COST)
    if points > MAX_POINTS or work > MAX_WORK:
        size = f"{points:,}" if points < 1e15 else f"over 1e{len(str(points)) - 1}"
        raise UsageError(
            f"The grid is too large: {size} points on {n:,} rows. The limits are {MAX_POINTS:,} points and "
            f"{MAX_WORK:.0e} evaluations of the loss. Use a wider spacing with zoom=, or another solver."
        )


def costs(landscape: Landscape, origin: Floats, directions: Floats, axes: Sequence[Floats]) -> Floats:
    """The mean loss at origin + the sum of axes[k][i] directions[k], with one dimension for each axis."""
    stretch, frame, loss = landscape.coordinates.stretch, landscape.frame, landscape.loss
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

    moves = moves @ frame.basis.T
    along_intercept = moves[0, 0] != 0 and not moves[0, 1:].any()
    shifts = moves[0, 0] * axes[0]
    sums = _sums(loss) if along_intercept and shape[0] > SORT_COST else None
    if isinstance(loss, Huber) and np.ptp(shifts) > HUBER_SPAN * (loss.delta or 0.0):
        sums = None
    check_size(landscape, shape, sortable=sums is not None)
    beta = landscape.beta(origin)
    if sums is None:
        task = partial(_block_costs, partial(_direct, loss), beta, moves, axes)
        return np.reshape(frame.rows.reduce(task), shape) / frame.weight
    middle = float(shifts.mean())
    beta[0] += middle
    task = partial(_block_costs, partial(sums, shifts - middle), beta, moves[1:], axes[1:])
    return np.reshape(frame.rows.reduce(task).T, shape) / frame.weight


def _block_costs(
    total: Callable[[Floats, Floats | None], Floats],
    beta: Floats,
    moves: Floats,
    axes: Sequence[Floats],
    block: Block,
) -> Floats:
    """`total(residuals, weights)` for each point of the grid, given one row of residuals a point."""
    shape = [len(axis) for axis in axes]
    columns = np.vstack([block.residual(beta), -block.design(moves.T).T])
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


def _sums(loss: Loss) -> Callable[[Floats, Floats, Floats | None], Floats] | None:
    """The function that totals this loss for many shifts of the residuals, if there is one."""
    if is_built_in(loss) and isinstance(loss, Quantile):
        return partial(_quantile_sums, loss)
    if type(loss) is Huber and loss.delta is not None:
        return partial(_huber_sums, loss.delta)
    return None


def _quantile_sums(loss: Quantile, shifts: Floats, r: Floats, w: Floats | None) -> Floats:
    r, w, cuts = _sorted(r, w, shifts)
    mass, first = _below(w, cuts, r.shape[1]), _below(r if w is None else w * r, cuts)
    below = first[:, :-1] - shifts * mass[:, :-1]
    return loss.gain * (loss.tau * (first[:, -1:] - shifts * mass[:, -1:]) - below)


def _huber_sums(delta: float, shifts: Floats, r: Floats, w: Floats | None) -> Floats:
    edges = np.concatenate([shifts - delta, shifts + delta])
    r, w, cuts = _sorted(r, w, edges)
    near = r.clip(edges.min(), edges.max())  # a wild row is never squared, nor summed with the rest
    weighted = near if w is None else w * near
    beyond = np.abs(np.subtract(r, near, out=r), out=r)
    wild = (beyond if w is None else w * beyond).sum(axis=1, keepdims=True)
    (low0, mid0, high0), (low1, mid1, high1), (_, mid2, _) = (
        _three_parts(sums)
        for sums in (_below(w, cuts, r.shape[1]), _below(weighted, cuts), _below(weighted * near, cuts))
    )
    inside = (mid2 - shifts * (2 * mid1 - shifts * mid0)) / 2
    outside = high1 - low1 - shifts * (high0 - low0) - delta / 2 * (high0 + low0) + wild
    return np.maximum(inside, 0.0) + delta * outside  # type: ignore[no-any-return]


def _three_parts(sums: Floats) -> tuple[Floats, Floats, Floats]:
    lower, upper = np.hsplit(sums[:, :-1], 2)
    return lower, upper - lower, sums[:, -1:] - upper


def _sorted(r: Floats, w: Floats | None, edges: Floats) -> tuple[Floats, Floats | None, Ints]:
    """Each row of residuals in order with its weights, and how many lie below each edge."""
    if w is None:
        r.sort(axis=1)
    else:
        order = r.argsort(axis=1)
        r, w = np.take_along_axis(r, order, axis=1), w[order]
    return r, w, np.array([row.searchsorted(edges) for row in r])


def _below(values: Floats | None, cuts: Ints, n: int = 0) -> Floats:
    """For each row, the sum of the values before each cut and then of all. None stands for `n` ones."""
    if values is None:
        return np.column_stack([cuts, np.full(len(cuts), float(n))])
    running = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=running[:, 1:])
    return np.column_stack([np.take_along_axis(running, cuts, axis=1), running[:, -1]])
