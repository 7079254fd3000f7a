"""Each loss's part in the sandwich: a signed score and a curvature for every row."""

from dataclasses import dataclass
from functools import partial
from math import exp, pi
from statistics import NormalDist
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, typical_size, value_at, weighted_median
from steadfit.inference.axes import AnyAxes, Projected
from steadfit.inference.geometry import count_within, rounding
from steadfit.inference.training import indicator_columns
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import Bisquare, Huber, Loss, Quantile
from steadfit.losses.bisquare import SCALE_TUNING, capped_square
from steadfit.losses.check import has_corner
from steadfit.losses.numerical import rounded, sharpened
from steadfit.rows import Block
from steadfit.rows.base import one_in
from steadfit.solvers import Problem, Solution, Status, solve

DENSEST = 50  # times the typical density: a row beside the point where two fits cross must not decide all
WIDEST = 10  # times the gap that 95% of the rows stay within
SIDES = np.array([-1.0, 1.0])
GLIMPSE = 50_000  # rows from which a secant's step and the widest gap are set


@dataclass(frozen=True)
class Rule:
    """The loss's own slope and curvature. With a `step`, the curvature is a secant across its corners."""

    loss: Loss
    beta: Floats
    rounding: float  # a smaller residual is 0
    step: float = 0.0
    tau: float | None = None  # if the fit is a quantile

    @property
    def side(self) -> float:
        """The share of the rows on the emptier side of the fit."""
        return 0.5 if self.tau is None else min(self.tau, 1 - self.tau)

    def residual(self, block: Block) -> Floats:
        r = block.residual(self.beta)
        return np.where(np.abs(r) > self.rounding, r, 0.0) if self.rounding else r

    def scores(self, block: Block) -> Floats:
        return self.loss.slope(self.residual(block))

    def squares(self, block: Block) -> Floats:
        """The variance of the scores. A quantile's is known in advance, so no row need show it."""
        if self.tau is None:
            return self.scores(block) ** 2
        return np.full(block.n, -self.loss.slope(SIDES).prod())

    def curvature(self, block: Block, rows: Projected | None = None) -> Floats:
        r = self.residual(block)
        return secant(self.loss, r, self.step) if self.step else self.loss.curvature(r)


@dataclass(frozen=True, kw_only=True)
class Density(Rule):
    """For a quantile: the curvature is the density between the fits at the quantiles on either side."""

    mass: float  # the probability between the two neighbouring fits
    gap: Floats  # the difference of their coefficients
    mean_gap: float
    floor: float  # a smaller gap means that the two fits meet

    def curvature(self, block: Block, rows: Projected | None = None) -> Floats:
        gap = block.design.fitted(self.gap)
        return self.mass / np.where(gap > self.floor, gap.clip(self.mean_gap / DENSEST), np.inf)


def own_rule(problem: Problem, solution: Solution, floor: float) -> Rule:
    loss, beta = solution.loss, solution.beta
    if loss.quantile_level is not None:
        return Rule(loss, beta, _on_fit(problem.rows.sample(2000), beta, floor), tau=loss.quantile_level)
    if loss.exact_form == "bisquare":
        _measurable(cast(Bisquare, loss).scale, floor)
    if loss.exact_form == "huber":
        _measurable(cast(Huber, loss).delta, floor)
    if loss.exact_form:
        return Rule(loss, beta, 0.0)
    rows = problem.rows.sample(GLIMPSE)
    r = rows.residual(beta)
    if not has_corner(loss, r):
        return Rule(rounded(loss), beta, 0.0)
    size, loss = typical_size(r), sharpened(loss)
    step = _measurable(_secant_step(r, rows.w) * (rows.n / problem.moments.count) ** 0.2, floor)
    near, far = (loss.slope(SIDES * size * times) for times in (1e-2, 1e2))
    is_quantile = np.allclose(near, far, rtol=1e-4, atol=0) and np.allclose(near, loss.slope(SIDES), 1e-4, 0)
    tau = float(far[1] / (far[1] - far[0])) if is_quantile and far.prod() < 0 else None
    return Rule(loss, beta, _on_fit(rows, beta, floor), step, tau)


def _on_fit(rows: Block, beta: Floats, floor: float) -> float:
    """How far from 0 a solver may leave the residuals of the rows that the fit passes through."""
    largest, spread = float(np.abs(rows.residual(beta)).max()), typical_size(rows.y - rows.y[rows.n // 2])
    return max(16 * floor, 1e-7 * min(largest, spread), 1e-300)


def textbook_rule(problem: Problem, rule: Rule, rank: int) -> Rule:
    """That of R's formulas, which take a quantile's curvature from two more fits."""
    if rule.loss.quantile_level is not None:
        return _density(problem, rule.beta, rule.loss.quantile_level)
    if rule.loss.exact_form == "huber":
        # A delta that holds few more rows than the fit is drawn to makes it a median in all but name.
        within = problem.rows.reduce(partial(count_within, rule.beta, cast(Huber, rule.loss).delta or 0.0))
        if within < min(problem.moments.count // 2, 5 * rank + 20):
            return _density(problem, rule.beta, 0.5)
    return rule


def _measurable(scale: float | None, floor: float) -> float:
    if scale is None or scale <= floor:
        raise Unavailable("Half the rows or more lie exactly on the fit, so the noise has no scale.")
    return scale


def _secant_step(r: Floats, w: Floats | None) -> float:
    return float(2 * weighted_median(np.abs(r), w) * len(r) ** -0.2)


def secant(loss: Loss, r: Floats, step: float) -> Floats:
    return (loss.slope(r + step) - loss.slope(r - step)) / (2 * step)


def pull(loss: Loss, r: Floats, w: Floats, floor: float) -> Floats:
    """slope(r) / mean curvature: what acts on the coefficients as the residual does in least squares."""
    if loss.exact_form == "squared" or len(r) == 0:
        return r
    at = one_in(max(1, len(r) // GLIMPSE), len(r))
    some, mass = r[at], w[at]
    floor = max(4 * floor, 1e-9 * typical_size(some))
    apart = np.abs(some) > floor
    if not loss.smooth and apart.any():  # the fit is drawn to the rows on its corners; new rows are not
        some, mass = some[apart], mass[apart]
    if not (step := _secant_step(some, mass)) > 0:
        return r
    if not loss.smooth:
        # Left out, such a row would fall to one side. They take turns, so that rounding does not choose.
        on_corner = np.abs(r) <= floor
        r = np.where(on_corner, floor * (-1.0) ** on_corner.cumsum(), r)
    curvature = float(np.average(secant(loss, some, step), weights=mass))
    return loss.slope(r) / curvature if 0 < curvature < np.inf else r


def _density(problem: Problem, beta: Floats, tau: float) -> Density:
    """Hall and Sheather's bandwidth, widened while ties in the target leave the two fits the same."""
    normal, room = NormalDist().inv_cdf(tau), min(tau, 1 - tau)
    shape = 1.5 * exp(-normal * normal) / (2 * pi) / (2 * normal * normal + 1)
    h = (NormalDist().inv_cdf(0.975) ** 2 * shape / problem.moments.count) ** (1 / 3)
    # A level's quantile jumps from row to row, each jump worth 1 / its rows. If the band spans only a few,
    # it must span at least two, and its mass is that of the jumps made.
    jump = len(indicator_columns(problem)) / problem.moments.count
    is_coarse, h = 4 * jump > h, max(h, jump)
    while h >= room:
        h /= 2
    while h < room:
        low, high = (solve(problem, Quantile(tau + step)) for step in (-h, h))
        if low.status is not Status.CONVERGED or high.status is not Status.CONVERGED:
            raise Unavailable("The fits at the neighbouring quantiles did not converge.")
        gap, floor = high.beta - low.beta, 16 * (rounding(problem, high) + rounding(problem, low))
        mean_gap = _mean_gap(problem, gap, floor)
        if mean_gap > floor:
            between = partial(_weight_between, low.beta, high.beta, max(floor, 1e-6 * mean_gap))
            mass = problem.rows.reduce(between) / problem.moments.weight if is_coarse else 0.0
            on_fit, floor = floor / 2, max(floor, 1e-8 * mean_gap)
            density = partial(Density, Quantile(tau), beta, on_fit, tau=tau)
            return density(mass=mass or 2 * h, gap=gap, mean_gap=mean_gap, floor=floor)
        h *= 2
    raise Unavailable(f"Too few distinct values lie around the quantile {tau:g} to show its uncertainty.")


def _mean_gap(problem: Problem, gap: Floats, floor: float) -> float:
    """In a small level one of the two fits may pass through a wild target, so the widest gaps are cut."""
    gaps = problem.rows.sample(GLIMPSE).design.fitted(gap)
    gaps = gaps[gaps > floor]
    widest = WIDEST * value_at(gaps, None, 0.95 * len(gaps)) if len(gaps) else np.inf
    return problem.rows.reduce(partial(_total_gap, gap, widest)) / problem.moments.weight


def _total_gap(gap: Floats, widest: float, block: Block) -> float:
    return block.total(block.design.fitted(gap).clip(0, widest))


def _weight_between(low: Floats, high: Floats, floor: float, block: Block) -> float:
    """Of the rows between two fits. A row on one of them counts half."""
    r = np.array([block.residual(low), block.residual(high)])
    sides = np.sign(r) * (np.abs(r) > floor)
    return block.total((sides[0] - sides[1]).clip(0)) / 2


def scale_terms(problem: Problem, solution: Solution, axes: AnyAxes) -> tuple[Floats, Floats] | None:
    """Vectors a and b such that a b' + b a' is what MM's scale, itself estimated, adds to M.

    It matters when the noise is skewed.
    """
    if "s_beta" not in solution.details:
        return None
    unit = problem.moments.count / problem.moments.weight
    each = partial(_scale_sums, cast(Bisquare, solution.loss), solution.beta, solution.details["s_beta"])
    drift, shared, steepness, variance = problem.rows.reduce(partial(each, axes, unit))
    if not steepness > 0:
        return None
    lever = axes.whiten(drift) / steepness
    return lever, variance / 2 * lever - axes.whiten(shared)


def _scale_sums(
    loss: Bisquare, beta: Floats, s_beta: Floats, axes: AnyAxes, unit: float, block: Block
) -> tuple[Floats, Floats, float, float]:
    """The scale s solves mean cost(r0 / s) = 1/2, where r0 are the residuals of the S-estimate."""
    z, w, r = axes.project(block.design).design, block.weigh(np.full(block.n, unit)), block.residual(beta)
    t = capped_square(block.residual(s_beta), SCALE_TUNING * (loss.scale or 0.0))
    cost = 1 - (1 - t) ** 3
    return (
        z.transposed_times(w * loss.curvature(r) * r),
        z.transposed_times(w * w / block.copies * loss.slope(r) * (cost - 0.5)),
        float(np.dot(w, 6 * t * (1 - t) ** 2)),
        float(np.dot(w * w / block.copies, (cost - 0.5) ** 2) + np.dot(w, cost - 0.5)),
    )
