"""The user's own table again, with the suspect cells undone or blank, and all others as they were."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from steadfit.analysis.suspects.source import source_table
from steadfit.analysis.suspects.suspect import Suspect
from steadfit.core.errors import UsageError
from steadfit.core.wording import listing
from steadfit.data.dataset import Dataset
from steadfit.data.inputs import is_table
from steadfit.tables.cells.notation import misfits
from steadfit.tables.cells.spelling import EITHER_MARK, marks_of
from steadfit.tables.conventions import Conventions
from steadfit.tables.field import Field
from steadfit.tables.table import Chunk, Table, column_of

Change = tuple[Suspect, Any, Any]  # with the cell as it was and as it is
_WRITTEN = re.compile(r"(\D*?)([.,]?\d(?:[\d.,' \xa0\u202f]*\d)?(?:[eE][-+]?\d+)?)(\D*)")


def repaired(dataset: Dataset, suspects: Sequence[Suspect], data: Any, target: Any) -> Any:
    """`data` and `target` are as the user gave them."""
    if not (
        dataset.opener or is_table(data) or isinstance(data, Dataset) or hasattr(type(data), "__dask_graph__")
    ):
        return _repaired_arrays(dataset, suspects, data, target)
    if not (table := source_table(dataset, data, target)):
        raise UsageError("Only a file, a frame or an array can be repaired. `to_frame()` lists the changes.")
    chunks = [chunk for chunk, _ in repaired_chunks(table, suspects)]
    if ragged := [table.places(chunk.ids[row]) for chunk in chunks for row in chunk.faults]:
        warnings.warn(
            f"The frame leaves out rows that do not fit the columns: {listing(ragged)}.", stacklevel=3
        )
    frame = pl.concat([chunk.sound.frame for chunk in chunks], how="diagonal_relaxed")
    return _with_numbers(frame, table, dataset) if dataset.opener else frame


def repaired_chunks(table: Table, suspects: Sequence[Suspect]) -> Iterator[tuple[Chunk, list[Change]]]:
    """Each chunk with its changes made, and for each change the cell as it was and as it is."""
    suspects = sorted(suspects)
    ids = np.array([each.id for each in suspects], np.int64)
    for read in table.chunks(None):
        chunk, changes = read(), list[Change]()
        own = [suspects[k] for k in np.flatnonzero(np.isin(ids, chunk.ids))]
        frame = chunk.frame.clone()
        for name in dict.fromkeys(each.column for each in own):
            some, column = [each for each in own if each.column == name], column_of(frame, name)
            rows = chunk.ids.searchsorted([each.id for each in some])
            if isinstance(column.dtype, pl.Categorical | pl.Enum):
                column = column.cast(pl.String)
            old, new = column.gather(rows).to_list(), list[Any](each.repair for each in some)
            if column.dtype == pl.String:
                file_mark = "," if chunk.marks.get(name) in (",", ",?") else "."
                mark = chunk.sound.survey(name, ()).favours(".", ",") or file_mark
                new = [_respelt(cell, each, mark) for cell, each in zip(old, some, strict=True)]
            elif not column.dtype.is_numeric():
                new = [None] * len(some)
            elif not column.dtype.is_float() and any(new):
                are_whole = all(float(value or 0).is_integer() and abs(value or 0) < 2**53 for value in new)
                column = column.cast(pl.Int64 if are_whole and column.dtype.is_integer() else pl.Float64)
            column = column.clone().scatter(rows, pl.Series(new, strict=False).cast(column.dtype))
            frame.replace_column(frame.get_column_index(name), column.alias(name))
            changes += zip(some, old, new, strict=True)
        yield replace(chunk, frame=frame), sorted(changes, key=lambda change: change[0])
    table.check()


def _respelt(cell: str, suspect: Suspect, mark: str) -> str | None:
    """The repair, with the cell's own marks and unit. A cell that is no plain number goes blank."""
    parts = _WRITTEN.fullmatch(cell)
    if suspect.repair is None or parts is None:
        return None
    before, digits, after = parts.groups()
    if suspect.factor == -1:
        return re.sub("[-−–()]", "", cell) if suspect.value < 0 else f"-{cell.lstrip(' +')}"
    mark = marks if len(marks := marks_of(digits)) == 1 else mark
    written = float(re.sub(f"[^0-9eE+{mark}-]", "", digits).replace(mark, "."))  # 12% is 0.12, so scale it
    meant = Decimal(f"{written * suspect.repair / suspect.value:.15g}")
    grouping = re.search(f"[^0-9eE+{mark}-]", digits)
    text = f"{meant:,f}" if grouping and "." in str(meant) else f"{meant:f}"
    if "," not in text and re.fullmatch(EITHER_MARK, text):
        text += "0"  # 1.234 could be read as a thousand
    return before + text.translate({ord("."): mark, ord(","): grouping and grouping[0]}) + after


def _with_numbers(frame: pl.DataFrame, table: Table, dataset: Dataset) -> pl.DataFrame:
    """A file's columns of text as numbers, where nothing is lost by it."""
    assert dataset.opener
    chunk, options = Chunk(frame.clone(), np.arange(frame.height)), dataset.opener.options
    known = {field.name: field for field in dataset.encoding.inputs}
    surveys = {
        each.name: chunk.survey(each.name, options.missing) for each in frame if each.dtype == pl.String
    }
    conventions = Conventions.of(table, surveys.values(), options)
    for name, survey in surveys.items():
        field = known.get(name) or conventions.settle(Field(name, survey.kind, 0, options.missing), survey)
        is_doubtful = name not in known and (survey.padded or conventions.doubt(field, survey))
        if field.kind != "number" or field.lenient or misfits(field, survey) or is_doubtful:
            continue
        numbers = pl.Series(name, chunk.cells(name, field.missing).values(field), nan_to_null=True)
        if (numbers == numbers.round()).all():
            if not (numbers.abs() < 2**53).all():  # a long code is exact only as it was written
                continue
            numbers = numbers.cast(pl.Int64)
        frame.replace_column(frame.get_column_index(name), numbers)
    return frame


def _repaired_arrays(dataset: Dataset, suspects: Sequence[Suspect], X: Any, y: Any) -> tuple[Any, Any]:
    if y is None or isinstance(y, str):
        raise UsageError("Arrays are repaired as X and y, so y must be given as an array of its own.")
    is_sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)
    new_X: Any = X.astype(np.float64).tolil() if is_sparse else np.array(X, np.float64)
    new_y = np.array(y, np.float64)
    matrix = new_X if is_sparse else new_X.reshape(len(new_X), -1)
    positions = {field.name: field.position for field in dataset.encoding.inputs}
    for each in suspects:
        value = np.nan if each.repair is None else each.repair
        if each.column in positions:
            matrix[each.id, positions[each.column]] = value
        else:
            new_y[each.id] = value
    return new_X.asformat(X.format) if is_sparse else new_X, new_y
