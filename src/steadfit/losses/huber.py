from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.core.settings import positive
from steadfit.losses.base import GAUSSIAN_MAD, Loss

TUNING = 1.345  # 95% efficiency under Gaussian noise


@dataclass(frozen=True)
class Huber(Loss):
    """r²/2 up to `delta` (in the target's units), then linear.

    By default `delta` is 1.345 x median(abs(r)) / 0.6745 at the solution; `fit.loss.delta` holds it.
    """

    delta: float | None = None

    exact_form = "huber"

    def __post_init__(self) -> None:
        if self.delta is not None:
            object.__setattr__(self, "delta", positive("delta", self.delta))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls().with_delta(0.0) if settings == {"delta": 0} else cls(**settings)

    @property
    def has_open_scale(self) -> bool:
        return self.delta is None

    def with_noise_scale(self, scale: float) -> Self:
        return self.with_delta(TUNING * scale)

    def with_delta(self, delta: float) -> Self:
        """A solver may find a delta of 0, which users cannot ask for, when most rows are fitted exactly."""
        loss = copy(self)
        object.__setattr__(loss, "delta", float(delta))
        return loss

    def value(self, r: Floats) -> Floats:
        delta = self._delta(r)
        clipped: Floats = r.clip(-delta, delta)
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
