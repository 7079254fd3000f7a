"""Descent to the nearest minimum of the mean bisquare cost, at a fixed scale or at the M-scale.

Reweighted least squares always descends, but slowly; Newton's method is quick, but the cost is not
convex. Each step uses a blend of their two matrices, which leans to Newton's while steps succeed.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import NamedTuple, cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses.bisquare import capped_square
from steadfit.rows import Block, Rows
from steadfit.rows.design import Bordered, Matrix, restated
from steadfit.solvers.linalg import cholesky_solver, damped_solver
from steadfit.solvers.mm.fast_s import ridged
from steadfit.solvers.problem import Whitened

MAX_PASSES = 500
CLOSE = 1e-5  # a gradient that will do once rounding stops the descent
SETTLED = 1e-3  # after a step this small, in cutoffs, the matrices are kept
STRIDE = 0.1  # cutoffs, the most that a level moves on the strength of its own curvature


class Candidate(NamedTuple):
    theta: Floats
    cutoff: float
    cost: float = np.inf  # the mean of 1 - (1 - t)³
    gradient: float = np.inf  # the length of a reweighting step, in cutoffs
    converged: bool = False


@dataclass(frozen=True)
class Reweighting:
    rows: Rows
    basis: Floats
    weight: float
    floor: float  # the least cutoff: that of an exact fit
    rounding: float  # of an ordinary residual
    penalised: Whitened | None = None  # these coordinates, if there is a penalty. The scale is then fixed

    def run(self, theta: Floats, cutoff: float, tolerance: float, level: float | None = None) -> Candidate:
        """With a `level`, the cutoff moves until the cost equals it: the S-estimate."""
        here, assured, gradients = Candidate(theta, cutoff), False, [np.inf] * 10
        caution, stride, move, fresh = (1.0 if level is None else 0.25), 0.5, 0.0, True
        is_wide = isinstance(self.basis, Bordered) and len(self.basis.corner) > 100
        settled = 30 * SETTLED if is_wide else SETTLED  # its matrices cost as much as dozens of passes
        for _ in range(MAX_PASSES):
            sums = self.rows.reduce(partial(_sums, self.basis @ theta, cutoff, here.cutoff, fresh))
            cost_before, cost, growth = sums[0] / self.weight
            penalty, push = self.penalised.penalty_at(theta) if self.penalised else (0.0, 0.0)
            cost_before, cost = (each + 6 * penalty / cutoff**2 for each in (cost_before, cost))
            noise = min(8 * self.rounding / cutoff, 0.25)
            if cost_before > here.cost + 1e-14 + noise:
                if assured:
                    return here._replace(converged=here.gradient < CLOSE)  # only rounding can do this
                theta, cutoff, here = here.theta, here.cutoff, here._replace(cost=np.inf)
                caution, fresh = min(1.0, 0.1 + 16 * caution), True
                continue
            pull = self.basis.T @ sums[1] / self.weight - push
            if fresh:
                safe, newton = (restated(gram, self.basis) / self.weight for gram in sums[2:])
                if self.penalised:
                    safe, newton = safe + self.penalised.penalty, newton + self.penalised.penalty
            gradient = float(np.sqrt(abs(pull @ _safe_step(safe, pull)))) / cutoff
            if np.isfinite(here.cost):
                caution /= 4
            step, caution = self._blended_step(safe, newton, pull, caution, cutoff)
            assured = fresh and caution == 1

            if level is not None:
                wanted = (cost - 3 * (pull @ step) / cutoff**2 - level) / max(growth, 1e-12)
                if abs(move) == stride:
                    stride = min(stride * (0.4 if wanted * move < 0 else 1.5), 8.0)
                move = max(float(np.clip(wanted, -stride, stride)), np.log(self.floor / cutoff))
            scaled = level is None or abs(move) <= tolerance**1.5 + noise or abs(cost - level) < 1e-14
            gradients.append(gradient)
            stuck = max(gradient, abs(move)) < CLOSE and min(gradients[-10:]) > 0.99 * min(gradients[:-10])
            done = bool(stuck or (scaled and gradient <= tolerance + noise))
            here = Candidate(theta, cutoff, cost, gradient, done)
            if done:
                break
            theta, cutoff = theta + step, max(cutoff * np.exp(move), self.floor)
            fresh = caution > 0.1 or max(self._length(step, safe) / cutoff, abs(move)) > settled
        return here

    def _blended_step(
        self, safe: Floats, newton: Floats, pull: Floats, caution: float, cutoff: float
    ) -> tuple[Floats, float]:
        """The step with this share of the safe matrix, or more if the blend is not positive definite."""
        while caution < 1 and len(pull):
            blend: Matrix = newton + caution * (safe - newton)
            if isinstance(blend, Bordered):
                blend = self._with_levels_in_reach(blend, safe, pull, cutoff)
            if solve := cholesky_solver(_ridged(blend)):
                return solve(pull), caution
            caution = min(1.0, 0.01 + 2 * caution)
        return _safe_step(safe, pull), 1.0

    def _with_levels_in_reach(self, blend: Bordered, safe: Floats, pull: Floats, cutoff: float) -> Bordered:
        """Among thousands of levels some have no curvature. They step alone, and hold no others back."""
        first = len(blend.levels)
        least = np.abs(pull[:first]) * cast(Bordered, self.basis).levels / (STRIDE * cutoff)
        least = np.minimum(least, safe.diagonal()[:first])
        is_flat = blend.levels <= least
        border = blend.border * ~is_flat[:, None]
        return Bordered.symmetric(np.maximum(blend.levels, least), border, blend.corner)

    def _length(self, step: Floats, safe: Floats) -> float:
        """The root mean square move of the accepted rows, or the largest move of a level."""
        basis: Matrix = self.basis
        length = sqrt(abs(step @ safe @ step))
        if not isinstance(basis, Bordered):
            return length
        return float(np.abs(basis.levels * step[: len(basis.levels)]).max(initial=length))


def _ridged(matrix: Matrix) -> Matrix:
    if isinstance(matrix, Bordered):
        return replace(matrix, levels=matrix.levels + 1e-12, corner=ridged(matrix.corner.copy()))
    return ridged(matrix.copy())


def _safe_step(safe: Matrix, pull: Floats) -> Floats:
    return damped_solver(_ridged(safe))(pull)


def _sums(
    beta: Floats, cutoff: float, last_cutoff: float, matrices: bool, block: Block
) -> tuple[Floats, ...]:
    """The cost at both cutoffs, its fall with log(cutoff), the pull, and the two matrices."""
    r = block.residual(beta)
    t = capped_square(r, cutoff)
    room = 1 - t
    weights = room * room
    cost = _cost(block, t)
    before = cost if last_cutoff == cutoff else _cost(block, capped_square(r, last_cutoff))
    sums = (np.array([before, cost, 6 * block.total(weights * t)]), block.pull(weights * r))
    if not matrices:
        return sums
    safe = block.gram(weights)
    return (*sums, safe, safe - block.gram(4 * t * room))


def _cost(block: Block, t: Floats) -> float:
    return block.total(t * (3 + t * (t - 3)))
