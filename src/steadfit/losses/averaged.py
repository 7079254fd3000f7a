"""A loss averaged over r ± width, which rounds its corners off and has exact derivatives."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses.base import Loss
from steadfit.losses.quantile import Quantile

NOISE = 1e-8  # slopes that differ by less than this share are equal


@dataclass(frozen=True)
class Averaged(Loss):
    """The slope and curvature are the average's. The value is the loss's own."""

    loss: Loss
    width: float

    def value(self, r: Floats) -> Floats:
        return self.loss.value(r)

    def slope(self, r: Floats) -> Floats:
        if (tau := self.loss.quantile_level) is not None:
            ramp: Floats = (r * (0.5 / self.width) + (tau - 0.5)).clip(tau - 1, tau)
            return cast(Quantile, self.loss).gain * ramp
        low, high = self.loss.slope(r - self.width), self.loss.slope(r + self.width)
        bent = np.flatnonzero(high != low)
        low[bent] = self.slope_between(r[bent], low[bent], high[bent])
        return low

    def slope_between(self, r: Floats, low: Floats, high: Floats) -> Floats:
        """Given the slopes at the ends. Keeping between them removes the rounding of large values."""
        average = (self.loss.value(r + self.width) - self.loss.value(r - self.width)) / (2 * self.width)
        return np.asarray(np.fmin(np.fmax(average, np.minimum(low, high)), np.maximum(low, high)))

    def curvature(self, r: Floats) -> Floats:
        if self.loss.quantile_level is not None:
            return np.asarray((np.abs(r) < self.width) * (cast(Quantile, self.loss).gain / (2 * self.width)))
        low, high = self.loss.slope(r - self.width), self.loss.slope(r + self.width)
        return (high - low) * (np.abs(high - low) > NOISE * np.abs(high)) / (2 * self.width)
