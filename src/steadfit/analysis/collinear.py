"""Columns that nearly determine each other, so that the effect of one alone means little."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from scipy.sparse.csgraph import connected_components

from steadfit.core.arrays import Floats, Ints

Name = TypeVar("Name")

HIGH_VIF, PARTNER_VIF = 10, 5  # the other columns explain 90% of such a column, and 80% of its partners
ALIKE, BOUND = 0.9, 0.5  # correlations that link it to another: plain, and with the rest held fixed
RIDGE = 1e-3  # so that a small part of an exact sum, such as the hour of a date, stays apart
NESTED = 0.03  # of the rows outside a category's commonest level, those that a finer one may get wrong
COMMON = 20  # rows of a level


def collinear_sets(columns: Mapping[Name, Floats]) -> list[list[Name]]:
    """The names in each set of two or more. Blanks count as the column's mean."""
    names = [name for name, x in columns.items() if len(np.unique(x[~np.isnan(x)])) > 1]
    if len(names) < 2:
        return []
    table = np.array([np.nan_to_num(columns[name] - np.nanmean(columns[name])) for name in names])
    (p, n), correlations = table.shape, np.corrcoef(table / np.abs(table).max(axis=1, keepdims=True))
    inverse = np.linalg.inv(correlations + RIDGE * np.eye(p))
    vif = inverse.diagonal()
    beyond_chance = vif * (n - p) / (n - 1)
    is_high, is_partner = beyond_chance > HIGH_VIF, beyond_chance > PARTNER_VIF
    is_alike = (np.abs(correlations) > ALIKE) & is_partner
    is_bound = (np.abs(inverse) > BOUND * np.sqrt(np.outer(vif, vif))) & np.outer(is_high, is_partner)
    count, labels = connected_components(is_alike | is_bound, directed=False)
    sets = ([names[j] for j in np.flatnonzero(labels == label)] for label in range(count))
    return [each for each in sets if len(each) > 1]


def coarser_levels(fine: Ints, coarse: Ints, n_levels: int) -> Ints | None:
    """The level of `coarse` in each level of `fine`, if that is as good as fixed, as a town's region is.

    Rare levels would fix anything by chance, so only common ones count.
    """
    width = int(coarse.max()) + 1
    cells, counts = np.unique(fine.astype(np.int64) * width + coarse, return_counts=True)
    rising = cells[counts.argsort(kind="stable")]
    usual = np.full(n_levels, np.bincount(coarse).argmax())
    usual[rising // width] = rising % width  # the commonest is written last
    is_common = np.bincount(fine)[fine] >= COMMON
    fine, coarse = fine[is_common], coarse[is_common]
    off_the_commonest = len(coarse) - np.bincount(coarse).max(initial=0)
    return usual if np.sum(usual[fine] != coarse) < NESTED * off_the_commonest else None
