"""The rows of a chunk as values, and the flaws that rule some of them out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.arrays import Ints
from steadfit.core.wording import quote
from steadfit.tables.field import MANY_LEVELS, Field
from steadfit.tables.table import Chunk

MISSING = "missing"


class TypedChunk(NamedTuple):
    """For each column its numbers, or for a category each row's place among the chunk's own `labels`."""

    ids: Ints
    values: list[NDArray[Any]]
    labels: dict[int, pl.Series]  # by column

    def take(self, rows: Any) -> "TypedChunk":
        return TypedChunk(self.ids[rows], [column[rows] for column in self.values], self.labels)

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + sum(column.nbytes for column in self.values)

    def arrays(self, fields: Sequence[Field]) -> list[NDArray[Any]]:
        """One array for each field: floats, or int32 places among its levels."""
        values = list(self.values)
        for j, labels in self.labels.items():
            codes = _codes(fields[j], labels)
            in_order = np.array_equal(codes, np.arange(len(codes)))  # as in a frame's categorical column
            values[j] = values[j].astype(np.int32) if in_order else codes.take(values[j])
        return values


def _codes(field: Field, labels: pl.Series) -> NDArray[np.int32]:
    """`Field.codes`, by hashes for the many labels that are spelt just as their levels are."""
    if min(len(labels), len(field.levels)) < MANY_LEVELS:
        return field.codes(labels.to_list())
    levels, hashes, places = field.index
    wanted = labels.hash().to_numpy()
    order = wanted.argsort()  # in order, the search stays in the cache
    codes = np.empty(len(labels), np.int32)
    codes[order] = places.take(hashes.searchsorted(wanted[order]), mode="clip")
    is_found = levels.gather(codes).eq_missing(labels).to_numpy()
    if len(others := np.flatnonzero(~is_found)):
        codes[others] = field.codes(labels.gather(others).to_list())
    return codes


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
