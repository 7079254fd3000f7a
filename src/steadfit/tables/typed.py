"""Chunks whose cells have become values. This loads without Polars."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Ints
from steadfit.tables.field import Field
from steadfit.tables.names import key
from steadfit.tables.places import Places

if TYPE_CHECKING:
    import polars as pl

BLANK = -1  # in place of a level's code
UNSEEN = -2


class TypedChunk(NamedTuple):
    """For each column its numbers, or for a category each row's place among the chunk's own `labels`."""

    ids: Ints
    values: list[NDArray[Any]]
    labels: list[list[str]]

    def take(self, rows: Any) -> "TypedChunk":
        return TypedChunk(self.ids[rows], [column[rows] for column in self.values], self.labels)

    def slices(self, size: int) -> Iterator["TypedChunk"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self.ids), size))

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + sum(column.nbytes for column in self.values)

    def arrays(self, fields: Sequence[Field]) -> list[NDArray[Any]]:
        """One array for each field: floats, or int32 places among its levels."""
        values = list(self.values)
        for j, column in enumerate(fields):
            if column.kind == "category":
                levels = {key(level, column.cased): k for k, level in enumerate(column.levels)}
                places = [levels.get(key(label, column.cased), UNSEEN) for label in self.labels[j]]
                values[j] = np.array(places, np.int32)[values[j]]
        return values


class NewChunk(NamedTuple):
    """Some rows of new data, read as a model's fields say. No row is left out."""

    values: list[NDArray[Any]]  # for each field: floats with NaN, or level codes with BLANK and UNSEEN
    reasons: dict[int, str]  # why a row of this chunk cannot be used
    ids: Ints
    places: Places
    cells: "pl.DataFrame"
