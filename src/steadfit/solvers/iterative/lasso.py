"""The landscape of a loss plus an L1 penalty, which has a crease wherever a coefficient is zero.

A step follows the gradient of the rest, and then moves each coefficient towards zero by the step times
its penalty, but not past it: a proximal step. That needs an axis for each column, so columns are never
decorrelated.
"""

from collections.abc import Callable
from math import inf

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.losses import Loss
from steadfit.solvers.base import Solution
from steadfit.solvers.iterative.coordinates import Coordinates
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.lasso.shrinkage import unbalanced
from steadfit.solvers.problem import Problem
from steadfit.solvers.tuning.unfactored import Unfactored


def landscape_of(
    problem: Problem, loss: Loss, coordinates: Callable[[Problem], Coordinates], is_checked: bool = True
) -> Landscape:
    if isinstance(problem, Unfactored):
        return LassoLandscape(problem, loss, coordinates(problem.without_l1), is_checked)
    return Landscape(problem, loss, coordinates(problem), is_checked)


class LassoLandscape(Landscape):
    """A point is judged by its height above the certified minimum, as under a loss with corners."""

    l1: Floats

    def __init__(self, problem: Unfactored, loss: Loss, coordinates: Coordinates, is_checked: bool) -> None:
        self.whole, self.l1 = problem, problem.shrinkage.l1
        super().__init__(problem.without_l1, loss, coordinates, is_checked)

    @once
    def exact(self) -> Solution:
        return self.whole.exact(self.loss)

    @once
    def l1_weights(self) -> Floats:
        """The penalty for a unit along each axis."""
        return np.abs(self.l1[self.coordinates.free] @ self.coordinates.backward)

    def __call__(self, at: Floats) -> Point:
        point, l1 = super().__call__(at), float(self.l1_weights @ np.abs(at))
        least, typical, _ = self._minimum
        floor = float(self.l1 @ np.abs(self.exact.beta))
        excess = max(point.height + l1 - least - floor, 0.0)
        error = excess / (typical + floor or 1.0) if self.is_checked and excess < inf else inf
        return Point(at, point.loss + l1, point.height + l1, point.gradient, error, l1)

    def thresholded(self, at: Floats, step: float) -> Floats:
        reach = step * self.l1_weights
        return np.asarray(at - at.clip(-reach, reach))

    def subgradient(self, point: Point) -> Floats:
        return -unbalanced(-point.gradient, point.at, self.l1_weights)

    def with_exact_zeros(self, point: Point, tolerance: float) -> Point:
        """Grids and subgradients only come close to zero."""
        for share in (1e-4, 1e-6, 1e-8):
            is_tiny = (self.l1_weights > 0) & (self.l1_weights * np.abs(point.at) < share * abs(point.height))
            new = self(np.where(is_tiny, 0.0, point.at))
            if new.height <= point.height or (not self.smooth and new.error <= tolerance / 100):
                return new
        return point
