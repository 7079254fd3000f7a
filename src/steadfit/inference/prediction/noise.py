"""The noise around a model, for prediction intervals that assume no distribution.

A row's error when it is left out of the fit is a fair draw of the error on a new row. The k-th of n such
draws has k / (n + 1) of new ones below it, whatever their distribution, so their quantiles give the interval.
If they differ from row to row, that pattern is first taken out of them, and then put back for each new row.
"""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.data.encoding import Encoding
from steadfit.inference.axes import Axes, axes_of
from steadfit.inference.prediction.left_out import left_out
from steadfit.inference.prediction.pattern import Pattern, pattern_of
from steadfit.inference.prediction.sample import Sample, sources_of
from steadfit.inference.prediction.scale import Curve
from steadfit.inference.prediction.unseen import Unseen, unseen_of
from steadfit.inference.training import check_finite, degrees_of_freedom, rank_of
from steadfit.inference.uncertainty import Unavailable
from steadfit.rows import Design
from steadfit.solvers import Problem, Solution
from steadfit.solvers.tuning.unfactored import Unfactored

KNOTS = 301
TAIL_DF = 5  # tails that were not seen are taken to be fairly heavy


@dataclass(frozen=True, eq=False)
class Noise:
    """How far new targets fall from their predictions: quantiles of scaled leave-one-out residuals."""

    probabilities: Floats
    quantiles: Floats
    n: int
    df: int
    axes: Axes | None  # None for a model so wide that no row's interval is widened
    pattern: Pattern | None = None  # None for noise that is alike in all rows
    never_negative: bool = False  # the target
    unseen: tuple[Unseen, ...] = ()

    def bounds(self, fitted: Floats, design: Design, outside: float) -> list[Floats]:
        """The lower and the upper, each with the share `outside` of new targets beyond it."""
        pattern = self.pattern
        # Where zeros fill the lower tail, no target is below the interval, so more may be above it.
        zeros = pattern.zeros(fitted) if pattern and pattern.zeros else np.array(0.0)
        ends = [np.array(outside), 1 - zeros.clip(outside, 2 * outside)]
        if pattern:
            low, high = pattern.margins(fitted, design, ends, self.quantile)
        else:
            low, high = map(self.quantile, ends)
        widening = self.widening(design)
        if self.unseen:
            reach = np.linalg.norm([each.reach(design, outside) for each in self.unseen], axis=0)
            widening[reach > 0] = 1  # how far off a new level lies tells only how weak the penalty is
            half = (high - low) / 2
            more = np.hypot(half, reach) - half
            low, high = low - more, high + more
        centre = fitted + pattern.bias(fitted) if pattern and pattern.bias else fitted
        lower, upper = self.possible(centre + low * widening, centre + high * widening)
        np.copyto(lower, 0.0, where=zeros > outside)
        return [lower, upper]

    def possible(self, lower: Floats, upper: Floats) -> list[Floats]:
        """For a target that is never negative, they start at 0 and keep at least half their width."""
        if not self.never_negative:
            return [lower, upper]
        return [np.maximum(lower, 0), np.maximum(upper, (upper - lower) / 2)]

    def widening(self, design: Design) -> Floats:
        """The further a row is from the training rows, the more the coefficients' errors tell."""
        if self.axes is None:
            return np.ones(len(design))
        step = 1 + max(200_000, self.axes.basis.size) // (self.axes.basis.shape[1] + 1)
        parts = (design.take(slice(start, start + step)) for start in range(0, len(design) or 1, step))
        lengths: Floats = np.concatenate([self.axes.project(part).squared_length for part in parts])
        return np.sqrt(1 + lengths / self.n)

    def quantile(self, probability: Floats) -> Floats:
        """Beyond the residuals seen, the tail carries on as Student's t does."""
        from scipy.special import stdtrit

        probability = np.atleast_1d(probability)
        seen = probability.clip(self.probabilities[0], self.probabilities[-1])
        values = np.array(np.interp(seen, self.probabilities, self.quantiles))
        if (far := seen != probability).any():
            df, middle = min(self.df, TAIL_DF), np.interp(0.5, self.probabilities, self.quantiles)
            stretch = stdtrit(df, probability[far]) / stdtrit(df, seen[far])
            values[far] = middle + (values[far] - middle) * stretch
        return values

    def check(self, n_columns: int) -> None:
        """That a file's noise is in order, and belongs to a design of so many columns."""
        steps = np.array([self.probabilities, self.quantiles])
        rising = steps.ndim == 2 and np.isfinite(steps).all() and (steps[:, 1:] >= steps[:, :-1]).all()
        if not (rising and 0 < steps[0, 0] < 0.5 < steps[0, -1] < 1 and self.n >= self.df > 0):
            raise ValueError("'noise' does not hold quantiles in order")
        if self.pattern:
            self.pattern.scale.check(n_columns)
        if not all(each.source.is_within(n_columns) and 0 <= each.deviation < np.inf for each in self.unseen):
            raise ValueError("'unseen' is out of range")


def noise(problem: Problem, solution: Solution, encoding: Encoding, n_chosen: int = 0) -> Noise:
    """`n_chosen` of the terms were chosen from these same rows."""
    check_finite(solution)
    n, sources = problem.moments.count, sources_of(problem, solution.beta, encoding)
    if problem.penalty or isinstance(problem, Unfactored):  # it may have more coefficients than rows
        df = max(n - rank_of(problem, solution), min(n, TAIL_DF))
    else:
        df = degrees_of_freedom(problem, solution)
    held = left_out(problem, solution, sources)
    # Those terms and a curve's strengths were chosen with every row in view: each costs about a coefficient.
    n_choices = min(n_chosen + sum(len(term.penalties) for term in encoding.columns), n // 4)
    sample = held.sample._replace(errors=held.sample.errors * (n / (n - n_choices)))
    found = noise_of(sample, held.bias, held.rounding)
    unseen = unseen_of(held.sample, held.residuals, solution.beta, encoding)
    is_bounded = never_negative(encoding, held.has_negative)
    return replace(found, n=n, df=df, axes=held.axes, never_negative=is_bounded, unseen=unseen)


def gaussian_noise(problem: Problem, solution: Solution) -> Noise:
    """All that a classical interval needs of plain least squares. It has no quantiles, and takes no pass."""
    df, nothing = degrees_of_freedom(problem, solution), np.zeros(0)
    return Noise(nothing, nothing, problem.moments.count, df, axes_of(problem).kept())


def never_negative(encoding: Encoding, has_negative: bool) -> bool:
    """Whether 0 bounds the fitted scale. It does not bound a logarithm, though none seen may be below it."""
    return not has_negative and bool(encoding.transform.inverse(np.zeros(1))[0] == 0)


def noise_of(sample: Sample, bias: Curve | None, rounding: float) -> Noise:
    """From the held-out errors of any model, without their bias."""
    from scipy.special import ndtr, ndtri

    errors, w = sample.errors, sample.w / sample.w.sum()
    if not np.isfinite(errors).all():
        raise Unavailable("The residuals are too large to measure.")
    real = np.where(np.abs(errors) > rounding, errors, 0)
    pattern, left = pattern_of(sample._replace(errors=real, w=w), bias)
    errors = left if pattern else errors
    order = errors.argsort()
    errors, w = errors[order], w[order]
    typical = np.dot(w, w)  # the share of one more row
    probabilities = (w.cumsum() - w / 2 + typical / 2) / (1 + typical)
    # Rounding must not put the rows of a perfect fit outside their own intervals.
    errors += np.sign(probabilities - 0.5) * rounding / (pattern.scale.least if pattern else 1)
    if len(errors) > KNOTS:
        first, last = ndtri(probabilities[[0, -1]])
        knots = ndtr(np.linspace(first, last, KNOTS))  # closer together in the tails
        probabilities, errors = knots, np.interp(knots, probabilities, errors)
    return Noise(probabilities, errors, len(w), len(w) - 1, None, pattern)
