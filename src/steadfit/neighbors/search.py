"""Search any kind of Rows: in one index when they are in memory, else block by block."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.core.parallel import CORES, imap, serial_blas
from steadfit.core.progress import track
from steadfit.neighbors.compact import Compact
from steadfit.neighbors.levels import split_levels
from steadfit.neighbors.metric import Metric
from steadfit.neighbors.points import Points
from steadfit.neighbors.shells import Shells
from steadfit.rows import Block, Rows
from steadfit.solvers import Problem
from steadfit.solvers.columns import Columns

HEAVY = 10  # from this mean weight on, k is tried in steps of it
NARROW = 40  # columns; with more, a Gram matrix is too slow a way to their deviations
PASS_CELLS = 1_000_000  # shells and coordinates of the queries that share one pass over streamed rows
THREAD_WORK = 500_000  # fewer pairs of query and point than this are not worth a second thread


class Search:
    """Among compact rows. Whole weights are `repeats`: a row counts towards k as that many rows."""

    def __init__(self, rows: Rows, metric: Metric, totals: tuple[int, float, bool] | None = None) -> None:
        self.rows, self.metric = rows, metric
        self.n_rows, weight, fractional = totals or rows.reduce(_totals)
        self.repeats = not fractional and weight < 2**36
        self.count = round(weight) if self.repeats else self.n_rows  # how many rows k can count
        self.k_step = self.count // self.n_rows if self.count >= HEAVY * self.n_rows else 1
        if rows.in_memory:
            points = Points.of(rows.collect(), metric, self.repeats)
            self.points, self.n_points = split_levels(points), len(points.X)

    @classmethod
    def of(cls, rows: Rows, compact: Compact, scale: bool) -> "Search":
        """With a metric that is learnt from the rows."""
        with serial_blas():  # woken BLAS threads would spin beside the search
            columns = Columns.of(Problem(rows), NARROW)
        totals, fractions, level_weights = rows.reduce(
            lambda block: (_totals(block), _has_fractions(block.X), compact.totals(block.X, block.w))
        )
        search = cls(rows, Metric.of(compact, columns, fractions, level_weights, scale), totals)
        search.columns = columns
        return search

    @once
    def columns(self) -> Columns:
        return Columns.of(Problem(self.rows), NARROW)

    def apply(self, queries: Floats, reach: Floats, function: Callable[[slice, Shells], Floats]) -> Floats:
        """Call `function` on batches of queries, with the shells of their nearest `reach` rows."""
        self.metric.check(queries)
        count, p = queries.shape
        if not self.rows.in_memory:
            spans = _spans(count, PASS_CELLS // (int(min(reach.max(), 1000)) + p))
            return np.concatenate([function(at, self._stream(queries[at], reach[at])) for at in spans])

        with serial_blas():
            around, size = self.points.finder(queries, reach)
            if count * self.n_points > THREAD_WORK:
                size = ceil(count / (CORES * ceil(count / (CORES * size))))  # equal work for each core
            spans = _spans(count, size)
            results = imap(lambda at: function(at, around(queries[at], reach[at])), spans)
            return np.concatenate(list(track(results, "Finding neighbours", len(spans))))

    def averages(self, queries: Floats, ks: Ints, by_distance: bool) -> Floats:
        """The prediction for each query and each k."""
        reach = np.full(len(queries), float(ks[-1]))
        return self.apply(queries, reach, lambda _, shells: shells.averages(ks, by_distance))

    def _stream(self, queries: Floats, reach: Floats) -> Shells:
        search = partial(_search_block, queries, reach, self.metric, self.repeats)
        shells: Shells = self.rows.reduce(search, partial(Shells.merge, reach=reach, metric=self.metric))
        return shells


def _totals(block: Block) -> tuple[int, float, bool]:
    """The rows, their weight, and whether any weight has a fraction."""
    return block.n, block.weight, block.w is not None and bool((block.w != np.rint(block.w)).any())


def _has_fractions(X: Floats) -> Mask:
    """For each column. The first rows settle most."""
    found = np.asarray((X[:8] != np.rint(X[:8])).any(axis=0))
    if not found.all():
        rest = X[:, ~found]
        found[~found] = (rest != np.rint(rest)).any(axis=0)
    return found


def _search_block(queries: Floats, reach: Floats, metric: Metric, repeats: bool, block: Block) -> Shells:
    points = split_levels(Points.of(block, metric, repeats))
    return points.finder(queries, reach).around(queries, reach)


def _spans(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]
