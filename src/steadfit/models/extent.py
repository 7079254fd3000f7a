"""The range of each number in the training rows, and the new rows that lie far outside it.

This is for a model whose X holds the table's numbers as they stand, so that fitting it costs no pass for
ranges. Other terms learn theirs with the rest of their state.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask, column_extremes
from steadfit.data.encoding import Encoding
from steadfit.rows import Dense, Design
from steadfit.rows.design import Levels
from steadfit.rows.design.stacked import placed_parts
from steadfit.solvers import Problem
from steadfit.terms.ranges import FEWEST_LENGTHS, Range, margin_of


class Spread(Protocol):
    @property
    def mean(self) -> Floats: ...

    @property
    def deviation(self) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Extent:
    columns: Ints  # of X: the first of each term that is no category
    low: Floats
    high: Floats
    margin: Floats  # how far beyond those a value may lie without remark

    @classmethod
    def of(cls, problem: Problem, encoding: Encoding) -> "Extent":
        """In one pass."""
        columns, deviation = encoding.number_columns, problem.moments.deviation
        if not len(columns):
            return cls(columns, *np.empty((3, 0)))
        low, high = problem.rows.reduce(lambda block: extremes(block.design), widest)[:, columns]
        return cls(columns, low, high, margin_of(high - low, deviation[columns]))

    @classmethod
    def at_least(cls, moments: Spread, encoding: Encoding) -> "Extent":
        """One that lies within the true extent and needs no pass: a range spans two deviations or more."""
        columns = encoding.number_columns
        mean = moments.mean[columns]
        return cls(columns, mean, mean, 2 * FEWEST_LENGTHS * moments.deviation[columns])

    def holds(self, ends: Floats) -> bool:
        """Whether rows with these `extremes` are all finite, and none is far."""
        ends = ends.take(self.columns, axis=1)
        return bool((np.maximum(self.low - ends[0], ends[1] - self.high) <= self.margin).all())

    def remarks(self, design: Design, ends: Floats, encoding: Encoding) -> dict[int, str]:
        """For each far row, its first far column. `ends` are the design's `extremes`."""
        remarks: dict[int, str] = {}
        is_near = np.ones(len(design), bool)
        for k in np.flatnonzero(self._is_far(ends[:, self.columns], slice(None)).any(axis=0)).tolist():
            j = self.columns[k]
            rows = np.flatnonzero(is_near & self._is_far(design.select([j])[:, 0], k))
            known = Range(encoding.names[j], self.low[k], self.high[k], self.margin[k])
            remarks |= dict.fromkeys(rows.tolist(), known.remark(encoding.kinds[j]))
            is_near[rows] = False
        return dict(sorted(remarks.items()))

    def _is_far(self, values: Floats, k: int | slice) -> Mask:
        return np.asarray(np.maximum(self.low[k] - values, values - self.high[k]) > self.margin[k])


def extremes(design: Design) -> Floats:
    """Two rows: each column's lowest and highest value. Those of a category are left at 0."""
    if isinstance(design, Dense) and design.values.size:
        return column_extremes(design.values)
    ends = np.zeros((2, design.n_columns))
    for part, columns in placed_parts(design) if len(design) else ():
        if isinstance(part, Dense):
            ends[:, columns] = column_extremes(part.values)
        elif not isinstance(part, Levels):
            cells = part.sparse()
            np.minimum.at(ends[0], columns[cells.indices], cells.data)
            np.maximum.at(ends[1], columns[cells.indices], cells.data)
    return ends


def widest(left: Floats, right: Floats) -> Floats:
    """The `extremes` of two sets of rows together."""
    return np.array([np.minimum(left[0], right[0]), np.maximum(left[1], right[1])])
