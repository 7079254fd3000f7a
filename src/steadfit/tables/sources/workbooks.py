"""Sheets of Excel and OpenDocument workbooks."""

import datetime
import io
import zipfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import listing, quote
from steadfit.tables.names import Names, key
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.sources.frames import cell_text, from_objects
from steadfit.tables.table import Chunk, Table
from steadfit.tables.text.layout import HEAD_ROWS, find_layout
from steadfit.tables.text.non_data import EMPTY, find_non_data

MAX_SHEET_CELLS = 50_000_000
_EPOCHS = (datetime.datetime(1899, 12, 31), datetime.datetime(1904, 1, 1))  # day 0 of a workbook


def open_workbook(source: Source, hints: frozenset[str], options: Options) -> Table:
    """Unless a sheet is chosen: the first visible one with a wanted name at its head, or with any cells."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def head(cells: list[list[Any]]) -> list[list[str]]:
        return [[cell_text(cell) or "" for cell in row] for row in cells[options.skip :][:HEAD_ROWS]]

    def rows(name: str, count: int | None = None) -> list[list[Any]]:
        merges = count is None and "content.xml" not in members  # OpenDocument's cannot be read
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
        if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
            where = f"Sheet {quote(name)} of {source.name}"
            raise DataError(f"{where} spans over {MAX_SHEET_CELLS:,} cells, the limit.")
        cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=count)
        for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or ():
            for row in cells[top + 1 : bottom + 1]:  # a cell merged over rows belongs to each
                row[left : left + 1] = cells[top][left : left + 1]
        return cells

    def merit(name: str) -> tuple[int, bool]:
        cells = {key(cell) for row in head(rows(name, options.skip + HEAD_ROWS)) for cell in row}
        return len(hints & cells), bool(cells - {""})

    with source.parsing("a workbook"), source.open() as stream:
        content = stream.read()
        members = zipfile.ZipFile(io.BytesIO(content)).namelist() if content.startswith(b"PK") else []
        if members and not any(name.startswith(("xl", "content.xml")) for name in members):
            raise source.unread(f"a ZIP archive of {listing([*map(quote, members)], limit=3)}")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = book.sheet_names
        if options.sheet is None:
            visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            chosen = max(visible, key=merit) if len(visible) > 1 else (visible or sheets)[0]
        else:
            chosen = sheets[Names(sheets, "sheet").find(options.sheet)]
        cells = rows(chosen)
    layout = find_layout(head(cells), hints, options, f"Sheet {quote(chosen)} of {source.name}")
    first = options.skip + layout.start
    columns = list(zip(*cells[first:], strict=True)) or [()] * len(layout.names)
    frame = pl.DataFrame(dict(zip(layout.names, map(_column, columns), strict=True)))
    blank = [i for i, row in enumerate(cells[first:]) if row.count("") == len(row)]
    skipped = find_non_data(frame, layout.heading, {}, last=True) | dict.fromkeys(blank, EMPTY)
    notes = layout.notes("row", range(options.skip + 1, first + 1))
    if len(sheets) > 1 and options.sheet is None:
        choice = f"Read the sheet {quote(chosen)} of {listing([*map(quote, sheets)])}; --sheet chooses."
        notes = (choice, *notes)
    chunks = [partial(Chunk, frame, np.arange(first + 1, first + 1 + frame.height), {}, {}, skipped)]
    places, named = Places((source.name,)), layout.header is not None
    return Table(layout.names, lambda _: chunks, places, notes, named, row_numbers=layout.row_numbers)


def _column(cells: Sequence[Any]) -> pl.Series:
    """A time of 24:00 or more is stored as a date in the workbook's first days, and is a duration."""
    values = [None if cell == "" else cell for cell in cells]
    has_dates = not {datetime.date, datetime.datetime}.isdisjoint(map(type, values))
    dates = {i: cell for i, cell in enumerate(values) if isinstance(cell, datetime.date)} if has_dates else {}
    for epoch in _EPOCHS:
        if all(0 <= date.toordinal() - epoch.toordinal() < 60 for date in dates.values()):
            for i, date in dates.items():
                values[i] = datetime.datetime.fromisoformat(date.isoformat()) - epoch
    return from_objects(values)
