"""Newton steps for many levels at once.

A level with few rows, or with more noise than the others, may have next to no curvature, and a line search
would shorten every level's step for its sake. So such a level is given the curvature of reweighted least
squares, which never overshoots. That fades out as its own step becomes small enough to trust.
"""

from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.rows import Block
from steadfit.rows.design import Bordered, Grouped
from steadfit.solvers.problem import Whitened

STEEPEST = 100.0  # times the secant of a typical row


def level_sums(block: Block, r: Floats, slopes: Floats, curvature: Floats) -> Floats | float:
    """For each level: its pull, the curvature that reweighting adds, and the pull that its bend can take."""
    if not isinstance(block.design, Grouped):
        return 0.0  # dense rows are not damped
    with np.errstate(all="ignore"):
        # At a corner the secant has no bound, and would make any gradient look like rounding.
        glimpse = slice(None, None, 1 + block.n // 200)
        typical = typical_size(slopes[glimpse]) / np.quantile(np.abs(r[glimpse]), 0.75)
        secants = np.fmin(slopes / r, STEEPEST * typical)
        added = np.nan_to_num(np.fmax(secants - curvature, 0.0), posinf=0.0) * (r != 0)
        curved = np.fmin(curvature / np.abs(secants), 1.0) * (curvature > 0)
    each_row = slopes, added, curved * np.abs(slopes).mean()
    return np.array([block.design.level_totals(block.weigh(values)) for values in each_row])


def damped_hessian(whitened: Whitened, theta: Floats, gram: Any, sums: Any) -> Any:
    """The loss's Hessian for a Newton step, given its Gram matrix and the total of `level_sums`."""
    if not isinstance(gram, Bordered):
        return whitened.hessian(gram)
    pull, added, capacity = sums
    if whitened.grouped and (penalty := whitened.grouped.penalty):  # at the optimum it balances the pull
        pull = pull - whitened.weight * whitened.curvature * (penalty @ (whitened.basis @ theta))
    doubt = np.abs(pull) / np.maximum(np.maximum(capacity, np.abs(pull)), 1e-300)
    doubt[capacity == 0] = 1.0
    return whitened.hessian(gram + Bordered.from_diagonal(doubt * added, len(gram.levels)))
