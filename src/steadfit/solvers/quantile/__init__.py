"""Exact MAE and quantile regression, proved by the duality gap.

Only rows near the fitted plane matter one by one; the others count by their sign alone and fold into
a single row (Portnoy and Koenker, 1997).

    proof.py       the start, and the test of a candidate
    band.py        one pass gathers a band; after it is solved, another checks the folded rows
    program.py     the linear program, its vertices and its duality gap
    interior.py    a primal-dual interior point method solves it

Where the band lies is found in one of three ways:

    dense.py       from a sample. smoothing.py thins the band to a few rows for each column
    grouped.py     with levels or sparse columns: from the histograms of windows.py
    penalised.py   with a quadratic penalty: from Newton steps on a smoothed loss

The last two never write their rows out, and solve a design_program.py.
"""

from dataclasses import dataclass
from typing import cast

from steadfit.core.arrays import Floats
from steadfit.losses import Loss, Quantile
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.problem import Problem, Whitened
from steadfit.solvers.quantile.dense import search_dense
from steadfit.solvers.quantile.grouped import search_grouped
from steadfit.solvers.quantile.penalised import search_penalised
from steadfit.solvers.quantile.proof import TOLERANCE, QuantileSearch

__all__ = ["ExactQuantile", "minimise_quantile"]


@dataclass(frozen=True)
class ExactQuantile(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.exact_form == "quantile"

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        return problem.in_whitened(lambda whitened: minimise_quantile(whitened, cast(Quantile, loss))[1])


def minimise_quantile(
    whitened: Whitened, loss: Quantile, tolerance: float = TOLERANCE
) -> tuple[Floats, Solution]:
    """The optimum's theta, and the solution."""
    search = QuantileSearch(whitened.with_penalty_times(1 / loss.gain), loss.tau, tolerance)
    method = search_penalised if whitened.quadratic else search_grouped if whitened.grouped else search_dense
    trial = method(search)

    objective, gap = loss.gain * max(trial.objective, 0.0), loss.gain * max(trial.gap, 0.0)
    status, message = Status.CONVERGED, f"The duality gap is {gap:.1g}: this is the exact optimum."
    if not search.is_proved(trial):
        status, message = Status.STALLED, f"The optimum could not be proved: the duality gap is {gap:.2g}."
    beta = whitened.to_user(trial.theta)
    return trial.theta, Solution(beta, objective, loss, status, message, details={"duality_gap": gap})
