"""The exact minimum of a quadratic plus an L1 penalty (after Lawson and Hanson 1974).

While no coefficient changes sign the penalty is linear, and one linear system gives the minimum over
those that are not zero. Any that would change sign stop at zero and leave the set. When none does,
those that the penalty cannot hold at zero join it. The objective falls each time, so no set comes twice.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows import Design
from steadfit.solvers.lasso.shrinkage import unbalanced
from steadfit.solvers.linalg import cholesky_solver

MAX_ROUNDS = 50
MAX_CONJUGATE = 500
NEWCOMERS = 30  # join in one round; or as many as are not zero, if that is more
JITTER = 1e-12  # of the diagonal: among collinear columns a step then runs on until one of them leaves


@dataclass(frozen=True, eq=False)
class Implicit:
    """The Gram matrix of some rows plus a penalty's part: a Hessian too large to write out."""

    design: Design
    mass: Floats
    ridge: Floats  # the intercept comes first, if it takes part
    curves: Any  # a sparse matrix, or None
    diagonal: Floats  # of the whole
    kept: Ints  # the coefficients that it is of

    @classmethod
    def of(cls, design: Design, mass: Floats, ridge: Floats, curves: Any = None) -> "Implicit":
        diagonal = np.append(mass.sum(), design.column_sums(mass, mass)[1])[-len(ridge) :] + ridge
        diagonal += 0.0 if curves is None else curves.diagonal()
        return cls(design, mass, ridge, curves, diagonal + (diagonal == 0), np.arange(len(ridge)))

    def __matmul__(self, vectors: Floats) -> Floats:
        if vectors.ndim > 1:
            return np.column_stack([self @ vector for vector in vectors.T])
        whole, first = np.zeros(len(self.ridge)), len(self.ridge) - self.design.n_columns
        whole[self.kept] = vectors
        fitted = self.design.fitted(whole) if first else self.design.times(whole)
        product = self.design.pull(fitted * self.mass)[1 - first :] + self.ridge * whole
        return np.asarray(product if self.curves is None else product + self.curves @ whole)[self.kept]

    def solve(self, right: Floats, tolerance: Floats) -> Floats:
        """By conjugate gradients."""
        diagonal = self.diagonal[self.kept]
        answer, left, direction, last = np.zeros(len(right)), right.copy(), np.zeros(len(right)), 1.0
        jitter = JITTER * diagonal
        for _ in range(MAX_CONJUGATE):
            if (np.abs(left) <= tolerance).all():
                break
            size = float(left @ (scaled := left / diagonal))
            direction, last = scaled + size / last * direction, size
            bent = self @ direction + jitter * direction
            length = size / float(direction @ bent)
            answer += length * direction
            left -= length * bent
        return answer


Hessian = Floats | Implicit


def minimise_quadratic(
    hessian: Hessian, descent: Floats, start: Floats, l1: Floats, tolerance: Floats
) -> tuple[Floats, bool]:
    """The last point, and whether no pull beyond `tolerance` is left on it.

    `descent` is minus the quadratic's gradient at `start`.
    """
    beta, pull = start.copy(), descent
    for _ in range(MAX_ROUNDS):
        left = np.abs(unbalanced(pull, beta, l1))
        is_pulled = left > tolerance
        if not is_pulled.any():
            return beta, True
        signs = np.sign(np.where(beta == 0, pull, beta)) * (l1 > 0)
        # While signs may change, a few digits will do: the next round goes on from there.
        enough = loosened(tolerance, left) if signs.any() else tolerance
        active = with_newcomers(beta, pull, l1, is_pulled)
        while len(active):
            part, force = _part(hessian, active), (pull - l1 * signs)[active]
            step = _solve(part, force, enough[active])
            crosses = (beta[active] + step) * signs[active] < 0
            if crosses.any():
                step = _stopped_at_zero(part, force, beta[active], step, np.flatnonzero(crosses))
            beta[active] += step
            pull = descent - hessian @ (beta - start)
            if not crosses.any():
                break
            active = active[~(crosses & (beta[active] == 0))]
    return beta, False


def with_newcomers(beta: Floats, pull: Floats, l1: Floats, may_join: Mask) -> Ints:
    """The coefficients that no penalty holds at zero, and of those that may join, the hardest pulled."""
    is_active = (beta != 0) | (l1 == 0)
    joining = np.flatnonzero(may_join & ~is_active)
    if len(joining) > (room := max(NEWCOMERS, int(np.count_nonzero(beta)))):
        joining = joining[np.argpartition(l1[joining] / np.abs(pull[joining]), room)[:room]]
    is_active[joining] = True
    return np.flatnonzero(is_active)


def loosened(tolerance: Floats, left: Floats) -> Floats:
    """The multiple of `tolerance` that asks for two more digits than there are, or itself if that is more."""
    excess = np.divide(left, tolerance, out=np.zeros(len(left)), where=tolerance > 0)
    return tolerance * max(1e-2 * float(excess.max()), 1.0)


def _stopped_at_zero(hessian: Hessian, force: Floats, beta: Floats, step: Floats, crossing: Ints) -> Floats:
    """The best of a few shares of `step`, where the first, second, fourth... coefficient has reached zero."""
    arrivals = -beta[crossing] / step[crossing]
    ranks = 2 ** np.arange(len(crossing).bit_length()) - 1
    shares = np.append(1.0, np.sort(arrivals)[ranks])
    steps = np.outer(step, shares)
    steps[crossing] = np.where(arrivals[:, None] <= shares, -beta[crossing, None], steps[crossing])
    rises = np.vecdot(steps.T, (hessian @ steps).T / 2 - force)
    return steps[:, int(rises.argmin())]


def _part(hessian: Hessian, kept: Ints) -> Hessian:
    if isinstance(hessian, Implicit):
        return replace(hessian, kept=hessian.kept[kept])
    return hessian if len(kept) == len(hessian) else hessian.take(kept, axis=0).take(kept, axis=1)


def _solve(hessian: Hessian, right: Floats, tolerance: Floats) -> Floats:
    if isinstance(hessian, Implicit):
        return hessian.solve(right, tolerance)
    diagonal = hessian.diagonal()
    for jitter in (JITTER, 1e3 * JITTER, 1e6 * JITTER):
        raised = hessian.copy()
        raised.flat[:: len(raised) + 1] += jitter * diagonal + (diagonal == 0)
        if solve := cholesky_solver(raised):
            return solve(right)
    return 0 * right
