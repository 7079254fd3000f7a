"""A number or a time, as one column."""

from dataclasses import dataclass

from steadfit.core.arrays import Floats
from steadfit.rows import Dense, Design
from steadfit.terms.base import Term


@dataclass(frozen=True)
class Number(Term):
    @property
    def names(self) -> list[str]:
        return [self.field.name]

    def build(self, values: Floats) -> Design:
        return Dense(values[:, None])

    def values(self, design: Design, span: slice) -> Floats:
        return design.select([span.start])[:, 0]
