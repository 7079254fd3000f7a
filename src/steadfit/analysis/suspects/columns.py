"""The columns of the table [X y], and each cell's distance from the usual value within its categories."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from steadfit.analysis.suspects.column import Column
from steadfit.analysis.suspects.curves import Curve
from steadfit.analysis.suspects.layout import Layout
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.neighbors import Compact


@dataclass(frozen=True)
class Columns:
    """The checked columns, with the target last."""

    checked: tuple[Column, ...]
    compact: Compact
    blank_codes: dict[int, int]  # of the categories that have blanks
    logarithms: bool  # whether there are rows enough to relate those too
    switches: Ints  # the numbers of X that take two values
    on: Floats  # the rarer value of each switch
    # How far the median of some rows lies from the centre of each checked column:
    switch_effects: Floats  # for the rows with each switch on, then for those with none on
    level_effects: dict[int, Floats]  # for each level of each category
    curves: dict[int, Curve] = field(default_factory=dict)  # of the target, by checked column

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
        logarithms = len(table) >= 6 * (compact.n_columns + 1)
        columns = cls(
            tuple(checked),
            compact,
            layout.blank_codes,
            logarithms,
            switches,
            on,
            switch_effects,
            level_effects,
        )
        columns._polish(table)
        return columns

    def _polish(self, table: Floats) -> None:
        """Fill in the effects by two sweeps of Tukey's median polish.

        The finest category goes first. Two sweeps would not undo what coarser ones took of its effects.
        """
        scores = np.where(self.exempt(table), np.nan, self.scores(table))
        switched = self._switched(table).T > 0 if len(self.switches) else ()
        for _ in range(2):
            for members, effect in zip(switched, self.switch_effects, strict=False):
                shift = _medians(scores[members]) if members.any() else 0
                scores[members] -= shift
                effect += shift
            for j, effects in sorted(self.level_effects.items(), key=lambda item: -len(item[1])):
                level = table[:, j].astype(np.intp)
                shifts = level_medians(scores, level, len(effects))
                scores -= shifts[level]
                effects += shifts

    @once
    def indices(self) -> Ints:
        return np.array([column.index for column in self.checked])

    def exempt(self, table: Floats) -> Mask:
        """The cells that are never suspect: blanks and spikes."""
        cells = table[:, self.indices]
        exempt: Mask = np.isnan(cells) | (cells == [column.spike for column in self.checked])
        return exempt

    def scores(self, table: Floats) -> Floats:
        """Each cell's distance from the usual value, in spreads."""
        scores = np.stack([column.form(table[:, column.index]) for column in self.checked]).T
        scores -= self._effects(table)
        scores[self.exempt(table)] = 0
        return scores

    def usual(self, table: Floats) -> Floats:
        shifts = np.zeros((len(table), len(self.checked))) + self._effects(table)
        return np.stack([column.form.undo(shifts[:, k]) for k, column in enumerate(self.checked)]).T

    def _effects(self, table: Floats) -> Floats | float:
        total = np.dot(self._switched(table), self.switch_effects) if len(self.switches) else 0.0
        return sum((effects[table[:, j].astype(np.intp)] for j, effects in self.level_effects.items()), total)

    def _switched(self, table: Floats) -> Floats:
        is_on = table[:, self.switches] == self.on
        return np.column_stack([is_on, ~is_on.any(axis=1)]).astype(np.float64)


def level_medians(scores: Floats, level: NDArray[np.integer], n_levels: int) -> Floats:
    """Levels x columns. Levels of about one size are padded with NaN and sorted together."""
    counts = np.bincount(level, minlength=n_levels)
    starts, sizes = counts.cumsum() - counts, np.ceil(1.5 ** np.ceil(np.log(counts + 1) / np.log(1.5)))
    by_level = np.vstack([scores[level.argsort(kind="stable")], np.full(scores.shape[1], np.nan)])
    medians = np.zeros((n_levels, scores.shape[1]))
    for size in np.unique(sizes):
        alike, places = np.flatnonzero(sizes == size), np.arange(int(size))[:, None]
        medians[alike] = _medians(by_level[np.where(places < counts[alike], starts[alike] + places, -1)])
    return medians


def _medians(scores: Floats) -> Floats:
    """Along the first axis, passing over NaN. Fewer than three cannot check one another, and give 0."""
    counts, ordered = np.isfinite(scores).sum(axis=0), np.sort(scores, axis=0)
    middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.where(counts >= 3, middle.mean(axis=0), 0.0)
