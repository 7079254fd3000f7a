"""Rows that are read again, piece by piece, in every pass."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import reduce
from itertools import chain
from typing import TypeVar

from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.rows.base import Rows, add
from steadfit.rows.block import Block

T = TypeVar("T")

MAX_DENSE_BYTES = 4 << 30


def check_dense(n_rows: int, n_columns: int) -> None:
    if (size := 8 * n_rows * n_columns) > MAX_DENSE_BYTES:
        raise DataError(
            f"{n_rows:,} rows of {n_columns:,} columns take {size / 2**30:,.1f} GB in memory; "
            f"the limit is {MAX_DENSE_BYTES >> 30} GB. Stream the table, or use fewer rows or columns."
        )


class StreamedRows(Rows):
    """Each piece gives a few blocks, on any thread. `check` raises if the data is no longer the same.

    `kept(size, seed)` gives a sample set aside during the first reading, or None if that is too small.
    """

    def __init__(
        self,
        pieces: Sequence[Callable[[], Iterable[Block]]],
        shape: tuple[int, int],
        kept: Callable[[int, int], Block | None],
        check: Callable[[], None],
        passes: int,
    ) -> None:
        self.pieces, self.kept, self.check = pieces, kept, check
        self.n, self.n_columns = shape
        self.passes = passes  # over the data so far, the first reading included

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        def summarise(piece: Callable[[], Iterable[Block]]) -> list[T]:
            results = map(function, piece())
            return [reduce(merge, results, first) for first in results]  # one result, or none

        self.check()
        self.passes += 1
        try:
            with closing(imap(summarise, self.pieces)) as results:
                shown = track(results, f"Pass {self.passes}", len(self.pieces))
                return reduce(merge, chain.from_iterable(shown))
        finally:
            self.check()

    def sample(self, size: int, seed: int = 0) -> Block:
        check_dense(min(size, self.n), self.n_columns)
        return self.kept(size, seed) or super().sample(size, seed)

    def collect(self) -> Block:
        check_dense(self.n, self.n_columns)
        return super().collect()
