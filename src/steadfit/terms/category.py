"""A category, as a 0/1 column for each level. As a rule the first has none, and is the baseline."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from steadfit.core.arrays import Ints
from steadfit.rows.design import Design, Levels
from steadfit.terms.base import Term


@dataclass(frozen=True)
class Category(Term):
    all_levels: bool = False  # then codes are shifted by one, and 0 is no level at all
    shrunk: bool = False
    absorbed: bool = False  # it stands last in X, and its effects are not shown

    is_category = True

    @property
    def levels(self) -> tuple[str, ...]:
        """Those that have a column."""
        return self.variables[0].levels[not self.all_levels :]

    @property
    def names(self) -> list[str]:
        prefix = f"{self.variables[0].name}="
        return [prefix + level for level in self.levels]

    @property
    def baseline(self) -> str:
        return "" if self.all_levels or not self.width else f"{self.name}={self.variables[0].levels[0]}"

    @property
    def width(self) -> int:
        return max(len(self.variables[0].levels) - (not self.all_levels), 0)

    @property
    def n_stored(self) -> int:
        return 1

    def build(self, codes: Ints) -> Levels:
        return Levels(np.maximum(codes + 1, 0) if self.all_levels else codes, self.width + 1)

    def values(self, design: Design, span: slice) -> Ints:
        return design.codes(span.start, span.stop) - int(self.all_levels)

    def with_all_levels(self) -> "Category":
        return self if self.absorbed else replace(self, all_levels=True, shrunk=True)

    def without_baseline(self) -> Self:
        return replace(self, all_levels=True)

    def check_loaded(self) -> None:
        super().check_loaded()
        if self.shrunk and not self.all_levels:
            raise ValueError("a shrunk category has no baseline")
