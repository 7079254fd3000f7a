"""Compiled loops over the rows of a large sparse matrix. SciPy's general product takes ten times as long."""

from typing import Any

from numba import njit

from steadfit.core.arrays import Floats


@njit(nogil=True, cache=True)
def add_half_products(starts: Any, columns: Any, values: Floats, mass: Floats, out: Floats) -> None:
    """Add to `out` what makes X' diag(mass) X when its transpose is added."""
    for row in range(len(mass)):
        stop = starts[row + 1]
        for first in range(starts[row], stop):
            line, weighted = out[columns[first]], mass[row] * values[first]
            line[columns[first]] += 0.5 * weighted * values[first]
            for second in range(first + 1, stop):
                line[columns[second]] += weighted * values[second]


@njit(nogil=True, cache=True)
def fill_quadratic(starts: Any, columns: Any, values: Floats, matrix: Floats, out: Floats) -> None:
    """x' matrix x for each row x, for a symmetric matrix."""
    for row in range(len(out)):
        stop, total = starts[row + 1], 0.0
        for first in range(starts[row], stop):
            line = matrix[columns[first]]
            inner = 0.5 * line[columns[first]] * values[first]
            for second in range(first + 1, stop):
                inner += line[columns[second]] * values[second]
            total += 2 * inner * values[first]
        out[row] = total
