"""Least squares from the triangular factor, refined only when rounding could show in the answer.

Refinement solves R'R step = X'r with the residual and the gradient both in extended precision, so it
reaches the exact answer for the data as stored, however large the residuals are.
"""

from dataclasses import dataclass
from functools import partial
from operator import le, mul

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
    beta, is_accurate, allowed = _direct(problem)
    if is_accurate and factor.variance >= CANCELS * float(factor.projection @ factor.projection):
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
    if sums[0] <= (1e-12 * problem.spread[-1]) ** 2:  # a perfect fit leaves only rounding to chase
        return beta, mean_square, Status.CONVERGED, NORMAL_EQUATIONS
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


def _direct(problem: Problem) -> tuple[Floats, bool, list[float]]:
    """The coefficients from the factor, whether their likely rounding errors are allowed, and what is.

    This is much of a small fit's time, and on a few numbers lists are quicker.
    """
    factor, moments = problem.dense_factor, problem.moments
    coef, reach = factor.coef, factor.reach  # how far each moves when the fitted values move by one
    if problem.aliased:
        coef, reach = np.zeros((2, problem.rows.n_columns))
        coef[factor.kept], reach[factor.kept] = factor.coef, factor.reach
    slopes, reaches = coef.tolist(), reach.tolist()
    *spreads, target_spread = problem.spread.tolist()
    *means, target_mean = moments.mean.tolist() if problem.intercept else [0.0] * (len(slopes) + 1)
    beta = [target_mean - sum(map(mul, means, slopes)), *slopes]
    reaches = [1 + _sum_of_sizes(means, reaches), *reaches]

    blur = EPS * factor.condition * (target_spread + _sum_of_sizes(slopes, spreads))
    errors = [blur * each for each in reaches]
    errors[0] += EPS * (abs(target_mean) + _sum_of_sizes(slopes, means))
    # A coefficient near zero is judged against the size at which it would matter.
    digits, matters = (1e-13, 1e-4) if moments.n * len(beta) <= SMALL else (1e-10, 1e-2)
    least = matters * target_spread / factor.condition
    allowed = [digits * max(abs(b), least * each) for b, each in zip(beta, reaches, strict=True)]
    return np.array(beta), all(map(le, errors, allowed)), allowed


def _sum_of_sizes(left: list[float], right: list[float]) -> float:
    return float(sum(map(abs, map(mul, left, right))))
