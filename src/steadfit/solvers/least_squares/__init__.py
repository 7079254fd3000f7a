"""Least squares from the triangular factor, refined only when rounding could show in the answer.

Refinement solves R'R step = X'r with the residual and the gradient both in extended precision, so it
reaches the exact answer for the data as stored, however large the residuals are.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.losses import MSE, Loss
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.least_squares.compensated import add_pairs, squares_and_pull
from steadfit.solvers.problem import Problem

SMALL = 5_000  # cells; below this, refinement is so cheap that we ask for more digits
MAX_REFINEMENTS = 12


@dataclass(frozen=True)
class LeastSquares(Solver):
    def accepts(self, loss: Loss) -> bool:
        return type(loss) is MSE

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        factor, moments = problem.factor, problem.moments
        beta, error, allowed = _direct(problem)
        explained = float(factor.projection @ factor.projection)
        if (error <= allowed).all() and factor.variance >= 1e-4 * explained:  # else the objective cancels
            message = "The normal equations hold to within rounding."
            return Solution(beta, factor.variance / 2, loss, Status.CONVERGED, message)

        mean = moments.mean[factor.kept] * problem.intercept
        contraction = min(100 * EPS * factor.condition**2, 1.0)
        for _ in range(MAX_REFINEMENTS):
            sums = np.add(*problem.rows.reduce(partial(squares_and_pull, beta), add_pairs)) / moments.weight
            level = sums[1] * problem.intercept
            gradient = (sums[2:][factor.kept] - mean * level) @ factor.inverse
            step = np.zeros_like(beta)
            step[1 + factor.kept] = factor.inverse @ gradient
            step[0] = level - mean @ step[1 + factor.kept]
            beta = beta + step
            gain = float(gradient @ gradient + level * level)
            objective = max(sums[0] - gain, 0.0) / 2
            if (np.abs(step) * contraction <= allowed).all():
                message = "The gradient is zero in extended precision."
                return Solution(beta, objective, loss, Status.CONVERGED, message)
        status = Status.CONVERGED if gain <= 1e-10 * sums[0] else Status.STALLED
        message = "The columns are so nearly collinear that the coefficients have few correct digits."
        return Solution(beta, objective, loss, status, message)


def _direct(problem: Problem) -> tuple[Floats, Floats, Floats]:
    """The coefficients from the factor; the likely rounding error of each; and the error that we allow."""
    factor, moments = problem.factor, problem.moments
    mean, spread = moments.mean, moments.deviation
    if not problem.intercept:
        mean, spread = 0 * mean, np.hypot(mean, spread)
    # `reach` is how far each coefficient moves when the fitted values move by one.
    beta, reach = np.zeros((2, len(mean)))
    beta[1:][factor.kept], reach[1:][factor.kept] = factor.inverse @ factor.projection, factor.reach
    beta[0] = mean[-1] - mean[:-1] @ beta[1:]
    size, mean = np.abs(beta), np.abs(mean)
    reach[0] = 1 + mean[:-1] @ reach[1:]
    error = EPS * factor.condition * (spread[-1] + size[1:] @ spread[:-1]) * reach
    error[0] += EPS * (mean[-1] + size[1:] @ mean[:-1])
    # A coefficient near zero is judged against the size at which it would matter.
    digits, matters = (1e-13, 1e-4) if moments.n * len(beta) <= SMALL else (1e-10, 1e-2)
    return beta, error, digits * np.maximum(size, matters * spread[-1] / factor.condition * reach)
