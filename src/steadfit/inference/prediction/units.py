"""From the scale that was fitted, such as log(price), back to the target's own units.

The inverse of a transform keeps quantiles, but falls short of the mean by an amount that grows with the
variance of the noise. Duan's smearing makes up for that from the residuals, whatever their distribution.
Where the noise is uneven, the correction rises with each row's variance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.data.encoding import Encoding
from steadfit.inference.prediction.sample import Sample, draw, sources_of
from steadfit.inference.prediction.scale import Scale, scale_of
from steadfit.rows import Block, Design
from steadfit.solvers import Problem, Solution
from steadfit.terms.transform import Transform

PER_UNIT = {Transform.LOG2: np.log(2), Transform.LOG10: np.log(10)}  # natural logarithms


@dataclass(frozen=True, eq=False)
class Units:
    """The correction is offset + slope x scale²: added to a logarithm, or to the square of a root."""

    transform: Transform = Transform.NONE
    offset: float = 0.0
    slope: float = 0.0
    scale: Scale | None = None
    limits: tuple[float, ...] = ()  # the least and the greatest prediction, if there are such
    guessed_limits: tuple[float, ...] = ()  # those that are no floor or ceiling of the target's own

    def __call__(self, fitted: Floats, design: Design) -> Floats:
        """The predictions for rows with these fitted values."""
        values = fitted
        if self.transform is Transform.SQRT:
            values = self.transform.inverse(fitted) + np.maximum(self.correction(fitted, design), 0)
        elif self.transform:
            values = self.transform.inverse(fitted + self.correction(fitted, design))
        return values.clip(self.limits[0], self.limits[1]) if self.limits else values

    def remarks(self, predictions: Floats) -> dict[int, str]:
        return {
            row: f"the model gives a value so far beyond the training targets that it is held at {limit:,.6g}"
            for limit in self.guessed_limits
            for row in np.flatnonzero(predictions == limit).tolist()
        }

    def bounds(self, lower: Floats, upper: Floats) -> list[Floats]:
        """An interval in the target's units. One that lies beyond a limit reaches back to it."""
        lower, upper = self.transform.inverse(lower), self.transform.inverse(upper)
        if self.limits:
            lower, upper = np.minimum(lower, self.limits[1]), np.maximum(upper, self.limits[0])
        return [lower, upper]

    def check(self, encoding: Encoding) -> None:
        are_finite = np.isfinite([self.offset, self.slope, *self.limits]).all()
        if not (are_finite and len(self.limits) in (0, 2) and self.transform == encoding.transform):
            raise ValueError("'units' do not suit the target")
        if self.scale:
            self.scale.check(encoding.n_columns)

    def correction(self, fitted: Floats, design: Design) -> Floats | float:
        return self.offset + self.slope * self.scale(fitted, design) ** 2 if self.scale else self.offset

    def lacking(self, residuals: Floats, w: Floats, corrections: Floats | float = 0.0) -> float:
        """What must be added to the corrections of these rows, for their mean to be right."""
        if self.transform is Transform.SQRT:
            return float(np.average(residuals**2 - corrections, weights=w))
        per_unit, left = PER_UNIT.get(self.transform, 1.0), residuals - corrections
        largest = left.max()  # taken out, so that nothing overflows
        return float(largest + np.log(np.average(np.exp(per_unit * (left - largest)), weights=w)) / per_unit)


def units(problem: Problem, solution: Solution, encoding: Encoding) -> Units:
    """Least squares predicts the target's mean. Other losses predict a quantile or a centre."""
    plain, beta = Units(encoding.transform), solution.beta
    if not (encoding.transform and solution.loss.exact_form == "squared" and np.isfinite(beta).all()):
        return plain
    found = smearing(encoding.transform, draw(problem, beta, sources_of(problem, beta, encoding)).sample)
    # A mean can rest on a few rows that a sample misses, so every row settles the offset.
    lacking, weights = np.array(problem.rows.reduce(partial(_lacking_in_block, found, beta))).T
    if encoding.transform is Transform.SQRT:
        return replace(found, offset=found.offset + float(np.average(lacking, weights=weights)))
    return replace(found, offset=found.offset + plain.lacking(lacking, weights))


def smearing(transform: Transform, sample: Sample) -> Units:
    plain, residuals, w = Units(transform), sample.errors, sample.w
    even = plain.lacking(residuals, w)
    scale, scales, _ = scale_of(sample._replace(errors=residuals - weighted_median(residuals, w)))
    if not scale.factors or even <= 0:
        return Units(transform, even)
    # The correction grows as the exponential of a square, so the largest scales are not trusted.
    scale = replace(scale, most=float(np.quantile(scales, 0.99)))
    variances = np.minimum(scales, scale.most) ** 2
    # The slope is measured between the quieter rows and the noisier, since skew can do away with it.
    mean = np.average(variances, weights=w)
    halves = variances <= mean, variances > mean
    if not all(half.any() for half in halves):
        return Units(transform, even)
    low, high = (plain.lacking(residuals[half], w[half]) for half in halves)
    quiet, noisy = (np.average(variances[half], weights=w[half]) for half in halves)
    slope = float(np.clip((high - low) / (noisy - quiet), 0, even / mean))
    return Units(transform, plain.lacking(residuals, w, slope * variances), slope, scale)


def _lacking_in_block(found: Units, beta: Floats, block: Block) -> list[tuple[float, float]]:
    fitted = block.design.fitted(beta)
    corrections = found.correction(fitted, block.design)
    return [(found.lacking(block.y - fitted, block.weigh(np.ones(block.n)), corrections), block.weight)]
