"""The default for a user's own loss: check it, then choose a method by what it turns out to be."""

from dataclasses import dataclass

from steadfit.arrays import Floats
from steadfit.losses import Loss
from steadfit.losses.check import has_corner
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.newton import Newton
from steadfit.solvers.nonsmooth import Smoothing
from steadfit.solvers.problem import Problem


@dataclass(frozen=True)
class OwnLoss(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.smooth or loss.convex

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        if loss.convex and has_corner(loss, typical_residuals(problem)):
            return Smoothing().solve(problem, loss)
        solution = Newton().solve(problem, loss)
        if loss.convex and solution.status is not Status.CONVERGED:
            return Smoothing().solve(problem, loss)
        return solution


def typical_residuals(problem: Problem) -> Floats:
    """Those of least squares, on a sample."""
    frame = problem.frame
    return frame.rows.sample(2000).residual(frame.basis @ frame.least_squares)
