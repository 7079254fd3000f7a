"""A category, as a 0/1 column for each level but the first, which is the baseline."""

from dataclasses import dataclass

from steadfit.core.arrays import Ints
from steadfit.rows.design import Design, Levels
from steadfit.terms.base import Term


@dataclass(frozen=True)
class Category(Term):
    @property
    def names(self) -> list[str]:
        prefix = f"{self.field.name}="
        return [prefix + level for level in self.field.levels[1:]]

    @property
    def width(self) -> int:
        return len(self.field.levels) - 1

    @property
    def n_stored(self) -> int:
        return 1

    def build(self, values: Ints) -> Design:
        return Levels(values, len(self.field.levels))

    def values(self, design: Design, span: slice) -> Ints:
        return design.codes(span.start, span.stop)
