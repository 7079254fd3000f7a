"""A penalty as solvers see it: so much for each coefficient, the intercept first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.solvers.problem import Quadratic


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """l1·abs(beta) + l2·beta²/2 + beta' curves beta / 2."""

    l1: Floats
    l2: Floats
    curves: Any = None  # a SciPy sparse matrix: the terms' own penalties, which no strength multiplies

    @classmethod
    def of(cls, scales: Floats, l1_share: float, curves: Quadratic | None = None) -> "Shrinkage":
        """At a strength of 1, for coefficients that are multiplied by `scales`."""
        scales = np.append(0.0, scales)
        return cls(l1_share * scales, (1 - l1_share) * scales**2, curves and _as_sparse(curves))

    def times(self, strength: float) -> "Shrinkage":
        return Shrinkage(strength * self.l1, strength * self.l2, self.curves)

    def on(self, chosen: Ints) -> "Shrinkage":
        curves = None if self.curves is None else self.curves[chosen][:, chosen]
        return Shrinkage(self.l1[chosen], self.l2[chosen], curves)

    def added_to(self, gram: Floats) -> Floats:
        """A Gram matrix plus the Hessian of the squares."""
        hessian = gram.copy() if self.curves is None else gram + self.curves.toarray()
        hessian.flat[:: len(gram) + 1] += self.l2
        return hessian

    def value(self, beta: Floats) -> float:
        return float(np.abs(beta) @ self.l1 + beta @ self.gradient(beta) / 2)

    def gradient(self, beta: Floats) -> Floats:
        """Of the squares alone."""
        return self.l2 * beta if self.curves is None else self.l2 * beta + beta @ self.curves


def _as_sparse(penalty: Quadratic) -> Any:
    from scipy.sparse import coo_array, diags_array

    matrix = diags_array(np.append(0.0, penalty.diagonal), format="csr")
    for columns, root in penalty.roots:
        places = np.repeat(columns + 1, len(columns)), np.tile(columns + 1, len(columns))
        matrix = matrix + coo_array(((root.T @ root).ravel(), places), matrix.shape)
    return matrix


def unbalanced(descent: Floats, beta: Floats, l1: Floats) -> Floats:
    """What the L1 penalty leaves of the pull on each coefficient. All are 0 at the optimum, and only there.

    It pulls a coefficient towards 0 with the force l1, and holds one at 0 against any force up to l1.
    """
    return descent - np.where(beta == 0, descent.clip(-l1, l1), l1 * np.sign(beta))
