"""All that the user asked of a table, and what that means once its columns are known."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from steadfit.core.errors import UsageError
from steadfit.core.wording import quote
from steadfit.data.encoding import Encoding
from steadfit.tables.field import Field
from steadfit.tables.names import Names
from steadfit.tables.options import Options
from steadfit.tables.request import Request
from steadfit.tables.roles import Roles, is_column, name_of
from steadfit.terms.syntax import is_formula, ticked

if TYPE_CHECKING:
    from steadfit.terms.formula import Formula

DEFAULTS = Options()


@dataclass(frozen=True)
class Query:
    roles: Roles
    features: Any = None
    formula: str | None = None  # given beside the target. The target itself may be one too
    intercept: bool = True
    options: Options = DEFAULTS

    @property
    def only_chooses(self) -> bool:
        """Whether no option says how cells are read."""
        return self.options is DEFAULTS or replace(self.options, blanks="", exclude=None) == DEFAULTS

    @property
    def hints(self) -> list[Any]:
        """What the target may be called, which helps to find a file's header."""
        target = self.roles.one("y")
        with suppress(UsageError):  # its mistake is reported later
            if is_formula(text := self.formula or target):
                return [target, _parse(text).target]
        return [target]

    def request(self, names: Sequence[str]) -> tuple[Request, "Formula | None"]:
        """`names` are the table's own. The roles must have joined it."""
        roles, columns = self.roles, (*names, *self.roles.added)
        formula = self._formula(columns)
        if formula is None:
            return Request.of(columns, roles, self.features, self.options), None
        if self.features is not None or self.options.powers is not None:
            option = "powers" if self.features is None else "features"
            raise UsageError(
                f"A formula lists its own terms, so it takes no {option}. Write y ~ a + poly(b, 3)."
            )
        roles = replace(roles, choices={**roles.choices, "y": [formula.target]})
        request = Request.of(columns, roles, None, self.options)
        excluded = Names(columns).find_all(self.options.exclude)
        for name in (columns[j] for j in excluded if columns[j] in formula.columns):
            raise UsageError(f"{quote(name)} is in the formula, so it cannot be excluded.")
        request = request.narrowed(formula.columns, formula.others, formula.categories, formula.calendar)
        return request, formula

    def encoding(
        self, request: Request, formula: "Formula | None", fields: Sequence[Field], fills: bool
    ) -> Encoding:
        """Its terms have yet to learn."""
        names, powers = request.names, request.powers
        absorb = [names[j] for j in request.absorbed]
        target = names[request.target]
        return Encoding.of(fields, powers, target, len(names), formula, self.intercept, fills, absorb)

    def joined(self, names: Sequence[str], is_own: Any) -> "Query":
        """As `Roles.joined`. Values of the target go by the name that the formula has for them."""
        target, called = self.roles.one("y"), None
        if self.formula and is_formula(self.formula) and target is not None and not is_column(target):
            called = next(iter(self.hints[1:]), name_of(target, "y"))
        return replace(self, roles=self.roles.joined(names, is_own, None if called in names else called))

    def _formula(self, columns: tuple[str, ...]) -> "Formula | None":
        target = self.roles.one("y")
        if self.formula is None:
            return _parse(target, columns) if is_formula(target, columns) else None
        if not isinstance(self.formula, str):
            raise UsageError(f"formula must be text such as 'y ~ a + log(b)', not {self.formula!r}.")
        if target is None:
            return _parse(self.formula, columns)
        name, right = columns[Names(columns).find(target)], self.formula.strip().removeprefix("~")
        formula = _parse(self.formula if "~" in right else f"{ticked(name)} ~ {right.strip()}", columns)
        if formula.target != name:
            raise UsageError(
                f"The target is {quote(name)}, but that of the formula is {quote(formula.target)}."
            )
        return formula


@lru_cache(4)  # a table may be tried as plain numbers first
def _parse(text: str, columns: tuple[str, ...] | None = None) -> "Formula":
    from steadfit.terms.formula import Formula  # a plain fit starts sooner without it

    return Formula.parse(text, columns)
