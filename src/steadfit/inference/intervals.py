"""The noise around a linear model, for prediction intervals that assume no distribution.

A row's leave-one-out residual is a fair draw of the error on a new row, and follows from its
leverage without a refit. The k-th of n such draws has k / (n + 1) of new ones below it, whatever
their distribution, so their quantiles give the interval.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.axes import Axes
from steadfit.inference.geometry import ALONE, Geometry, geometry_of
from steadfit.inference.scores import pull
from steadfit.inference.training import check_finite, check_unchanged, degrees_of_freedom
from steadfit.inference.uncertainty import Unavailable, t_quantile
from steadfit.rows import Block, Design
from steadfit.rows.base import uniform
from steadfit.solvers import Problem, Solution

SAMPLE = 200_000  # residuals enough to place a 2.5% tail to within 0.04%
KNOTS = 301
TAIL_DF = 5  # tails that were not seen are taken to be fairly heavy


@dataclass(frozen=True, eq=False)
class Noise:
    """How far new targets fall from their predictions: quantiles of scaled leave-one-out residuals."""

    probabilities: Floats
    quantiles: Floats
    n: int
    df: int
    axes: Axes | None  # None for a model so wide that all rows get one width

    def widening(self, design: Design) -> Floats:
        """The further a row is from the training rows, the more the coefficients' errors tell."""
        if self.axes is None:
            return np.ones(len(design))
        step = 1 + max(200_000, self.axes.basis.size) // (self.axes.basis.shape[1] + 1)
        parts = (design.take(slice(start, start + step)) for start in range(0, len(design) or 1, step))
        lengths: Floats = np.concatenate([self.axes.project(part).squared_length for part in parts])
        return np.sqrt(1 + lengths / self.n)

    def quantile(self, probability: float) -> float:
        """Beyond the residuals seen, the tail carries on as Student's t does."""
        seen = float(np.clip(probability, self.probabilities[0], self.probabilities[-1]))
        middle, value = np.interp([0.5, seen], self.probabilities, self.quantiles)
        if seen != probability:
            df = min(self.df, TAIL_DF)
            value = middle + (value - middle) * t_quantile(df, probability) / t_quantile(df, seen)
        return float(value)


def noise(problem: Problem, solution: Solution) -> Noise:
    from scipy.special import ndtr, ndtri

    check_finite(solution)
    check_unchanged(problem)
    n, df = problem.moments.n, degrees_of_freedom(problem, solution)
    geometry = geometry_of(problem, solution)
    least = problem.moments.weight / SAMPLE if n > SAMPLE else 0.0
    r, w, leverage, length = np.concatenate(problem.rows.reduce(partial(_draw, geometry, least)), axis=1)
    if len(r) < 2:
        raise Unavailable("Too few rows are left to show the noise.")
    errors = r + leverage / (1 - leverage) * pull(solution.loss, r, w, geometry.rounding)
    if axes := geometry.axes.kept():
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
    return Noise(probabilities, errors, n, df, axes)


def _draw(geometry: Geometry, least: float, block: Block) -> list[Floats]:
    """Residual, weight, leverage and |z|² of the rows; those lighter than `least` are drawn by weight."""
    if least:
        block = block.take(np.flatnonzero(uniform(block.ids) * least < block.weigh(np.ones(block.n))))
    w, length = block.weigh(np.ones(block.n)), geometry.axes.project(block.design).squared_length
    r, leverage = block.residual(geometry.beta), geometry.leverage(block, length)
    return [np.array([r, np.maximum(w, least), leverage, length])[:, leverage < ALONE]]
