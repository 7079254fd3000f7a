"""Parquet files, workbooks and MATLAB files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.forked import isolated
from steadfit.tables.names import Names, column_names, key, listing, quote
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.sources.frames import as_frame, cell_text, frame_table, from_objects
from steadfit.tables.table import Chunk, Piece, Table, check_width, spans
from steadfit.tables.text.asides import EMPTY, find_asides
from steadfit.tables.text.layout import HEAD_ROWS, find_layout
from steadfit.tables.text.reader import passed_over

MAX_SHEET_CELLS = 50_000_000
_INDEXES = ("__index_level_", "__null_dask_index")  # what pandas and Dask call an index without a name


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    """The libraries raise errors of many types on a damaged file, and those written in Rust may panic."""
    try:
        yield
    except (DataError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        source.check()
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise DataError(
            f"Cannot read {source.name} as {kind}: it is truncated or damaged ({reason})."
        ) from None


def open_parquet(source: Source, hints: frozenset[str], options: Options) -> Table:
    with _reading(source, "Parquet"):
        scan = pl.scan_parquet(source.content, glob=False, hive_partitioning=False)
        stored, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    check_width(len(stored), source.name)
    columns = {name: j for j, name in enumerate(column_names(stored)) if not name.startswith(_INDEXES)}

    def read(names: Sequence[str], start: int, size: int) -> Chunk:
        with _reading(source, "Parquet"):
            frame = (
                scan.slice(start, size).select(pl.nth(columns[name]).alias(name) for name in names).collect()
            )
        if frame.height != size:
            source.check()
            raise DataError(f"Cannot read {source.name} as Parquet: it has fewer rows than it says.")
        return Chunk(frame, np.arange(start + 1, start + size + 1))

    def pieces(names: Sequence[str] | None) -> list[Piece]:
        names = names or list(columns)
        return [partial(read, names, *span) for span in spans(n_rows, len(names))]

    return Table(tuple(columns), pieces, Places((source.name,)), n_rows=n_rows)


def open_workbook(source: Source, hints: frozenset[str], options: Options) -> Table:
    """Unless a sheet is chosen: the first with a wanted name at its head, or else with any cells."""
    from python_calamine import CalamineWorkbook

    def head(cells: list[list[Any]]) -> list[list[str]]:
        return [[cell_text(cell) or "" for cell in row] for row in cells[options.skip :][:HEAD_ROWS]]

    def rows(name: str, count: int | None = None) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=excel and count is None)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
            raise DataError(
                f"Sheet {quote(name)} of {source.name} spans over {MAX_SHEET_CELLS:,} cells, the limit."
            )
        cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=count)
        for (top, left), (bottom, _) in (sheet.merged_cell_ranges if excel and count is None else None) or ():
            for row in cells[top + 1 : bottom + 1]:  # a cell merged over rows belongs to each
                row[left : left + 1] = cells[top][left : left + 1]
        return cells

    def merit(name: str) -> tuple[int, bool]:
        cells = {key(cell) for row in head(rows(name, options.skip + HEAD_ROWS)) for cell in row}
        return len(hints & cells), bool(cells - {""})

    with _reading(source, "a workbook"), source.open() as stream:
        content = stream.read()
        book, excel = (
            CalamineWorkbook.from_filelike(io.BytesIO(content)),
            b"opendocument" not in content[:200],
        )
        sheets = book.sheet_names
        chosen = None if options.sheet is None else sheets[Names(sheets, "sheet").find(options.sheet)]
        chosen = chosen or (max(sheets, key=merit) if len(sheets) > 1 else sheets[0])
        cells = rows(chosen)
    layout = find_layout(head(cells), hints, options, f"Sheet {quote(chosen)} of {source.name}")
    first = options.skip + layout.start
    columns = list(zip(*cells[first:], strict=True)) or [()] * len(layout.names)
    series = [from_objects([None if cell == "" else cell for cell in column]) for column in columns]
    frame = pl.DataFrame(dict(zip(layout.names, series, strict=True)))
    blank = [i for i, row in enumerate(cells[first:]) if row.count("") == len(row)]
    asides = find_asides(frame, {}, last=True) | dict.fromkeys(blank, EMPTY)
    ids = np.arange(first + 1, first + 1 + frame.height)
    notes = passed_over([(options.skip + row + 1, what) for row, what in layout.above], "row")
    if len(sheets) > 1 and options.sheet is None:
        notes = (
            f"Read the sheet {quote(chosen)} of {listing([*map(quote, sheets)])}; --sheet chooses.",
            *notes,
        )
    pieces = [partial(Chunk, frame, ids, "", {}, asides)]
    return Table(
        layout.names,
        lambda _: pieces,
        Places((source.name,)),
        notes,
        layout.named,
        row_numbers=layout.row_numbers,
    )


def open_matlab(source: Source, hints: frozenset[str], options: Options) -> Table:
    """Vectors are columns by name, and a matrix `X` gives `X1`, `X2` and so on. A struct gives its fields."""
    import scipy.io

    with source.open() as stream, _reading(source, "a MATLAB file"):
        start = stream.read(16)
        if start.startswith((b"MATLAB 7.3", b"\x89HDF", b"# Created by Oct")):
            kind = "Octave's text format" if start.startswith(b"#") else "version 7.3 (HDF5)"
            raise DataError(f"Cannot read {source.name}: it is in {kind}. Save it with save(name, '-v7').")
        stream.seek(0)
        variables = isolated(partial(scipy.io.loadmat, simplify_cells=True), io.BytesIO(stream.read()))
    found = dict(_flattened(variables))
    arrays = {name: np.atleast_1d(value) for name, value in found.items() if _holds_columns(value)}
    if not arrays:
        raise DataError(f"{source.name} holds no vectors or matrices. Save a table with writetable, as CSV.")
    wanted = [array for name, array in arrays.items() if key(name) in hints]
    n_rows = max(map(len, wanted or arrays.values()))
    arrays = {name: x if len(x) == n_rows else x.T for name, x in arrays.items() if n_rows in x.shape}
    check_width(sum(array.size for array in arrays.values()) // n_rows, source.name)
    columns: list[tuple[str, Any]] = []
    for name, array in arrays.items():
        columns += (
            [(name, array)] if array.ndim == 1 else [(f"{name}{j}", x) for j, x in enumerate(array.T, 1)]
        )
    frame = as_frame(
        dict(zip(column_names(name for name, _ in columns), (x for _, x in columns), strict=True))
    )
    others = [quote(name) for name in found if name not in arrays]
    notes = (f"Left out {listing(others)}: not columns of {n_rows:,} values.",) if others else ()
    return replace(frame_table(frame, 1), places=Places((source.name,)), notes=notes)


def _flattened(variables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A struct's fields go by their own names, unless those could be taken."""
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from (
                (field if len(variables) == 1 else f"{name}.{field}", v) for field, v in value.items()
            )
        else:
            yield name, value


def _holds_columns(value: Any) -> bool:
    if not isinstance(value, np.ndarray):
        return isinstance(value, float | int)
    return value.ndim <= 2 and value.size > 0 and value.dtype.kind in "fiubUO"
