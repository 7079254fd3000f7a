"""Some rows of new data, encoded for a model."""

from typing import TYPE_CHECKING, NamedTuple

from steadfit.core.arrays import Floats, Ints
from steadfit.tables.places import Places

if TYPE_CHECKING:
    import polars as pl


class Batch(NamedTuple):
    X: Floats  # a row is NaN where it has a reason
    reasons: dict[int, str]  # by row of this batch
    ids: Ints
    places: Places
    cells: "pl.DataFrame"
