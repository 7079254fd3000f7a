"""What one column of a table holds, and how it is spelt."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.tables.names import Names, key, key_by_value, stored_alike, unnamed

MAX_TABLE_COLUMNS = 20_000
MAX_COLUMNS = 5_000  # that terms make, beside the levels of the largest category
MAX_LEVELS = 100_000  # in one column
MAX_ABSORBED = 1_000_000  # levels in one column whose effects are not listed
MAX_GROUPS = 20_000_000  # in a column of clusters
MAX_POWER = 20
MANY_LEVELS = 5_000  # from so many, Polars sorts and matches levels more quickly than Python does

BLANK = -1  # in place of a level's code
UNSEEN = -2

# The attributes that a saved model of version 1 lacks, as it read its columns.
VERSION_1: dict[str, Any] = {"by_value": True, "point_in_csv": True, "clock": "h:m", "first_year": 1969}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str = "number"  # or "time" (days since 1970) or "category"
    position: int = 0  # in the table that was fitted, from 0
    missing: tuple[str, ...] = ()  # the user's own words for a missing value

    levels: tuple[str, ...] = ()  # the first is the baseline
    cased: bool = False  # whether letter case tells levels apart
    by_value: bool = False  # whether 3.10 is the level 3.1

    decimal: str = ""  # "." or ",", where the mark matters
    point_in_csv: bool = False  # whether 1.234 between commas is a decimal, whatever `decimal` says
    unit: str = ""  # a sign or word that the numbers may carry
    scaled: bool = False  # whether 12% is 0.12 and $12K is 12,000
    share: bool = False  # whether all its numbers lay within ±1, so that new ones may be percentages
    lenient: bool = False  # whether anything may be written beside the numbers
    duration: str = ""  # "days" or "seconds", if the numbers are written as on a clock

    clock: str = ""  # "h:m" or "m:s", where it matters what 12:30 is
    dates: str = ""  # "dmy" or "mdy", where the order matters
    first_year: int = 0  # the earliest that two digits can mean, if that was stated
    local: bool = False  # whether a time with a zone is read by that zone's clock, and not in UTC

    @property
    def is_valid(self) -> bool:
        return (
            self.kind in ("number", "time", "category")
            and (self.kind == "category") == bool(self.levels)
            and len(set(self.levels)) == len(self.levels) <= MAX_ABSORBED
            and self.position >= 0
            and self.decimal in ("", ".", ",")
            and self.duration in ("", "days", "seconds")
            and self.clock in ("", "h:m", "m:s")
            and self.dates in ("", "dmy", "mdy")
            and 0 <= self.first_year <= 9900
        )

    def codes(self, labels: Sequence[str | None]) -> NDArray[np.int32]:
        """Each label's place among the levels, or UNSEEN; BLANK for None."""
        codes = np.fromiter(map(self._exact.get, labels, repeat(UNSEEN)), np.int32, len(labels))
        for k in np.flatnonzero(codes == UNSEEN).tolist():
            if (label := labels[k]) is None:
                codes[k] = BLANK
            else:
                whole = label.removesuffix(".0").removesuffix(",0")  # as pandas writes integers beside blanks
                if self.by_value and whole.isdecimal():
                    whole = repr(float(whole))  # version 1 saved a long code as 1.2e+18
                codes[k] = self._alike.get(self._key(label), self._exact.get(whole, UNSEEN))
        return codes

    @once
    def index(self) -> tuple[Any, NDArray[np.uint64], NDArray[np.intp]]:
        """The levels as a Polars series, their hashes in order, and the level that has each."""
        import polars as pl

        levels = pl.Series(self.levels)
        hashes = levels.hash().to_numpy()
        return levels, np.sort(hashes), hashes.argsort()

    def _key(self, label: str) -> str:
        return (key_by_value if self.by_value else key)(stored_alike(label), self.cased)

    @once
    def _exact(self) -> dict[str | None, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    @once
    def _alike(self) -> dict[str, int]:
        """A spelling that two levels share matches neither."""
        codes: dict[str, int] = {}
        for code, spelling in enumerate(map(self._key, self.levels)):
            codes[spelling] = UNSEEN if spelling in codes else code
        return codes


def positions(
    names: tuple[str, ...], named: bool, inputs: Sequence[Field], width: int, by_name: bool
) -> list[int]:
    """Where the model's columns are. Order decides only if the model or the table has no names."""
    finder = Names(names)
    found = [finder.named(column.name) for column in inputs]
    nameless = not by_name or all(column.name == unnamed(column.position) for column in inputs)
    if not named or (nameless and None in found):
        if len(names) == width:
            return [column.position for column in inputs]
        if len(names) == len(inputs):
            return list(range(len(inputs)))
        raise DataError(
            f"The model has {len(inputs)} columns, but the new data has {len(names)}"
            ", and no names to match them by."
        )
    for column, position in zip(inputs, found, strict=True):
        if position is None:
            raise DataError(f"The new data has no column {quote(column.name)}.{finder.advice(column.name)}")
    return [position for position in found if position is not None]
