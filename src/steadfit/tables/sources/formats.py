"""Formats that store typed columns: Parquet, MATLAB, Stata, SPSS and SAS."""

import gzip
import io
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError, UsageError
from steadfit.core.forked import isolated
from steadfit.core.wording import install_hint, listing, quote
from steadfit.tables.field import MAX_TABLE_COLUMNS
from steadfit.tables.names import Names, column_names, key
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.sources.frames import any_zone, as_frame, plain
from steadfit.tables.table import Chunk, LazyChunk, Table, check_width, frame_table, spans

MAX_SPARSE_CELLS = 200_000_000  # of a sparse matrix in a file, which is written out
_INDEXES = ("__index_level_", "__null_dask_index")  # what pandas and Dask call an index without a name
_PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}


def open_parquet(source: Source, hints: frozenset[str], options: Options) -> Table:
    with source.open() as stream, source.parsing("Parquet"):
        content = stream.read() if isinstance(stream, gzip.GzipFile) else source.content
        metadata = pl.read_parquet_metadata(content)
        described = b64decode(metadata.get("ARROW:schema", ""))
    zones = any_zone if re.search(rb"[-+][0-9]{2}:[0-9]{2}", described) else nullcontext
    with source.parsing("Parquet"), zones():
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        schema, n_rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        stored = schema.names()
        ordered = [name for name in stored if "pandas" in metadata and schema[name] == pl.Categorical]
        orders = _stored_levels(content, ordered) if ordered and n_rows and find_spec("pyarrow") else {}
    check_width(len(stored), source.name)
    columns = {name: j for j, name in enumerate(column_names(stored)) if not name.startswith(_INDEXES)}

    def read(names: Sequence[str], start: int, size: int) -> Chunk:
        with source.parsing("Parquet"), zones():
            frame = scan.slice(start, size).select(pl.nth(columns[n]).alias(n) for n in names).collect()
            if frame.height != size:
                raise EOFError("it has fewer rows than it says")
            typed = [_in_order(plain(each), orders.get(stored[columns[each.name]])) for each in frame]
            return Chunk(pl.DataFrame(typed), np.arange(start + 1, start + size + 1))

    def chunks(names: Sequence[str] | None) -> list[LazyChunk]:
        names = names or list(columns)
        share = 4 if len(spans(n_rows, len(names))) == 1 else 1  # so that every core has some
        return [partial(read, names, *span) for span in spans(n_rows, len(names), share)]

    unordered = listing([quote(name) for name in ordered if name not in orders])
    note = (
        f"The levels of {unordered} are sorted. To keep the order that pandas gave them: pip install pyarrow"
    )
    return Table(tuple(columns), chunks, Places((source.name,)), (note,) if unordered else (), n_rows=n_rows)


def _stored_levels(content: Any, names: list[str]) -> dict[str, list[str]]:
    """The categories of pandas' Categoricals, whose order Polars does not read."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(io.BytesIO(content) if isinstance(content, bytes) else content) as file:
        first = next(file.iter_batches(1, columns=names))
    return {name: first[name].dictionary.to_pylist() for name in names}


def _in_order(column: pl.Series, levels: list[str] | None) -> pl.Series:
    if levels is None:
        return column
    return column.cast(pl.Enum([*dict.fromkeys([*levels, *column.unique().drop_nulls()])]))


def open_statistical(source: Source, hints: frozenset[str], options: Options) -> Table:
    """A column whose every value has a label is a category, unless it is wanted as numbers."""
    kind = source.format()
    if find_spec("pyreadstat") is None:
        raise UsageError(f"{source.name} is from {_PROGRAMS[kind]}. To read it: {install_hint('stats')}")
    import pyreadstat

    with source.open() as stream, source.parsing(f"a file from {_PROGRAMS[kind]}"):
        encoding = {"encoding": options.encoding} if options.encoding else {}
        read = getattr(pyreadstat, f"read_{kind}")
        frame, metadata = read(io.BytesIO(stream.read()), output_format="polars", **encoding)
    names = Names(frame.columns)
    numbers = {names.named(hint) for hint in hints} | names.find_all(options.numbers)
    numbers -= {names.get(name) for name in names.split(options.categories)}
    for name, labels in metadata.variable_value_labels.items():
        values = frame[name].to_list()
        if names.find(name) not in numbers and set(values) - {None} <= labels.keys():
            levels = pl.Enum([*dict.fromkeys(labels.values())])
            frame = frame.with_columns(pl.Series(name, [*map(labels.get, values)], levels))
    return replace(frame_table(as_frame(frame), 1), places=Places((source.name,)))


def open_matlab(source: Source, hints: frozenset[str], options: Options) -> Table:
    """Vectors are columns by name, and a matrix `X` gives `X1`, `X2` and so on. A struct gives its fields."""
    import scipy.io

    with source.open() as stream, source.parsing("a MATLAB file"):
        variables = isolated(partial(scipy.io.loadmat, simplify_cells=True), io.BytesIO(stream.read()))
    found = {name: _as_array(value, source) for name, value in _flattened(variables)}
    arrays = {name: x for name, x in found.items() if x.ndim <= 2 and x.size and x.dtype.kind in "fiubUO"}
    if not arrays:
        raise DataError(f"{source.name} holds no vectors or matrices. Save a table with writetable, as CSV.")

    def names_of(name: str, n_rows: int) -> list[str]:
        width = arrays[name].size // n_rows
        return [name] if width == 1 else [f"{name}{j + 1}" for j in range(min(width, MAX_TABLE_COLUMNS + 1))]

    def merit(n_rows: int) -> tuple[int, int, int]:
        """A matrix may lie either way up. The right length gives the wanted names, then the most cells."""
        fitting = [name for name, x in arrays.items() if n_rows in x.shape]
        wanted = hints & {key(column) for name in fitting for column in names_of(name, n_rows)}
        return len(wanted), sum(arrays[name].size for name in fitting), n_rows

    n_rows = max({size for x in arrays.values() for size in x.shape}, key=merit)
    arrays = {name: x if len(x) == n_rows else x.T for name, x in arrays.items() if n_rows in x.shape}
    check_width(sum(array.size for array in arrays.values()) // n_rows, source.name)
    names = column_names(column for name in arrays for column in names_of(name, n_rows))
    columns = (column for x in arrays.values() for column in x.reshape(n_rows, -1).T)
    others = [quote(name) for name in found if name not in arrays]
    notes = (f"Left out {listing(others)}: not columns of {n_rows:,} values.",) if others else ()
    table = frame_table(as_frame(dict(zip(names, columns, strict=True))), 1)
    return replace(table, places=Places((source.name,)), notes=notes)


def _flattened(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A struct's fields go by their own names, unless those could be taken."""
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    for name, value in variables.items():
        is_struct_array = isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
        if is_struct_array:
            value = {field: np.fromiter((row.get(field) for row in value), object) for field in value[0]}
        if isinstance(value, dict):
            prefix = "" if len(variables) == 1 else f"{name}."
            yield from _flattened({prefix + field: column for field, column in value.items()})
        else:
            yield name, value


def _as_array(value: Any, source: Source) -> np.ndarray:
    """Empty for a variable that holds no columns. In a cell array, '' and [] are missing."""
    if hasattr(value, "toarray"):
        if value.shape[0] * value.shape[1] > MAX_SPARSE_CELLS:
            raise DataError(
                f"A sparse matrix in {source.name} spans over {MAX_SPARSE_CELLS:,} cells, the limit. "
                "In Python, pass the matrix from scipy.io.loadmat to fit."
            )
        value = value.toarray()
    if not isinstance(value, np.ndarray | float | int):
        return np.empty(0)
    array = np.atleast_1d(value)
    if array.dtype == object:
        array = np.frompyfunc(lambda cell: cell if np.isscalar(cell) else None, 1, 1)(array)
    return array
