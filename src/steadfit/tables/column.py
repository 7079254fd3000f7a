"""What one column of a table is, and which columns of X it becomes."""

from dataclasses import asdict, dataclass
from typing import Any

MAX_COLUMNS = 5_000  # in a table, and in X once categories are expanded
MAX_CATEGORIES = 1_000  # in one column
MAX_POWER = 20


@dataclass(frozen=True)
class Column:
    name: str
    kind: str = "number"  # or "time" (days since 1970) or "category"
    position: int = 0  # in the table that was fitted, from 0
    powers: tuple[int, ...] = (1,)
    levels: tuple[str, ...] = ()  # the first is the baseline
    decimal: str = "."
    unit: str = ""  # a sign or word that the numbers may carry
    dates: str = ""  # "dmy" or "mdy", where the order matters

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The name and kind of each column of X."""
        if self.kind == "category":
            return [(f"{self.name}={level}", "category") for level in self.levels[1:]]
        return [(self.name, self.kind) if k == 1 else (f"{self.name}^{k}", "power") for k in self.powers]

    def to_state(self) -> dict[str, Any]:
        return asdict(self) | {"powers": list(self.powers), "levels": list(self.levels)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Column":
        """Raises ValueError, TypeError or KeyError if the state is damaged."""
        column = cls(**state | {"powers": tuple(state["powers"]), "levels": tuple(state["levels"])})
        sound = (
            all(isinstance(text, str) for text in (column.name, column.unit, *column.levels))
            and column.kind in ("number", "time", "category")
            and (column.kind == "category") == bool(column.levels)
            and len(set(column.levels)) == len(column.levels) <= MAX_CATEGORIES
            and all(type(k) is int and 1 <= k <= MAX_POWER for k in column.powers)
            and type(column.position) is int
            and column.position >= 0
            and column.decimal in (".", ",")
            and column.dates in ("", "dmy", "mdy")
        )
        if not sound:
            raise ValueError(f"the description of column {column.name!r} is not valid")
        return column
