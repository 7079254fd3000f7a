"""Telling tables from arrays, and checking arrays. Nothing here imports a table library."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.forked import stranded
from steadfit.rows.block import check_finite
from steadfit.tables.names import tidy


def library(data: Any) -> str:
    """The package that defines the type of `data`."""
    return type(data).__module__.partition(".")[0]


def is_file(data: Any) -> bool:
    """A path, a list of paths, or an open file."""
    if isinstance(data, list | tuple) and data:
        return all(_is_path(item) for item in data)
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def _is_path(item: Any) -> bool:
    """Text in a list is a path unless it is a number."""
    return isinstance(item, os.PathLike) or (
        isinstance(item, str) and not re.fullmatch(r"[-+.0-9eE\s]*", item)
    )


def is_table(data: Any) -> bool:
    """A file, a frame, a named series, a dict of columns, a list of dicts, or an array with named fields."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    records = isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)
    series = library(data) in ("pandas", "polars") and bool(name_of(data, ""))
    frame = hasattr(type(data), "columns")
    return records or series or frame or isinstance(data, Mapping) or is_file(data)


def is_frame(data: Any) -> bool:
    """A pandas or Polars frame that this process can read."""
    usable = ("pandas",) if stranded() else ("pandas", "polars")
    return type(data).__name__ == "DataFrame" and library(data) in usable


def is_record(data: Any, names: Sequence[str]) -> bool:
    """A pandas series whose labels are column names."""
    series = type(data).__name__ == "Series" and library(data) == "pandas"
    return series and all(name in data.index for name in names)


def is_column(choice: Any) -> bool:
    """Whether a target or weights name a column, as opposed to holding its values."""
    return isinstance(choice, str | Integral)


def name_of(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return (tidy(name) if isinstance(name, str) else "") or default


def check_aligned(data: Any, values: Any, role: str) -> None:
    """Rows are paired by position, which is surely a slip if pandas has the same labels in another order."""
    if library(data) == library(values) == "pandas" and hasattr(values, "index"):
        ours, theirs = data.index, values.index
        if len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all():
            raise DataError(
                f"X and {role} have the same index in different orders. "
                f"Pass {role}.loc[X.index] to pair rows by label, or {role}.to_numpy() by position."
            )


def finite_columns(frame: Any, positions: Sequence[int]) -> NDArray[Any] | None:
    """Those columns of a pandas or Polars frame as a matrix, if they hold only finite numbers."""
    dtypes, polars = list(frame.dtypes), library(frame) == "polars"
    for dtype in (dtypes[j] for j in positions):
        if not (
            dtype.is_float() or dtype.is_integer()
            if polars
            else isinstance(dtype, np.dtype) and dtype.kind in "fiu"
        ):
            return None
    if list(positions) != list(range(len(dtypes))):
        frame = frame[:, list(positions)] if polars else frame.take(positions, axis=1)
    return finite_values(frame.to_numpy()) if positions else None


def finite_values(values: Any) -> NDArray[Any] | None:
    if np.ma.isMaskedArray(values) or isinstance(values, list | tuple):
        return None
    array = np.asarray(values)
    return array if array.ndim and array.dtype.kind in "fiu" and np.isfinite(array).all() else None


def as_matrix(values: Any) -> NDArray[Any]:
    X = _as_numbers(values, "X")
    if X.ndim not in (1, 2):
        raise DataError(f"X must have shape (rows, columns) or (rows,), not {X.shape}.")
    return X[:, None] if X.ndim == 1 else X


def as_vector(values: Any, name: str) -> NDArray[Any]:
    vector = _as_numbers(values, name)
    if vector.ndim != 1 and vector.shape[1:] != (1,):
        raise DataError(f"{name} must have one value a row, not shape {vector.shape}.")
    return vector.reshape(-1)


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
    if len(w) != n:
        raise DataError(f"X has {n} rows but weights has {len(w)}.")
    if not w.any():
        raise DataError("All weights are zero: no rows are left to fit.")
    return w


def _as_numbers(values: Any, name: str) -> NDArray[Any]:
    if hasattr(values, "toarray"):
        raise DataError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        array = values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}.")
    return np.asarray(array)
