"""How far apart two rows are, and when two distances count as equal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.neighbors.compact import Compact
from steadfit.solvers.columns import Columns

FARTHEST = 1e140  # squares of distances up to this do not overflow
WIDEST_TIE = 1e-9  # the most by which tied squared distances may differ, relative to their size
SCALING_ERROR = 1e-13  # of a standard deviation, which differs this much with the order of the rows
SHORT = 8  # NumPy is slow to broadcast along rows of fewer columns
AXES = 32  # a category with more levels is wide: an index does not give each an axis


@dataclass(frozen=True, eq=False)
class Metric:
    """Euclidean distance after each column is multiplied by its `stretch`. Distances are kept squared.

    Rows are those of `Compact`. Any two levels of a category are 1 apart before they are stretched.
    """

    stretch: Floats
    grain: float  # how far storing a row's decimals in binary can move it
    n_levels: Ints  # for each column; 0 for a number

    @classmethod
    def of(
        cls, compact: Compact, columns: Columns, fractions: Mask, level_weights: Sequence[Floats], scale: bool
    ) -> "Metric":
        """Scaled, every column puts two random rows a mean squared distance of 2 apart."""
        mean, deviation = np.abs(columns.mean[:-1]), columns.deviation[:-1].copy()
        for j, weights in zip(compact.categories, level_weights, strict=True):
            shares = weights / weights.sum()
            deviation[j] = np.sqrt(shares @ (1 - shares) / 2)  # for two levels, that of their 0/1 column
        stretch = np.ones(len(compact))
        if scale:
            varies = deviation > 2 * EPS * mean * fractions
            stretch = varies / np.where(varies, deviation, 1.0)
        # Columns without fractions, such as timestamps, are stored exactly.
        size = (mean + 4 * deviation) * stretch * fractions
        return cls(stretch, EPS * float(np.linalg.norm(size)), compact.n_levels)

    def ignoring(self, column: int) -> "Metric":
        return replace(self, stretch=np.where(np.arange(len(self.stretch)) == column, 0.0, self.stretch))

    @once
    def coded(self) -> Ints:
        """The categories whose codes cannot be measured as numbers are."""
        return np.flatnonzero((self.n_levels > 2) & (self.stretch > 0))

    @once
    def wide(self) -> Ints:
        return np.flatnonzero((self.n_levels > AXES) & (self.stretch > 0))

    def between(self, queries: Floats, candidates: Floats) -> Floats:
        """From (q, p) queries to their (q, m, p) candidates, which are overwritten.

        Subtracting before scaling loses nothing to a large offset.
        """
        q, m, p = candidates.shape
        candidates -= queries[:, None] if p >= SHORT else queries.repeat(m, axis=0).reshape(q, m, p)
        candidates *= candidates
        if len(self.coded):
            np.minimum(candidates, np.where(self.n_levels, 1.0, np.inf), out=candidates)
        distance: Floats = np.dot(candidates.reshape(q * m, p), self.stretch**2)
        return distance.reshape(q, m)

    def place(self, X: Floats, centre: Floats) -> Floats:
        """Coordinates for an index: an axis for each number and level. Wide categories are left out."""
        placed: Floats = np.subtract(X, centre, order="F" if X.shape[1] < SHORT else "K")
        placed *= self.stretch
        if not self.n_levels.any():
            return placed
        parts = [placed[:, (self.n_levels <= 2) & (self.stretch > 0)]]
        for j in np.setdiff1d(self.coded, self.wide):
            axes = np.eye(self.n_levels[j]) * (self.stretch[j] / np.sqrt(2))
            parts.append(axes.take(X[:, j].astype(np.intp), axis=0))
        return np.hstack(parts)

    def slack(self, distance: Floats) -> Floats:
        """What rounding can add to a distance: 1.6 and 1.8 are equally far from 1.7."""
        arithmetic = (len(self.stretch) + 4) * EPS + (0 if (self.stretch == 1).all() else SCALING_ERROR)
        stored: Floats = np.minimum(4 * self.grain * np.sqrt(distance), WIDEST_TIE * distance)
        return stored + arithmetic * distance

    def check(self, queries: Floats) -> None:
        limit = FARTHEST / np.maximum(self.stretch, 1)
        if max(queries.max(), -queries.min()) > limit.min() and (far := np.abs(queries) > limit).any():
            row, column = np.argwhere(far)[0]
            raise DataError(
                f"The new data has {queries[row, column]:g} in column {column} (counting from 0), "
                f"too far away to measure; the limit there is {limit[column]:g}."
            )
