"""One file or folder for each method, and the one way to call them."""

from contextlib import nullcontext

from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.losses import Loss
from steadfit.solvers.base import History, Solution, Solver, Status
from steadfit.solvers.defaults import default_solver
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.problem import Problem
from steadfit.solvers.refit import with_all_digits

__all__ = ["History", "Problem", "Solution", "Solver", "Status", "as_solver", "solve"]


def named_solvers() -> dict[str, type[Solver]]:
    """By their short names, for `solver="gd"` and the command line."""
    from steadfit.solvers.iterative.descent import GradientDescent
    from steadfit.solvers.iterative.grid import GridSearch
    from steadfit.solvers.iterative.sgd import SGD

    return {"gd": GradientDescent, "sgd": SGD, "grid": GridSearch}


def as_solver(solver: Solver | str | None) -> Solver | None:
    if solver is None or isinstance(solver, Solver):
        return solver
    named = named_solvers()
    if isinstance(solver, str) and solver in named:
        return named[solver]()
    raise UsageError(f"Unknown solver {solver!r}. Use one of {', '.join(named)}, or none for the exact fit.")


def solve(problem: Problem, loss: Loss, solver: Solver | None = None) -> Solution:
    method = solver or default_solver(loss)
    if solver and not method.accepts(loss):
        raise UsageError(f"{method.name} cannot minimise the loss {loss.name}. Leave the solver out.")

    def run(problem: Problem) -> Solution:
        if loss.exact_form:
            return method.solve(problem, loss)
        from steadfit.solvers.own_loss import checked

        return method.solve(problem, checked(problem, loss))

    # Setting the threads of BLAS would take a tenth of a tiny fit, and it uses one for that anyway.
    is_tiny = isinstance(method, LeastSquares) and problem.moments.n * problem.rows.n_columns < 2000
    with nullcontext() if is_tiny else serial_blas():
        # A chosen solver's start, ranges and history would mean nothing for another target.
        return with_all_digits(problem, run(problem), refit=None if solver else run)
