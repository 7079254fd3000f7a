from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses.base import Loss


@dataclass(frozen=True)
class MSE(Loss):
    """r²/2: fits the mean."""

    exact_form = "squared"

    def value(self, r: Floats) -> Floats:
        return 0.5 * r * r

    def slope(self, r: Floats) -> Floats:
        return r

    def curvature(self, r: Floats) -> Floats:
        return np.ones_like(r)
