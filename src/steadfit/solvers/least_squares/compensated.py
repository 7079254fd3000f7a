"""Residuals and gradients to about 27 digits, from float64 matrix products.

A matrix and a vector are each cut into slices so short that the sums of products of leading slices
have no rounding error at all (the error-free splitting of Ozaki, Ogita, Oishi and Rump).
"""

from math import frexp

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows import Block

Pair = tuple[Floats, Floats]  # a value, and what rounding left out of it


def add_pairs(left: Pair, right: Pair) -> Pair:
    total, lost = _exact_sum(left[0], right[0])
    return total, lost + left[1] + right[1]


def _exact_sum(left: Floats, right: Floats) -> Pair:
    total = left + right
    part = total - left
    return total, (left - (total - part)) + (right - part)


def squares_and_pull(beta: Floats, block: Block) -> Pair:
    """The weighted sum of squared residuals, followed by [1 X]' W r."""
    columns = np.ones((len(beta), block.n))
    columns[1:] = block.X.T
    scale = np.ldexp(1.0, np.frexp(np.maximum(columns.max(axis=1), -columns.min(axis=1)))[1])
    columns /= scale[:, None]
    bits = (52 - max(columns.shape).bit_length()) // 2
    slices = _slices(columns, 1.0, bits)

    fitted, fitted_rest = _product(-beta * scale, slices, bits)
    high, low = _exact_sum(block.y, fitted)
    high, low = _exact_sum(high, low + fitted_rest)
    squares = block.total(high * high)
    if block.w is not None:
        high, low = _times(high, low, block.w)
    pull, rest = _product(high, [part.T for part in slices], bits)
    return np.concatenate(([squares], pull * scale)), np.concatenate(([0.0], (rest + columns @ low) * scale))


def _slices(values: Floats, bound: float, bits: int) -> list[Floats]:
    """Two slices of `bits` bits on grids below `bound`, and the remainder."""
    parts = []
    for level in (1, 2):
        anchor = 1.5 * bound * 2.0 ** (52 - level * bits)
        part = values + anchor
        part -= anchor
        parts.append(part)
        values = values - part
    return [*parts, values]


def _product(vector: Floats, matrix: list[Floats], bits: int) -> Pair:
    bound = 2.0 ** min(frexp(np.abs(vector).max())[1], 1023)
    parts = np.array(_slices(vector, bound, bits))
    first, second, third = np.dot(parts, matrix[0]), np.dot(parts, matrix[1]), np.dot(vector, matrix[2])
    return add_pairs((first[0], first[2] + third), (first[1] + second[0], second[1] + second[2]))


def _times(high: Floats, low: Floats, w: Floats) -> Pair:
    """Dekker's exact product."""
    (a, b), (c, d) = _halves(high), _halves(w)
    product = high * w
    return product, ((a * c - product) + a * d + b * c) + b * d + low * w


def _halves(values: Floats) -> Pair:
    spread = values * (2.0**27 + 1)
    head = spread - (spread - values)
    return head, values - head
