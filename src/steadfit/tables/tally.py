"""What one reading of a table found. Tallies of chunks add up, in order."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import add
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Mask
from steadfit.core.wording import listing, plural, quote
from steadfit.tables.cells.cells import Numbers
from steadfit.tables.cells.survey import Survey
from steadfit.tables.cells.times import is_value
from steadfit.tables.field import MANY_LEVELS, Field
from steadfit.tables.names import key
from steadfit.tables.parsing import MISSING, Flaw, TypedChunk, parse
from steadfit.tables.places import FILE_STRIDE, Places
from steadfit.tables.plan import Plan
from steadfit.tables.screening import add_extremes, extremes
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text.non_data import EMPTY, REPEAT, TOTALS
from steadfit.tables.totals import MAX_LABELLED, Runs, labelled, runs_of

SHOWN = 10  # rows named for each reason
RAGGED = "the line "  # how the reason starts if a row could not be split into its columns


class Cases(NamedTuple):
    n: int = 0
    first: tuple[tuple[int, Any], ...] = ()  # ids, each with the cell at fault or None

    @classmethod
    def of(cls, ids: Any, cells: Sequence[Any] = (None,) * SHOWN) -> "Cases":
        return cls(len(ids), tuple(zip(map(int, ids[:SHOWN]), cells, strict=False)))

    def plus(self, other: "Cases") -> "Cases":
        return Cases(self.n + other.n, (self.first + other.first)[:SHOWN])

    def where(self, places: Places) -> str:
        several = len(places.files) > 1
        cited = [
            (places(label) if several else str(label)) + ("" if cell is None else f" ({quote(str(cell))})")
            for label, cell in self.first
        ]
        return ("" if several else f"{plural(self.n, places.word)} ") + listing(cited, self.n)


@dataclass
class Tally:
    n_kept: int = 0
    n_dropped: int = 0
    n_blank: int = 0  # rows with blank features and no other flaw, whether kept or not
    repeats: tuple[float, float] = (0, 0)  # of those, and of all rows with no other flaw: each by its count
    surveys: dict[str, Survey] = field(default_factory=dict)
    dropped: dict[str, Cases] = field(default_factory=dict)  # by reason
    blanks: dict[str, Cases] = field(default_factory=dict)  # in the features, by column
    skipped: dict[str, Cases] = field(default_factory=dict)  # rows that are not data
    spellings: dict[str, list[pl.DataFrame]] = field(default_factory=dict)  # counts in the kept rows
    extremes: dict[str, Counter[float]] = field(default_factory=dict)  # of numbers, likewise
    extents: dict[int, tuple[int, int]] = field(default_factory=dict)  # each file's first and last kept row
    refused: dict[str, Cases] = field(default_factory=dict)  # weights and counts that cannot be, by reason
    empty: Cases = field(default_factory=Cases)  # lines or rows
    headings: tuple[tuple[int, str], ...] = ()  # rows that look like the header of another table
    runs: tuple[Runs, ...] = ()

    def __add__(self, other: "Tally") -> "Tally":
        def merged(left: dict[Any, Any], right: dict[Any, Any], plus: Callable[..., Any]) -> dict[Any, Any]:
            return left | {name: plus(left[name], v) if name in left else v for name, v in right.items()}

        return Tally(
            self.n_kept + other.n_kept,
            self.n_dropped + other.n_dropped,
            self.n_blank + other.n_blank,
            (self.repeats[0] + other.repeats[0], self.repeats[1] + other.repeats[1]),
            merged(self.surveys, other.surveys, add),
            merged(self.dropped, other.dropped, Cases.plus),
            merged(self.blanks, other.blanks, Cases.plus),
            merged(self.skipped, other.skipped, Cases.plus),
            merged(self.spellings, other.spellings, _add_spellings),
            merged(self.extremes, other.extremes, add_extremes),
            merged(self.extents, other.extents, lambda a, b: (a[0], b[1])),
            merged(self.refused, other.refused, Cases.plus),
            self.empty.plus(other.empty),
            (self.headings + other.headings)[:SHOWN],
            self.runs if self.too_many_labels else self.runs + other.runs,
        )

    def is_among_rows(self, label: int) -> bool:
        """Whether its file has kept rows both above it and below."""
        first, last = self.extents.get(label // FILE_STRIDE, (0, 0))
        return first < label < last

    @property
    def too_many_labels(self) -> bool:
        return sum(len(runs.ids) for runs in self.runs) > MAX_LABELLED


def _add_spellings(counts: list[pl.DataFrame], more: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Summing costs as much as all the levels, so it waits until as many more have come."""
    parts = counts + more
    return [summed(parts)] if sum(map(len, parts)) > 3 * len(parts[0]) + MANY_LEVELS else parts


def summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    return (
        counts[0] if len(counts) == 1 else pl.concat(counts).group_by("spelling", maintain_order=True).sum()
    )


def usable(plan: Plan, chunk: Chunk) -> TypedChunk:
    """The rows of a chunk that take part in the fit."""
    whole, _, flawless, complete = _parse(plan, chunk.skipping(plan.totals, TOTALS).sound)
    return _kept(plan, whole, flawless if plan.fills else flawless & complete)


def examine(plan: Plan, chunk: Chunk) -> tuple[TypedChunk, Tally]:
    """`usable`, and all that the chunk tells about the table."""
    chunk = chunk.skipping(plan.totals, TOTALS)
    sound, missing = chunk.sound, plan.outcomes[0].missing
    whole, flaws, flawless, complete = _parse(plan, sound)
    admitted = flawless if plan.fills else flawless & complete
    kept = _kept(plan, whole, admitted)

    tally = Tally(len(kept.ids), len(chunk.faults) + len(admitted) - int(np.count_nonzero(admitted)))
    fillable = flawless & _count_at_all(plan, whole)
    tally.n_blank = int(np.count_nonzero(fillable & ~complete))
    tally.repeats = tally.n_blank, int(np.count_nonzero(fillable))
    if "count" in plan.extras:
        tally.repeats = whole.values[-1][fillable & ~complete].sum(), whole.values[-1][fillable].sum()
    for name in plan.surveyed:
        is_sure = name in plan.identifiers
        tally.surveys[name] = sound.count_distinct(name) if is_sure else sound.survey(name, missing)
    tally.skipped = _cases(chunk, chunk.skipped)
    tally.empty = tally.skipped.pop(EMPTY, Cases()).plus(Cases.of(chunk.empty_lines))
    tally.dropped = _cases(chunk, {row: RAGGED + why for row, why in chunk.faults.items()})
    for flaw in flaws:
        if not _is_blank(plan, flaw):
            shown = [flaw.cell(sound, row) for row in flaw.rows[:SHOWN].tolist()]
            tally.dropped[flaw.reason()] = Cases.of(sound.ids[flaw.rows], shown)
        elif len(rows := flaw.rows[fillable[flaw.rows]]):
            tally.blanks[flaw.column] = Cases.of(sound.ids[rows])
    numbers, fitted = [], plan.outcomes + plan.features
    for j, (column, values) in enumerate(zip(plan.columns, kept.values, strict=True)):
        if column.kind == "category":
            labels, text = whole.labels[j], sound.text(column.name, missing)
            counts = text.counts if kept is whole else np.bincount(values, minlength=len(labels))
            if not (is_used := (counts > 0) & labels.is_not_null().to_numpy()).all():
                labels, counts = labels.filter(is_used), counts[is_used]
            tally.spellings[column.name] = [pl.DataFrame({"spelling": labels, "count": counts})]
        elif column.kind == "number" and j < len(fitted):
            cells = sound.cells(column.name, missing)
            filled = values[~np.isnan(values)] if column.name in tally.blanks and plan.fills else values
            known = cells.extremes if isinstance(cells, Numbers) and filled is cells.numbers else None
            tally.extremes[column.name] = known or extremes(filled)
            numbers.append(whole.values[j])
    if len(kept.ids):
        tally.extents[int(kept.ids[0]) // FILE_STRIDE] = int(kept.ids[0]), int(kept.ids[-1])
    tally.refused = dict(_refused(plan, kept))
    tally.headings = tuple(islice(_headings(chunk, fitted, flaws), SHOWN))
    if len(sound.ids):
        tally.runs = (runs_of(sound, labelled(sound, sound.frame.columns), numbers, flawless & complete),)
    return kept, tally


def _parse(plan: Plan, sound: Chunk) -> tuple[TypedChunk, list[Flaw], Mask, Mask]:
    """The plan's columns, their flaws, the rows with no flaw but blank features, and those with no blank."""
    whole, flaws = parse(sound, plan.columns)
    flawless, complete = np.ones((2, len(whole.ids)), bool)
    for flaw in flaws:
        (complete if _is_blank(plan, flaw) else flawless)[flaw.rows] = False
    return whole, flaws, flawless, complete


def _is_blank(plan: Plan, flaw: Flaw) -> bool:
    return flaw.cause == MISSING and flaw.column in plan.fillable


def _count_at_all(plan: Plan, whole: TypedChunk) -> Mask:
    """The rows whose weight and count are not zero."""
    present = whole.values[1] != 0 if len(plan.outcomes) > 1 else np.ones(len(whole.ids), bool)
    return present & (whole.values[-1] != 0) if "count" in plan.extras else present


def _kept(plan: Plan, whole: TypedChunk, admitted: Mask) -> TypedChunk:
    keep = admitted & _count_at_all(plan, whole)
    return whole if keep.all() else whole.take(keep)


def _refused(plan: Plan, kept: TypedChunk) -> Iterator[tuple[str, Cases]]:
    if len(plan.outcomes) > 1 and (wrong := kept.values[1] < 0).any():
        yield f"The weights in {quote(plan.outcomes[1].name)} are negative", Cases.of(kept.ids[wrong])
    counts = kept.values[-1]
    if "count" in plan.extras and (wrong := (counts < 0) | (counts % 1 != 0)).any():
        name, cells = quote(plan.extras["count"].name), [f"{count:g}" for count in counts[wrong][:SHOWN]]
        yield (
            f"The counts in {name} must be whole numbers from 0, but are not",
            Cases.of(kept.ids[wrong], cells),
        )


def _cases(chunk: Chunk, reasons: Mapping[int, str]) -> dict[str, Cases]:
    rows: dict[str, list[int]] = {}
    for row, reason in sorted(reasons.items()):
        rows.setdefault(reason, []).append(row)
    return {reason: Cases.of(chunk.ids[at]) for reason, at in rows.items()}


def _headings(chunk: Chunk, columns: Sequence[Field], flaws: list[Flaw]) -> Iterator[tuple[int, str]]:
    """The id and the target's cell of each row that has a word of its own in place of each number.

    Words that recur are remarks or levels. So may one word be, unless it follows a break or names a column.
    """
    valued = [column.name for column in columns if column.kind != "category"]
    unread = [flaw.rows for flaw in flaws if flaw.cause != MISSING and flaw.column in valued]
    if len(unread) < len(valued):
        return
    sound, names = chunk.sound, set(map(key, chunk.frame.columns))
    repeats = {int(chunk.ids[row]) for row, reason in chunk.skipped.items() if reason == REPEAT}
    for row in reduce(np.intersect1d, unread)[:1000].tolist():
        label, cells = int(sound.ids[row]), sound.frame.row(row, named=True)
        words = [key(str(cells[name])) for name in valued]
        are_names = len(set(words)) == len(words) and not any(map(is_value, words))
        repeated = words == list(map(key, valued)) or label - 1 in repeats  # the header again, or its units
        above = sound.frame.row(row - 1) if row else ()
        is_title = len(cells) > 1 and sum(cell is not None for cell in above) == 1
        is_marked = is_title or (row and sound.ids[row - 1] < label - 1) or names & set(words)
        if not are_names or repeated or not (is_marked or len(words) > 1):
            continue
        own = [c.name for c in columns if cells[c.name] and (c.kind == "category" or not is_marked)]
        if not any((column_of(sound.frame, name) == cells[name]).sum() > 1 for name in own):
            yield label, str(cells[valued[0]])
