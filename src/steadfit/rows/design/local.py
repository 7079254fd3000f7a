"""Columns of which each row touches a few neighbours, as in a spline.

A row is kept as its cell and its place there, which takes a fifth of the memory of its entries. Those
are worked out for a block at a time, and are then a sparse matrix like any other.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.rows.design.base import Design, Selection
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.levels import Levels
from steadfit.rows.design.sparse import Sparse, compiled

KEPT = 8_000_000  # entries; up to so many are worked out once, for all blocks
# Up to so many entries, and multiplications in a dense Gram matrix, Numba would not win back its start.
FEW_ENTRIES, FEW_PRODUCTS = 700_000, 8e9
BLAS_GAIN = 200  # how many dense multiplications take as long as one in SciPy's sparse product


class Pieces(NamedTuple):
    """A basis of piecewise cubics, at some rows."""

    cell: NDArray[np.unsignedinteger[Any]]  # for each row
    place: Floats  # for each row: the cubics' argument
    cubics: Floats  # cells x entries x 4 coefficients, the constant first
    columns: NDArray[np.int32]  # cells x entries
    width: int

    @classmethod
    def of_levels(cls, level: NDArray[Any], width: int) -> "Pieces":
        """Level k is a 1 in column k - 1, and level 0 has no column."""
        constants = np.outer(np.arange(width + 1) > 0, [1.0, 0, 0, 0])[:, None]
        columns = np.arange(-1, width, dtype=np.int32).clip(0)[:, None]
        cell = level.astype(np.promote_types(np.uint16, np.min_scalar_type(width)))
        return cls(cell, np.zeros(len(level)), constants, columns, width)

    def take(self, rows: Selection) -> "Pieces":
        return Pieces(self.cell[rows], self.place[rows], *self[2:])

    def entries(self, first: int = 0, kernels: Any = None) -> tuple[Floats, NDArray[np.int32]]:
        """Each row's values, and their columns counted from `first`."""
        if kernels:
            shape = len(self.cell), self.columns.shape[1]
            values, columns = np.empty(shape), np.empty(shape, np.int32)
            kernels.fill_entries(self, 0, first, values, columns)
            return values, columns
        place = self.place[:, None]
        constant, linear, square, cube = (self.cubics[:, :, k].take(self.cell, axis=0) for k in range(4))
        values = constant + place * (linear + place * (square + place * cube))
        return values, (self.columns + np.int32(first)).take(self.cell, axis=0)


class Local(Sparse):
    """Terms side by side. Each is a basis, or every product of two with the second changing fastest."""

    def __init__(self, terms: Sequence[Sequence[Pieces]]) -> None:
        self.terms = terms
        self.widths = [prod(basis.width for basis in term) for term in terms]
        self.sizes = [prod(basis.columns.shape[1] for basis in term) for term in terms]  # entries in a row

    def __len__(self) -> int:
        return len(self.terms[0][0].cell)

    @property
    def n_columns(self) -> int:
        return sum(self.widths)

    @property
    def n_stored(self) -> int:
        return sum(self.sizes)

    @property
    def n_held(self) -> float:
        return 1.25 * sum(map(len, self.terms))

    @once
    def matrix(self) -> Any:
        n, each = len(self), self.n_stored
        values, columns = np.empty((n, each)), np.empty((n, each), np.int32)
        kernels, entry, column = self._kernels(), 0, 0
        for term, size, width in zip(self.terms, self.sizes, self.widths, strict=True):
            _fill(term, entry, column, values, columns, kernels)
            entry, column = entry + size, column + width
        matrix = csr_array((n, column))  # its constructor would check every entry
        matrix.data, matrix.indices = values.ravel(), columns.ravel()
        matrix.indptr = np.arange(0, (n + 1) * each, each, dtype=np.int32)
        return matrix

    def times(self, coef: Floats) -> Floats:
        step = KEPT // 10 // self.n_stored
        if "matrix" in vars(self) or len(self) * self.n_stored <= KEPT:
            return super().times(coef)
        return np.concatenate(
            [self.take(slice(at, at + step)).times(coef) for at in range(0, len(self), step)]
        )

    def products(self, mass: Floats | None) -> Floats:
        is_full = self.n_columns**2 < BLAS_GAIN * self.n_stored**2
        return (
            Dense(self.dense()).products(mass) if is_full and not self._kernels() else super().products(mass)
        )

    def _kernels(self) -> Any:
        n_entries = len(self) * self.n_stored
        is_small = n_entries < FEW_ENTRIES and len(self) * self.n_columns**2 < FEW_PRODUCTS
        return compiled(0 if is_small else n_entries * (self.n_stored + 1))

    def take(self, rows: Selection) -> "Local":
        taken = Local([[basis.take(rows) for basis in term] for term in self.terms])
        if isinstance(rows, slice) and len(taken) and len(self) * self.n_stored <= KEPT:
            vars(taken)["matrix"] = super().take(rows).matrix
        return taken

    @classmethod
    def join(cls, designs: Sequence["Local"]) -> "Local":  # type: ignore[override]
        def joined(alike: Sequence[Pieces]) -> Pieces:
            cells, places, *_ = zip(*alike, strict=True)
            return alike[0]._replace(cell=np.concatenate(cells), place=np.concatenate(places))

        terms = zip(*(design.terms for design in designs), strict=True)
        return cls([[joined(alike) for alike in zip(*term, strict=True)] for term in terms])

    def beside(self, others: Sequence[Design]) -> Sparse:
        terms = list(self.terms)
        for other in others:
            if isinstance(other, Local):
                terms += other.terms
            elif isinstance(other, Levels):
                terms.append([Pieces.of_levels(other.level, other.n_columns)])
            else:
                return super().beside(others)
        return Local(terms) if others else self

    def as_float(self) -> "Local":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Local, (self.terms,)


def _fill(
    term: Sequence[Pieces], entry: int, column: int, values: Floats, columns: Any, kernels: Any
) -> None:
    """Write a term's entries from `entry` on, for columns from `column` on."""
    if kernels and len(term) == 1:
        kernels.fill_entries(term[0], entry, column, values, columns)
    elif kernels:
        left, right = term[0].entries(0, kernels), term[1].entries(column, kernels)
        kernels.fill_products(left, right, term[1].width, entry, values, columns)
    else:
        products, at = term[-1].entries(column)
        if len(term) == 2:
            first, first_at = term[0].entries()
            shape = len(at), first.shape[1] * at.shape[1]
            products = (first[:, :, None] * products[:, None]).reshape(shape)
            at = (first_at[:, :, None] * term[1].width + at[:, None]).reshape(shape)
        own = slice(entry, entry + at.shape[1])
        values[:, own], columns[:, own] = products, at
