"""How far apart two rows are, and when two distances count as equal."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import EPS, Floats, Mask
from steadfit.core.errors import DataError
from steadfit.solvers.problem.moments import Moments

FARTHEST = 1e140  # squares of distances up to this do not overflow
WIDEST_TIE = 1e-9  # the most by which tied squared distances may differ, relative to their size
SCALING_ERROR = 1e-13  # of a standard deviation, which differs this much with the order of the rows


@dataclass(frozen=True)
class Metric:
    """Euclidean distance after each column is multiplied by its `stretch`. Distances are kept squared."""

    stretch: Floats
    grain: float  # how far storing a row's decimals in binary can move it

    @classmethod
    def of(cls, moments: Moments, fractions: Mask, scale: bool) -> "Metric":
        """Columns without `fractions`, such as timestamps, are stored exactly."""
        stretch = np.ones(len(fractions))
        if scale:
            deviation = moments.deviation[:-1]
            varies = deviation > 2 * EPS * np.abs(moments.mean[:-1]) * fractions
            stretch = varies / np.where(varies, deviation, 1.0)
        size = np.abs(moments.mean[:-1]) + 4 * moments.deviation[:-1]
        return cls(stretch, EPS * float(np.linalg.norm(size * stretch * fractions)))

    def between(self, queries: Floats, candidates: Floats) -> Floats:
        """From (q, p) queries to their (q, m, p) candidates, which are overwritten.

        Subtracting before scaling loses nothing to a large offset.
        """
        candidates -= queries[:, None]
        candidates *= candidates
        q, m, p = candidates.shape
        distance: Floats = np.dot(candidates.reshape(q * m, p), self.stretch**2)
        return distance.reshape(q, m)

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
