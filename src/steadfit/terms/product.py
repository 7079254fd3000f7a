"""An interaction: each column of one term times each of the others'.

Together the categories put a row in one cell, so they stay one code a row. Numbers beside them fill that
cell's few columns, so the product is sparse.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.rows.design import Dense, Design, Levels
from steadfit.tables.field import MAX_COLUMNS
from steadfit.terms.base import Term
from steadfit.terms.category import Category
from steadfit.terms.number import Number
from steadfit.terms.polynomial import Polynomial
from steadfit.terms.powers import Powers
from steadfit.terms.variable import Variable, places

Part = Number | Category | Powers | Polynomial

FEW_CELLS = 8  # numbers times so few are written out
MAX_CELLS = 2**53  # so that a cell's number survives JSON


@dataclass(frozen=True)
class Product(Term):
    variables: tuple[Variable, ...] = field(default=(), init=False, metadata={"saved": False})
    parts: tuple[Part, ...] = ()
    seen: tuple[int, ...] = ()  # of several categories, the `cells` that have training rows, rising

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", tuple(part.variables[0] for part in self.parts))
        if prod(self.sizes) > MAX_CELLS:
            raise DataError(f"{self.label} has too many combinations of levels.")

    @property
    def label(self) -> str:
        return ":".join(part.label for part in self.parts)

    @property
    def name(self) -> str:
        return ":".join(part.name for part in self.parts)

    @property
    def names(self) -> list[str]:
        own = [part.names for part in self.parts]
        columns = (self._kept[:, None] * self._n_numbers + np.arange(self._n_numbers)).ravel()
        order = [*self._numbers, *self.categories]
        picks = dict(zip(order, _digits(columns, [len(own[k]) for k in order]), strict=True))
        pieces = [[names[j] for j in picks[k].tolist()] for k, names in enumerate(own)]
        return list(map(":".join, zip(*pieces, strict=True)))

    @property
    def kinds(self) -> list[str]:
        return ["product" if self._numbers else "category"] * self.width

    @property
    def width(self) -> int:
        return len(self._kept) * self._n_numbers

    @property
    def n_stored(self) -> int:
        return self.width if self._is_dense else self._n_numbers

    @property
    def shrunk(self) -> bool:
        return any(part.shrunk for part in self.parts)

    @once
    def categories(self) -> list[int]:
        """Which of the parts are."""
        return [k for k, part in enumerate(self.parts) if part.is_category]

    @property
    def sizes(self) -> list[int]:
        return [len(self.variables[k].levels) for k in self.categories]

    def cells(self, xs: Sequence[NDArray[Any]]) -> Ints:
        """One number for each combination of levels."""
        return _number([xs[k] for k in self.categories], self.sizes)

    def learn(self, xs: Sequence[NDArray[Any]], weights: Floats | None) -> "Product":
        """Raw powers get no centre, as it would change what their products span."""
        pairs = zip(self.parts, xs, strict=True)
        parts = (part if isinstance(part, Powers) else part.learn([x], weights) for part, x in pairs)
        return replace(self, parts=tuple(parts))

    def build(self, *xs: NDArray[Any]) -> Design:
        numbers = [self.parts[k].build(xs[k]).dense() for k in self._numbers]
        with np.errstate(over="ignore", invalid="ignore"):
            block = reduce(_row_products, numbers) if numbers else None
        if block is not None and not self.categories:
            return Dense(block)
        wanted = self._columns([xs[k] for k in self.categories])
        cell = places(self._kept, wanted) if self._is_pruned else wanted
        if block is None:
            return Levels(np.maximum(cell + 1, 0), self.width + 1)
        if self._is_dense:
            return Dense(_row_products(block, cell[:, None] == np.arange(len(self._kept))))

        from scipy.sparse import csr_array

        from steadfit.rows.design.sparse import Sparse

        is_in, each = cell >= 0, self._n_numbers
        columns = cell[is_in, None] * each + np.arange(each)
        starts = np.append(0, is_in.cumsum() * each)
        return Sparse(csr_array((block[is_in].ravel(), columns.ravel(), starts), (len(cell), self.width)))

    def with_variables(self, change: Callable[[Variable], Variable]) -> "Product":
        return replace(self, parts=tuple(part.with_variables(change) for part in self.parts))

    def with_all_levels(self) -> "Product":
        return replace(self, parts=tuple(part.with_all_levels() for part in self.parts))

    def without_baseline(self) -> "Product":
        first = self.categories[0]
        parts = (part.without_baseline() if k == first else part for k, part in enumerate(self.parts))
        return replace(self, parts=tuple(parts))

    def check_loaded(self) -> None:
        is_rising = (np.diff([-1, *self.seen, prod(self.sizes)]) > 0).all()
        if len(self.parts) < 2 or not is_rising or self._n_numbers > MAX_COLUMNS:
            raise ValueError("the description of a product is not valid")

    @once
    def _numbers(self) -> list[int]:
        return [k for k, part in enumerate(self.parts) if not part.is_category]

    @once
    def _n_numbers(self) -> int:
        """How many columns each cell has."""
        return prod(self.parts[k].width for k in self._numbers)

    @once
    def _widths(self) -> list[int]:
        return [self.parts[k].width for k in self.categories]

    @once
    def _is_pruned(self) -> bool:
        """As in R an empty cell keeps its column, unless that would make too many."""
        return len(self.categories) > 1 and prod(self._widths) * self._n_numbers > MAX_COLUMNS

    @once
    def _is_dense(self) -> bool:
        return bool(self._numbers) and len(self._kept) <= FEW_CELLS

    @once
    def _kept(self) -> Ints:
        """The `_columns` that are in X."""
        if not self._is_pruned:
            return np.arange(prod(self._widths))
        columns = self._columns(_digits(np.array(self.seen, np.int64), self.sizes))
        return columns[columns >= 0]

    def _columns(self, codes: Sequence[Ints]) -> Ints:
        """One number for each combination of the categories' own columns, and -1 if a level has none."""
        skipped = [size - width for size, width in zip(self.sizes, self._widths, strict=True)]
        own = [x - baseline for x, baseline in zip(codes, skipped, strict=True)]
        return np.where(reduce(np.minimum, own) < 0, -1, _number(own, self._widths))


def _row_products(left: Floats, right: NDArray[Any]) -> Floats:
    """Each column of one times each of the other. As in R, the left ones change fastest."""
    products: Floats = right[:, :, None] * left[:, None, :]
    return products.reshape(len(left), left.shape[1] * right.shape[1])


def _number(digits: Sequence[Ints], sizes: Sequence[int]) -> Ints:
    return np.asarray(sum(x.astype(np.int64) * prod(sizes[:k]) for k, x in enumerate(digits)))


def _digits(numbers: Ints, sizes: Sequence[int]) -> list[Ints]:
    return [numbers // max(prod(sizes[:k]), 1) % max(size, 1) for k, size in enumerate(sizes)]
