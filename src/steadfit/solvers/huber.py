"""Huber regression, with delta fixed or equal to 1.345 robust scales at the solution."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf, sqrt
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.core.progress import track
from steadfit.losses import MAE, Huber, Loss
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.huber_passes import PER_MEDIAN, Passes, next_delta
from steadfit.solvers.lbfgs import without_hessian
from steadfit.solvers.linalg import norm
from steadfit.solvers.newton import MAX_STEPS, TOLERANCE, Probe, on_sample, verdict
from steadfit.solvers.problem import Problem, Whitened
from steadfit.solvers.quantile import minimise_quantile
from steadfit.solvers.start import in_quantile_units, is_swamped, robust_start

NEAR = 3e-8  # from a gradient this small, the last step lands on the answer without another pass
CLOSE = 1e-3  # after a move this small, in deltas, the next pass keeps the Hessian
GLIMPSE = 20_000  # grouped rows from which the first delta is taken


def _follow_rule(
    passes: Passes, theta: Floats, delta: float, width: float, least: float
) -> tuple[Probe, float, bool]:
    """Move theta and delta together. Returns delta 0 when it collapses: most rows are fitted exactly."""
    whitened = passes.whitened
    low, high, previous = 0.0, inf, inf  # the answer's delta lies between low and high
    lender = None
    negligible = 1e-10 * delta + least
    for _ in track(range(MAX_STEPS), "Huber passes"):
        here, by_delta, window, _ = look = passes.look(theta, delta, width, lender)
        lender, was_lent = None, lender is not None
        assert window
        gradient = norm(here.descent) / delta
        solve = here.solver()
        step, drift = solve(here.descent), solve(by_delta)
        optimal = here.is_optimal(whitened)
        rounding = whitened.rounding(theta)
        if delta <= 8 * rounding + negligible:
            return here, 0.0, False
        if not optimal and (gradient > 0.5 * previous or norm(step) > delta):
            here, optimal = passes.minimise(theta, delta)  # full steps are not safe here
            if not optimal:
                break
            theta, previous = here.theta, inf
            continue
        if not 0 < window.mass < window.rows.weight:
            theta, width, previous = theta + step, 8 * width, inf
            continue

        ruled, proposed = next_delta(whitened, window, step, drift, delta)
        if not window.thinned or width <= TOLERANCE:
            if here.is_optimal(whitened, NEAR) and abs(proposed - delta) <= NEAR * delta + rounding:
                value = here.value + (proposed / delta - 1) * (here.slope_residual - here.slope_squared)
                move = here.step_for(here.descent + (proposed - delta) * by_delta)
                return here._replace(theta=theta + move, value=value), proposed, True
            if optimal:
                low, high = (delta, high) if ruled > delta else (low, delta)
        if optimal and low == 0 and proposed <= 1e-12 * delta:
            return here, 0.0, False
        proposed = max(proposed, min(ruled, delta / 4))
        if not low < proposed < high:
            proposed = (low + high) / 2 if high < inf else 2 * low
        move = step + (proposed - delta) * drift
        change = (norm(move) + abs(proposed - delta)) / delta
        if window.thinned:
            width = min(max(change, 0.5 * TOLERANCE), 0.25 * width)
        elif whitened.n > 3000:
            width = max(change, 200 / whitened.n)
        if change < CLOSE and whitened.n > 20_000 and not (was_lent or whitened.grouped):
            lender = look
        theta, delta, previous = theta + move, proposed, inf if optimal else gradient
    return here, delta, False


def _median_size(block: Block, whitened: Whitened, theta: Floats) -> float:
    return weighted_median(np.abs(block.residual(whitened.basis @ theta)), block.w)


def _weight_within(beta: Floats, limit: float, block: Block) -> float:
    return block.total((np.abs(block.residual(beta)) <= limit).astype(float))


def _glimpse(whitened: Whitened, sample: Whitened | None) -> Block:
    return whitened.rows.sample(GLIMPSE) if whitened.grouped else (sample or whitened).rows.collect()


def _automatic(whitened: Whitened, sample: Whitened | None, loss: Huber) -> Solution:
    passes = Passes(whitened)
    block = _glimpse(whitened, sample)
    start, spread = robust_start(whitened, block)
    # From least squares, as R's rlm goes, unless that is wild: the rule can have several fixed points.
    theta = start if is_swamped(whitened, spread) else whitened.least_squares
    theta = theta if whitened.start is None else whitened.start
    delta = PER_MEDIAN * _median_size(block, whitened, theta)
    # Curves can fit most rows all but exactly, and Newton's steps would chase delta down for ever.
    least = 1e-6 * spread * bool(whitened.quadratic and whitened.quadratic.roots)
    width = inf
    if block.n < whitened.n:
        width = 1.5 * sqrt(whitened.rank / (sample or whitened).n) + 4 / sqrt(block.n)
    if sample and delta > 0:
        last, delta, _ = _follow_rule(Passes(sample, is_sample=True), theta, delta, inf, least)
        theta = last.theta
    optimal = False
    if delta > 0:
        last, delta, optimal = _follow_rule(passes, theta, delta, width, least)
    if not optimal:
        # As delta vanishes the fit tends to that of MAE: the answer if its scale is zero, else a new start.
        theta, median_fit = minimise_quantile(in_quantile_units(whitened, spread), MAE())
        beta, blur = whitened.basis @ theta, 8 * whitened.rounding(theta) + 1e-14 * spread + least
        exact = whitened.rows.reduce(partial(_weight_within, beta, blur))
        delta = PER_MEDIAN * _median_size(block, whitened, theta)
        if exact <= whitened.weight / 2:
            delta = delta if delta > 1e3 * blur else spread
            last, delta, optimal = _follow_rule(passes, theta, delta, width, least)
        if exact > whitened.weight / 2 or delta == 0:
            message = "Most rows are fitted exactly, so the robust scale is 0 and this is the MAE fit."
            message = message if median_fit.status is Status.CONVERGED else median_fit.message
            return Solution(median_fit.beta, 0.0, loss.with_delta(0.0), median_fit.status, message)
    solution = verdict(whitened, last, loss.with_delta(delta), optimal)
    return replace(solution, details={**solution.details, "open_delta": True})


def _fixed(whitened: Whitened, sample: Whitened | None, loss: Huber, delta: float) -> Solution:
    theta = whitened.least_squares if whitened.start is None else whitened.start
    is_spoilt = whitened.start is None and is_swamped(whitened, delta)  # if only in one small level
    if is_spoilt or _median_size(_glimpse(whitened, sample), whitened, theta) > 10 * delta:
        # Newton's steps would crawl from so far beyond delta.
        theta, median_fit = minimise_quantile(whitened.with_penalty_times(1 / delta), MAE())
        if delta <= whitened.rounding(theta):
            return replace(median_fit, loss=loss, objective=delta * median_fit.objective, details={})
    elif sample:
        theta = Passes(sample, is_sample=True).minimise(theta, delta)[0].theta
    last, optimal = Passes(whitened).minimise(theta, delta)
    return verdict(whitened, last, loss, optimal)


@dataclass(frozen=True)
class HuberNewton(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.exact_form == "huber"

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        loss = cast(Huber, loss)
        whitened = problem.whitened
        if solution := without_hessian(whitened, loss):
            return solution
        sample = on_sample(whitened)
        if loss.delta:
            return _fixed(whitened, sample, loss, loss.delta)
        return _automatic(whitened, sample, loss)
