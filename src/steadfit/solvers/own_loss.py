"""The default for a user's own loss: check it, then choose a method by what it turns out to be."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import MSE, Loss
from steadfit.losses.check import has_corner, is_least_at_zero
from steadfit.losses.numerical import grain, rounded
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.linalg import damped_solver
from steadfit.solvers.newton import Probe, minimise, on_sample, probe, verdict
from steadfit.solvers.nonsmooth import Smoothing
from steadfit.solvers.problem import Problem, Whitened


@dataclass(frozen=True)
class OwnLoss(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.smooth or loss.convex

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        residuals = typical_residuals(problem)
        if loss.convex and is_least_at_zero(loss) and _is_perfect(problem.whitened, residuals):
            return _perfect(problem, loss)
        if loss.convex and has_corner(loss, residuals):
            return Smoothing().solve(problem, loss)
        solution = _newton(problem.whitened, loss)
        if loss.convex and solution.status is not Status.CONVERGED:
            return Smoothing().solve(problem, loss)
        return solution


def typical_residuals(problem: Problem) -> Floats:
    """Those of least squares, on a sample."""
    whitened = problem.whitened
    return whitened.rows.sample(2000).residual(whitened.basis @ whitened.least_squares)


def _is_perfect(whitened: Whitened, residuals: Floats) -> bool:
    beta, rounding = whitened.basis @ whitened.least_squares, 4 * whitened.rounding(whitened.least_squares)
    return (
        np.abs(residuals).max() <= rounding and whitened.rows.reduce(partial(_largest, beta), max) <= rounding
    )


def _perfect(problem: Problem, loss: Loss) -> Solution:
    beta, least = LeastSquares().solve(problem, MSE()).beta, float(loss.value(np.zeros(1))[0]) + 0.0
    return Solution(beta, least, loss, Status.CONVERGED, "Every row lies on the fit, to within rounding.")


def _largest(beta: Floats, block: Block) -> float:
    return float(np.abs(block.residual(beta)).max())


def _newton(whitened: Whitened, loss: Loss) -> Solution:
    """For a loss that is not convex, the answer is the local minimum reached from least squares."""
    theta, followed, least_gain = whitened.least_squares, rounded(loss), grain(loss.value)

    def look(rows: Whitened, theta: Floats) -> Probe:
        """A gradient is zero if following it would gain less than the formula's own rounding."""
        here = probe(rows, followed, theta)
        lost = least_gain and here.descent @ damped_solver(here.hessian)(here.descent) < least_gain
        return here._replace(descent=0 * theta) if lost else here

    if sample := on_sample(whitened):
        theta = minimise(sample, partial(look, sample), theta)[0].theta
    last, optimal = minimise(whitened, partial(look, whitened), theta)
    return verdict(whitened, last, loss, optimal)
