"""Where a table's rows are kept between passes, and how they become Blocks there."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from steadfit.data.encoding import Encoding
from steadfit.rows import Block, Rows
from steadfit.rows.memory import block_rows
from steadfit.tables.plan import Plan
from steadfit.tables.table import Chunk
from steadfit.tables.tally import Tally
from steadfit.tables.typed import TypedChunk


@dataclass(frozen=True)
class Layout:
    """All that a thread or a worker needs to turn typed chunks into Blocks."""

    plan: Plan
    encoding: Encoding  # of all the plan's features, or of some
    n_rows: int  # in the whole table

    @property
    def coded(self) -> bool:
        return self.encoding.is_coded(self.n_rows)

    @property
    def n_columns(self) -> int:
        return len(self.encoding.names)

    @property
    def n_stored(self) -> int:
        return self.encoding.n_stored if self.coded else self.n_columns

    def blocks(self, chunk: TypedChunk) -> Iterator[Block]:
        """The rows of one chunk, in blocks that fit the cache."""
        arrays, n_outcomes, n_fields = (
            chunk.arrays(self.plan.columns),
            len(self.plan.outcomes),
            len(self.plan.columns),
        )
        by_name = dict(zip((field.name for field in self.plan.columns), arrays, strict=False))
        features = [by_name[field.name] for field in self.encoding.inputs]
        extras = dict(zip(self.plan.extras, arrays[n_fields:], strict=True))
        size = block_rows(self.encoding.design([x[:0] for x in features], 0, self.coded))
        for start in range(0, len(chunk.ids), size):
            rows = slice(start, start + size)
            y, *w = (values[rows].copy() for values in arrays[:n_outcomes])  # they may be the user's own
            design = self.encoding.design([x[rows] for x in features], len(y), self.coded)
            beside = {role: values[rows].copy() for role, values in extras.items()}
            yield Block(design.as_float(), y, w[0] if w else None, chunk.ids[rows], beside)


class Store(ABC):
    first: Chunk  # from which the types are guessed

    @abstractmethod
    def scan(self, plan: Plan) -> Tally:
        """Read the whole table by this plan, in place of any earlier reading."""

    @abstractmethod
    def rows(self, layout: Layout) -> Rows:
        """The rows of the last scan."""


def empty_chunk(names: Sequence[str]) -> Chunk:
    return Chunk(pl.DataFrame(schema=dict.fromkeys(names, pl.Float64)), np.arange(0))
