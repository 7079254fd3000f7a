"""Standard errors.

With score s and curvature c for each row, the covariance is the sandwich B⁻¹ M B⁻¹, where
B = sum w c z z' and M = sum w² s² z z'. It holds however the noise varies from row to row.

    MSE, Huber   s = slope(r) / (1 - leverage), which for MSE is HC3; and so for any other loss
    MM           s = slope(r), less a term for the estimated scale (Croux, Dhaene and Hoorelbeke)
    quantiles    s² = tau (1 - tau), and c is the density of the target at its quantile, read from
                 the gap between the fits at tau - h and tau + h (Hendricks and Koenker)

Classical errors give every row the average s² and c. Robust errors do that only for rows whose
category is too small to show its own, or has no curvature at all.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.core.parallel import serial_blas
from steadfit.inference.axes import AnyAxes, GroupedAxes, Projected, squared_length
from steadfit.inference.covariance import Covariance, Restatement, restated
from steadfit.inference.geometry import ALONE, Geometry, count_within, geometry_of
from steadfit.inference.goodness import mean_squared_residual
from steadfit.inference.scores import Density, Rule, rule_for, scale_terms
from steadfit.inference.training import check_finite, check_unchanged, degrees_of_freedom, indicator_columns
from steadfit.inference.uncertainty import ERROR_KINDS, Errors, Unavailable
from steadfit.rows import Block, Design
from steadfit.solvers import Problem, Solution, Status
from steadfit.solvers.linalg import inverse_root

FLAT = 1e-6  # a direction with less than this share of the mean curvature has none
ALONG_FLAT = 0.01  # a row lies along such directions if they hold this share of its squared length

Rarity = Callable[[Design], Floats]


def standard_errors(
    problem: Problem, solution: Solution, restatement: Restatement | None = None
) -> dict[str, Errors]:
    """Both kinds, since one pass gives both."""
    if solution.status is not Status.CONVERGED:
        raise Unavailable(f"The fit did not converge ({solution.status}).")
    check_finite(solution)
    check_unchanged(problem)
    beta, df = restated(solution.beta, restatement), degrees_of_freedom(problem, solution)

    def errors(method: str, covariance: Covariance) -> Errors:
        stderr = covariance.standard_errors()
        stderr.setflags(write=False)
        return Errors(beta, stderr, df, method, covariance)

    with serial_blas():
        geometry = geometry_of(problem, solution)
        back, identity = geometry.axes.to_user().restated(restatement), geometry.axes.identity()
        if len(identity) == 0 or _is_perfect(problem, solution, geometry.rounding):
            none = errors("none, as the fit is perfect", Covariance.of(back, 0 * identity))
            return dict.fromkeys(ERROR_KINDS, none)
        rule = rule_for(problem, solution, len(identity), geometry.rounding)
        variance, sandwich = _covariances(problem, solution, geometry, rule, restatement)
        classical = Covariance.of(back, variance * identity)
        robust = sandwich and errors(f"robust to uneven noise ({rule.name})", sandwich)
        return {
            "robust": robust or errors("classical, as too few rows lie close to the fit", classical),
            "classical": errors("classical, for noise of one size in every row", classical),
        }


def _is_perfect(problem: Problem, solution: Solution, floor: float) -> bool:
    """Whether every residual is mere rounding."""
    if "mean_squared_residual" in solution.details:
        return mean_squared_residual(problem, solution) <= (floor / 2) ** 2
    hopeful = problem.factor.variance <= 1e-9 * problem.moments.deviation[-1] ** 2 + floor * floor
    return hopeful and problem.rows.reduce(partial(count_within, solution.beta, floor)) == problem.moments.n


def _covariances(
    problem: Problem, solution: Solution, geometry: Geometry, rule: Rule, restatement: Restatement | None
) -> tuple[float, Covariance | None]:
    """The classical variance along each axis, and the sandwich unless most rows have no curvature."""
    n, axes = problem.moments.n, geometry.axes
    identity = axes.identity()
    rank, rarity = len(identity), _rarity(problem) if rule.small_category else None
    each = partial(_sums, rule, geometry, rarity, n, problem.moments.weight)
    totals, *grams = problem.rows.reduce(partial(each, None))
    squares, curvature, curvature_squares, weight_squares, _ = totals / n

    if solution.loss.exact_form == "squared" and "mean_squared_residual" in solution.details:
        squares = mean_squared_residual(problem, solution)
    if isinstance(rule, Density):
        curvature = rule.typical
        variance = squares * weight_squares / (n * curvature**2)
    elif curvature > 0:
        # Huber's correction for small samples. It is 1 for MSE.
        correction = 1 + rank * (curvature_squares / curvature**2 - 1) / (n - 1)
        squares *= n / (n - rank)
        variance = squares / n * (correction / curvature) ** 2
    else:
        raise Unavailable("Too few rows lie close to the fit.")

    def pooled(bread: Any, meat: Any, scarce_bread: Any, scarce_meat: Any) -> tuple[Any, Any]:
        return axes.whiten(bread + curvature * scarce_bread), axes.whiten(meat + squares * scarce_meat)

    (bread, meat), least = pooled(*grams), FLAT * n * curvature
    is_curved = inverse_root(bread - least * identity) is not None
    if not is_curved and (root := inverse_root(bread / least + identity)) is not None:
        # This root keeps the flat directions and shrinks all others to nearly nothing.
        totals, *grams = problem.rows.reduce(partial(each, axes.times(root)))
        bread, meat = pooled(*grams)
        is_curved = totals[-1] < n / 2 and inverse_root(bread - least * identity) is not None
    if not is_curved or (root := inverse_root(bread)) is None:
        return variance, None

    # With B⁻¹ = K K', the sandwich is K (K' M K) K', and each factor keeps the shape of B.
    sandwich = Covariance.of(axes.times(root).to_user().restated(restatement), root.T @ meat @ root)
    if terms := scale_terms(problem, solution, axes):
        with_scale = replace(sandwich, pair=(root.T @ terms[0], root.T @ terms[1]))
        if not (with_scale.standard_errors() < 0).any():  # MM's term for the scale may overshoot
            return variance, with_scale
    return variance, sandwich


def _sums(
    rule: Rule,
    geometry: Geometry,
    rarity: Rarity | None,
    n: int,
    weight: float,
    flat_axes: AnyAxes | None,
    block: Block,
) -> tuple[Floats, Any, Any, Any, Any]:
    """Totals; B and M without the scarce rows; and the same over those rows alone, with s = c = 1."""
    rows, w = geometry.axes.project(block.design), block.weigh(np.full(block.n, n / weight))
    leverage = geometry.leverage(block, rows.squared_length)
    scores, curvature = rule.terms(block)
    squares = scores**2 if rule.score_variance is None else np.full(block.n, rule.score_variance)

    is_flat: Mask = np.zeros(block.n, dtype=bool)
    if flat_axes is not None:
        is_flat = flat_axes.project(block.design).squared_length > ALONG_FLAT * rows.squared_length
    scarce = is_flat | (leverage > ALONE)
    if rarity is not None:
        scarce |= (w * rarity(block.design) * rule.small_category > n) & (leverage > 0)
    totals = np.array([np.dot(w, values) for values in (squares, curvature, curvature**2, w, is_flat)])

    plain, at = np.where(scarce, 0.0, w), np.flatnonzero(scarce)
    stretch = plain / np.where(scarce, 1.0, 1 - leverage) if rule.leave_one_out else plain
    bread, meat = rows.gram(plain * curvature), rows.gram(stretch * stretch * squares)
    few = Projected(rows.design.take(at), rows.squared_length[at])
    return totals, bread, meat, few.gram(w[at]), few.gram(w[at] ** 2)


def _rarity(problem: Problem) -> Rarity | None:
    """Finds the rows of small categories by their leverage among the 0/1 columns alone.

    For one category it gives all rows / rows of this row's level - 1.
    """
    moments, columns = problem.moments, indicator_columns(problem)
    if not len(columns):
        return None
    if grouped := problem.grouped:
        axes = GroupedAxes(grouped.grouping, grouped.basis_of(columns), None)
        return lambda design: axes.project(design).squared_length - 1
    scatter = problem.dense_moments.scatter[np.ix_(columns, columns)]
    values, vectors = np.linalg.eigh(scatter / moments.weight)
    spanned = values > 1e-13 * values.max()
    whiten = vectors[:, spanned] / np.sqrt(values[spanned])
    centre = moments.mean[columns]
    return lambda design: squared_length(np.dot(design.select(columns) - centre, whiten))
