"""Rows that are read again, chunk by chunk, in every pass."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import reduce
from itertools import chain
from typing import Any, TypeVar

from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.rows.base import Rows, add
from steadfit.rows.block import Block

T = TypeVar("T")

MAX_BYTES = 4 << 30


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse to hold so many numbers. A category that stays coded counts as one column."""
    if (size := 8 * n_rows * n_columns) > MAX_BYTES:
        raise DataError(
            f"{n_rows:,} rows of {n_columns:,} columns take {size / 2**30:,.1f} GB in memory; "
            f"the limit is {MAX_BYTES >> 30} GB. Stream the table, or use fewer rows or columns."
        )


class StreamedRows(Rows):
    """`blocks` reads one of the chunks, on any thread. `check` raises if the data is no longer the same.

    `kept(size, seed)` gives the blocks of a sample set aside in the first reading; none if that is too small.
    """

    def __init__(
        self,
        chunks: Sequence[Any],
        blocks: Callable[[Any], Iterable[Block]],
        shape: tuple[int, int],
        n_stored: int,
        kept: Callable[[int, int], list[Block]],
        check: Callable[[], None],
        passes: int,
    ) -> None:
        self.chunks, self.blocks, self.kept, self.check = chunks, blocks, kept, check
        (self.n, self.n_columns), self.n_stored = shape, n_stored
        self.passes = passes  # over the data so far, the first reading included

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        def summarise(chunk: Any) -> list[T]:
            results = map(function, self.blocks(chunk))
            return [reduce(merge, results, first) for first in results]  # one result, or none

        self.check()
        self.passes += 1
        try:
            with closing(imap(summarise, self.chunks)) as results:
                shown = track(results, f"Pass {self.passes}", len(self.chunks))
                return reduce(merge, chain.from_iterable(shown))
        finally:
            self.check()

    def sample(self, size: int, seed: int = 0) -> Block:
        check_size(min(size, self.n), self.n_stored)
        kept = self.kept(size, seed)
        return Block.join(kept) if kept else super().sample(size, seed)

    def collect(self) -> Block:
        check_size(self.n, self.n_stored)
        return super().collect()
