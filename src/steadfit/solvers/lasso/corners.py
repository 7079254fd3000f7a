"""A penalised loss with corners, as the limit of its average over r ± h. nonsmooth.py has the derivation."""

from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.losses import Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.check import typical_loss
from steadfit.rows import Block
from steadfit.solvers.anchor import GLIMPSE
from steadfit.solvers.lasso.mean_loss import Passed, Probe, residuals
from steadfit.solvers.lasso.newton import descend, newton_target, rounding
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.nonsmooth import AIM, SHRINK
from steadfit.solvers.start import centred

MAX_STAGES = 40


def sharpen(mean: Passed, shrinkage: Shrinkage, beta: Floats) -> tuple[Probe, float]:
    """The best point, and its duality gap as a share of a typical loss."""
    loss, best = mean.loss, mean.probe(beta)
    spread = typical_size(centred(mean.rows.sample(GLIMPSE).y, intercept=True)) or 1.0
    # Within a width that rounding blurs, any point would pass.
    width, least_gap = max(typical_size(best.residuals), 1e-3 * spread, 1e8 * rounding(mean, beta)), np.inf
    for _ in range(MAX_STAGES):
        averaged = replace(mean, loss=Averaged(loss, width))
        here, is_optimal = descend(averaged, shrinkage, averaged.probe(beta))
        if not is_optimal and least_gap == np.inf and width < 1e3 * np.abs(here.residuals).max():
            width *= 1e3  # the minimum may lie as far off as a wild target
            continue
        if not is_optimal:
            break
        by_width, gap = mean.rows.reduce(partial(_narrowing, loss, width, here.beta))
        corner = newton_target(averaged, shrinkage, here, -by_width / mean.weight)
        typical = typical_loss(loss, here.residuals, None) + float(shrinkage.value(here.beta))
        typical = min(typical, 1e3 * spread * here.slope or np.inf)  # wild targets must not excuse a gap
        # No narrower width could be told from rounding.
        is_lost = gap == 0 or width <= 1e3 * rounding(mean, here.beta)
        best, least_gap = here, 0.0 if is_lost else gap / mean.weight / typical
        if least_gap <= AIM:
            corner[(shrinkage.l1 > 0) & (np.abs(corner) * mean.sizes < width)] = 0.0
            end, slack = mean.probe(corner), AIM * typical
            if end.value + shrinkage.value(corner) <= here.value + shrinkage.value(here.beta) + slack:
                best = end
            break
        beta, width = corner + SHRINK * (here.beta - corner), SHRINK * width
    return best, least_gap


def _narrowing(loss: Loss, width: float, beta: Floats, block: Block) -> tuple[Floats, float]:
    """How much pull is lost as the width goes to 0, to first order; and a bound on the duality gap."""
    r = residuals(block, beta)
    low, high, slope = loss.slope(r - width), loss.slope(r + width), Averaged(loss, width).slope(r)
    gap = width * block.total(np.abs(loss.slope(r).clip(low, high) - slope))
    return block.pull((low + high) / 2 - slope), gap
