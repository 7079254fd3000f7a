"""Ever finer grids round the best point, two directions at a time.

The directions are uncorrelated. On the user's own axes the minimum often lies in a thin slanting
valley, which a finer grid round the best cell would miss. Where there are more than two, they turn
after each round so that the first follows the latest progress (Rosenbrock's method).
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.arrays import EPS, Floats
from steadfit.solvers.landscape import Landscape, Point
from steadfit.solvers.surface import costs

PATIENCE = 30  # rounds without a better point


def zoom(landscape: Landscape, point: Point, bounds: Floats | None) -> Iterator[Point]:
    """Yield the best point after each round. `bounds` holds the lowest and the highest point allowed."""
    stretch = landscape.coordinates.stretch
    varying = np.ones(len(point.at), dtype=bool) if bounds is None else bounds[0] < bounds[1]
    if not (rank := int(varying.sum())):
        return
    triangle = np.linalg.qr(stretch[:, varying], mode="r")
    unit = np.zeros((rank, len(point.at)))  # each row moves the fitted values by 1, in root mean square
    unit[:, varying] = solve_triangular(triangle, np.eye(rank)).T
    half = 10 if rank <= 2 else 2
    ticks = np.arange(-half, half + 1) / half
    reach = float(np.abs(landscape.glimpse.residual(landscape.beta(point.at))).mean()) or 1.0
    turn, random, idle = np.eye(rank), np.random.default_rng(0), 0
    trail = [point.at]
    while idle < PATIENCE:
        at, farthest = point.at, 0.0
        for plane in np.array_split(turn @ unit, (rank + 1) // 2):
            move = _best_move(landscape, at, reach * plane, ticks, bounds)
            at, farthest = at + move @ (reach * plane), max(farthest, float(np.abs(move).max()))
        new = landscape(at)
        better = new.loss < point.loss - EPS * abs(point.loss)
        point, idle = (new, 0) if better else (point, idle + 1)
        yield point
        reach *= 2.0 if better and farthest == 1 else 0.3 if rank <= 2 else 1.0 if better else 0.5
        trail = [*trail[-rank:], point.at]
        if rank > 2 or idle:
            progress = triangle @ (point.at - trail[0])[varying]
            others = random.standard_normal((rank, rank))
            turn = np.linalg.qr(np.column_stack([progress, others]) if progress.any() else others)[0].T


def _best_move(
    landscape: Landscape, at: Floats, plane: Floats, ticks: Floats, bounds: Floats | None
) -> Floats:
    axes = [ticks] * len(plane)
    cost = costs(landscape, at, plane, axes).ravel()
    moves = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(len(cost), -1)
    allowed = ~np.isnan(cost)
    if bounds is not None:
        reached = at + moves @ plane
        allowed &= ((bounds[0] <= reached) & (reached <= bounds[1])).all(axis=1)
    best = int(np.where(allowed, cost, np.inf).argmin())
    stay = len(cost) // 2
    return moves[best if allowed[best] and cost[best] < cost[stay] else stay]  # type: ignore[no-any-return]
