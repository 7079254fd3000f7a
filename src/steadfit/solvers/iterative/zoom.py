"""Ever finer grids round the best point, two directions at a time.

The directions are uncorrelated. On the user's own axes the minimum often lies in a thin slanting
valley, which a finer grid round the best cell would miss. Where there are more than two, they turn
after each round so that the first follows recent progress (Rosenbrock's method), and lengthen that way.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.core.arrays import EPS, Floats
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.iterative.product import unit_vectors
from steadfit.solvers.iterative.surface import heights

STRETCH = 0.2  # by which the direction of progress lengthens in a round
PATIENCE = 20  # rounds without a better point


def zoom(landscape: Landscape, point: Point, bounds: Floats | None) -> Iterator[Point]:
    """Yield the best point after each round. `bounds` holds the lowest and the highest point allowed."""
    stretch = landscape.coordinates.stretch
    varying = np.ones(len(point.at), dtype=bool) if bounds is None else bounds[0] < bounds[1]
    if not (rank := int(varying.sum())):
        return
    triangle = np.linalg.qr(stretch @ unit_vectors(varying.nonzero()[0], len(varying)).T, mode="r")
    unit = np.zeros((rank, len(point.at)))  # each row moves the fitted values by 1, in root mean square
    unit[:, varying] = solve_triangular(triangle, np.eye(rank)).T
    half = 10 if rank <= 2 else 2
    ticks = np.arange(-half, half + 1) / half
    reach = float(np.abs(landscape.glimpse.residual(landscape.beta(point.at))).mean()) or 1.0
    turn, random, idle = np.eye(rank), np.random.default_rng(0), 0
    drift = np.zeros(rank)  # recent progress, in units
    while idle < PATIENCE:
        at, moves = point.at, []
        for plane in np.array_split(reach * turn @ unit, (rank + 1) // 2):
            moves.append(_best_move(landscape, at, plane, ticks, bounds))
            at = at + moves[-1] @ plane
        new, move = landscape(at), np.concatenate(moves)
        better = new.height < point.height - EPS * abs(point.height)
        point, idle = (new, 0) if better else (point, idle + 1)
        yield point
        farthest = float(np.abs(move).max()) * better
        if farthest == 1:  # the best point is on the edge
            reach *= 1.5
        elif rank <= 2:
            reach *= 0.3
        else:
            reach *= 0.9 if better else 0.6
        if rank > 2 or idle:
            drift = 0.7 * drift + move @ turn
            turn = np.linalg.qr(np.column_stack([drift, random.standard_normal((rank, rank))]))[0].T
            if better:
                unit += STRETCH * np.outer(turn[0], turn[0] @ unit)


def _best_move(
    landscape: Landscape, at: Floats, plane: Floats, ticks: Floats, bounds: Floats | None
) -> Floats:
    axes = [ticks] * len(plane)
    cost = heights(landscape, at, plane, axes).ravel()
    moves = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(len(cost), -1)
    allowed = ~np.isnan(cost)
    if bounds is not None:
        reached = at + moves @ plane
        allowed &= ((bounds[0] <= reached) & (reached <= bounds[1])).all(axis=1)
    best = int(np.where(allowed, cost, np.inf).argmin())
    stay = len(cost) // 2
    return moves[best if allowed[best] and cost[best] < cost[stay] else stay]  # type: ignore[no-any-return]
