"""Encoding a table for a model that was fitted on another: one row of X for each of its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.parallel import imap
from steadfit.tables.batch import Batch
from steadfit.tables.cells.survey import UNSETTLED, Survey, as_values, doubt
from steadfit.tables.field import CURRENCY, Field, positions
from steadfit.tables.kinds import is_file
from steadfit.tables.names import key
from steadfit.tables.options import Options
from steadfit.tables.part import Flaw, design, parse
from steadfit.tables.places import Places
from steadfit.tables.plan import habits_of
from steadfit.tables.sources.frames import as_frame, frame_table
from steadfit.tables.sources.opening import open_files
from steadfit.tables.table import Chunk, Table, column_of
from steadfit.tables.text.asides import is_label
from steadfit.tables.typed import BLANK, NewChunk


def batches(new: Any, inputs: Sequence[Field], *more: Any) -> Iterator[Batch]:
    for chunk in read_new(new, inputs, *more):
        X = design(chunk.values, inputs, len(chunk.ids))
        X[list(chunk.reasons)] = np.nan
        yield Batch(X, *chunk[1:])


def read_new(
    new: Any, inputs: Sequence[Field], width: int, by_name: bool, cells: bool, reading: Mapping[str, Any]
) -> Iterator[NewChunk]:
    """There is always at least one chunk, which may be empty."""
    commas = any(column.decimal == "," for column in inputs)
    options = replace(Options.of(reading), comma_likely=commas, predicting=True)
    options = replace(options, missing=(*options.missing, *{w for c in inputs for w in c.missing}))
    table = open_files(new, [c.name for c in inputs], options) if is_file(new) else frame_table(as_frame(new))
    names = [table.names[j] for j in positions(table.names, table.named, inputs, width, by_name)]
    columns = [replace(column, name=name) for column, name in zip(inputs, names, strict=True)]
    valued = [column.name for column in columns if column.kind != "category"]

    def surveys(chunk: Chunk) -> dict[str, Survey]:
        return {name: chunk.sound.survey(name, options.missing) for name in valued}

    def read(names: Sequence[str] | None) -> Iterator[tuple[Chunk, dict[str, Survey]]]:
        return imap(lambda piece: (chunk := piece(), surveys(chunk)), table.pieces(names))

    whole: dict[str, Survey] = {}
    chunk = None
    for chunk, found in read(None if cells else names):
        if not whole and any(survey.count(*UNSETTLED) for survey in found.values()):
            for _, more in read(names):  # a cell such as 03/04/2020 is settled by all the rows
                whole = {name: whole.get(name, Survey()) + survey for name, survey in more.items()}
        notations = [_notation(column, whole or found, table, options) for column in columns]
        yield from _encode(chunk, notations, options.missing, table.places)
    table.check()
    if chunk is None:
        empty = Chunk(pl.DataFrame(schema=dict.fromkeys(table.names, pl.String)), np.arange(0))
        yield from _encode(empty, columns, (), table.places)


def _notation(column: Field, surveys: Mapping[str, Survey], table: Table, options: Options) -> Field:
    """The new table's own notation, or where it does not show one, that of the table that was fitted."""
    if column.kind == "category" or not surveys[column.name].examples:
        return column
    survey, habits = surveys[column.name], habits_of(table, surveys, options)
    habits = habits._replace(decimal=habits.decimal or column.decimal, dates=habits.dates or column.dates)
    new = as_values(column, survey, habits)
    if problem := doubt(new, survey, habits, table.places):
        raise DataError(problem)
    comparable = new.unit in ("", column.unit) or (not column.unit and CURRENCY.fullmatch(new.unit))
    return new if comparable and (new.unit or not column.takes_bare) else replace(new, unit=column.unit)


def _with_known_labels(chunk: Chunk, columns: list[Field]) -> Chunk:
    """A row that says Average or Total is data if the model knows that as a category."""
    asides = dict(chunk.asides)
    for column in columns if asides else ():
        if known := {key(level) for level in column.levels if is_label(level)}:
            cells = column_of(chunk.frame, column.name)
            asides = {row: why for row, why in asides.items() if key(str(cells[row])) not in known}
    return chunk if asides == chunk.asides else replace(chunk, asides=asides)


def _encode(
    chunk: Chunk, columns: list[Field], missing: tuple[str, ...], places: Places
) -> Iterator[NewChunk]:
    chunk = _with_known_labels(chunk, columns)
    sound = chunk.sound
    part, flaws = parse(sound, columns, missing)
    part = part._replace(values=part.arrays(columns))
    for column, values in zip(columns, part.values, strict=True):
        if column.kind == "category":
            flaws.append(
                Flaw(column.name, "not a category that the model has seen", np.flatnonzero(values < 0))
            )
    reasons = {row: f"the row {why}" for row, why in {**chunk.faults, **chunk.asides}.items()}
    for flaw in flaws:
        cells = column_of(sound.frame, flaw.column).gather(flaw.rows).to_list()
        for row, cell in zip(chunk.sound_rows[flaw.rows].tolist(), cells, strict=True):
            reasons.setdefault(row, flaw.reason(cell))

    values = [np.full(len(chunk.ids), BLANK if x.dtype.kind == "i" else np.nan, x.dtype) for x in part.values]
    for whole, some in zip(values, part.values, strict=True):
        whole[chunk.sound_rows] = some
    yield NewChunk(values, reasons, chunk.ids, places, chunk.frame)
