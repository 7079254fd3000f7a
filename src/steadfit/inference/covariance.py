"""A covariance on orthonormal axes, taken to the design's coefficients and their linear combinations."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows.design import Bordered, Matrix


class UserMap(NamedTuple):
    """A matrix with a row for each of the user's coefficients. Its columns for levels, if any, are sparse."""

    levels: Any
    rest: Floats

    def times(self, right: Floats) -> Floats:
        if self.levels is None:
            return self.rest @ right
        first = self.levels.shape[1]
        return np.asarray(self.levels @ right[:first] + self.rest @ right[first:])

    def combined(self, combinations: Any) -> "UserMap":
        """`combinations`, dense or sparse, times this matrix."""
        if self.levels is None:
            return UserMap(None, combinations @ self.rest)
        from scipy.sparse import csr_array

        return UserMap(csr_array(combinations) @ self.levels, combinations @ self.rest)

    def above(self, other: "UserMap") -> "UserMap":
        if self.levels is None:
            return UserMap(None, np.vstack([self.rest, other.rest]))
        from scipy.sparse import vstack

        return UserMap(vstack([self.levels, other.levels], format="csr"), np.vstack([self.rest, other.rest]))

    def sizes(self) -> Floats:
        """Of each row. Unlike a length it cannot overflow."""
        sizes: Floats = np.abs(self.rest).sum(axis=1)
        return sizes if self.levels is None else sizes + abs(self.levels).sum(axis=1)

    def divided(self, divisors: Floats) -> "UserMap":
        """Each row by its own, unless that is 0."""
        scale = 1 / np.where(divisors > 0, divisors, 1.0)[:, None]
        return UserMap(None if self.levels is None else (self.levels * scale).tocsr(), self.rest * scale)

    def normalised(self) -> "UserMap":
        levels, rest = scaled = self.divided(self.sizes())
        squares = np.vecdot(rest, rest) + (0 if levels is None else (levels * levels).sum(axis=1))
        return scaled.divided(np.sqrt(squares))

    def variances(self, middle: Matrix) -> Floats:
        """The diagonal of this matrix times `middle` times its transpose."""
        levels, rest = self
        if not isinstance(middle, Bordered):
            return np.asarray(np.vecdot(rest @ middle, rest))
        mixed = 2 * (levels @ middle.border) + rest @ middle.corner
        return np.asarray((levels * levels) @ middle.levels + np.vecdot(mixed, rest))

    def dense(self, rows: Any = slice(None)) -> Floats:
        rest: Floats = self.rest[rows]
        return rest if self.levels is None else np.hstack([self.levels[rows].toarray(), rest])


@dataclass(frozen=True, eq=False)
class Covariance:
    """`back` (`middle` + a b' + b a') `back`', for a `pair` (a, b), plus `added` `added`'.

    Each coefficient is in units of its `size`, since in extreme units a squared error would overflow.
    """

    size: Floats
    back: UserMap
    middle: Matrix
    pair: tuple[Floats, Floats] | None = None
    added: Floats | None = None

    @classmethod
    def of(cls, back: UserMap, middle: Matrix) -> "Covariance":
        size = back.sizes()
        return cls(np.where(size > 0, size, np.nan), back.divided(size), middle)

    def combined(self, combinations: Any) -> "Covariance":
        """That of these combinations of the coefficients, in which what was not estimated is 0."""
        sized = combinations * np.nan_to_num(self.size)
        result = Covariance.of(self.back.combined(sized), self.middle)
        added = None if self.added is None else np.nan_to_num(sized @ self.added / result.size)
        return replace(result, pair=self.pair, added=added)

    def standard_errors(self) -> Floats:
        """NaN for what was not estimated, and negative if the variance is."""
        variance = self.back.variances(self.middle) + (0 if self.added is None else self.added**2)
        if self.pair:
            variance += 2 * self.back.times(self.pair[0]) * self.back.times(self.pair[1])
        return np.asarray(self.size * np.sign(variance) * np.sqrt(np.abs(variance)))

    def in_sizes(self) -> Floats:
        """The matrix, with each coefficient in units of its size."""
        scaled = self.back.times(self.middle @ self.back.dense().T)
        if self.pair:
            outer = np.outer(self.back.times(self.pair[0]), self.back.times(self.pair[1]))
            scaled += outer + outer.T
        return scaled if self.added is None else scaled + np.outer(self.added, self.added)

    def matrix(self) -> Floats:
        with np.errstate(over="ignore"):
            return self.in_sizes() * self.size * self.size[:, None]

    def root(self) -> Floats:
        """R with R R' the matrix, but for a `pair`. It keeps the digits that collinear columns would cost."""
        values, vectors = np.linalg.eigh(self.middle @ np.eye(len(self.middle)))
        used = values > 1e-15 * values.max(initial=0.0)
        root = self.back.times(vectors[:, used] * np.sqrt(values[used]))
        root = root if self.added is None else np.column_stack([root, self.added])
        # As a triangle, it takes a file half as many digits.
        return np.asarray(np.nan_to_num(self.size)[:, None] * np.transpose(np.linalg.qr(root.T, mode="r")))
