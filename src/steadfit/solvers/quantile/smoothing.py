"""Solve a program in memory: Newton steps on a smoothed loss, then the exact band, then check the signs.

The slope's jump at zero is spread over a window that holds a set number of rows. Each row's window is
scaled by its reach, the length of H⁻¹z, which is how far its fitted value moves when the gradient
changes. So rows of high leverage, rare categories and noisy regions get wide windows.
"""

from functools import cache, partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from steadfit.arrays import Floats
from steadfit.solvers.linalg import damped_solver, line_search
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Optimum, Program

SKETCH = 24  # with more columns than this, reach is estimated from this many random directions
MAX_STEPS = 60


class Estimate(NamedTuple):
    theta: Floats
    inverse: Floats  # of the smoothed Hessian
    r: Floats
    distance: Floats  # abs(r) over reach


def solve_program(program: Program, theta: Floats) -> Optimum:
    rank, n = program.Z.shape
    window = int(min(max(24 * rank, 2 * sqrt(n * rank)), max(6 * rank, n * min(program.tau, 1 - program.tau))))
    count = int(3 * sqrt(rank * window)) + 3 * rank + 10
    if n < max(3 * count, 8000 // max(rank, 1)) or rank == 0:
        return interior_point(program, theta)

    theta, _, r, distance = approach(program, theta, window)
    keep = np.zeros(n, dtype=bool)
    while count < n / 2:
        keep |= distance <= np.partition(distance, count)[count]
        for _ in range(3):
            step, inner, basis = interior_point(program.band(keep, r), 0 * theta, closeness=0.5)
            rows, after = keep.nonzero()[0], r - np.dot(step, program.Z)
            flipped = ((after < 0) != (r < 0)) & ~keep
            if not flipped.any() and len(rows) not in basis:
                dual = program.slopes(r)
                dual[rows] = inner[:-1]
                return Optimum(theta + step, dual, rows[basis])
            if np.count_nonzero(flipped) > count:
                break
            keep |= flipped
        count *= 3
    return interior_point(program, theta)


def approach(program: Program, theta: Floats, window: int) -> Estimate:
    """Come near the optimum, narrowing the window until it holds `window` rows."""
    Z, _, tau = program
    rank, n = Z.shape
    count = max(window, min(int(n * min(tau, 1 - tau)), 4 * window))
    inverse, per_reach, settled = np.eye(rank), np.ones(n), False
    for iteration in range(MAX_STEPS):
        r = program.residual(theta)
        if iteration % 4 == 0 or settled:
            per_reach = 1 / (lengths(np.dot(sketch(inverse), Z)) + 1e-150)
        u = r * per_reach
        distance = np.abs(u)
        width = float(np.partition(distance, count)[count])
        if settled or width == 0:
            break

        inside = (distance <= width).nonzero()[0]
        rows = Z.take(inside, axis=1) * np.sqrt(per_reach[inside] / (2 * width))
        hessian = np.dot(rows, rows.T)
        # A direction with no row in the window is given a fraction of one row's curvature.
        solve = damped_solver(hessian, 0.3 * float(np.median(hessian.diagonal())) / count)
        inverse = solve(np.eye(rank))
        u *= 0.5 / width
        descent = np.dot(Z, u.clip(-0.5, 0.5) + (tau - 0.5))
        step = inverse @ descent
        change = np.dot(step, Z)
        du = change * per_reach * (0.5 / width)
        slope_at = partial(_slope_along, u, du, change, tau)
        t = line_search(slope_at, -float(descent @ step)) if descent @ step > 0 else 0.0
        theta = theta + t * step
        moved = 2 * t * sqrt(float(np.dot(du[inside], du[inside])) / len(inside))  # in half-windows
        if moved < 1 and count > window:
            count = max(window, count // 4)
        else:
            # Where many rows tie, the window keeps collapsing on them however small the steps look.
            settled = moved < 0.4 and np.count_nonzero(distance <= 0.1 * width) < 0.5 * count
    return Estimate(theta, inverse, r, distance)


def _slope_along(u: Floats, du: Floats, change: Floats, tau: float, t: float) -> float:
    return -float(np.dot((u - t * du).clip(-0.5, 0.5) + (tau - 0.5), change))


def lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def sketch(matrix: Floats) -> Floats:
    """A matrix of at most SKETCH rows that gives vectors about the lengths that `matrix` does."""
    return matrix if len(matrix) <= SKETCH else _directions(len(matrix)) @ matrix


@cache
def _directions(rank: int) -> Floats:
    normal = np.random.default_rng(0).standard_normal((rank, SKETCH))
    return np.linalg.qr(normal)[0].T * sqrt(rank / SKETCH)
