"""What one column of a table is, and which columns of X it becomes."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from steadfit.core.errors import DataError
from steadfit.tables.names import Names, quote, unnamed

MAX_COLUMNS = 5_000  # in a table, and in X once categories are expanded
MAX_CATEGORIES = 1_000  # in one column
MAX_LEVELS = 100_000
MAX_POWER = 20

CURRENCY_SIGNS = "(?:us|r|a|c|nz|hk)?[$]|[€£¥₹₩₽₺₪฿]"
CURRENCY_CODES = "usd|eur|gbp|chf|jpy|cad|aud|inr|sek|nok|dkk|pln|kr[.]?|zł|kč"
CURRENCY = re.compile(f"{CURRENCY_SIGNS}|{CURRENCY_CODES}")

VERSION_1: dict[str, Any] = {}  # the attributes that such a saved model lacks, as it read its columns


@dataclass(frozen=True)
class Field:
    name: str
    kind: str = "number"  # or "time" (days since 1970) or "category"
    position: int = 0  # in the table that was fitted, from 0
    powers: tuple[int, ...] = (1,)
    levels: tuple[str, ...] = ()  # the first is the baseline
    cased: bool = False  # whether letter case tells categories apart
    decimal: str = ""  # "." or ",", where the mark matters
    unit: str = ""  # a sign or word that the numbers may carry
    dates: str = ""  # "dmy" or "mdy", where the order matters
    missing: tuple[str, ...] = ()  # the user's own words for a missing value

    @property
    def is_valid(self) -> bool:
        return (
            self.kind in ("number", "time", "category")
            and (self.kind == "category") == bool(self.levels)
            and len(set(self.levels)) == len(self.levels) <= MAX_LEVELS
            and self.position >= 0
            and self.decimal in ("", ".", ",")
            and self.dates in ("", "dmy", "mdy")
        )

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The name and kind of each column of X."""
        if self.kind == "category":
            return [(f"{self.name}={level}", "category") for level in self.levels[1:]]
        return [(self.name, self.kind) if k == 1 else (f"{self.name}^{k}", "power") for k in self.powers]

    @property
    def takes_bare(self) -> bool:
        """Whether a number without the unit means the same: 12 among $12, but not 0.12 among 12%."""
        return not self.unit or bool(CURRENCY.fullmatch(self.unit))

    def to_state(self) -> dict[str, Any]:
        return asdict(self) | {"powers": list(self.powers), "levels": list(self.levels)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Field":
        """Raises ValueError, TypeError or KeyError if the state is damaged."""
        state = {**state, "powers": tuple(state["powers"]), "levels": tuple(state["levels"])}
        state["missing"] = tuple(state.get("missing", ()))
        column = cls(**state)
        sound = (
            all(isinstance(text, str) for text in (column.name, column.unit, *column.levels))
            and column.kind in ("number", "time", "category")
            and (column.kind == "category") == bool(column.levels)
            and len(set(column.levels)) == len(column.levels) <= MAX_CATEGORIES
            and all(type(k) is int and 1 <= k <= MAX_POWER for k in column.powers)
            and type(column.position) is int
            and column.position >= 0
            and column.decimal in ("", ".", ",")
            and column.dates in ("", "dmy", "mdy")
        )
        if not sound:
            raise ValueError(f"the description of column {column.name!r} is not valid")
        return column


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
