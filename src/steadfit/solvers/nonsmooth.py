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


def minimise_by_smoothing(whitened: Whitened, loss: Loss, anchor: Anchor, glimpse: Block) -> Solution:
    """`glimpse` is a sample of the rows that are not wild."""
    theta, followed = anchor.theta, sharpened(loss)
    width = float(np.abs(glimpse.residual(anchor.beta)).mean()) or 1.0
    with np.errstate(all="ignore"):  # a loss with no minimum runs off to infinity
        if sample := on_sample(whitened):
            theta, width = _follow(sample, followed, anchor, glimpse, theta, width, SAMPLE_AIM)[:2]
        end = _follow(whitened, followed, anchor, glimpse, theta, width, AIM)
        # A point lower than a certified one is certified too.
        points = [anchor.theta, *end.corners, end.theta]
        candidates = [whitened.basis @ point for point in points]
        above, last = whitened.rows.reduce(partial(_above_last, loss, anchor, candidates))
        above = above + whitened.weight * np.array([whitened.penalty_at(point)[0] for point in points])
        best = int(np.where(np.isnan(above), np.inf, above).argmin())
        objective = anchor.base + (last + float(above[best])) / whitened.weight
        beta = whitened.to_user(points[best])
    if end.gap <= TOLERANCE:
        status, message = Status.CONVERGED, f"The duality gap is at most {end.gap:.2g} of a typical loss."
    elif is_least_at_zero(loss) and objective <= loss.value(np.zeros(1))[0] + grain(loss.value):
        status, message = Status.CONVERGED, "Every row is at the least value of the loss."
    else:
        status = Status.STALLED
        message = f"No minimum of {loss.name} could be certified. Check that it rises on both sides."
    return Solution(beta, objective, loss, status, message)


def averaged_fit(whitened: Whitened, loss: Loss, width: float, beta: Floats) -> Floats:
    """The coefficients that minimise the loss averaged over r ± `width`, from these."""
    look = partial(_look, whitened, sharpened(loss), width, 1e3 * width)
    return whitened.to_user(
        minimise(whitened, lambda theta: look(theta)[0], whitened.theta_of(beta))[0].theta
    )


class _End(NamedTuple):
    theta: Floats
    width: float
    gap: float
    corners: list[Floats]  # where the last tangents reach a width of 0


def _follow(
    whitened: Whitened, loss: Loss, anchor: Anchor, glimpse: Block, theta: Floats, width: float, aim: float
) -> _End:
    """Shrink the width until the relative gap reaches `aim`, or rounding stops it."""
    end, failures, noise = _End(theta, width, np.inf, []), 0, grain(loss.value) / whitened.n**0.5
    for _ in track(range(MAX_STAGES), "Sharpening corners"):
        look = partial(_look, whitened, loss, width, max(anchor.reach, width))
        here, optimal = minimise(whitened, partial(_probe, look, noise / width), theta)
        theta = here.theta
        if width < 30 * whitened.rounding(theta):  # rounding decides the slopes, so any point would pass
            width = 1e6 * whitened.rounding(theta)
            continue
        if not optimal:
            if (failures := failures + 1) > 3:
                break
            continue
        here, by_width, gap = look(theta)
        tangent = here.step_for(by_width, 1e-9)
        typical = typical_loss(loss, glimpse.residual(whitened.basis @ theta), glimpse.w)
        if gap == 0 or width <= 1e3 * whitened.rounding(theta) or width < 1e-100:
            gap = 0.0  # no narrower width could be told from rounding
        else:
            gap = gap / typical if typical > 0 else np.inf
        end = _End(theta, width, gap, [*end.corners[-5:], theta - width * tangent])
        if gap <= aim:
            break
        theta, width = theta - (1 - SHRINK) * width * tangent, SHRINK * width
    return end if end.corners else end._replace(theta=theta)


def _probe(look: Callable[[Floats], tuple[Probe, Floats, float]], noise: float, theta: Floats) -> Probe:
    """A gradient below the `noise` of the loss's own rounding is zero, if it is small too."""
    here = look(theta)[0]
    lost = norm(here.descent) < min(noise, 1e-5 * here.slope_squared**0.5)
    return here._replace(descent=0 * theta) if lost else here


def _look(
    whitened: Whitened, loss: Loss, width: float, reach: float, theta: Floats
) -> tuple[Probe, Floats, float]:
    """The probe of the averaged loss, the derivative of its descent by the width, and the gap."""
    basis = whitened.basis
    sums = whitened.rows.reduce(partial(_sums, loss, width, reach, basis @ theta))
    (squared, product, gap), pull, by_width = (part / whitened.weight for part in sums[:3])
    # The averaged loss has no closed form, and the slopes of a convex one are enough for a line search.
    probe = Probe(theta, 0.0, pull @ basis, damped_hessian(whitened, theta, *sums[3:]), squared, product)
    return probe.penalised(whitened)._replace(value=0.0), by_width @ basis, float(gap)


def _sums(loss: Loss, width: float, reach: float, beta: Floats, block: Block) -> tuple[Any, ...]:
    with np.errstate(all="ignore"):
        r = block.residual(beta)
        low, high = loss.slope(r - width), loss.slope(r + width)
        slope = (low + high) / 2
        bent = (high - low > NOISE * np.abs(slope)).nonzero()[0]
        band, low, high, near = block.take(bent), low[bent], high[bent], r[bent]
        average = Averaged(loss, width).slope_between(near, low, high)
        by_width = band.pull((slope[bent] - average) / width)
        slope[bent] = average
        gap = width * band.total(np.abs(loss.slope(near).clip(low, high) - average))
        curvature = np.zeros(block.n)
        curvature[bent] = (high - low) / (2 * width)
        # Steps are damped by slopes over residuals, which wild rows would hide and rows near 0 blow up.
        r = r.clip(-reach, reach)
        by_level = level_sums(block, np.copysign(np.abs(r) + width, slope), slope, curvature)
        totals = [block.total(slope * slope), block.total(slope * r), gap]
        return np.array(totals), block.pull(slope), by_width, band.gram(curvature[bent]), by_level


def _above_last(loss: Loss, anchor: Anchor, candidates: list[Floats], block: Block) -> tuple[Floats, float]:
    """The height of each candidate above the last, taken row by row to keep its digits; and the last's."""
    with np.errstate(all="ignore"):
        heights = [anchor.heights(loss, beta, block, block.residual(beta)) for beta in candidates]
        return np.array([block.total(each - heights[-1]) for each in heights]), block.total(heights[-1])
