"""A SciPy sparse matrix, stored row by row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from steadfit.core.arrays import Floats
from steadfit.rows.design.base import Design, Selection
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.stacked import is_worth_coding


class Sparse(Design):
    __slots__ = ("matrix",)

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
        product: Floats = self.matrix.T @ values
        return product

    def products(self, mass: Floats | None) -> Floats:
        weighted = self.matrix if mass is None else self.matrix.multiply(mass[:, None]).tocsr()
        product: Floats = (self.matrix.T @ weighted).toarray()
        return product

    def take(self, rows: Selection) -> "Sparse":
        return Sparse(self.matrix[rows])

    @classmethod
    def join(cls, designs: Sequence["Sparse"]) -> "Sparse":
        return cls(vstack([design.matrix for design in designs], format="csr"))

    def dense(self) -> Floats:
        values: Floats = self.matrix.toarray()
        return values

    def sparse(self) -> Any:
        return self.matrix

    def as_float(self) -> "Sparse":
        return self if self.matrix.dtype == np.float64 else Sparse(self.matrix.astype(np.float64))


def from_sparse(matrix: Any) -> Design:
    """The design for a SciPy matrix or array of any format."""
    design = Sparse(csr_array(matrix))
    return (
        design if is_worth_coding(len(design), design.n_columns, design.n_stored) else Dense(design.dense())
    )
