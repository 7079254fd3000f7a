"""Knots, and B-splines as polynomials in a row's place within its cell, from 0 to 1."""

import numpy as np

from steadfit.core.arrays import Floats, Ints, typical_size

EVEN = 0.2  # the share of knots that go by distance, so that a thin tail has some
TWINS = 1e-6  # of the usual gap; values that are closer differ by rounding
BUCKETS = 4096


def quantile_knots(values: Floats, shares: Floats, count: int) -> Floats:
    """Up to `count` of the rising values, with both ends. One that many rows share takes only one knot."""
    if len(values) > count:
        mass = np.minimum(shares, 1 / count)
        rank = mass.cumsum() - mass / 2
        position = (1 - EVEN) * _from_0_to_1(rank) + EVEN * _from_0_to_1(values)
        nearest = np.interp(np.linspace(0, 1, count), position, np.arange(len(values)))
        values = values[np.unique((nearest + 0.4999).astype(np.int64))]
    gaps = values[1:] - values[:-1]
    return np.asarray(values[np.append(True, gaps > TWINS * typical_size(gaps))])


def _from_0_to_1(rising: Floats) -> Floats:
    return np.asarray((rising - rising[0]) / (rising[-1] - rising[0]))


def cubics(knots: Floats, degree: int) -> Floats:
    """Cells x B-splines x coefficients, by the recursion of Cox and de Boor.

    `knots` has `degree` more on each side of the cells. Cell c meets the B-splines c to c + degree.
    """
    left = np.arange(degree, len(knots) - degree - 1)
    start, length = knots[left, None], np.diff(knots)[left, None]
    splines = np.zeros((len(left), degree + 1, 4))
    splines[:, 0, 0] = 1.0
    for order in range(1, degree + 1):
        for j in reversed(range(order)):  # each hands a share that rises with x to its right neighbour
            low, high = knots[left + j + 1 - order, None], knots[left + j + 1, None]
            times_place = splines[:, j, [3, 0, 1, 2]]  # the cube's coefficient is still 0
            share = (splines[:, j] * (start - low) + times_place * length) / (high - low)
            splines[:, j] -= share
            splines[:, j + 1] += share
    return splines


def count_up_to(edges: Floats, x: Floats) -> Ints:
    """How many edges are at most x. Only rows in a bucket with an edge need the slow binary search."""
    if len(x) < BUCKETS or len(edges) < 2:
        return edges.searchsorted(x, "right")

    def bucket(values: Floats) -> Ints:
        inside = values.clip(edges[0], edges[-1]) - edges[0]
        return np.asarray((inside * (BUCKETS / (edges[-1] - edges[0]))).astype(np.int64))

    in_bucket = np.bincount(bucket(edges), minlength=BUCKETS + 1)
    counts = np.where(in_bucket > 0, -1, in_bucket.cumsum()).take(bucket(x), mode="clip")
    doubtful = np.flatnonzero(counts < 0)
    counts[doubtful] = edges.searchsorted(x[doubtful], "right")
    return counts
