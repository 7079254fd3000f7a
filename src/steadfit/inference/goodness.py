"""R² and collinearity. Both come from the factor that the fit already has, with no pass over the data."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.training import known_problem
from steadfit.inference.uncertainty import Goodness, squared_length
from steadfit.losses import MSE
from steadfit.models.linear import Fit
from steadfit.solvers import Problem

PERFECT = 1e-12  # shares of the target's variance left unexplained
ALMOST_PERFECT = 2e-5  # as when a column is the target in other units, rounded


@dataclass(frozen=True, eq=False)
class Collinearity:
    names: tuple[str, ...]
    vif: Floats  # variance inflation factors among the columns kept; infinite for an aliased column
    condition: float  # of the kept columns scaled to unit length, and centred if there is an intercept


def goodness(fit: Fit) -> Goodness:
    problem = known_problem(fit)
    moments = problem.moments
    total = float(moments.deviation[-1] ** 2 + (0 if fit.has_intercept else moments.mean[-1] ** 2))
    left = 2 * fit.objective if type(fit.loss) is MSE else _mean_square(problem, fit.beta)
    share = left / total if total else np.nan
    adjusted = 1 - share * (fit.n_rows - fit.has_intercept) / fit.df if fit.df > 0 else np.nan
    return Goodness(1 - share, adjusted, float(np.sqrt(left)), _caution(fit, problem, total))


def _mean_square(problem: Problem, beta: Floats) -> float:
    """What least squares leaves, plus the squared distance from its predictions to these."""
    factor, mean = problem.factor, problem.moments.mean
    gap = factor.R @ beta[1:][factor.kept] - factor.projection
    bias = beta[0] + beta[1:] @ mean[:-1] - mean[-1] if problem.intercept else 0.0
    with np.errstate(over="ignore"):
        return float(factor.variance + gap @ gap + bias * bias)


def _caution(fit: Fit, problem: Problem, total: float) -> str:
    factor, target = problem.factor, fit.encoding.target
    if total == 0:
        return f"{target} has the same value in every row, so there is nothing to explain."
    if fit.df < 1:
        return "The fit is perfect only because it has as many coefficients as rows."
    if factor.variance > ALMOST_PERFECT * total or len(factor.kept) == 0:
        return ""
    # What leaving out each column would add to the mean squared residual.
    cost = (factor.inverse @ factor.projection) ** 2 / squared_length(factor.inverse)
    needed = cost > max(factor.variance * (1 + 25 / fit.df), PERFECT * total)
    names = [fit.encoding.names[j] for j in (factor.kept[needed] if needed.any() else factor.kept)]
    listed = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
    return (
        f"The fit is {'perfect' if factor.variance <= PERFECT * total else 'almost perfect'}: "
        f"{target} is given away by {listed}. Look for a column that is worked out from {target}, "
        "or for one row far from all the others."
    )


def collinearity(fit: Fit) -> Collinearity:
    factor = known_problem(fit).factor
    length = squared_length(factor.R.T)
    vif = np.full(len(fit.coef), np.inf)
    vif[factor.kept] = length * squared_length(factor.inverse)
    condition = float(np.linalg.cond(factor.R / np.sqrt(length))) if len(length) else 1.0
    return Collinearity(fit.encoding.names, vif, condition)
