"""Sets of rows whose scores are added up: clusters, pairs of clusters, times and stretches of time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import CORES, map_reduce
from steadfit.rows import ArrayRows, Block, Dense, Rows
from steadfit.rows.base import add
from steadfit.rows.design import Levels

MANY = 20_000  # parts; adding up each block's sums for more takes longer than the sums themselves

Values = Callable[[Block], Floats]


@dataclass(frozen=True)
class Partition:
    rows: Rows
    code: Callable[[Block], Ints]  # of each row's part, below `n_codes`
    n_codes: int
    count: int  # of the parts that have rows

    @classmethod
    def by_role(cls, rows: Rows, role: str) -> "Partition":
        is_used = rows.reduce(partial(_used, role), _either)
        return cls(rows, lambda block: block.extras[role], len(is_used), int(is_used.sum()))

    @classmethod
    def distinct(cls, rows: Rows, key: Callable[[Block], Any]) -> "Partition":
        """One for each value of `key`, in their order."""
        keys = np.unique(np.concatenate(rows.reduce(lambda block: [np.unique(key(block))])))
        return cls(rows, partial(_position, keys, key), len(keys), len(keys))

    def crossed(self, other: "Partition") -> "Partition":
        first, second, width = self.code, other.code, np.int64(other.n_codes)
        return Partition.distinct(self.rows, lambda block: first(block) * width + second(block))

    def merged(self, count: int) -> "Partition":
        """Into `count` runs of neighbours, as even as may be."""
        code, n_codes = self.code, self.n_codes
        return Partition(self.rows, lambda block: code(block) * count // n_codes, count, count)

    def totals(self, values: Values) -> Floats:
        """Each part's sum."""
        return np.asarray(self.reduce(lambda block, parts: parts.totals(values(block))))

    def pulls(self, values: Values, columns: Floats) -> Floats:
        """Each part's sum of `values` times [1 x] `columns`, without that product for each row."""
        ones, sums = self.reduce(partial(_pulls, values))
        return np.asarray(sums @ columns[1:] + ones[:, None] * columns[0])

    def reduce(self, of_parts: Callable[[Block, Levels], Any]) -> Any:
        """The sum over the blocks, each of which comes with its rows' parts."""
        code, n_codes = self.code, self.n_codes

        def function(block: Block) -> Any:
            return of_parts(block, Levels(code(block), n_codes).as_float())

        if not (isinstance(self.rows, ArrayRows) and self.n_codes > MANY):
            return self.rows.reduce(function)
        whole = self.rows.collect()  # one block for each core
        step = -(-whole.n // CORES)
        return map_reduce(lambda at: function(whole.take(slice(at, at + step))), range(0, whole.n, step), add)


def _used(role: str, block: Block) -> Any:
    is_used = np.zeros(int(block.extras[role].max()) + 1, dtype=bool)
    is_used[block.extras[role]] = True
    return is_used


def _either(left: Any, right: Any) -> Any:
    size = max(len(left), len(right))
    return np.pad(left, (0, size - len(left))) | np.pad(right, (0, size - len(right)))


def _position(keys: Any, key: Callable[[Block], Any], block: Block) -> Ints:
    own, which = np.unique(key(block), return_inverse=True)  # a search for sorted values is much quicker
    return np.asarray(keys.searchsorted(own)[which])


def _pulls(values: Values, block: Block, parts: Levels) -> tuple[Floats, Any]:
    mass, n_codes = values(block), parts.n_columns + 1
    if not isinstance(block.design, Dense):
        return parts.totals(mass), parts.indicators(mass).T @ block.design.sparse()
    if n_codes > MANY and block.X.flags.c_contiguous:
        return parts.totals(mass), parts.indicators(mass).T @ block.X
    sums = np.array([parts.totals(mass * column) for column in block.X.T])
    return parts.totals(mass), sums.reshape(-1, n_codes).T
