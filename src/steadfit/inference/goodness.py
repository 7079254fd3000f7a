"""R² and collinearity. Both come from the factor that the fit already has, with no pass over the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import listing
from steadfit.inference.training import check_finite, rank_of
from steadfit.inference.uncertainty import Goodness
from steadfit.solvers import Problem, Solution

PERFECT = 1e-12  # shares of the target's variance left unexplained
ALMOST_PERFECT = 2e-5  # as when a column is the target in other units, rounded


@dataclass(frozen=True, eq=False)
class Collinearity:
    names: tuple[str, ...]
    vif: Floats  # variance inflation factors among the columns kept; infinite for an aliased column
    condition: float  # of the kept columns scaled to unit length, and centred if there is an intercept


def mean_squared_residual(problem: Problem, solution: Solution) -> float:
    """Least squares has measured its own to more digits than the factor gives."""
    measured: float | None = solution.details.get("mean_squared_residual")
    return problem.mean_squared_residual(solution.beta) if measured is None else measured


def goodness(problem: Problem, solution: Solution, names: Sequence[str], target: str) -> Goodness:
    check_finite(solution)
    n, df = problem.moments.n, problem.moments.n - rank_of(problem, solution)
    total, left = float(problem.spread[-1] ** 2), mean_squared_residual(problem, solution)
    share = left / total if total else np.nan
    adjusted = 1 - share * (n - problem.intercept) / df if df > 0 else np.nan
    return Goodness(1 - share, adjusted, float(np.sqrt(left)), _caution(problem, total, df, names, target))


def _caution(problem: Problem, total: float, df: int, names: Sequence[str], target: str) -> str:
    factor = problem.factor
    if total == 0:
        return f"{target} has the same value in every row, so there is nothing to explain."
    if df < 1:
        return "The fit is perfect only because it has as many coefficients as rows."
    if factor.variance > ALMOST_PERFECT * total or len(factor.kept) == 0:
        return ""
    cost_of_leaving_out = (factor.coef / factor.reach) ** 2  # added to the mean squared residual
    needed = cost_of_leaving_out > max(factor.variance * (1 + 25 / df), PERFECT * total)
    columns = [names[j] for j in (factor.kept[needed] if needed.any() else factor.kept)]
    return (
        f"The fit is {'perfect' if factor.variance <= PERFECT * total else 'almost perfect'}: "
        f"{target} is given away by {listing(columns)}. Look for a column that is worked out from {target}, "
        "or for one row far from all the others."
    )


def collinearity(problem: Problem, names: Sequence[str]) -> Collinearity:
    factor = problem.factor
    length = problem.spread[factor.kept]
    vif = np.full(len(names), np.inf)
    vif[factor.kept] = (length * factor.reach) ** 2
    return Collinearity(tuple(names), vif, factor.condition_number(length) if len(length) else 1.0)
