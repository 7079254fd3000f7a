"""What one reading of a table found. Tallies of chunks add up, in order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Mask
from steadfit.core.wording import counted, listing, plural, quote
from steadfit.tables.cells.survey import Survey
from steadfit.tables.cells.times import is_value
from steadfit.tables.field import MAX_LEVELS, Field
from steadfit.tables.names import key
from steadfit.tables.parsing import MISSING, Flaw, extra_values, parse
from steadfit.tables.places import FILE_STRIDE, Places
from steadfit.tables.plan import Plan
from steadfit.tables.screening import Extremes
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text.non_data import EMPTY, REPEAT, TOTALS
from steadfit.tables.totals import MAX_LABELLED, Runs, runs_of
from steadfit.tables.typed import TypedChunk

SHOWN = 10  # rows named for each reason


class Cases(NamedTuple):
    n: int = 0
    first: tuple[tuple[int, Any], ...] = ()  # ids, each with the cell at fault or None

    @classmethod
    def of(cls, ids: Any) -> "Cases":
        return cls(len(ids), tuple((int(label), None) for label in ids[:SHOWN]))

    def plus(self, other: "Cases") -> "Cases":
        return Cases(self.n + other.n, (self.first + other.first)[:SHOWN])

    def where(self, places: Places) -> str:
        several = len(places.files) > 1
        cited = [
            (places(label) if several else str(label)) + ("" if cell is None else f" ({quote(str(cell))})")
            for label, cell in self.first
        ]
        return ("" if several else f"{plural(self.n, places.word)} ") + listing(cited, self.n)


@dataclass(frozen=True)
class Tally:
    surveys: Mapping[str, Survey] = field(default_factory=dict)
    n_kept: int = 0
    n_dropped: int = 0
    n_faulty: int = 0
    dropped: Mapping[str, Cases] = field(default_factory=dict)  # by reason
    skipped: Mapping[str, Cases] = field(default_factory=dict)  # rows that are not data
    negative: Cases = field(default_factory=Cases)  # weights
    spellings: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # counted, in the kept rows
    extremes: Mapping[str, Extremes] = field(default_factory=dict)
    extents: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # each file's first and last row
    headings: Cases = field(default_factory=Cases)  # rows that look like the header of another table
    strays: Mapping[int, tuple[str, Cases]] = field(default_factory=dict)  # the first found in each file
    runs: tuple[Runs, ...] = ()

    def __add__(self, other: "Tally") -> "Tally":
        def merged(left: Mapping[Any, Any], right: Mapping[Any, Any], add: Any) -> dict[Any, Any]:
            return {**left, **{name: add(left[name], v) if name in left else v for name, v in right.items()}}

        def recounted(a: pl.DataFrame, b: pl.DataFrame) -> pl.DataFrame:
            return a if a.height > 2 * MAX_LEVELS else pl.concat([a, b]).group_by("spelling").sum()

        return Tally(
            merged(self.surveys, other.surveys, Survey.__add__),
            self.n_kept + other.n_kept,
            self.n_dropped + other.n_dropped,
            self.n_faulty + other.n_faulty,
            merged(self.dropped, other.dropped, Cases.plus),
            merged(self.skipped, other.skipped, Cases.plus),
            self.negative.plus(other.negative),
            merged(self.spellings, other.spellings, recounted),
            merged(self.extremes, other.extremes, Extremes.plus),
            merged(self.extents, other.extents, lambda a, b: (a[0], b[1])),
            self.headings.plus(other.headings),
            {**other.strays, **self.strays},
            self.runs if self.too_many_labels else self.runs + other.runs,
        )

    @property
    def too_many_labels(self) -> bool:
        return sum(len(runs.ids) for runs in self.runs) > MAX_LABELLED

    def notes(self, places: Places) -> list[str]:
        notes = [
            f"Skipped {cases.where(places)}: {'it' if cases.n == 1 else 'each'} {why}."
            for why, cases in self.skipped.items()
        ]
        reasons = sorted(self.dropped.items(), key=lambda item: -item[1].n)
        notes += [
            f"Left out {counted(cases.n, 'row')} where {why}: {cases.where(places)}."
            for why, cases in reasons[: 2 * SHOWN]
        ]
        if len(reasons) > 1:
            more = f", for these and {len(reasons) - 2 * SHOWN:,} more reasons" * (len(reasons) > 2 * SHOWN)
            notes.append(
                f"Left out {self.n_dropped:,} of {self.n_dropped + self.n_kept:,} rows in all{more}."
            )
        return notes


def usable(plan: Plan, chunk: Chunk) -> TypedChunk:
    """The rows of a chunk that take part in the fit."""
    whole, flaws = _parse(plan, _without_totals(plan, chunk).sound)
    return _kept(plan, whole, _flawless(whole, flaws))


def examine(plan: Plan, chunk: Chunk) -> tuple[TypedChunk, Tally]:
    """`usable`, and all that the chunk tells about the table."""
    chunk = _without_totals(plan, chunk)
    sound = chunk.sound
    whole, flaws = _parse(plan, sound)
    flawless = _flawless(whole, flaws)
    kept = _kept(plan, whole, flawless)

    dropped = _cases(chunk, {row: f"the line {reason}" for row, reason in chunk.faults.items()})
    for flaw in flaws:
        rows = flaw.rows[:SHOWN].tolist()
        cells = [None if flaw.cause == MISSING else sound.frame.item(row, flaw.column) for row in rows]
        dropped[flaw.reason()] = Cases(
            len(flaw.rows), tuple(zip(sound.ids[rows].tolist(), cells, strict=True))
        )
    spellings = {}
    for j, labels in kept.labels.items():
        name = plan.columns[j].name
        text = sound.text(name, plan.missing)
        counts = text.counts if kept is whole else np.bincount(kept.values[j], minlength=len(labels))
        spellings[name] = pl.DataFrame({"spelling": labels, "n": counts})
    numeric = {column.name: j for j, column in enumerate(plan.columns) if column.kind == "number"}
    summed = plan.is_page and len(sound.ids) > 0
    headings = tuple(islice(_headings(chunk, plan.columns, flaws), SHOWN))
    return kept, Tally(
        {
            name: sound.count_distinct(name) if name in plan.identifiers else sound.survey(name, plan.missing)
            for name in plan.surveyed
        },
        len(kept.ids),
        len(chunk.faults) + len(flawless) - int(np.count_nonzero(flawless)),
        len(chunk.faults),
        dropped,
        _cases(chunk, {row: reason for row, reason in chunk.skipped.items() if reason != EMPTY}),
        Cases.of(kept.ids[kept.values[1] < 0]) if len(plan.outcomes) > 1 else Cases(),
        spellings,
        {name: Extremes.of(kept.values[j]) for name, j in numeric.items()},
        {label // FILE_STRIDE: (label, int(kept.ids[-1])) for label in kept.ids[:1].tolist()},
        Cases(len(headings), headings),
        {
            cases.first[0][0] // FILE_STRIDE: (why, cases)
            for why, cases in dropped.items()
            if cases.n > 1 and cases.first[0][1] is not None
        },
        (runs_of(sound, [whole.values[j] for j in numeric.values()], flawless),) if summed else (),
    )


def _parse(plan: Plan, sound: Chunk) -> tuple[TypedChunk, list[Flaw]]:
    """The plan's columns, then its extras."""
    whole, flaws = parse(sound, plan.columns)
    whole.values.extend(extra_values(sound, column) for column in plan.extras.values())
    return whole, flaws


def _without_totals(plan: Plan, chunk: Chunk) -> Chunk:
    rows = np.flatnonzero(np.isin(chunk.ids, plan.totals)).tolist() if plan.totals else []
    return replace(chunk, skipped={**chunk.skipped, **dict.fromkeys(rows, TOTALS)}) if rows else chunk


def _flawless(whole: TypedChunk, flaws: list[Flaw]) -> Mask:
    flawless = np.ones(len(whole.ids), bool)
    for flaw in flaws:
        flawless[flaw.rows] = False
    return flawless


def _kept(plan: Plan, whole: TypedChunk, flawless: Mask) -> TypedChunk:
    keep = flawless & (whole.values[1] != 0) if len(plan.outcomes) > 1 else flawless
    return whole if keep.all() else whole.take(keep)


def _cases(chunk: Chunk, reasons: Mapping[int, str]) -> dict[str, Cases]:
    rows: dict[str, list[int]] = {}
    for row, reason in sorted(reasons.items()):
        rows.setdefault(reason, []).append(row)
    return {reason: Cases.of(chunk.ids[at]) for reason, at in rows.items()}


def _headings(chunk: Chunk, columns: Sequence[Field], flaws: list[Flaw]) -> Iterator[tuple[int, str]]:
    """The id and the target's cell of each row that has a different word in place of each number.

    One or two words may be remarks, unless they follow a break or are the names of other columns.
    """
    valued = [column.name for column in columns if column.kind != "category"]
    unread = [flaw.rows for flaw in flaws if flaw.cause.startswith("not ")]
    if len(unread) < len(valued):
        return
    sound, names = chunk.sound, set(map(key, chunk.frame.columns))
    repeats = {int(chunk.ids[row]) for row, reason in chunk.skipped.items() if reason == REPEAT}
    for row in reduce(np.intersect1d, unread)[:1000].tolist():
        label, cells = int(sound.ids[row]), sound.frame.row(row, named=True)
        words = [key(str(cells[name])) for name in valued]
        if len(set(words)) < len(words) or words == list(map(key, valued)) or any(map(is_value, words)):
            continue
        if label - 1 in repeats or any(  # its units, or a row of a known category
            (column_of(sound.frame, column.name) == cells[column.name]).sum() > 1
            for column in columns
            if column.kind == "category" and cells[column.name] is not None
        ):
            continue
        above = sound.frame.row(row - 1) if row else ()
        title = len(cells) > 1 and sum(cell is not None for cell in above) == 1
        if len(words) > 2 or names & set(words) or title or (row and sound.ids[row - 1] < label - 1):
            yield label, str(cells[valued[0]])
