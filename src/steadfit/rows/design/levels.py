"""A category, as one code a row. Code k is a 1 in column k - 1; the baseline, 0, has no column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.rows.design.base import Design, Selection


class Levels(Design):
    __slots__ = ("level", "n_levels")

    def __init__(self, level: NDArray[np.integer[Any]], n_levels: int) -> None:
        self.level, self.n_levels = level, n_levels

    def __len__(self) -> int:
        return len(self.level)

    @property
    def n_columns(self) -> int:
        return self.n_levels - 1

    @property
    def n_stored(self) -> int:
        return 1

    def times(self, coef: Floats) -> Floats:
        effects = np.concatenate([np.zeros((1, *coef.shape[1:])), coef])
        return effects.take(self.level, axis=0)

    def totals(self, values: Floats | None) -> Floats:
        """The sum over each level's rows, the baseline's too, of a vector or a matrix; or their count."""
        if values is None or values.ndim == 1:
            return np.bincount(self.level, values, self.n_levels).astype(np.float64, copy=False)
        if values.shape[1] > 2:
            sums: Floats = self.indicators().T @ values
            return sums
        return np.array([self.totals(column) for column in values.T]).reshape(-1, self.n_levels).T

    def transposed_times(self, values: Floats) -> Floats:
        return self.totals(values)[1:]

    def products(self, mass: Floats | None) -> Floats:
        return np.diag(self.totals(mass)[1:])

    def column_sums(self, mass: Floats | None, y: Floats) -> Floats:
        weights = self.totals(mass)[1:]
        return np.array([weights, weights, self.transposed_times(y if mass is None else mass * y)])

    def quadratic(self, matrix: Floats) -> Floats:
        return self.times(matrix.diagonal())

    def indicators(self, mass: Floats | None = None) -> Any:
        """A sparse array with a column for every level, holding each row's mass."""
        from scipy.sparse import csr_array

        n = len(self)
        entries = np.ones(n) if mass is None else mass
        return csr_array((entries, self.level, np.arange(n + 1)), shape=(n, self.n_levels))

    def take(self, rows: Selection) -> "Levels":
        return Levels(self.level[rows], self.n_levels)

    @classmethod
    def join(cls, designs: Sequence["Levels"]) -> "Levels":
        return cls(np.concatenate([design.level for design in designs]), designs[0].n_levels)

    def dense(self) -> Floats:
        columns: Floats = (self.level == np.arange(1, self.n_levels)[:, None]).astype(np.float64)
        return columns.T

    def sparse(self) -> Any:
        return self.indicators()[:, 1:]

    def as_float(self) -> "Levels":
        """NumPy would widen narrow codes again in every product."""
        return self if self.level.dtype == np.intp else Levels(self.level.astype(np.intp), self.n_levels)
