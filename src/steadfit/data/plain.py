"""Frames of plain numbers leave nothing to decide or report, so they are read as arrays are, without Polars.

Each function here returns None for anything else, and the table is then read in full.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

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
from steadfit.tables.names import column_names
from steadfit.tables.options import Request, check_levels
from steadfit.tables.roles import GROUPS
from steadfit.tables.screening import are_plain

COPIED_CELLS = 4_000_000  # up to so many are copied, so that the user may go on to change the table


def from_plain_table(table: Any, query: Query) -> Dataset | None:
    """`table` is a pandas or Polars frame, or a dict of columns. Absorbed columns must be integers."""
    is_dict = isinstance(table, dict)
    names = column_names(table if is_dict else table.columns)
    query = query.joined(names, is_own=lambda name, values: False)
    renamed = any(name.endswith("_") for name in query.roles.added)  # it may be the frame's own column
    if renamed or not 0 < len(names) <= MAX_TABLE_COLUMNS:
        return None
    request, formula = query.request(names)
    if not request.features or not request.categories <= set(request.absorbed):
        return None
    own = list(table.values()) if is_dict else []

    @cache
    def column(j: int) -> Any:
        if j >= len(names):
            return query.roles.added[request.names[j]]
        return own[j] if is_dict else getattr(table, "iloc", table)[:, j]  # of pandas, or of Polars

    n_rows = getattr(own[0], "size", 0) if is_dict else len(table)
    if not n_rows or any(np.shape(each)[:1] != (n_rows,) for each in own if hasattr(each, "shape")):
        return None
    outcomes = _numbers(request, request.outcomes, column, n_rows)
    factors = {j: _factor(column(j), n_rows) for j in request.absorbed}
    known = {role: factors[j] for role, j in request.extras.items() if role in GROUPS and j in factors}
    extras = plain_extras(
        {role: column(j) for role, j in request.extras.items() if role not in known}, n_rows
    )
    if outcomes is None or extras is None or None in factors.values():
        return None
    y, *w = outcomes
    if w and w[0].min() <= 0:
        return None
    extras = {role: factor[1] for role, factor in known.items() if factor} | dict(extras)
    weights = weights_of(w[0].astype(np.float64) if w else None, extras)

    listed = [j for j in request.features if j not in factors]
    fields, columns = [Field(request.names[j], position=j) for j in listed], {}
    for j, (levels, codes) in ((j, factor) for j, factor in factors.items() if factor):
        check_levels(request, j, len(levels))
        fields.append(Field(request.names[j], "category", j, levels=tuple(map(str, levels.tolist()))))
        columns[j] = codes
    is_matrix = not (is_dict or formula or factors) and max(listed) < len(names)
    X = number_columns(table, listed) if is_matrix else None
    if X is not None and len(X) == n_rows and are_plain([field.name for field in fields], X):
        columns |= zip(listed, X.T, strict=True)
    elif not is_matrix and (numbers := _numbers(request, listed, column, n_rows)) is not None:
        columns |= zip(listed, numbers, strict=True)
    else:
        return None

    encoding = query.encoding(request, formula, fields, query.options.blanks == "fill")
    if X is not None and not encoding.needs_learning:
        return Dataset(ArrayRows(X, y, weights, extras=extras), encoding, roles=request.roles)
    inputs = [columns[field.position] for field in encoding.inputs]
    if n_rows * len(inputs) <= COPIED_CELLS:
        y, *inputs = map(np.array, (y, *inputs))
    values = ColumnRows(inputs, y, weights, None, extras)
    return Dataset(values, encoding, roles=request.roles).learnt(n_rows)


def _numbers(
    request: Request, positions: Sequence[int], column: Callable[[int], Any], n_rows: int
) -> list[NDArray[Any]] | None:
    found = []
    for j in positions:
        values = _vector(column(j), n_rows)
        if values is None or not are_plain([request.names[j]], values):
            return None
        found.append(values)
    return found


def plain_extras(columns: Mapping[str, Any], n_rows: int) -> Extras | None:
    """`Block.extras`, if groups are integers, times are finite and counts are whole and positive."""
    extras: dict[str, Floats | Ints] = {}
    for role, column in columns.items():
        if role in GROUPS and (factor := _factor(column, n_rows)):
            extras[role] = factor[1]
            continue
        values = _vector(column, n_rows)
        if role in GROUPS or values is None or not np.isfinite(values).all():
            return None
        if role == "count" and (values.min() < 1 or (values % 1).any()):
            return None
        extras[role] = values.astype(np.float64)
    return extras


def _factor(column: Any, n_rows: int) -> tuple[NDArray[Any], Ints] | None:
    """The distinct integers in order, and each row's place among them."""
    integers = _vector(column, n_rows)
    if integers is None or integers.dtype.kind == "f":
        return None
    low, high = int(integers.min()), int(integers.max())
    if high - low > 4 * n_rows or high >= 2**63:
        return np.unique(integers, return_inverse=True)
    offsets = integers.astype(np.intp, copy=False)
    offsets = offsets - low if low else offsets
    present = np.zeros(
        high - low + 1, bool
    )  # a table of all possible values is many times quicker than a sort
    present[offsets] = True
    if present.all() and offsets is not integers:
        return np.arange(low, high + 1), offsets
    return np.flatnonzero(present) + low, (present.cumsum() - 1).take(offsets)


def _vector(column: Any, n_rows: int) -> NDArray[Any] | None:
    values = number_values(column)
    return values.reshape(-1) if values is not None and values.size == len(values) == n_rows else None
