"""Exact search among rows in memory."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.neighbors.copies import equal_rows
from steadfit.neighbors.indexes import CompiledTree, Scan, Tree
from steadfit.neighbors.metric import WIDEST_TIE, Metric
from steadfit.neighbors.shells import NOWHERE, Shells, flat_positions
from steadfit.rows import Block

CELLS = 500_000  # coordinates of candidates held at once by each thread
NARROW = 12  # columns; more do not shorten a batch, as a scan of few queries would wait on memory
BATCH_WORK = 2_000_000_000  # queries x coordinates of the points: short enough for a progress bar and Ctrl-C
TRIALS = 32  # queries that choose the strategy for the others
FINER = {"float32": "float64", "float64": "tree", "compiled": "tree"}


class Finder(NamedTuple):
    """A search that is ready for any thread to run."""

    # From queries and their reach: the shells of that many nearest rows, and of all that tie with them.
    around: Callable[[Floats, Floats], Shells]
    batch: int  # how many queries to give it at once


class _Strategy(NamedTuple):
    method: str  # "tree", "compiled", or the precision of a scan
    m: int  # candidates for each query

    def after(self, coarse: Mask, most: int) -> "_Strategy":
        """What to try next for queries that this one left unproven."""
        if self.method in FINER and coarse.mean() > 0.5:
            return _Strategy(FINER[self.method], self.m)
        m = min(self.m + max(self.m // 2, 24), most)
        return _Strategy("tree" if self.method == "compiled" and m > CompiledTree.MOST else self.method, m)


class _Attempt(NamedTuple):
    shells: Shells
    proven: Mask
    coarse: Mask  # whether the index rounds too coarsely to tell this query's candidates apart


class Points:
    """Distinct rows, each with the sums of a shell. Duplicates become one point, and cost nothing to search.

    A query finds only the points that share its level in each of the `matched` columns.
    """

    def __init__(self, X: Floats, sums: list[Floats], metric: Metric, matched: tuple[int, ...] = ()) -> None:
        self.X, self.sums, self.metric, self.matched = np.ascontiguousarray(X), sums, metric, list(matched)
        self._indexes: dict[str, Tree | CompiledTree | Scan] = {}
        if (runs := equal_rows(self.X)) is not None:
            order, starts = runs
            self.X = self.X.take(order[starts], axis=0)
            self.sums = [np.add.reduceat(part[order], starts) for part in sums]
        self.rows_each = float(self.sums[0].mean())
        # Mostly each point is one row of weight 1, and those two sums need no looking up.
        self.n_ones = 2 if self.rows_each == 1 and self.sums[0] is self.sums[1] else 0
        sample = np.sort(self.X[:: len(self.X) // 64 + 1], axis=0)
        self.centre = sample[len(sample) // 2]
        # So many candidates prove any answer: all the points, or one more than any level has.
        largest = [int(np.bincount(self.X[:, j].astype(np.intp)).max()) for j in matched]
        self.most = min(largest) + 1 if matched else len(self.X)

    @classmethod
    def of(cls, block: Block, metric: Metric, repeats: bool) -> "Points":
        return cls(block.X, [*counts_and_weights(block, repeats), block.weigh(block.y)], metric)

    def matching(self, column: int) -> "Points":
        return Points(self.X, self.sums, self.metric.ignoring(column), (*self.matched, column))

    def ignoring(self, column: int) -> "Points":
        X = self.X.copy()
        X[:, column] = 0
        return Points(X, self.sums, self.metric.ignoring(column), tuple(self.matched))

    def finder(self, queries: Floats, reach: Floats) -> Finder:
        """Before much work, a few queries show how far ties and rounding widen the search."""
        least = reach.min()  # more is for a query's own copies, which are one point
        m = int(min(least, 2 * least / self.rows_each + 2))
        method = "tree" if self.matched else self._quickest(queries, m)
        strategy = _Strategy(method, min(m + (2 if method == "float32" else 1), self.most))
        if len(queries) > 16 * TRIALS:
            step = len(queries) // TRIALS
            while self._batch(strategy) >= TRIALS:
                trial = self._attempt(queries[::step], reach[::step], strategy)
                if trial.proven.mean() > 0.8:
                    break
                strategy = strategy.after(trial.coarse[~trial.proven], self.most)
        if not self._takes_all(strategy):
            self._index(strategy.method)  # built once, before the threads need it
        is_scan = strategy.method.startswith("float")
        batch = min(self._batch(strategy), BATCH_WORK * (1 if is_scan else 3) // self.X.size + 64)
        return Finder(partial(self._around, strategy), batch)

    def _around(self, strategy: _Strategy, queries: Floats, reach: Floats) -> Shells:
        pieces, waiting = [], np.arange(len(queries))
        while True:
            step, unproven, too_coarse = self._batch(strategy), [], []
            for start in range(0, len(waiting), step):
                at = waiting[start : start + step]
                shells, proven, coarse = self._attempt(queries[at], reach[at], strategy)
                if proven.any():
                    done = shells if proven.all() else Shells(*(part[proven] for part in shells))
                    pieces.append((at[proven], done))
                unproven.append(at[~proven])
                too_coarse.append(coarse[~proven])
            if not len(waiting := np.concatenate(unproven)):
                return Shells.assemble(pieces)
            strategy = strategy.after(np.concatenate(too_coarse), self.most)

    def _batch(self, strategy: _Strategy) -> int:
        return max(CELLS // (strategy.m * (min(self.X.shape[1], NARROW) + 4)), 1)

    def _takes_all(self, strategy: _Strategy) -> bool:
        return strategy.m == len(self.X) and not self.matched

    def _quickest(self, queries: Floats, m: int) -> str:
        """By measured costs, in nanoseconds."""
        count, n, p = len(queries), len(self.X), self.metric.place(self.X[:1], self.centre).size
        if len(self.metric.wide):
            return "float32"
        scan = count * n * (0.22 + 0.012 * p)
        tree = count * 15 * m**0.6 * 1.85 ** min(p, 40) * (n / 1e4) ** min(p / 20, 0.5)
        tree += 0 if self._indexes.keys() & {"tree", "compiled"} else 120 * n + 100_000
        can_compile = m < CompiledTree.MOST and 0 < p <= CompiledTree.AXES
        if tree < scan + 35 * m * count:
            return "compiled" if can_compile and CompiledTree.pays(tree) else "tree"
        # Real rows often lie close to a few dimensions, where a tree does far better. Only a trial can tell.
        if can_compile and count > 32 * TRIALS and CompiledTree.pays(scan / 4):
            return min("float32", "compiled", key=partial(self._seconds, queries[:: count // TRIALS], m))
        return "float32"

    def _seconds(self, queries: Floats, m: int, method: str) -> float:
        strategy = _Strategy(method, min(m, self.most))
        self._candidates(queries[:1], strategy)  # builds the index
        start = perf_counter()
        self._candidates(queries, strategy)
        return perf_counter() - start

    def _index(self, method: str) -> Tree | CompiledTree | Scan:
        if method not in self._indexes:
            placed, codes = self._located(self.X, method)
            if method == "tree":
                self._indexes[method] = Tree(placed, codes)
            elif method == "compiled":
                self._indexes[method] = CompiledTree(placed)
            else:
                self._indexes[method] = Scan(
                    placed, codes, self.metric.stretch[self.metric.wide] ** 2, method
                )
        return self._indexes[method]

    def _located(self, X: Floats, method: str) -> tuple[Floats, Floats]:
        """The coordinates of rows, and the codes that this kind of index takes."""
        return self.metric.place(X, self.centre), X[:, self.matched if method == "tree" else self.metric.wide]

    def _candidates(self, queries: Floats, strategy: _Strategy) -> tuple[Ints, Floats]:
        if self._takes_all(strategy):
            return np.tile(np.arange(strategy.m), (len(queries), 1)), np.full(len(queries), 2 * NOWHERE)
        return self._index(strategy.method).propose(*self._located(queries, strategy.method), strategy.m)

    def _attempt(self, queries: Floats, reach: Floats, strategy: _Strategy) -> _Attempt:
        found, floor = self._candidates(queries, strategy)
        distance, step = np.empty(found.shape), max(CELLS // (strategy.m * self.X.shape[1] + 1), 1)
        for start in range(0, len(found), step):
            at = slice(start, start + step)
            distance[at] = self.metric.between(queries[at], self.X.take(found[at], axis=0, mode="clip"))
        if self.matched:
            distance[found == len(self.X)] = NOWHERE
        if (distance[:, 1:] < distance[:, :-1]).any():
            order = flat_positions(distance.argsort(axis=1), strategy.m)
            found, distance = found.take(order), distance.take(order)
        ones = [np.ones(found.shape)] * self.n_ones
        shells = Shells(
            distance, *ones, *(part.take(found, mode="clip") for part in self.sums[self.n_ones :])
        )
        if self.matched:
            shells = shells.only(distance < NOWHERE)
        shells, radius = shells.fold(self.metric).cut(reach)
        farthest = distance[:, -1]
        spread = farthest - distance[:, 0]
        coarse = (farthest - floor > spread / 4) & (spread > WIDEST_TIE * farthest)
        return _Attempt(shells, radius + 2 * self.metric.slack(radius) < floor, coarse)


def counts_and_weights(block: Block, repeats: bool) -> tuple[Floats, Floats]:
    """What each row adds towards k, and its weight in the average."""
    ones = np.ones(block.n)
    weights = ones if block.w is None else block.w
    return weights if repeats else ones, weights
