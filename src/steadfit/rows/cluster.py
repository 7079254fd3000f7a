"""Rows held in the partitions of a Dask collection.

A pass is one task for each partition and a tree of merges, so only the merged result reaches the client.
It runs on whichever Dask scheduler is current, and Dask recomputes whatever a lost worker held.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import dask
from distributed import KilledWorker, futures_of

from steadfit.errors import DataError, UsageError
from steadfit.parallel import serial_blas
from steadfit.rows.base import Rows, add
from steadfit.rows.block import Block

T = TypeVar("T")

FAN_IN = 8  # results merged by one task
CHECKED_ROWS = 64  # of each block's X, for the fingerprint; all of y counts


@dataclass(frozen=True)
class Partitions:
    parts: Sequence[Any]  # `dask.delayed` values, in the order of the rows
    source: list[Any]  # the collections behind them: workers drop persisted data that nothing refers to

    @cached_property
    def client(self) -> Any:
        """The client of persisted data. Without one, Dask's current scheduler does the work."""
        return next((future.client for future in futures_of(self.source)), None)

    def fold(self, results: Callable[[Any], Iterator[T]], merge: Callable[[T, T], T]) -> T | None:
        """Merge, in order, all that `results` yields for each part. None if it yields nothing."""
        if self.client and self.client.status != "running":
            raise DataError("The connection to the cluster that holds the data is closed.")
        job = _Fold(results, merge)
        over_part, over_results = dask.delayed(job.over_part), dask.delayed(job.over_results)
        level = [over_part(part) for part in self.parts]
        while len(level) > 1:
            level = [over_results(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        try:
            outcome = level[0].compute(scheduler=self.client) if level else _Outcome(None)
        except KilledWorker as error:
            raise DataError(
                "Several workers died on one partition, perhaps for lack of memory. Use smaller partitions."
            ) from error
        except CancelledError as error:
            raise DataError(
                f"The cluster has stopped, or lost data that it cannot rebuild: {error}"
            ) from error
        if outcome.mistake:
            raise outcome.mistake
        result: T | None = outcome.value[0] if outcome.value else None
        return result


class ClusterRows(Rows):
    """`blocks` turns one partition into Blocks, on a worker."""

    def __init__(
        self, partitions: Partitions, blocks: Callable[[Any], Iterator[Block]], n_columns: int
    ) -> None:
        self.partitions, self.blocks, self.n_columns = partitions, blocks, n_columns
        self._fingerprint: int | None = None

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        blocks = self.blocks

        def marked(part: Any) -> Iterator[tuple[T, int]]:
            return ((function(block), _fingerprint(block)) for block in blocks(part) if block.n)

        found = self.partitions.fold(
            marked, lambda left, right: (merge(left[0], right[0]), left[1] + right[1])
        )
        if found is None:
            raise DataError("No rows are left to fit: the data is empty, or all weights are zero.")
        result, fingerprint = found
        if self._fingerprint not in (None, fingerprint):
            raise DataError(
                "The Dask data changed between two passes. If its files are being written, wait; "
                "if it is computed with randomness or a shuffle, persist() it first."
            )
        self._fingerprint = fingerprint
        return result


def _fingerprint(block: Block) -> int:
    glimpse = block.X[:: -(-block.n // CHECKED_ROWS)]
    weighted = 0 if block.w is None else int(block.w.view("u8").sum())
    return zlib.crc32(glimpse.tobytes()) + int(block.y.view("u8").sum()) + weighted + block.n


@dataclass(frozen=True)
class _Outcome:
    """A mistake travels as a value: the user hears of the first in the rows' order, and workers log nothing."""

    value: tuple[Any] | None
    mistake: ValueError | None = None


class _Fold(Generic[T]):
    def __init__(self, results: Callable[[Any], Iterator[T]], merge: Callable[[T, T], T]) -> None:
        self.results, self.merge = results, merge

    def over_part(self, part: Any) -> _Outcome:
        return self._merged(lambda: self.results(part))

    def over_results(self, *outcomes: _Outcome) -> _Outcome:
        failed = next((outcome for outcome in outcomes if outcome.mistake), None)
        return failed or self._merged(lambda: (outcome.value[0] for outcome in outcomes if outcome.value))

    def _merged(self, values: Callable[[], Iterator[T]]) -> _Outcome:
        total: tuple[T] | None = None
        try:
            with serial_blas():  # Dask already runs one task on each core
                for value in values():
                    total = (self.merge(total[0], value),) if total else (value,)
        except (DataError, UsageError) as mistake:
            return _Outcome(None, mistake)
        return _Outcome(total)
