"""Held-out scores with their uncertainty, and whether one model really beats another."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.inference.uncertainty import t_quantile
from steadfit.losses import Loss

OVERLAP = 2**0.5  # folds share training rows, which up to doubles the variance of a difference
NEGLIGIBLE = 1e-3  # a gain below this share of a typical row's loss is no gain
SLIGHT = 0.01  # the share of the loss that a simpler model may give up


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


@dataclass(frozen=True, eq=False)
class Judge:
    """Paired tests on the residuals of the same rows, so that a hard row counts against neither model."""

    loss: Loss
    scorer: Scorer
    rounding: float  # a loss that is as good as 0

    def score(self, residuals: Floats) -> float:
        """The mean loss. One that is undefined counts as the worst."""
        score = self.scorer.mean(self.loss.value(residuals))[0]
        return np.inf if np.isnan(score) else score

    def is_level(self, residuals: Floats, best: Floats) -> bool:
        """To be within noise of the best is not enough: one wild miss makes any gap look like noise."""
        is_near = self.score(residuals) <= (1 + SLIGHT) * self.score(best) + self.rounding
        return is_near and not self.beats(best, residuals)

    def may_lead(self, rival: Floats, chosen: Floats) -> bool:
        """Whether noise could hide a lead that is more than slight."""
        gain, error = self.scorer.mean(self.loss.value(chosen) - self.loss.value(rival))
        return gain + self._noise * error > SLIGHT * self.score(chosen) + self.rounding

    def beats(self, winner: Floats, loser: Floats) -> bool:
        """By more than noise."""
        return self.leads(winner, loser, self._noise)

    def leads(self, winner: Floats, loser: Floats, errors: float = 1.25) -> bool:
        """By so many standard errors. A lead that is all in one row comes to just one."""
        losses = self.loss.value(winner)
        gain, error = self.scorer.mean(self.loss.value(loser) - losses)
        least = max(NEGLIGIBLE * float(np.median(np.abs(losses))), self.rounding)
        return bool(gain > errors * error and gain > least)

    @property
    def _noise(self) -> float:
        """In standard errors."""
        return float(OVERLAP * t_quantile(max(int(self.scorer.units.max()), 1), 0.975))
