"""The linear program of grouped rows, which are never written out. Its optimum is not moved to a vertex."""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.core.caching import once
from steadfit.rows import Block, Design
from steadfit.rows.design import Bordered
from steadfit.solvers.linalg import Solve
from steadfit.solvers.problem.grouped_factor import GroupedFactor
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.quantile.proof import QuantileSearch


@dataclass(eq=False)
class GroupedProgram(Program):
    design: Design
    factor: GroupedFactor
    w: Floats | float
    last_row: Floats  # the folded row, which would spoil the shape of the Gram matrix if it were in `design`

    @classmethod
    def of(cls, search: QuantileSearch, block: Block, theta: Floats) -> "GroupedProgram":
        """For the step from `theta`. Weights are scaled to a mean of 1."""
        whitened, r = search.whitened, block.residual(search.whitened.basis @ theta)
        r[np.abs(r) < EPS * search.spread] = 0.0  # rows on the plane must not pass for the typical residual
        w = 1.0 if block.w is None else block.w * (whitened.n / whitened.weight)
        assert whitened.grouped
        return cls(r * w, search.tau, False, block.design, whitened.grouped, w, np.zeros(whitened.rank))

    @property
    def rank(self) -> int:
        return len(self.last_row)

    @property
    def size(self) -> float:
        return self._size

    @once
    def _size(self) -> float:
        gram = self.factor.basis.T @ self._gram(1.0) @ self.factor.basis
        return float(np.sqrt(gram.diagonal().sum() + self.last_row @ self.last_row))

    def fitted(self, theta: Floats) -> Floats:
        fitted = self.design.fitted(self.factor.basis @ theta) * self.w
        return np.append(fitted, self.last_row @ theta) if self.folded else fitted

    def pull(self, values: Floats) -> Floats:
        pull: Floats = self.design.pull(values[: len(self.design)] * self.w) @ self.factor.basis
        return pull + float(values[-1]) * self.last_row

    def normal_solver(self, weights: Floats) -> Solve:
        """The folded row enters by the formula of Sherman and Morrison."""
        solve = self.factor.whitened_solver(self._gram(weights[: len(self.design)]))
        if not self.folded:
            return solve
        direction = solve(self.last_row)
        gain = weights[-1] / (1 + weights[-1] * (self.last_row @ direction))
        return lambda right: solve(right) - gain * (direction @ right) * direction

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        """Rounding in the last steps may unbalance the dual. The rows on the plane have room to mend that."""
        if not self.is_feasible(dual):
            room = ((self.tau - dual) * (dual - self.tau + 1)).clip(0)
            step = self.normal_solver(room)(self.pull(dual))
            dual = (dual - room * self.fitted(step)).clip(self.tau - 1, self.tau)
        return Optimum(theta, dual, np.arange(0))

    def with_folded(self, pull: Floats, value: float) -> "GroupedProgram":
        return replace(self, y=np.append(self.y, value / self.tau), folded=True, last_row=pull / self.tau)

    def _gram(self, weights: Floats | float) -> Bordered:
        gram: Bordered = self.design.gram(np.ones(len(self.design)) * weights * self.w**2)
        return gram
