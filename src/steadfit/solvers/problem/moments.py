"""The first pass: counts, means and centred cross-products of [X y]. It also checks the values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.rows import Block

MAX_COLUMNS = 10_000
DRIFT = 1e-11  # sums of the same numbers in another order differ by less
LARGEST = 1e120  # squares of values between 1/LARGEST and LARGEST neither overflow nor vanish
CANCELLATION = 50.0  # the most by which a sum of squares may exceed its centred part


@dataclass(frozen=True)
class Moments:
    n: int
    weight: float
    origin: Floats  # a point in or near the data; kept apart from `offset` so that no digits are lost
    offset: Floats
    scatter: Floats  # weighted sums of products about the mean; the target is the last column
    count: int  # the observations that the rows stand for: n, unless they have counts
    roles: frozenset[str]  # the keys of their extras

    @once
    def mean(self) -> Floats:
        return self.origin + self.offset

    @once
    def deviation(self) -> Floats:
        """Population standard deviations: exactly 0 for a constant column."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0.0) / self.weight)

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share = other.weight / weight
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        scatter = self.scatter + other.scatter + (self.weight * share * gap)[:, None] * gap
        offset, count = self.offset + share * gap, self.count + other.count
        return Moments(self.n + other.n, weight, self.origin, offset, scatter, count, self.roles)

    def agrees_with(self, other: object) -> bool:
        """Whether both may be sums over the same rows."""
        if not isinstance(other, Moments):
            return False
        size, moved = self.deviation, (other.origin - self.origin) + (other.offset - self.offset)
        return bool(
            other.n == self.n
            and abs(other.weight - self.weight) <= DRIFT * self.weight
            and (np.abs(moved) <= DRIFT * size).all()
            and (np.abs(other.scatter - self.scatter) <= DRIFT * self.weight * np.outer(size, size)).all()
        )


def measure(block: Block, columns: Ints | None = None) -> Moments:
    """Shifting costs a copy, so a large block whose columns lie around zero is measured as it is.

    `columns` number the block's columns in messages, if they are only some of X.
    """
    if block.design.n_columns > MAX_COLUMNS:
        raise DataError(f"X has {block.design.n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    with np.errstate(all="ignore"):
        if block.n > 2000 and _looks_centred(block):
            origin = np.zeros(block.X.shape[1] + 1)
            origin[-1] = block.y[block.n // 2]
            products = _products(block._replace(y=block.y - origin[-1]))
        else:
            row = block.n // 2 if block.w is None else int(block.w.argmax())
            origin = np.concatenate((block.X[row], block.y[row : row + 1]))
            products = _shifted_products(block, origin)
        moments = _centred(block, products, origin)
        squares = moments.scatter.diagonal().tolist()  # on a few numbers, lists are quicker
        if any(
            raw > CANCELLATION * own
            for raw, own in zip(products.diagonal()[1:].tolist(), squares, strict=True)
        ):
            moments = _centred(block, _shifted_products(block, moments.mean), moments.mean)
        low, high = moments.weight / LARGEST**2, moments.weight * LARGEST**2
        if not (low < min(squares) and sum(squares) + moments.weight * np.dot(origin, origin) < high):
            _check_values(block, moments, columns)
    return moments


def _looks_centred(block: Block) -> bool:
    glimpse = block.X[:: block.n // 16]
    return bool((glimpse.sum(axis=0) ** 2 <= 0.95 * len(glimpse) * (glimpse * glimpse).sum(axis=0)).all())


def _products(block: Block) -> Floats:
    """[1 X y]' W [1 X y]."""
    products = np.empty((block.X.shape[1] + 2,) * 2)
    products[:-1, :-1] = block.gram()
    products[-1, :-1] = products[:-1, -1] = block.pull(block.y)
    products[-1, -1] = np.dot(block.weigh(block.y), block.y)
    return products


def _shifted_products(block: Block, origin: Floats) -> Floats:
    # NumPy is quick along long rows, so few columns are stored column by column.
    order: Literal["C", "F"] = "F" if block.X.shape[1] < 16 or block.X.flags.f_contiguous else "C"
    columns = np.empty((block.n, len(origin) + 1), order=order)
    columns[:, 0] = 1
    np.subtract(block.X, origin[:-1], out=columns[:, 1:-1], order=order)
    np.subtract(block.y, origin[-1], out=columns[:, -1])
    if block.w is not None:
        columns *= np.sqrt(block.w)[:, None]
    products: Floats = np.dot(columns.T, columns)
    return products


def _centred(block: Block, products: Floats, origin: Floats) -> Moments:
    weight, sums = float(products[0, 0]), products[0, 1:]
    offset = sums / weight
    scatter = products[1:, 1:] - sums[:, None] * offset
    return Moments(block.n, weight, origin, offset, scatter, block.n_observations, frozenset(block.extras))


def _check_values(block: Block, moments: Moments, columns: Ints | None) -> None:
    """Find what made the moments not finite, or vanish. Usually it is just a constant column."""
    if not np.isfinite(moments.scatter).all():
        block.check_finite()
    variance = moments.scatter.diagonal() / moments.weight
    fine = (variance > LARGEST**-2) & (variance + moments.origin**2 < LARGEST**2)
    for j in np.flatnonzero(~fine):
        is_target = j == block.X.shape[1]
        sizes = np.abs(block.y if is_target else block.X[:, j])
        if sizes.max() > LARGEST or 0 < sizes.max() < 1 / LARGEST:
            name = "The target" if is_target else f"Column {j if columns is None else columns[j]} of X"
            raise DataError(
                f"{name} reaches {sizes.max():g} in size at row "
                f"{block.ids[sizes.argmax()]}; the limits are {1 / LARGEST:g} and {LARGEST:g}. "
                "Change its units."
            )
