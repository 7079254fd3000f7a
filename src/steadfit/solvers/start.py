"""Where the robust solvers begin."""

import numpy as np

from steadfit.core.arrays import Floats, typical_size, weighted_median
from steadfit.rows import Block
from steadfit.solvers.problem import Whitened


def robust_start(whitened: Whitened, block: Block, tau: float = 0.5) -> tuple[Floats, float]:
    """A plane with `tau` of the rows below it, and the spread of the target that wild values do not touch.

    It has the slopes of least squares, or none if wild targets have made those worse than none.
    """
    glimpse = slice(None, None, 1 + block.n // 500)
    block = block.take(glimpse)
    spread = typical_size(block.y - whitened.has_intercept * weighted_median(block.y))
    theta = whitened.least_squares.copy()
    r = block.residual(whitened.basis @ theta)
    if typical_size(r) > 10 * spread > 0:
        theta, r = 0 * theta, block.y
    theta += whitened.constant * np.partition(r, int(tau * len(r)))[int(tau * len(r))]
    return theta, spread or float(np.sqrt(whitened.variance))
