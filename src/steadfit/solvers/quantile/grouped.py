"""Quantile regression on grouped rows.

Given the other coefficients, each group's intercept is its own quantile, which a histogram finds. Newton
steps on the loss, smoothed over each group's window, move the others. The rows near the windows are then
solved exactly with the rest folded into one, and any folded row that changed sign joins them for another try.
"""

from collections.abc import Callable
from functools import partial
from math import inf, sqrt
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, Mask, typical_size
from steadfit.core.progress import track
from steadfit.rows import Block
from steadfit.rows.design import Bordered
from steadfit.solvers.damping import damped_hessian, level_sums
from steadfit.solvers.newton import Probe, advance
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.design_program import solve_all, solve_near
from steadfit.solvers.quantile.proof import QuantileSearch, Trial
from steadfit.solvers.quantile.windows import FEW, Widening, Windows, find_windows, group_of

MAX_STEPS = 40
SETTLED = 0.3  # a Newton step of this many half-windows leaves the optimum inside the band
MARGIN = 1.5  # the band over the window


def search_grouped(search: QuantileSearch) -> Trial:
    if trial := search.perfect_fit():
        return trial
    basis = cast(Bordered, search.whitened.basis)
    if search.whitened.n <= max(10 * len(basis.levels) + 25 * len(basis.corner), 5000) and search.can_hold(
        1.0
    ):
        return solve_all(search, search.start)
    theta, windows, widening = _approach(search)
    return solve_near(search, theta, partial(_is_near, windows, widening))


def _approach(search: QuantileSearch) -> tuple[Floats, Windows, Widening]:
    whitened, theta, tau = search.whitened, search.start.copy(), search.tau
    per_unit = 1 / cast(Bordered, whitened.basis).levels  # of theta, for a unit of each group's intercept
    first, widening = len(per_unit), None
    last_excess, last_gain, setbacks = inf, inf, 0
    typical = typical_size(search.block.residual(whitened.basis @ theta)) or search.spread or 1.0
    scale, narrowest = np.full(first + 1, typical), 1e-6 * typical
    for _ in track(range(MAX_STEPS), "Finding each level's quantile"):
        windows = find_windows(whitened, search.block, theta, scale, tau)
        theta[:first] += windows.centre[1:] * per_unit
        scale = np.maximum(4 * windows.half_width, narrowest)
        widening = widening or Widening.of(whitened, windows, search.block)
        # Where many rows tie, no finer bins will thin the windows.
        is_tied = windows.excess > 0.8 * last_excess and not windows.is_lost.any()
        last_excess = windows.excess
        if not (windows.is_sharp or is_tied):
            continue
        if first == whitened.rank:
            break
        look = partial(_probe, whitened, tau, np.maximum(windows.half_width, narrowest), widening)
        here = look(theta)
        step = here.solver()(here.descent)
        # What the step would gain beyond what the groups' intercepts could, against what a window holds.
        curvature = np.maximum(cast(Bordered, here.hessian).levels, 1e-300)
        gain = float(here.descent @ step - here.descent[:first] ** 2 @ (1 / curvature))
        # Columns with few rows make corners that no window smooths. The band deals with those.
        setbacks, last_gain = setbacks + (gain > 0.5 * last_gain), min(gain, last_gain)
        if gain < SETTLED**2 * here.slope_squared or setbacks > 1 or (there := advance(look, here)) is None:
            break
        scale = np.maximum(scale, sqrt(np.sum((there.theta - theta)[first:] ** 2)))
        theta, last_excess = there.theta, inf
    assert widening is not None
    return theta, windows, widening


def _probe(whitened: Whitened, tau: float, half_width: Floats, widening: Widening, theta: Floats) -> Probe:
    """Of the smoothed loss. Its `slope_squared` holds the gain of a step of one half-window."""
    each = partial(smoothed_sums, whitened.basis @ theta, tau, partial(_widths, half_width, widening))
    pull, gram, by_level, unit_gain = whitened.rows.reduce(each)
    hessian = damped_hessian(whitened, theta, gram, by_level)
    return Probe(theta, 0.0, whitened.mean(pull), hessian, unit_gain / whitened.weight, 0.0)


def _widths(half_width: Floats, widening: Widening, block: Block) -> Floats:
    return half_width.take(group_of(block)) * widening(block)[0]


def smoothed_sums(
    beta: Floats, tau: float, widths: Callable[[Block], Floats | float], block: Block
) -> tuple[Floats, Bordered, Floats | float, float]:
    r, width = block.residual(beta), np.broadcast_to(widths(block), block.n)
    inside = (np.abs(r) <= width).nonzero()[0]
    slopes = (r / (2 * width)).clip(-0.5, 0.5) + (tau - 0.5)
    window, curvature = block.take(inside), np.zeros(block.n)
    curvature[inside] = 0.5 / width[inside]
    gram, by_level = window.gram(curvature[inside]), level_sums(block, r, slopes, curvature)
    return block.pull(slopes), gram, by_level, window.total(width[inside] / 2)


def _is_near(windows: Windows, widening: Widening, block: Block, r: Floats) -> Mask:
    group, (factor, peers) = group_of(block), widening(block)
    reach = r / (MARGIN * factor)
    return (windows.low.take(group) <= reach) & (reach <= windows.high.take(group)) | (peers <= FEW)
