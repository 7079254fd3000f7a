"""Frames of plain numbers leave nothing to decide or report, so they are read as arrays are, without Polars.

Each function here returns None for anything else, and the table is then read in full.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.data.base import Dataset
from steadfit.data.encoding import Encoding
from steadfit.data.inputs import number_columns, number_values
from steadfit.rows import ArrayRows
from steadfit.rows.block import Extras, weights_of
from steadfit.tables.field import MAX_COLUMNS, Field
from steadfit.tables.names import column_names
from steadfit.tables.options import Options, Request
from steadfit.tables.roles import GROUPS, Roles
from steadfit.tables.screening import are_plain


def from_plain_frame(frame: Any, roles: Roles, features: Any) -> Dataset | None:
    names = column_names(frame.columns)
    roles = roles.joined(names, is_own=lambda name, values: False)
    renamed = any(name.endswith("_") for name in roles.added)  # it may be the frame's own column
    if renamed or len(names) > MAX_COLUMNS:
        return None
    everything = (*names, *roles.added)
    request = Request.of(everything, roles, features, Options())
    if request.absorbed or any(powers != (1,) or j >= len(names) for j, powers in request.powers.items()):
        return None
    fields = [Field(names[j], position=j) for j in request.features]
    X = number_columns(frame, request.features)
    if X is None or not len(X) or not are_plain([field.name for field in fields], X):
        return None

    def column(j: int) -> Any:
        by_position = getattr(frame, "iloc", frame)  # of pandas, or of Polars
        return by_position[:, j] if j < len(names) else roles.added[everything[j]]

    vectors = []
    for j in request.outcomes:
        values = _vector(column(j), len(X))
        if values is None or not are_plain([everything[j]], values):
            return None
        vectors.append(values)
    y, *w = vectors
    extras = plain_extras({role: column(j) for role, j in request.extras.items()}, len(X))
    if extras is None or (w and w[0].min() <= 0):
        return None
    rows = ArrayRows(X, y, weights_of(w[0].astype(np.float64) if w else None, extras), extras=extras)
    encoding = Encoding.of(fields, {}, everything[request.target], len(everything))
    return Dataset(rows, encoding, roles=request.roles)


def plain_extras(columns: Mapping[str, Any], n_rows: int) -> Extras | None:
    """`Block.extras`, if groups are integers, times are finite and counts are whole and positive."""
    extras: dict[str, Floats | Ints] = {}
    for role, column in columns.items():
        values = _vector(column, n_rows)
        if values is None or (role in GROUPS and values.dtype.kind == "f"):
            return None
        if role in GROUPS:
            extras[role] = factorise(values)[1]
            continue
        if not np.isfinite(values).all() or (role == "count" and (values.min() < 1 or (values % 1).any())):
            return None
        extras[role] = values.astype(np.float64)
    return extras


def factorise(integers: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct values in order, and each row's place among them."""
    low, high = int(integers.min()), int(integers.max())
    if low < 0 or high > 4 * len(integers):
        return np.unique(integers, return_inverse=True)
    present = np.zeros(high + 1, bool)  # a table of all possible values is many times quicker than a sort
    present[integers] = True
    return np.flatnonzero(present), (present.cumsum() - 1).take(integers.astype(np.intp, copy=False))


def _vector(column: Any, n_rows: int) -> NDArray[Any] | None:
    values = number_values(column)
    return values.reshape(-1) if values is not None and values.size == len(values) == n_rows else None
