"""Solve a program in memory: Newton steps on a smoothed loss, then the exact band, then check the signs.

The slope's jump at zero is spread over a window that holds a set number of rows. Each row's window is
scaled by its reach, the length of H⁻¹z, which is how far its fitted value moves when the gradient
changes. So rows of high leverage, rare categories and noisy regions get wide windows.
"""

from functools import cache, partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.solvers.linalg import damped_solver, line_search, norm
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import DenseProgram, Optimum, lengths

SKETCH = 24  # with more columns than this, reach is estimated from this many random directions
MAX_STEPS = 60


class Estimate(NamedTuple):
    theta: Floats
    inverse: Floats  # of the smoothed Hessian
    r: Floats
    metric: Floats  # a row's reach is the length of metric·z
    per_reach: Floats


def solve_program(program: DenseProgram, theta: Floats) -> Optimum:
    rank, n = program.Z.shape
    tail = min(program.tau, 1 - program.tau)
    window = int(min(max(24 * rank, 2 * sqrt(n * rank)), max(10 * rank, n * tail)))
    count = int(2.6 * sqrt(rank * window)) + 3 * rank + 10
    if rank == 0 or n < max(3 * count, 8000 // rank):
        return interior_point(program, theta)

    keep = np.zeros(n, dtype=bool)
    while count < n / 2:
        theta, _, r, _, per_reach = approach(program, theta, min(window, n // 2))
        if program.has_escaped(r):
            break
        distance = np.abs(r) * per_reach
        keep |= distance <= np.partition(distance, count)[count]
        for _ in range(4):
            band = program.band(keep, r)
            step, inner, basis = interior_point(band, 0 * theta, closeness=0.5)
            rows, after = keep.nonzero()[0], r - np.dot(step, program.Z)
            flipped = ((after < 0) != (r < 0)) & ~keep
            if not flipped.any() and len(rows) not in basis:
                dual = program.slopes(r)
                dual[rows] = inner[:-1]
                return Optimum(theta + step, dual, rows[basis])
            if not 0 < np.count_nonzero(flipped) <= 3 * count:
                break
            keep |= flipped
        count *= 3
    return interior_point(program, theta)


def approach(program: DenseProgram, theta: Floats, window: int) -> Estimate:
    """Come near the optimum, narrowing the window until it holds `window` rows."""
    Z, tau = program.Z, program.tau
    rank, n = Z.shape
    count = max(window, min(int(n * min(tau, 1 - tau)), 4 * window))
    inverse = hessian = np.eye(rank)
    stale, settled = True, False
    for iteration in range(MAX_STEPS):
        if stale:
            metric, yardstick = sketch(inverse), (hessian, inverse)
            per_reach = 1 / (lengths(np.dot(metric, Z)) + 1e-100)
        r = program.residual(theta)
        if settled or iteration == MAX_STEPS - 1 or program.has_escaped(r):
            break
        u = r * per_reach
        distance = np.abs(u)
        width = float(np.partition(distance, count)[count])
        if width == 0:
            break

        inside = (distance <= width).nonzero()[0]
        rows = Z.take(inside, axis=1)
        rows *= np.sqrt(per_reach[inside] * (0.5 / width))
        measured = np.dot(rows, rows.T)
        if iteration == 0:  # a direction with no row in the window gets the curvature of one typical row
            floor = np.eye(rank) * np.sort(measured.diagonal())[rank // 2] / count
        # Some memory of the last Hessian keeps reach and window from chasing each other.
        hessian = 0.85 * measured + 0.15 * (hessian if iteration else measured) + floor
        inverse = damped_solver(hessian)(np.eye(rank))
        drift = norm((inverse @ yardstick[0]).ravel()) * norm((yardstick[1] @ hessian).ravel()) / rank
        stale = drift > (1.15 + 5 * rank / count) * (1 + iteration / 4)

        u *= 0.5 / width
        descent = np.dot(Z, u.clip(-0.5, 0.5) + (tau - 0.5))
        step = inverse @ descent
        change = np.dot(step, Z)
        du = change * per_reach * (0.5 / width)
        slope = -float(descent @ step)
        t = line_search(partial(_slope_along, u, du, change, tau), slope) if slope < 0 else 1.0
        theta = theta + t * step
        moved = 2 * max(t, 1.0) * norm(du[inside]) / sqrt(len(inside))  # in half-windows
        if count > window:
            count = max(window, count // 4) if moved < 1 else count
        else:
            # Where many rows tie, the window keeps collapsing on them however small the steps look.
            collapsing = np.count_nonzero(np.abs(u[inside] - t * du[inside]) < 0.1) > 0.45 * len(inside)
            settled = moved < max(0.4, iteration / 12) and not stale and not collapsing
    return Estimate(theta, inverse, r, metric, per_reach)


def _slope_along(u: Floats, du: Floats, change: Floats, tau: float, t: float) -> float:
    return -float(np.dot((u - t * du).clip(-0.5, 0.5) + (tau - 0.5), change))


def sketch(matrix: Floats) -> Floats:
    """A matrix of at most SKETCH rows that gives vectors about the lengths that `matrix` does."""
    return matrix if len(matrix) <= SKETCH else _directions(len(matrix)) @ matrix


@cache
def _directions(rank: int) -> Floats:
    normal = np.random.default_rng(0).standard_normal((rank, SKETCH))
    return np.asarray(np.linalg.qr(normal)[0].T * sqrt(rank / SKETCH))
