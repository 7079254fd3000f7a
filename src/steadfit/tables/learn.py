"""Learning what a table holds, in one reading if its first chunk is like the rest.

The first chunk suggests a plan. The whole table is then parsed by that plan and surveyed at once. Only
if all its rows call for another plan is it read again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from steadfit.core.errors import DataError
from steadfit.core.wording import counted, quote
from steadfit.tables.field import Field
from steadfit.tables.levels import with_levels
from steadfit.tables.options import Options, Request
from steadfit.tables.places import FILE_STRIDE
from steadfit.tables.plan import Plan, columns, make_plan
from steadfit.tables.screening import placeholders
from steadfit.tables.table import Chunk, Table
from steadfit.tables.tally import RAGGED, Cases, Tally
from steadfit.tables.totals import find_totals


@dataclass(frozen=True)
class Learnt:
    plan: Plan  # its categories have their levels
    n_rows: int
    n_dropped: int
    notes: tuple[str, ...]


def learn(
    table: Table, request: Request, options: Options, first: Chunk, scan: Callable[[Plan], Tally]
) -> Learnt:
    """`scan(plan)` reads the table, and adds up the tallies that `examine` gives for its chunks."""
    names = request.used
    surveys = {name: first.sound.survey(name, options.missing) for name in names}
    plan = make_plan(table, request, surveys, options)
    lookalikes: list[int] = []
    for _ in range(6):  # types may change, then rows of totals may show, and their absence may change types
        tally, used = scan(plan), plan
        _check_shape(table, tally)
        if tally.surveys != surveys:
            surveys = tally.surveys
            plan = replace(make_plan(table, request, surveys, options), totals=plan.totals)
        if (plan == used or plan.problems) and not (plan.totals or tally.too_many_labels):
            signed = [min(ends, default=0) < 0 for ends in tally.extremes.values()]
            totals, lookalikes = find_totals(tally.runs, signed)
            plan = replace(plan, totals=tuple(totals))
        if plan.problems and plan.totals == used.totals:
            raise DataError(plan.problems[0])
        if plan == used:
            break
    _check_rows(table, tally)

    notes = [*table.notes, *plan.notes, *tally.notes(table.places), *_placeholders(tally)]
    if not table.named:
        notes.insert(0, f"Found no header: columns are named by position, and the target is {names[0]}.")
    if lookalikes:
        where = Cases.of(lookalikes).where(table.places)
        notes.append(f"Kept {where} as data: the numbers are not exactly the totals or means of the others.")

    @cache
    def levelled(column: Field) -> tuple[Field, list[str]]:
        name = column.name
        return with_levels(column, tally.spellings[name], surveys[name], used.most_levels(name))

    features = []
    for column in used.features:
        if column.kind == "category":
            column, remarks = levelled(column)
            notes += remarks
        elif column.kind == "number" and max(map(abs, tally.extremes[column.name])) <= 1:
            column = replace(column, share=True)
        features.append(column)
    extras = {role: levelled(c)[0] if c.kind == "category" else c for role, c in used.extras.items()}
    plan = replace(used, features=tuple(features), extras=extras)
    return Learnt(plan, tally.n_kept, tally.n_dropped, tuple(notes))


def _placeholders(tally: Tally) -> list[str]:
    found: dict[str, dict[str, int]] = {}
    for name, ends in tally.extremes.items():
        for value in placeholders(ends):
            found.setdefault(f"{value:.10g}" if value % 1 == 0 else f"{value:g}", {})[name] = ends[value]
    return [
        f"In {columns(list(counts))}, {value} lies far from the other values "
        f"({counted(sum(counts.values()), 'cell')}), and is fitted as a number. "
        f"If it stands for a missing value, give --missing {value} (missing= in Python)."
        for value, counts in found.items()
    ]


def _check_rows(table: Table, tally: Tally) -> None:
    for label, cell in tally.headings:
        first, last = tally.extents.get(label // FILE_STRIDE, (0, 0))
        if first < label < last:
            raise DataError(
                f"A second table seems to start at {table.places(label)}, which has names such as "
                f"{quote(cell)} in place of numbers. Save each table by itself, or delete that "
                f"{table.places.word} if the rows below it belong to the first."
            )
    for why, cases in tally.refused.items():
        raise DataError(f"{why} at {cases.where(table.places)}.")
    for why, cases in tally.dropped.items() if len(table.places.files) > 1 else ():
        unread = [label for label, cell in cases.first if cell and label // FILE_STRIDE not in tally.extents]
        if len(unread) > 1:
            raise DataError(f"The files do not match: {why} at {Cases.of(unread).where(table.places)}.")
    if not tally.n_kept:
        reasons = tally.notes(table.places) or ["All weights are zero."]
        raise DataError(" ".join(["No rows are left to fit.", *reasons]))


def _check_shape(table: Table, tally: Tally) -> None:
    n_sound = max((survey.n for survey in tally.surveys.values()), default=0)
    name = table.places.files[0] if len(table.places.files) == 1 else "The table"
    if sum(cases.n for why, cases in tally.dropped.items() if why.startswith(RAGGED)) > n_sound:
        why, cases = max(tally.dropped.items(), key=lambda item: item[1].n)
        raise DataError(
            f"{name} is not a regular table: at {cases.where(table.places)}, {why}. "
            "--separator and --skip say how to read it."
        )
    if not n_sound:
        raise DataError(f"{name} has no rows of data.")
