"""The rows of a chunk as values, and the flaws that rule some of them out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Ints
from steadfit.core.wording import quote
from steadfit.tables.field import Field
from steadfit.tables.table import Chunk
from steadfit.tables.typed import TypedChunk

MISSING = "missing"


class Flaw(NamedTuple):
    """The rows that one cause makes unusable."""

    column: str
    cause: str  # MISSING, or what the cell is not
    rows: Ints

    def cell(self, chunk: Chunk, row: int) -> Any:
        return None if self.cause == MISSING else chunk.frame.item(row, self.column)

    def reason(self, cell: Any = None) -> str:
        verb = "is" if cell is None else f"has {quote(str(cell))}, which is"
        return f"{quote(self.column)} {verb} {self.cause}"


def parse(chunk: Chunk, columns: Sequence[Field]) -> tuple[TypedChunk, list[Flaw]]:
    """Every row of a sound chunk."""
    typed, flaws = TypedChunk(chunk.ids, [], {}), []
    for j, column in enumerate(columns):
        if column.kind == "category":
            text = chunk.text(column.name, column.missing)
            typed.values.append(text.codes)
            typed.labels[j] = text.labels(column)
            flaws.append(Flaw(column.name, MISSING, np.flatnonzero(text.missing(column))))
            continue
        cells = (chunk.local_cells if column.local else chunk.cells)(column.name, column.missing)
        typed.values.append(values := cells.values(column))
        if not (cells.complete and np.isfinite(values[:1]).all()):
            absent = cells.missing(column)
            flaws.append(Flaw(column.name, MISSING, np.flatnonzero(absent)))
            unread = np.flatnonzero(~np.isfinite(values) & ~absent)
            flaws.append(Flaw(column.name, f"not {_wanted(column)}", unread))
    return typed, [flaw for flaw in flaws if len(flaw.rows)]


def _wanted(column: Field) -> str:
    if column.kind == "time" or column.duration:
        return "a duration" if column.duration else "a date"
    return f"a number in {column.unit}" if column.unit else "a number"
