"""What every loss provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from steadfit.core.arrays import Floats


class Loss(ABC):
    """The cost rho(r) of a residual r = y - prediction. A fit minimises its weighted mean.

    To write your own, subclass this and give `value`. `slope` and `curvature` default to
    numerical derivatives; giving them is faster and more exact.
    """

    smooth: ClassVar[bool] = True  # the slope has no jumps
    convex: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def value(self, r: Floats) -> Floats:
        """rho(r), element by element."""

    def slope(self, r: Floats) -> Floats:
        """The derivative of rho; any subgradient at a corner."""
        step = _step(r)
        return (self.value(r + step) - self.value(r - step)) / (2 * step)

    def curvature(self, r: Floats) -> Floats:
        """The second derivative of rho."""
        step = 100 * _step(r)
        return (self.slope(r + step) - self.slope(r - step)) / (2 * step)


def _step(r: Floats) -> Floats:
    size = np.abs(r)
    return 1e-6 * (size + (float(np.median(size)) or float(size.max()) or 1.0))
