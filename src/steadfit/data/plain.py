"""Frames of plain numbers leave nothing to decide or report, so they are read as arrays are, without Polars.

Groups and absorbed columns may be integers. Anything else sends the table the long way.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.data.base import Dataset
from steadfit.data.inputs import number_columns, number_values
from steadfit.data.query import Query
from steadfit.data.values import ColumnRows
from steadfit.rows import ArrayRows
from steadfit.rows.block import Extras, weights_of
from steadfit.tables.field import MAX_TABLE_COLUMNS, Field
from steadfit.tables.kinds import library
from steadfit.tables.names import column_names
from steadfit.tables.request import Request
from steadfit.tables.roles import GROUPS
from steadfit.tables.screening import are_plain

if TYPE_CHECKING:
    from steadfit.terms.formula import Formula

COPIED_CELLS = 4_000_000  # up to so many are copied, so that the user may go on to change the table


class _NotPlain(Exception):
    """Something calls for a decision or a note."""


def from_plain_table(table: Any, query: Query) -> Dataset | None:
    """`table` is a pandas or Polars frame, or a dict of arrays. None if it must be read in full."""
    names = column_names(table if isinstance(table, dict) else table.columns)
    query = query.joined(names, is_own=lambda name, values: False)
    renamed = any(name.endswith("_") for name in query.roles.added)  # it may be the frame's own column
    if renamed or not 0 < len(names) <= MAX_TABLE_COLUMNS:
        return None
    request, formula = query.request(names)
    if not request.features or not request.categories <= set(request.absorbed):
        return None
    try:
        return _dataset(_Columns(table, query.roles.added, request), query, formula)
    except _NotPlain:
        return None


def plain_extras(table: dict[str, Any], query: Query, request: Request) -> Extras | None:
    """`Block.extras`, if groups are integers, times are finite and counts are whole and positive."""
    try:
        return _Columns(table, query.roles.added, request).extras()
    except _NotPlain:
        return None


def _dataset(table: "_Columns", query: Query, formula: "Formula | None") -> Dataset:
    request = table.request
    listed = [j for j in request.features if j not in request.absorbed]
    X = None if formula or request.absorbed else table.matrix(listed)
    columns = dict(zip(listed, map(table.numbers, listed) if X is None else X.T, strict=True))
    fields = [Field(request.names[j], position=j) for j in listed]
    for j in request.absorbed:
        levels, columns[j] = table.factor(j)
        request.check_levels(j, len(levels))
        fields.append(Field(request.names[j], "category", j, levels=tuple(map(str, levels.tolist()))))
    y, *w = map(table.numbers, request.outcomes)
    if w and w[0].min() <= 0:
        raise _NotPlain
    extras = table.extras()
    weights = weights_of(w[0].astype(np.float64) if w else None, extras)

    encoding = query.encoding(request, formula, fields, query.options.blanks == "fill")
    if X is not None and not encoding.needs_learning:
        rows = ArrayRows(X, y, weights, extras=extras)
        return Dataset(rows, encoding, roles=request.roles, header=request.header)
    inputs = [columns[field.position] for field in encoding.inputs]
    if table.n_rows * len(inputs) <= COPIED_CELLS:
        y, *inputs = map(np.array, (y, *inputs))
    values = ColumnRows(inputs, y, weights, None, extras)
    return Dataset(values, encoding, roles=request.roles, header=request.header).learnt(table.n_rows)


class _Columns:
    """Those of a table and then those added to it, by position, and without a copy."""

    def __init__(self, table: Any, added: Mapping[str, Any], request: Request) -> None:
        self.table, self.added, self.request = table, added, request
        self.arrays = list(table.values()) if isinstance(table, dict) else []
        self.n_rows: int = getattr(self.arrays[0], "size", 0) if self.arrays else len(table)
        self.factors: dict[int, tuple[NDArray[Any], Ints]] = {}  # an absorbed column is often the cluster too

    def vector(self, j: int) -> NDArray[Any]:
        name = self.request.names[j]
        values = number_values(self.added[name] if name in self.added else self._own(j))
        if values is None or not values.size == len(values) == self.n_rows > 0:
            raise _NotPlain
        return values.reshape(-1)

    def _own(self, j: int) -> Any:
        if self.arrays:
            return self.arrays[j]
        return self.table.iloc[:, j] if library(self.table) == "pandas" else self.table.to_series(j)

    def numbers(self, j: int) -> NDArray[Any]:
        if not are_plain([self.request.names[j]], values := self.vector(j)):
            raise _NotPlain
        return values

    def matrix(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """None if those are not all columns of a frame."""
        names = [self.request.names[j] for j in positions]
        if self.arrays or not self.added.keys().isdisjoint(names):
            return None
        if (X := number_columns(self.table, positions)) is None or not are_plain(names, X):
            raise _NotPlain
        return X

    def factor(self, j: int) -> tuple[NDArray[Any], Ints]:
        if j not in self.factors:
            if (integers := self.vector(j)).dtype.kind == "f":
                raise _NotPlain
            self.factors[j] = _factorise(integers)
        return self.factors[j]

    def extras(self) -> Extras:
        extras: dict[str, Floats | Ints] = {}
        for role, j in self.request.extras.items():
            extras[role] = values = self.factor(j)[1] if role in GROUPS else self.vector(j).astype(np.float64)
            if role not in GROUPS and not np.isfinite(values).all():
                raise _NotPlain
            if role == "count" and (values.min() < 1 or (values % 1).any()):
                raise _NotPlain
        return extras


def _factorise(integers: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values in order, and each row's place among them."""
    low, high = int(integers.min()), int(integers.max())
    if high - low > 4 * len(integers) or high >= 2**63:
        return np.unique(integers, return_inverse=True)
    offsets = integers.astype(np.intp, copy=False)
    offsets = offsets - low if low else offsets
    present = np.zeros(high - low + 1, bool)  # many times quicker than a sort
    present[offsets] = True
    if present.all() and offsets is not integers:
        return np.arange(low, high + 1), offsets
    return np.flatnonzero(present) + low, (present.cumsum() - 1).take(offsets)
