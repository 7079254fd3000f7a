"""Columns that nearly determine each other, so that the effect of one alone means little."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from steadfit.core.arrays import Floats

HIGH_VIF = 10  # the other columns explain nine tenths of such a column's variance
ALIKE, BOUND = 0.9, 0.5  # correlations that link it to another: plain, and with the rest held fixed


def collinear_sets(columns: dict[str, Floats]) -> list[list[str]]:
    """The names in each set of two or more. Blanks count as the column's mean."""
    names = [name for name, x in columns.items() if len(np.unique(x[~np.isnan(x)])) > 1]
    if len(names) < 2:
        return []
    table = np.array([np.nan_to_num(columns[name] - np.nanmean(columns[name])) for name in names])
    (p, n), correlations = table.shape, np.corrcoef(table / np.abs(table).max(axis=1, keepdims=True))
    inverse = np.linalg.inv(correlations + 1e-6 * np.eye(p))  # an exact sum has no inverse of its own
    vif = inverse.diagonal()
    is_determined = vif * (n - p) / (n - 1) > HIGH_VIF  # among few rows, some of that is chance
    is_linked = (np.abs(correlations) > ALIKE) | (np.abs(inverse) > BOUND * np.sqrt(np.outer(vif, vif)))
    count, labels = connected_components(is_linked & is_determined, directed=False)
    sets = ([names[j] for j in np.flatnonzero(labels == label)] for label in range(count))
    return [each for each in sets if len(each) > 1]
