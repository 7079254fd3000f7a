"""Learning what a table holds, in one reading if its first chunk is like the rest.

The first chunk suggests a plan. The whole table is then parsed by that plan and surveyed at once. Only
if all its rows call for another plan is it read again.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from steadfit.core.errors import DataError
from steadfit.tables.cells.spelling import NA
from steadfit.tables.field import MAX_CATEGORIES, MAX_COLUMNS, Field
from steadfit.tables.names import key, listing, quote, tidy
from steadfit.tables.options import Options, Request
from steadfit.tables.places import FILE_STRIDE
from steadfit.tables.plan import Plan, make_plan, too_many_categories
from steadfit.tables.table import Chunk, Table
from steadfit.tables.tally import Tally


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
    names = [table.names[j] for j in (*request.outcomes, *request.features)]
    surveys = {name: first.sound.survey(name, options.missing) for name in names}
    plan = make_plan(table, request, surveys, options)
    if sum(len(surveys[c.name].spellings) - 1 for c in plan.features if c.kind == "category") > MAX_COLUMNS:
        raise _too_wide()
    for _ in range(4):  # types may change, then a row of totals may show, and its absence may change types
        tally = scan(plan)
        _check_shape(table, tally)
        used = plan
        if any(survey is not surveys[name] for name, survey in tally.surveys.items()):
            surveys |= tally.surveys
            plan = replace(make_plan(table, request, surveys, options), totals=plan.totals)
        if plan.problems:
            raise DataError(plan.problems[0])
        if plan == used and plan.totals is None and table.places.files and table.n_rows is None:
            plan = replace(plan, totals=tally.totals_row(plan.outcomes[0].name))
        if plan == used:
            break

    if table.places.files and table.n_rows is None:
        _check_single(table, tally)
    notes = [*table.notes, *plan.notes, *tally.notes(table.places)]
    if not table.named:
        notes.insert(
            0, f"Found no header: columns are named by position, and the target is {plan.outcomes[0].name}."
        )
    if tally.negative.n:
        where = tally.negative.where(table.places)
        raise DataError(f"The weights in {quote(plan.outcomes[1].name)} are negative at {where}.")
    for file, (why, cases) in tally.strays.items() if len(table.places.files) > 1 else ():
        if file not in tally.extents:
            raise DataError(f"The files do not match: {why} at {cases.where(table.places)}.")
    if not tally.n_kept:
        raise DataError(
            " ".join(["No rows are left to fit.", *(tally.notes(table.places) or ["All weights are zero."])])
        )
    features = tuple(
        _with_levels(column, tally.spellings[column.name], notes) if column.kind == "category" else column
        for column in plan.features
    )
    features = tuple(replace(column, missing=options.missing) for column in features)
    terms = Counter(name for column in features for name, _ in column.terms)
    if terms.total() > MAX_COLUMNS:
        raise _too_wide()
    if repeated := [quote(name) for name, n in terms.items() if n > 1]:
        raise DataError(
            f"A category or power would share the name {listing(repeated)} with a column. Rename it."
        )
    return Learnt(replace(plan, features=features), tally.n_kept, tally.n_dropped, tuple(notes))


def _too_wide() -> DataError:
    return DataError(
        f"Categories and powers give more than {MAX_COLUMNS:,} columns, which is the limit. "
        "Choose some with --features or --exclude."
    )


def _check_single(table: Table, tally: Tally) -> None:
    for label, cell in tally.headings.first:
        first, last = tally.extents.get(label // FILE_STRIDE, (0, 0))
        if first < label < last:
            raise DataError(
                f"A second table seems to start at {table.places(label)}, which has names such as "
                f"{quote(cell)} in place of numbers. Save each table by itself, or delete that "
                f"{table.places.word} if the rows below it belong to the first."
            )


def _check_shape(table: Table, tally: Tally) -> None:
    n_sound = max((survey.n for survey in tally.surveys.values()), default=0)
    name = table.places.files[0] if len(table.places.files) == 1 else "The table"
    if tally.n_faulty > n_sound:
        why, cases = max(tally.dropped.items(), key=lambda item: item[1].n)
        raise DataError(
            f"{name} is not a regular table: at {cases.where(table.places)}, {why}. "
            "--separator and --skip say how to read it."
        )
    if not n_sound:
        raise DataError(f"{name} has no rows of data.")


def _with_levels(column: Field, spellings: Counter[str], notes: list[str]) -> Field:
    """Levels in order, each under its commonest spelling. Only rows that are fitted give levels."""
    groups: dict[str, Counter[str]] = {}
    for spelling, n in sorted(spellings.items()):
        groups.setdefault(key(spelling, column.cased), Counter())[tidy(spelling)] += n
    if len(groups) > MAX_CATEGORIES:
        raise too_many_categories(column)
    order = sorted(groups, key=lambda name: (len(name) if name.isdigit() else MAX_COLUMNS, name))
    levels = tuple(groups[name].most_common(1)[0][0] for name in order)
    count = f"{len(levels):,} categories" if len(levels) > 1 else "one category"
    notes.append(f"Read column {quote(column.name)} as {count}; the baseline is {quote(levels[0])}.")
    if NA in levels:
        notes.append(f"In {quote(column.name)}, 'NA' is a category. --missing NA makes it a missing value.")
    if merged := [" = ".join(map(quote, list(group)[:4])) for group in groups.values() if len(group) > 1]:
        notes.append(
            f"In {quote(column.name)}, {listing(merged, limit=3)}. --categories keeps letter case apart."
        )
    return replace(column, levels=levels)
