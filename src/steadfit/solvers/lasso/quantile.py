"""A penalised quantile fit as a linear or quadratic program, for the interior point method.

l1·abs(b) is the check function of one more row, whose residual is -2 l1 b, less a term linear in b. Only
a band of rows near a smoothed fit, and a working set of columns, take part. The other rows keep their
slopes. The duals then check every column, and a pass measures the duality gap over every row.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, Ints, typical_size
from steadfit.losses import Quantile
from steadfit.losses.averaged import Averaged
from steadfit.rows import Block, Design
from steadfit.rows.base import one_in
from steadfit.solvers.lasso.admm import approach_wide
from steadfit.solvers.lasso.mean_loss import MeanLoss, Probe, only, residuals
from steadfit.solvers.lasso.newton import descend, is_optimal, rounding, working_set
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.linalg import Solve, damped_solver
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Optimum, Program, check_slopes
from steadfit.solvers.quantile.proof import MAX_CELLS, TOLERANCE

MAX_ROUNDS = 30
MAX_REPEATS = 4
MAX_WORKING = 6000  # columns
FEW_ROWS = 3000  # all of them are the band


@dataclass(eq=False)
class LassoProgram(Program):
    """The rows of a band, then one for each coefficient that has an L1 penalty."""

    design: Design
    w: Floats
    units: Floats  # theta times these is the step, the intercept first
    penalised: Ints  # the entries of theta with an L1 penalty
    charges: Floats  # the one entry in each of their rows
    escape: float  # from this mean residual on, the rows outside the band cannot have kept their signs

    @property
    def rank(self) -> int:
        return len(self.units)

    @property
    def size(self) -> float:
        return sqrt(len(self.y) * self.rank)

    def fitted(self, theta: Floats) -> Floats:
        return np.append(
            self.design.fitted(theta * self.units) * self.w, self.charges * theta[self.penalised]
        )

    def pull(self, values: Floats) -> Floats:
        pull = self.design.pull(values[: len(self.w)] * self.w) * self.units
        pull[self.penalised] += self.charges * values[len(self.w) :]
        return pull

    def normal_solver(self, weights: Floats) -> Solve:
        matrix = self.design.gram(weights[: len(self.w)] * self.w**2)
        matrix *= self.units
        matrix *= self.units[:, None]
        matrix += self.penalty
        matrix[self.penalised, self.penalised] += weights[len(self.w) :] * self.charges**2
        scales = 1 / np.sqrt(matrix.diagonal() + (matrix.diagonal() == 0))  # they grow far apart
        matrix *= scales
        matrix *= scales[:, None]
        solve = damped_solver(matrix, 1e-15)
        return lambda right: scales * solve(scales * right)

    def with_folded(self, pull: Floats, value: float) -> "LassoProgram":
        return replace(self, pushed=self.pushed - pull)

    def has_escaped(self, r: Floats) -> bool:
        return not np.abs(r[: len(self.w)]).sum() <= self.escape * self.w.sum()

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        return Optimum(theta, dual, np.arange(0))


def minimise_quantile(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> tuple[Probe, float | None]:
    """The last point, and its duality gap if that proves it optimal."""
    loss, here = cast(Quantile, mean.loss), _approach(mean, shrinkage, beta)
    doubt = np.minimum(mean.sizes * here.slope / sqrt(mean.n), 0.99 * shrinkage.l1)  # of the smoothed pulls
    watched = replace(shrinkage, l1=shrinkage.l1 - doubt * (mean.n > FEW_ROWS))
    chosen, spread = working_set(mean, watched, here), typical_size(here.residuals)
    share = 1.0 if mean.n <= FEW_ROWS else 4 * sqrt(min(loss.tau, 1 - loss.tau) * len(chosen) / mean.n)
    repeats = 0  # rounds that only polished
    for _ in range(MAX_ROUNDS):
        too_large = not mean.rows.in_memory and share * mean.n * len(chosen) > MAX_CELLS
        if too_large or len(chosen) > MAX_WORKING:
            break
        sizes = np.abs(here.residuals[here.residuals != 0])  # ties on the fit alone may hold nothing in place
        limit = float(np.quantile(sizes, max(share, 0.01))) if share < 0.6 and len(sizes) else np.inf
        # An interior point is hard to find from a fit that passes through most rows.
        is_wide = limit == np.inf and 3 * len(chosen) > mean.n
        origin = here.beta * (shrinkage.l1 == 0) if is_wide and not repeats else here.beta
        there, gap, has_flipped = _solve_band(mean, shrinkage, origin, np.union1d(chosen, [0]), limit)
        objective = there.objective(shrinkage)
        # One wild target must not excuse a large gap.
        is_closed = gap <= TOLERANCE * min(objective, 1e3 * spread) + 4 * rounding(mean, there.beta)
        if is_closed and is_optimal(mean, shrinkage, there):
            return there, gap
        if needs_rows := has_flipped or (limit < np.inf and not is_closed):
            share *= 2 if has_flipped else 4
            if not objective <= here.objective(shrinkage):
                continue
        wanted = np.union1d(chosen, working_set(mean, shrinkage, there))
        repeats = 0 if needs_rows or len(wanted) > len(chosen) else repeats + 1
        if repeats > MAX_REPEATS:
            break
        here, chosen = there, wanted
    return here, None


def _approach(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> Probe:
    """Near the optimum, by a loss with its corner rounded off: on a sample first, if there are many rows."""
    few = mean.on_sample() or mean
    stages = [few, few, mean]
    here = stages[0].probe(beta)
    for stage in stages:
        stage = replace(stage, loss=Averaged(mean.loss, 0.6 * typical_size(here.residuals) or 1.0))
        here = descend(stage, shrinkage, stage.probe(here.beta), 0.4 / sqrt(stage.n), most=10)[0]
        if 3 * np.count_nonzero(here.beta) > mean.n <= MAX_WORKING:
            return approach_wide(mean, shrinkage, beta)
    return here


def _solve_band(
    mean: MeanLoss, shrinkage: Shrinkage, beta: Floats, chosen: Ints, limit: float
) -> tuple[Probe, float, bool]:
    """The optimum, with the duals for slopes; its gap; and whether a row outside the band changed sign."""
    loss, n = cast(Quantile, mean.loss), mean.n
    outside, parts = mean.rows.reduce(partial(_gather, beta, limit, loss.tau))
    band, sizes = Block.join(parts), mean.sizes[chosen]
    w, units = band.weigh(np.full(band.n, n / mean.weight)), (sizes > 0) / (sizes + (sizes == 0))

    # The program sums the check function over rows of mean weight 1, for coefficients of size 1.
    l1, factor = shrinkage.l1[chosen], n / loss.gain
    penalised = np.flatnonzero(l1)
    charges = 2 * factor * (l1 * units)[penalised]
    pushed = (factor * shrinkage.gradient(beta) - outside * (n / mean.weight))[chosen] * units
    pushed[penalised] += (loss.tau - 0.5) * charges
    squares = shrinkage.on(chosen).added_to(np.zeros((len(chosen),) * 2))
    y = np.append(w * residuals(band, beta), -charges * (beta[chosen] * sizes)[penalised])
    design = only(band.design, chosen[1:] - 1)
    program = LassoProgram(y, loss.tau, False, design, w, units, penalised, charges, 5 * limit)
    program.penalty, program.pushed = factor * squares * np.outer(units, units), pushed
    step, dual, _ = interior_point(program, np.zeros(len(chosen)), 1.0 if limit == np.inf else 0.5)

    after = beta.copy()
    after[chosen] += step * units
    # Of a coefficient's size and its dual's distance from the bounds, one is all but zero.
    slack = np.minimum(loss.tau - dual[band.n :], dual[band.n :] - loss.tau + 1)
    is_zero = np.abs(after[chosen] * sizes)[penalised] <= slack * (typical_size(y[: band.n]) or 1.0)
    after[chosen[penalised[is_zero]]] = 0.0

    value, missed, glimpse = mean.rows.reduce(partial(_check, loss, beta, after, limit, mean.stride))
    r, dual = residuals(band, after), dual[: band.n]
    gap = loss.gain * (missed + band.total((check_slopes(r, loss.tau) - dual) * r)) / mean.weight
    descent = loss.gain * (outside + band.pull(dual)) / mean.weight
    slope = loss.gain * sqrt(loss.tau * (1 - loss.tau))
    there = Probe(after, value / mean.weight, descent, slope, 0.0, np.concatenate(glimpse))
    return there, gap, missed > 0 or program.has_escaped(program.residual(step))


def _gather(beta: Floats, limit: float, tau: float, block: Block) -> tuple[Floats, list[Block]]:
    """The pull of the rows outside the band, and the rows inside."""
    r = residuals(block, beta)
    is_outside = np.abs(r) > limit
    return block.pull(check_slopes(r, tau) * is_outside), [block.take(np.flatnonzero(~is_outside))]


def _check(
    loss: Quantile, before: Floats, after: Floats, limit: float, stride: int, block: Block
) -> tuple[float, float, list[Floats]]:
    """The loss, the gap from the rows outside the band that changed sign, and a few residuals."""
    old, new = residuals(block, before), residuals(block, after)
    flipped = (np.abs(old) > limit) & ((old < 0) != (new < 0))
    return (
        block.total(loss.value(new)),
        block.total(np.abs(new) * flipped),
        [new[one_in(stride, block.n)].copy()],
    )
