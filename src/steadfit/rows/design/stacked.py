"""Numbers, categories and sparse columns side by side."""

from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from operator import iadd
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows.design.base import Design, Selection
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.levels import Levels
from steadfit.rows.design.pairs import cross_products, paired

NARROW = 24  # columns; BLAS is quicker on so few than any sum by level
MANY_PARTS = 3
SMALL = 20_000_000  # multiplications in the Gram matrix


class Stacked(Design):
    """`columns` says where each part's columns stand in X. At most one part is sparse."""

    __slots__ = ("columns", "parts")

    def __init__(self, parts: Sequence[Design], columns: Sequence[Ints]) -> None:
        self.parts, self.columns = parts, columns

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def n_columns(self) -> int:
        return sum(map(len, self.columns))

    @property
    def n_stored(self) -> int:
        return sum(part.n_stored for part in self.parts)

    @property
    def n_held(self) -> float:
        return sum(part.n_held for part in self.parts)

    def times(self, coef: Floats) -> Floats:
        products = (part.times(coef[columns]) for part, columns in placed_parts(self))
        return reduce(iadd, products) if self.n_columns else np.zeros((len(self), *coef.shape[1:]))

    def transposed_times(self, values: Floats) -> Floats:
        product = np.empty((self.n_columns, *values.shape[1:]))
        for part, columns in placed_parts(self):
            product[columns] = part.transposed_times(values)
        return product

    def products(self, mass: Floats | None) -> Floats:
        out, parts = np.empty((self.n_columns,) * 2), _fewer_parts(placed_parts(self))
        for part, columns in parts:
            out[_crossing(columns, columns)] = part.products(mass)
        for (left, rows), (right, columns) in combinations(parts, 2):
            block = cross_products(left, right, mass)
            out[_crossing(rows, columns)], out[_crossing(columns, rows)] = block, block.T
        return out

    def quadratic(self, matrix: Floats) -> Floats:
        total = np.zeros(len(self))
        for part, columns in placed_parts(self):
            total += part.quadratic(matrix[_crossing(columns, columns)])
        for (left, rows), (right, columns) in combinations(placed_parts(self), 2):
            total += 2 * paired(left, matrix[np.ix_(rows, columns)], right)
        return total

    def column_sums(self, mass: Floats | None, y: Floats) -> Floats:
        sums = np.empty((3, self.n_columns))
        for part, columns in placed_parts(self):
            sums[:, columns] = part.column_sums(mass, y)
        return sums

    def take(self, rows: Selection) -> "Stacked":
        return self._with([part.take(rows) for part in self.parts])

    @classmethod
    def join(cls, designs: Sequence["Stacked"]) -> "Stacked":
        alike = zip(*(design.parts for design in designs), strict=True)
        return designs[0]._with([parts[0].join(parts) for parts in alike])

    def dense(self) -> Floats:
        out = np.empty((len(self), self.n_columns), order="F")
        for part, columns in placed_parts(self):
            out[:, columns] = part.dense()
        return out

    def sparse(self) -> Any:
        from scipy.sparse import hstack

        stacked = hstack([part.sparse() for part in self.parts], format="csr")
        return stacked[:, np.concatenate(self.columns).argsort()]

    def as_float(self) -> "Stacked":
        return self._with([part.as_float() for part in self.parts])

    def _with(self, parts: Sequence[Design]) -> "Stacked":
        return Stacked(parts, self.columns)


def _fewer_parts(parts: list[tuple[Design, Ints]]) -> list[tuple[Design, Ints]]:
    """Beside a sparse part, many categories are quicker as more of its columns than pair by pair."""
    compact = [each for each in parts if not isinstance(each[0], Dense)]
    sparse = [part for part, _ in compact if not isinstance(part, Levels)]
    if not sparse or len(compact) <= MANY_PARTS:
        return parts
    compact.sort(key=lambda each: each[0] is not sparse[0])
    return [each for each in parts if isinstance(each[0], Dense)] + [_as_one(compact)]


def _as_one(parts: list[tuple[Design, Ints]]) -> tuple[Design, Ints]:
    """The first must be sparse."""
    (first, *others), columns = zip(*parts, strict=True)
    return first.beside(others), np.concatenate(columns)


def _crossing(rows: Ints, columns: Ints) -> Any:
    """The index of a block of a matrix. Slices are many times as quick, and will do for rising runs."""
    if len(rows) * len(columns) > 5000 and (np.diff(rows) == 1).all() and (np.diff(columns) == 1).all():
        return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return np.ix_(rows, columns)


def placed_parts(design: Design) -> list[tuple[Design, Ints]]:
    """The parts of any design that have columns, each with where those stand."""
    if isinstance(design, Stacked):
        return [each for each in zip(design.parts, design.columns, strict=True) if len(each[1])]
    return [(design, np.arange(design.n_columns))] if design.n_columns else []


def dense_part(design: Design) -> tuple[Design, Ints]:
    """The columns of numbers, and where they stand."""
    found = (each for each in placed_parts(design) if isinstance(each[0], Dense))
    return next(found, (Dense(np.empty((len(design), 0))), np.arange(0)))


def largest_category(design: Design) -> tuple[Levels | None, Ints]:
    found = [(part, columns) for part, columns in placed_parts(design) if isinstance(part, Levels)]
    return max(found, key=lambda each: len(each[1]), default=(None, np.arange(0)))


def is_worth_coding(n_rows: int, n_columns: int, n_stored: int) -> bool:
    """Whether to keep codes and sparse columns. Writing them out is quicker if X stays narrow or small."""
    return n_columns > max(NARROW, 4 * n_stored) and n_rows * n_columns**2 > SMALL


def side_by_side(parts: Sequence[Design], n_rows: int, coded: bool) -> Design:
    """One design with the columns of `parts` in order. Unless `coded`, all are written out."""
    stops = np.cumsum([part.n_columns for part in parts], dtype=np.int64)
    placed = [(part, np.arange(stop - part.n_columns, stop)) for part, stop in zip(parts, stops, strict=True)]
    compact = [(part, columns) for part, columns in placed if coded and not isinstance(part, Dense)]
    written = [(part, columns) for part, columns in placed if not coded or isinstance(part, Dense)]

    where = np.concatenate([np.arange(0), *(columns for _, columns in written)])
    numbers, start = np.empty((n_rows, len(where)), order="F"), 0
    for part, columns in written:
        numbers[:, start : start + len(columns)] = part.dense()
        start += len(columns)
    if not compact:
        return Dense(numbers)
    if sparse := [each for each in compact if not isinstance(each[0], Levels)]:
        compact = [*(each for each in compact if isinstance(each[0], Levels)), _as_one(sparse)]
    return Stacked([Dense(numbers), *(part for part, _ in compact)], [where, *(at for _, at in compact)])
