"""Small numerical steps that several methods share."""

from collections.abc import Callable
from math import inf, isfinite, sqrt

import numpy as np
from scipy.linalg import lapack

from steadfit.core.arrays import Floats


def norm(vector: Floats) -> float:
    return sqrt(np.dot(vector, vector))


def damped_solver(matrix: Floats, ridge: float = 0.0) -> Callable[[Floats], Floats]:
    """Solve with `matrix` + ridge·I by Cholesky, raising the ridge if that is not positive definite."""
    if len(matrix) == 0:
        return lambda right: right
    for _ in range(20):
        damped = matrix.copy()
        damped.flat[:: len(matrix) + 1] += ridge
        factor, failed = lapack.dpotrf(damped.T, overwrite_a=True, clean=False)
        if not failed:
            break
        ridge = max(30 * ridge, 1e-15 * float(np.abs(matrix).max()) or 1.0)
    return lambda right: lapack.dpotrs(factor, right)[0]


def line_search(slope_at: Callable[[float], float], initial: float, enough: float = 0.3) -> float:
    """A step, tried first at 1, where a convex function's slope has shrunk to `enough` of `initial` (< 0).

    Only slopes are compared, since one wild row can drown every difference in the values.
    """
    low, high, at_low, at_high, t = 0.0, inf, initial, inf, 1.0
    for attempt in range(60):
        slope = slope_at(t)
        if abs(slope) <= -enough * initial:
            return t
        if slope < 0:
            low, at_low = t, slope
        else:
            high, at_high = t, slope
        if high == inf:
            t *= 2.0 + attempt**2
        elif attempt % 2 == 0 and isfinite(at_high):
            t = low + (high - low) * min(max(at_low / (at_low - at_high), 0.02), 0.98)
        else:
            t = sqrt(low * high) if low else high / (2 + attempt**2)
    return low
