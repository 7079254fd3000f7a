"""A design with an intercept for each level of one category, in place of a single one."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows.design.base import Design
from steadfit.rows.design.bordered import Bordered
from steadfit.rows.design.levels import Levels
from steadfit.rows.design.pairs import cross_products, paired
from steadfit.rows.design.stacked import Stacked, placed_parts


class Grouped(Stacked):
    """Coefficients list the groups' intercepts, then those of `rest`. Rows with the code 0 have no group.

    Its Gram matrices are `Bordered`, which is what lets a solver take many thousands of levels.
    """

    __slots__ = ("groups", "rest")

    def __init__(self, groups: Levels, rest: Design) -> None:
        self.groups, self.rest = groups, rest
        first = groups.n_columns
        super().__init__([groups, rest], [np.arange(first), np.arange(first, first + rest.n_columns)])

    def fitted(self, beta: Floats) -> Floats:
        return self.times(beta)

    def pull(self, values: Floats) -> Floats:
        return self.transposed_times(values)

    def gram(self, mass: Floats | None) -> Bordered:
        border = np.empty((self.groups.n_columns, self.rest.n_columns))
        for part, columns in placed_parts(self.rest):
            border[:, columns] = cross_products(self.groups, part, mass)
        return Bordered.symmetric(self.groups.totals(mass)[1:], border, self.rest.products(mass))

    def quadratic_form(self, matrix: Bordered) -> Floats:
        """x' matrix x for each row x, for a symmetric matrix."""
        total = self.groups.times(matrix.levels) + self.rest.quadratic(matrix.corner)
        for part, columns in placed_parts(self.rest):
            total += 2 * paired(self.groups, matrix.border[:, columns], part)
        return total

    def level_totals(self, values: Floats) -> Floats:
        """`pull` for the columns that stand for levels, and 0 for the others."""
        totals = np.zeros(self.rest.n_columns)
        for part, columns in placed_parts(self.rest):
            if isinstance(part, Levels):
                totals[columns] = part.transposed_times(values)
        return np.concatenate([self.groups.transposed_times(values), totals])

    def _with(self, parts: Sequence[Design]) -> "Grouped":
        return Grouped(cast(Levels, parts[0]), parts[1])
