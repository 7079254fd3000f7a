"""The keywords that say how to read a table, and which of its columns to use."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from steadfit.core.errors import DataError, UsageError
from steadfit.core.settings import one_of, whole_number
from steadfit.core.wording import quote
from steadfit.tables.field import MAX_ABSORBED, MAX_GROUPS, MAX_LEVELS, MAX_POWER
from steadfit.tables.names import Names
from steadfit.tables.roles import GROUPS, ROLE_OPTIONS, Roles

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


@dataclass(frozen=True)
class Request:
    """The columns that the user asked for, by position."""

    names: tuple[str, ...]
    target: int
    weights: int | None
    features: tuple[int, ...]
    named: frozenset[int] = frozenset()  # asked for by name, so never left out
    categories: frozenset[int] = frozenset()
    numbers: frozenset[int] = frozenset()
    powers: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    extras: Mapping[str, int] = field(default_factory=dict)  # by their keys in `Block.extras`
    absorbed: tuple[int, ...] = ()  # the last of the features
    local: frozenset[int] = frozenset()  # times that are wanted by their own zone's clock

    @classmethod
    def of(cls, columns: tuple[str, ...], roles: Roles, features: Any, options: Options) -> "Request":
        """Each of the `roles` is a name or a position."""
        names = Names(columns)
        if roles.one("y") is None:
            raise UsageError(
                f"Name the column to predict with --target (target= in Python).{names.advice('')}"
            )
        y, w, extras, absorbed = _positions(names, roles)
        excluded = set(names.find_all(options.exclude))
        if features is None:
            excluded.update(j for role, j in extras.items() if role != "time" or columns[j] in roles.added)
        categories, numbers = names.find_all(options.categories), names.find_all(options.numbers)
        for position in categories & numbers:
            raise UsageError(f"{quote(columns[position])} cannot be both categories and numbers.")
        powers: dict[int, set[int]] = {}
        for name, power in [_term(names, item, "^") for item in names.split(features)]:
            powers.setdefault(name, set()).add(power)
        chosen = list(powers) if features is not None else [j for j in range(len(columns)) if j not in (y, w)]
        chosen = [j for j in chosen if j not in excluded and j not in absorbed] + list(absorbed)
        for position, degree in _degrees(names, options.powers):
            powers.setdefault(position, set()).update(range(1, degree + 1))
        if y in chosen:
            raise UsageError(f"{quote(columns[y])} cannot be both the target and a feature.")
        groups = [extras[role] for role in GROUPS if role in extras]
        for position in (categories | powers.keys()) - {
            *chosen,
            *groups,
            *(excluded if features is not None else ()),
        }:
            raise UsageError(
                f"{quote(columns[position])} is not a feature, so it takes no categories or powers."
            )
        ordered = {j: tuple(sorted(degrees)) for j, degrees in powers.items()}
        named = categories | numbers | frozenset(powers) | frozenset(absorbed)
        return cls(columns, y, w, tuple(chosen), named, categories, numbers, ordered, extras, absorbed)

    def narrowed(
        self, named: Iterable[str], others: Iterable[str], categories: Iterable[str], local: Iterable[str]
    ) -> "Request":
        """With the `named` columns as features, and those `others` that are default features."""
        find = Names(self.names).find_all
        chosen = (find(named) | find(others) & set(self.features)) - set(self.absorbed)
        return replace(
            self,
            features=(*sorted(chosen), *self.absorbed),
            named=self.named | find(named),
            categories=self.categories | find(categories),
            local=find(local),
        )

    @property
    def roles(self) -> dict[str, str]:
        """The name of the column behind each of `Block.extras`."""
        return {role: self.names[j] for role, j in self.extras.items()}

    @property
    def header(self) -> dict[str, str]:
        """Every column's name, with "target", "weights", its key in `Block.extras`, or nothing."""
        roles = {j: role for role, j in self.extras.items()} | {
            self.weights: "weights",
            self.target: "target",
        }
        return {name: roles.get(j, "") for j, name in enumerate(self.names)}

    @property
    def outcomes(self) -> tuple[int, ...]:
        """The target, then the weights if there are any."""
        return (self.target,) if self.weights is None else (self.target, self.weights)

    @property
    def used(self) -> list[str]:
        """The names of all the columns to read."""
        return [self.names[j] for j in dict.fromkeys((*self.outcomes, *self.features, *self.extras.values()))]


def check_levels(request: Request, position: int, count: float) -> None:
    limit = MAX_LEVELS if position in request.features else MAX_GROUPS
    limit, name = MAX_ABSORBED if position in request.absorbed else limit, request.names[position]
    if count > limit:
        raise DataError(
            f"Column {quote(name)} has more than {limit:,} categories, which is the limit. "
            "Group them, or leave the column out with --exclude."
        )


def _positions(names: Names, roles: Roles) -> tuple[int, int | None, dict[str, int], tuple[int, ...]]:
    """Of the target, the weights, the columns of `Block.extras`, and those that are absorbed."""
    single = {role: names.find(name) for role, name in roles if role not in ("cluster", "absorb")}
    cluster, absorbed = (
        tuple(dict.fromkeys(names.find(name) for each in given for name in names.split(each)))
        for given in (roles.choices.get("cluster", ()), roles.choices.get("absorb", ()))
    )
    if len(cluster) > len(GROUPS):
        raise UsageError(f"cluster takes one or two columns, not {len(cluster)}.")
    y = single["y"]
    for role, j in [*single.items(), *(("absorbed effects", j) for j in absorbed)]:
        if j == y and role not in ("y", "time"):
            raise UsageError(f"{quote(names.names[y])} cannot be both the target and the {role}.")
    extras = dict(zip(GROUPS, cluster, strict=False))
    extras |= {key: single[role] for key, role in (("time", "time"), ("count", "counts")) if role in single}
    return y, single.get("weights"), extras, absorbed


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
    return whole_number("A power", power, 1, MAX_POWER)
