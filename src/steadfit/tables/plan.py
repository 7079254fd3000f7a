"""Which columns are used and as what, decided from their surveys."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from steadfit.core.errors import DataError
from steadfit.tables.cells.spelling import PLACES
from steadfit.tables.cells.survey import (
    MANY_NUMBERS,
    MANY_WORDS,
    Habits,
    Survey,
    as_category,
    as_values,
    doubt,
    holds_values,
    mixture,
)
from steadfit.tables.field import MAX_CATEGORIES, Field
from steadfit.tables.names import listing, quote, unnamed
from steadfit.tables.options import Options, Request
from steadfit.tables.table import Table

IDENTIFIERS = "text that differs from row to row, like identifiers"


@dataclass(frozen=True)
class Plan:
    """Two plans are equal if they read every row alike."""

    outcomes: tuple[Field, ...]  # the target, then the weights if there are any
    features: tuple[Field, ...]
    missing: tuple[str, ...]
    totals: int | None = None  # the label of a row that sums the others
    surveyed: tuple[str, ...] = field(default=(), compare=False)  # columns that more rows could still change
    notes: tuple[str, ...] = field(default=(), compare=False)
    problems: tuple[str, ...] = field(default=(), compare=False)  # fatal, unless more rows clear them up

    @property
    def columns(self) -> tuple[Field, ...]:
        return self.outcomes + self.features


def habits_of(table: Table, surveys: Mapping[str, Survey], options: Options) -> Habits:
    """A notation counts as the table's if some column shows it and none shows its rival."""
    valued = [survey for survey in surveys.values() if 2 * survey.forms.total() > survey.filled]
    marks = ({survey.favours(".", ",") for survey in valued} | table.marks) - {""}
    orders = {survey.favours("dmy", "mdy") for survey in valued} - {""}
    mark, order = ("".join(seen) if len(seen) == 1 else "" for seen in (marks, orders))
    return Habits(mark, order, table.assume_point and "," not in marks, (options.decimal, options.dates))


def make_plan(table: Table, request: Request, surveys: Mapping[str, Survey], options: Options) -> Plan:
    judge = _Judge(table, request, habits_of(table, surveys, options))
    outcomes = tuple(judge.outcome(j, surveys[table.names[j]]) for j in request.outcomes)
    features = tuple(
        column for j in request.features if (column := judge.feature(j, surveys[table.names[j]]))
    )
    if request.features and not features:
        judge.problems.append(" ".join(["No column is left to predict from.", *judge.notes()]))
    surveyed = tuple(name for name in surveys if name not in judge.settled)
    notes = judge.notes() + _readings(outcomes + features)
    return Plan(outcomes, features, options.missing, None, surveyed, tuple(notes), tuple(judge.problems))


class _Judge:
    def __init__(self, table: Table, request: Request, habits: Habits) -> None:
        self.table, self.request, self.habits = table, request, habits
        self.left_out: dict[str, list[str]] = {}
        self.problems: list[str] = []
        self.settled: set[str] = set()

    def notes(self) -> list[str]:
        return [f"Left out {_columns(names)}: {reason}." for reason, names in self.left_out.items()]

    def outcome(self, position: int, survey: Survey) -> Field:
        column = as_values(Field(self.table.names[position], position=position), survey, self.habits)
        role = "target" if position == self.request.target else "weights"
        if not survey.filled:
            self.problems.append(f"The {role} column {quote(column.name)} has no values.")
        elif not holds_values(survey, survey.fitting(column)):
            self.problems.append(
                f"The {role} column must hold numbers. {mixture(column, survey, self.table.places)}"
            )
        return self._undoubted(column, survey)

    def feature(self, position: int, survey: Survey) -> Field | None:
        name, powers = self.table.names[position], self.request.powers.get(position, (1,))
        named = position in self.request.named
        if position == 0 and self.table.row_numbers and not named:
            return self._leave(name, "row numbers")
        if not survey.filled and named:
            self.problems.append(f"Column {quote(name)} has no values.")
        if not survey.filled:
            return None if name == unnamed(position) else self._leave(name, "no values")
        if 2 * survey.filled < survey.n and not named and not survey.spellings & PLACES:
            return self._leave(name, "empty in most rows (--features keeps a column)")
        if position in self.request.categories or (survey.declared and not survey.mostly_distinct):
            return self._category(
                Field(name, "category", position, powers, cased=not survey.declared), survey
            )

        kind = survey.kind
        column = as_values(Field(name, kind, position, powers), survey, self.habits)
        if holds_values(survey, survey.fitting(column)) and not survey.declared:
            return self._undoubted(column, survey)
        measured = 2 * survey.forms.total() > survey.filled and len(survey.numbers) > MANY_NUMBERS
        coded = survey.declared or (len(survey.words) > 20 and not survey.fractions and kind == "number")
        if survey.mostly_distinct and (coded or not measured) and not named:
            if len(survey.spellings) >= MANY_WORDS:
                self.settled.add(name)
            return self._leave(name, IDENTIFIERS)
        if measured and not survey.declared:
            advice = "Mend those cells, list them with --missing, or use --categories or --exclude."
            self.problems.append(f"{mixture(column, survey, self.table.places)} {advice}")
            return column
        if survey.mostly_distinct and len(survey.spellings) == survey.filled:
            self.problems.append(f"Column {quote(name)} is {IDENTIFIERS}. Leave it out, or use --categories.")
        return self._category(Field(name, "category", position, powers), survey)

    def _category(self, column: Field, survey: Survey) -> Field:
        if len(survey.spellings) > MAX_CATEGORIES:
            raise too_many_categories(column)
        if column.powers != (1,):
            self.problems.append(f"Column {quote(column.name)} holds categories, which have no powers.")
        return as_category(column, survey)

    def _undoubted(self, column: Field, survey: Survey) -> Field:
        if problem := doubt(column, survey, self.habits, self.table.places):
            self.problems.append(problem)
        return column

    def _leave(self, name: str, reason: str) -> Field | None:
        self.left_out.setdefault(reason, []).append(name)
        return None


def too_many_categories(column: Field) -> DataError:
    return DataError(
        f"Column {quote(column.name)} has more than {MAX_CATEGORIES:,} categories, which is the limit. "
        "Group them, or leave the column out with --exclude."
    )


def _readings(columns: tuple[Field, ...]) -> list[str]:
    """Notes on the columns that were not plain numbers."""
    ways: dict[str, list[str]] = {}
    for column in columns:
        order = {"dmy": ", day first", "mdy": ", month first", "": ""}[column.dates]
        for applies, way in (
            (column.kind == "time", f"as time, in days since 1970{order}"),
            (column.decimal == ",", "with a decimal comma"),
            (column.decimal == ".", "with a decimal point; commas separate thousands"),
            (column.unit, f"as the numbers written, without {quote(column.unit)}"),
        ):
            if applies:
                ways.setdefault(way, []).append(column.name)
    return [f"Read {_columns(names)} {way}." for way, names in ways.items()]


def _columns(names: list[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {listing([quote(name) for name in names])}"
