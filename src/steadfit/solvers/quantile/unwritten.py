"""The exact last stage for programs that never write their rows out: all the rows, or a band of them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows import Block
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Program, check_slopes
from steadfit.solvers.quantile.proof import QuantileSearch, Trial, fold

MAX_TRIES = 12

ProgramOf = Callable[[QuantileSearch, Block, Floats], Program]  # for the step from theta
IsNear = Callable[[Block, Floats], Mask]  # given the residuals


def solve_all(search: QuantileSearch, program_of: ProgramOf, theta: Floats) -> Trial:
    whitened, block = search.whitened, search.whitened.rows.collect()
    for _ in range(3):  # a further try starts where the last one ended, from smaller residuals
        program = program_of(search, block, theta)
        step, dual, _ = interior_point(program, 0 * theta)
        theta = theta + step
        objective = program.objective(program.residual(step)) / whitened.n + whitened.penalty_at(theta)[0]
        trial = Trial(theta, objective, min(program.gap_at(step, dual) / whitened.n, objective))
        if search.is_proved(trial):
            break
    return trial


def solve_near(search: QuantileSearch, program_of: ProgramOf, theta: Floats, is_near: IsNear) -> Trial:
    """The rows that are not near are folded. Any that change sign join the band for another try."""
    whitened, tau = search.whitened, search.tau
    beta, scale = whitened.basis @ theta, whitened.n / whitened.weight
    pull, value, parts = whitened.rows.reduce(partial(_fold, beta, tau, is_near))
    band = Block.join(parts)
    for _ in range(MAX_TRIES):
        program = program_of(search, band, theta)
        if value > 0:
            program = program.with_folded(scale * pull @ whitened.basis, scale * value)
        step, dual, _ = interior_point(program, 0 * theta, closeness=0.5)
        if program.folded:
            dual[-1] = tau
        gap = program.gap_at(step, dual) / whitened.n

        after = whitened.basis @ (theta + step)
        check = partial(_check, beta, after, tau, np.sort(band.ids), band.n / whitened.n)
        objective, missed, parts = whitened.rows.reduce(check)
        objective = objective / whitened.weight + whitened.penalty_at(theta + step)[0]
        trial = Trial(theta + step, objective, min(gap + missed / whitened.weight, objective))
        flipped = Block.join(parts)
        if search.is_proved(trial) or flipped.n == 0 or not search.can_hold(band.n / whitened.n):
            break
        r = flipped.residual(beta)
        slopes = check_slopes(r, tau)
        pull, value = pull - flipped.pull(slopes), value - flipped.total(slopes * r)
        band = Block.join([band, flipped])
    return trial


def _fold(beta: Floats, tau: float, is_near: IsNear, block: Block) -> tuple[Floats, float, list[Block]]:
    r = block.residual(beta)
    return fold(block, r, is_near(block, r).nonzero()[0], tau)


def _check(
    plane: Floats, beta: Floats, tau: float, band_ids: Ints, share: float, block: Block
) -> tuple[float, float, list[Block]]:
    """The loss at `beta`, the gap from folded rows that changed sign, and those of them nearest the plane."""
    before, after = block.residual(plane), block.residual(beta)
    flipped = ((before < 0) != (after < 0)).nonzero()[0]
    flipped = flipped[~np.isin(block.ids[flipped], band_ids, assume_unique=True)]
    missed = block.take(flipped).total(np.abs(after[flipped]))
    soonest = np.argsort(np.abs(before[flipped] / (after[flipped] - before[flipped])))
    joining = block.take(np.sort(flipped[soonest[: int(share * block.n) + 1000]]))
    return block.total(check_slopes(after, tau) * after), missed, [joining]
