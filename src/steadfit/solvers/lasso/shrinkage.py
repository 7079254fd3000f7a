"""A penalty as solvers see it: so much for each coefficient, the intercept first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """l1·abs(beta) + l2·beta²/2 + beta' curves beta / 2."""

    l1: Floats
    l2: Floats
    curves: Any = None  # a SciPy sparse matrix: the terms' own penalties, which no strength multiplies

    def times(self, strength: float) -> "Shrinkage":
        return Shrinkage(strength * self.l1, strength * self.l2, self.curves)

    def value(self, beta: Floats) -> Floats:
        """Of one point, or of each row."""
        return np.asarray(np.abs(beta) @ self.l1 + np.vecdot(beta, self.gradient(beta)) / 2)

    def gradient(self, beta: Floats) -> Floats:
        """Of the squares alone."""
        return self.l2 * beta if self.curves is None else self.l2 * beta + beta @ self.curves


def unbalanced(descent: Floats, beta: Floats, l1: Floats) -> Floats:
    """What the L1 penalty leaves of the pull on each coefficient. All are 0 at the optimum, and only there.

    It pulls a coefficient towards 0 with the force l1, and holds one at 0 against any force up to l1.
    """
    return descent - np.where(beta == 0, descent.clip(-l1, l1), l1 * np.sign(beta))
