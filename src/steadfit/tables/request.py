"""Which columns of a table the user asked for, and in what roles."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from steadfit.core.errors import DataError, UsageError
from steadfit.core.settings import whole_number
from steadfit.core.wording import quote
from steadfit.tables.field import MAX_ABSORBED, MAX_GROUPS, MAX_LEVELS, MAX_POWER
from steadfit.tables.names import Names
from steadfit.tables.options import Options
from steadfit.tables.roles import GROUPS, Roles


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
        unused = (categories | powers.keys()) - {*chosen, *groups}
        for position in unused if features is None else unused - excluded:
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

    def check_levels(self, position: int, count: float) -> None:
        limit = (
            MAX_ABSORBED
            if position in self.absorbed
            else MAX_LEVELS
            if position in self.features
            else MAX_GROUPS
        )
        if count > limit:
            raise DataError(
                f"Column {quote(self.names[position])} has more than {limit:,} categories, which is the "
                "limit. Group them, or leave the column out with --exclude."
            )

    @property
    def roles(self) -> dict[str, str]:
        """The name of the column behind each of `Block.extras`."""
        return {role: self.names[j] for role, j in self.extras.items()}

    @property
    def header(self) -> dict[str, str]:
        """Every column's name, with "target", "weights", its key in `Block.extras`, or nothing."""
        roles = {j: role for role, j in self.extras.items()}
        roles |= dict(zip(self.outcomes, ("target", "weights"), strict=False))
        return {name: roles.get(j, "") for j, name in enumerate(self.names)}

    @property
    def outcomes(self) -> tuple[int, ...]:
        """The target, then the weights if there are any."""
        return (self.target,) if self.weights is None else (self.target, self.weights)

    @property
    def used(self) -> list[str]:
        """The names of all the columns to read."""
        return [self.names[j] for j in dict.fromkeys((*self.outcomes, *self.features, *self.extras.values()))]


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
