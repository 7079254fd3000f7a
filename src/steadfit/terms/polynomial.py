"""R's poly(x, d): polynomials that are orthonormal over the training rows, and orthogonal to a constant.

With V the powers 0 to d of x, about a centre and in units of its spread, and V = QR, they are V R⁻¹.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import Floats, typical_size, weighted_median
from steadfit.core.errors import DataError
from steadfit.rows import Dense, Design
from steadfit.tables.field import MAX_POWER
from steadfit.terms.base import Term

DEPENDENT = 1e-11  # the share of a power that the lower ones leave, if it is no more than rounding


@dataclass(frozen=True)
class Polynomial(Term):
    degree: int
    centre: float = 0.0
    spread: float = 1.0
    mixture: tuple[tuple[float, ...], ...] = ()  # each column's coefficients on the powers

    @property
    def label(self) -> str:
        return f"poly({self.variables[0].label}, {self.degree})"

    @property
    def names(self) -> list[str]:
        return [f"poly({self.variables[0].name}, {self.degree}){k + 1}" for k in range(self.degree)]

    @property
    def kinds(self) -> list[str]:
        return ["power"] * self.degree

    def learn(self, xs: Sequence[Floats], weights: Floats | None) -> "Polynomial":
        centre = weighted_median(xs[0], weights)
        return replace(self, centre=centre, spread=typical_size(xs[0] - centre) or 1.0)

    def powers(self, x: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.vander((x - self.centre) / self.spread, self.degree + 1, increasing=True)

    def orthonormal(self, triangle: Floats) -> "Polynomial":
        """`triangle` is the R of all the training rows' `powers`."""
        pivots = triangle.diagonal()
        if len(pivots) <= self.degree or not (abs(pivots) > DEPENDENT * abs(triangle).max(axis=0)).all():
            raise DataError(f"{self.label} needs more distinct values than there are. Lower its degree.")
        inverse = np.linalg.inv(triangle) * np.sign(pivots)
        return replace(self, mixture=tuple(map(tuple, inverse.T[1:].tolist())))

    def build(self, x: Floats) -> Design:
        with np.errstate(over="ignore", invalid="ignore"):
            return Dense(np.dot(self.powers(x), np.transpose(self.mixture)))

    def check_loaded(self) -> None:
        super().check_loaded()
        is_shaped = 1 <= self.degree <= MAX_POWER and np.shape(self.mixture) == (self.degree, self.degree + 1)
        is_finite = np.isfinite(self.mixture).all() and np.isfinite([self.centre, self.spread]).all()
        if not (is_shaped and is_finite and self.spread > 0):
            raise ValueError(f"the description of {self.label} is not valid")
