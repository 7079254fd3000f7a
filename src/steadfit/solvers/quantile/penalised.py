"""Quantile regression with a quadratic penalty: a quadratic program, for dense and grouped rows alike.

The dual d must now balance the penalty's gradient, Z d = P theta, and the gap is still the sum of
rho(r) - d·r. The optimum is no vertex: a stiff curve passes through fewer rows than it has coefficients.
"""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.rows import Block, Design
from steadfit.solvers.linalg import Solve, damped_solver, norm
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.quantile.proof import QuantileSearch, Trial


@dataclass(eq=False)
class PenalisedProgram(Program):
    design: Design
    whitened: Whitened
    w: Floats

    @classmethod
    def of(cls, search: QuantileSearch, block: Block, theta: Floats) -> "PenalisedProgram":
        """For the step from `theta`. Weights are scaled to a mean of 1."""
        whitened = search.whitened
        r, n = block.residual(whitened.basis @ theta), whitened.n
        r[np.abs(r) < EPS * search.spread] = 0.0
        w = block.weigh(np.full(block.n, n / whitened.weight))
        penalty, pushed = whitened.penalty * n, whitened.penalty_at(theta)[1] * n
        return cls(r * w, search.tau, False, block.design, whitened, w, penalty=penalty, pushed=pushed)

    @property
    def rank(self) -> int:
        return self.whitened.rank

    @property
    def size(self) -> float:
        return float(np.sqrt(self.whitened.n * self.rank))

    def fitted(self, theta: Floats) -> Floats:
        return self.design.fitted(self.whitened.basis @ theta) * self.w

    def pull(self, values: Floats) -> Floats:
        return self.design.pull(values * self.w) @ self.whitened.basis

    def normal_solver(self, weights: Floats) -> Solve:
        basis = self.whitened.basis
        return damped_solver(basis.T @ self.design.gram(weights * self.w**2) @ basis + self.penalty)

    def with_folded(self, pull: Floats, value: float) -> "PenalisedProgram":
        """Rows that keep their signs only tilt the penalty."""
        return replace(self, pushed=self.pushed - pull)

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        return Optimum(theta, dual, np.arange(0))

    def gap_at(self, step: Floats, dual: Floats) -> float:
        r, unbalanced = self.residual(step), self.pull(dual) - self.penalty_gradient(step)
        is_feasible = norm(unbalanced) <= 1e-9 * self.size * min(self.tau, 1 - self.tau)
        return float(np.dot(self.slopes(r) - dual, r)) if is_feasible else np.inf


def search_penalised(search: QuantileSearch) -> Trial:
    whitened, theta = search.whitened, search.start
    block = whitened.rows.collect()
    for _ in range(3):  # a further try starts where the last one ended, from smaller residuals
        program = PenalisedProgram.of(search, block, theta)
        step, dual, _ = interior_point(program, 0 * theta)
        theta = theta + step
        objective = program.objective(program.residual(step)) / whitened.n + whitened.penalty_at(theta)[0]
        trial = Trial(theta, objective, min(program.gap_at(step, dual) / whitened.n, objective))
        if search.is_proved(trial):
            break
    return trial
