"""Columns that nearly determine each other, so that the effect of one alone means little."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from steadfit.core.arrays import Floats

HIGH_VIF, PARTNER_VIF = 10, 5  # the other columns explain 90% of such a column, and 80% of its partners
ALIKE, BOUND = 0.9, 0.5  # correlations that link it to another: plain, and with the rest held fixed
RIDGE = 1e-3  # so that a small part of an exact sum, such as the hour of a date, stays apart


def collinear_sets(columns: dict[str, Floats]) -> list[list[str]]:
    """The names in each set of two or more. Blanks count as the column's mean."""
    names = [name for name, x in columns.items() if len(np.unique(x[~np.isnan(x)])) > 1]
    if len(names) < 2:
        return []
    table = np.array([np.nan_to_num(columns[name] - np.nanmean(columns[name])) for name in names])
    (p, n), correlations = table.shape, np.corrcoef(table / np.abs(table).max(axis=1, keepdims=True))
    inverse = np.linalg.inv(correlations + RIDGE * np.eye(p))
    vif = inverse.diagonal()
    is_bound = (np.abs(correlations) > ALIKE) | (np.abs(inverse) > BOUND * np.sqrt(np.outer(vif, vif)))
    beyond_chance = vif * (n - p) / (n - 1)
    is_linked = is_bound & np.outer(beyond_chance > HIGH_VIF, beyond_chance > PARTNER_VIF)
    count, labels = connected_components(is_linked, directed=False)
    sets = ([names[j] for j in np.flatnonzero(labels == label)] for label in range(count))
    return [each for each in sets if len(each) > 1]
