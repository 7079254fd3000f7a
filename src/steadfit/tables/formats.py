"""Parquet files, workbooks and MATLAB files."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steadfit.errors import DataError
from steadfit.tables.asides import EMPTY, find_asides
from steadfit.tables.frames import as_frame, cell_text, frame_table, from_objects
from steadfit.tables.layout import HEAD_ROWS, find_layout
from steadfit.tables.names import Names, column_names, key, listing, quote
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.source import Source
from steadfit.tables.table import Chunk, Piece, Table, check_width, spans
from steadfit.tables.text import passed_over

MAX_SHEET_CELLS = 50_000_000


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
    def scan() -> pl.LazyFrame:
        return pl.scan_parquet(source.content, glob=False, hive_partitioning=False)

    with _reading(source, "Parquet"):
        stored = [
            name for name in scan().collect_schema() if not name.startswith(("__index_level_", "__null_dask"))
        ]
        n_rows = scan().select(pl.len()).collect().item()
    check_width(len(stored), source.name)
    columns = dict(zip(column_names(stored), stored, strict=True))

    def read(names: Sequence[str], start: int, size: int) -> Chunk:
        with _reading(source, "Parquet"):
            frame = (
                scan()
                .slice(start, size)
                .select(pl.selectors.by_name(columns[name]).alias(name) for name in names)
                .collect()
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
    """Without a choice of sheet: the first that has a wanted name at its head, or else the first with cells."""
    from python_calamine import CalamineWorkbook

    def head(cells: list[list[Any]]) -> list[list[str]]:
        return [[cell_text(cell) or "" for cell in row] for row in cells[options.skip :][:HEAD_ROWS]]

    def rows(name: str, count: int | None = None) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
            raise DataError(
                f"Sheet {quote(name)} of {source.name} spans over {MAX_SHEET_CELLS:,} cells, the limit."
            )
        return sheet.to_python(skip_empty_area=False, nrows=count)

    def merit(name: str) -> tuple[int, bool]:
        cells = {key(cell) for row in head(rows(name, options.skip + HEAD_ROWS)) for cell in row}
        return len(hints & cells), bool(cells - {""})

    with _reading(source, "a workbook"), source.open() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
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

    with _reading(source, "a MATLAB file"), source.open() as stream:
        start = stream.read(16)
        if start.startswith((b"MATLAB 7.3", b"\x89HDF", b"# Created by Oct")):
            kind = "Octave's text format" if start.startswith(b"#") else "version 7.3 (HDF5)"
            raise DataError(f"Cannot read {source.name}: it is in {kind}. Save it with save(name, '-v7').")
        stream.seek(0)
        variables = scipy.io.loadmat(stream, simplify_cells=True)
    for name, value in list(variables.items()):
        if isinstance(value, dict):
            variables |= {
                field if field not in variables else f"{name}.{field}": v for field, v in value.items()
            }
    variables = {
        name: value
        for name, value in variables.items()
        if not name.startswith("__") and not isinstance(value, dict)
    }
    arrays = {
        name: np.atleast_1d(value)
        for name, value in variables.items()
        if isinstance(value, np.ndarray | float | int)
        and np.ndim(value) <= 2
        and np.size(value)
        and np.asarray(value).dtype.kind in "fiubUO"
    }
    if not arrays:
        raise DataError(
            f"{source.name} holds no vectors or matrices. Save a MATLAB table with writetable, as CSV."
        )
    wanted = [array for name, array in arrays.items() if key(name) in hints]
    n_rows = max(map(len, wanted or arrays.values()))
    columns = {}
    for name, array in arrays.items():
        if len(array) == n_rows:
            check_width(array.size // n_rows, f"{name} in {source.name}")
            columns |= (
                {name: array} if array.ndim == 1 else {f"{name}{j + 1}": x for j, x in enumerate(array.T)}
            )
    others = [quote(name) for name in variables if name not in arrays or len(arrays[name]) != n_rows]
    notes = (f"Left out {listing(others)}: not columns of {n_rows:,} values.",) if others else ()
    return replace(frame_table(as_frame(columns), 1), places=Places((source.name,)), notes=notes)
