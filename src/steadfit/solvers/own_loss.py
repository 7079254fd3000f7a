"""The default for a user's own loss: check it, then choose a method by what it turns out to be."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.arrays import Floats
from steadfit.losses import MSE, Loss
from steadfit.losses.check import has_corner, is_least_at_zero
from steadfit.losses.numerical import grain, rounded
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.linalg import damped_solver
from steadfit.solvers.newton import Probe, minimise, probe, sample_frame, verdict
from steadfit.solvers.nonsmooth import Smoothing
from steadfit.solvers.problem import Frame, Problem


@dataclass(frozen=True)
class OwnLoss(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.smooth or loss.convex

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        residuals = typical_residuals(problem)
        if loss.convex and is_least_at_zero(loss) and _is_perfect(problem.frame, residuals):
            return _perfect(problem, loss)
        if loss.convex and has_corner(loss, residuals):
            return Smoothing().solve(problem, loss)
        solution = _newton(problem.frame, loss)
        if loss.convex and solution.status is not Status.CONVERGED:
            return Smoothing().solve(problem, loss)
        return solution


def typical_residuals(problem: Problem) -> Floats:
    """Those of least squares, on a sample."""
    frame = problem.frame
    return frame.rows.sample(2000).residual(frame.basis @ frame.least_squares)


def _is_perfect(frame: Frame, residuals: Floats) -> bool:
    beta, rounding = frame.basis @ frame.least_squares, 4 * frame.rounding(frame.least_squares)
    return np.abs(residuals).max() <= rounding and frame.rows.reduce(partial(_largest, beta), max) <= rounding


def _perfect(problem: Problem, loss: Loss) -> Solution:
    beta, least = LeastSquares().solve(problem, MSE()).beta, float(loss.value(np.zeros(1))[0]) + 0.0
    return Solution(beta, least, loss, Status.CONVERGED, "Every row lies on the fit, to within rounding.")


def _largest(beta: Floats, block: Block) -> float:
    return float(np.abs(block.residual(beta)).max())


def _newton(frame: Frame, loss: Loss) -> Solution:
    """For a loss that is not convex, the answer is the local minimum reached from least squares."""
    theta, followed, least_gain = frame.least_squares, rounded(loss), grain(loss.value)

    def look(rows: Frame, theta: Floats) -> Probe:
        """A gradient is zero if following it would gain less than the formula's own rounding."""
        here = probe(rows, followed, theta)
        lost = least_gain and here.descent @ damped_solver(here.hessian)(here.descent) < least_gain
        return here._replace(descent=0 * theta) if lost else here

    if sample := sample_frame(frame):
        theta = minimise(sample, partial(look, sample), theta)[0].theta
    last, optimal = minimise(frame, partial(look, frame), theta)
    return verdict(frame, last, loss, optimal)
