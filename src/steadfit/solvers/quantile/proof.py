"""What every search for a quantile fit shares: its start, the folding of rows, and the proof."""

from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.program import Program, check_slopes
from steadfit.solvers.start import robust_start

TOLERANCE = 1e-10  # on the duality gap, relative to the objective
MAX_CELLS = 100_000_000  # the most that is brought into memory from elsewhere


class Trial(NamedTuple):
    """A candidate, with the means of its loss and of its duality gap."""

    theta: Floats
    objective: float
    gap: float


class QuantileSearch:
    def __init__(self, whitened: Whitened, block: Block, tau: float) -> None:
        """`block` holds the rows, or a sample of them."""
        self.whitened, self.block, self.tau = whitened, block, tau
        self.start, self.spread = robust_start(whitened, block, tau)
        self.row_cells = block.design.n_stored + 20 if whitened.grouped else whitened.rank

    def trial(self, program: Program, theta: Floats, r: Floats, dual: Floats) -> Trial:
        """From a program that holds every row."""
        return Trial(theta, program.objective(r) / self.whitened.n, program.gap(r, dual) / self.whitened.n)

    def is_proved(self, trial: Trial) -> bool:
        scale = min(trial.objective, 1e3 * self.spread)  # one wild target must not excuse a large gap
        return trial.gap <= TOLERANCE * scale + 4 * self.whitened.rounding(trial.theta)

    def can_hold(self, share: float) -> bool:
        """Whether this share of the rows may be solved in memory."""
        return self.whitened.rows.in_memory or share * self.whitened.n * self.row_cells <= MAX_CELLS


def fold(block: Block, r: Floats, inside: Ints, tau: float) -> tuple[Floats, float, list[Block]]:
    """The pull and the loss of the rows outside a band, and the rows inside."""
    slopes = check_slopes(r, tau)
    slopes[inside] = 0
    return block.pull(slopes), float(np.dot(block.weigh(slopes), r)), [block.take(inside)]
