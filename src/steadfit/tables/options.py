"""The keywords that say how to read a table."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from steadfit.core.errors import UsageError
from steadfit.core.settings import one_of, whole_number
from steadfit.tables.roles import ROLE_OPTIONS

_CHARACTERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "decimal": ("point", "comma", ".", ","),
    "dates": ("dmy", "mdy"),
    "clock": ("h:m", "m:s"),
    "blanks": ("fill", "drop"),
    "header": (True, False),
    "stream": (True, False),
}


@dataclass(frozen=True)
class Options:
    """Every function that reads a table takes these as keywords."""

    sheet: str | int | None = None
    header: bool | None = None
    skip: int = 0
    separator: str = ""
    decimal: str = ""
    dates: str = ""
    clock: str = ""
    first_year: int = 0
    missing: tuple[str, ...] = ()
    encoding: str = ""
    exclude: Any = None
    categories: Any = None
    numbers: Any = None
    powers: Any = None  # {"height": 3}, or "height:3"
    blanks: str = ""  # "fill" or "drop"; by default, whichever their number calls for
    stream: bool | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """Checks the values. The function that was called has checked the names."""
        given = {name: value for name, value in keywords.items() if value is not None}
        if "missing" in given:
            words = given["missing"].split(",") if isinstance(given["missing"], str) else given["missing"]
            given["missing"] = tuple(map(str, words if isinstance(words, Iterable) else [words]))
        for name in given.keys() & _CHOICES.keys():
            if given[name] != "":
                given[name] = one_of(name, given[name], _CHOICES[name])
        for name in given.keys() & {"separator", "decimal"}:
            given[name] = _CHARACTERS.get(str(given[name]), str(given[name]))
        if "first_year" in given:
            given["first_year"] = whole_number("first_year", given["first_year"], 1000, 9900)
        return cls(**given)

    def __post_init__(self) -> None:
        whole_number("skip", self.skip, 0)
        if len(self.separator) > 1 or not self.separator.isascii() or self.separator in ('"', "\n", "\r"):
            raise UsageError(f"separator must be one ASCII character, tab or space, not {self.separator!r}.")
        try:
            if self.encoding:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"There is no text encoding {self.encoding!r}.") from None


READING_OPTIONS = (*(item.name for item in fields(Options)), *ROLE_OPTIONS)
