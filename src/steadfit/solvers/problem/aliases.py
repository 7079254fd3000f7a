"""From coefficients on grouped columns to the user's, in which a column that earlier ones explain has 0.

Think of the user's intercept and columns, and after them a column for the baseline. Grouped coefficients
are one solution on those, and adding a null vector gives another. So the null vectors are combined until
each ends in a column of its own, and those multiples are added that make all such columns 0. The baseline's
is one of them, as the levels add up to the intercept.
"""

from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.solvers.problem.grouping import Grouping

NOISE = 1e-11  # of a null vector's largest term; smaller ones are rounding
SIGNIFICANT = 1e-8  # and one must be this large to end the vector


def find_aliases(grouping: Grouping, null: Floats, size: Floats, order: Ints | None) -> tuple[Ints, Any, Any]:
    """The columns kept, the map from grouped coefficients to the user's, and the user's null vectors.

    `null` holds null vectors of the grouped columns, and `size` their root mean squares, or 0 if blank.
    `order` lists the user's columns from earliest to latest, if that is not as they stand.
    """
    from scipy.sparse import csc_array, csr_array, eye_array, hstack

    place, placing = _placing(grouping)
    p = placing.shape[0] - 2
    terms = np.abs(null) * size[:, None]
    vectors = (placing @ np.where(terms > NOISE * terms.max(axis=0, initial=0), null, 0.0)).T
    if grouping.intercept and len(grouping.level_columns) and not grouping.has_ones:
        levels_less_intercept = np.zeros(p + 2)
        levels_less_intercept[place[: grouping.n_groups]], levels_less_intercept[0] = 1.0, -1.0
        vectors = np.vstack([vectors, levels_less_intercept])
    sizes = np.zeros(p + 2)
    sizes[place] = size
    sizes[0] = 0.0  # the intercept is never the one to go
    turns = np.arange(p + 2) if order is None else np.concatenate([[0], 1 + order, [p + 1]])
    vectors = vectors.take(turns, axis=1)
    ends = turns[_echelon(vectors, sizes[turns])]
    vectors = vectors.take(turns.argsort(), axis=1)

    if grouping.derived is not None:
        placing = hstack([placing, csr_array(placing @ grouping.derived)], format="csr")
    null_space = csc_array(vectors.T)
    restore = csr_array(placing - null_space @ placing[ends])[:-1]
    empty = 1 + np.flatnonzero(sizes[1:-1] == 0)
    aliased = np.append(ends, empty)
    # A constant column is blank once it is shifted.
    level = np.zeros((1, p + 2))
    level[0, 1 + grouping.rest_columns] = grouping.shift
    identity = eye_array(p + 2, format="csc")
    blank = identity[:, empty] - identity[:, [0]] @ csc_array(level[:, empty])
    null_space = hstack([null_space, blank], format="csc")
    rising = np.argsort(aliased)[: np.count_nonzero(aliased <= p)]
    return np.setdiff1d(np.arange(p), aliased - 1), restore, null_space[:-1, rising]


def embedding(grouping: Grouping) -> Any:
    """Sparse: from the user's coefficients to ones on the grouped columns that predict the same."""
    from scipy.sparse import csr_array

    place, placing = _placing(grouping)
    first, width = grouping.n_groups, placing.shape[0]
    shape = (len(place) + (0 if grouping.derived is None else grouping.derived.shape[1]), width)
    is_column = place > 0
    own = csr_array((np.ones(is_column.sum()), (np.flatnonzero(is_column), place[is_column])), shape=shape)
    # The column of ones, or else every group, takes up the intercept and what the shift took out of the rest.
    constant = np.zeros((1, width))
    constant[0, 0], constant[0, 1 + grouping.rest_columns] = grouping.intercept, grouping.shift
    column = np.arange(shape[0])
    takers = column == len(place) - 1 if grouping.has_ones else column < first
    return csr_array(own + csr_array(takers[:, None].astype(np.float64)) @ csr_array(constant))[:, :-1]


def _placing(grouping: Grouping) -> tuple[Ints, Any]:
    """Where each grouped column stands among [intercept, X, baseline], and that as a map of coefficients."""
    from scipy.sparse import csr_array

    p = len(grouping.level_columns) + len(grouping.rest_columns)
    baseline = p + 1 if len(grouping.level_columns) else 0  # without a category, it is the intercept
    levels = np.append(baseline, 1 + grouping.level_columns)[grouping.group_of_level > 0]
    place = np.concatenate([levels, 1 + grouping.rest_columns, np.zeros(int(grouping.has_ones), int)])
    moved = np.flatnonzero(grouping.shift)
    entries = np.append(np.ones(len(place)), -grouping.shift[moved])
    rows, columns = np.append(place, 0 * moved), np.append(np.arange(len(place)), len(levels) + moved)
    return place, csr_array((entries, (rows, columns)), shape=(p + 2, len(place)))


def _echelon(vectors: Floats, sizes: Floats) -> Ints:
    """Combine the rows in place until each ends in a 1 where all others have 0. Returns those places."""

    def shares(vector: Floats) -> Floats:
        terms = np.abs(vector) * sizes
        return np.asarray(terms / terms.max())

    def end_of(vector: Floats) -> int:
        return int(np.flatnonzero(shares(vector) > SIGNIFICANT)[-1])

    ends, is_open = np.array([end_of(vector) for vector in vectors], np.int64), np.ones(len(vectors), bool)
    while is_open.any():
        end = ends[is_open].max()
        chosen = max(np.flatnonzero(is_open & (ends == end)), key=lambda k: shares(vectors[k])[end])
        vectors[chosen] /= vectors[chosen, end]
        is_open[chosen] = False
        for other in np.setdiff1d(np.flatnonzero(vectors[:, end]), [chosen]):
            vectors[other] -= vectors[other, end] * vectors[chosen]
            vectors[other, 1:][shares(vectors[other])[1:] < NOISE] = 0.0
            ends[other] = end_of(vectors[other]) if is_open[other] else ends[other]
    return ends
