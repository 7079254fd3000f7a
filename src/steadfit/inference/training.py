"""What must hold of a fit and its training data before anything is inferred from them."""

import numpy as np

from steadfit.core.arrays import Ints, Mask
from steadfit.inference.uncertainty import Unavailable
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.tuning.unfactored import Unfactored


def aliased_columns(problem: Problem, solution: Solution) -> list[int]:
    """Those that got no estimate. MM keeps a column that only a wild row makes look collinear."""
    return [j for j in problem.aliased if solution.beta[1 + j] == 0]


def rank_of(problem: Problem, solution: Solution) -> int:
    """The coefficients estimated, the intercept included. Under a penalty, their effective number."""
    if isinstance(problem, Panel):
        return problem.rank
    if isinstance(problem, Unfactored):
        return problem.rank(solution)
    if problem.penalty:
        return round(problem.whitened.freedom) + problem.spent
    estimated = problem.rows.n_columns - len(aliased_columns(problem, solution))
    return estimated + bool(problem.intercept) + problem.spent


def degrees_of_freedom(problem: Problem, solution: Solution) -> int:
    """Of the residuals, for figures that need at least one."""
    df = problem.moments.count - rank_of(problem, solution)
    if df < 1:
        raise Unavailable("There are as many coefficients as rows, so none is left to show the noise.")
    return df


def are_indicators(problem: Problem) -> Mask:
    """For each column, whether it holds only 0 and 1, as its mean and variance tell."""
    mean, variance = problem.moments.mean[:-1], problem.moments.deviation[:-1] ** 2
    return np.abs(mean * (1 - mean) - variance) < 1e-9 * variance


def indicator_columns(problem: Problem) -> Ints:
    """Those that are estimated."""
    return problem.factor.kept[are_indicators(problem)[problem.factor.kept]]


def check_finite(solution: Solution) -> None:
    if not np.isfinite(solution.beta).all():
        raise Unavailable("The fit diverged.")
