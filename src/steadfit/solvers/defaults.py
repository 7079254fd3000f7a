"""The exact solver for each loss. Least squares needs none of the others loaded, and so starts sooner."""

from collections.abc import Iterator

from steadfit.core.errors import UsageError
from steadfit.losses import Loss
from steadfit.solvers.base import Solver
from steadfit.solvers.least_squares import LeastSquares


def default_solver(loss: Loss) -> Solver:
    for solver in _defaults():
        if solver.accepts(loss):
            return solver
    raise UsageError(f"No exact solver accepts the loss {loss.name}. Try solver=sf.GridSearch().")


def _defaults() -> Iterator[Solver]:
    """The first that accepts a loss is its default."""
    yield LeastSquares()

    from steadfit.solvers.huber import HuberNewton
    from steadfit.solvers.mm import MM
    from steadfit.solvers.own_loss import OwnLoss
    from steadfit.solvers.quantile import ExactQuantile

    yield from (MM(), HuberNewton(), ExactQuantile(), OwnLoss())
