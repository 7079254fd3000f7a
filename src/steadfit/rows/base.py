"""The seam between data and solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows.block import Block
from steadfit.rows.design.base import Selection

T = TypeVar("T")


def add(left: Any, right: Any) -> Any:
    """The default merge: `+`, field by field in a plain tuple. So lists collect and numbers sum."""
    return tuple(map(add, left, right)) if type(left) is tuple else left + right


class Rows(ABC):
    """A table that can be read again and again, block by block."""

    n_columns: int
    in_memory = False  # whether a pass is cheap, and a value for every row may be kept

    @abstractmethod
    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        """One pass: apply `function` to every block and merge the results in the order of the rows.

        `function` may run in another thread or process, so it should close over small values only.
        It never gets an empty block. `merge` must be associative.
        """

    def sample(self, size: int, seed: int = 0) -> Block:
        """`size` rows drawn evenly without replacement (or all rows), in order, with their weights."""

        def lowest(block: Block) -> Block:
            if block.n <= size:
                return block
            return block.take(np.sort(np.argpartition(uniform(block.ids, seed), size)[:size]))

        return self.reduce(lowest, lambda left, right: lowest(Block.join([left, right])))

    def collect(self) -> Block:
        """All the rows as one block."""
        return Block.join(self.reduce(lambda block: [block]))

    def map(self, function: Callable[[Block], Block], n_columns: int | None = None) -> "Rows":
        """These rows with `function` applied to each block as it is read. It must keep every row."""
        return MappedRows(self, function, self.n_columns if n_columns is None else n_columns)

    def where(self, keep: Callable[[Block], Mask]) -> "Rows":
        """Those of these rows that `keep` marks in each block. There must be one."""
        return FilteredRows(self, keep)


class MappedRows(Rows):
    def __init__(self, source: Rows, function: Callable[[Block], Block], n_columns: int) -> None:
        self.source, self.function, self.n_columns = source, function, n_columns
        self.in_memory = source.in_memory

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        first = self.function
        return self.source.reduce(lambda block: function(first(block)), merge)

    def sample(self, size: int, seed: int = 0) -> Block:
        return self.function(self.source.sample(size, seed))


class FilteredRows(Rows):
    def __init__(self, source: Rows, keep: Callable[[Block], Mask]) -> None:
        self.source, self.keep = source, keep
        self.n_columns, self.in_memory = source.n_columns, source.in_memory

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        keep = self.keep

        def each(block: Block) -> list[T]:
            kept = np.flatnonzero(keep(block))
            return [function(block.take(kept))] if len(kept) else []

        return self.source.reduce(each, lambda a, b: [merge(a[0], b[0])] if a and b else a + b)[0]


def scattered(n: int, size: int, seed: int = 0) -> Ints:
    """One of n positions from each of `size` equal stretches: even on sorted data, and quick to gather."""
    edges = np.arange(size + 1) * n // size
    return edges[:-1] + (uniform(edges[:-1], seed) * np.diff(edges)).astype(np.int64)


@lru_cache(16)
def one_in(stride: int, n: int) -> Selection:
    """Of n rows. Even steps would show only one hour or weekday of a series."""
    return scattered(n, -(-n // stride)) if stride > 1 and n else slice(None)


def uniform(ids: Ints, seed: int = 0) -> Floats:
    """A number in [0, 1) for each row that looks random but is the same in every pass (SplitMix64)."""
    bits = (ids + (1 + (seed << 44))).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return np.asarray((bits >> np.uint64(11)).view(np.int64) * 2.0**-53, np.float64)
