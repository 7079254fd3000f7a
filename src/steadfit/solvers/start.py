"""Where the robust solvers begin."""

from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, typical_size, value_at
from steadfit.rows import Block
from steadfit.rows.base import one_in
from steadfit.solvers.problem import Whitened

TAME = 10  # spreads from the centre, to which wild targets are pulled in
WILD = 1e6  # a typical residual this many times those near the quantile is itself wild


def robust_start(whitened: Whitened, block: Block, tau: float = 0.5) -> tuple[Floats, float]:
    """A plane with `tau` of the rows below it, and the spread of the target that wild values do not touch.

    It has the slopes of least squares, unless wild targets have spoilt those or many targets tie at the
    quantile. Then it has none. Grouped rows, whose many intercepts are slow to find from afar, get the slopes
    of the targets pulled in.
    """
    block = block.take(one_in(1 + block.n // 500, block.n))
    centre = whitened.has_intercept * value_at(block.y, block.w, tau * block.weight)
    width = typical_size_near(block.y - centre, tau)
    theta = (whitened.least_squares if whitened.start is None else whitened.start).copy()
    r = block.residual(whitened.basis @ theta)
    # A wild target in a small level leaves the typical residual as it was.
    is_spoilt = width > 0 and (
        typical_size(r) > TAME * width or (whitened.start is None and is_swamped(whitened, width))
    )
    if whitened.grouped and whitened.start is None and whitened.variance > (TAME * width) ** 2 > 0:
        pull = whitened.rows.reduce(partial(_tamed_pull, centre - TAME * width, centre + TAME * width))
        theta = whitened.mean(pull)
        r = block.residual(whitened.basis @ theta)
    elif is_spoilt or 3 * np.count_nonzero(block.y == centre) > block.n:
        theta, r = 0 * theta, block.y
    theta += whitened.constant * np.partition(r, int(tau * len(r)))[int(tau * len(r))]
    spread = width if tau == 0.5 else within_bulk(width, block.y, whitened.has_intercept)
    return theta, spread or float(np.sqrt(whitened.variance))


def within_bulk(spread: float, y: Floats, intercept: bool) -> float:
    """At most the spread about the median: a sample's far quantile may be wild where the table's is not."""
    return min(spread, typical_size(centred(y, intercept)))


def is_swamped(whitened: Whitened, spread: float) -> bool:
    """Whether wild targets have made least squares useless, even as a start."""
    return not whitened.variance < (1e3 * spread) ** 2


def in_quantile_units(whitened: Whitened, spread: float) -> Whitened:
    """With a penalty about as stiff for a quantile fit to noise of this spread as for its own loss."""
    return whitened.with_penalty_times(1 / (2 * whitened.curvature * spread)) if spread else whitened


def typical_size_near(r: Floats, tau: float) -> float:
    """The typical size of residuals, or of those near the quantile `tau` if most of the others are wild."""
    typical = typical_size(r)
    if tau == 0.5 or typical == 0:
        return typical
    near = size_near(r, tau)
    return typical if typical < WILD * near else near


def size_near(r: Floats, tau: float) -> float:
    """The size that holds as many residuals as the quantile's shorter tail does. Zeros do not count."""
    sizes = np.abs(r[r != 0])
    return value_at(sizes, None, min(tau, 1 - tau) * len(sizes)) if len(sizes) else 0.0


def centred(y: Floats, intercept: bool, tau: float = 0.5, w: Floats | None = None) -> Floats:
    """The residuals of the flat line at the quantile `tau`."""
    return y - value_at(y, w, tau * (len(y) if w is None else float(w.sum()))) if intercept else y


def _tamed_pull(low: float, high: float, block: Block) -> Floats:
    return block.pull(block.y.clip(low, high))
