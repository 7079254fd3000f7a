"""Each built-in loss's part in the sandwich: a squared score and a curvature for every row."""

from dataclasses import dataclass
from functools import partial
from math import exp, pi
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from steadfit.core.arrays import Floats
from steadfit.inference.geometry import count_within, rounding
from steadfit.inference.uncertainty import Axes, Unavailable
from steadfit.losses import MAE, MSE, Huber, Loss, Quantile
from steadfit.losses.bisquare import SCALE_TUNING, Bisquare, reach
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.solvers import Problem, Status, solve

SMALL_CATEGORY = 8  # with fewer rows, a robust loss may be flat at all of them
ROWS_IN_GAP = 3  # a category must put this many between two quantiles to show its own density
DENSEST = 50  # times the typical density: a row beside the point where two fits cross must not decide all


@dataclass(frozen=True)
class Smooth:
    loss: Loss
    beta: Floats
    name: str
    small_category: float = SMALL_CATEGORY
    leave_one_out: bool = True

    def terms(self, block: Block) -> tuple[Floats, Floats]:
        r = block.residual(self.beta)
        return self.loss.slope(r) ** 2, self.loss.curvature(r)


@dataclass(frozen=True)
class Density:
    tau: float
    mass: float  # the probability between the two neighbouring fits
    gap: Floats  # the difference of their coefficients
    mean_gap: float
    floor: float  # a smaller gap means that the two fits meet

    name: ClassVar[str] = "quantile sandwich"
    leave_one_out: ClassVar[bool] = False

    @property
    def typical(self) -> float:
        return self.mass / self.mean_gap

    @property
    def small_category(self) -> float:
        return ROWS_IN_GAP / self.mass

    def terms(self, block: Block) -> tuple[Floats, Floats]:
        gap = np.dot(block.X, self.gap[1:]) + self.gap[0]
        density = self.mass / np.where(gap > self.floor, gap.clip(self.mean_gap / DENSEST), np.inf)
        return np.full(block.n, self.tau * (1 - self.tau)), density


Rule = Smooth | Density


def is_perfect(fit: Fit, problem: Problem, floor: float) -> bool:
    """Whether every residual is mere rounding."""
    if type(fit.loss) is MSE:
        return fit.goodness.rmse <= floor / 2
    hopeful = problem.factor.variance <= 1e-9 * problem.moments.deviation[-1] ** 2 + floor * floor
    return hopeful and problem.rows.reduce(partial(count_within, fit.beta, floor)) == fit.n_rows


def rule_for(fit: Fit, problem: Problem, floor: float) -> Rule:
    loss = fit.loss
    if type(loss) is MSE:
        return Smooth(loss, fit.beta, "HC3", small_category=0)
    if type(loss) is MAE or type(loss) is Quantile:
        return _density(fit, problem, loss.tau)
    if type(loss) is Huber:
        delta = _measurable(loss.delta, floor)
        # A delta that holds few more rows than the fit is drawn to makes it a median in all but name.
        within = problem.rows.reduce(partial(count_within, fit.beta, delta))
        if within < min(fit.n_rows // 2, 5 * fit.rank + 20):
            return _density(fit, problem, 0.5)
        return Smooth(loss, fit.beta, "sandwich")
    if type(loss) is Bisquare:
        _measurable(loss.scale, floor)
        return Smooth(loss, fit.beta, "MM sandwich", leave_one_out=False)
    raise Unavailable(f"They are known for the built-in losses only, not for {loss.name}.")


def _measurable(scale: float | None, floor: float) -> float:
    if scale is None or scale <= floor:
        raise Unavailable("Half the rows or more lie exactly on the fit, so the noise has no scale.")
    return scale


def _density(fit: Fit, problem: Problem, tau: float) -> Density:
    """Hall and Sheather's bandwidth, widened while ties in the target leave the two fits the same."""
    normal, room = float(ndtri(tau)), min(tau, 1 - tau)
    shape = 1.5 * exp(-normal * normal) / (2 * pi) / (2 * normal * normal + 1)
    h = (float(ndtri(0.975)) ** 2 * shape / fit.n_rows) ** (1 / 3)
    while h >= room:
        h /= 2
    while h < room:
        low, high = (solve(problem, Quantile(tau + step)) for step in (-h, h))
        if low.status is not Status.CONVERGED or high.status is not Status.CONVERGED:
            raise Unavailable("The fits at the neighbouring quantiles did not converge.")
        gap, floor = high.beta - low.beta, 16 * rounding(problem, np.abs(high.beta) + np.abs(low.beta))
        mean_gap = problem.rows.reduce(partial(_total_gap, gap)) / problem.moments.weight
        if mean_gap > floor:
            return Density(tau, 2 * h, gap, mean_gap, max(floor, 1e-8 * mean_gap))
        h *= 2
    raise Unavailable(f"Too few distinct values lie around the quantile {tau:g} to show its uncertainty.")


def _total_gap(gap: Floats, block: Block) -> float:
    return block.total((np.dot(block.X, gap[1:]) + gap[0]).clip(0))


def scale_term(fit: Fit, problem: Problem, axes: Axes) -> Floats | float:
    """What the MM estimator's scale, itself estimated, adds to M. It matters when the noise is skewed."""
    if not isinstance(fit.loss, Bisquare) or "s_beta" not in fit.details:
        return 0.0
    n = fit.n_rows
    each = partial(_scale_sums, fit.loss, fit.beta, fit.details["s_beta"], axes, n / problem.moments.weight)
    drift, shared, steepness, variance = problem.rows.reduce(each)
    if not steepness > 0:
        return 0.0
    lever = drift / steepness
    term: Floats = variance * np.outer(lever, lever) - np.outer(lever, shared) - np.outer(shared, lever)
    return term


def _scale_sums(
    loss: Bisquare, beta: Floats, s_beta: Floats, axes: Axes, unit: float, block: Block
) -> tuple[Floats, Floats, float, float]:
    """The scale s solves mean cost(r0 / s) = 1/2, where r0 are the residuals of the S-estimate."""
    z, w, r = axes.z(block.X), block.weigh(np.full(block.n, unit)), block.residual(beta)
    t = reach(block.residual(s_beta), SCALE_TUNING * (loss.scale or 0.0))
    cost = 1 - (1 - t) ** 3
    return (
        np.dot(w * loss.curvature(r) * r, z),
        np.dot(w * w * loss.slope(r) * (cost - 0.5), z),
        float(np.dot(w, 6 * t * (1 - t) ** 2)),
        float(np.dot(w * w, (cost - 0.5) ** 2) + np.dot(w, cost - 0.5)),
    )
