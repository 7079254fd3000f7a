"""Where a general search starts, and how it compares two points when a few targets are wild.

One residual of 1e20 leaves no digit of the other rows in a sum of losses, or in least squares. The
search then starts from a quantile fit, and each wild row counts only by how much its loss has risen
since there. The mean of those values, the height, differs from the mean loss by a constant.
"""

from dataclasses import dataclass
from functools import partial
from math import inf, sqrt

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.losses import Loss, Quantile
from steadfit.rows import Block
from steadfit.solvers.problem import Whitened
from steadfit.solvers.start import centred, in_quantile_units, size_near, within_bulk

GLIMPSE = 2000  # rows from which sizes are estimated
WILD = 1e3  # a residual this many times the spread of the targets is wild
CHORD = 1e-4  # a difference of losses over less than this share of the residual is mostly rounding


@dataclass(frozen=True)
class Anchor:
    theta: Floats
    beta: Floats  # the same point, for the blocks of `whitened.rows`
    reach: float = inf  # rows with larger residuals here are wild
    base: float = 0.0  # the mean loss less the height

    def wild_rows(self, block: Block) -> Ints:
        if self.reach == inf:
            return np.arange(0)
        return np.flatnonzero(np.abs(block.residual(self.beta)) > self.reach)

    def ordinary(self, block: Block) -> Block:
        wild = self.wild_rows(block)
        return block.take(np.delete(np.arange(block.n), wild)) if len(wild) else block

    def heights(self, loss: Loss, beta: Floats, block: Block, r: Floats) -> Floats:
        """What each row adds to the height at `beta`, where its residual is `r`."""
        values = loss.value(r)
        if len(wild := self.wild_rows(block)):
            rows, values = block.take(wild), values.astype(np.float64)
            values[wild] = rise(loss, rows.residual(self.beta), rows.design.fitted(self.beta - beta))
        return values


def rise(loss: Loss, r: Floats, move: Floats) -> Floats:
    """rho(r + move) - rho(r) for wild r: the move times the slope of a chord that is long enough."""
    middle = r + move / 2
    half = np.maximum(np.abs(move) / 2, CHORD * np.abs(middle))
    low, high = (middle - half).ravel(), (middle + half).ravel()
    slope = (loss.value(high) - loss.value(low)) / (high - low)
    return move * slope.reshape(move.shape)


def find_anchor(whitened: Whitened, loss: Loss) -> Anchor:
    """Least squares, unless there are wild targets and this loss resists them."""
    plain = Anchor(whitened.least_squares, whitened.basis @ whitened.least_squares)
    if loss.exact_form == "squared":
        return plain
    tau = loss.quantile_level or _tail_quantile(loss, sqrt(whitened.variance))
    glimpse = whitened.rows.sample(GLIMPSE)
    if (spread := _swamped_spread(whitened, glimpse, tau)) is None:
        return plain
    from steadfit.solvers.quantile import minimise_quantile

    theta = minimise_quantile(in_quantile_units(whitened, spread), Quantile(tau))[0]
    beta = whitened.basis @ theta
    reach = WILD * max(spread, float(np.quantile(np.abs(glimpse.residual(beta)), 0.1)))
    here, base, there = whitened.rows.reduce(partial(_totals, loss, beta, reach, plain.beta))
    here += whitened.weight * whitened.penalty_at(theta)[0]
    there += whitened.weight * whitened.penalty_at(plain.theta)[0]
    follows_wild_rows = there < here - 1e-9 * abs(here)
    return plain if follows_wild_rows else Anchor(theta, beta, reach, base / whitened.weight)


def typical_residuals(whitened: Whitened) -> Floats:
    """Residuals of the sizes that a search will meet, from a sample and without a fit."""
    glimpse = whitened.rows.sample(GLIMPSE)
    if _swamped_spread(whitened, glimpse) is None:
        return glimpse.residual(whitened.basis @ whitened.least_squares)
    return np.append(centred(glimpse.y, whitened.has_intercept), sqrt(whitened.variance))


def _tail_quantile(loss: Loss, size: float) -> float:
    """The quantile loss that this one resembles from as far off as `size`."""
    with np.errstate(all="ignore"):
        below, above = loss.value(np.array([-size, size])) - loss.value(np.zeros(1))
        tau = float(above / (below + above))
    return tau if 0.01 <= tau <= 0.99 else 0.5


def _swamped_spread(whitened: Whitened, glimpse: Block, tau: float = 0.5) -> float | None:
    """The spread of the targets near their quantile `tau`, if the residuals of least squares dwarf it."""
    r = centred(glimpse.y, whitened.has_intercept, tau, glimpse.w)
    nearly_constant = 10 * np.count_nonzero(r) < glimpse.n  # then the few that differ may all be wild
    spread = 0.0 if nearly_constant else within_bulk(size_near(r, tau), glimpse.y, whitened.has_intercept)
    return spread if sqrt(whitened.variance) > 100 * spread else None


def _totals(loss: Loss, beta: Floats, reach: float, other: Floats, block: Block) -> Floats:
    """The loss at `beta`, the wild rows' part of it, and the loss at `other`."""
    with np.errstate(all="ignore"):
        r = block.residual(beta)
        values = loss.value(r)
        parts = values, values * (np.abs(r) > reach), loss.value(block.residual(other))
        return np.array([block.total(part) for part in parts])
