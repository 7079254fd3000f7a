"""One file for each method, and the table that picks the default."""

from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.losses import Loss
from steadfit.losses.check import check_loss, is_built_in
from steadfit.solvers.base import History, Solution, Solver, Status
from steadfit.solvers.huber import HuberNewton
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.iterative.sgd import SGD
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.mm import MM
from steadfit.solvers.own_loss import OwnLoss, typical_residuals
from steadfit.solvers.problem import Problem
from steadfit.solvers.quantile import ExactQuantile

__all__ = ["History", "Problem", "Solution", "Solver", "Status", "as_solver", "solve"]

# The first that accepts a loss is its default.
DEFAULTS: tuple[Solver, ...] = (
    MM(),
    LeastSquares(),
    HuberNewton(),
    ExactQuantile(),
    OwnLoss(),
)
# Short names, for `solver="gd"` and the command line.
NAMED: dict[str, type[Solver]] = {"gd": GradientDescent, "sgd": SGD, "grid": GridSearch}


def as_solver(solver: Solver | str | None) -> Solver | None:
    if solver is None or isinstance(solver, Solver):
        return solver
    if isinstance(solver, str) and solver in NAMED:
        return NAMED[solver]()
    raise UsageError(f"Unknown solver {solver!r}. Use one of {', '.join(NAMED)}, or none for the exact fit.")


def solve(problem: Problem, loss: Loss, solver: Solver | None = None) -> Solution:
    if solver is None:
        solver = next((default for default in DEFAULTS if default.accepts(loss)), None)
        if solver is None:
            raise UsageError(f"No exact solver accepts the loss {loss.name}. Try solver=sf.GridSearch().")
    elif not solver.accepts(loss):
        raise UsageError(f"{solver.name} cannot minimise the loss {loss.name}. Leave the solver out.")
    with serial_blas():
        if not is_built_in(loss):
            check_loss(loss, typical_residuals(problem))
        return solver.solve(problem, loss)
