"""Reading a table for a model that was fitted on another. Every row gets values, or a reason."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import add
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.arrays import Ints
from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.tables.cells.spelling import is_optional
from steadfit.tables.cells.survey import CLOCKS, UNSETTLED, Survey
from steadfit.tables.conventions import Conventions
from steadfit.tables.field import BLANK, UNSEEN, Field, positions
from steadfit.tables.kinds import is_file
from steadfit.tables.names import Names
from steadfit.tables.options import Options
from steadfit.tables.parsing import MISSING, Flaw, parse
from steadfit.tables.places import Places
from steadfit.tables.sources.frames import as_frame
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Chunk, LazyChunk, frame_table
from steadfit.tables.text.non_data import TOTALS
from steadfit.tables.totals import find_totals, labelled, runs_of


class NewChunk(NamedTuple):
    """Some rows of new data, read as a model's fields say. No row is left out."""

    values: list[NDArray[Any]]  # for each field: floats with NaN, or level codes with BLANK and UNSEEN
    reasons: dict[int, str]  # why a row of this chunk cannot be used
    ids: Ints
    places: Places
    cells: pl.DataFrame


def read_new(
    new: Any,
    inputs: Sequence[Field],
    width: int,
    by_name: bool,
    cells: bool,
    reading: Mapping[str, Any],
    blanks_ok: bool = False,
    unseen_ok: Collection[int] = (),
) -> Iterator[NewChunk]:
    """There is always at least one chunk, which may be empty.

    A blank is no reason to refuse a row if `blanks_ok`, nor is a new level of the inputs in `unseen_ok`.
    """
    categories = [column.name for column in inputs if column.kind == "category"]
    options = replace(Options.of(reading), categories=categories)
    table = open_files(new, [c.name for c in inputs], options) if is_file(new) else frame_table(as_frame(new))
    lenient = Names(table.names).find_all(options.numbers)
    columns = []
    for column, j in zip(inputs, positions(table.names, table.named, inputs, width, by_name), strict=True):
        column = replace(column, name=table.names[j], missing=column.missing + options.missing)
        columns.append(replace(column, lenient=True) if j in lenient else column)
    names = [column.name for column in columns]
    valued = [column for column in columns if column.kind != "category"]

    def read(lazy: LazyChunk) -> tuple[Chunk, list[Survey], dict[int, str]]:
        chunk = lazy()
        others = [name for name in chunk.frame.columns if name not in names]  # a known category is no label
        return chunk, [chunk.sound.survey(c.name, c.missing) for c in valued], labelled(chunk.sound, others)

    @cache
    def whole() -> tuple[list[Survey], list[int]]:
        """The surveys of all the rows, and the ids of totals, from a reading of their own."""
        surveys, runs = [Survey()] * len(valued), []
        for chunk, more, labels in imap(read, table.chunks(None if cells else names)):
            surveys, sound = list(map(add, surveys, more)), chunk.sound
            numbers = parse(sound, [column for column in valued if column.kind == "number"])[0].values
            if numbers and len(sound.ids):
                runs.append(runs_of(sound, labels, numbers, np.ones(len(sound.ids), bool)))
        return surveys, find_totals(runs, [True])[0] if any(any(run.labels) for run in runs) else []

    # A stored number has lost its spelling, so it finds the level 01234 or 2.50 by value.
    by_value = cache(lambda j: replace(columns[j], by_value=True))
    chunk = None
    for chunk, surveys, labels in imap(read, table.chunks(None if cells else names)):
        if labels or any(survey.count(*UNSETTLED) for survey in surveys):  # such as 03/04/2020
            surveys, totals = whole()
            chunk = chunk.skipping(totals, TOTALS)
        conventions, unused = Conventions.of(table, surveys, options), iter(surveys)
        notations = []
        for j, column in enumerate(columns):
            if column.kind != "category":
                column = _notation(column, next(unused), conventions, table.separator)
            elif chunk.frame[column.name].dtype.is_numeric() and not chunk.written:
                column = by_value(j)
            notations.append(column)
        yield _typed(chunk, notations, table.places, blanks_ok, unseen_ok)
    table.check()
    if chunk is None:
        empty = Chunk(pl.DataFrame(schema=dict.fromkeys(table.names, pl.String)), np.arange(0))
        yield _typed(empty, columns, table.places, blanks_ok, unseen_ok)


def _notation(column: Field, survey: Survey, conventions: Conventions, separator: str) -> Field:
    """The new table's own notation, or where it does not show one, that of the table that was fitted."""
    other_kind = column.kind == "number" and bool(column.duration) != bool(survey.count(*CLOCKS))
    if other_kind or not survey.examples:
        return column
    fitted = "." if separator == "," and column.point_in_csv and not survey.count(",?") else column.decimal
    mark = conventions.options.decimal or survey.favours(".", ",") or conventions.decimal or fitted
    options = replace(conventions.options, decimal=mark)  # a few new rows tell too little to doubt it
    conventions = replace(conventions, options=options, dates=conventions.dates or column.dates)
    new = conventions.settle(column, survey)
    if problem := conventions.doubt(new, survey):
        raise DataError(problem)
    bare = not new.unit and not new.scaled
    if (new.unit == "%" and column.share) or (bare and not is_optional(column.unit)):
        return new
    if is_optional(column.unit) and is_optional(new.unit) and (not column.unit or new.unit == column.unit):
        return replace(new, scaled=new.scaled or column.scaled)
    return replace(new, unit=column.unit, scaled=column.scaled)


def _typed(
    chunk: Chunk, columns: list[Field], places: Places, blanks_ok: bool, unseen_ok: Collection[int]
) -> NewChunk:
    sound = chunk.sound
    typed, flaws = parse(sound, columns)
    values = typed.arrays(columns)
    flaws = [flaw for flaw in flaws if not (blanks_ok and flaw.cause == MISSING)]
    for j in [j for j in typed.labels if j not in unseen_ok]:
        unseen = np.flatnonzero(values[j] == UNSEEN)
        flaws.append(Flaw(columns[j].name, "not a category that the model has seen", unseen))
    reasons = {row: f"the row {why}" for row, why in {**chunk.faults, **chunk.skipped}.items()}
    for flaw in flaws:
        for row in flaw.rows.tolist():
            reasons.setdefault(int(chunk.sound_rows[row]), flaw.reason(flaw.cell(sound, row)))
    if sound is not chunk:
        for j, some in enumerate(values):
            values[j] = np.full(len(chunk.ids), BLANK if j in typed.labels else np.nan, some.dtype)
            values[j][chunk.sound_rows] = some
    return NewChunk(values, reasons, chunk.ids, places, chunk.frame)
