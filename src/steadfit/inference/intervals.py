"""The noise around a linear model, for prediction intervals that assume no distribution.

A row's leave-one-out residual is a fair draw of the error on a new row, and follows from its
leverage without a refit. The k-th of n such draws has k / (n + 1) of new ones below it, whatever
their distribution, so their quantiles give the interval.
"""

from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from steadfit.core.arrays import Floats
from steadfit.inference.geometry import ALONE, Geometry, geometry_of
from steadfit.inference.influence import pull
from steadfit.inference.training import need_freedom, unchanged_problem
from steadfit.inference.uncertainty import Noise, Unavailable, squared_length
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.rows.base import uniform

SAMPLE = 200_000  # residuals enough to place a 2.5% tail to within 0.04%
KNOTS = 301
MAX_RANK = 1_000  # a wider model keeps no rank x rank matrix, and gives all rows one width


def noise(fit: Fit) -> Noise:
    problem = unchanged_problem(fit)
    need_freedom(fit)
    n, geometry = fit.n_rows, geometry_of(fit, problem)
    least = problem.moments.weight / SAMPLE if n > SAMPLE else 0.0
    parts = problem.rows.reduce(partial(_draw, geometry, least))
    r, w, leverage, length = np.concatenate(parts, axis=1)
    if len(r) < 2:
        raise Unavailable("Too few rows are left to show the noise.")
    errors = r + leverage / (1 - leverage) * pull(fit.loss, r, w)
    if fit.rank <= MAX_RANK:
        errors /= np.sqrt(1 + length / (n * (1 - leverage)))
    if not np.isfinite(errors).all():
        raise Unavailable("The residuals are too large to measure.")

    order = errors.argsort()
    errors, w = errors[order], w[order] / w.sum()
    typical = np.dot(w, w)  # the share of one more row
    probabilities = (w.cumsum() - w / 2 + typical / 2) / (1 + typical)
    # Rounding must not put the rows of a perfect fit outside their own intervals.
    errors += np.sign(probabilities - 0.5) * geometry.rounding
    if len(errors) > KNOTS:
        first, last = ndtri(probabilities[[0, -1]])
        knots = ndtr(np.linspace(first, last, KNOTS))  # closer together in the tails
        probabilities, errors = knots, np.interp(knots, probabilities, errors)
    return Noise(probabilities, errors, n, fit.df, geometry.axes if fit.rank <= MAX_RANK else None)


def _draw(geometry: Geometry, least: float, block: Block) -> list[Floats]:
    """Residual, weight, leverage and |z|² of the rows; those lighter than `least` are drawn by weight."""
    if least:
        block = block.take(np.flatnonzero(uniform(block.ids) * least < block.weigh(np.ones(block.n))))
    w, length = block.weigh(np.ones(block.n)), squared_length(geometry.axes.z(block.X))
    r, leverage = block.residual(geometry.beta), geometry.leverage(block, length)
    return [np.array([r, np.maximum(w, least), leverage, length])[:, leverage < ALONE]]
