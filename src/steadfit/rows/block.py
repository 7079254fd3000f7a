"""A few thousand rows, and the linear algebra that every solver does on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.rows.design import Dense, Design
from steadfit.rows.design.base import Selection

Extras = Mapping[str, NDArray[Any]]
NO_EXTRAS: Extras = {}


class Block(NamedTuple):
    """Rows in float64, never to be written to. Rows of weight 0 are absent.

    Coefficients `beta` always list the intercept first; it is 0 in a model without one.
    """

    design: Design
    y: Floats
    w: Floats | None  # None when every row counts once
    ids: Ints  # one label a row, increasing and the same in every pass; for arrays, the position
    extras: Extras = NO_EXTRAS  # what else is known of each row, by role: its group, its time, its fold

    @property
    def X(self) -> Floats:
        """The design written out, which is free only if it is dense."""
        return self.design.dense()

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def copies(self) -> Floats:
        """How many observations each row stands for."""
        return self.extras["count"] if "count" in self.extras else np.ones(self.n)

    @property
    def n_observations(self) -> int:
        return round(float(self.copies.sum())) if "count" in self.extras else self.n

    @property
    def weight(self) -> float:
        return self.n if self.w is None else float(self.w.sum())

    def residual(self, beta: Floats) -> Floats:
        fitted = self.design.fitted(beta)
        return np.subtract(self.y, fitted, out=fitted)

    def weigh(self, values: Floats) -> Floats:
        return values if self.w is None else values * self.w

    def total(self, values: Floats) -> float:
        """The weighted sum of one value a row."""
        return float(values.sum() if self.w is None else np.dot(self.w, values))

    def pull(self, values: Floats) -> Floats:
        """[1 X]' W values: minus the summed gradient, when `values` are the loss's slopes."""
        return self.design.pull(self.weigh(values))

    def gram(self, values: Floats | None = None) -> Any:
        """[1 X]' W diag(values) [1 X], for values that are not negative."""
        return self.design.gram(self.w if values is None else self.weigh(values))

    def project(self, basis: Floats) -> Floats:
        """[1 X] basis. From dense columns it is stored column by column."""
        if not isinstance(self.design, Dense):
            return self.design.fitted(basis)
        columns: Floats = np.dot(basis[1:].T, self.X.T)
        columns += basis[0][:, None]
        return columns.T

    def take(self, rows: Selection) -> "Block":
        w = None if self.w is None else self.w[rows]
        extras = self.extras and {role: values[rows] for role, values in self.extras.items()}
        return Block(self.design.take(rows), self.y[rows], w, self.ids[rows], extras)

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        designs, y, w, ids, extras = zip(*blocks, strict=True)
        return Block(
            designs[0].join(designs),
            np.concatenate(y),
            None if w[0] is None else np.concatenate(w),
            np.concatenate(ids),
            {role: np.concatenate([each[role] for each in extras]) for role in extras[0]},
        )

    def check_finite(self) -> None:
        check_design(self.design, self.ids)
        check_finite(self.y, "y", self.ids)


def weights_of(weights: Floats | None, extras: Extras) -> Floats | None:
    """`Block.w`: each row's weight times its count."""
    counts = extras.get("count")
    return weights if counts is None else counts if weights is None else weights * counts


def check_design(design: Design, ids: Ints | None = None) -> None:
    """`check_finite` for X in any storage. Only the rows whose sum is not finite are written out."""
    with np.errstate(all="ignore"):
        sums = design.times(np.full(design.n_columns, 0.5 / max(design.n_columns, 1)))
    doubtful = np.flatnonzero(~np.isfinite(sums))[:1]
    check_finite(design.take(doubtful).dense(), "X", doubtful if ids is None else ids[doubtful])


def check_finite(values: Floats, name: str, ids: Ints | None = None) -> None:
    """Raise an error that names the first NaN or infinity, by row and column from 0."""
    finite = np.isfinite(values)
    if not finite.all():
        at = np.unravel_index(finite.argmin(), values.shape)
        cause = "NaN (a missing value)" if np.isnan(values[at]) else "infinity"
        column = f", column {at[1]}" if values.ndim == 2 else ""
        row = at[0] if ids is None else ids[at[0]]
        raise DataError(f"{name} has {cause} at row {row}{column} (counting from 0).")
