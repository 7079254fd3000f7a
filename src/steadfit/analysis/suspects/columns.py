"""Each column of the table [X y] on its own: where its values lie, and on what scale to judge them."""

from dataclasses import dataclass

import numpy as np

from steadfit.analysis.suspects.causes import is_placeholder
from steadfit.analysis.suspects.layout import Layout
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.neighbors import Compact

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
    forms: tuple[Form, ...]  # as it is; then its logarithm, if it is positive and skewed
    spike: float  # a value that is never suspect, such as the 0 of an ingredient often left out; or NaN
    degree: int  # the highest of its powers in X
    is_time: bool
    low: float  # with `high`, the range that the column can hold
    high: float
    ordered: Floats  # its values in the sample; none, unless some are repeated

    @classmethod
    def of(cls, values: Floats, index: int, degree: int, is_time: bool) -> "Column":
        values = np.zeros(1) if np.isnan(values).all() else np.sort(values[~np.isnan(values)])
        distinct, counts = np.unique(values, return_counts=True)
        spike = _spike(distinct, counts)
        forms, others = [Form.of(values, spike)], values[values != spike]
        if not is_time and len(distinct) >= 8 and _is_skewed(others):
            forms.append(Form.of(values, spike, float(np.median(others)) / 20))
        low, high = _range(others, forms[-1])
        low, high = float(np.fmin(low, spike)), float(np.fmax(high, spike))
        ordered = values if counts.max() >= REPEATED else values[:0]
        return cls(index, tuple(forms), spike, degree, is_time, low, high, ordered)

    def is_outside(self, values: Floats) -> Mask:
        """Whether a gap parts each value from the range. A sample's range may fall a little short."""
        form = self.forms[-1]
        low, high = form(np.array([self.low, self.high]))
        scores = form(values)
        outside: Mask = (low - scores > _gap(low)) | (scores - high > _gap(high))
        return outside

    def is_own(self, values: Floats, factor: float | Floats) -> Mask:
        """Whether each value is too common to be a slip: a tip of 1 is no 10, as more rows have 1 than 10."""
        if not len(self.ordered):
            return np.zeros(len(values), bool)
        copies = self._count_near(values)
        repeated = (copies >= REPEATED) & (self.low <= values) & (values <= self.high)
        half_step = self.forms[0].grain * self.forms[0].spread
        meant = self._count_near(values / factor, half_step / np.minimum(np.abs(factor), 1))
        # Slips are a small part of the rows that mean a value. But rounding may gather several values' slips.
        return repeated & (copies > np.where(copies > len(self.ordered) / 100, meant / 4, meant))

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


def _is_skewed(values: Floats) -> bool:
    """Whether logarithms would suit. Negative values must be few, and too far from 0 to be the low end."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    small_counts = not values.all() and middle <= 5 * _step(values)
    if len(values) < 15 or low < 0 or small_counts:
        return False
    negative = values[(values < 0) & ~is_placeholder(values)]
    if len(negative) and -np.median(negative) < middle / 2:
        return False
    skew = (high + low - 2 * middle) / (high - low or 1)
    if skew <= max(0.1, 1.3 / np.sqrt(len(values))):
        return False
    # Logarithms must not lean further the other way.
    return bool(low == 0 or np.log(middle / low * middle / high) / np.log(high / low) < skew)


@dataclass(frozen=True)
class Columns:
    """The checked columns, the target last, and the check of each against the rest of its category."""

    checked: tuple[Column, ...]
    compact: Compact
    switches: Ints  # the numbers of X that take two values
    on: Floats  # the rarer value of each switch
    # How far the median of some rows lies from the centre of each checked column:
    switch_effects: Floats  # for the rows with each switch on, then for those with none on
    level_effects: dict[int, Floats]  # for each level of each category

    @classmethod
    def of(cls, table: Floats, layout: Layout) -> "Columns":
        compact = layout.compact
        checked = [
            Column.of(table[:, j], j, layout.degrees[j], layout.fields[j].kind == "time")
            for j in np.flatnonzero(np.append(compact.n_levels, 0) == 0).tolist()
        ]
        X = table[:, :-1]
        low, high = X.min(axis=0), X.max(axis=0)
        two_valued = ((low == X) | (high == X)).all(axis=0) & (low < high)
        switches = np.flatnonzero(two_valued & (compact.n_levels == 0))
        on = np.where((high == X).mean(axis=0) <= 0.5, high, low)[switches]
        switch_effects = np.zeros((len(switches) + 1, len(checked)))
        level_effects = {int(j): np.zeros((compact.n_levels[j], len(checked))) for j in compact.categories}
        columns = cls(tuple(checked), compact, switches, on, switch_effects, level_effects)
        columns._polish(table)
        return columns

    def _polish(self, table: Floats) -> None:
        """Fill in the effects by two sweeps of Tukey's median polish.

        The finest category goes first. Two sweeps would not undo what coarser ones took of its effects.
        """
        groups: list[tuple[Ints, Floats]] = []
        if len(self.switches):
            groups += zip(map(np.flatnonzero, self._switched(table).T), self.switch_effects, strict=True)
        for j, effects in sorted(self.level_effects.items(), key=lambda item: -len(item[1])):
            order = table[:, j].argsort(kind="stable")
            starts = table[order, j].searchsorted(np.arange(1, len(effects)))
            groups += zip(np.split(order, starts), effects, strict=True)
        scores = np.where(self.exempt(table), np.nan, self.scores(table))
        for members, effect in 2 * groups:
            shift = medians(scores[members])
            scores[members] -= shift
            effect += shift

    @property
    def indices(self) -> list[int]:
        return [column.index for column in self.checked]

    def exempt(self, table: Floats) -> Mask:
        """The cells that are never suspect: blanks and spikes."""
        cells = table[:, self.indices]
        exempt: Mask = np.isnan(cells) | (cells == [column.spike for column in self.checked])
        return exempt

    def outside(self, table: Floats) -> Mask:
        return np.stack([column.is_outside(table[:, column.index]) for column in self.checked]).T

    def scores(self, table: Floats) -> Floats:
        """Each cell's distance from the usual value, in spreads."""
        scores = np.stack([column.forms[-1](table[:, column.index]) for column in self.checked]).T
        scores -= self._effects(table)
        scores[self.exempt(table)] = 0
        return scores

    def usual(self, table: Floats) -> Floats:
        shifts = np.zeros((len(table), len(self.checked))) + self._effects(table)
        return np.stack([column.forms[-1].undo(shifts[:, k]) for k, column in enumerate(self.checked)]).T

    def _effects(self, table: Floats) -> Floats | float:
        total = np.dot(self._switched(table), self.switch_effects) if len(self.switches) else 0.0
        return sum((effects[table[:, j].astype(np.intp)] for j, effects in self.level_effects.items()), total)

    def _switched(self, table: Floats) -> Floats:
        is_on = table[:, self.switches] == self.on
        return np.column_stack([is_on, ~is_on.any(axis=1)]).astype(np.float64)


def medians(scores: Floats) -> Floats:
    """Of each column, passing over NaN. Fewer than three values cannot check one another, and give 0."""
    if len(scores) < 3:
        return np.zeros(scores.shape[1])
    counts, ordered, at = np.isfinite(scores).sum(axis=0), np.sort(scores, axis=0), np.arange(scores.shape[1])
    return np.where(counts >= 3, (ordered[(counts - 1) // 2, at] + ordered[counts // 2, at]) / 2, 0.0)
