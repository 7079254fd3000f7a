"""The program of rows that are never written out: grouped ones, or any with a quadratic penalty.

With a penalty the dual must balance its gradient, Z d = P theta, and the gap is still the sum of
rho(r) - d·r. The optimum is not moved to a vertex, and may be none: a stiff curve passes through fewer
rows than it has coefficients.
"""

from dataclasses import dataclass, replace
from math import sqrt
from typing import Any

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size
from steadfit.rows import Block, Design
from steadfit.rows.design import restated
from steadfit.solvers.linalg import Solve, damped_solver, norm
from steadfit.solvers.problem import Whitened
from steadfit.solvers.problem.grouped_factor import WELL_CONDITIONED
from steadfit.solvers.quantile.band import Band, IsNear, Plane, solve_in_band, trial_of
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.quantile.proof import QuantileSearch, Trial

WIDE = 200  # columns beside the largest category
SLIGHT = 1e-4  # of a typical residual: how far a penalised fit may move to balance a whole row's dual
PENALISED_GAP = 2e-11  # below this, the weights of the rows on the fit swamp the penalty


@dataclass(eq=False)
class DesignProgram(Program):
    design: Design
    whitened: Whitened
    w: Floats | float
    is_quick: bool  # whether steps skip the whitening of their matrix, which costs much and keeps digits
    last_row: Floats  # the folded row, which would spoil the shape of the Gram matrix if it were in `design`

    @classmethod
    def of(cls, search: QuantileSearch, block: Block, theta: Floats, is_quick: bool) -> "DesignProgram":
        """For the step from `theta`. Weights are scaled to a mean of 1."""
        whitened, n = search.whitened, search.whitened.n
        r = block.residual(whitened.basis @ theta)
        r[np.abs(r) < EPS * search.spread] = 0.0  # rows on the plane must not pass for the typical residual
        w = 1.0 if block.w is None else block.w * (n / whitened.weight)
        program = cls(r * w, search.tau, False, block.design, whitened, w, is_quick, 0 * theta)
        program.aim = search.tolerance / 1000
        if whitened.quadratic:
            program.penalty, program.pushed = whitened.penalty * n, whitened.penalty_at(theta)[1] * n
            program.aim = max(program.aim, PENALISED_GAP)
        return program

    @property
    def rank(self) -> int:
        return self.whitened.rank

    @property
    def size(self) -> float:
        return sqrt(self.whitened.n * self.rank * np.mean(self.w**2))

    def fitted(self, theta: Floats) -> Floats:
        fitted = self.design.fitted(self.whitened.basis @ theta) * self.w
        return np.append(fitted, self.last_row @ theta) if self.folded else fitted

    def pull(self, values: Floats) -> Floats:
        pull: Floats = self.design.pull(values[: len(self.design)] * self.w) @ self.whitened.basis
        return pull + values[-1] * self.last_row if self.folded else pull

    def normal_solver(self, weights: Floats) -> Solve:
        """The folded row enters by the formula of Sherman and Morrison."""
        solve = self._solver(self.design.gram(weights[: len(self.design)] * self.w**2))
        if not self.folded:
            return solve
        direction = solve(self.last_row)
        gain = weights[-1] / (1 + weights[-1] * (self.last_row @ direction))
        return lambda right: solve(right) - gain * (direction @ right) * direction

    def _solver(self, gram: Any) -> Solve:
        whitened, factor = self.whitened, self.whitened.grouped
        if not (self.is_quick and factor):
            hessian = restated(gram, whitened.basis)
            return damped_solver(hessian if self.penalty is None else hessian + self.penalty)
        if factor.penalty:
            return factor.quick_solver(gram + factor.penalty * (whitened.n * whitened.curvature))
        return factor.quick_solver(gram, 4 * EPS)

    def with_folded(self, pull: Floats, value: float) -> "DesignProgram":
        if self.penalty is not None:  # it keeps the step finite, so folded rows need only tilt it
            return replace(self, pushed=self.pushed - pull)
        return replace(self, y=np.append(self.y, value / self.tau), folded=True, last_row=pull / self.tau)

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        """Rounding in the last steps may unbalance the dual. The rows on the fit have room to mend that."""
        if not self.is_feasible(dual, balance := self.penalty_gradient(theta)):
            move = SLIGHT * typical_size(self.y) or 1.0
            room = ((self.tau - dual) * (dual - self.tau + 1)).clip(0) / move
            step = self.normal_solver(room)(self.pull(dual) - balance)
            dual = (dual - room * self.fitted(step)).clip(self.tau - 1, self.tau)
            theta = theta if self.penalty is None else theta + step
        return Optimum(theta, dual, np.arange(0))

    def gap_at(self, theta: Floats, dual: Floats) -> float:
        r, is_feasible = self.residual(theta), self.is_feasible(dual, self.penalty_gradient(theta))
        return float(np.dot(self.slopes(r) - dual, r)) if is_feasible else np.inf


def solve_all(search: QuantileSearch, theta: Floats) -> Trial:
    """A further try starts where the last one ended, from smaller residuals."""
    whitened, block = search.whitened, search.whitened.rows.collect()
    for is_quick in [True] * 2 * _may_be_quick(whitened) + [False] * 3:
        program = DesignProgram.of(search, block, theta, is_quick)
        step, dual, _ = interior_point(program, 0 * theta)
        whole = Band(Plane(theta, whitened.basis @ theta), block, np.zeros(len(whitened.magnitude)), 0.0)
        trial = trial_of(search, whole, step, program.gap_at(step, dual))
        if search.is_proved(trial):
            break
        theta = trial.theta
    return trial


def solve_near(search: QuantileSearch, theta: Floats, is_near: IsNear) -> Trial:
    """From the band of rows that are near `theta`, or if that fails, from all of them."""
    whitened = search.whitened
    scale, start, closeness = whitened.n / whitened.weight, 0 * theta, 0.5

    def solve(band: Band) -> Trial:
        nonlocal start, closeness
        program = DesignProgram.of(search, band.rows, theta, _may_be_quick(whitened))
        if band.value > 0:
            program = program.with_folded(scale * band.pull @ whitened.basis, scale * band.value)
        step, dual, _ = interior_point(program, start, closeness)
        if program.folded:
            dual[-1] = search.tau
        # A further try starts from here, unless the band was far too narrow.
        is_close = norm(step) < search.spread and not program.has_escaped(program.residual(step))
        start, closeness = (step, 1e-3) if is_close else (0 * theta, 0.5)
        return trial_of(search, band, step, program.gap_at(step, dual))

    trial = solve_in_band(search, Plane(theta, whitened.basis @ theta), is_near, solve)
    return trial if search.is_proved(trial) or not search.can_hold(1.0) else solve_all(search, theta)


def _may_be_quick(whitened: Whitened) -> bool:
    if (factor := whitened.grouped) is None:
        return False
    return len(factor.gram.corner) > WIDE if whitened.quadratic else factor.condition <= WELL_CONDITIONED
