from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.settings import share
from steadfit.losses.base import Loss


@dataclass(frozen=True)
class Quantile(Loss):
    """The check function, tau·r above zero and (tau - 1)·r below: fits the quantile `tau`."""

    tau: float = 0.5

    exact_form = "quantile"
    smooth = False
    gain: ClassVar[float] = 1.0  # a multiple of the check function has the same minimiser

    def __post_init__(self) -> None:
        object.__setattr__(self, "tau", share("tau", self.tau, 0.9))

    @property
    def name(self) -> str:
        return f"Quantile {self.tau:g}"

    @property
    def quantile_level(self) -> float | None:
        return self.tau if self.exact_form else None

    def value(self, r: Floats) -> Floats:
        return np.maximum(self.gain * self.tau * r, self.gain * (self.tau - 1) * r)

    def slope(self, r: Floats) -> Floats:
        return self.gain * (self.tau - 0.5 + 0.5 * np.sign(r))

    def curvature(self, r: Floats) -> Floats:
        return np.zeros_like(r)


@dataclass(frozen=True)
class MAE(Quantile):
    """abs(r): fits the median."""

    tau: float = field(default=0.5, init=False, repr=False)

    exact_form = "quantile"
    gain = 2.0

    @property
    def name(self) -> str:
        return "MAE"
