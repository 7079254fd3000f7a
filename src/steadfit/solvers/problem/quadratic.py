"""A quadratic penalty, b'Sb / 2, on the coefficients of X. The intercept is free."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Quadratic:
    """S is diag(`diagonal`), plus root' root on the columns of each of `roots`. Ridge needs only the first.

    Roots keep their digits where S would not: a stiff curve's penalty is huge, yet 0 for a straight line.
    """

    diagonal: Floats
    roots: tuple[tuple[Ints, Floats], ...] = ()

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(self.diagonal + other.diagonal, self.roots + other.roots)

    def __mul__(self, factor: float) -> "Quadratic":
        roots = tuple((columns, factor**0.5 * root) for columns, root in self.roots)
        return Quadratic(factor * self.diagonal, roots)

    def squares(self, coef: Floats) -> Floats:
        """b'Sb, for a vector or for each column of a matrix."""
        total = self.diagonal @ (coef * coef)
        return np.asarray(total + sum(((root @ coef[at]) ** 2).sum(axis=0) for at, root in self.roots))

    def value(self, coef: Floats) -> float:
        return float(self.squares(coef)) / 2

    def times(self, coef: Floats) -> Floats:
        """S b, for a vector or a matrix."""
        product: Floats = (self.diagonal * coef.T).T
        for columns, root in self.roots:
            product[columns] += root.T @ (root @ coef[columns])
        return product

    def matrix(self, columns: Ints) -> Floats:
        """S on these columns, which are in order and include those of every root."""
        matrix = np.diag(self.diagonal[columns])
        for own, root in self.roots:
            at = columns.searchsorted(own)
            matrix[np.ix_(at, at)] += root.T @ root
        return matrix

    def root_times(self, coef: Floats) -> Floats:
        """A b, for a matrix b and an A with A'A = S."""
        ridged = np.flatnonzero(self.diagonal)
        scaled = np.sqrt(self.diagonal[ridged])[:, None] * coef[ridged]
        return np.vstack([scaled, *(root @ coef[columns] for columns, root in self.roots)])
