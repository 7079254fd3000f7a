"""Held-out scores with their uncertainty, and whether one model really beats another."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.inference.uncertainty import t_quantile

OVERLAP = 2**0.5  # folds share training rows, which up to doubles the variance of a difference
NEGLIGIBLE = 1e-3  # a gain below this share of a typical row's loss is no gain


@dataclass(frozen=True, eq=False)
class Scorer:
    """Weighted means over the held-out rows. Rows of one unit may err together."""

    weights: Floats
    units: Ints

    def mean(self, values: Floats) -> tuple[float, float]:
        """With its standard error, which is NaN for a single unit."""
        shares = self.weights / self.weights.sum()
        mean = float(np.dot(shares, values))
        swings = np.bincount(self.units, shares * (values - mean))
        size, count = float(np.abs(swings).max()) or 1.0, len(swings)
        correction = (count / (count - 1)) ** 0.5 if count > 1 else np.nan
        return mean, size * float(np.linalg.norm(swings / size)) * correction

    def root_mean_square(self, residuals: Floats) -> tuple[float, float]:
        square, error = self.mean(residuals * residuals)
        return square**0.5, error / (2 * square**0.5) if square else 0.0

    def beats(self, winner: Floats, loser: Floats, rounding: float) -> bool:
        """A paired test on the losses of the same rows, so that a hard row counts against neither."""
        gain, error = self.mean(loser - winner)
        noise = OVERLAP * t_quantile(max(int(self.units.max()), 1), 0.975) * error
        return bool(gain > noise and gain > max(NEGLIGIBLE * float(np.median(np.abs(winner))), rounding))
