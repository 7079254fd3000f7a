from dataclasses import dataclass
from math import inf
from numbers import Real

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.core.errors import UsageError
from steadfit.losses.base import Loss

TUNING = 1.345  # 95% efficiency under Gaussian noise
GAUSSIAN_MAD = 0.6745


@dataclass(frozen=True)
class Huber(Loss):
    """r²/2 up to `delta` (in the target's units), then linear.

    By default `delta` is 1.345 x median(abs(r)) / 0.6745 at the solution; `fit.loss.delta` holds it.
    """

    delta: float | None = None

    def __post_init__(self) -> None:
        if self.delta is None:
            return
        if not (isinstance(self.delta, Real) and 0 < self.delta < inf):
            raise UsageError(f"delta must be a positive number, not {self.delta!r}.")
        object.__setattr__(self, "delta", float(self.delta))

    @classmethod
    def from_scale(cls, scale: float) -> "Huber":
        """The default rule at this robust scale, which is 0 when most rows are fitted exactly."""
        loss = cls()
        object.__setattr__(loss, "delta", TUNING * scale)
        return loss

    def value(self, r: Floats) -> Floats:
        clipped = self.slope(r)
        return clipped * (r - 0.5 * clipped)

    def slope(self, r: Floats) -> Floats:
        delta = self._delta(r)
        return r.clip(-delta, delta)

    def curvature(self, r: Floats) -> Floats:
        return (np.abs(r) <= self._delta(r)).astype(np.float64)

    def _delta(self, r: Floats) -> float:
        """Solvers fix delta before they work in blocks; elsewhere the rule applies to the r given."""
        if self.delta is None:
            return TUNING * weighted_median(np.abs(r).ravel()) / GAUSSIAN_MAD
        return self.delta
