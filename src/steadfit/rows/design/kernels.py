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


@njit(nogil=True, cache=True, fastmath={"contract"})
def fill_entries(basis: Any, entry: int, column: int, values: Floats, columns: Any) -> None:
    """Write the entries of some `Pieces` from `entry` on, for columns from `column` on."""
    cells, places, cubics, own, _ = basis
    for row in range(len(values)):
        cell, t = cells[row], places[row]
        for j in range(np.uint64(own.shape[1])):
            upper = cubics[cell, j, 2] + t * cubics[cell, j, 3]
            values[row, np.uint64(entry) + j] = cubics[cell, j, 0] + t * (cubics[cell, j, 1] + t * upper)
            columns[row, np.uint64(entry) + j] = column + own[cell, j]


@njit(nogil=True, cache=True)
def fill_products(left: Any, right: Any, width: int, entry: int, values: Floats, columns: Any) -> None:
    """Write the products of two bases' (values, columns) from `entry` on. `width` is the right one's."""
    for row in range(len(values)):
        at = np.uint64(entry)
        for i in range(left[0].shape[1]):
            for j in range(right[0].shape[1]):
                values[row, at] = left[0][row, i] * right[0][row, j]
                columns[row, at] = left[1][row, i] * width + right[1][row, j]
                at += ONE
