"""A table with predictions added, written as CSV batch by batch so that its size does not matter."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from typing import Any, BinaryIO

import polars as pl

from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import atomic_write
from steadfit.core.progress import track
from steadfit.core.wording import counted, listing
from steadfit.data.encoding import Batch
from steadfit.models.base import Model, Predictions
from steadfit.models.linear import Fit
from steadfit.models.quantiles import Quantiles
from steadfit.present.sheets import as_typed, csv_bytes, separator_for

SHOWN_REASONS, SHOWN_PLACES = 10, 5


def write_predictions(
    model: Model,
    table: str,
    output: str,
    level: float | None,
    reading: dict[str, Any],
    protect: Sequence[str],
    of_mean: bool = False,
) -> list[str]:
    """Write one row for each row of `table` to `output` ("-" is standard output). Returns notes."""
    separator = separator_for(output, "Predictions are")
    if of_mean and not isinstance(model, Fit):
        raise UsageError("--mean is for a single linear fit.")
    way = model.mean_intervals if of_mean and isinstance(model, Fit) else model.intervals
    intervals = None if level is None else way(level)  # refused now, if it will be

    batches = model.encoding.batches(table, cells=True, **reading)
    first, gaps, doubts = next(batches), _Tally("No prediction"), _Tally("A doubtful prediction")
    own = first.cells.columns
    with _opened(output, [*protect, *first.places.files]) as out:
        for batch in track(chain([first], batches), "Predicting"):
            found = model.predict_batch(batch, intervals)
            gaps.add(batch, found.reasons)
            doubts.add(batch, found.remarks)
            added = _new_columns(model, found)
            frame = pl.DataFrame(
                [as_typed(batch.cells[name]) for name in own]
                + [values.alias(_unused(name, own)) for name, values in added.items()]
            )
            text = csv_bytes(frame, separator, batch is first, out.isatty())
            while text:  # unbuffered output takes what fits on the disk, and only fails at the next write
                text = text[out.write(text) :]

    notes = [
        f"The table already has {name!r}: the new column is {_unused(name, own)!r}."
        for name in added
        if name in own
    ]
    if isinstance(model, Fit | Quantiles) and not model.converged:
        notes.append("The saved fit had not converged.")
    return notes + gaps.notes() + doubts.notes()


def _new_columns(model: Model, found: Predictions) -> dict[str, pl.Series]:
    if isinstance(model, Quantiles):
        figures = {f"quantile_{tau}": values for tau, values in zip(model.taus, found.values.T, strict=True)}
    else:
        figures = {"prediction": found.values}
    if found.bounds:
        figures["lower"], figures["upper"] = found.bounds
    why = pl.repeat(None, len(found.values), dtype=pl.String, eager=True)
    if causes := dict(sorted((found.reasons | found.remarks).items())):
        why.scatter(list(causes), list(causes.values()))
    return {name: pl.Series(values, nan_to_null=True) for name, values in figures.items()} | {"reason": why}


class _Tally:
    """The rows that have some trouble: all are counted, and the first few are named."""

    def __init__(self, trouble: str) -> None:
        self.trouble, self.rows, self.troubled = trouble, 0, 0
        self.counts: Counter[str] = Counter()
        self.places: dict[str, list[str]] = {}

    def add(self, batch: Batch, reasons: dict[int, str]) -> None:
        self.rows += len(batch.ids)
        self.troubled += len(reasons)
        for row, reason in reasons.items():
            if reason in self.counts or len(self.counts) < SHOWN_REASONS:
                self.counts[reason] += 1
                if self.counts[reason] <= SHOWN_PLACES:
                    self.places.setdefault(reason, []).append(batch.places(batch.ids[row]))

    def notes(self) -> list[str]:
        if not self.troubled:
            return []
        of_all = f"{self.troubled:,} of {counted(self.rows, 'row')}"
        notes = [f"{self.trouble} for {of_all}; the output says why for each."]
        notes += [f"{listing(places, self.counts[why])}: {why}" for why, places in self.places.items()]
        if rest := self.troubled - self.counts.total():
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


def _unused(name: str, taken: Sequence[str]) -> str:
    return next(new for new in chain([name], (f"{name}_{i}" for i in count(2))) if new not in taken)
