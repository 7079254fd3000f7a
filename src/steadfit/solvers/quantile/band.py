"""Two passes over the Rows: one folds all but a band, and one checks the answer against every row."""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.program import DenseProgram, check_slopes, lengths
from steadfit.solvers.quantile.proof import Trial, fold
from steadfit.solvers.quantile.smoothing import solve_program


@dataclass(frozen=True)
class JitteredFit:
    """A trial fit, with a tiny fixed jitter on the rows that lie on it.

    Without the jitter, tied rows would all have to join the band. It only chooses the dual: the
    answer and its gap are computed from the data as it is.
    """

    beta: Floats
    jitter: float

    def residual(self, block: Block) -> Floats:
        r = block.residual(self.beta)
        near = (np.abs(r) < 1e3 * self.jitter).nonzero()[0]
        if len(near):
            r[near] += noise(block.ids[near], self.jitter)
        return r


@dataclass(frozen=True)
class Band:
    """The rows whose residual, over their reach, lies between two limits."""

    metric: Floats
    low: float
    high: float
    rare: float  # rows of greater reach always belong: the sample has too few to say anything about them
    greatest: float  # if finite, no row is thought to reach further, so most rows need only their residual

    def positions(self, block: Block, r: Floats, shrink: float = 1.0) -> Ints:
        near = None
        if self.greatest < np.inf:
            limit = shrink * self.greatest
            near = ((self.low * limit <= r) & (r <= self.high * limit)).nonzero()[0]
            block, r = block.take(near), r[near]
        reach = lengths(block.project(shrink * self.metric).T)
        inside = ((self.low * reach <= r) & (r <= self.high * reach) | (reach > self.rare)).nonzero()[0]
        return inside if near is None else near[inside]


def noise(ids: Ints, jitter: float) -> Floats:
    return jitter * (uniform(ids, seed=1) - 0.5)


def programs(whitened: Whitened, block: Block, tau: float, *targets: Floats) -> list[DenseProgram]:
    """One program for each target. Weights are scaled to a mean of 1, so means divide by `whitened.n`."""
    Z = block.project(whitened.basis).T
    if block.w is None:
        return [DenseProgram(y, tau, False, Z) for y in targets]
    w = block.w * (whitened.n / whitened.weight)
    Z *= w
    return [DenseProgram(y * w, tau, False, Z) for y in targets]


def solve_band(
    whitened: Whitened, theta: Floats, jitter: float, band: Band, tau: float
) -> tuple[Trial, float]:
    """The best plane if the rows outside the band keep their signs, and the objective at `theta`."""
    plane = JitteredFit(whitened.basis @ theta, jitter)

    def gather(block: Block) -> tuple[Floats, float, list[Block]]:
        r = plane.residual(block)
        return fold(block, r, band.positions(block, r), tau)

    pull, value, parts = whitened.rows.reduce(gather)
    rows, scale = Block.join(parts), whitened.n / whitened.weight
    exact, shaken = programs(whitened, rows, tau, rows.residual(plane.beta), plane.residual(rows))
    del parts, rows
    exact = exact.with_folded(scale * pull @ whitened.basis, scale * value)
    shaken = replace(exact, y=np.append(shaken.y, exact.y[-1]))
    found = solve_program(shaken, np.zeros(whitened.rank))
    found.dual[-1] = tau
    step = exact.through(found.basis, found.theta)
    gap = exact.gap(exact.residual(step), found.dual) / whitened.n
    beta = whitened.basis @ (theta + step)

    def check(block: Block) -> tuple[float, float]:
        """The loss, and the gap from folded rows that changed sign. In doubt, a row counts as folded."""
        before, after = plane.residual(block), block.residual(beta)
        at = ((before < 0) != (after < 0)).nonzero()[0]
        flipped, overshoot = block.take(at), np.abs(after[at])
        overshoot[band.positions(flipped, before[at], shrink=1 - 1e-9)] = 0
        return float(np.dot(block.weigh(check_slopes(after, tau)), after)), flipped.total(overshoot)

    objective, missed = (total / whitened.weight for total in whitened.rows.reduce(check))
    return Trial(theta + step, objective, min(gap + missed, objective)), exact.objective(exact.y) / whitened.n
