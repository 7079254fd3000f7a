"""Small numerical steps that several methods share."""

from collections.abc import Callable
from dataclasses import replace
from math import inf, isfinite, sqrt

import numpy as np
from scipy.linalg import lapack

from steadfit.core.arrays import Floats
from steadfit.rows.design import Bordered, Matrix

Solve = Callable[[Floats], Floats]


def norm(vector: Floats) -> float:
    return sqrt(np.dot(vector, vector))


def damped_solver(matrix: Matrix, ridge: float = 0.0) -> Solve:
    """Solve with `matrix` + ridge·I by Cholesky, raising the ridge if that is not positive definite."""
    if isinstance(matrix, Bordered):
        levels = np.maximum(matrix.levels, 0.0) + ridge
        levels[levels == 0] = 1e-15 * levels.max(initial=0.0) or 1.0
        matrix = replace(matrix, levels=levels)
        return _eliminating(matrix, damped_solver(matrix.schur_complement(), ridge))
    for _ in range(20):
        damped = matrix.copy()
        if ridge:
            damped.flat[:: len(matrix) + 1] += ridge
        if solve := cholesky_solver(damped):
            return solve
        ridge = max(30 * ridge, 1e-15 * float(np.abs(matrix).max()) or 1.0)
    return lambda right: np.full(right.shape, np.nan)


def cholesky_solver(matrix: Matrix) -> Solve | None:
    """None unless `matrix` is positive definite. A dense one is overwritten."""
    if isinstance(matrix, Bordered):
        solve_rest = cholesky_solver(matrix.schur_complement()) if (matrix.levels > 0).all() else None
        return _eliminating(matrix, solve_rest) if solve_rest else None
    if len(matrix) == 0:
        return lambda right: right
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    return None if failed else lambda right: lapack.dpotrs(factor, right)[0]


def _eliminating(matrix: Bordered, solve_rest: Solve) -> Solve:
    """`solve_rest` solves with the Schur complement."""
    first, border = len(matrix.levels), matrix.border

    def solve(right: Floats) -> Floats:
        rest = solve_rest(right[first:] - (right[:first] / matrix.levels) @ border)
        return np.concatenate([(right[:first] - border @ rest) / matrix.levels, rest])

    return solve


def inverse_root(matrix: Matrix) -> Matrix | None:
    """The upper triangular K with K K' the inverse of `matrix`; None unless that is positive definite."""
    if isinstance(matrix, Bordered):
        if not (matrix.levels > 0).all() or (corner := inverse_root(matrix.schur_complement())) is None:
            return None
        assert not isinstance(corner, Bordered)
        return Bordered(matrix.levels**-0.5, matrix.scaled_border(-1 / matrix.levels) @ corner, None, corner)
    if len(matrix) == 0:
        return matrix
    factor, failed = lapack.dpotrf(matrix.T, clean=True)  # LAPACK's order needs no transposing copy
    return None if failed else np.asarray(lapack.dtrtri(factor, overwrite_c=True)[0])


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
