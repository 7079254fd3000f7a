"""Least squares from the triangular factor, refined only when rounding could show in the answer.

Refinement solves R'R step = X'r with the residual and the gradient both in extended precision, so it
reaches the exact answer for the data as stored, however large the residuals are.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.losses import Loss
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.least_squares.compensated import add_pairs, squares_and_pull
from steadfit.solvers.linalg import norm
from steadfit.solvers.problem import Problem, Whitened
from steadfit.solvers.problem.grouped_factor import WELL_CONDITIONED

SMALL = 5_000  # cells; below this, refinement is so cheap that we ask for more digits
MAX_REFINEMENTS = 12
CANCELS = 1e-4  # if a smaller share is left unexplained, the factor's figure for it has few digits
NORMAL_EQUATIONS = "The normal equations hold to within rounding."
FEW_DIGITS = "The columns are so nearly collinear that the coefficients have few correct digits."


@dataclass(frozen=True)
class LeastSquares(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.exact_form == "squared"

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        if problem.penalty:
            return _penalised(problem, loss)
        if (quick := problem.iterated) and quick.variance >= CANCELS * problem.spread[-1] ** 2:
            found = quick.beta.copy(), quick.variance, Status.CONVERGED, NORMAL_EQUATIONS
        else:
            found = (
                _in_whitened(problem.whitened, problem.grouped.condition)
                if problem.grouped
                else _dense(problem)
            )
        beta, mean_square, status, message = found
        details = {"mean_squared_residual": mean_square}
        return Solution(beta, mean_square / 2, loss, status, message, details=details)


def _penalised(problem: Problem, loss: Loss) -> Solution:
    problem = problem if problem.curvature == 1 else problem.penalised(problem.penalty)
    beta, total, status, message = _in_whitened(problem.whitened, problem.factor.condition)
    assert problem.penalty
    details = {"mean_squared_residual": max(total - 2 * problem.penalty.value(beta[1:]), 0.0)}
    return Solution(beta, total / 2, loss, status, message, details=details)


def _dense(problem: Problem) -> tuple[Floats, float, Status, str]:
    factor, moments = problem.dense_factor, problem.moments
    beta, error, allowed = _direct(problem)
    if (error <= allowed).all() and factor.variance >= CANCELS * float(factor.projection @ factor.projection):
        return beta, factor.variance, Status.CONVERGED, NORMAL_EQUATIONS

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
        mean_square = max(float(sums[0]) - gain, 0.0)
        if (np.abs(step) * contraction <= allowed).all():
            return beta, mean_square, Status.CONVERGED, "The gradient is zero in extended precision."
    return beta, mean_square, Status.CONVERGED if gain <= 1e-10 * sums[0] else Status.STALLED, FEW_DIGITS


def _in_whitened(whitened: Whitened, condition: float) -> tuple[Floats, float, Status, str]:
    """Nearly collinear columns have been replaced by what is left of them, so plain precision will do."""
    theta, mean_square = whitened.least_squares, whitened.variance
    settled = condition < WELL_CONDITIONED and mean_square >= CANCELS * float(theta @ theta)
    for _ in range(0 if settled else MAX_REFINEMENTS):
        squares, pull = whitened.rows.reduce(partial(_squares_and_pull, whitened.basis @ theta))
        penalty, gradient = whitened.penalty_at(theta)
        step = whitened.mean(pull) - gradient
        theta, mean_square = (
            theta + step,
            max(squares / whitened.weight + 2 * penalty - float(step @ step), 0.0),
        )
        if settled := norm(step) <= 1e-11 * mean_square**0.5 + 16 * whitened.rounding(theta):
            break
    status, message = (Status.CONVERGED, NORMAL_EQUATIONS) if settled else (Status.STALLED, FEW_DIGITS)
    return whitened.to_user(theta), mean_square, status, message


def _squares_and_pull(beta: Floats, block: Block) -> tuple[float, Floats]:
    r = block.residual(beta)
    return block.total(r * r), block.pull(r)


def _direct(problem: Problem) -> tuple[Floats, Floats, Floats]:
    """The coefficients from the factor; the likely rounding error of each; and the error that we allow."""
    factor, moments = problem.dense_factor, problem.moments
    mean, spread = moments.mean * problem.intercept, problem.spread
    # `reach` is how far each coefficient moves when the fitted values move by one.
    beta, reach = np.zeros((2, len(mean)))
    beta[1:][factor.kept], reach[1:][factor.kept] = factor.coef, factor.reach
    beta[0] = mean[-1] - mean[:-1] @ beta[1:]
    size, mean = np.abs(beta), np.abs(mean)
    reach[0] = 1 + mean[:-1] @ reach[1:]
    error = EPS * factor.condition * (spread[-1] + size[1:] @ spread[:-1]) * reach
    error[0] += EPS * (mean[-1] + size[1:] @ mean[:-1])
    # A coefficient near zero is judged against the size at which it would matter.
    digits, matters = (1e-13, 1e-4) if moments.n * len(beta) <= SMALL else (1e-10, 1e-2)
    return beta, error, digits * np.maximum(size, matters * spread[-1] / factor.condition * reach)
