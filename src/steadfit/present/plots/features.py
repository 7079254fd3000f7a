"""One column of the user's table as the horizontal axis, with the other columns held still."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.errors import DataError
from steadfit.core.wording import shortened
from steadfit.data.encoding import Encoding
from steadfit.present.plots.chart import Chart
from steadfit.rows import Block, Design
from steadfit.rows.base import uniform
from steadfit.terms import Category, Powers, Term

MAX_LEVELS = 12  # of a category, the most frequent


@dataclass(frozen=True, eq=False)
class Feature:
    term: Term
    span: slice  # its columns of X
    levels: Ints  # those shown, for a category
    index: int  # among the model's terms
    typical: Sequence[Any]  # the value at which each of those is held

    @property
    def name(self) -> str:
        return self.term.field.name

    @property
    def is_category(self) -> bool:
        return isinstance(self.term, Category)

    @property
    def label(self) -> str:
        unsigned = isinstance(self.term, Powers) and not any(k % 2 for k in self.term.powers)
        return shortened(f"|{self.name}|" if unsigned else self.name)

    def position(self, rows: Block) -> Floats:
        """Where each row goes on the axis; NaN in a category that is not shown."""
        values = self.term.values(rows.design, self.span)
        if not self.is_category:
            return values
        slots = np.full(len(self.term.field.levels), np.nan)
        slots[self.levels] = np.arange(len(self.levels))
        return np.asarray(slots[values] + 0.5 * (uniform(rows.ids, 1) - 0.5))

    def shows(self, rows: Block) -> Mask:
        return ~np.isnan(self.position(rows))

    def height(self, rows: Block, encoding: Encoding, beta: Floats) -> Floats:
        """The target, less what `beta` puts down to the other columns being away from typical."""
        others = beta[1:].copy()
        others[self.span] = 0.0
        usual = self._design(encoding, np.array([self.typical[self.index]]))
        return rows.y - (rows.design.times(others) - usual.times(others))

    def trace(self, ax: Axes, encoding: Encoding) -> tuple[Floats, Design]:
        """Positions across the axes and their rows of X. NaN parts the levels of a category."""
        if self.is_category:
            x = (np.arange(len(self.levels))[:, None] + np.array([-0.38, 0.38, np.nan])).ravel()
            return x, self._design(encoding, self.levels.repeat(3))
        low, high = ax.get_xlim()
        x = np.linspace(low + (high - low) / 22, high - (high - low) / 22, 200)
        return x, self._design(encoding, x)

    def mark_axis(self, chart: Chart) -> None:
        """Dates or the names of levels as ticks."""
        field, axis = self.term.field, chart.ax.xaxis
        if field.kind == "time":  # days since 1970, as in Matplotlib
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        elif self.is_category:
            names = [shortened(field.levels[j], 18) for j in self.levels]
            chart.ax.set_xlim(-0.6, len(names) - 0.4)
            if len(names) < len(field.levels):
                chart.notes.append(f"The {len(names)} most frequent of {len(field.levels):,} levels.")
            room = chart.inches / len(names)
            slant = {"rotation": 30 if room > 0.3 else 50, "ha": "right", "rotation_mode": "anchor"}
            chart.name_ticks(axis, names, **(slant if 0.085 * max(map(len, names)) > room else {}))

    def _design(self, encoding: Encoding, own: NDArray[Any]) -> Design:
        values = [np.full(len(own), value) for value in self.typical]
        values[self.index] = own
        return encoding.design(values, len(own))


def features_of(encoding: Encoding, beta: Floats, rows: Block, means: Floats) -> list[Feature]:
    """All the table's columns, from the one that moves the prediction most. `means` are those of all of X."""
    if not encoding.names:
        raise DataError("The model has no feature to draw against.")
    typical: list[Any] = []  # filled as the features are made, and shared by them all
    strengths = {}
    for index, (term, span) in enumerate(zip(encoding.terms, encoding.spans, strict=True)):
        values: NDArray[Any] = term.values(rows.design, span)
        if isinstance(term, Category):
            shares = np.append(1 - means[span].sum(), means[span]).round(12)  # the baseline has no column
            commonest = np.argsort(-shares, kind="stable")[:MAX_LEVELS]
            typical.append(commonest[0])
        else:
            commonest = np.arange(0)
            typical.append(np.sort(values)[rows.n // 2])
        effect = term.build(values).times(beta[1:][span])
        strengths[Feature(term, span, np.sort(commonest), index, typical)] = _strength(effect)
    return sorted(strengths, key=lambda feature: -strengths[feature])


def _strength(effect: Floats) -> float:
    """The mean distance from the median, which wild values do not decide."""
    tamed = np.clip(effect, *np.quantile(effect, [0.01, 0.99]))
    return float(np.abs(tamed - np.median(effect)).mean())
