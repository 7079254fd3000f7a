"""What every kind of storage provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from steadfit.core.arrays import Floats, Ints

Selection = Ints | slice


class Design(ABC):
    """Some rows of X, never to be written to. Coefficients `beta` list the intercept first."""

    __slots__ = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def n_stored(self) -> int:
        """About how many numbers are stored for each row."""

    @property
    def n_held(self) -> float:
        """The same between passes, which is less if entries are worked out as they are needed."""
        return self.n_stored

    @abstractmethod
    def times(self, coef: Floats) -> Floats:
        """X coef, as a new array, for a vector or a matrix."""

    @abstractmethod
    def transposed_times(self, values: Floats) -> Floats:
        """X' values, for a vector or a matrix."""

    @abstractmethod
    def products(self, mass: Floats | None) -> Floats:
        """X' diag(mass) X, for masses that are not negative."""

    @abstractmethod
    def quadratic(self, matrix: Floats) -> Floats:
        """x' matrix x for each row x, for a symmetric matrix."""

    @abstractmethod
    def take(self, rows: Selection) -> Self: ...

    @classmethod
    @abstractmethod
    def join(cls, designs: Sequence[Self]) -> Self:
        """The rows of designs with the same columns, one below another."""

    @abstractmethod
    def dense(self) -> Floats:
        """X written out. That takes rows x columns of memory unless it is stored so."""

    def sparse(self) -> Any:
        """X as a SciPy array, stored row by row."""
        from scipy.sparse import csr_array

        return csr_array(self.dense())

    def as_float(self) -> Self:
        """The same values in the form that passes compute on."""
        return self

    def select(self, columns: Sequence[int] | Ints) -> Floats:
        """A few of the columns, written out."""
        picks = np.zeros((self.n_columns, len(columns)))
        picks[columns, np.arange(len(columns))] = 1.0
        return self.times(picks)

    def codes(self, start: int, stop: int) -> Ints:
        """Each row's level in the category whose 0/1 columns are start to stop. The baseline is 0."""
        numbering = np.zeros(self.n_columns)
        numbering[start:stop] = np.arange(1, stop - start + 1)
        return self.times(numbering).astype(np.int64)

    def column_sums(self, mass: Floats | None, y: Floats) -> Floats:
        """Three rows: the weighted sums of each column, of its squares, and of its products with y."""
        X, mass = self.sparse(), np.ones(len(self)) if mass is None else mass
        return np.array([mass @ X, mass @ X.multiply(X), (mass * y) @ X])

    def normal_times(self, mass: Floats | None, coef: Floats) -> Floats:
        """X' diag(mass) X coef, for a matrix."""
        fitted = self.times(coef)
        return self.transposed_times(fitted if mass is None else fitted * mass[:, None])

    def fitted(self, beta: Floats) -> Floats:
        """[1 X] beta."""
        fitted = self.times(beta[1:])
        fitted += beta[0]
        return fitted

    def pull(self, values: Floats) -> Floats:
        """[1 X]' values."""
        out = np.empty(self.n_columns + 1)
        out[0], out[1:] = values.sum(), self.transposed_times(values)
        return out

    def gram(self, mass: Floats | None) -> Any:
        """[1 X]' diag(mass) [1 X]: an array, or from a grouped design a `Bordered` matrix."""
        out = np.empty((self.n_columns + 1,) * 2)
        out[0] = out[:, 0] = self.pull(np.ones(len(self)) if mass is None else mass)
        out[1:, 1:] = self.products(mass)
        return out
