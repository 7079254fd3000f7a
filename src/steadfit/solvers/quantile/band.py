"""Solve the band of rows near a plane with the others folded into one, and check that those keep their signs.

While a folded row keeps its sign its loss is linear in the coefficients. One that changes sign adds the size
of its residual to the objective and to the duality gap, and joins the band for another try.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows import ArrayRows, Block
from steadfit.rows.base import uniform
from steadfit.solvers.quantile.program import check_slopes
from steadfit.solvers.quantile.proof import QuantileSearch, Trial

MAX_TRIES = 12

IsNear = Callable[[Block, Floats], Mask]  # given the residuals


class Plane(NamedTuple):
    """A trial fit, with any tiny fixed jitter on the rows that lie on it.

    Without the jitter, tied rows would all have to join the band. It only chooses the dual: the
    answer and its gap are computed from the data as it is.
    """

    theta: Floats
    beta: Floats
    jitter: float = 0.0

    def shaken(self, block: Block, r: Floats) -> Floats:
        """From the residuals as they are."""
        if not self.jitter:
            return r
        r, on = r.copy(), (np.abs(r) < 1e3 * self.jitter).nonzero()[0]
        r[on] += noise(block.ids[on], self.jitter)
        return r

    def slopes(self, block: Block, tau: float) -> Floats:
        return check_slopes(self.shaken(block, block.residual(self.beta)), tau)


def noise(ids: Ints, jitter: float) -> Floats:
    return jitter * (uniform(ids, seed=1) - 0.5)


class Band(NamedTuple):
    plane: Plane
    rows: Block
    pull: Floats  # of the folded rows
    value: float  # their loss at the plane
    own_pull: Floats | float = 0.0  # of `rows`, at the plane

    def folded_loss(self, beta: Floats) -> float:
        return self.value - float(self.pull @ (beta - self.plane.beta))


def solve_in_band(
    search: QuantileSearch,
    plane: Plane,
    is_near: IsNear,
    solve: Callable[[Band], Trial],
    wider: Band | None = None,
    is_safe: Callable[[Floats], bool] = lambda step: False,
) -> Trial:
    """The band is taken from all the rows, or from a `wider` one.

    `solve` counts the folded rows as linear. After a step that `is_safe`, none can have changed sign.
    """
    whitened, tau = search.whitened, search.tau
    rows = ArrayRows.of(wider.rows) if wider else whitened.rows
    pull, value, own_pull, parts, signs = rows.reduce(partial(_fold, plane, tau, is_near, rows.in_memory))
    if wider:
        pull, value = pull + wider.pull, value + wider.folded_loss(plane.beta)
    band = Band(plane, Block.join(parts), pull, value, own_pull)
    del parts
    for _ in range(MAX_TRIES):
        trial = solve(band)
        if is_safe(trial.theta - plane.theta):
            break
        share = band.rows.n / (wider.rows.n if wider else whitened.n)
        beta, ids = whitened.basis @ trial.theta, np.sort(band.rows.ids, kind="stable")
        check = partial(_check, plane, dict(signs), beta, ids, share)
        overshoot, parts = rows.reduce(check)
        missed, flipped = overshoot / whitened.weight, Block.join(parts)
        trial = Trial(trial.theta, trial.objective + missed, trial.gap + missed)
        if search.is_proved(trial) or flipped.n == 0 or not search.can_hold(band.rows.n / whitened.n):
            break
        slopes = plane.slopes(flipped, tau)
        pull, value = flipped.pull(slopes), flipped.total(slopes * flipped.residual(plane.beta))
        joined = Block.join([band.rows, flipped])
        band = Band(plane, joined, band.pull - pull, band.value - value, band.own_pull + pull)
    return trial


def trial_of(search: QuantileSearch, band: Band, step: Floats, gap: float) -> Trial:
    """From the step and the gap of the band's program."""
    whitened, theta = search.whitened, band.plane.theta + step
    beta = whitened.basis @ theta
    r = band.rows.residual(beta)
    loss = band.rows.total(check_slopes(r, search.tau) * r) + band.folded_loss(beta)
    objective = loss / whitened.weight + whitened.penalty_at(theta)[0]
    return Trial(theta, objective, min(gap / whitened.n, objective))  # a dual of 0 gives the second


def _fold(plane: Plane, tau: float, is_near: IsNear, keeps_signs: bool, block: Block) -> tuple[Any, ...]:
    """The pull and the loss of the rows outside the band, the pull and the rows inside, and all signs."""
    r = block.residual(plane.beta)
    shaken = plane.shaken(block, r)
    is_below, inside = shaken < 0, is_near(block, shaken).nonzero()[0]
    slopes = np.subtract(tau, is_below)
    band = block.take(inside)
    own_pull, slopes[inside] = band.pull(slopes[inside]), 0
    signs = [(block.ids[0], is_below)] * keeps_signs
    return block.pull(slopes), float(np.dot(block.weigh(slopes), r)), own_pull, [band], signs


def _check(
    plane: Plane, signs: dict[int, Mask], beta: Floats, band_ids: Ints, share: float, block: Block
) -> tuple[float, list[Block]]:
    """How far folded rows have crossed to the other side of `beta`, and those that did so soonest."""
    was_below = signs[block.ids[0]] if signs else plane.shaken(block, block.residual(plane.beta)) < 0
    after = block.residual(beta)
    at = (was_below != (after < 0)).nonzero()[0]
    ids = block.ids[at]
    at = at[band_ids.searchsorted(ids) == band_ids.searchsorted(ids, "right")]
    flipped, overshoot = block.take(at), np.abs(after[at])
    missed, most = flipped.total(overshoot), int(share * block.n) + 1000
    if flipped.n > most:
        lateness = np.abs(flipped.residual(plane.beta)) / (overshoot + 1e-100)
        flipped = flipped.take(np.sort(lateness.argpartition(most)[:most]))
    return missed, [flipped]
