"""The exact solver for each loss."""

from steadfit.core.errors import UsageError
from steadfit.losses import Loss
from steadfit.solvers.base import Solver
from steadfit.solvers.huber import HuberNewton
from steadfit.solvers.least_squares import LeastSquares
from steadfit.solvers.mm import MM
from steadfit.solvers.own_loss import OwnLoss
from steadfit.solvers.quantile import ExactQuantile

# The first that accepts a loss is its default.
DEFAULTS: tuple[Solver, ...] = (MM(), LeastSquares(), HuberNewton(), ExactQuantile(), OwnLoss())


def default_solver(loss: Loss) -> Solver:
    for solver in DEFAULTS:
        if solver.accepts(loss):
            return solver
    raise UsageError(f"No exact solver accepts the loss {loss.name}. Try solver=sf.GridSearch().")
