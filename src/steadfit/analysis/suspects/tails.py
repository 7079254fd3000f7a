"""How far out a score must be to stand apart from the column's own tail.

Real noise is seldom Gaussian, but a tail fitted to all the scores would take in the faults. So it is
fitted from the inside out: Student's t, to the scores within the limit; then the limit moves to that
t's quantile, until it rests. A heavy tail carries the limit outwards. A gap stops it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from steadfit.arrays import Floats

GAUSSIAN = 1000.0
DOFS, SIZES = (
    grid.ravel()
    for grid in np.meshgrid([GAUSSIAN, 20, 12, 8, 6, 5, 4, 3, 2.5, 2, 1.5, 1], 1.07 ** np.arange(-28, 20))
)
EDGES = np.append(
    0.0, 0.8 * 1.15 ** np.arange(70)
)  # the middle is one bin: its shape says little of the tail
EVIDENCE = 1.5  # in log likelihood, before a tail is taken to be heavier than Gaussian


@dataclass(frozen=True)
class Tail:
    limit: float
    dof: float = GAUSSIAN
    size: float = 1.0

    @classmethod
    def of(cls, scores: Floats, least: float, chance: float) -> "Tail":
        """For the scores on one side, as positive numbers. The limit is `least`, or has this tail chance."""
        counts = np.bincount(EDGES.searchsorted(scores[scores > 0]) - 1, minlength=len(EDGES))
        tail, bins = cls(least), 0
        while (wanted := min(int(EDGES.searchsorted(tail.limit)), len(EDGES) - 1)) > bins:
            bins = wanted
            inside, (each, within) = counts[:bins], _log_chances()
            likelihood = each[:, :bins] @ inside - within[:, bins] * inside.sum()
            best = (likelihood - EVIDENCE * (DOFS < GAUSSIAN) - 0.3 * np.abs(np.log(SIZES))).argmax()
            limit = max(tail.limit, -SIZES[best] * stdtrit(DOFS[best], chance))
            tail = cls(float(limit), DOFS[best], SIZES[best])
        return tail

    def log_density(self, scores: Floats) -> Floats:
        height = -betaln(self.dof / 2, 0.5) - np.log(self.size * np.sqrt(self.dof))
        density: Floats = height - (self.dof + 1) * np.log(
            np.hypot(1, scores / self.size / np.sqrt(self.dof))
        )
        return density


@cache
def _log_chances() -> tuple[Floats, Floats]:
    """For each t of the grid: of each bin, and of all the bins below each edge."""
    beyond = 2 * stdtr(DOFS[:, None], -EDGES / SIZES[:, None])
    return np.log(np.maximum(-np.diff(beyond), 1e-300)), np.log(np.maximum(1 - beyond, 1e-300))
