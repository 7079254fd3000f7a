"""Exact search among rows in memory."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.arrays import Floats, Ints
from steadfit.neighbors.indexes import Screen, Tree
from steadfit.neighbors.metric import Metric
from steadfit.neighbors.shells import NOWHERE, Shells, flat_positions
from steadfit.rows import Block
from steadfit.rows.base import uniform

CELLS = 500_000  # coordinates of candidates held at once by each thread


class Points:
    """The distinct rows of a block. Duplicates become one point, so they cost nothing to search."""

    def __init__(self, block: Block, metric: Metric, repeats: bool) -> None:
        self.metric = metric
        self.X = np.ascontiguousarray(block.X)
        self.sums = [*counts_and_weights(block, repeats), block.weigh(block.y)]
        if (runs := _equal_rows(self.X)) is not None:
            order, starts = runs
            self.X = self.X.take(order[starts], axis=0)
            self.sums = [np.add.reduceat(part[order], starts) for part in self.sums]
        self.rows_each = float(self.sums[0].mean())
        glimpse = np.sort(self.X[:: len(self.X) // 64 + 1], axis=0)
        self.centre = glimpse[len(glimpse) // 2]

    @cached_property
    def tree(self) -> Tree:
        return Tree(self._place(self.X))

    @cached_property
    def screen(self) -> Screen:
        return Screen(self._place(self.X))

    def index_for(self, queries: int, reach: float) -> Tree | Screen | None:
        """The quicker index by measured costs, in nanoseconds; none when all points are candidates."""
        (n, p), m = self.X.shape, self.needed(reach)
        if m + Screen.spare >= n:
            return None
        screen = queries * (n * (0.22 + 0.012 * p) + 80 * m)
        tree = queries * (45 * m + 15 * m**0.6 * 1.85 ** min(p, 40) * (n / 1e4) ** min(p / 20, 0.5))
        return self.tree if tree + (0 if "tree" in vars(self) else 120 * n) < screen else self.screen

    def needed(self, reach: float) -> int:
        """About how many points hold `reach` rows."""
        return int(min(reach, 2 * reach / self.rows_each + 2, len(self.X)))

    def around(self, queries: Floats, reach: Floats, index: Tree | Screen | None) -> Shells:
        """The shells that hold the nearest `reach` rows of each query, and all that tie with them."""
        n, p = self.X.shape
        m = n if index is None else min(self.needed(reach.max()) + index.spare, n)
        pieces, waiting, attempts = [], np.arange(len(queries)), 0
        while len(waiting):
            step, unproven = max(CELLS // (m * (p + 4)), 1), []
            for start in range(0, len(waiting), step):
                at = waiting[start : start + step]
                shells, floor = self._candidates(queries[at], m, index if m < n else None)
                shells, radius = shells.cut(reach[at])
                proven = radius + 2 * self.metric.slack(radius) < floor
                if proven.any():
                    pieces.append(
                        (at[proven], shells if proven.all() else Shells(*(s[proven] for s in shells)))
                    )
                unproven.append(at[~proven])
            waiting, m, attempts = np.concatenate(unproven), min(2 * m + 16, n), attempts + 1
            if attempts == 3 and m < n and len(waiting):
                index = self.tree  # float32 may be too coarse for these points
        return Shells.assemble(pieces)

    def _candidates(self, queries: Floats, m: int, index: Tree | Screen | None) -> tuple[Shells, Floats]:
        if index is None:
            found, floor = np.tile(np.arange(m), (len(queries), 1)), np.full(len(queries), 2 * NOWHERE)
        else:
            found, floor = index.propose(self._place(queries), m)
        distance = self.metric.between(queries, self.X.take(found, axis=0))
        order = flat_positions(distance.argsort(axis=1), m)
        found = found.take(order)
        return Shells(distance.take(order), *(part.take(found) for part in self.sums)).fold(
            self.metric
        ), floor

    def _place(self, X: Floats) -> Floats:
        placed: Floats = X - self.centre
        placed *= self.metric.stretch
        return placed


def counts_and_weights(block: Block, repeats: bool) -> tuple[Floats, Floats]:
    """What each row adds towards k, and its weight in the average."""
    ones = np.ones(block.n)
    weights = ones if block.w is None else block.w
    return weights if repeats else ones, weights


def _equal_rows(X: Floats) -> tuple[Ints, Ints] | None:
    """An order that brings equal rows together, and where each run starts; None if all rows differ.

    A collision of hashes can only split a run, and its parts still tie.
    """
    if _all_differ(X[:, 0]):
        return None
    bits = X.view(np.uint64)
    factors = (uniform(np.arange(X.shape[1])) * 2.0**63).astype(np.uint64) | np.uint64(1)
    hashes = (bits ^ (bits >> np.uint64(32))) @ factors
    if _all_differ(hashes):
        return None
    order = hashes.argsort()
    rows = X.take(order, axis=0)
    return order, np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))


def _all_differ(values: NDArray[Any]) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())
