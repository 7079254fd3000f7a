"""Tables that are already in memory: pandas and Polars frames, dicts of columns and lists of records."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.tables.kinds import library
from steadfit.tables.names import column_names, quote
from steadfit.tables.table import Chunk, Piece, Table, check_width, spans


def frame_table(frame: pl.DataFrame, first_id: int = 0, mark: str = "") -> Table:
    def pieces(names: Sequence[str] | None) -> list[Piece]:
        return [
            partial(
                Chunk, frame.slice(start, size), np.arange(first_id + start, first_id + start + size), mark
            )
            for start, size in spans(frame.height, frame.width, share=4)  # short ones spread over the cores
        ]

    return Table(tuple(frame.columns), pieces, n_rows=frame.height)


def as_frame(data: Any) -> pl.DataFrame:
    """A Polars frame with tidy, distinct names."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    pairs = list(_columns(data))
    check_width(len(pairs), "The table")
    names = column_names(name for name, _ in pairs)
    columns = [as_series(values, name).alias(name) for name, (_, values) in zip(names, pairs, strict=True)]
    if not columns:
        raise DataError("The table has no columns.")
    for column in columns:
        if len(column) != len(columns[0]):
            raise DataError(
                f"{quote(names[0])} has {len(columns[0])} rows but {quote(column.name)} has {len(column)}."
            )
    return pl.DataFrame(columns)


def _columns(data: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(data, pl.DataFrame):
        return zip(data.columns, data.iter_columns(), strict=True)
    if isinstance(data, np.ndarray):
        return ((name, data[name]) for name in data.dtype.names or ())
    if isinstance(data, list | tuple):
        if not all(isinstance(record, Mapping) for record in data):
            raise DataError("A list of records must hold only dicts.")
        names = dict.fromkeys(name for record in data for name in record)
        return ((name, [record.get(name) for record in data]) for name in names)
    if hasattr(data, "column_names"):  # Arrow
        return _columns(pl.DataFrame(data))
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        return list(data.items())
    return [(data.name, data)]


def as_series(values: Any, name: str) -> pl.Series:
    """One column of any type. pandas is read through NumPy, so that PyArrow is not needed."""
    if isinstance(values, pl.Series):
        return from_objects(values.to_list()) if values.dtype == pl.Object else values
    if library(values) == "pandas" and not isinstance(getattr(values, "dtype", np.dtype(int)), np.dtype):
        return _from_extension(values)
    if isinstance(values, list | tuple):
        return from_objects(values)
    array = np.atleast_1d(
        np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
    )
    if array.size != len(array) or array.dtype.kind in "cV":
        raise DataError(
            f"Column {quote(name)} must hold one real number or text a row, not {array.dtype} {array.shape}."
        )
    array = array.reshape(-1)
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "fiub":
        return pl.Series(
            array.astype(np.float64, copy=False)
            if array.dtype.kind == "f"
            else array.astype(array.dtype.type)
        )
    return from_objects(array.tolist())


def _from_extension(values: Any) -> pl.Series:
    dtype = values.dtype
    if dtype.name == "category":
        levels = pl.Series([*map(cell_text, dtype.categories.tolist()), None], dtype=pl.String)
        return levels.gather(np.asarray(getattr(values, "array", values).codes, np.int64)).cast(
            pl.Categorical
        )
    if getattr(dtype, "tz", None):
        return pl.Series(values.to_numpy("datetime64[us]"))
    if dtype.kind in "fiub":
        return pl.Series(values.to_numpy(np.float64, na_value=np.nan))
    if getattr(dtype, "storage", "") == "pyarrow":
        return pl.Series(pl.from_arrow(values.array.__arrow_array__()))
    return from_objects(values.to_numpy(object, na_value=None).tolist())


def from_objects(values: Sequence[Any]) -> pl.Series:
    """Python values as numbers if all are, and otherwise as text that reads back to the same values."""
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if types <= {float, bool}:
        return pl.Series(np.array(values, np.float64), nan_to_null=True)
    return pl.Series(values if types == {str} else list(map(cell_text, values)), dtype=pl.String)


def cell_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(days=1)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value).removesuffix(".0")
    return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text  # 1.234 could be a thousand
