"""Rows held in arrays, read by one thread a core."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from steadfit.arrays import Floats, Ints
from steadfit.parallel import CORES, map_reduce
from steadfit.rows.base import Rows, add, uniform
from steadfit.rows.block import Block

T = TypeVar("T")

BLOCK_CELLS = 800_000  # fits the shared cache, and each NumPy call outlasts a hand-over of the GIL


class ArrayRows(Rows):
    """Arrays of any real type and layout. Blocks become float64 as they are read: X is never copied whole."""

    in_memory = True

    def __init__(self, X: NDArray[Any], y: NDArray[Any], w: Floats | None = None) -> None:
        self.X, self.y, self.w = X, y, w
        self.n_columns = X.shape[1]
        self._present = None if w is None or w.all() else np.flatnonzero(w)
        self.n = len(y if self._present is None else self._present)

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        size = max(BLOCK_CELLS // (self.n_columns + 3), 4 * self.n_columns)
        if self.n <= size:
            return function(self.collect())
        count = -(-self.n // (size * CORES)) * CORES
        spans = [(self.n * i // count, self.n * (i + 1) // count) for i in range(count)]
        return map_reduce(lambda span: function(self._span(*span)), spans, merge)

    def sample(self, size: int, seed: int = 0) -> Block:
        if size >= self.n:
            return self.collect()
        # One row from each of `size` equal stretches: even on sorted data, and quick to gather.
        edges = np.arange(size + 1) * self.n // size
        return self._at(edges[:-1] + (uniform(edges[:-1], seed) * np.diff(edges)).astype(np.int64))

    def collect(self) -> Block:
        return self._span(0, self.n)

    def _span(self, start: int, stop: int) -> Block:
        ids = np.arange(start, stop)
        if self._present is not None:
            return self._at(ids)
        w = None if self.w is None else self.w[start:stop]
        return _as_float(Block(self.X[start:stop], self.y[start:stop], w, ids))

    def _at(self, positions: Ints) -> Block:
        ids = positions if self._present is None else self._present[positions]
        X = self.X.take(ids, axis=0) if self.X.flags.c_contiguous else self.X[ids]
        return _as_float(Block(X, self.y[ids], None if self.w is None else self.w[ids], ids))


def _as_float(block: Block) -> Block:
    X = block.X if block.X.dtype == np.float64 and block.X.flags.forc else block.X.astype(np.float64)
    return Block(X, np.ascontiguousarray(block.y, np.float64), block.w, block.ids)
