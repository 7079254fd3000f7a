"""Columns of numbers. Products use `np.dot`: it releases the GIL where `@` on small outputs does not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.rows.design.base import Design, Selection


class Dense(Design):
    __slots__ = ("values",)

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_stored(self) -> int:
        return self.n_columns

    def times(self, coef: Floats) -> Floats:
        single = coef.shape == (1,)  # BLAS is slow on one column
        product: Floats = self.values[:, 0] * coef[0] if single else np.dot(self.values, coef)
        return product

    def transposed_times(self, values: Floats) -> Floats:
        product: Floats = np.dot(values.T, self.values).T
        return product

    def products(self, mass: Floats | None) -> Floats:
        scaled = self.values if mass is None else self.values * np.sqrt(mass)[:, None]
        product: Floats = np.dot(scaled.T, scaled)
        return product

    def quadratic(self, matrix: Floats) -> Floats:
        forms: Floats = np.einsum("ij,ij->i", self.times(matrix), self.values)
        return forms

    def column_sums(self, mass: Floats | None, y: Floats) -> Floats:
        X, mass = self.values, np.ones(len(self)) if mass is None else mass
        return np.array([np.dot(mass, X), np.einsum("i,ij,ij->j", mass, X, X), np.dot(mass * y, X)])

    def take(self, rows: Selection) -> "Dense":
        if isinstance(rows, slice) or not self.values.flags.c_contiguous:
            return Dense(self.values[rows])
        return Dense(self.values.take(rows, axis=0))

    @classmethod
    def join(cls, designs: Sequence["Dense"]) -> "Dense":
        return cls(np.concatenate([design.values for design in designs]))

    def dense(self) -> Floats:
        return self.values

    def as_float(self) -> "Dense":
        ready = self.values.dtype == np.float64 and self.values.flags.forc
        return self if ready else Dense(self.values.astype(np.float64))

    def select(self, columns: Sequence[int] | Ints) -> Floats:
        return self.values[:, columns]
