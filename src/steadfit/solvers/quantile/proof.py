"""What every search for a quantile fit shares: its start, and the test of a candidate."""

from typing import NamedTuple

from steadfit.core.arrays import Floats
from steadfit.losses import Quantile
from steadfit.solvers.problem import Whitened, total_loss
from steadfit.solvers.start import robust_start

TOLERANCE = 1e-10  # on the duality gap, relative to the objective
SHORT = 25_000  # dense rows; fewer are solved all at once
MAX_CELLS = 100_000_000  # the most that is brought into memory from elsewhere


class Trial(NamedTuple):
    """A candidate, with the means of its loss and of its duality gap."""

    theta: Floats
    objective: float
    gap: float


class QuantileSearch:
    def __init__(self, whitened: Whitened, tau: float, tolerance: float = TOLERANCE) -> None:
        self.whitened, self.tau, self.tolerance = whitened, tau, tolerance
        is_short = whitened.n < SHORT and not whitened.grouped
        self.block = whitened.rows.collect() if is_short else whitened.rows.sample(2000)
        self.start, self.spread = robust_start(whitened, self.block, tau)
        self.row_cells = self.block.design.n_stored + 20 if whitened.grouped else whitened.rank

    def is_proved(self, trial: Trial) -> bool:
        scale = min(trial.objective, 1e3 * self.spread)  # one wild target must not excuse a large gap
        return trial.gap <= self.tolerance * scale + 4 * self.whitened.rounding(trial.theta)

    def perfect_fit(self) -> Trial | None:
        """Least squares, if it leaves nothing. With the dual 0, its gap is its whole objective."""
        whitened, theta = self.whitened, self.whitened.least_squares
        if whitened.variance > 1e-12 * (theta @ theta):
            return None
        objective = total_loss(whitened.rows, Quantile(self.tau), whitened.basis @ theta) / whitened.weight
        trial = Trial(theta, objective, objective)
        return trial if self.is_proved(trial) else None

    def can_hold(self, share: float) -> bool:
        """Whether this share of the rows may be solved in memory."""
        return self.whitened.rows.in_memory or share * self.whitened.n * self.row_cells <= MAX_CELLS
