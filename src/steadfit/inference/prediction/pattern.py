"""How the errors of a model differ from row to row: error = bias(fitted) + scale(row) x noise.

What is left may still be skewed one way among low predictions and another way among high ones. So each
band of rows keeps where its quantiles stand among those of all rows (recalibration).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.inference.prediction.bins import CHANCE, Bins
from steadfit.inference.prediction.sample import Sample
from steadfit.inference.prediction.scale import MIN_ROWS, Curve, Scale, scale_of
from steadfit.rows import Design

RANKS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99, 1])
NARROWEST = 0.25  # of the width over all rows, that a band may take
COMMON = 0.02  # the share of zeros that makes them a tie to allow for


@dataclass(frozen=True, eq=False)
class Bands:
    """For the rows about each knot, the share whose noise ranks below each of RANKS among all rows."""

    knots: Floats
    shares: Floats

    def convert(self, along: Floats, ranks: Floats, to_band: bool) -> Floats:
        """Ranks among all rows as ranks in each row's band, or back. Neighbouring bands blend."""
        bands, overall = np.arange(len(self.knots)), np.broadcast_to(RANKS, self.shares.shape)
        given, wanted = (overall, self.shares) if to_band else (self.shares, overall)
        end_to_end = (given + 2 * bands[:, None]).ravel()  # so that one interpolation serves all bands
        place = np.interp(along, self.knots, bands)
        band = np.floor(place)
        below, above = (np.interp(ranks + 2 * at, end_to_end, wanted.ravel()) for at in (band, band + 1))
        return np.asarray(below + (place - band) * (above - below))

    def check_loaded(self) -> None:
        are_shares = ((self.shares >= 0) & (self.shares <= 1)).all() and np.isfinite(self.knots).all()
        if not (are_shares and self.shares.shape == (*self.knots.shape, len(RANKS))):
            raise ValueError(f"'shares' must hold {len(RANKS)} shares for each knot")


@dataclass(frozen=True, eq=False)
class Pattern:
    bias: Curve | None
    middle: float  # the median error that it leaves
    scale: Scale
    by_scale: Bands | None
    by_fitted: Bands | None
    zeros: Curve | None  # the share of targets that are exactly 0, if none is less

    def margins(
        self, fitted: Floats, design: Design, ranks: list[Floats], quantile: Callable[[Floats], Floats]
    ) -> list[Floats]:
        """Each row's error beyond its bias at each of `ranks`, from the noise's quantiles in all rows."""
        scale, ranks = self.scale(fitted, design), [np.array(0.5), *ranks]
        overall_median, *overall = map(quantile, ranks)
        for bands, along in (self.by_fitted, fitted), (self.by_scale, scale):
            if bands:
                ranks = [bands.convert(along, rank, to_band=False) for rank in ranks]
        median, *ends = map(quantile, ranks)
        # With next to no noise, what is left is the pattern's own roughness, which bands would fit too well.
        nearest = [NARROWEST * (end - overall_median) for end in overall]
        reaches = [
            np.where(abs(end - median) > abs(near), end - median, near)
            for end, near in zip(ends, nearest, strict=True)
        ]
        return [self.middle + scale * (median + reach) for reach in reaches]


def without_bias(sample: Sample, rounding: float) -> tuple[Sample, Curve | None]:
    """The bias is the median error along the fitted value, if a sign test shows that it changes."""
    errors, w, fitted = sample.errors, sample.w, sample.fitted
    if len(errors) < MIN_ROWS:
        return sample, None
    bins, middle = Bins.along(fitted, w), weighted_median(errors, w)
    centred = errors - middle
    p, trust = bins.compare(np.sign(centred) * (np.abs(centred) > rounding))
    if p > CHANCE:
        return sample, None
    members = [np.flatnonzero(bins.codes == code) for code in range(len(bins.knots))]
    knots, medians = np.array([[weighted_median(x[at], w[at]) for at in members] for x in (fitted, centred)])
    bias = Curve(knots, middle + trust * medians)
    return sample._replace(errors=errors - bias(fitted)), bias


def pattern_of(sample: Sample, bias: Curve | None) -> tuple[Pattern | None, Floats]:
    """From errors without their bias. Also the noise that it leaves in each row."""
    errors, w, fitted = sample.errors, sample.w, sample.fitted
    if len(errors) < MIN_ROWS:
        return None, errors
    middle = weighted_median(errors, w)
    centred = errors - middle
    scale, scales, held_out_scales = scale_of(sample._replace(errors=centred))
    zeros = _zeros(sample)
    if not (bias or scale.factors or zeros):
        return None, errors

    noise = centred / held_out_scales  # or each row would have made its own error look ordinary
    order, ranks = noise.argsort(kind="stable"), np.empty(len(w))
    ranks[order] = (w[order].cumsum() - w[order] / 2) / w.sum()
    by_scale = _bands(ranks, w, scales) if scale.factors else None
    if by_scale:
        ranks = by_scale.convert(scales, ranks, to_band=True)
    return Pattern(bias, middle, scale, by_scale, _bands(ranks, w, fitted), zeros), noise


def _zeros(sample: Sample) -> Curve | None:
    if sample.y.min() != 0 or np.average(sample.y == 0, weights=sample.w) < COMMON:
        return None
    bins = Bins.along(sample.fitted, sample.w, fineness=0.5)
    return Curve(bins.knots, bins.means((sample.y == 0).astype(np.float64)))


def _bands(ranks: Floats, w: Floats, along: Floats) -> Bands | None:
    """None if they differ no more than chance allows."""
    bins = Bins.along(along, w, fineness=0.5)
    shares, least_p = np.tile(RANKS, (len(bins.knots), 1)), 1.0
    for k, rank in enumerate(RANKS[1:-1], start=1):
        below = (ranks < rank).astype(np.float64)
        p, trust = bins.compare(below)
        shares[:, k] += trust * (bins.means(below) - rank)
        if min(rank, 1 - rank) * bins.counts.min() >= 2:  # the test needs some rows on each side
            least_p = min(least_p, p)
    return Bands(bins.knots, np.sort(shares.clip(0, 1))) if least_p * len(RANKS) < CHANCE else None
