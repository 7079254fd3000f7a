"""The range of each number in the training rows, and the new rows that lie far outside it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.wording import date_text, general, quote
from steadfit.data.encoding import Encoding
from steadfit.models.codec import check_array
from steadfit.rows import Block, Dense, Design, Rows
from steadfit.terms import Category

# A value is far if it is some lengths of the range beyond it. The next record of a heavy-tailed column
# may well be several times the last, so the more deviations a range spans, the more lengths it is given.
FEWEST_LENGTHS, MOST_LENGTHS, DEVIATIONS_A_LENGTH = 3, 20, 2
ROW_CELLS = 2048  # NumPy finds the extremes of long rows many times faster


@dataclass(frozen=True, eq=False)
class Extent:
    columns: Ints  # of X: the first of each term that is no category
    low: Floats
    high: Floats
    margin: Floats  # how far beyond those a value may lie without remark

    @classmethod
    def of(cls, rows: Rows, encoding: Encoding) -> "Extent | None":
        """One pass. None for a sparse X, whose columns are seen too seldom to have a range."""
        columns = _number_columns(encoding)
        if not len(columns) or (rows.in_memory and _is_sparse(rows.sample(1).design, columns)):
            return None
        sizes, lows, highs, means, variances = map(
            np.array, zip(*rows.reduce(partial(_measure, columns)), strict=True)
        )
        low, high, shares = lows.min(axis=0), highs.max(axis=0), sizes / sizes.sum()
        with np.errstate(all="ignore"):
            deviation = np.sqrt(shares @ (variances + (means - shares @ means) ** 2))
            lengths = np.nan_to_num((high - low) / deviation / DEVIATIONS_A_LENGTH)
        return cls(columns, low, high, (high - low) * lengths.clip(FEWEST_LENGTHS, MOST_LENGTHS))

    @classmethod
    def at_least(cls, mean: Floats, deviation: Floats, encoding: Encoding) -> "Extent":
        """One that lies within the true extent and needs no pass: a range spans two deviations or more."""
        columns = _number_columns(encoding)
        return cls(columns, mean[columns], mean[columns], 2 * FEWEST_LENGTHS * deviation[columns])

    def check(self, width: int) -> None:
        """For one that was loaded."""
        for name, values in vars(self).items():
            check_array(name, values, len(self.columns), gaps=name == "margin")
        if not ((self.columns >= 0) & (self.columns < width)).all():
            raise ValueError("'extent' names a column that the model lacks")

    def holds(self, design: Design) -> bool:
        """Whether no row is far."""
        if not len(design) or _is_sparse(design, self.columns):
            return True
        X = _numbers(design, self.columns)
        return not self._far(X if X.size < ROW_CELLS else np.array(_extremes(X))).any()

    def remarks(self, design: Design, encoding: Encoding) -> dict[int, str]:
        """For each far row, its first far column."""
        if self.holds(design):
            return {}
        far = self._far(_numbers(design, self.columns)) & (self.low < self.high)
        rows = np.flatnonzero(far.any(axis=1))
        firsts = far[rows].argmax(axis=1).tolist()
        texts = {k: self._remark(k, encoding) for k in set(firsts)}
        return {row: texts[k] for row, k in zip(rows.tolist(), firsts, strict=True)}

    def _far(self, X: Floats) -> Mask:
        lowest, highest = self.low - self.margin, self.high + self.margin
        return (lowest > X) | (highest < X)

    def _remark(self, k: int, encoding: Encoding) -> str:
        j = self.columns[k]
        written = date_text if encoding.kinds[j] == "time" else general
        ends = f"{written(self.low[k])} to {written(self.high[k])}"
        return f"{quote(encoding.names[j])} is far outside its range in training, {ends}"


def _number_columns(encoding: Encoding) -> Ints:
    if not encoding.columns:
        return np.arange(len(encoding.names))
    placed = zip(encoding.terms, encoding.spans, strict=True)
    return np.array([span.start for term, span in placed if not isinstance(term, Category)], np.int64)


def _is_sparse(design: Design, columns: Ints) -> bool:
    return design.n_stored < len(columns)


def _numbers(design: Design, columns: Ints) -> Floats:
    is_all = isinstance(design, Dense) and design.n_columns == len(columns)
    return design.dense() if is_all else design.select(columns)


def _measure(columns: Ints, block: Block) -> list[tuple[int, Floats, Floats, Floats, Floats]]:
    X = _numbers(block.design, columns)
    shares = np.full(block.n, 1 / block.n)
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.dot(shares, X)
        return [(block.n, *_extremes(X), mean, np.dot(shares, (X - mean) ** 2))]


def _extremes(X: Floats) -> tuple[Floats, Floats]:
    """Each column's lowest and highest value."""
    width = X.shape[1]
    folded = ROW_CELLS // max(width, 1)  # this many rows are read as one
    if X.flags.c_contiguous and 1 < folded < len(X) and width:
        whole = len(X) - len(X) % folded
        long = X[:whole].reshape(-1, folded * width)
        X = np.vstack([long.min(axis=0).reshape(-1, width), long.max(axis=0).reshape(-1, width), X[whole:]])
    return X.min(axis=0), X.max(axis=0)
