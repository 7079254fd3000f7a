"""A covariance on orthonormal axes, taken to the user's coefficients."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows.design import Bordered, Matrix

Restatement = tuple[Ints, Floats]  # some of the coefficients, and the matrix that gives them as reported


class UserMap(NamedTuple):
    """A matrix with a row for each of the user's coefficients. Its columns for levels, if any, are sparse."""

    levels: Any
    rest: Floats

    def times(self, right: Floats) -> Floats:
        if self.levels is None:
            return self.rest @ right
        first = self.levels.shape[1]
        return np.asarray(self.levels @ right[:first] + self.rest @ right[first:])

    def restated(self, restatement: Restatement | None) -> "UserMap":
        if restatement is None or self.levels is None:
            return UserMap(self.levels, restated(self.rest, restatement))
        positions, matrix = restatement
        levels = self.levels.tolil()
        levels[positions] = matrix @ self.levels[positions]
        return UserMap(levels.tocsr(), restated(self.rest, restatement))


@dataclass(frozen=True, eq=False)
class Covariance:
    """`back` (`middle` + a b' + b a') `back`', for a `pair` (a, b).

    Each coefficient is in units of its `size`, since in extreme units a squared error would overflow.
    """

    size: Floats
    back: UserMap
    middle: Matrix
    pair: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, back: UserMap, middle: Matrix) -> "Covariance":
        levels, rest = back
        size = np.abs(rest).sum(axis=1) + (0 if levels is None else abs(levels).sum(axis=1))
        scale = 1 / np.where(size > 0, size, 1.0)[:, None]
        scaled = UserMap(None if levels is None else (levels * scale).tocsr(), rest * scale)
        return cls(np.where(size > 0, size, np.nan), scaled, middle)

    def standard_errors(self) -> Floats:
        """NaN for what was not estimated, and negative if the variance is."""
        levels, rest = self.back
        if isinstance(self.middle, Bordered):
            mixed = 2 * (levels @ self.middle.border) + rest @ self.middle.corner
            variance = (levels * levels) @ self.middle.levels + np.vecdot(mixed, rest)
        else:
            variance = np.vecdot(rest @ self.middle, rest)
        if self.pair:
            variance += 2 * self.back.times(self.pair[0]) * self.back.times(self.pair[1])
        return np.asarray(self.size * np.sign(variance) * np.sqrt(np.abs(variance)))

    def matrix(self) -> Floats:
        levels, rest = self.back
        whole = rest if levels is None else np.hstack([levels.toarray(), rest])
        scaled = self.back.times(self.middle @ whole.T)
        if self.pair:
            outer = np.outer(self.back.times(self.pair[0]), self.back.times(self.pair[1]))
            scaled += outer + outer.T
        with np.errstate(over="ignore"):
            return scaled * self.size * self.size[:, None]


def restated(values: Floats, restatement: Restatement | None) -> Floats:
    """A vector of coefficients, or a matrix with a row for each, as they are reported."""
    if restatement is None:
        return values
    positions, matrix = restatement
    changed = values.copy()
    changed[positions] = matrix @ values[positions]
    return changed
