"""What the user is told about a reading. Notes of one kind share a sentence, so that none is buried."""

from collections.abc import Iterator, Mapping, Sequence

from steadfit.core.wording import counted, listing, quote
from steadfit.tables.cells.spelling import FLAG, NA
from steadfit.tables.cells.survey import Survey
from steadfit.tables.field import Field
from steadfit.tables.places import Places
from steadfit.tables.plan import Plan, columns
from steadfit.tables.request import Request
from steadfit.tables.screening import placeholders
from steadfit.tables.table import Table
from steadfit.tables.tally import SHOWN, Cases, Tally
from steadfit.tables.text.non_data import REPEAT

FEW = 3  # so many notes of one kind are given one by one


def on_header(table: Table, target: str) -> Iterator[str]:
    if not table.named:
        yield f"Found no header: columns are named by position, and the target is {target}."


def on_rows(plan: Plan, tally: Tally, places: Places, option: str = "") -> Iterator[str]:
    """The rows that were left out or filled. `option` is what the user gave as `blanks`."""
    n_rows, blanks = tally.n_dropped + tally.n_kept, _commonest_first(tally.blanks)
    dropped, are_many = dict(tally.dropped), len(blanks) > FEW
    if not (plan.fills or are_many):
        dropped |= {f"{quote(name)} is missing": cases for name, cases in blanks}
    reasons = _commonest_first(dropped)
    for why, cases in reasons[:SHOWN]:
        yield f"Left out {counted(cases.n, 'row')} where {why}: {cases.where(places)}."

    where = listing([f"{quote(name)} ({cases.n:,})" for name, cases in blanks], limit=5)
    if are_many and not plan.fills:
        first = sorted({case for _, cases in blanks for case in cases.first})[:SHOWN]
        rows = Cases(tally.n_blank, tuple(first)).where(places)
        yield f"Left out {counted(tally.n_blank, 'row')} with blanks in {where}: {rows}."
    if len(reasons) + (are_many and not plan.fills) > 1:
        more = f", for these and {counted(len(reasons) - SHOWN, 'more reason')}" * (len(reasons) > SHOWN)
        yield f"Left out {tally.n_dropped:,} of {n_rows:,} rows in all{more}."
    if blanks and plan.fills:
        how = "A number gets its median and an indicator, and a category the level (blank)."
        why = " They are over a fifth of the rows; --blanks drop (blanks= in Python) leaves them out."
        rows = f"{tally.n_blank:,} of {n_rows:,} rows"
        yield f"Filled blanks in {rows}: {where}. {how}{why * (not option)}"
    elif blanks and not option:
        yield "--blanks fill (blanks= in Python) keeps the rows with blank features."


def _commonest_first(cases: Mapping[str, Cases]) -> list[tuple[str, Cases]]:
    return sorted(cases.items(), key=lambda item: (-item[1].n, item[1].first[0][0]))


def on_empty(fields: Sequence[Field]) -> Iterator[str]:
    if fields:
        yield f"Left out {columns([field.name for field in fields])}: no values in the rows that are fitted."


def on_skipped(tally: Tally, places: Places, lookalikes: Sequence[int] = ()) -> Iterator[str]:
    for why, cases in tally.skipped.items():
        yield f"Skipped {cases.where(places)}: {'it' if cases.n == 1 else 'each'} {why}."
    if lookalikes:
        where = Cases.of(lookalikes).where(places)
        yield f"Kept {where} as data: the numbers are not exactly the totals or means of the others."


def on_gaps(tally: Tally, places: Places) -> Iterator[str]:
    """A few empty lines among the rows may part two tables. Many are spacing, as are those between pages."""
    gaps = sorted(label for label, _ in tally.empty.first if tally.is_among_rows(label))
    if gaps and tally.empty.n <= SHOWN and REPEAT not in tally.skipped:
        yield (
            f"The rows go on after a gap at {Cases.of(gaps).where(places)}, and are read as one table. "
            "If a second one starts there, save each by itself."
        )


def on_placeholders(tally: Tally) -> Iterator[str]:
    found: dict[str, dict[str, int]] = {}
    for name, ends in tally.extremes.items():
        for value in placeholders(ends):
            found.setdefault(f"{value:.10g}" if value % 1 == 0 else f"{value:g}", {})[name] = ends[value]
    for text, counts in found.items():
        yield (
            f"In {columns(list(counts))}, {text} lies far from the other values "
            f"({counted(sum(counts.values()), 'cell')}), and is fitted as a number. "
            f"If it stands for a missing value, give --missing {text} (missing= in Python)."
        )


def on_readings(fields: Sequence[Field]) -> list[str]:
    """The columns that were not plain numbers."""
    ways: dict[str, list[str]] = {}
    for column in fields:
        order = {"dmy": ", day first", "mdy": ", month first", "": ""}[column.dates]
        clock = {"h:m": ", with 12:30 as hours and minutes", "m:s": ", with 12:30 as minutes and seconds"}
        percent = column.unit == "%"
        unit = "their flags" if column.unit == FLAG else quote(column.unit.lower())
        for applies, way in (
            (column.kind == "time", f"as time, in days since 1970{order}"),
            (column.duration, f"as durations in {column.duration}{clock.get(column.clock, '')}"),
            (column.decimal == ",", "with a decimal comma"),
            (column.decimal == ".", "with a decimal point; commas separate thousands"),
            (column.lenient, "as numbers, whatever is written beside them"),
            (percent, "as fractions: 12% is 0.12"),
            (column.scaled and not percent, "with K as thousands, M as millions and B as billions"),
            (column.unit and not percent, f"as numbers, without {unit}"),
        ):
            if applies:
                ways.setdefault(way, []).append(column.name)
    return [f"Read {columns(names)} {way}." for way, names in ways.items()]


def on_spellings(
    fields: Sequence[Field],
    request: Request,
    surveys: Mapping[str, Survey],
    merged: Mapping[str, list[list[str]]],
) -> Iterator[str]:
    """`merged` has, for each category, the groups of spellings that became one level."""
    categories = [field for field in fields if field.kind == "category"]
    guessed = [field for field in categories if field.position not in request.categories]
    if padded := [quote(field.name) for field in guessed if surveys[field.name].padded]:
        advice = f"--numbers {padded[0]} undoes that."
        yield f"In {listing(padded)}, leading zeros make codes of the numbers. {advice}"
    if with_na := [quote(field.name) for field in categories if NA in field.levels]:
        yield f"In {listing(with_na)}, 'NA' is a category. --missing NA makes it a missing value."
    equations = [
        f"{quote(name)}, {listing([' = '.join(map(quote, group[:4])) for group in groups], limit=FEW)}"
        for name, groups in merged.items()
        if groups
    ]
    if equations:
        more = f"; and so in {counted(len(equations) - FEW, 'more column')}" * (len(equations) > FEW)
        yield f"In {'; in '.join(equations[:FEW])}{more}. --categories keeps letter case apart."
    if cased := [quote(field.name) for field in guessed if field.cased]:
        yield f"In {listing(cased)}, letter case tells categories apart."


def on_categories(fields: Sequence[Field]) -> Iterator[str]:
    categories = [field for field in fields if field.kind == "category"]
    if len(categories) > 1:
        largest = sorted(categories, key=lambda field: -len(field.levels))
        sizes = listing([f"{quote(field.name)} ({len(field.levels):,})" for field in largest], limit=5)
        yield f"Read {len(categories):,} columns as categories, with this many levels: {sizes}."
    elif categories:
        yield f"Read column {quote(categories[0].name)} as {counted(len(categories[0].levels), 'category')}."
