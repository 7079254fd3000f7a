"""Compiled loops over the rows of a large sparse matrix. SciPy's general product takes ten times as long."""

from typing import Any

import numpy as np
from numba import njit

from steadfit.core.arrays import Floats

ONE = np.uint64(1)  # a signed 1 would turn an unsigned index into a float


@njit(nogil=True, cache=True)
def add_half_products(starts: Any, columns: Any, values: Floats, mass: Floats, out: Floats) -> None:
    """Add to `out` what makes X' diag(mass) X when its transpose is added."""
    for row in range(len(mass)):
        stop = starts[row + 1]
        for first in range(starts[row], stop):
            line, weighted = out[columns[first]], mass[row] * values[first]
            line[columns[first]] += 0.5 * weighted * values[first]
            for second in range(first + ONE, stop):
                line[columns[second]] += weighted * values[second]


@njit(nogil=True, cache=True)
def fill_quadratic(starts: Any, columns: Any, values: Floats, matrix: Floats, out: Floats) -> None:
    """x' matrix x for each row x, for a symmetric matrix."""
    for row in range(len(out)):
        stop, total = starts[row + 1], 0.0
        for first in range(starts[row], stop):
            line = matrix[columns[first]]
            inner = 0.5 * line[columns[first]] * values[first]
            for second in range(first + ONE, stop):
                inner += line[columns[second]] * values[second]
            total += 2 * inner * values[first]
        out[row] = total


@njit(nogil=True, cache=True)
def add_column_sums(starts: Any, columns: Any, values: Floats, mass: Floats, y: Floats, out: Floats) -> None:
    """For each column, the weighted sums of x, x² and x y. No row may hold a column twice."""
    for row in range(len(mass)):
        for cell in range(starts[row], starts[row + 1]):
            column, weighted = columns[cell], mass[row] * values[cell]
            out[column, 0] += weighted
            out[column, 1] += weighted * values[cell]
            out[column, 2] += weighted * y[row]


@njit(nogil=True, cache=True, fastmath={"contract"})
def add_normal_pair(starts: Any, columns: Any, values: Floats, mass: Any, pair: Any, out: Any) -> None:
    """X' diag(mass) X times two vectors, in one reading of X. They are the parts of a complex one."""
    for row in range(len(starts) - 1):
        cells, first, second = range(starts[row], starts[row + 1]), 0.0, 0.0
        for cell in cells:
            both, value = pair[columns[cell]], values[cell]
            first, second = first + value * both.real, second + value * both.imag
        if mass is not None:
            first, second = mass[row] * first, mass[row] * second
        for cell in cells:
            out[columns[cell]] += complex(values[cell] * first, values[cell] * second)


@njit(nogil=True, cache=True)
def fill_products(term: Any, entry: int, column: int, values: Floats, columns: Any) -> None:
    """Write the entries of a product of `Pieces` from `entry` on, for columns from `column` on."""
    for row in range(len(values)):
        values[row, entry], columns[row, entry] = 1.0, 0
    filled = 1
    for k in range(len(term)):
        cells, places, cubics, own, width = term[k]
        each, offset = own.shape[1], column * (k == len(term) - 1)
        for row in range(len(values)):
            cell, t = cells[row], places[row]
            for old in range(filled - 1, -1, -1):  # backwards, as each entry makes way for several
                value, at = (
                    values[row, np.uint64(entry + old)],
                    columns[row, np.uint64(entry + old)] * width + offset,
                )
                for j in range(each):
                    new = np.uint64(entry + old * each + j)
                    cubic = cubics[cell, j, 0] + t * (
                        cubics[cell, j, 1] + t * (cubics[cell, j, 2] + t * cubics[cell, j, 3])
                    )
                    values[row, new], columns[row, new] = value * cubic, at + own[cell, j]
        filled *= each
