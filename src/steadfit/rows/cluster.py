"""Rows held in the partitions of a Dask collection.

A pass is one task for each partition and a tree of merges, so only the merged result reaches the client.
It runs on whichever Dask scheduler is current, and Dask recomputes whatever a lost worker held.
"""

import sys
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import accumulate, chain, compress
from typing import Any, TypeVar

import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.task_spec import List, Task, TaskRef
from distributed import Client, KilledWorker

from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import serial_blas
from steadfit.rows.base import Rows, add, uniform
from steadfit.rows.block import Block
from steadfit.rows.streamed import check_size

T = TypeVar("T")

FAN_IN = 8  # results merged by one task
CHECKED_CELLS = 4096  # of each block's X, for the fingerprint; all of y counts

# One result or none. A mistake is a value too, so the user hears of the earliest row and workers log nothing.
Outcome = list[Any] | ValueError


def current_client() -> Any:
    """The client of the cluster that Dask would use now, or None if it would work in this process."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


@dataclass(frozen=True)
class Partitions:
    """Values in one flat task graph. Chained `dask.delayed` calls would cost the square of their number."""

    graph: dict[Any, Any]
    parts: Sequence[Any]  # in the order of the rows: arguments for a Task, such as references
    source: Any = None  # the collections behind them: workers drop persisted data that nothing refers to
    client: Any = field(default_factory=current_client)

    @classmethod
    def of(cls, collection: Any) -> "Partitions":
        """The partitions of a Dask frame or series, or the chunks of an array."""
        delayed = collection.to_delayed()
        delayed = delayed.ravel() if isinstance(delayed, np.ndarray) else delayed
        return cls(delayed[0].dask.to_dict(), [TaskRef(value.key) for value in delayed], collection)

    @classmethod
    def zipped(cls, columns: Sequence["Partitions"], heights: Sequence[int]) -> "Partitions":
        """Each part is a list: the position of its first row, then a part of each column. None is empty."""
        graph = {key: task for column in columns for key, task in column.graph.items()}
        parts = zip(accumulate(heights, initial=0), *(column.parts for column in columns), strict=False)
        return cls(graph, [List(*part) for part in compress(parts, heights)], columns)

    def map(self, function: Callable[[Any], Any]) -> "Partitions":
        graph = dict(self.graph)
        return replace(self, graph=graph, parts=_add_tasks(graph, function, self.parts))

    def persist(self) -> "Partitions":
        """The results of `map`, kept on the workers if there is a cluster."""
        if not self.client:
            return self
        return replace(
            self, graph={}, parts=self.client.get(self.graph, [p.key for p in self.parts], sync=False)
        )

    def fold(self, results: Callable[[Any], Iterable[T]], merge: Callable[[T, T], T]) -> T | None:
        """Merge, in order, all that `results` yields for each part. None if it yields nothing."""
        if self.client and self.client.status != "running":
            raise DataError("The connection to the cluster that holds the data is closed.")

        def over_outcomes(outcomes: list[Outcome]) -> Iterator[T]:
            return chain.from_iterable(map(_values, outcomes))

        graph = dict(self.graph)
        level = _add_tasks(graph, partial(_merged, results, merge), self.parts)
        while len(level) > 1:
            groups = [List(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
            level = _add_tasks(graph, partial(_merged, over_outcomes, merge), groups)
        try:
            outcome = Delayed(level[0].key, graph).compute(scheduler=self.client) if level else []
        except KilledWorker as error:
            raise DataError(
                "Several workers died on one partition, perhaps for lack of memory. Use smaller partitions."
            ) from error
        except CancelledError as error:
            raise DataError(
                f"The cluster has stopped, or lost data that it cannot rebuild: {error}"
            ) from error
        return next(iter(_values(outcome)), None)


def _merged(results: Callable[[Any], Iterable[T]], merge: Callable[[T, T], T], part: Any) -> Outcome:
    try:
        with serial_blas():  # Dask already runs one task on each core
            values = iter(results(part))
            return [reduce(merge, values, first) for first in values]
    except (DataError, UsageError) as mistake:
        return mistake


def _values(outcome: Outcome) -> list[Any]:
    if isinstance(outcome, ValueError):
        raise outcome
    return outcome


def _add_tasks(graph: dict[Any, Any], function: Callable[[Any], Any], arguments: Sequence[Any]) -> list[Any]:
    name = f"steadfit-{uuid.uuid4().hex}"
    tasks = [Task((name, i), function, argument) for i, argument in enumerate(arguments)]
    graph.update((task.key, task) for task in tasks)
    return [TaskRef(task.key) for task in tasks]


class ClusterRows(Rows):
    """`blocks` turns one partition into Blocks, on a worker."""

    def __init__(
        self, partitions: Partitions, blocks: Callable[[Any], Iterator[Block]], n_columns: int, n_stored: int
    ) -> None:
        self.partitions, self.blocks = partitions, blocks
        self.n_columns, self.n_stored = n_columns, n_stored
        self._seen: tuple[int, int] | None = None  # the number of rows and their fingerprint

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        blocks = self.blocks

        def marked(part: Any) -> Iterator[tuple[T, tuple[int, int]]]:
            return ((function(block), (block.n, _fingerprint(block))) for block in blocks(part) if block.n)

        found = self.partitions.fold(marked, lambda a, b: (merge(a[0], b[0]), add(a[1], b[1])))
        if found is None:
            raise DataError("No rows are left to fit: the data is empty, or all weights are zero.")
        result, seen = found
        if self._seen not in (None, seen):
            raise DataError(
                "The Dask data changed between two passes. If its files are being written, wait; "
                "if it is computed with randomness or a shuffle, persist() it first."
            )
        self._seen = seen
        return result

    def sample(self, size: int, seed: int = 0) -> Block:
        """The rows with the lowest random numbers. A partition sends only those that may be among them."""
        n = self._seen[0] if self._seen else self.reduce(lambda block: block.n)
        check_size(min(size, n), self.n_stored)
        limit = (size + 8 * size**0.5 + 40) / n  # too few rows lie below it less than once in 1e15
        near = Block.join(
            self.reduce(lambda block: [block.take(np.flatnonzero(uniform(block.ids, seed) < limit))])
        )
        return near.take(np.sort(uniform(near.ids, seed).argsort()[:size]))

    def collect(self) -> Block:
        return self.sample(sys.maxsize)


def _fingerprint(block: Block) -> int:
    step = 1 + block.n * block.design.n_columns // CHECKED_CELLS
    glimpse = block.design.take(slice(None, None, step)).dense()
    weighted = 0 if block.w is None else int(block.w.view("u8").sum())
    return zlib.crc32(glimpse.tobytes()) + int(block.y.view("u8").sum()) + weighted
