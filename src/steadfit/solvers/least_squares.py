"""Exact least squares."""

from dataclasses import dataclass

from steadfit.losses import MSE, Loss
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.problem import Problem


@dataclass(frozen=True)
class LeastSquares(Solver):
    def accepts(self, loss: Loss) -> bool:
        return type(loss) is MSE

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        frame = problem.frame
        beta = frame.to_user(frame.basis @ frame.least_squares)
        return Solution(beta, frame.variance / 2, loss, Status.CONVERGED, "")
