"""A number or a time as one column, and the 0/1 column that marks where a number's blanks were filled."""

from collections.abc import Sequence
from dataclasses import dataclass

from steadfit.core.arrays import Floats
from steadfit.rows import Dense, Design
from steadfit.terms.arithmetic import Values
from steadfit.terms.base import Term
from steadfit.terms.variable import BLANK_LEVEL


@dataclass(frozen=True)
class Number(Term):
    width = 1

    @property
    def names(self) -> list[str]:
        return [self.variables[0].name]

    def build(self, values: Floats) -> Design:
        return Dense(values[:, None])

    def values(self, design: Design, span: slice) -> Floats:
        return design.select([span.start])[:, 0]


@dataclass(frozen=True)
class Blank(Number):
    """No formula writes it: learning adds one for each number that has blanks."""

    @property
    def label(self) -> str:
        return f"{' or '.join(self.variables[0].blank_sources)}={BLANK_LEVEL}"

    @property
    def names(self) -> list[str]:
        return [self.label]

    @property
    def kinds(self) -> list[str]:
        return ["number"]

    def design(self, values: Values, unusable: Sequence[int] = ()) -> Design:
        return self.build(self.variables[0].blanks(values).astype(float))
