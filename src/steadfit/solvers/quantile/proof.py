"""What every search for a quantile fit shares: where it starts, and when a candidate is proved."""

from typing import NamedTuple

from steadfit.core.arrays import Floats
from steadfit.rows import Block
from steadfit.solvers.problem import Whitened
from steadfit.solvers.start import robust_start

TOLERANCE = 1e-10  # on the duality gap, relative to the objective
MAX_CELLS = 100_000_000  # the most that is brought into memory from elsewhere


class Trial(NamedTuple):
    """A candidate, with the means of its loss and of its duality gap."""

    theta: Floats
    objective: float
    gap: float


class Search:
    def __init__(self, whitened: Whitened, block: Block, tau: float) -> None:
        """`block` holds the rows, or a sample of them."""
        self.whitened, self.block, self.tau = whitened, block, tau
        self.start, self.spread = robust_start(whitened, block, tau)
        self.row_cells = block.design.n_stored + 20 if whitened.grouped else whitened.rank

    def is_proved(self, trial: Trial) -> bool:
        scale = min(trial.objective, 1e3 * self.spread)  # one wild target must not excuse a large gap
        return trial.gap <= TOLERANCE * scale + 4 * self.whitened.rounding(trial.theta)

    def can_hold(self, share: float) -> bool:
        """Whether this share of the rows may be solved in memory."""
        return self.whitened.rows.in_memory or share * self.whitened.n * self.row_cells <= MAX_CELLS
