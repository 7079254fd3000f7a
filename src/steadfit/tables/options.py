"""The keywords that say how to read a table, and which of its columns to use."""

import difflib
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from steadfit.core.errors import DataError, UsageError
from steadfit.tables.field import MAX_POWER
from steadfit.tables.names import Names, quote

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ",", "": ""}
_INSTEAD = {  # keywords from other libraries, or that belong to a loss or a solver
    **dict.fromkeys(("tau", "q", "quantile"), "loss=sf.Quantile(tau)"),
    **dict.fromkeys(("delta", "epsilon"), "loss=sf.Huber(delta)"),
    **dict.fromkeys(("sample_weight", "sample_weights"), "weights="),
    **dict.fromkeys(("sep", "delimiter"), "separator="),
    "fit_intercept": "intercept=",
    "n_neighbors": "k=",
    "na_values": "missing=",
    "skiprows": "skip=",
    "sheet_name": "sheet=",
    "usecols": "features=",
    "dayfirst": "dates='dmy'",
}


@dataclass(frozen=True)
class Options:
    """Every function that reads a table takes these as keywords."""

    sheet: str | int | None = None
    header: bool | None = None
    skip: int = 0
    separator: str = ""
    decimal: str = ""
    dates: str = ""  # "dmy" or "mdy"
    missing: tuple[str, ...] = ()
    encoding: str = ""
    exclude: Any = None
    categories: Any = None
    powers: Any = None  # {"height": 3}, or "height:3"
    label: Any = None  # a column kept beside the rows for `Dataset.labels`, and no feature unless named
    stream: bool | None = None
    comma_likely: bool = False  # no option: the model being applied was fitted on decimal commas
    predicting: bool = False  # no option: a row below the header gets an answer even if it says Total

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        given = {name: value for name, value in given.items() if value is not None}
        known = [item.name for item in fields(cls) if item.name not in ("comma_likely", "predicting")]
        for name in given.keys() - known:
            guess = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, known, 1))
            advice = f" Write {_INSTEAD[name]}." if name in _INSTEAD else guess
            raise UsageError(f"There is no option {name}.{advice}")
        if "missing" in given:
            words = given["missing"].split(",") if isinstance(given["missing"], str) else given["missing"]
            given["missing"] = tuple(map(str, words if isinstance(words, Iterable) else [words]))
        for name, aliases in (("separator", _SEPARATORS), ("decimal", _DECIMALS)):
            if name in given:
                given[name] = aliases.get(str(given[name]), str(given[name]))
        return cls(**given)

    def __post_init__(self) -> None:
        if self.decimal not in _DECIMALS.values():
            raise UsageError(f"decimal must be point or comma, not {self.decimal!r}.")
        if self.dates not in ("", "dmy", "mdy"):
            raise UsageError(f"dates must be dmy or mdy, not {self.dates!r}.")
        if len(self.separator) > 1 or not self.separator.isascii() or self.separator in ('"', "\n", "\r"):
            raise UsageError(f"separator must be one ASCII character, tab or space, not {self.separator!r}.")
        if not isinstance(self.skip, Integral) or self.skip < 0:
            raise UsageError(f"skip must be a number of lines, not {self.skip!r}.")
        for name in ("header", "stream"):
            if not isinstance(getattr(self, name), bool | None):
                raise UsageError(f"{name} must be True, False or None, not {getattr(self, name)!r}.")
        try:
            if self.encoding:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(f"There is no text encoding {self.encoding!r}.") from None


READING_OPTIONS = tuple(item.name for item in fields(Options))[:-2]


@dataclass(frozen=True)
class Request:
    """The columns that the user asked for, by position."""

    names: tuple[str, ...]
    target: int
    weights: int | None
    features: tuple[int, ...]
    named: frozenset[int] = frozenset()  # asked for by name, so never left out
    categories: frozenset[int] = frozenset()
    powers: Mapping[int, tuple[int, ...]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, columns: tuple[str, ...], target: Any, features: Any, weights: Any, options: Options
    ) -> "Request":
        names = Names(columns)
        if target is None:
            raise UsageError(
                f"Name the column to predict with --target (target= in Python).{names.advice('')}"
            )
        y, w = names.find(target), None if weights is None else names.find(weights)
        if y == w:
            raise UsageError(f"{quote(columns[y])} cannot be both the target and the weights.")
        excluded = set(map(names.find, names.split(options.exclude)))
        if options.label is not None and features is None:
            excluded.add(names.find(options.label))
        categories = frozenset(map(names.find, names.split(options.categories)))
        powers: dict[int, set[int]] = {}
        for name, power in [_term(names, item, "^") for item in names.split(features)]:
            powers.setdefault(name, set()).add(power)
        chosen = list(powers) if features is not None else [j for j in range(len(columns)) if j not in (y, w)]
        chosen = [j for j in chosen if j not in excluded]
        for position, degree in _degrees(names, options.powers):
            powers.setdefault(position, set()).update(range(1, degree + 1))
        if y in chosen:
            raise UsageError(f"{quote(columns[y])} cannot be both the target and a feature.")
        for position in (categories | powers.keys()) - {*chosen, *(excluded if features is not None else ())}:
            raise UsageError(
                f"{quote(columns[position])} is not a feature, so it takes no categories or powers."
            )
        ordered = {j: tuple(sorted(degrees)) for j, degrees in powers.items()}
        return cls(columns, y, w, tuple(chosen), categories | frozenset(powers), categories, ordered)

    @property
    def outcomes(self) -> tuple[int, ...]:
        """The target, then the weights if there are any."""
        return (self.target,) if self.weights is None else (self.target, self.weights)


def _term(names: Names, item: Any, mark: str) -> tuple[int, int]:
    """The position and the power in `height^2`."""
    if (position := names.get(item)) is not None:
        return position, 1
    if match := re.fullmatch(rf"(.+){re.escape(mark)}\s*([0-9]{{1,9}})\s*", str(item)):
        return names.find(match[1]), _checked(int(match[2]))
    raise DataError(f"There is no column {quote(str(item))}.{names.advice(str(item))}")


def _degrees(names: Names, powers: Any) -> list[tuple[int, int]]:
    if isinstance(powers, Mapping):
        return [(names.find(name), _checked(degree)) for name, degree in powers.items()]
    items = names.split(powers)
    if not all(isinstance(item, str) and ":" in item for item in items):
        raise UsageError("Give each column's highest power: --powers height:3, or powers={'height': 3}.")
    return [_term(names, item, ":") for item in items]


def _checked(power: Any) -> int:
    if not isinstance(power, Integral) or not 1 <= int(power) <= MAX_POWER:
        raise UsageError(f"A power must be a whole number from 1 to {MAX_POWER}, not {power!r}.")
    return int(power)
