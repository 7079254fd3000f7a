"""Quantile regression with a quadratic penalty: a quadratic program, for dense and grouped rows alike.

The dual d must now balance the penalty's gradient, Z d = P theta, and the gap is still the sum of
rho(r) - d·r. The optimum is no vertex: a stiff curve passes through fewer rows than it has coefficients.
On many rows, Newton steps on a smoothed loss first find the band of rows that lie near it.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size
from steadfit.rows import Block, Design
from steadfit.solvers.damping import damped_hessian
from steadfit.solvers.linalg import Solve, damped_solver, norm
from steadfit.solvers.newton import Probe, minimise
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.grouped import smoothed_sums
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.quantile.proof import QuantileSearch, Trial
from steadfit.solvers.quantile.unwritten import solve_all, solve_near

SAMPLE = 20_000  # rows, from which a window's width is taken
MARGIN = 2.0  # the band over the window
WIDE = 200  # columns beside the largest category
SLIGHT = 1e-4  # of a typical residual: how far the fit may move to balance a whole row's dual


@dataclass(eq=False)
class PenalisedProgram(Program):
    design: Design
    whitened: Whitened
    w: Floats
    is_quick: bool  # whether steps skip the whitening of their matrix, which costs much and keeps digits

    aim = 2e-11  # beyond this, the weights of the rows on the fit swamp the penalty

    @classmethod
    def of(
        cls, search: QuantileSearch, block: Block, theta: Floats, is_quick: bool = False
    ) -> "PenalisedProgram":
        """For the step from `theta`. Weights are scaled to a mean of 1."""
        whitened = search.whitened
        r, n = block.residual(whitened.basis @ theta), whitened.n
        r[np.abs(r) < EPS * search.spread] = 0.0
        w = block.weigh(np.full(block.n, n / whitened.weight))
        penalty, pushed = whitened.penalty * n, whitened.penalty_at(theta)[1] * n
        return cls(
            r * w, search.tau, False, block.design, whitened, w, is_quick, penalty=penalty, pushed=pushed
        )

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
        whitened, gram = self.whitened, self.design.gram(weights * self.w**2)
        if self.is_quick and (factor := whitened.grouped) and factor.penalty:
            return factor.quick_solver(gram + factor.penalty * (whitened.n * whitened.curvature))
        return damped_solver(whitened.basis.T @ gram @ whitened.basis + self.penalty)

    def with_folded(self, pull: Floats, value: float) -> "PenalisedProgram":
        """Rows that keep their signs only tilt the penalty."""
        return replace(self, pushed=self.pushed - pull)

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        """Rounding in the last steps may unbalance the dual. The rows on the fit have room to mend that."""
        if not self.is_feasible(dual, balance := self.penalty_gradient(theta)):
            move = SLIGHT * typical_size(self.y) or 1.0
            room = ((self.tau - dual) * (dual - self.tau + 1)).clip(0) / move
            step = self.normal_solver(room)(self.pull(dual) - balance)
            theta, dual = theta + step, (dual - room * self.fitted(step)).clip(self.tau - 1, self.tau)
        return Optimum(theta, dual, np.arange(0))

    def gap_at(self, theta: Floats, dual: Floats) -> float:
        r, is_feasible = self.residual(theta), self.is_feasible(dual, self.penalty_gradient(theta))
        return float(np.dot(self.slopes(r) - dual, r)) if is_feasible else np.inf


def search_penalised(search: QuantileSearch) -> Trial:
    whitened, theta, tau = search.whitened, search.start, search.tau
    is_wide = whitened.grouped is not None and len(whitened.grouped.gram.corner) > WIDE
    program_of = partial(PenalisedProgram.of, is_quick=is_wide)
    wanted = max(2 * sqrt(whitened.rank / whitened.n), 1000 / whitened.n)  # the share of rows in the window
    if wanted < 0.2 or not search.can_hold(1.0):
        sample, share = whitened.rows.sample(SAMPLE), max(min(tau, 1 - tau), wanted)
        while True:
            sizes = np.abs(sample.residual(whitened.basis @ theta))
            width = max(float(np.quantile(sizes, min(share, 0.5))), 1e-6 * search.spread, 1e-100)
            theta = minimise(whitened, partial(_probe, whitened, tau, width), theta)[0].theta
            if share <= wanted:
                break
            share = max(share / 5, wanted)
        trial = solve_near(search, program_of, theta, lambda _, r: np.abs(r) <= MARGIN * width)
        if search.is_proved(trial) or not search.can_hold(1.0):
            return trial
    trial = solve_all(search, program_of, theta)
    if is_wide and not search.is_proved(trial):
        trial = solve_all(search, PenalisedProgram.of, trial.theta)
    return trial


def _probe(whitened: Whitened, tau: float, width: float, theta: Floats) -> Probe:
    """Of the loss with its corner spread over ± width. A gradient that a few rows balance counts as 0."""
    sums = partial(smoothed_sums, whitened.basis @ theta, tau, lambda _: width)
    pull, gram, by_level, _ = whitened.rows.reduce(sums)
    hessian, square = damped_hessian(whitened, theta, gram, by_level), tau * (1 - tau)
    here = Probe(theta, 0.0, whitened.mean(pull), hessian, square, 10 * width * square**0.5)
    here = here.penalised(whitened)
    is_near = norm(here.descent) <= 0.3 * sqrt(square) * (whitened.rank / whitened.n) ** 0.75
    return here._replace(value=0.0, descent=here.descent * (not is_near))
