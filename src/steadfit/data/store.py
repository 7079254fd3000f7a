"""What the stores of a table's rows share: LocalStore and ClusterStore.

Each has a `first` chunk, from which types are guessed. `scan(plan)` reads the whole table, in place of
any earlier reading, and `rows(layout)` gives the rows of the last scan.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.caching import once
from steadfit.data.encoding import Encoding
from steadfit.rows import Block, Dense, Design
from steadfit.rows.block import weights_of
from steadfit.rows.memory import block_rows
from steadfit.tables.parsing import TypedChunk
from steadfit.tables.plan import Plan
from steadfit.tables.table import Chunk, LazyChunk


@dataclass(frozen=True)
class Layout:
    """All that a thread or a worker needs to turn typed chunks into Blocks."""

    plan: Plan
    encoding: Encoding
    n_rows: int  # in the whole table
    is_direct: bool  # whether the terms are built at once. If not, the blocks hold values

    @property
    def coded(self) -> bool:
        return self.is_direct and self.encoding.is_coded(self.n_rows)

    @property
    def n_columns(self) -> int:
        return self.encoding.n_columns if self.is_direct else len(self.encoding.inputs)

    @property
    def n_stored(self) -> int:
        return self.encoding.n_stored if self.coded else self.n_columns

    def blocks(self, chunks: Iterable[TypedChunk]) -> Iterator[Block]:
        """Their rows, in blocks that fit the cache."""
        plan = self.plan
        names = [field.name for field in plan.outcomes + plan.features]
        for chunk in chunks:
            arrays = chunk.arrays(plan.columns)
            by_name = dict(zip(names, arrays, strict=False))
            features = [by_name[field.name] for field in self.encoding.inputs]
            extras = dict(zip(plan.extras, arrays[len(names) :], strict=True))
            for start in range(0, len(chunk.ids), self._block_rows):
                rows = slice(start, start + self._block_rows)
                y, *w = (x[rows] for x in arrays[: len(plan.outcomes)])
                design = self._design([x[rows] for x in features], len(y))
                beside = {role: x[rows] for role, x in extras.items()}
                weights = weights_of(w[0] if w else None, beside)
                yield Block(design.as_float(), y, weights, chunk.ids[rows], beside)

    def _design(self, columns: list[NDArray[Any]], n_rows: int) -> Design:
        if self.is_direct:
            return self.encoding.design(columns, n_rows, self.coded)
        return Dense(np.array(columns, np.float64).reshape(-1, n_rows).T)

    @once
    def _block_rows(self) -> int:
        if not self.coded:
            return block_rows(Dense(np.empty((0, self.n_columns))))
        return block_rows(self.encoding.design([np.arange(0)] * len(self.encoding.inputs), 0, coded=True))


def first_chunk(chunks: Iterator[LazyChunk], names: Sequence[str]) -> Chunk:
    """An empty one if the table has none."""
    lazy = next(chunks, None)
    return lazy() if lazy else Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))
