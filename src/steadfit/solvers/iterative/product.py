"""Linear maps on thousands of levels, which are too large to write out."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once


@dataclass(frozen=True, eq=False)
class Product:
    """A product of sparse or bordered matrices that is never multiplied out."""

    factors: tuple[Any, ...] = ()

    __array_ufunc__ = None  # makes NumPy hand `array @ product` over to this class

    @once
    def T(self) -> "Product":
        return Product(tuple(factor.T for factor in reversed(self.factors)))

    def __matmul__(self, right: Floats) -> Floats:
        for factor in reversed(self.factors):
            right = factor @ right
        return right

    dot = __matmul__  # on small arrays `dot` is quicker than `@`

    def __rmatmul__(self, left: Floats) -> Floats:
        return (self.T @ left.T).T


Linear: TypeAlias = Floats | Product
IDENTITY = Product()


def chain(*factors: Any) -> Linear:
    """The product of these, which is written out if they all are."""
    if all(isinstance(factor, np.ndarray) for factor in factors):
        return np.asarray(np.linalg.multi_dot(factors))
    return Product(factors)


def largest_eigenvalue(symmetric: Linear, size: int) -> float:
    if size < 3 or not isinstance(symmetric, Product):
        matrix = symmetric @ np.eye(size) if isinstance(symmetric, Product) else symmetric
        return float(np.linalg.eigvalsh(matrix).max(initial=0.0))
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.cos(np.arange(size))
    if not (symmetric @ start).any():  # which Lanczos's method refuses
        return 0.0
    operator = LinearOperator((size, size), symmetric.__matmul__, dtype=np.float64)
    return float(eigsh(operator, 1, v0=start, tol=1e-9)[0][0])


def unit_vectors(positions: Any, size: int) -> Floats:
    """These rows of the identity matrix."""
    return np.asarray(np.asarray(positions)[:, None] == np.arange(size), np.float64)
