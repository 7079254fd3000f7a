"""Suspects that have company, and so are rare but true.

Real relations have exceptions: a flat fare, a second kind of parcel, a bend that the regression lacks.
They show as many cells with no cause. Faults of that sort are few, seldom alike, and strike rows at random.
"""

import numpy as np
from numpy.typing import NDArray

from steadfit.analysis.suspects.column import Column
from steadfit.core.arrays import Floats, Mask

CROWD, FEW = 0.003, 4  # a share of the rows, and a number: more suspects than both are a crowd
STANDS_OUT = 3.0  # times the score of a crowd
NEAR_LIMIT = 12.0  # a score. A bend leads up to its suspects, so some of them are no further out


def has_company(values: Floats, scores: Floats, is_irregular: bool, n_rows: int) -> Mask:
    """Of a column's suspects that it can hold: three share a value, or they are a crowd in uneven noise."""
    _, same, copies = np.unique(values, return_inverse=True, return_counts=True)
    most = max(FEW, int(CROWD * n_rows))
    crowd = np.sort(scores)[-most] if is_irregular and len(scores) > most else 0
    company: Mask = (copies[same] >= 3) | (scores <= STANDS_OUT * crowd)
    return company


def are_on_a_bend(scores: Floats, rows: Floats, others: list[Column]) -> Mask:
    """Of a column's suspects, those that lie together in one of the other columns."""
    if len(scores) <= FEW or scores.min() > NEAR_LIMIT:
        return np.zeros(len(scores), bool)
    return np.asarray(lie_together(rows, others) & (scores <= STANDS_OUT * np.sort(scores)[-FEW]))


def lie_together(rows: Floats, columns: list[Column]) -> Mask:
    """By Rayleigh's test in each column, on ranks wound round a circle so that a parabola's two ends meet."""
    together = np.zeros(len(rows), bool)
    is_sound = ~np.any([column.is_outside(rows[:, column.index]) for column in columns], axis=0)
    for column in columns if len(rows) > FEW else ():
        values = rows[:, column.index]
        directions = np.where(is_sound & ~np.isnan(values), _directions(column, values), 0)
        mean = directions.mean()
        if abs(mean) > 0.7 and len(rows) * abs(mean) ** 2 > np.log(100 * len(columns)):
            together |= (directions / mean).real > 0.5
    return together


def _directions(column: Column, values: Floats) -> NDArray[np.complex128]:
    """On the unit circle. Tied values get the mean of the arc that they share."""
    start = column.ordered.searchsorted(values) / len(column.ordered)
    stop = column.ordered.searchsorted(values, "right") / len(column.ordered)
    return np.asarray(np.exp(1j * np.pi * (start + stop)) * np.sinc(stop - start))
