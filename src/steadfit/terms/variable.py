"""What stands between columns and terms: a column, or arithmetic on some, with its blanks filled."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Mask
from steadfit.core.caching import once
from steadfit.core.wording import date_text, general, quote
from steadfit.tables.field import BLANK, UNSEEN, Field
from steadfit.terms import arithmetic
from steadfit.terms.arithmetic import CALENDAR, CALENDAR_LEVELS, TESTS, Values
from steadfit.terms.syntax import Mistake, Node, quoted, ticked

BLANK_LEVEL = "(blank)"


@dataclass(frozen=True)
class Variable:
    fields: tuple[Field, ...]
    expression: Node | None = None  # none for a column as it stands
    is_factor: bool = False  # whether each distinct number is a level
    base: str = ""  # the baseline, if that is not the first level
    is_marked: bool = True  # whether a number's filled blanks get an indicator

    # Learnt from the training rows:
    distinct: tuple[float, ...] = ()  # a factor's numbers, rising
    has_blanks: bool = False
    fill: float | None = None  # for a blank: the median, or the commonest level's place in `own_levels`
    bounds: tuple[
        float, ...
    ] = ()  # if given, the lowest and highest number that a term gets; the lowest if undefined

    @property
    def name(self) -> str:
        """As coefficients and messages call it."""
        return self.expression.written(ticks=False) if self.expression else self.fields[0].name

    @once
    def label(self) -> str:
        """As a formula writes it."""
        text = self.expression.written() if self.expression else ticked(self.fields[0].name)
        if self.base:
            return f"C({text}, base={quoted(self.base)})"
        is_numeral = self.kind == "category" and all(map(_is_numeral, self.fields[0].levels))
        return f"C({text})" if is_numeral and not is_discrete(self.expression) else text

    @property
    def kind(self) -> str:
        """As a Field's: "number", "time" or "category"."""
        return "category" if self.is_factor else "number" if self.expression else self.fields[0].kind

    @property
    def is_as_read(self) -> bool:
        """Whether it is a column as it stands, but for any filling of blanks."""
        return not (self.expression or self.is_factor or self.base or self.bounds)

    @once
    def own_levels(self) -> tuple[str, ...]:
        """Before a baseline is chosen."""
        levels = tuple(map(self.level, self.distinct)) if self.is_factor else self.fields[0].levels
        is_added = self.has_blanks and self.kind == "category" and BLANK_LEVEL not in levels
        return (*levels, BLANK_LEVEL) if is_added else levels

    @once
    def levels(self) -> tuple[str, ...]:
        """The baseline is first."""
        own, k = self.own_levels, self.base_code
        return (own[k], *own[:k], *own[k + 1 :]) if k > 0 else own

    @once
    def base_code(self) -> int:
        """The baseline's place in `own_levels`, or UNSEEN."""
        if not self.base:
            return 0
        return int(Field("", levels=self.own_levels, by_value=True).codes([self.base])[0])

    @property
    def blank_sources(self) -> list[str]:
        """It is blank where any of these is."""
        bounded = [node.operands[0].text for node in self._bounded]
        names = [field.name for field in self.fields if field.name not in bounded]
        return [*names, *(node.written(ticks=False) for node in self._bounded)]

    def blanks(self, values: Values) -> Mask:
        each = [values[f.name] == BLANK if f.levels else np.isnan(values[f.name]) for f in self.fields]
        each += [np.isnan(self._computed(node, values)) for node in self._bounded]
        return reduce(np.logical_or, each)

    def unfilled(self, values: Values) -> NDArray[Any]:
        """Its numbers or its column's codes. They mean nothing in a row with a blank."""
        return self._computed(self.expression, values) if self.expression else values[self.fields[0].name]

    def evaluate(self, values: Values) -> NDArray[Any]:
        """Its numbers, or places in `levels`, which are negative where the model knows no such level."""
        x = self.unfilled(values)
        if self.kind != "category":
            x = x if self.fill is None else np.where(self.blanks(values), self.fill, x)
            return np.minimum(np.fmax(x, self.bounds[0]), self.bounds[1]) if self.bounds else x
        codes = places(np.array(self.distinct), x) if self.is_factor else x.astype(np.int32, copy=False)
        if self.fill is not None:
            code = self.own_levels.index(BLANK_LEVEL) if self.has_blanks else int(self.fill)
            codes = np.where(self.blanks(values), code, codes)
        if (k := self.base_code) > 0:
            codes = np.where(codes == k, 0, codes + ((codes >= 0) & (codes < k)))
        return codes

    def undefined(self, values: Values, row: int) -> str:
        """Why a row's arithmetic gives no number."""
        cells = [(f.name, values[f.name][row]) for f in self.fields if not f.levels]
        said = " and ".join(f"{quote(name)} is {general(value)}" for name, value in cells)
        return f"{self.name} is undefined" + (f", as {said}" if said else "")

    def check_loaded(self) -> None:
        names = self.expression.columns if self.expression else (self.fields[0].name,)
        if self.expression and names == tuple(self._by_name):
            try:
                arithmetic.check(self.expression, self._by_name)
                self.unfilled({name: np.zeros(1) for name in names})
            except Mistake as mistake:
                raise ValueError(mistake.message) from None
        fill, is_category = self.fill or 0.0, self.kind == "category"
        if not (
            names == tuple(field.name for field in self.fields) != ()
            and (np.diff([-np.inf, *self.distinct, np.inf]) > 0).all()
            and (self.own_levels if self.is_factor else not self.distinct)
            and self.base_code >= 0
            and (not self.bounds or (len(self.bounds) == 2 and self.bounds[0] <= self.bounds[1]))
            and (self.fill is not None or not self.has_blanks)
            and (0 <= fill < len(self.own_levels) if is_category else np.isfinite(fill))
        ):
            raise ValueError(f"the description of {self.name!r} is not valid")

    def _computed(self, node: Node, values: Values) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(arithmetic.compute(node, values, self._by_name))

    @once
    def _bounded(self) -> list[Node]:
        nodes = self.expression.walk() if self.expression else ()
        return [node for node in nodes if node.calls("within")]

    @once
    def _by_name(self) -> dict[str, Field]:
        return {field.name: field for field in self.fields}

    def level(self, value: float) -> str:
        """What a factor calls one of its numbers."""
        if self.expression and self.expression.text in CALENDAR_LEVELS:
            return CALENDAR_LEVELS[self.expression.text][int(value)]
        if is_test(self.expression):
            return "TRUE" if value else "FALSE"
        is_date = not self.expression and self.fields[0].kind == "time"
        return date_text(value) if is_date else repr(value + 0.0).removesuffix(".0")


def is_discrete(expression: Node | None) -> bool:
    """Whether it is a category without C(): a part of a date, or a comparison."""
    return expression is not None and (is_test(expression) or expression.calls(*CALENDAR))


def is_test(node: Node | None) -> bool:
    if node is None:
        return False
    is_bracket = node.kind == "()" or node.calls("I")
    return is_test(node.operands[0]) if is_bracket else node.kind in TESTS


def places(known: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """Where each value stands among rising ones, or UNSEEN."""
    if not len(known):
        return np.full(len(values), UNSEEN)
    found = known.searchsorted(values).clip(max=len(known) - 1)
    return np.where(known[found] == values, found, UNSEEN)


def _is_numeral(level: str) -> bool:
    """Whether a column of such cells might be read as numbers or dates."""
    return any(map(str.isdigit, level[:2]))
