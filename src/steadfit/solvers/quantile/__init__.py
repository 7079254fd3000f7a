"""Exact MAE and quantile regression, proved by the duality gap.

Only rows near the fitted plane matter one by one; the others count by their sign alone and fold into
a single row (Portnoy and Koenker, 1997). Each level hands a thinner band to the next:

    passes.py      a sample, and a gradient pass or two, say where the band lies
    band.py        one pass gathers the band; after it is solved, another checks every row
    smoothing.py   Newton steps on a smoothed loss thin that to a few rows for each column
    interior.py    a primal-dual interior point method solves those exactly
    program.py     the linear program, its vertices and its duality gap
    repeats.py     a short cut for tables with few distinct rows
    proof.py       the start, the folding of rows, and the test of a candidate

Rows with levels or sparse columns find their band by grouped.py and windows.py, and solve it as a
grouped_program.py with the same interior point method. penalised.py adds a quadratic penalty.
Both end in unwritten.py.
"""

from dataclasses import dataclass
from typing import cast

from steadfit.losses import Loss, Quantile
from steadfit.solvers.base import Solution, Solver
from steadfit.solvers.problem import Problem
from steadfit.solvers.quantile.passes import minimise_quantile

__all__ = ["ExactQuantile", "minimise_quantile"]


@dataclass(frozen=True)
class ExactQuantile(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.exact_form == "quantile"

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        return minimise_quantile(problem.whitened, cast(Quantile, loss))[1]
