"""What the estimated scale of Huber or MM adds to the error of the intercept.

Under skewed noise a wider scale moves the whole fit towards the long tail, by d = mean(s - r c) for each
unit of its logarithm. The scale solves mean share(r / scale) = 1/2, so each row adds to its score
d (share - 1/2) / mean(r share'). Huber's scale also follows the fit, which takes from the curvature.
"""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.covariance import Covariance
from steadfit.inference.fitted import Fitted
from steadfit.losses import Bisquare, Huber, Loss
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.huber import TUNING
from steadfit.rows import Block

MOST = 4.0  # by which the variance may grow


def with_scale_error(fitted: Fitted, covariance: Covariance) -> Covariance:
    problem, solution = fitted.problem, fitted.solution
    is_mm = "s_beta" in solution.details
    if not (problem.intercept and (is_mm or "open_delta" in solution.details)):
        return covariance
    scale = cast(Bisquare, solution.loss).scale if is_mm else (cast(Huber, solution.loss).delta or 0) / TUNING
    each = partial(_sums, solution.loss, solution.beta, cast(float, scale), 1 if is_mm else 3)
    means = problem.rows.reduce(each) / problem.moments.weight
    squares, curvature, drift, shared, share_squares, steepness, tilt = means
    lever = drift / steepness if steepness > 0 else 0.0
    steadied = curvature if is_mm else curvature + lever * tilt
    if not (steadied > 0 and squares > 0):
        return covariance
    growth = (1 + lever * (2 * shared + lever * share_squares) / squares) * (curvature / steadied) ** 2
    # The fit at the means of the columns has all of that error, and the slopes have none.
    centre = np.append(1.0, fitted.geometry.centre)
    added = np.zeros(len(centre))
    added[0] = covariance.combined(centre[None]).standard_errors()[0] * (np.clip(growth, 1, MOST) - 1) ** 0.5
    return replace(covariance, added=np.nan_to_num(added / covariance.size))


def _sums(loss: Loss, beta: Floats, scale: float, squarings: int, block: Block) -> Floats:
    """In units of the scale. `share` rises from 0 to 1 about the median size, sharply for Huber's median."""
    r = block.residual(beta).clip(-1e6 * scale, 1e6 * scale)
    scores, curvature, r = loss.slope(r) / scale, loss.curvature(r), r / scale
    odds = r / GAUSSIAN_MAD
    for _ in range(squarings):
        odds *= odds
    share = odds / (1 + odds)
    rise, off = 2**squarings * share * (1 - share), share - 0.5  # rise is r share'
    columns = (
        scores**2,
        curvature,
        scores - r * curvature,
        scores * off,
        off**2,
        rise,
        rise * r / (r * r + 1e-9),
    )
    return np.array([block.total(values) for values in columns])
