"""Quick, inexact ways to propose neighbours among centred, scaled points.

`propose(queries, codes, m)` gives m candidates for each query, and a floor: a squared distance that, rounding
included, no other point is nearer than.
"""

from functools import partial
from math import gcd, log2
from typing import ClassVar

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints
from steadfit.core.parallel import imap
from steadfit.neighbors.shells import NOWHERE, flat_positions

CACHED, MOST = 600_000, 12_000_000  # products held at once by each thread: at best, and at most
CODE_GAP = 2.0**480  # between codes in a tree: farther than any query can be, yet its square is finite


class Tree:
    """A k-d tree: best in few dimensions. With `codes`, a query finds only points with the same codes.

    If there are fewer than m of those, the position after the last point fills up its candidates.
    """

    def __init__(self, points: Floats, codes: Floats) -> None:
        from scipy.spatial import cKDTree  # slow to import

        # Without compact nodes, the tree would go on splitting between codes where all are equal.
        self.tree = cKDTree(_apart(points, codes), 32, compact_nodes=codes.size > 0, balanced_tree=False)

    def propose(self, queries: Floats, codes: Floats, m: int) -> tuple[Ints, Floats]:
        distance, found = self.tree.query(_apart(queries, codes), m, distance_upper_bound=CODE_GAP / 2)
        return found, _floor(queries, distance[:, -1])


class CompiledTree:
    """A quicker tree for up to MOST candidates, without codes. Numba takes most of a second to start."""

    MOST = 300  # they are kept in a sorted list
    AXES = 32  # with more, a scan is quicker
    HALVED = 10_000  # points; with more, the halves are built side by side
    WORTH_STARTING = 5e7  # nanoseconds
    asked: ClassVar[float] = 0.0  # of a tree so far, in this process

    @classmethod
    def pays(cls, nanoseconds: float) -> bool:
        """For one more search. A process that makes much use of trees is likely to go on."""
        is_repeated, cls.asked = cls.asked > 0, cls.asked + nanoseconds
        return cls.asked > cls.WORTH_STARTING * (1 if is_repeated else 20)

    def __init__(self, points: Floats) -> None:
        from steadfit.neighbors import kernels

        n, p = points.shape
        self.search, self.order, self.mask = kernels.search, np.arange(n), 2 ** n.bit_length() - 1
        self.points = np.zeros((p, n + kernels.LEAF))
        self.points[:, :n] = points.T
        end = 3 + n // 8
        self.nodes, self.boxes = np.zeros((end, 4), np.int64), np.empty((end, 2, p))
        self.nodes[0, 1] = n
        build = partial(kernels.build, self.points, self.order, self.nodes, self.boxes)
        build(0, 1, 3 if n > self.HALVED else end)
        if n > self.HALVED and self.nodes[0, 2]:
            between = 3 + int(self.nodes[1, 1]) // 8
            list(imap(lambda half: build(*half), [(1, 3, between), (2, between, end)]))

    def propose(self, queries: Floats, codes: Floats, m: int) -> tuple[Ints, Floats]:
        keys = np.full((len(queries), m), NOWHERE).view(np.int64)
        turns = CompiledTree(queries).order  # queries that are close then find the same points in the cache
        self.search(
            self.points, self.nodes, self.boxes, np.ascontiguousarray(queries), turns, self.mask, keys
        )
        farthest = np.sqrt((keys[:, -1] & ~self.mask).view(np.float64))
        return self.order.take(keys & self.mask), _floor(queries, farthest)


def _floor(queries: Floats, farthest: Floats) -> Floats:
    farthest = np.minimum(farthest, 2 * NOWHERE**0.5)
    error = (queries.shape[1] + 8) * EPS * farthest + 4 * EPS * np.sqrt(np.vecdot(queries, queries))
    return np.asarray(np.maximum(farthest - error, 0) ** 2)


def _apart(points: Floats, codes: Floats) -> Floats:
    if codes.size:
        return np.hstack([points, CODE_GAP * codes])
    return points if points.size else np.zeros((len(points), 1))  # a tree needs an axis


class Scan:
    """Every |x|² - 2 q·x, by matrix products: best in many dimensions or for few points.

    Selecting from so many values would cost more than computing them. So the points are dealt into
    groups, and only the m groups with the lowest minima are opened: they hold the m lowest values.

    Each column of `codes` adds its one of `steps` to a squared distance, where a query's code differs.
    """

    def __init__(self, points: Floats, codes: Floats, steps: Floats, precision: str) -> None:
        self.n, p = points.shape
        sizes = points.max(initial=0), -points.min(initial=0), steps.max(initial=0) ** 0.5
        self.unit = float(max(sizes)) or 1.0  # keeps float32 in range
        self.table = np.zeros((p + 1, -(-self.n // 128) * 128), precision)
        self.steps = steps / self.unit**2
        self.matches = (
            _Matches(codes, self.steps.astype(precision), self.table.shape[1]) if len(steps) else None
        )
        columns = self.table[:p, : self.n]
        np.multiply(points.T, 1 / self.unit, out=columns, casting="same_kind")
        self.table[p, : self.n] = np.einsum("ij,ij->j", columns, columns)
        self.table[p, self.n :] = 1e30  # padding, never among the lowest

    def propose(self, queries: Floats, codes: Floats, m: int) -> tuple[Ints, Floats]:
        p, width = queries.shape[1], self.table.shape[1]
        within = np.clip(queries, -1e9 * self.unit, 1e9 * self.unit) / self.unit
        left = np.ones((len(queries), p + 1), self.table.dtype)
        left[:, :p] = -2 * within
        step = min(max(CACHED // width, min(16 + p, MOST // width), 1), len(left))
        products = np.empty((step, width), self.table.dtype)
        found, highest = np.empty((len(left), m), np.int64), np.empty(len(left))
        for start in range(0, len(left), step):
            some = left[start : start + step]
            values = np.matmul(some, self.table, out=products[: len(some)])
            if self.matches:
                values -= self.matches.steps_saved(codes[start : start + step])
            found[start : start + step], highest[start : start + step] = _lowest(values, m)

        # A value errs by at most c (|q| + |x|)², and |x| <= |q| + d, so by at most c (8 |q|² + 2 d²).
        # Matches are rare, so their steps were taken off; the sum of all steps is now put back.
        c = (p + len(self.steps) + 8) * float(np.finfo(self.table.dtype).eps)
        length = np.einsum("ij,ij->i", within, within)
        floor = (highest + length * (1 - 8 * c) + self.steps.sum() * (1 - 2 * c) - 1e-30) / (1 + 2 * c)
        return found, np.where(length < 1e17, floor, 0.0) * self.unit**2


class _Matches:
    """The points of each level, listed, so that a query meets only those that share a code with it."""

    def __init__(self, codes: Floats, steps: Floats, width: int) -> None:
        from scipy.sparse import csr_array  # slow to import

        self.beyond = codes.max(axis=0) + 1  # stands for any code that no point has
        ends = np.cumsum(self.beyond + 1)
        self.first = ends - self.beyond - 1
        cells = self._levels(codes), np.arange(len(codes)).repeat(len(steps))
        self.members = csr_array((np.tile(steps, len(codes)), cells), (int(ends[-1]), width))

    def _levels(self, codes: Floats) -> Ints:
        known = (codes >= 0) & (codes < self.beyond)
        return np.ravel(self.first + np.where(known, codes, self.beyond)).astype(np.intp)

    def steps_saved(self, codes: Floats) -> Floats:
        """Queries x points. A query's lists are joined, and `toarray` adds up the repeats."""
        lists = self.members[self._levels(codes)]
        joined = lists.data, lists.indices, lists.indptr[:: codes.shape[1]]
        return np.asarray(type(lists)(joined, (len(codes), lists.shape[1])).toarray())


def _lowest(values: Floats, m: int) -> tuple[Ints, Floats]:
    """What `_select` gives, found through the minima of groups of columns, and of groups of those."""
    queries, width = values.shape
    size = gcd(width, 16, 2 ** round(log2(max(width / (3 * m), 1)) / 2))
    if size < 4:
        return _select(values, m)
    groups = width // size
    best = _lowest(values.reshape(queries, size, groups).min(axis=1), m)[0]
    members = flat_positions(best, width)[:, None] + np.arange(0, width, groups)[:, None]
    chosen, highest = _select(values.take(members).reshape(queries, -1), m)
    return members.take(flat_positions(chosen, m * size)) % width, highest


def _select(values: Floats, m: int) -> tuple[Ints, Floats]:
    """The columns of the m lowest values in each row, and the highest of those values.

    `partition` is several times quicker than `argpartition`. Of values tied for last place, any will do.
    """
    highest = np.partition(values, m - 1, axis=1)[:, m - 1]
    found, width = np.flatnonzero(values <= highest[:, None]), values.shape[1]
    if len(found) > m * len(values):
        row, tied = found // width, values.take(found) == highest.take(found // width)
        ends = np.bincount(row).cumsum()
        spare, ties_so_far = np.diff(ends, prepend=0) - m, tied.cumsum()
        found = found[~tied | (ties_so_far <= (ties_so_far[ends - 1] - spare).take(row))]
    return found.reshape(-1, m) % width, highest
