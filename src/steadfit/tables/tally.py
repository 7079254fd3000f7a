"""What one reading of a table found. Tallies of chunks add up, in order."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats
from steadfit.tables.cells.survey import MANY_WORDS, Survey
from steadfit.tables.names import listing, quote
from steadfit.tables.part import Part, parse
from steadfit.tables.places import FILE_STRIDE, Places
from steadfit.tables.plan import Plan
from steadfit.tables.table import Chunk
from steadfit.tables.text.asides import EMPTY, TOTALS, mentions_sum
from steadfit.tables.text.headings import find_headings

SHOWN = 10  # rows named for each reason


class Cases(NamedTuple):
    n: int
    first: tuple[tuple[int, Any], ...]  # labels, each with the cell at fault or None

    def plus(self, other: "Cases") -> "Cases":
        return Cases(self.n + other.n, (self.first + other.first)[:SHOWN])

    def where(self, places: Places) -> str:
        several = len(places.files) > 1
        cited = [
            (places(label) if several else str(label)) + ("" if cell is None else f" ({quote(str(cell))})")
            for label, cell in self.first
        ]
        return ("" if several else f"{places.word}{'s' * (self.n > 1)} ") + listing(cited, self.n)


NO_CASES = Cases(0, ())


@dataclass(frozen=True)
class Tally:
    surveys: Mapping[str, Survey] = field(default_factory=dict)
    n_kept: int = 0
    n_dropped: int = 0
    n_faulty: int = 0
    dropped: Mapping[str, Cases] = field(default_factory=dict)  # by reason
    skipped: Mapping[str, Cases] = field(default_factory=dict)  # rows that are not data
    negative: Cases = NO_CASES  # weights
    spellings: Mapping[str, Counter[str]] = field(default_factory=dict)  # of each category, in kept rows
    extents: Mapping[int, tuple[int, int]] = field(
        default_factory=dict
    )  # each file's first and last kept row
    headings: Cases = NO_CASES  # rows that look like the header of another table
    strays: Mapping[int, tuple[str, Cases]] = field(default_factory=dict)  # the first found in each file
    sums: Floats | float = 0.0  # of each column of numbers
    last: tuple[int, Floats, bool] | None = None  # the last row: its label, numbers, and if it says total

    def __add__(self, other: "Tally") -> "Tally":
        def merged(left: Mapping[Any, Any], right: Mapping[Any, Any], add: Any) -> dict[Any, Any]:
            return {**left, **{name: add(left[name], v) if name in left else v for name, v in right.items()}}

        return Tally(
            merged(self.surveys, other.surveys, Survey.__add__),
            self.n_kept + other.n_kept,
            self.n_dropped + other.n_dropped,
            self.n_faulty + other.n_faulty,
            merged(self.dropped, other.dropped, Cases.plus),
            merged(self.skipped, other.skipped, Cases.plus),
            self.negative.plus(other.negative),
            merged(self.spellings, other.spellings, lambda a, b: a if len(a) > 20 * MANY_WORDS else a + b),
            merged(self.extents, other.extents, lambda a, b: (a[0], b[1])),
            self.headings.plus(other.headings),
            {**other.strays, **self.strays},
            self.sums + other.sums,
            other.last or self.last,
        )

    def totals_row(self, target: str) -> int | None:
        """The last row, if its target sums the rows above, and most other numbers do or it says so."""
        if self.last is None or self.n_kept < 6 or len(self.surveys[target].numbers) < 4:
            return None
        label, row, says_so = self.last
        with np.errstate(all="ignore"):
            sums = np.abs(self.sums - 2 * row) < 1e-3 * np.abs(row)
        return label if sums[0] and (says_so or 2 * sums.sum() > np.isfinite(row).sum()) else None

    def notes(self, places: Places) -> list[str]:
        notes = [
            f"Skipped {cases.where(places)}: {'it' if cases.n == 1 else 'each'} {why}."
            for why, cases in self.skipped.items()
        ]
        reasons = sorted(self.dropped.items(), key=lambda item: -item[1].n)
        notes += [
            f"Left out {cases.n:,} row{'s' * (cases.n > 1)} where {why}: {cases.where(places)}."
            for why, cases in reasons[: 2 * SHOWN]
        ]
        if len(reasons) > 1:
            more = f", for these and {len(reasons) - 2 * SHOWN:,} more reasons" * (len(reasons) > 2 * SHOWN)
            notes.append(
                f"Left out {self.n_dropped:,} of {self.n_dropped + self.n_kept:,} rows in all{more}."
            )
        return notes


def usable(plan: Plan, chunk: Chunk) -> Part:
    """The rows of a chunk that take part in the fit."""
    sound = _without_totals(plan, chunk).sound
    part, flaws = parse(sound, plan.columns, plan.missing)
    return _kept(plan, part, [flaw.rows for flaw in flaws])


def examine(plan: Plan, chunk: Chunk) -> tuple[Part, Tally]:
    """`usable`, and all that the chunk tells about the table."""
    chunk = _without_totals(plan, chunk)
    sound = chunk.sound
    whole, flaws = parse(sound, plan.columns, plan.missing)
    part = _kept(plan, whole, [flaw.rows for flaw in flaws])

    dropped = _cases(chunk, {row: f"the line {reason}" for row, reason in chunk.faults.items()})
    for flaw in flaws:
        rows = flaw.rows[:SHOWN].tolist()
        cells = [None if flaw.cause == "missing" else sound.frame.item(row, flaw.column) for row in rows]
        dropped[flaw.reason()] = Cases(
            len(flaw.rows), tuple(zip(sound.ids[rows].tolist(), cells, strict=True))
        )
    negative = part.ids[part.values[1] < 0] if len(plan.outcomes) > 1 else part.ids[:0]
    spellings = {
        column.name: +Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=False)))
        for column, codes, labels in zip(plan.columns, part.values, part.labels, strict=True)
        if column.kind == "category"
    }
    numbers = [x for x, column in zip(whole.values, plan.columns, strict=True) if column.kind == "number"]
    with np.errstate(all="ignore"):
        sums = np.array([np.nansum(x) if flaws else x.sum() for x in numbers])
    headings = list(islice(find_headings(chunk, plan.columns, flaws), SHOWN))
    last = None
    if len(whole.ids):
        texts = (column[-1] for column in sound.frame.iter_columns() if column.dtype == pl.String)
        last = int(whole.ids[-1]), np.array([x[-1] for x in numbers]), mentions_sum(texts)
    return part, Tally(
        {name: sound.survey(name, plan.missing) for name in plan.surveyed},
        len(part.ids),
        len(chunk.faults) + (len(np.unique(np.concatenate([flaw.rows for flaw in flaws]))) if flaws else 0),
        len(chunk.faults),
        dropped,
        _cases(chunk, {row: reason for row, reason in chunk.asides.items() if reason != EMPTY}),
        Cases(len(negative), tuple((label, None) for label in negative[:SHOWN].tolist())),
        spellings,
        {label // FILE_STRIDE: (label, int(part.ids[-1])) for label in part.ids[:1].tolist()},
        Cases(len(headings), tuple(headings)),
        {
            cases.first[0][0] // FILE_STRIDE: (why, cases)
            for why, cases in dropped.items()
            if cases.n > 1 and cases.first[0][1] is not None
        },
        sums,
        last,
    )


def _without_totals(plan: Plan, chunk: Chunk) -> Chunk:
    if plan.totals is None or plan.totals not in chunk.ids:
        return chunk
    return replace(chunk, asides={**chunk.asides, int(chunk.ids.searchsorted(plan.totals)): TOTALS})


def _kept(plan: Plan, part: Part, flawed: list[Any]) -> Part:
    if len(plan.outcomes) > 1 and not part.values[1].all():
        flawed = [*flawed, part.values[1] == 0]
    if not flawed:
        return part
    keep = np.ones(len(part.ids), bool)
    for rows in flawed:
        keep[rows] = False
    return part.take(keep)


def _cases(chunk: Chunk, reasons: Mapping[int, str]) -> dict[str, Cases]:
    cases: dict[str, Cases] = {}
    for row, reason in sorted(reasons.items()):
        cases[reason] = cases.get(reason, NO_CASES).plus(Cases(1, ((int(chunk.ids[row]), None),)))
    return cases
