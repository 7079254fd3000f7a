"""Standard errors for the built-in losses.

With score s and curvature c for each row, the covariance is the sandwich B⁻¹ M B⁻¹, where
B = sum w c z z' and M = sum w² s² z z'. It holds however the noise varies from row to row.

    MSE, Huber   s = slope(r) / (1 - leverage), which for MSE is HC3
    MM           s = slope(r), less a term for the estimated scale (Croux, Dhaene and Hoorelbeke)
    quantiles    s² = tau (1 - tau), and c is the density of the target at its quantile, read from
                 the gap between the fits at tau - h and tau + h (Hendricks and Koenker)

Classical errors give every row the average s² and c. Robust errors do that only for rows whose
category is too small to show its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import serial_blas
from steadfit.inference import scores
from steadfit.inference.geometry import ALONE, Geometry, geometry_of, gram
from steadfit.inference.training import need_freedom, unchanged_problem
from steadfit.inference.uncertainty import Axes, Errors, Unavailable, squared_length
from steadfit.losses import MSE
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.solvers import Problem

FLAT = 1e-6  # a direction with less than this share of the mean curvature has none


@dataclass(frozen=True)
class Dummies:
    """Finds the rows of small categories by their leverage among the 0/1 columns alone."""

    columns: Ints
    mean: Floats
    whiten: Floats

    @classmethod
    def of(cls, problem: Problem) -> "Dummies":
        moments, kept = problem.moments, problem.factor.kept
        mean, variance = moments.mean[kept], moments.deviation[kept] ** 2
        columns = kept[np.abs(mean * (1 - mean) - variance) < 1e-9 * variance]
        values, vectors = np.linalg.eigh(moments.scatter[np.ix_(columns, columns)] / moments.weight)
        spanned = values > 1e-13 * values.max(initial=0)
        return cls(columns, moments.mean[columns], vectors[:, spanned] / np.sqrt(values[spanned]))

    def rarity(self, X: Floats) -> Floats:
        """For one factor: all rows / rows in this row's category - 1."""
        return squared_length(np.dot(X[:, self.columns] - self.mean, self.whiten))


def standard_errors(fit: Fit) -> dict[str, Errors]:
    """Both kinds, since one pass gives both."""
    if not fit.converged:
        raise Unavailable(f"The fit did not converge ({fit.status}).")
    problem = unchanged_problem(fit)
    need_freedom(fit)
    with serial_blas():
        geometry = geometry_of(fit, problem)
        covariances = _covariances(fit, problem, geometry)
    return {kind: _errors(fit, geometry.axes, *found) for kind, found in covariances.items()}


def _covariances(fit: Fit, problem: Problem, geometry: Geometry) -> dict[str, tuple[Floats, str]]:
    """On the axes z, each with the name of its method."""
    n, identity, axes = fit.n_rows, np.eye(fit.rank), geometry.axes
    if fit.rank == 0 or scores.is_perfect(fit, problem, geometry.rounding):
        return dict.fromkeys(("robust", "classical"), (0 * identity, "none, as the fit is perfect"))
    rule = scores.rule_for(fit, problem, geometry.rounding)
    dummies = Dummies.of(problem) if rule.small_category else None
    rarity = dummies.rarity if dummies and len(dummies.columns) else None
    each = partial(_sums, rule, geometry, rarity, n, problem.moments.weight)
    bread, meat, scarce_bread, scarce_meat, totals = problem.rows.reduce(each)
    squares, curvature, curvature_squares, weight_squares = totals / n

    if type(fit.loss) is MSE:
        squares = 2 * fit.objective  # the solver's sum has kept more digits
    if isinstance(rule, scores.Density):
        curvature = rule.typical
        classical = squares * weight_squares / (n * curvature**2)
    elif curvature > 0:
        # Huber's correction for small samples. It is 1 for MSE.
        correction = 1 + fit.rank * (curvature_squares / curvature**2 - 1) / (n - 1)
        squares *= n / fit.df
        classical = squares / n * (correction / curvature) ** 2
    else:
        raise Unavailable("Too few rows lie close to the fit.")

    found = {"classical": (classical * identity, "classical, for noise of one size in every row")}
    bread, meat = bread + curvature * scarce_bread, meat + squares * scarce_meat
    if np.linalg.eigvalsh(bread)[0] > FLAT * n * curvature:
        inverse = np.linalg.inv(bread)
        robust = inverse @ (meat + scores.scale_term(fit, problem, axes)) @ inverse
        if _to_user(axes, robust)[1].diagonal().min() >= 0:  # MM's term for the scale may overshoot
            return found | {"robust": (robust, f"robust to uneven noise ({rule.name})")}
    return found | {"robust": (classical * identity, "classical, as too few rows lie close to the fit")}


def _sums(
    rule: scores.Rule,
    geometry: Geometry,
    rarity: Callable[[Floats], Floats] | None,
    n: int,
    weight: float,
    block: Block,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """B and M; the same with s = c = 1 over the scarce rows, which are left out of those; and totals."""
    z, w = geometry.axes.z(block.X), block.weigh(np.full(block.n, n / weight))
    leverage = geometry.leverage(block, squared_length(z))
    squares, curvature = rule.terms(block)
    totals = np.array([np.dot(w, squares), np.dot(w, curvature), np.dot(w, curvature**2), np.dot(w, w)])

    scarce = leverage > ALONE
    if rarity is not None:
        scarce |= (w * rarity(block.X) * rule.small_category > n) & (leverage > 0)
    few, plain = z[scarce], np.where(scarce, 0.0, w)
    stretch = plain / np.where(scarce, 1.0, 1 - leverage) if rule.leave_one_out else plain
    bread, meat = gram(z, plain * curvature), gram(z, stretch * stretch * squares)
    return bread, meat, gram(few, w[scarce]), gram(few, w[scarce] ** 2), totals


def _to_user(axes: Axes, covariance: Floats) -> tuple[Floats, Floats]:
    """Sizes, and the covariance over their products: in extreme units a squared error would overflow."""
    back = axes.to_user()
    size = np.abs(back).max(axis=1, initial=0)
    back /= np.where(size > 0, size, 1.0)[:, None]
    return size, back @ covariance @ back.T


def _errors(fit: Fit, axes: Axes, covariance: Floats, method: str) -> Errors:
    size, scaled = _to_user(axes, covariance)
    size[size == 0] = np.nan  # not estimated
    stderr = size * np.sqrt(scaled.diagonal())
    stderr.setflags(write=False)
    with np.errstate(over="ignore"):
        return Errors(fit.beta, stderr, fit.df, method, scaled * size * size[:, None])
