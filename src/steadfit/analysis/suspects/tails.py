"""How far out a score must be to stand apart from the column's own tail.

Real noise is seldom Gaussian, but a tail fitted to all the scores would take in the faults. So it is
fitted from the inside out: Student's t, to the scores within the limit; then the limit moves to that
t's quantile, until it rests. A heavy tail carries the limit outwards. A gap stops it, and so does a
crowd of scores far beyond what the tail can explain.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from steadfit.core.arrays import Floats, Ints

GAUSSIAN = 1000.0
_GRID = np.meshgrid([GAUSSIAN, 20, 12, 8, 6, 5, 4, 3, 2.5, 2, 1.5, 1], 1.07 ** np.arange(-28, 20))
DOFS, SIZES = _GRID[0].ravel(), _GRID[1].ravel()
EDGES = np.append(0.0, 0.8 * 1.15 ** np.arange(70))  # the middle is one bin: it says little of the tail
PRIOR = -1.5 * (DOFS < GAUSSIAN) - 0.3 * np.abs(np.log(SIZES))  # a log likelihood; favours N(0, 1)
CROWD = 12.0  # times as many scores as the tail explains


@dataclass(frozen=True)
class Tail:
    limit: float
    dof: float = GAUSSIAN
    size: float = 1.0

    @classmethod
    def of(cls, scores: Floats, values: Floats, least: float, chance: float) -> "Tail":
        """For the positive scores. The limit is that with this tail `chance`, but not below `least`."""
        counts, far = _binned(scores[scores > 0]), scores > least
        # Rows that repeat one value, as in a designed experiment, do not make a crowd.
        outside = _binned(scores[far][np.unique(values[far], return_index=True)[1]])[::-1].cumsum()[::-1]
        beyond, log_each, log_within = _chances()
        tail, bins = cls(least), 0
        while (wanted := min(int(EDGES.searchsorted(tail.limit)), len(EDGES) - 1)) > bins:
            bins, inside = wanted, counts[:wanted]
            best = (log_each[:, :bins] @ inside - log_within[:, bins] * inside.sum() + PRIOR).argmax()
            crowded = (outside >= 3) & (outside > CROWD * inside.sum() * beyond[best])
            limit = EDGES[crowded].min(initial=-SIZES[best] * stdtrit(DOFS[best], chance))
            tail = cls(max(tail.limit, float(limit)), DOFS[best], SIZES[best])
        return tail

    @classmethod
    def fitted(cls, scores: Floats) -> "Tail":
        """To all the positive scores, with no limit."""
        best = (_chances()[1] @ _binned(scores[scores > 0])[:-1] + PRIOR).argmax()
        return cls(np.inf, DOFS[best], SIZES[best])

    def log_density(self, scores: Floats) -> Floats:
        reach = self.size * np.sqrt(self.dof)
        height = -betaln(self.dof / 2, 0.5) - np.log(reach)
        density: Floats = height - (self.dof + 1) / 2 * np.log1p(np.square(scores / reach))
        return density


class Tails(NamedTuple):
    below: Tail
    above: Tail

    @classmethod
    def of(cls, z: Floats, values: Floats, least: float, chance: float) -> "Tails":
        return cls(Tail.of(-z, values, least, chance), Tail.of(z, values, least, chance))

    @classmethod
    def fitted(cls, z: Floats) -> "Tails":
        return cls(Tail.fitted(-z), Tail.fitted(z))

    def excess(self, z: Floats) -> Floats:
        """Each score over its limit."""
        return np.maximum(z / -self.below.limit, z / self.above.limit)

    def log_density(self, z: Floats) -> Floats:
        return np.where(z < 0, self.below.log_density(z), self.above.log_density(z))


def _binned(scores: Floats) -> Ints:
    return np.bincount(EDGES.searchsorted(scores) - 1, minlength=len(EDGES))


@cache
def _chances() -> tuple[Floats, Floats, Floats]:
    """For each t of the grid: the chance beyond each edge, and its log in each bin and below each edge."""
    beyond = 2 * stdtr(DOFS[:, None], -EDGES / SIZES[:, None])
    return beyond, np.log(np.maximum(-np.diff(beyond), 1e-300)), np.log(np.maximum(1 - beyond, 1e-300))
