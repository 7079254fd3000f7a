"""A robust fit with so many columns that one Hessian costs more than dozens of passes.

In whitened coordinates the Hessian is near the identity, so the gradient is itself a good step. L-BFGS
mends that from the last few steps, and an exact line search carries a level whose rows all lie beyond
delta across its flat stretch. A tuned delta is taken afresh at each point.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.losses import MAE, Huber, Loss
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.huber import TUNING
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.linalg import line_search, norm
from steadfit.solvers.newton import TOLERANCE, Probe, verdict
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile import minimise_quantile
from steadfit.solvers.start import in_quantile_units, is_swamped, robust_start

WIDE = 300  # columns beside the largest category
MAX_ENTRIES = 10_000_000  # of X, which is taken as one block
MAX_PASSES = 300
MEMORY = 30
VANISHING = 1e-3  # of the target's spread


def is_wide(whitened: Whitened) -> bool:
    width = whitened.rank - (whitened.grouped.grouping.n_groups if whitened.grouped else 0)
    if width < WIDE or not whitened.rows.in_memory:
        return False
    return whitened.n * whitened.rows.sample(1).design.n_stored <= min(width**3 / 100, MAX_ENTRIES)


def without_hessian(whitened: Whitened, loss: Huber) -> Solution | None:
    """None if Newton's method is quicker, or is needed after all."""
    if not is_wide(whitened):
        return None
    block, start = whitened.rows.collect(), whitened.start
    spread = robust_start(whitened, block)[1]
    if start is None:
        # With few rows for each column, the rule for delta has several fixed points. Newton's is R's.
        if is_swamped(whitened, spread) or not (whitened.grouped or whitened.n >= 4 * whitened.rank):
            return None
        start = whitened.least_squares

    def delta_at(r: Floats) -> float:
        return loss.delta or TUNING * weighted_median(np.abs(r), block.w) / GAUSSIAN_MAD

    def loss_at(theta: Floats, r: Floats) -> Loss | None:
        is_sound = (delta := delta_at(r)) > max(1e6 * whitened.rounding(theta), 1e-9 * spread)
        return loss.with_delta(delta) if is_sound else None

    theta, is_optimal = descend(whitened, start, loss_at)
    r = block.residual(whitened.basis @ theta)
    if not is_optimal:
        may_vanish = not loss.delta and whitened.start is not None
        return _as_median(whitened, block, loss, delta_at(r), spread) if may_vanish else None
    settled = loss.with_delta(delta_at(r))
    value = block.total(settled.value(r)) / whitened.weight + whitened.penalty_at(theta)[0]
    solution = verdict(whitened, Probe(theta, value, 0 * theta, np.eye(0), 0.0, 0.0), settled, True)
    return solution if loss.delta else replace(solution, details={"open_delta": True})


def descend(
    whitened: Whitened,
    theta: Floats,
    loss_at: Callable[[Floats, Floats], Loss | None],
    tolerance: float = TOLERANCE,
) -> tuple[Floats, bool]:
    """Where it ends, and whether the gradient is zero there. `loss_at` takes theta and the residuals."""
    block = whitened.rows.collect()
    history: list[tuple[Floats, Floats]] = []  # steps, and by how much each lowered the descent
    step = before = 0 * theta
    r, gradient = block.residual(whitened.basis @ theta), whitened.penalty_at(theta)[1]
    for _ in range(MAX_PASSES):
        if (loss := loss_at(theta, r)) is None:
            break
        slopes = loss.slope(r)
        descent = whitened.mean(block.pull(slopes)) - gradient
        if norm(descent) <= tolerance * sqrt(block.total(slopes**2) / whitened.weight):
            return theta, True
        if step @ (before - descent) > 0:
            history = [*history[1 - MEMORY :], (step, before - descent)]
        direction = _direction(descent, history)
        moves, (half, push) = block.design.fitted(whitened.basis @ direction), whitened.penalty_at(direction)
        slope_at = partial(_slope, block._replace(y=r), moves, loss, float(gradient @ direction), 2 * half)
        t = line_search(slope_at, -float(descent @ direction), 0.05)
        # Residuals and the penalty's gradient are linear in theta, so they need no products of their own.
        step, before, r, gradient = t * direction, descent, r - t * moves, gradient + t * push
        theta = theta + step
    return theta, False


def _direction(descent: Floats, history: list[tuple[Floats, Floats]]) -> Floats:
    """The two loops of L-BFGS."""
    direction, shares = descent.copy(), []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    for step, change in history:
        direction += (shares.pop() - change @ direction / (step @ change)) * step
    return direction


def _slope(residuals: Block, moves: Floats, loss: Loss, pushed: float, stiffness: float, t: float) -> float:
    """Of the objective along a line, on which the penalty's slope is `pushed` + t `stiffness`."""
    pull = residuals.total(loss.slope(residuals.y - t * moves) * moves)
    return pushed + t * stiffness - pull / residuals.weight


def _as_median(whitened: Whitened, block: Block, loss: Huber, delta: float, spread: float) -> Solution | None:
    """Flexible curves can fit most rows all but exactly. Newton's steps would then chase delta down to 0."""
    assert whitened.start is not None
    noise = weighted_median(np.abs(block.residual(whitened.basis @ whitened.start)), block.w)
    if max(delta, noise) > VANISHING * spread:
        return None
    median_fit = minimise_quantile(in_quantile_units(whitened, noise), MAE())[1]
    message = "Most rows are fitted almost exactly, so the robust scale counts as 0 and this is the MAE fit."
    message = message if median_fit.status is Status.CONVERGED else median_fit.message
    return Solution(median_fit.beta, 0.0, loss.with_delta(0.0), median_fit.status, message)
