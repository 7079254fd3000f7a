"""Rows held in arrays, read by one thread a core."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.parallel import CORES, map_reduce
from steadfit.rows.base import Rows, add, scattered
from steadfit.rows.block import Block, Extras
from steadfit.rows.design import Dense, Design
from steadfit.rows.design.base import Selection
from steadfit.rows.design.stacked import largest_category

T = TypeVar("T")

BLOCK_CELLS = 800_000  # fits the shared cache, and each NumPy call outlasts a hand-over of the GIL


def block_rows(design: Design) -> int:
    """How many rows of such a design make a block. Any few rows of it will do to ask."""
    if isinstance(design, Dense):
        return max(BLOCK_CELLS // (design.n_columns + 3), 4 * design.n_columns)
    # Filling a Gram matrix should take longer than making it and adding it to the others.
    gram_cells = design.n_columns * (design.n_columns - len(largest_category(design)[1]))
    return max(BLOCK_CELLS // (design.n_stored + 10), 16 * gram_cells // max(design.n_stored, 4) ** 2)


class ArrayRows(Rows):
    """Arrays of any real type and layout. Blocks become float64 as they are read: X is never copied whole.

    `ids` label the rows; without them, their positions do.
    """

    in_memory = True

    def __init__(
        self,
        X: NDArray[Any] | Design,
        y: NDArray[Any],
        w: Floats | None = None,
        ids: Ints | None = None,
        extras: Extras | None = None,
    ) -> None:
        self.design = X if isinstance(X, Design) else Dense(X)
        self.y, self.w, self.ids, self.extras = y, w, ids, extras or {}
        self.n_columns = self.design.n_columns
        self._present = None if w is None or w.all() else np.flatnonzero(w)
        self.n = len(y if self._present is None else self._present)

    @classmethod
    def of(cls, block: Block) -> "ArrayRows":
        return cls(*block)

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        if self._only_block:
            return function(self._only_block)
        size = block_rows(self.design)
        if self.n <= size:
            return function(self.collect())
        count = -(-self.n // (size * CORES)) * CORES
        spans = [(self.n * i // count, self.n * (i + 1) // count) for i in range(count)]
        return map_reduce(lambda span: function(self._span(*span)), spans, merge)

    def sample(self, size: int, seed: int = 0) -> Block:
        if size >= self.n:
            return self.collect()
        if size == 1:  # an example, which is often asked for
            return self._span(self.n // 2, self.n // 2 + 1)
        positions = scattered(self.n, size, seed)
        return self._block(positions if self._present is None else self._present[positions])

    def collect(self) -> Block:
        return self._only_block or self._span(0, self.n)

    @once
    def _only_block(self) -> Block | None:
        """A small table's block is kept for every pass, unless it is a copy, which would hide changes."""
        is_view = self._present is None and self.y.dtype == np.float64 and self.y.flags.c_contiguous
        if not is_view or self.n > block_rows(self.design) or self.design.as_float() is not self.design:
            return None
        ids = np.arange(self.n) if self.ids is None else self.ids
        return Block(self.design, self.y, self.w, ids, self.extras)

    def _span(self, start: int, stop: int) -> Block:
        return self._block(slice(start, stop) if self._present is None else self._present[start:stop])

    def _design(self, rows: Selection) -> Design:
        return self.design.take(rows).as_float()

    def _block(self, rows: Selection) -> Block:
        if self.ids is not None:
            ids = self.ids[rows]
        else:
            ids = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return Block(
            self._design(rows),
            np.ascontiguousarray(self.y[rows], np.float64),
            None if self.w is None else self.w[rows],
            ids,
            self.extras and {role: values[rows] for role, values in self.extras.items()},
        )
