"""What moves the whole fit, and so adds to the error of the intercept but not to those of the slopes.

Huber's and MM's scale is estimated. Under skewed noise a wider one moves the fit towards the long tail, by
d = mean(s - r c) for each unit of its logarithm. The scale solves mean share(r / scale) = 1/2, so each row
adds to its score d (share - 1/2) / mean(r share'). Huber's scale also follows the fit, which takes from the
curvature.

A quantile fit passes through as many rows as it has coefficients, about half of which would otherwise lie
on each side. That draws it towards the median, by (tau - 1/2) slopes / rows in probability.
"""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.covariance import Covariance
from steadfit.inference.scores import Rule
from steadfit.inference.variance.fitted import Fitted
from steadfit.losses import Bisquare, Huber, Loss
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.huber import TUNING
from steadfit.rows import Block

MOST = 4.0  # by which the variance may grow


def with_shift(fitted: Fitted, rule: Rule, covariance: Covariance) -> Covariance:
    """The fit at the means of the columns has all of that error."""
    growth = _scale_growth(fitted) if rule.tau is None else _quantile_growth(fitted, rule.tau)
    if not (fitted.problem.intercept and growth > 1):
        return covariance
    centre = np.append(1.0, fitted.geometry.centre)
    added = np.zeros(len(centre))
    added[0] = covariance.combined(centre[None]).standard_errors()[0] * (min(growth, MOST) - 1) ** 0.5
    return replace(covariance, added=np.nan_to_num(added / covariance.size))


def _quantile_growth(fitted: Fitted, tau: float) -> float:
    """Half the bias counts as a standard error, since an interval spans two."""
    bias = (tau - 0.5) * (fitted.n - fitted.df - 1) / fitted.n
    return 1 + (bias / 2) ** 2 / (tau * (1 - tau) / fitted.n)


def _scale_growth(fitted: Fitted) -> float:
    problem, solution = fitted.problem, fitted.solution
    is_mm = "s_beta" in solution.details
    if not (problem.intercept and (is_mm or "open_delta" in solution.details)):
        return 1.0
    scale = cast(Bisquare, solution.loss).scale if is_mm else (cast(Huber, solution.loss).delta or 0) / TUNING
    each = partial(_sums, solution.loss, solution.beta, cast(float, scale), 1 if is_mm else 3)
    means = problem.rows.reduce(each) / problem.moments.weight
    squares, curvature, drift, shared, share_squares, steepness, tilt = means
    lever = drift / steepness if steepness > 0 else 0.0
    steadied = curvature if is_mm else curvature + lever * tilt
    if not (steadied > 0 and squares > 0):
        return 1.0
    return float((1 + lever * (2 * shared + lever * share_squares) / squares) * (curvature / steadied) ** 2)


def _sums(loss: Loss, beta: Floats, scale: float, squarings: int, block: Block) -> Floats:
    """In units of the scale. `share` rises from 0 to 1 about the median size, sharply for Huber's median."""
    r = block.residual(beta).clip(-1e6 * scale, 1e6 * scale)
    scores, curvature, r = loss.slope(r) / scale, loss.curvature(r), r / scale
    odds = r / GAUSSIAN_MAD
    for _ in range(squarings):
        odds *= odds
    share = odds / (1 + odds)
    rise, off = 2**squarings * share * (1 - share), share - 0.5  # rise is r share'
    drift, tilt = scores - r * curvature, rise * r / (r * r + 1e-9)
    columns = scores**2, curvature, drift, scores * off, off**2, rise, tilt
    return np.array([block.total(values) for values in columns])
