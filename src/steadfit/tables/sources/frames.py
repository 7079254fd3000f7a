"""Tables that are already in memory: pandas and Polars frames, dicts of columns and lists of records."""

import datetime
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.tables.kinds import library
from steadfit.tables.names import column_names
from steadfit.tables.table import check_width

_ZONE_CHECK = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ZONE_LOCK = threading.RLock()
_PERIOD_UNITS = {"M": "M", "D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms"}


@contextmanager
def any_zone() -> Iterator[None]:
    """Polars panics on a stored zone such as +05:30, unless its environment says not to check it."""
    with _ZONE_LOCK, ExitStack() as stack:
        if _ZONE_CHECK not in os.environ:
            os.environ[_ZONE_CHECK] = "1"
            stack.callback(os.environ.pop, _ZONE_CHECK)
        yield


def as_frame(data: Any) -> pl.DataFrame:
    """A Polars frame with tidy, distinct names."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    pairs = list(_columns(data))
    check_width(len(pairs), "The table")
    names = column_names(name for name, _ in pairs)
    if not pairs:
        raise DataError("The table has no columns.")
    columns = [as_series(values, name) for name, (_, values) in zip(names, pairs, strict=True)]
    for name, column in zip(names, columns, strict=True):
        if len(column) != (n := len(columns[0])):
            raise DataError(f"{quote(names[0])} has {n} rows but {quote(name)} has {len(column)}.")
    return pl.DataFrame([column.alias(name) for name, column in zip(names, columns, strict=True)])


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
        return zip(data.column_names, map(_from_arrow, data.columns), strict=True)
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        return list(data.items())
    return [(data.name, data)]


def as_series(values: Any, name: str) -> pl.Series:
    """One column of any type. pandas is read through NumPy, so that PyArrow is not needed."""
    if isinstance(values, pl.Series):
        return from_objects(values.to_list()) if values.dtype == pl.Object else plain(values)
    if library(values) == "pandas" and hasattr(values, "dtype"):
        if not isinstance(values.dtype, np.dtype):
            return _from_extension(values)
        values = values.to_numpy()
    if isinstance(values, list | tuple):
        return from_objects(values)
    masked = np.ma.isMaskedArray(values)
    array = np.atleast_1d(np.ma.filled(values.astype(float), np.nan) if masked else np.asarray(values))
    if array.size != len(array) or array.dtype.kind in "cV":
        raise DataError(f"{quote(name)} must hold a real number or text, not {array.dtype} {array.shape}.")
    array = array.reshape(-1)
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "fiub":  # in this machine's byte order
        return pl.Series(array.astype(float if array.dtype.kind == "f" else array.dtype.type, copy=False))
    return from_objects(array.tolist())


def plain(column: pl.Series) -> pl.Series:
    """A column without an extension type, or a zone that Polars cannot print."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        if dtype.ext_name() == "pandas.period":
            return _periods(column.ext.storage(), json.loads(dtype.ext_metadata() or "")["freq"])
        return column.ext.storage()
    if isinstance(dtype, pl.Datetime) and (zone := dtype.time_zone or "").startswith(("+", "-")):
        offset = datetime.datetime.strptime(zone, "%z").utcoffset() or datetime.timedelta()
        return _at_offset(column.to_physical().cast(pl.Datetime(dtype.time_unit)), offset)
    return column


def _at_offset(utc: pl.Series, offset: datetime.timedelta) -> pl.Series:
    """Polars has zones only for whole hours. Times at other offsets become text, which keeps both clocks."""
    hours, rest = divmod(offset, datetime.timedelta(hours=1))
    if not rest and -12 <= hours <= 14:
        return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(f"Etc/GMT{-hours:+d}")
    local: pl.Series = utc + offset
    zone = datetime.timezone(offset).tzname(None).removeprefix("UTC")[:6]
    return local.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}")


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """The start of each of pandas' periods, which count from 1970. A year is its number, as in text."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return ordinals + 1970
    if unit == "W":
        ordinals, unit = 7 * ordinals - 10 + "SUNMONTUEWEDTHUFRISAT".index(end) // 3, "D"
    elif unit == "B":
        ordinals, unit = ordinals + 2 * ((ordinals + 3) // 5), "D"
    elif unit == "Q":
        ordinals, unit = 3 * ordinals, "M"
    stored = ordinals.fill_null(np.iinfo(np.int64).min).to_numpy()  # NumPy's missing time
    return pl.Series(ordinals.name, stored.view(f"M8[{_PERIOD_UNITS.get(unit, unit)}]").astype("M8[us]"))


def _from_extension(values: Any) -> pl.Series:
    dtype, array = values.dtype, getattr(values, "array", values)
    if dtype.name == "category":
        levels = pl.Series([None, *map(cell_text, np.asarray(dtype.categories, object))], dtype=pl.String)
        levels = levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True)))
        return levels[np.asarray(array.codes, np.uint32) + 1]  # a missing value has the code -1
    if dtype.name.startswith("period"):
        return _periods(pl.Series(array.asi8).set(pl.Series(array.isna()), None), array.freqstr)
    if getattr(dtype, "storage", "") == "pyarrow":
        return _from_arrow(array.__arrow_array__())
    if zone := getattr(dtype, "tz", None):
        utc = pl.Series(values.to_numpy("datetime64[us]"))
        if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # of zoneinfo, or of pytz
            return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
        if (offset := zone.utcoffset(None)) is not None:
            return _at_offset(utc, offset)
    if dtype.kind in "fiub":  # whole numbers stay whole, since a long code does not survive as a float
        missing = pl.Series(np.asarray(array.isna()))
        return pl.Series(array.to_numpy(dtype.type, na_value=0)).set(missing, None)
    return from_objects(values.to_numpy(object, na_value=None).tolist())


def _from_arrow(array: Any) -> pl.Series:
    with any_zone() if getattr(array.type, "tz", None) else nullcontext():
        return plain(pl.Series(array))


def from_objects(values: Sequence[Any]) -> pl.Series:
    """Python values as numbers if all are, and otherwise as text that reads back to the same values."""
    types = set(map(type, values)) - {type(None)}
    if types in ({bool}, {str}, {datetime.timedelta}):
        return pl.Series(values)
    if types <= {float, bool}:
        return pl.Series(np.array(values, np.float64), nan_to_null=True)
    texts = (cell_text(value) if not isinstance(value, float) else _float_text(value) for value in values)
    return pl.Series(list(texts), dtype=pl.String)


def cell_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value).removesuffix(".0")


def _float_text(value: float) -> str:
    text = str(value).removesuffix(".0")
    return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text  # 1.234 could be a thousand
