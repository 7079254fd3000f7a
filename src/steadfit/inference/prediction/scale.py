"""The size of the noise in each row: a product of factors, one for each variable that it depends on.

Each variable is cut into bins, which for a category are its levels. A bin's factor is the mean size of its
errors given the other factors (backfitting), shrunk as far as chance explains it. A variable whose bins
differ no more than chance allows gets no factor, so even noise has none.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.prediction.bins import CHANCE, Bins, ratio
from steadfit.inference.prediction.sample import Sample, Source
from steadfit.rows import Design

ROUNDS = 4
MIN_ROWS = 60  # fewer show no pattern
LEAST_FACTOR = 0.02  # even for a bin without any error


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight between its knots, and level beyond them."""

    knots: Floats
    heights: Floats
    source: Source | None = None  # None for a curve along the fitted value

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self.heights)

    def check_loaded(self) -> None:
        if self.knots.shape != self.heights.shape or not np.isfinite(self(self.knots)).all():
            raise ValueError("'knots' and 'heights' must hold as many finite numbers")


@dataclass(frozen=True, eq=False)
class Scale:
    factors: tuple[Curve, ...] = ()
    least: float = 1.0  # factors that met in no training row must not multiply to an extreme
    most: float = 1.0

    def __call__(self, fitted: Floats, design: Design) -> Floats:
        scale = np.ones(len(fitted))
        for factor in self.factors:
            scale *= factor(factor.source.values(design) if factor.source else fitted)
        return scale.clip(self.least, self.most)

    def check(self, n_columns: int) -> None:
        inside = all(not factor.source or factor.source.is_within(n_columns) for factor in self.factors)
        if not (inside and 0 < self.least <= self.most < np.inf):
            raise ValueError("'scale' is out of range")


def scale_of(sample: Sample) -> tuple[Scale, Floats, Floats]:
    """Also each row's scale, and the same as the other rows alone give it."""
    errors, w, fitted, _, values, sources = sample
    held_out = np.ones(len(w))
    if len(w) < MIN_ROWS:
        return Scale(), held_out, held_out
    variables, origins = [fitted, *values], [None, *sources]
    binned = [
        Bins(x.astype(np.int64), w) if source and source.is_category else Bins.along(x, w)
        for x, source in zip(variables, origins, strict=True)
    ]
    sizes = _sizes(errors, w)
    thresholds = [CHANCE] + [CHANCE / len(sources) for _ in sources]  # the columns share one chance
    tests = [(bins, *bins.compare(sizes)) for bins in binned]
    if not any(p < threshold for (_, p, _), threshold in zip(tests, thresholds, strict=True)):
        return Scale(), held_out, held_out

    # The strongest go first, so that the order of the columns does not matter.
    strengths = [np.dot(bins.mass, trust * (bins.means(sizes) - 1) ** 2) for bins, _, trust in tests]
    factors: dict[int, Curve] = {}
    held_out_factors: dict[int, Floats] = {}
    for j in np.tile(np.argsort(strengths)[::-1], ROUNDS):
        bins, before = binned[j], held_out_factors.get(j, 1.0)
        left = sizes * before  # by the other factors
        left /= np.average(left, weights=w)
        p, trust = bins.compare(left)
        if p < thresholds[j] or j in factors:
            factors[j], change = _factor(bins, left, trust, origins[j])
            held_out_factors[j] = factors[j](variables[j]) * change
            held_out *= held_out_factors[j] / before
            sizes = _sizes(errors / held_out, w)
    scales = np.prod([np.ones(len(w)), *(factor(variables[j]) for j, factor in factors.items())], axis=0)
    return Scale(tuple(factors.values()), float(scales.min()), float(scales.max())), scales, held_out


def _factor(bins: Bins, sizes: Floats, trust: Floats, source: Source | None) -> tuple[Curve, Floats]:
    """Also the ratio by which it would change in each row's bin, without that row."""
    means = bins.means(sizes)
    heights = np.maximum(means, LEAST_FACTOR) ** trust
    mass, rest = bins.mass[bins.codes], bins.mass[bins.codes] - bins.w
    others = ratio(means[bins.codes] * mass - sizes * bins.w, rest)
    trusted = trust[bins.codes] * rest / (mass - trust[bins.codes] * bins.w)
    change = np.maximum(others, LEAST_FACTOR) ** trusted / heights[bins.codes]
    return Curve(bins.knots, heights, source), change


def _sizes(errors: Floats, w: Floats) -> Floats:
    """With a mean of 1, and capped so that a few wild errors make no pattern."""
    sizes, large = np.abs(errors), len(errors) * 9 // 10
    sizes = np.minimum(sizes, 1.5 * np.partition(sizes, large)[large])
    return np.asarray(sizes / (np.average(sizes, weights=w) or 1.0))
