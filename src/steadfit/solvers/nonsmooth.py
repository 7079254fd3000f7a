"""Any convex loss, with or without corners, from its values and slopes alone.

Averaging the loss over r ± h rounds its corners off, and the average has exact derivatives:

    slope = (rho(r + h) - rho(r - h)) / 2h        curvature = (rho'(r + h) - rho'(r - h)) / 2h

Newton's method minimises it, h shrinks tenfold, and the tangent of the path predicts the next minimum
(after Madsen and Nielsen 1993). Slopes that sum to zero are a dual solution, whose gap is at most the
mean of h |rho'(r) - slope|. Between straight pieces the tangent ends at the exact corner.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.progress import track
from steadfit.losses import Loss
from steadfit.losses.averaged import NOISE, Averaged
from steadfit.losses.check import is_least_at_zero, typical_loss
from steadfit.losses.numerical import grain, sharpened
from steadfit.rows import Block
from steadfit.solvers.anchor import Anchor
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.damping import damped_hessian, level_sums
from steadfit.solvers.linalg import norm
from steadfit.solvers.newton import Probe, minimise, on_sample
from steadfit.solvers.problem import Whitened

TOLERANCE = 1e-7  # on the duality gap, relative to a typical loss
AIM = 1e-9
SAMPLE_AIM = 1e-2
SHRINK = 0.1
MAX_STAGES = 150
FIRST_WIDTH = 1e8  # roundings, at least. Narrower stages can follow a minimum, but cannot find one


class Stage(NamedTuple):
    """The minimum of the loss averaged over one width."""

    point: Floats
    width: float
    is_optimal: bool
    corner: Floats  # where the tangent of the path reaches a width of 0
    gap: float  # as a share of a typical loss
    rounding: float  # of a residual


def follow(
    minimise_at: Callable[[Floats, float], Stage], point: Floats, width: float, aim: float
) -> list[Stage]:
    """The optimal stages, as the width shrinks until the gap reaches `aim` or rounding stops it."""
    stages: list[Stage] = []
    failures = 0
    for _ in track(range(MAX_STAGES), "Sharpening corners"):
        stage = minimise_at(point, width)
        point = stage.point
        if width < (30 if stages else FIRST_WIDTH) * stage.rounding:  # rounding would let a wrong point pass
            width = (1e6 if stages else 10 * FIRST_WIDTH) * stage.rounding
        elif not stage.is_optimal:
            if (failures := failures + 1) > 3:
                break
            width *= 1 if stages else 1e3  # the first minimum may lie as far off as a wild target
        else:
            is_narrowest = width <= 1e3 * stage.rounding or width < 1e-100
            stages.append(stage._replace(gap=0.0) if is_narrowest else stage)
            if stages[-1].gap <= aim:
                break
            point, width = stage.corner + SHRINK * (point - stage.corner), SHRINK * width
    return stages


def narrowing(loss: Loss, width: float, beta: Floats, block: Block) -> tuple[Floats, float]:
    """The pull that is gained as the width goes to 0, to first order; and a bound on the duality gap."""
    r = block.residual(beta)
    low, high, slope = loss.slope(r - width), loss.slope(r + width), Averaged(loss, width).slope(r)
    is_bent = high - low > NOISE * np.abs(slope)
    gap = width * block.total(np.abs(loss.slope(r).clip(low, high) - slope) * is_bent)
    return block.pull((slope - (low + high) / 2) * is_bent), gap


def share_of(gap: float, typical: float) -> float:
    return gap / typical if typical > 0 else np.inf if gap else 0.0


def minimise_by_smoothing(whitened: Whitened, loss: Loss, anchor: Anchor, glimpse: Block) -> Solution:
    """`glimpse` is a sample of the rows that are not wild."""
    theta, stage_on = anchor.theta, partial(_stage, sharpened(loss), anchor, glimpse)
    width = float(np.abs(glimpse.residual(anchor.beta)).mean()) or 1.0
    with np.errstate(all="ignore"):  # a loss with no minimum runs off to infinity
        sample = on_sample(whitened)
        if sample and (stages := follow(partial(stage_on, sample), theta, width, SAMPLE_AIM)):
            theta, width = stages[-1][:2]
        stages = follow(partial(stage_on, whitened), theta, width, AIM)
        theta, gap = (stages[-1].point, stages[-1].gap) if stages else (theta, np.inf)
        # A point lower than a certified one is certified too.
        points = [anchor.theta, *(stage.corner for stage in stages[-6:]), theta]
        candidates = [whitened.basis @ point for point in points]
        above, last = whitened.rows.reduce(partial(above_last, loss, anchor, candidates))
        above = above + whitened.weight * np.array([whitened.penalty_at(point)[0] for point in points])
        best = int(np.where(np.isnan(above), np.inf, above).argmin())
        objective = anchor.base + (last + float(above[best])) / whitened.weight
        beta = whitened.to_user(points[best])
    if gap <= TOLERANCE:
        status, message = Status.CONVERGED, f"The duality gap is at most {gap:.2g} of a typical loss."
    elif is_least_at_zero(loss) and objective <= loss.value(np.zeros(1))[0] + grain(loss.value):
        status, message = Status.CONVERGED, "Every row is at the least value of the loss."
    else:
        status = Status.STALLED
        message = f"No minimum of {loss.name} could be certified. Check that it rises on both sides."
    return Solution(beta, objective, loss, status, message)


def averaged_fit(whitened: Whitened, loss: Loss, width: float, beta: Floats) -> Floats:
    """The coefficients that minimise the loss averaged over r ± `width`, from these."""
    look = partial(_probe, whitened, sharpened(loss), width, 1e3 * width, 0.0)
    return whitened.to_user(minimise(whitened, look, whitened.theta_of(beta))[0].theta)


def _stage(
    loss: Loss, anchor: Anchor, glimpse: Block, whitened: Whitened, theta: Floats, width: float
) -> Stage:
    noise = grain(loss.value) / whitened.n**0.5 / width
    look = partial(_probe, whitened, loss, width, max(anchor.reach, width), noise)
    here, is_optimal = minimise(whitened, look, theta)
    theta, beta = here.theta, whitened.basis @ here.theta
    gained, gap = whitened.rows.reduce(partial(narrowing, loss, width, beta))
    # The Hessian is taken anew, as the last step may have brought rows within the width.
    corner = theta + look(theta).step_for(whitened.mean(gained), 1e-9)
    gap = share_of(gap / whitened.weight, typical_loss(loss, glimpse.residual(beta), glimpse.w))
    return Stage(theta, width, is_optimal, corner, gap, whitened.rounding(theta))


def _probe(whitened: Whitened, loss: Loss, width: float, reach: float, noise: float, theta: Floats) -> Probe:
    """Of the averaged loss. A small gradient below the `noise` of the loss's own rounding is zero."""
    sums, pull, *bends = whitened.rows.reduce(partial(_sums, loss, width, reach, whitened.basis @ theta))
    hessian = damped_hessian(whitened, theta, *bends)
    here = Probe(theta, 0.0, whitened.mean(pull), hessian, *sums / whitened.weight).penalised(whitened)
    is_lost = norm(here.descent) < min(noise, 1e-5 * here.slope_squared**0.5)
    # The averaged loss has no closed form, and the slopes of a convex one are enough for a line search.
    return here._replace(value=0.0, descent=0 * theta if is_lost else here.descent)


def _sums(loss: Loss, width: float, reach: float, beta: Floats, block: Block) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):
        r = block.residual(beta)
        low, high = loss.slope(r - width), loss.slope(r + width)
        slope = (low + high) / 2
        curvature = (high - low) / (2 * width) * (high - low > NOISE * np.abs(slope))
        bent = np.flatnonzero(curvature)
        slope[bent] = Averaged(loss, width).slope_between(r[bent], low[bent], high[bent])
        # Steps are damped by slopes over residuals, which wild rows would hide and rows near 0 blow up.
        r = r.clip(-reach, reach)
        by_level = level_sums(block, np.copysign(np.abs(r) + width, slope), slope, curvature)
        totals = np.array([block.total(slope * slope), block.total(slope * r)])
        return totals, block.pull(slope), block.take(bent).gram(curvature[bent]), by_level


def above_last(loss: Loss, anchor: Anchor, candidates: list[Floats], block: Block) -> tuple[Floats, float]:
    """The height of each candidate above the last, taken row by row to keep its digits; and the last's."""
    with np.errstate(all="ignore"):
        heights = [anchor.heights(loss, beta, block, block.residual(beta)) for beta in candidates]
        return np.array([block.total(each - heights[-1]) for each in heights]), block.total(heights[-1])
