"""A SciPy sparse matrix, stored row by row."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, vstack

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.rows.design.base import Design, Selection
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.stacked import Stacked, is_worth_coding

COMPILED = 5_000_000  # products of cells, from which Numba is worth the time that it takes to start
FULL = 0.6  # a column with this share of its cells filled is stored dense, where it can be centred
KERNELS = "steadfit.rows.design.kernels"


class Sparse(Design):
    """No row holds a column twice."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def n_stored(self) -> int:
        return int(self.matrix.nnz) // max(len(self), 1)

    def times(self, coef: Floats) -> Floats:
        product: Floats = self.matrix @ coef
        return product

    def transposed_times(self, values: Floats) -> Floats:
        product: Floats = self._transposed @ values
        return product

    @once
    def _transposed(self) -> Any:
        X, transposed = self.matrix, csc_array(self.matrix.shape[::-1])  # X.T would copy a slice's cells
        transposed.data, transposed.indices, transposed.indptr = X.data, X.indices, X.indptr
        return transposed

    def products(self, mass: Floats | None) -> Floats:
        X = self.matrix
        if not (kernels := self._kernels()):
            weighted = X if mass is None else X.multiply(mass[:, None]).tocsr()
            product: Floats = (X.T @ weighted).toarray()
            return product
        half = np.zeros((self.n_columns,) * 2)
        kernels.add_half_products(*self._cells(), self._mass(mass), half)
        return half + half.T

    def quadratic(self, matrix: Floats) -> Floats:
        out = np.empty(len(self))
        if kernels := self._kernels():
            kernels.fill_quadratic(*self._cells(), np.ascontiguousarray(matrix), out)
            return out
        step = 1 + 1_000_000 // self.n_columns
        for start in range(0, len(self), step):
            rows = self.matrix[start : start + step]
            out[start : start + step] = rows.multiply(rows @ matrix).sum(axis=1)
        return out

    def column_sums(self, mass: Floats | None, y: Floats) -> Floats:
        if not (kernels := compiled(self.matrix.nnz)):
            return super().column_sums(mass, y)
        sums = np.zeros((self.n_columns, 3))
        kernels.add_column_sums(*self._cells(), self._mass(mass), y, sums)
        return sums.T

    def normal_times(self, mass: Floats | None, coef: Floats) -> Floats:
        if coef.shape[1] != 2 or not (kernels := self._kernels()):
            return super().normal_times(mass, coef)
        product = np.zeros(self.n_columns, np.complex128)
        kernels.add_normal_pair(*self._cells(), mass, coef[:, 0] + 1j * coef[:, 1], product)
        return np.column_stack([product.real, product.imag])

    def _kernels(self) -> Any:
        return compiled(self.matrix.nnz * (self.n_stored + 1))

    def _cells(self) -> tuple[Any, Any, Floats]:
        """Unsigned, so that the compiled loops need not allow for indexes from the end."""
        starts, columns = self.matrix.indptr, self.matrix.indices
        return starts.view(f"u{starts.itemsize}"), columns.view(f"u{columns.itemsize}"), self.matrix.data

    def _mass(self, mass: Floats | None) -> Floats:
        return np.ones(len(self)) if mass is None else np.ascontiguousarray(mass)

    def take(self, rows: Selection) -> "Sparse":
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return Sparse(self.matrix[rows])
        # SciPy would copy the cells of a slice, also if they were handed to its constructor.
        start, stop, _ = rows.indices(len(self))
        starts = self.matrix.indptr[start : max(start, stop) + 1]
        view, cells = csr_array((len(starts) - 1, self.n_columns)), slice(starts[0], starts[-1])
        view.data, view.indices = self.matrix.data[cells], self.matrix.indices[cells]
        view.indptr = starts - starts[0]
        return Sparse(view)

    @classmethod
    def join(cls, designs: Sequence["Sparse"]) -> "Sparse":
        return cls(vstack([design.matrix for design in designs], format="csr"))

    def beside(self, others: Sequence[Design]) -> "Sparse":
        """These columns and then those of `others`."""
        return Sparse(hstack([part.sparse() for part in (self, *others)], format="csr")) if others else self

    def dense(self) -> Floats:
        values: Floats = self.matrix.toarray()
        return values

    def sparse(self) -> Any:
        return self.matrix

    def as_float(self) -> "Sparse":
        return self if self.matrix.dtype == np.float64 else Sparse(self.matrix.astype(np.float64))


def compiled(work: int) -> Any:
    """The compiled loops, if they are loaded or there are enough products of cells for them."""
    return import_module(KERNELS) if KERNELS in sys.modules or work > COMPILED else None


def from_sparse(matrix: Any) -> Design:
    """The design for a SciPy matrix or array of any format."""
    is_tidy = matrix.format == "csr" and matrix.has_canonical_format
    matrix = csr_array(matrix, copy=not is_tidy)
    if not is_tidy:
        matrix.sum_duplicates()
    design = Sparse(matrix)
    if not is_worth_coding(len(design), design.n_columns, design.n_stored):
        return Dense(design.dense())
    glimpse = matrix[:: 1 + len(design) // 200]
    is_full = np.bincount(glimpse.indices, minlength=design.n_columns) > FULL * glimpse.shape[0]
    if not is_full.any():
        return design
    full, others = np.flatnonzero(is_full), np.flatnonzero(~is_full)
    return Stacked([Dense(matrix[:, full].toarray()), Sparse(matrix[:, others])], [full, others])
