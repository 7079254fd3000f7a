"""The method for each kind of loss, and the search for a scale that the loss leaves open."""

from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints, typical_size, value_at
from steadfit.losses import Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.check import has_corner, typical_loss
from steadfit.losses.numerical import rounded, sharpened
from steadfit.rows import Block, Dense
from steadfit.solvers.anchor import GLIMPSE, WILD, Anchor
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.columns import Columns
from steadfit.solvers.lasso import sums
from steadfit.solvers.lasso.mean_loss import MeanLoss, Probe, residuals
from steadfit.solvers.lasso.newton import descend, newton_target, rounding
from steadfit.solvers.lasso.quantile import minimise_quantile
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.nonsmooth import AIM, TOLERANCE, Stage, above_last, follow, narrowing, share_of
from steadfit.solvers.start import centred

BALANCED = "The penalty balances the gradient of every coefficient to within rounding."
UNPROVED = "No minimum could be certified. Look for wild values, or try a stronger penalty."
MAX_SCALES = 60


def solve_lasso(columns: Columns, loss: Loss, shrinkage: Shrinkage, start: Floats | None = None) -> Solution:
    """The objective includes the penalty."""
    beta = np.zeros(len(columns.sizes)) if start is None else columns.from_user(start)
    if loss.exact_form == "squared" and columns.suit_gram:
        means = _mean_products(columns)
        beta, is_optimal = sums.minimise(means, shrinkage, beta)
        value = float(sums.mean_losses(means, beta))
        if is_optimal and value > 1e-5 * means[-1, -1]:  # else the sums have cancelled
            objective = value + shrinkage.value(beta)
            return Solution(columns.to_user(beta), objective, loss, Status.CONVERGED, BALANCED)
    elif loss.exact_form != "squared" and start is None:
        beta = columns.flat_fit(columns.rows.sample(GLIMPSE // 10))
    n_stored, stride = columns.example.design.n_stored, 1 + columns.n // GLIMPSE
    mean = MeanLoss(columns.rows, loss, columns.n, columns.weight, columns.sizes, n_stored, stride)
    if loss.exact_form not in ("squared", "quantile") and (few := mean.on_sample()):
        beta = _any_loss(few, shrinkage, beta)[1].beta
    loss, end, evidence = _any_loss(mean, shrinkage, beta)
    status = Status.CONVERGED if evidence else Status.STALLED
    return Solution(columns.to_user(end.beta), end.objective(shrinkage), loss, status, evidence or UNPROVED)


def _mean_products(columns: Columns) -> Floats:
    if isinstance(columns.example.design, Dense):
        products = sums.products_from(columns.problem.dense_moments, columns.shift)
    else:
        products = columns.rows.reduce(sums.products_of)
    return sums.as_means(products, columns.problem.intercept)


def _any_loss(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> tuple[Loss, Probe, str]:
    if mean.loss.has_open_scale:
        return _with_own_scale(mean, shrinkage, beta)
    return mean.loss, *_convex(mean, shrinkage, beta)


def _convex(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> tuple[Probe, str]:
    """The last point and the evidence that it is optimal, which is empty if there is none."""
    loss = mean.loss
    if loss.exact_form == "quantile":
        end, proved = minimise_quantile(mean, shrinkage, beta)
        if proved is not None:
            return end, f"The duality gap is {abs(proved):.1g}: this is the exact optimum."
        beta = end.beta
    elif loss.smooth if loss.exact_form else not has_corner(loss, mean.probe(beta).residuals):
        smooth = replace(mean, loss=rounded(loss))
        end, is_optimal = descend(smooth, shrinkage, smooth.probe(beta))
        if is_optimal:
            return end, BALANCED
    return _by_smoothing(replace(mean, loss=sharpened(loss)), shrinkage, beta)


def _by_smoothing(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> tuple[Probe, str]:
    """A loss with corners as a series of smooth ones: see nonsmooth.py."""
    spread = typical_size(centred(mean.rows.sample(GLIMPSE).y, intercept=True)) or 1.0

    def typical(at: Probe) -> float:
        """Of the objective. Wild targets must not excuse a gap."""
        size = typical_loss(mean.loss, at.residuals, None) + shrinkage.value(at.beta)
        return min(size, 10 * spread * at.slope or np.inf)

    def minimise_at(beta: Floats, width: float) -> Stage:
        averaged = replace(mean, loss=Averaged(mean.loss, width))
        here, is_optimal = descend(averaged, shrinkage, averaged.probe(beta))
        gained, gap = mean.rows.reduce(partial(narrowing, mean.loss, width, here.beta))
        corner = newton_target(averaged, shrinkage, here, gained / mean.weight)
        gap = share_of(gap / mean.weight, typical(here))
        return Stage(here.beta, width, is_optimal, corner, gap, rounding(mean, here.beta))

    start = mean.probe(beta)
    if not (stages := follow(minimise_at, beta, max(typical_size(start.residuals), 1e-3 * spread), AIM)):
        return start, ""
    last = stages[-1]
    is_zero = (shrinkage.l1 > 0) & (np.abs(last.corner) * mean.sizes < 1e3 * last.width)
    end, corner = mean.probe(last.point), np.where(is_zero, 0.0, last.corner)
    anchor = Anchor(end.beta, end.beta, WILD * spread)
    above = mean.rows.reduce(partial(above_last, mean.loss, anchor, [corner, end.beta]))[0][0] / mean.weight
    above += shrinkage.value(corner) - shrinkage.value(end.beta)
    if above <= AIM * typical(end) + last.rounding * end.slope:
        end = mean.probe(corner)
    return end, f"The duality gap is at most {last.gap:.2g} of a typical loss." * (last.gap <= TOLERANCE)


def _with_own_scale(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> tuple[Loss, Probe, str]:
    """The fit whose loss has the scale of its own residuals, by the secant method within a bracket."""
    first = typical_size(residuals(mean.rows.sample(GLIMPSE), beta)) / GAUSSIAN_MAD or 1.0
    scale, low, high, last = first, 0.0, np.inf, None
    for _ in range(MAX_SCALES):
        loss = mean.loss.with_noise_scale(scale)
        end, evidence = _convex(replace(mean, loss=loss), shrinkage, beta)
        beta, excess = end.beta, _median_size(mean, end) / GAUSSIAN_MAD - scale
        low, high = (scale, high) if excess > 0 else (low, scale)
        # Nearly collinear columns leave residuals with fewer digits than the bracket gets.
        is_found = min(abs(excess), high - low) <= 1e-8 * scale + 100 * rounding(mean, beta)
        if is_found or scale < 1e-12 * first:  # it shrinks to nothing if most rows lie on the fit
            return loss, end, evidence
        secant = (last[0] - scale) / (excess - last[1]) if last and excess != last[1] else 1.0
        last, scale = (scale, excess), max(scale + (secant if secant > 0 else 2.0) * excess, scale / 30)
        scale = scale if low < scale < high else (low + high) / 2
    return loss, end, ""


def _median_size(mean: MeanLoss, at: Probe) -> float:
    """Of all the residuals. One pass finds the bin that it is in, and another gathers that and the next."""
    edges = np.unique(np.abs(at.residuals))[::16]

    def binned(block: Block) -> tuple[Floats, Ints]:
        sizes = np.abs(residuals(block, at.beta))
        return sizes, edges.searchsorted(sizes)

    def gather(first: int, last: int, block: Block) -> list[Floats]:
        sizes, bins = binned(block)
        return [np.array([sizes, block.weigh(np.ones(block.n))])[:, (first <= bins) & (bins <= last)]]

    masses = mean.rows.reduce(lambda block: np.bincount(binned(block)[1], block.w, len(edges) + 1))
    first, last = masses.cumsum().searchsorted(mean.weight * np.array([0.5 - 1e-9, 0.5 + 1e-9]))
    sizes, weights = np.hstack(mean.rows.reduce(partial(gather, first, last)))
    return value_at(sizes, weights, mean.weight / 2 - masses[:first].sum())
