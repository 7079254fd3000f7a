"""Leverage and Cook's distance for every row in one pass, with no refit.

Without row i, least squares would miss it by r / (1 - h), where h is its leverage. Under another
loss the same algebra holds for one Newton step, with r replaced by the row's pull on the fit,
slope(r) / mean curvature. So a row that a robust loss ignores has no influence on it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints, weighted_median
from steadfit.core.errors import UsageError
from steadfit.inference.geometry import ALONE, axes_of, rounding
from steadfit.inference.training import unchanged_problem
from steadfit.inference.uncertainty import Axes, squared_length
from steadfit.losses import MSE, Loss
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.rows.base import uniform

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


def influence(fit: Fit, sample: int | None = None) -> Influence:
    problem = unchanged_problem(fit)
    n, weight = problem.moments.n, problem.moments.weight
    if sample is not None and not (isinstance(sample, int | np.integer) and sample > 0):
        raise UsageError(f"sample must be a positive number of rows, not {sample!r}.")
    if min(n, sample or n) > MAX_STREAMED and not problem.rows.in_memory:
        raise UsageError(f"The limit is {MAX_STREAMED:,} rows, of {n:,} here. Pass sample=1_000_000.")
    each = partial(_rows, fit.beta, axes_of(problem), (sample or n) / n)
    ids, y, r, w, length = map(np.concatenate, zip(*problem.rows.reduce(each), strict=True))
    w = w * (n / weight)
    leverage = np.minimum(w * length / n, 1.0)

    free = np.where(leverage < ALONE, 1 - leverage, np.nan)
    variance = fit.goodness.rmse**2 * n / fit.df if fit.df > 0 else np.nan
    if not variance > rounding(problem, fit.beta) ** 2:
        variance = np.nan  # a perfect fit leaves no noise to measure against
    scaled = np.sqrt(w / (variance * free))
    pulls = pull(fit.loss, r, w)
    if type(fit.loss) is not MSE:
        own = np.dot(w * pulls, pulls) / len(r) * n / max(fit.df, 1)
        pulls = pulls * np.sqrt(variance / own) if own else pulls
    cooks = (pulls * scaled) ** 2 * leverage / (free * max(fit.rank, 1))
    return Influence(ids, y - r, r, leverage, r * scaled, cooks)


def _rows(
    beta: Floats, axes: Axes, share: float, block: Block
) -> list[tuple[Ints, Floats, Floats, Floats, Floats]]:
    if share < 1:
        block = block.take(np.flatnonzero(uniform(block.ids) < share))
    w = block.weigh(np.ones(block.n))
    return [(block.ids, block.y, block.residual(beta), w, squared_length(axes.z(block.X)))]


def pull(loss: Loss, r: Floats, w: Floats) -> Floats:
    """slope(r) / mean curvature: what acts on the coefficients as the residual does in least squares.

    The curvature is a secant, so that it exists for a loss with corners too.
    """
    if type(loss) is MSE or len(r) == 0:
        return r
    every = max(1, len(r) // 50_000)
    some, mass = r[::every], w[::every]
    step = 2 * weighted_median(np.abs(some), mass) * len(some) ** -0.2
    apart = np.abs(some) > 1e-9 * step
    if not loss.smooth and apart.any():  # the fit is drawn to the rows on its corners; new rows are not
        some, mass = some[apart], mass[apart]
    rise = np.average(loss.slope(some + step) - loss.slope(some - step), weights=mass)
    return loss.slope(r) * (2 * step / float(rise)) if step > 0 and 0 < rise < np.inf else r
