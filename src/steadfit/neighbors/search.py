"""Search any kind of Rows: in one index when they are in memory, else block by block."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import CORES, imap, serial_blas
from steadfit.core.progress import track
from steadfit.neighbors.metric import Metric
from steadfit.neighbors.points import Points
from steadfit.neighbors.shells import Shells
from steadfit.rows import Block, Rows

PASS_CELLS = 1_000_000  # shells and coordinates of the queries that share one pass over streamed rows
BATCH_WORK = 500_000_000  # queries x coordinates of the points
THREAD_WORK = 500_000  # fewer pairs of query and point than this are not worth a second thread


class Search:
    """`repeats` says whether a row's weight is the number of rows that it counts as."""

    def __init__(self, rows: Rows, metric: Metric, repeats: bool) -> None:
        self.rows, self.metric, self.repeats = rows, metric, repeats
        self.points = Points(rows.collect(), metric, repeats) if rows.in_memory else None

    def apply(self, queries: Floats, reach: Floats, function: Callable[[slice, Shells], Floats]) -> Floats:
        """Call `function` on batches of queries, with the shells of their nearest `reach` rows."""
        self.metric.check(queries)
        (count, p), points = queries.shape, self.points
        if points is None:
            spans = _spans(count, PASS_CELLS // (int(min(reach.max(), 1000)) + p))
            return np.concatenate([function(at, self._stream(queries[at], reach[at])) for at in spans])

        with serial_blas():
            plan = points.plan(queries, reach)
            # Batches are short enough for a progress bar and Ctrl-C.
            size = min(points.batch(plan), BATCH_WORK // points.X.size + 64)
            if count * len(points.X) > THREAD_WORK:
                size = ceil(count / (CORES * ceil(count / (CORES * size))))  # equal work for each core
            spans = _spans(count, size)
            results = imap(lambda at: function(at, points.around(queries[at], reach[at], plan)), spans)
            return np.concatenate(list(track(results, "Finding neighbours", len(spans))))

    def averages(self, queries: Floats, ks: Ints, by_distance: bool) -> Floats:
        """The prediction for each query and each k."""
        reach = np.full(len(queries), float(ks[-1]))
        return self.apply(queries, reach, lambda _, shells: shells.averages(ks, by_distance))

    def _stream(self, queries: Floats, reach: Floats) -> Shells:
        search = partial(_search_block, queries, reach, self.metric, self.repeats)
        shells: Shells = self.rows.reduce(search, partial(Shells.merge, reach=reach, metric=self.metric))
        return shells


def _search_block(queries: Floats, reach: Floats, metric: Metric, repeats: bool, block: Block) -> Shells:
    points = Points(block, metric, repeats)
    return points.around(queries, reach, points.plan(queries, reach))


def _spans(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]
