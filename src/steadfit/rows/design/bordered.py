"""Matrices with a diagonal block for the levels of one category, and a dense border for the other columns.

    [ diag(d)   right  ]
    [ below     corner ]

No row has two levels, so Gram matrices have this shape. Their Cholesky factors keep it, with `below`
zero, and the work on L levels and q other columns is L q² in place of (L + q)³.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias, overload

import numpy as np

from steadfit.core.arrays import Floats

LARGE = 1_000_000  # cells of a border
THIN = 0.05  # the share of those that are filled, below which sparse products are quicker
WIDE = 100  # columns of the other factor, from which that repays finding the filled cells


@dataclass(frozen=True, eq=False)
class Bordered:
    """`right` or `below` is None where it is zero."""

    levels: Floats
    right: Floats | None
    below: Floats | None
    corner: Floats

    __array_ufunc__ = None  # makes NumPy hand `array @ bordered` over to this class

    @classmethod
    def symmetric(cls, levels: Floats, right: Floats, corner: Floats) -> "Bordered":
        return cls(levels, right, right.T, corner)

    @classmethod
    def from_diagonal(cls, diagonal: Floats, n_levels: int) -> "Bordered":
        return cls(diagonal[:n_levels], None, None, np.diag(diagonal[n_levels:]))

    def __len__(self) -> int:
        return len(self.levels) + len(self.corner)

    @property
    def T(self) -> "Bordered":
        right, below = (None if part is None else part.T for part in (self.below, self.right))
        return Bordered(self.levels, right, below, self.corner.T)

    @property
    def border(self) -> Floats:
        """`right`, written out."""
        return np.zeros((len(self.levels), self.corner.shape[1])) if self.right is None else self.right

    def diagonal(self) -> Floats:
        return np.concatenate([self.levels, self.corner.diagonal()])

    def __add__(self, other: "Matrix") -> "Bordered":
        assert isinstance(other, Bordered)
        right, below = _sum(self.right, other.right), _sum(self.below, other.below)
        return Bordered(self.levels + other.levels, right, below, self.corner + other.corner)

    def __mul__(self, factor: float) -> "Bordered":
        right, below = (None if part is None else factor * part for part in (self.right, self.below))
        return Bordered(factor * self.levels, right, below, factor * self.corner)

    __radd__, __rmul__ = __add__, __mul__

    def scaled(self, factors: Floats) -> "Bordered":
        """Of a symmetric matrix: each row and each column times its factor."""
        top, bottom = factors[: len(self.levels)], factors[len(self.levels) :]
        border, corner = self.border * top[:, None] * bottom, self.corner * bottom[:, None] * bottom
        return Bordered.symmetric(self.levels * top * top, border, corner)

    def __abs__(self) -> "Bordered":
        right, below = (None if part is None else np.abs(part) for part in (self.right, self.below))
        return Bordered(np.abs(self.levels), right, below, np.abs(self.corner))

    def __sub__(self, other: "Matrix") -> "Bordered":
        return self + other * -1.0

    def __rsub__(self, other: "Matrix") -> "Bordered":
        return self * -1.0 + other

    def __truediv__(self, divisor: float) -> "Bordered":
        return self * (1 / divisor)

    @overload
    def __matmul__(self, other: "Bordered") -> "Bordered": ...
    @overload
    def __matmul__(self, other: Floats) -> Floats: ...
    def __matmul__(self, other: "Matrix") -> "Matrix":
        """With a vector, a dense matrix, or another of these if the product keeps the shape."""
        if not isinstance(other, Bordered):
            top, bottom = other[: len(self.levels)], other[len(self.levels) :]
            upper = _sum((self.levels * top.T).T, _product(self.right, bottom))
            return np.concatenate([upper, _sum(self.corner @ bottom, _product(self.below, top))])
        assert self.right is None or other.below is None
        return self.bordered_product(other)

    def __rmatmul__(self, other: Floats) -> Floats:
        return (self.T @ other.T).T

    def bordered_product(self, other: "Bordered") -> "Bordered":
        """The product, without the entries between different levels."""
        levels = self.levels * other.levels
        if self.right is not None and other.below is not None:
            levels += np.einsum("ij,ji->i", self.right, other.below)
        right = _sum(_scaled(other.right, self.levels[:, None]), _product(self.right, other.corner))
        below = _sum(_scaled(self.below, other.levels), _product(self.corner, other.below))
        corner = _sum(self.corner @ other.corner, _product(self.below, other.right))
        return Bordered(levels, right, below, corner)

    def schur_complement(self) -> Floats:
        """Of a symmetric matrix with positive `levels`: the corner once the levels are eliminated."""
        if self.right is None or not self.right.size:
            return self.corner.copy()
        scaled = self.scaled_border(self.levels**-0.5)
        return np.asarray(self.corner - scaled.T @ scaled)

    def scaled_border(self, factors: Floats) -> Any:
        """Each level's row times its factor. Between two large categories that is a sparse matrix."""
        scaled = _thinned(self.border) * factors[:, None]
        return scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()

    def after(self, sparse: Any) -> tuple[Any, Floats]:
        """`sparse` @ this matrix, whose `below` is zero: the levels' sparse columns, and the others."""
        levels = sparse[:, : len(self.levels)] * self.levels
        return levels.tocsr(), sparse @ np.vstack([self.border, self.corner])


Matrix: TypeAlias = Floats | Bordered


def restated(matrix: Matrix, basis: Matrix) -> Any:
    """basis' matrix basis, for a symmetric matrix and a basis whose `below` is zero."""
    if not (isinstance(matrix, Bordered) and isinstance(basis, Bordered)) or basis.right is None:
        return basis.T @ matrix @ basis
    own = matrix.levels[:, None] * basis.right
    right = _sum(own, _product(matrix.right, basis.corner))
    half = basis.right.T @ (right - own / 2)
    corner = half + half.T + basis.corner.T @ matrix.corner @ basis.corner
    return Bordered.symmetric(basis.levels**2 * matrix.levels, basis.levels[:, None] * right, corner)


def _sum(left: Any, right: Any) -> Any:
    return right if left is None else left if right is None else left + right


def _product(left: Floats | None, right: Floats | None) -> Floats | None:
    if left is None or right is None:
        return None
    if right.ndim == 1 or min(*left.shape, right.shape[1]) < WIDE:
        return left @ right
    thin = _thinned(left)
    return np.asarray(left @ _thinned(right) if thin is left else thin @ right)


def _thinned(matrix: Floats) -> Any:
    """As a sparse matrix, if it is large and mostly zero."""
    if matrix.size < LARGE or np.count_nonzero(matrix) > THIN * matrix.size:
        return matrix
    if not matrix.flags.c_contiguous and matrix.flags.f_contiguous:
        return _thinned(matrix.T).T
    from scipy.sparse import csr_array

    at, width = np.flatnonzero(matrix != 0), matrix.shape[1]  # five times as quick as SciPy's own search
    starts = at.searchsorted(width * np.arange(len(matrix) + 1))
    return csr_array((matrix.take(at), at % width, starts), matrix.shape)


def _scaled(part: Floats | None, factors: Floats) -> Floats | None:
    return None if part is None else part * factors
