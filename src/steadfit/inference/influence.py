"""Leverage and Cook's distance for every row in one pass, with no refit.

Without row i, least squares would miss it by r / (1 - h), where h is its leverage. Under another
loss the same algebra holds for one Newton step, with r replaced by the row's pull on the fit,
slope(r) / mean curvature. So a row that a robust loss ignores has no influence on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import UsageError
from steadfit.core.settings import whole_number
from steadfit.inference.absorbed import squared_lengths
from steadfit.inference.geometry import ALONE, rounding
from steadfit.inference.goodness import mean_squared_residual
from steadfit.inference.scores import pull
from steadfit.inference.training import check_finite, rank_of
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.solvers import Problem, Solution

MAX_STREAMED = 20_000_000  # rows whose figures are kept from data that is not in memory


@dataclass(frozen=True, eq=False)
class Influence:
    """One entry for each row. The last two are NaN for a row that fixes a coefficient by itself."""

    ids: Ints  # the line in a file, or the position in an array or frame
    fitted: Floats
    residual: Floats
    leverage: Floats  # the diagonal of the weighted least-squares hat matrix
    standardised: Floats  # the residual in standard errors, as R's `rstandard`
    cooks: Floats

    def worst(self, count: int = 5) -> Ints:
        """Positions in these arrays, from the largest Cook's distance down."""
        return np.argsort(-self.cooks)[:count]


def influence(problem: Problem, solution: Solution, sample: int | None = None) -> Influence:
    check_finite(solution)
    n, rank = problem.moments.n, rank_of(problem, solution)
    wanted = n if sample is None else whole_number("sample", sample)
    if min(n, wanted) > MAX_STREAMED and not problem.rows.in_memory:
        raise UsageError(f"The limit is {MAX_STREAMED:,} rows, of {n:,} here. Pass sample=1_000_000.")
    each = partial(_rows, solution.beta, squared_lengths(problem), wanted / n)
    ids, y, r, w, length = map(np.concatenate, zip(*problem.rows.reduce(each), strict=True))
    w = w * (n / problem.moments.weight)
    leverage = np.minimum(w * length / n, 1.0)

    free = np.where(leverage < ALONE, 1 - leverage, np.nan)
    variance = mean_squared_residual(problem, solution) * n / (n - rank) if n > rank else np.nan
    floor = rounding(problem, solution)
    if not variance > floor**2:
        variance = np.nan  # a perfect fit leaves no noise to measure against
    scaled = np.sqrt(w / (variance * free))
    pulls = pull(solution.loss, r, w, floor)
    if solution.loss.exact_form != "squared":
        own_variance = np.dot(w * pulls, pulls) / len(r) * n / max(n - rank, 1)
        pulls = pulls * np.sqrt(variance / own_variance) if own_variance else pulls
    cooks = (pulls * scaled) ** 2 * leverage / (free * max(rank, 1))
    return Influence(ids, y - r, r, leverage, r * scaled, cooks)


def _rows(
    beta: Floats, lengths: Callable[[Block], Floats], share: float, block: Block
) -> list[tuple[Ints, Floats, Floats, Floats, Floats]]:
    if share < 1:
        block = block.take(np.flatnonzero(uniform(block.ids) < share))
    w = block.weigh(np.ones(block.n))
    return [(block.ids, block.y, block.residual(beta), w, lengths(block))]
