"""A few thousand rows, and the linear algebra that every solver does on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadfit.arrays import Floats, Ints
from steadfit.errors import DataError


class Block(NamedTuple):
    """Rows in float64, never to be written to. Rows of weight 0 are absent.

    Coefficients `beta` always list the intercept first; it is 0 in a model without one.
    The products use `np.dot`, which releases the GIL where `@` on small outputs does not.
    """

    X: Floats
    y: Floats
    w: Floats | None  # None when every row counts once
    ids: Ints  # one label a row, increasing and the same in every pass; for arrays, the position

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def weight(self) -> float:
        return self.n if self.w is None else float(self.w.sum())

    def residual(self, beta: Floats) -> Floats:
        fitted: Floats = np.dot(self.X, beta[1:])
        fitted += beta[0]
        return np.subtract(self.y, fitted, out=fitted)

    def weigh(self, values: Floats) -> Floats:
        return values if self.w is None else values * self.w

    def total(self, values: Floats) -> float:
        """The weighted sum of one value a row."""
        return float(values.sum() if self.w is None else np.dot(self.w, values))

    def pull(self, values: Floats) -> Floats:
        """[1 X]' W values: minus the summed gradient, when `values` are the loss's slopes."""
        values = self.weigh(values)
        out = np.empty(self.X.shape[1] + 1)
        out[0], out[1:] = values.sum(), np.dot(values, self.X)
        return out

    def gram(self, values: Floats | None = None) -> Floats:
        """[1 X]' W diag(values) [1 X], for values that are not negative."""
        mass = self.w if values is None else self.weigh(values)
        root = np.ones(self.n) if mass is None else np.sqrt(mass)
        X = self.X if mass is None else self.X * root[:, None]
        out = np.empty((X.shape[1] + 1,) * 2)
        out[0, 0], out[1:, 1:] = np.dot(root, root), np.dot(X.T, X)
        out[0, 1:] = out[1:, 0] = np.dot(root, X)
        return out

    def design(self, basis: Floats) -> Floats:
        """[1 X] basis, stored column by column."""
        columns: Floats = np.dot(basis[1:].T, self.X.T)
        columns += basis[0][:, None]
        return columns.T

    def take(self, positions: Ints) -> "Block":
        X = self.X.take(positions, axis=0) if self.X.flags.c_contiguous else self.X[positions]
        w = None if self.w is None else self.w[positions]
        return Block(X, self.y[positions], w, self.ids[positions])

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        X, y, w, ids = zip(*blocks, strict=True)
        weights = None if w[0] is None else np.concatenate(w)
        return Block(np.concatenate(X), np.concatenate(y), weights, np.concatenate(ids))

    def check_finite(self) -> None:
        check_finite(self.X, "X", self.ids)
        check_finite(self.y, "y", self.ids)


def check_finite(values: Floats, name: str, ids: Ints | None = None) -> None:
    """Raise an error that names the first NaN or infinity, by row and column from 0."""
    finite = np.isfinite(values)
    if not finite.all():
        at = np.unravel_index(finite.argmin(), values.shape)
        cause = "NaN (a missing value)" if np.isnan(values[at]) else "infinity"
        column = f", column {at[1]}" if values.ndim == 2 else ""
        row = at[0] if ids is None else ids[at[0]]
        raise DataError(f"{name} has {cause} at row {row}{column} (counting from 0).")
