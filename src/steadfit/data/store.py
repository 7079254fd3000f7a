"""What the stores of a table's rows share: LocalStore and ClusterStore.

Each has a `first` chunk, from which types are guessed. `scan(plan)` reads the whole table, in place of
any earlier reading, and `values(packer)` gives the rows of the last scan, before any term is built.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from steadfit.data.values import as_values, pieces
from steadfit.rows import Block, Dense
from steadfit.rows.block import weights_of
from steadfit.rows.memory import block_rows
from steadfit.tables.field import Field
from steadfit.tables.parsing import TypedChunk
from steadfit.tables.plan import Plan
from steadfit.tables.table import Chunk, LazyChunk


class Packer(NamedTuple):
    """All that a thread or a worker needs to turn typed chunks into Blocks of values."""

    plan: Plan
    inputs: tuple[Field, ...]
    n_rows: int  # in the whole table

    def block(self, chunk: TypedChunk) -> Block:
        """It shares the chunk's arrays."""
        plan, arrays = self.plan, chunk.arrays(self.plan.columns)
        names = [field.name for field in plan.outcomes + plan.features]
        by_name = dict(zip(names, arrays, strict=False))
        design = as_values([by_name[field.name] for field in self.inputs], len(chunk.ids))
        extras = dict(zip(plan.extras, arrays[len(names) :], strict=True))
        y, *w = arrays[: len(plan.outcomes)]
        return Block(design, y, weights_of(w[0] if w else None, extras), chunk.ids, extras)

    def blocks(self, chunks: Iterable[TypedChunk]) -> Iterator[Block]:
        """Their rows, in blocks that fit the cache."""
        size = block_rows(Dense(np.empty((0, len(self.inputs)))))
        return (piece for chunk in chunks for piece in pieces(self.block(chunk), size))


def first_chunk(chunks: Iterator[LazyChunk], names: Sequence[str]) -> Chunk:
    """An empty one if the table has none."""
    lazy = next(chunks, None)
    return lazy() if lazy else Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))
