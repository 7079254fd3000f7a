"""Chunks whose cells have become values. This loads without Polars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Ints
from steadfit.tables.field import MANY_LEVELS, Field
from steadfit.tables.places import Places

if TYPE_CHECKING:
    import polars as pl


class TypedChunk(NamedTuple):
    """For each column its numbers, or for a category each row's place among the chunk's own `labels`."""

    ids: Ints
    values: list[NDArray[Any]]
    labels: dict[int, "pl.Series"]  # by column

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


def _codes(field: Field, labels: "pl.Series") -> NDArray[np.int32]:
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


class NewChunk(NamedTuple):
    """Some rows of new data, read as a model's fields say. No row is left out."""

    values: list[NDArray[Any]]  # for each field: floats with NaN, or level codes with BLANK and UNSEEN
    reasons: dict[int, str]  # why a row of this chunk cannot be used
    ids: Ints
    places: Places
    cells: "pl.DataFrame"
