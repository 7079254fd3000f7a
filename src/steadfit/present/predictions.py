"""A table with predictions added, written as CSV batch by batch so that its size does not matter."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import atomic_write
from steadfit.core.progress import track
from steadfit.core.wording import listing, printable
from steadfit.inference.uncertainty import tail
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles

if TYPE_CHECKING:
    from steadfit.models.base import Model
    from steadfit.tables.batch import Batch

NOT_CSV = re.compile(r"\.(arrow|bz2|feather|gz|json|jsonl|mat|npy|ods|parq|parquet|pq|xls[bmx]?|xz|zip|zst)")
SHOWN_REASONS, SHOWN_PLACES = 10, 5
OVERFLOW = "the values are too large to predict from"

FORMULA = r"^(?:[\t\r]|[\s\p{C}]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"  # with the full-width signs
NUMBER = r"^ *[+-] ?\p{Sc}? ?[.,]?[0-9][0-9.,' \xA0]*(?:[eE][+-]?[0-9]+)? ?[%\p{Sc}]? *$"


def write_predictions(
    model: "Model",
    table: str,
    output: str,
    level: float | None,
    reading: dict[str, Any],
    protect: Sequence[str],
) -> list[str]:
    """Write one row for each row of `table` to `output` ("-" is standard output). Returns notes."""
    suffix = Path(output).suffix.lower()
    if NOT_CSV.fullmatch(suffix):
        raise UsageError(f"Predictions are written as CSV, not {suffix}. Name the output .csv or .tsv.")
    if level is not None:
        tail(level)
        if isinstance(model, Quantiles):
            raise UsageError(
                "The quantiles of this model are its intervals. Leave out --interval and --level."
            )

    batches = model.encoding.batches(table, cells=True, **reading)
    first, gaps = next(batches), _Gaps()
    own = first.cells.columns
    with _opened(output, [*protect, *first.places.files]) as out:
        for batch in track(chain([first], batches), "Predicting"):
            figures, reasons = _predict(model, batch, level)
            gaps.add(batch, reasons)
            why = pl.repeat(None, len(batch.X), dtype=pl.String, eager=True)
            added = {name: pl.Series(values, nan_to_null=True) for name, values in figures.items()}
            added["reason"] = why.scatter(list(reasons), list(reasons.values())) if reasons else why
            frame = pl.DataFrame(
                [_as_typed(batch.cells[name]) for name in own]
                + [values.alias(_unused(name, own)) for name, values in added.items()]
            )
            text = _csv(frame, "\t" if suffix == ".tsv" else ",", batch is first, out.isatty())
            while text:  # unbuffered output takes what fits on the disk, and only fails at the next write
                text = text[out.write(text) :]

    notes = [
        f"The table already has {name!r}: the new column is {_unused(name, own)!r}."
        for name in added
        if name in own
    ]
    if isinstance(model, Fit | Quantiles) and not model.converged:
        notes.append("The saved fit had not converged.")
    return notes + gaps.notes()


def _predict(model: "Model", batch: "Batch", level: float | None) -> tuple[dict[str, Floats], dict[int, str]]:
    """The new columns by name, and the reason for each row that is left empty."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(model, Quantiles):
            names = [f"quantile_{tau}" for tau in model.taus]
            figures = dict(zip(names, model.predict(batch).T, strict=True))
        elif level is None:
            figures = {"prediction": model.predict(batch)}
        elif isinstance(model, Fit):
            lower, upper = model.predict_interval(batch, level)
            figures = {"prediction": model.predict(batch), "lower": lower, "upper": upper}
        else:  # `predict_interval` would search for the neighbours again
            centre, (below, above) = model.predict(batch), model.errors.bounds(tail(level))
            figures = {"prediction": centre, "lower": centre + below, "upper": centre + above}
    empty = ~np.logical_and.reduce([np.isfinite(values) for values in figures.values()])
    empty[list(batch.reasons)] = True
    reasons = {row: batch.reasons.get(row, OVERFLOW) for row in np.flatnonzero(empty).tolist()}
    return {name: np.where(empty, np.nan, values) for name, values in figures.items()}, reasons


class _Gaps:
    """The rows left without a prediction: all are counted, and the first few are named."""

    def __init__(self) -> None:
        self.rows = self.empty = 0
        self.counts: Counter[str] = Counter()
        self.places: dict[str, list[str]] = {}

    def add(self, batch: "Batch", reasons: dict[int, str]) -> None:
        self.rows += len(batch.X)
        self.empty += len(reasons)
        for row, reason in reasons.items():
            if reason in self.counts or len(self.counts) < SHOWN_REASONS:
                self.counts[reason] += 1
                if self.counts[reason] <= SHOWN_PLACES:
                    self.places.setdefault(reason, []).append(batch.places(batch.ids[row]))

    def notes(self) -> list[str]:
        if not self.empty:
            return []
        notes = [f"No prediction for {self.empty:,} of {self.rows:,} rows; the output says why for each."]
        for reason, places in self.places.items():
            notes.append(f"{listing(places, self.counts[reason])}: {reason}")
        if rest := self.empty - self.counts.total():
            notes.append(f"{rest:,} more for other reasons.")
        return notes


@contextmanager
def _opened(output: str, inputs: Iterable[str]) -> Iterator[BinaryIO]:
    try:
        if output == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with atomic_write(output, inputs) as scratch, scratch.open("wb") as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write the predictions: {error.strerror or error}.") from error


def _as_typed(column: pl.Series) -> pl.Series:
    """A workbook holds every number as a float, and customer 1001 must not come back as 1001.0."""
    whole = column.dtype.is_float() and ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if whole else column


def _unused(name: str, taken: Sequence[str]) -> str:
    return next(new for new in chain([name], (f"{name}_{i}" for i in count(2))) if new not in taken)


def _csv(frame: pl.DataFrame, separator: str, header: bool, terminal: bool) -> bytes:
    text = io.BytesIO()
    names = [pl.DataFrame([frame.columns], orient="row")] if header else []
    for rows in (*names, frame):
        columns = [_writable(column).alias(str(j)) for j, column in enumerate(rows)]
        harmless = pl.DataFrame(columns).with_columns(_defused(pl.col(pl.String)))
        if terminal:  # which would obey a cell's escape sequences
            harmless = harmless.with_columns(pl.col(pl.String).map_elements(printable, pl.String))
        harmless.write_csv(text, include_header=False, separator=separator)
    return text.getvalue()


def _writable(column: pl.Series) -> pl.Series:
    """Whatever is not a number, a truth value or a date becomes text."""
    kind = column.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
    return column if kind.is_numeric() or kind.is_temporal() else column.cast(pl.String)


def _defused(text: pl.Expr) -> pl.Expr:
    """An apostrophe makes a spreadsheet show text that it would otherwise run. Numbers need none."""
    runs = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    return pl.when(runs).then(pl.lit("'") + text).otherwise(text).name.keep()
