"""One file for each method, and the table that picks the default."""

from steadfit.errors import UsageError
from steadfit.losses import Loss
from steadfit.losses.check import check_loss, is_built_in
from steadfit.parallel import serial_blas
from steadfit.solvers.base import History, Solution, Solver, Status
from steadfit.solvers.huber import HuberNewton
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.mm import MM
from steadfit.solvers.own_loss import OwnLoss, typical_residuals
from steadfit.solvers.problem import Problem
from steadfit.solvers.quantile import ExactQuantile

__all__ = ["History", "Problem", "Solution", "Solver", "Status", "default_solver", "solve"]

# The first that accepts a loss is its default.
DEFAULTS: tuple[Solver, ...] = (
    MM(),
    LeastSquares(),
    HuberNewton(),
    ExactQuantile(),
    OwnLoss(),
)


def default_solver(loss: Loss) -> Solver:
    for solver in DEFAULTS:
        if solver.accepts(loss):
            return solver
    raise UsageError(f"No exact solver accepts the loss {loss.name}. Try solver=sf.GridSearch().")


def solve(problem: Problem, loss: Loss, solver: Solver | None = None) -> Solution:
    if solver is None:
        solver = default_solver(loss)
    elif not isinstance(solver, Solver):
        raise UsageError(f"solver must be None or a solver such as sf.GradientDescent(), not {solver!r}.")
    elif not solver.accepts(loss):
        raise UsageError(f"{solver.name} cannot minimise the loss {loss.name}. Leave the solver out.")
    with serial_blas():
        if not is_built_in(loss):
            check_loss(loss, typical_residuals(problem))
        return solver.solve(problem, loss)
