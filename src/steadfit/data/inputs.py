"""Telling tables from arrays, and checking arrays. Nothing here imports a table library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.forked import polars_would_hang
from steadfit.rows import Dense, Design
from steadfit.rows.block import check_finite
from steadfit.tables.kinds import is_file, library
from steadfit.tables.roles import name_of


def is_table(data: Any) -> bool:
    """A file, a frame, a named series, a dict of columns, a list of dicts, or an array with named fields."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    records = isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)
    series = library(data) in ("pandas", "polars") and bool(name_of(data, ""))
    frame = hasattr(type(data), "columns")
    return records or series or frame or is_mapping(data) or is_file(data)


def is_mapping(data: Any) -> bool:
    """SciPy's DOK matrices are dicts too, but not of columns."""
    return isinstance(data, Mapping) and not hasattr(data, "tocsr")


def is_frame(data: Any) -> bool:
    """A pandas or Polars frame that this process can read."""
    usable = ("pandas",) if polars_would_hang() else ("pandas", "polars")
    return type(data).__name__ == "DataFrame" and library(data) in usable


def is_record(data: Any, names: Sequence[str]) -> bool:
    """A pandas series whose labels are column names."""
    series = type(data).__name__ == "Series" and library(data) == "pandas"
    return series and all(name in data.index for name in names)


def number_columns(frame: Any, positions: Sequence[int]) -> NDArray[Any] | None:
    """Those columns of a pandas or Polars frame as a matrix, if they hold only numbers."""
    dtypes = list(frame.dtypes)
    if not positions or not all(_is_number(dtypes[j]) for j in positions):
        return None
    if list(positions) == list(range(len(dtypes))):
        return number_values(frame.to_numpy())
    if library(frame) == "pandas":
        return number_values(frame.take(positions, axis=1).to_numpy())
    return number_values(type(frame)([frame.to_series(j) for j in positions]).to_numpy())


def number_values(values: Any) -> NDArray[Any] | None:
    """Anything whose dtype says that it holds numbers, as an array."""
    if np.ma.isMaskedArray(values) or not _is_number(getattr(values, "dtype", None)):
        return None
    array = np.asarray(values)
    return array if array.ndim else None


def _is_number(dtype: Any) -> bool:
    """Whether a dtype of NumPy, pandas or Polars is one of NumPy's real numbers."""
    if library(dtype) == "polars":
        return bool(dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype)))
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def as_design(values: Any) -> Design:
    """An array or a SciPy sparse matrix, without a copy."""
    if hasattr(values, "tocsr") and values.ndim == 2 and values.dtype.kind in "fiub":
        from steadfit.rows.design.sparse import from_sparse

        return from_sparse(values)
    X = _as_numbers(values, "X")
    if X.ndim not in (1, 2):
        raise DataError(f"X must have shape (rows, columns) or (rows,), not {X.shape}.")
    return Dense(X[:, None] if X.ndim == 1 else X)


def as_vector(values: Any, name: str) -> NDArray[Any]:
    vector = _as_numbers(values, name)
    if vector.ndim != 1 and vector.shape[1:] != (1,):
        raise DataError(f"{name} must have one value a row, not shape {vector.shape}.")
    return vector.reshape(-1)


def check_length(n_rows: int, length: int, name: str) -> None:
    if length != n_rows:
        raise DataError(f"X has {n_rows} rows but {name} has {length}.")


def checked_weights(values: Any, start: int = 0) -> Floats:
    """Finite weights, none negative, for the rows from `start` on."""
    w = np.ascontiguousarray(as_vector(values, "weights"), np.float64)
    check_finite(w, "weights", np.arange(start, start + len(w)) if start else None)
    if w.min(initial=0) < 0:
        row = int((w < 0).argmax())
        raise DataError(f"weights has a negative value, {w[row]:g}, at row {start + row} (counting from 0).")
    return w


def as_weights(weights: Any, n: int) -> Floats:
    w = checked_weights(weights)
    check_length(n, len(w), "weights")
    if not w.any():
        raise DataError("All weights are zero: no rows are left to fit.")
    return w


def _as_numbers(values: Any, name: str) -> NDArray[Any]:
    if hasattr(values, "toarray"):
        if min(values.shape) > 1 and values.ndim > 1:
            raise DataError(f"{name} cannot be a sparse matrix of {values.dtype} with shape {values.shape}.")
        values = values.toarray()
    try:
        array = values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}.")
    return np.asarray(array)
