"""R² and collinearity. They come from the fit's factor; only quantiles and transforms take passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.wording import listing
from steadfit.data.encoding import Encoding
from steadfit.inference.geometry import rounding
from steadfit.inference.prediction.units import Units, units
from steadfit.inference.training import check_finite, rank_of
from steadfit.inference.uncertainty import Goodness
from steadfit.rows import Block, Dense
from steadfit.solvers import Problem, Solution, solve
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.tuning.unfactored import Unfactored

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


def goodness(problem: Problem, solution: Solution, encoding: Encoding) -> Goodness:
    check_finite(solution)
    n = problem.moments.count
    df = n - rank_of(problem, solution)
    total, left = float(problem.spread[-1] ** 2), mean_squared_residual(problem, solution)
    share = left / total if total else np.nan
    adjusted = 1 - share * (n - problem.intercept) / df if df > 0 else np.nan
    caution = _caution(problem, total, df, encoding.names, encoding.response)
    found = Goodness(1 - share, adjusted, float(np.sqrt(left)), caution)
    if isinstance(problem, Panel):
        within, blur = problem.demeaned.problem.spread[-1], problem.demeaned.blur[-1]
        found = replace(found, within_r2=float(1 - left / within**2) if within > blur else None)
    return found


def with_passes(found: Goodness, problem: Problem, solution: Solution, encoding: Encoding) -> Goodness:
    """With the figures of a quantile, or of a transformed target."""
    measure = partial(_totals, solution, units(problem, solution, encoding), rounding(problem, solution))
    loss, below, error = (problem.rows.reduce(measure) / problem.moments.weight).tolist()
    if solution.loss.quantile_level:  # as Koenker and Machado (1999) define it
        constant = solve(Problem(problem.rows.map(_without_columns, 0), problem.intercept), solution.loss)
        pseudo_r2 = 1 - loss / constant.objective if constant.objective > 0 else None
        found = replace(found, pseudo_r2=pseudo_r2, share_below=below)
    return replace(found, mae_in_units=error) if encoding.transform else found


def _totals(solution: Solution, to_units: Units, floor: float, block: Block) -> Floats:
    """Of the loss, the rows below the fit, and the absolute errors in the target's units."""
    fitted = block.design.fitted(solution.beta)
    residuals = block.y - fitted
    errors = to_units.transform.inverse(block.y) - to_units(fitted, block.design)
    is_below = (residuals < -floor).astype(np.float64)
    return np.array([block.total(x) for x in (solution.loss.value(residuals), is_below, np.abs(errors))])


def _without_columns(block: Block) -> Block:
    return block._replace(design=Dense(np.empty((block.n, 0))))


def _caution(problem: Problem, total: float, df: int, names: Sequence[str], target: str) -> str:
    if total == 0:
        return f"{target} has the same value in every row, so there is nothing to explain."
    if problem.penalty or isinstance(problem, Unfactored):
        return ""
    factor = problem.factor
    if df < 1:
        return "The fit is perfect only because it has as many coefficients as rows."
    if isinstance(problem, Panel):  # it is no fault that effects explain nearly everything
        total = float(problem.demeaned.problem.spread[-1] ** 2)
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
