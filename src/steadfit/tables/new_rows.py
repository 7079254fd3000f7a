"""Reading a table for a model that was fitted on another. Every row gets values, or a reason."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.tables.cells.spelling import is_optional
from steadfit.tables.cells.survey import CLOCKS, UNSETTLED, Survey
from steadfit.tables.conventions import Conventions
from steadfit.tables.field import BLANK, UNSEEN, Field, positions
from steadfit.tables.kinds import is_file
from steadfit.tables.names import Names
from steadfit.tables.options import Options
from steadfit.tables.parsing import Flaw, parse
from steadfit.tables.places import Places
from steadfit.tables.sources.frames import as_frame
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Chunk, column_of, frame_table
from steadfit.tables.typed import NewChunk


def read_new(
    new: Any, inputs: Sequence[Field], width: int, by_name: bool, cells: bool, reading: Mapping[str, Any]
) -> Iterator[NewChunk]:
    """There is always at least one chunk, which may be empty."""
    categories = [column.name for column in inputs if column.kind == "category"]
    options = replace(Options.of(reading), categories=categories)
    table = open_files(new, [c.name for c in inputs], options) if is_file(new) else frame_table(as_frame(new))
    lenient = Names(table.names).find_all(options.numbers)
    columns = [
        replace(
            column,
            name=table.names[j],
            missing=column.missing + options.missing,
            lenient=column.lenient or j in lenient,
        )
        for column, j in zip(inputs, positions(table.names, table.named, inputs, width, by_name), strict=True)
    ]
    names = [column.name for column in columns]

    def surveys(chunk: Chunk) -> dict[str, Survey]:
        return {c.name: chunk.sound.survey(c.name, c.missing) for c in columns if c.kind != "category"}

    def read(names: Sequence[str] | None) -> Iterator[tuple[Chunk, dict[str, Survey]]]:
        return imap(lambda lazy: (chunk := lazy(), surveys(chunk)), table.chunks(names))

    # A stored number has lost its spelling, so it finds the level 01234 or 2.50 by value.
    by_value = cache(lambda j: replace(columns[j], by_value=True))
    whole: dict[str, Survey] = {}
    chunk = None
    for chunk, found in read(None if cells else names):
        if not whole and any(survey.count(*UNSETTLED) for survey in found.values()):
            for _, more in read(names):  # a cell such as 03/04/2020 is settled by all the rows
                whole = {name: whole.get(name, Survey()) + survey for name, survey in more.items()}
        found = whole or found
        conventions = Conventions.of(table, found.values(), options)
        notations = []
        for j, column in enumerate(columns):
            if column.kind != "category":
                column = _notation(column, found[column.name], conventions, table.separator)
            elif chunk.frame[column.name].dtype.is_numeric() and not chunk.written:
                column = by_value(j)
            notations.append(column)
        yield _typed(chunk, notations, table.places)
    table.check()
    if chunk is None:
        empty = Chunk(pl.DataFrame(schema=dict.fromkeys(table.names, pl.String)), np.arange(0))
        yield _typed(empty, columns, table.places)


def _notation(column: Field, survey: Survey, conventions: Conventions, separator: str) -> Field:
    """The new table's own notation, or where it does not show one, that of the table that was fitted."""
    if not survey.examples or (
        column.kind == "number" and bool(column.duration) != bool(survey.count(*CLOCKS))
    ):
        return column
    fitted = "." if separator == "," and column.point_in_csv and not survey.count(",?") else column.decimal
    mark, order = conventions.decimal or fitted, conventions.dates or column.dates
    conventions = replace(conventions, decimal=mark, dates=order)
    new = conventions.settle(column, survey)
    if problem := conventions.doubt(new, survey):
        raise DataError(problem)
    bare = not new.unit and not new.scaled
    if (new.unit == "%" and column.share) or (bare and not is_optional(column.unit)):
        return new
    if is_optional(column.unit) and is_optional(new.unit) and (not column.unit or new.unit == column.unit):
        return replace(new, scaled=new.scaled or column.scaled)
    return replace(new, unit=column.unit, scaled=column.scaled)


def _typed(chunk: Chunk, columns: list[Field], places: Places) -> NewChunk:
    sound = chunk.sound
    typed, flaws = parse(sound, columns)
    values = typed.arrays(columns)
    for j in typed.labels:
        name = columns[j].name
        for flaw in flaws:
            values[j][flaw.rows if flaw.column == name else []] = BLANK
        flaws.append(
            Flaw(name, "not a category that the model has seen", np.flatnonzero(values[j] == UNSEEN))
        )
    reasons = {row: f"the row {why}" for row, why in {**chunk.faults, **chunk.skipped}.items()}
    for flaw in flaws:
        cells = column_of(sound.frame, flaw.column).gather(flaw.rows).to_list()
        for row, cell in zip(chunk.sound_rows[flaw.rows].tolist() if cells else [], cells, strict=True):
            reasons.setdefault(row, flaw.reason(cell))
    if sound is not chunk:
        for j, some in enumerate(values):
            values[j] = np.full(len(chunk.ids), BLANK if j in typed.labels else np.nan, some.dtype)
            values[j][chunk.sound_rows] = some
    return NewChunk(values, reasons, chunk.ids, places, chunk.frame)
