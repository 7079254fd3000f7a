"""Categories need no terms among the relations: to take their effects out first is the same regression.

Each level of the widest category has its own intercept, and the other categories are fitted within those.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows.design import Design, Levels, side_by_side
from steadfit.rows.design.pairs import cross_products, paired
from steadfit.solvers.linalg import damped_solver

WRITTEN_LEVELS = 16  # on average; smaller categories are quicker written out than multiplied pair by pair


class Categories(NamedTuple):
    widest: Levels  # a single level if there is no category
    others: Design

    @classmethod
    def of(cls, categories: Iterable[Levels], n_rows: int) -> "Categories":
        others = sorted(categories, key=lambda each: each.n_levels)
        widest = others.pop() if others else Levels(np.zeros(n_rows, np.intp), 1)
        coded = sum(each.n_columns for each in others) > WRITTEN_LEVELS * len(others)
        return cls(widest, side_by_side(others, n_rows, coded))

    @property
    def n_columns(self) -> int:
        return self.widest.n_columns + self.others.n_columns

    def take(self, rows: Ints) -> "Categories":
        return Categories(self.widest.take(rows), self.others.take(rows))


class LevelEffects(NamedTuple):
    """The least-squares fit of each term to the categories.

    With d a row's cells in the other categories, its squared distance from the centre of the rows is
    rarity[level] - 2 pulls[level] d + d' precision d.
    """

    intercepts: Floats  # terms x levels of the widest category
    effects: Floats  # columns of the others x terms
    penalty: Floats  # what the ridge on the effects adds to the terms' covariance
    rarity: Floats
    pulls: Floats
    precision: Floats

    @classmethod
    def of(cls, categories: Categories, V: Floats) -> "LevelEffects":
        """Of terms x rows."""
        (widest, others), n = categories, V.shape[1]
        counts, means = widest.totals(None), V.mean(axis=1, keepdims=True)
        if widest.n_columns:
            means = means + widest.totals((V - means).T).T / np.maximum(counts, 1)
        rarity = n / np.maximum(counts, 1e-12 * n) - 1
        if not others.n_columns:
            return cls(means, np.empty(0), np.zeros(1), rarity, np.empty(0), np.empty(0))

        totals = cross_products(_with_baseline(widest), others, None)
        shares, overall = totals / np.maximum(counts, 1)[:, None], totals.sum(axis=0) / n
        shares[counts == 0] = overall
        added = ridge(overall * (1 - overall))
        solve = damped_solver((others.products(None) - totals.T @ shares) / n + np.diag(added))
        # Where categories are nested, a product with their inverse would lose six digits.
        effects = solve(others.transposed_times((V - _for_rows(means, widest)).T) / n)
        precision = solve(np.eye(len(overall)))
        intercepts, pulls = means - (shares @ effects).T, shares @ precision
        rarity += np.vecdot(pulls, shares)
        return cls(intercepts, effects, (effects.T * added) @ effects, rarity, pulls, precision)

    def centres(self, categories: Categories) -> Floats:
        """Terms x rows, or one column for all the rows."""
        centres, others = _for_rows(self.intercepts, categories.widest), categories.others
        return centres + others.times(self.effects).T if others.n_columns else centres

    def distance(self, categories: Categories) -> Floats:
        """What its levels add to each row's squared distance from the centre."""
        widest, others = categories
        distance = _for_rows(self.rarity, widest)
        if others.n_columns:
            distance += others.quadratic(self.precision)
            distance -= 2 * paired(_with_baseline(widest), self.pulls, others)
        return distance


def ridge(variances: Floats) -> Floats:
    """Just enough to invert a covariance that holds exact relations."""
    return 1e-10 * variances + 1e-12


def _with_baseline(category: Levels) -> Levels:
    """With a column for every level."""
    return Levels(category.level + 1, category.n_levels + 1)


def _for_rows(by_level: Floats, category: Levels) -> Floats:
    """Along the last axis. The values of a single level are left to broadcast."""
    return by_level.take(category.level, axis=-1) if category.n_columns else by_level
