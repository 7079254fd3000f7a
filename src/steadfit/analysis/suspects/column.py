"""One column on its own: where its values lie, and on what scale to judge them."""

from dataclasses import dataclass

import numpy as np

from steadfit.analysis.suspects.causes import is_code
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.losses.base import GAUSSIAN_MAD

ZERO_SPIKE = 0.2  # 0 in this share of the rows is a state and not a measurement; so is any value in half
REPEATED = 5  # copies of a value that make it one of the column's own


@dataclass(frozen=True)
class Form:
    """A column's values, or their logarithms, centred and scaled by medians."""

    centre: float
    spread: float
    grain: float  # half the step between neighbouring values, in spreads: no noise is taken to be finer
    zero: float | None = None  # for logarithms, the value that stands in for 0

    @classmethod
    def of(cls, values: Floats, spike: float, zero: float | None = None) -> "Form":
        values = cls(0.0, 1.0, 0.0, zero)(values[values != spike])
        step = _step(values)
        if zero is None and not np.isnan(spike):
            step = min(step or np.inf, float(np.median(np.abs(values - spike))))
        centre = float(np.median(values))
        distances = np.abs(values - centre)
        apart = distances[distances > 0]
        if 2 * len(apart) < len(values):  # most are equal, and many of the others may be faulty
            spread = float(np.quantile(apart, 0.25)) if len(apart) else step
        else:
            spread = max(float(np.median(apart)) / GAUSSIAN_MAD, step)
        spread = spread or 1.0
        return cls(centre, spread, max(step / spread / 2, 1e-7), zero)

    def __call__(self, values: Floats) -> Floats:
        if self.zero is not None:
            positive = values > 0
            logs = np.log(np.where(positive, values, self.zero - values))
            values = np.where(positive, logs, 3 * np.log(self.zero) - 2 * logs)
        reach = 1e100 * self.spread  # so that squares of scores do not overflow
        return np.clip(values - self.centre, -reach, reach) / self.spread

    def undo(self, scores: Floats) -> Floats:
        values = self.centre + self.spread * scores
        return values if self.zero is None else np.exp(np.minimum(values, 700.0))


@dataclass(frozen=True)
class Column:
    """A column of numbers or times. Categories help to predict these but are not themselves checked."""

    index: int  # in [X y]
    forms: tuple[Form, ...]  # as it is; then its logarithm, if it is positive and skewed or wide
    form: Form  # the one in which it is judged alone: the logarithm only if it is skewed
    spike: float  # a value that is never suspect, such as the 0 of an ingredient often left out; or NaN
    codes: Floats  # the values that may stand for a missing one
    degree: int  # the highest of its powers in X
    is_time: bool
    low: float  # with `high`, the range that the column can hold
    high: float
    ordered: Floats  # its values in the sample

    @classmethod
    def of(cls, values: Floats, index: int, degree: int, is_time: bool) -> "Column":
        values = np.zeros(1) if np.isnan(values).all() else np.sort(values[~np.isnan(values)])
        distinct, counts = np.unique(values, return_counts=True)
        spike = _spike(distinct, counts)
        codes = np.setdiff1d(_codes(distinct, counts), [spike])
        forms, others = [Form.of(values, spike)], values[values != spike]
        measured = others if np.isin(others, codes).all() else others[~np.isin(others, codes)]
        may_take_logarithms = not is_time and len(distinct) >= 8 and len(others) >= 15
        is_skewed = may_take_logarithms and _is_skewed(others)
        if is_skewed or (may_take_logarithms and _ranges_widely(measured)):
            forms.append(Form.of(values, spike, float(np.median(others[others > 0])) / 20))
        form = forms[is_skewed]
        low, high = _range(measured, form)
        low, high = float(np.fmin(low, spike)), float(np.fmax(high, spike))
        return cls(index, tuple(forms), form, spike, codes, degree, is_time, low, high, values)

    @once
    def small(self) -> float:
        """A low one of its positive values."""
        return float(np.quantile(self.ordered[self.ordered > 0], 0.15))

    def is_outside(self, values: Floats) -> Mask:
        """Whether a gap parts each value from the range. A sample's range may fall a little short."""
        low, high = self.form(np.array([self.low, self.high]))
        scores = self.form(values)
        is_beyond_gap = (low - scores > _gap(low)) | (scores - high > _gap(high))
        # However wide a positive column is, it has no -999.
        return np.asarray(is_beyond_gap | ((self.low >= 0) & (values <= -9) & is_code(values)))

    def is_placeholder(self, values: Floats) -> Mask:
        """Whether each value may stand for a missing one. The sample may have missed a rare code."""
        is_unseen = is_code(values) & ((values < self.ordered[0]) | (values > self.ordered[-1]))
        return np.asarray(np.isin(values, self.codes) | is_unseen)

    def is_common(self, values: Floats, factor: float | Floats) -> Mask:
        """Whether each value is too common to be a slip: a tip of 1 is no 10, as more rows have 1 than 10."""
        if not self._has_repeats:
            return np.zeros(len(values), bool)
        copies = self._count_near(values)
        is_inside = (self.low <= values) & (values <= self.high)
        half_step = self.forms[0].grain * self.forms[0].spread
        meant = self._count_near(values / factor, half_step / np.minimum(np.abs(factor), 1))
        # Slips are a small part of the rows that mean a value. But rounding may gather several values' slips.
        outnumbers = copies > np.where(copies > len(self.ordered) / 100, meant / 4, meant)
        is_small_count = np.isclose(half_step, 0.5) & (self.forms[0].spread < 6) & (values % 1 == 0)
        return np.asarray(is_inside & (is_small_count | ((copies >= REPEATED) & outnumbers)))

    @once
    def _has_repeats(self) -> bool:
        return bool(np.any(self.ordered[REPEATED - 1 :] == self.ordered[: 1 - REPEATED]))

    def _count_near(self, values: Floats, reach: float | Floats = 0.0) -> Ints:
        return self.ordered.searchsorted(values + reach, "right") - self.ordered.searchsorted(values - reach)


def _range(ordered: Floats, form: Form) -> tuple[float, float]:
    """From the middle outwards, as far as the first gap. However thin a tail is, it has none."""
    scores = form(ordered)
    steps, quarter = np.diff(scores), len(scores) // 4
    below = np.flatnonzero((steps > _gap(scores[1:]))[:quarter])
    above = np.flatnonzero((steps > _gap(scores[:-1]))[::-1][:quarter])
    return ordered[below.max(initial=-1) + 1], ordered[-2 - above.max(initial=-1)]


def _gap(scores: Floats | float) -> Floats:
    """The least step outwards that is a gap: as far again from the centre, and two spreads."""
    return np.maximum(np.abs(scores), 2.0)


def _spike(distinct: Floats, counts: Ints) -> float:
    """The commonest value that fills its share of the column and towers over the values beside it."""
    padded = np.pad(counts, 1)
    least = np.maximum(np.where(distinct == 0, ZERO_SPIKE, 0.5) * counts.sum(), 4)
    heights = counts * (counts >= np.maximum(least, 3 * np.maximum(padded[:-2], padded[2:])))
    return float(distinct[heights.argmax()]) if len(distinct) > 2 and heights.any() else np.nan


def _step(values: Floats) -> float:
    """From the median to the nearest other value."""
    distances = np.abs(values - np.partition(values, len(values) // 2)[len(values) // 2])
    return float(distances[distances > 0].min()) if distances.any() else 0.0


def _codes(distinct: Floats, counts: Ints) -> Floats:
    """Those such as 0 and 999 that stand apart from the values near them. In a run 0, 1, 2, none does."""
    codes = []
    for at in np.flatnonzero(is_code(distinct)) if len(distinct) > 2 else ():
        distances = np.abs(distinct - distinct[at])
        nearest = np.sort(distances.argsort()[1:7])
        is_beyond_gap = distances[nearest].min() > 3 * np.median(np.diff(distinct[nearest]))
        is_piled = counts[at] > 5 * counts[nearest].max()
        is_only_negative = at == 0 and distinct[0] < 0 <= distinct[1] and len(distinct) > 7
        if is_beyond_gap or is_piled or is_only_negative:
            codes.append(distinct[at])
    return np.array(codes)


def _ranges_widely(values: Floats) -> bool:
    """Whether it may be a factor of a product. The logarithms of values near 0 would rule the regressions."""
    lowest, low, middle, high = np.quantile(values, [0.02, 0.1, 0.5, 0.9])
    return bool(high > 3 * low and lowest > middle / 15 > 0)


def _is_skewed(values: Floats) -> bool:
    """Whether logarithms would suit. Negative values must be few, and too far from 0 to be the low end."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    small_counts = not values.all() and middle <= 5 * _step(values)
    if low < 0 or small_counts:
        return False
    negative = values[(values < 0) & ~is_code(values)]
    if len(negative) and -np.median(negative) < middle / 2:
        return False
    skew = (high + low - 2 * middle) / (high - low or 1)
    if skew <= max(0.1, 1.3 / np.sqrt(len(values))):
        return False
    # Logarithms must not lean further the other way.
    return bool(low == 0 or np.log(middle / low * middle / high) / np.log(high / low) < skew)
