"""Learning what a table holds, in one reading if its first chunk is like the rest.

The first chunk suggests a plan. The whole table is then parsed by that plan and surveyed at once. Only
if all its rows call for another plan is it read again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.tables import notes
from steadfit.tables.field import Field
from steadfit.tables.levels import with_levels
from steadfit.tables.options import Options
from steadfit.tables.places import FILE_STRIDE
from steadfit.tables.plan import Plan, is_filled, make_plan
from steadfit.tables.request import Request
from steadfit.tables.table import Chunk, Table
from steadfit.tables.tally import RAGGED, Cases, Tally, summed
from steadfit.tables.totals import find_totals


@dataclass(frozen=True)
class Learnt:
    plan: Plan  # its categories have their levels
    features: tuple[Field, ...]  # those of the plan that have a value in some row that is kept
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
    for _ in range(8):  # types may change, then blanks are counted and totals show, which may change types
        tally, used = scan(plan), plan
        _check_shape(table, tally)
        if tally.surveys != surveys:
            surveys = tally.surveys
            plan = replace(make_plan(table, request, surveys, options), totals=plan.totals)
        if replace(plan, fills=used.fills) == used:
            plan = replace(plan, fills=is_filled(options, *tally.repeats))
        if (plan == used or plan.problems) and not (plan.totals or tally.too_many_labels):
            signed = [min(ends, default=0) < 0 for ends in tally.extremes.values()]
            totals, lookalikes = find_totals(tally.runs, signed)
            plan = replace(plan, totals=tuple(totals))
        if plan.problems and plan.totals == used.totals:
            raise DataError(plan.problems[0])
        if plan == used:
            break
    _check_rows(table, used, tally)

    merged: dict[str, list[list[str]]] = {}

    @cache  # a category may be a feature and the groups too
    def completed(column: Field) -> Field:
        name = column.name
        if column.kind == "category":
            column, merged[name] = with_levels(column, summed(tally.spellings[name]), surveys[name])
            request.check_levels(column.position, len(column.levels))
        elif (ends := tally.extremes.get(name)) and max(map(abs, ends)) <= 1:
            return replace(column, share=True)
        return column

    extras = {role: completed(column) for role, column in used.extras.items()}
    plan = replace(used, features=tuple(map(completed, used.features)), extras=extras, left_out=plan.left_out)
    empty = [c for c in plan.features if plan.fills and tally.blanks.get(c.name, Cases()).n == tally.n_kept]
    for column in empty:
        del tally.blanks[column.name]
        if column.position in request.named or len(empty) == len(plan.features):
            raise DataError(f"Column {quote(column.name)} has no values in the rows that can be fitted.")
    features = tuple(column for column in plan.features if column not in empty)
    listed = [column for column in features if column.position not in request.absorbed]

    said = [  # what may call for an option comes first, then what costs rows or columns, then the routine
        *notes.on_header(table, names[0]),
        *notes.on_placeholders(tally),
        *notes.on_gaps(tally, table.places),
        *notes.on_rows(plan, tally, table.places, options.blanks),
        *plan.left_out,
        *notes.on_empty(empty),
        *table.notes,
        *notes.on_skipped(tally, table.places, lookalikes),
        *notes.on_spellings(listed, request, surveys, merged),
        *notes.on_readings([*plan.outcomes, *features]),
        *notes.on_categories(listed),
    ]
    return Learnt(plan, features, tally.n_kept, tally.n_dropped, tuple(said))


def _check_rows(table: Table, plan: Plan, tally: Tally) -> None:
    for label, cell in tally.headings:
        if tally.is_among_rows(label):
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
        reasons = [*notes.on_rows(plan, tally, table.places), *notes.on_skipped(tally, table.places)] or [
            f"All {'counts' if 'count' in plan.extras else 'weights'} are zero."
        ]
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
