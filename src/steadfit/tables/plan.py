"""Which columns are used and as what, decided from their surveys."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from steadfit.core.caching import once
from steadfit.core.wording import listing, plural, quote
from steadfit.tables.cells.notation import holds_values, is_mixture
from steadfit.tables.cells.spelling import NA
from steadfit.tables.cells.survey import Survey
from steadfit.tables.conventions import Conventions
from steadfit.tables.field import MAX_LEVELS, Field
from steadfit.tables.names import unnamed
from steadfit.tables.options import Options
from steadfit.tables.request import Request
from steadfit.tables.roles import GROUPS
from steadfit.tables.screening import names_identifiers
from steadfit.tables.table import Table

IDENTIFIERS = "text that differs from row to row, like identifiers"
NUMBERED = "numbers that differ from row to row, under the name of an identifier"
FEWEST_FILLED = 10  # values, in a column that is mostly blank
SURE_WORDS = 1_000  # a column with this many distinct words will not turn out to hold numbers


@dataclass(frozen=True)
class Plan:
    """Two plans are equal if they read every row alike."""

    outcomes: tuple[Field, ...]  # the target, then the weights if there are any
    features: tuple[Field, ...]
    extras: Mapping[str, Field]  # by their keys in `Block.extras`
    fills: bool = False  # whether rows with blank features are kept
    totals: tuple[int, ...] = ()  # the ids of rows that sum up others
    surveyed: tuple[str, ...] = field(default=(), compare=False)  # all the columns that might be used
    identifiers: frozenset[str] = field(default=frozenset(), compare=False)  # of those, unless they repeat
    left_out: tuple[str, ...] = field(default=(), compare=False)  # notes on columns
    problems: tuple[str, ...] = field(default=(), compare=False)  # fatal, unless more rows clear them up

    @once
    def fillable(self) -> set[str]:
        """The columns that are only features."""
        return {c.name for c in self.features} - {c.name for c in (*self.outcomes, *self.extras.values())}

    @property
    def columns(self) -> tuple[Field, ...]:
        return (*self.outcomes, *self.features, *self.extras.values())


def make_plan(table: Table, request: Request, surveys: Mapping[str, Survey], options: Options) -> Plan:
    judge = _Judge(table, request, Conventions.of(table, surveys.values(), options))
    outcomes = tuple(judge.outcome(j, surveys[table.names[j]]) for j in request.outcomes)
    features = tuple(filter(None, (judge.feature(j, surveys[table.names[j]]) for j in request.features)))
    extras = {role: judge.extra(role, j, surveys[table.names[j]]) for role, j in request.extras.items()}
    notes = [f"Left out {columns(names)}: {reason}." for reason, names in judge.left_out.items()]
    if request.features and not features:
        judge.problems.append(" ".join(["No column is left to predict from.", *notes]))
    sure = frozenset(c for c in judge.left_out.get(IDENTIFIERS, ()) if surveys[c].distinct > SURE_WORDS)
    found = tuple(surveys), sure, tuple(notes), tuple(judge.problems)
    # Until the rows have been counted, the column with most blanks is a guide.
    most = max((surveys[column.name].n - surveys[column.name].filled for column in features), default=0)
    return Plan(outcomes, features, extras, is_filled(options, most, surveys[outcomes[0].name].n), (), *found)


def is_filled(options: Options, n_blank: float, n_rows: float) -> bool:
    """By default, rows with blanks are left out while they are at most a fifth."""
    return options.blanks == "fill" if options.blanks else bool(5 * n_blank > n_rows)


class _Judge:
    def __init__(self, table: Table, request: Request, conventions: Conventions) -> None:
        self.table, self.request, self.conventions = table, request, conventions
        self.left_out: dict[str, list[str]] = {}  # by reason
        self.problems: list[str] = []

    def outcome(self, position: int, survey: Survey) -> Field:
        column = self._as_values(position, "number", survey)
        role = "target" if position == self.request.target else "weights"
        if not survey.filled:
            self.problems.append(f"The {role} column {quote(column.name)} has no values.")
        elif not holds_values(column, survey):
            self.problems.append(f"The {role} column must hold numbers. {self._mixture(column, survey)}")
        return self._undoubted(replace(column, duration="seconds") if column.duration else column, survey)

    def feature(self, position: int, survey: Survey) -> Field | None:
        name, named = self.table.names[position], position in self.request.named
        if position == 0 and self.table.row_numbers and not named:
            return self._leave(name, "row numbers")
        if not survey.filled and named:
            self.problems.append(f"Column {quote(name)} has no values.")
        if not survey.filled:
            return None if name == unnamed(position) else self._leave(name, "no values")
        if 2 * survey.filled < survey.n and not named and not self._is_worth_filling(position, survey):
            return self._leave(name, "empty in most rows (--features keeps a column)")
        if position in self.request.categories or position in self.request.absorbed:
            return self._category(position, survey)

        column = self._as_values(position, survey.kind, survey)
        whole = column.kind == "number" and not (survey.fractions or column.unit or column.duration)
        padded = whole and survey.padded > (2 if survey.mostly_distinct else 0)  # 01 to 31 count days
        coded = (survey.declared or padded) and not column.lenient
        if holds_values(column, survey) and not coded:
            if whole and names_identifiers(name) and survey.mostly_distinct and not named:
                return self._leave(name, NUMBERED)
            if column.duration and not column.clock and survey.count("a:b") == survey.n_values:
                column = replace(column, clock="h:m")  # times of day
            if column.kind == "time" and position in self.request.local:
                column = replace(column, local=True)
            return self._undoubted(column, survey)
        if column.lenient or (is_mixture(survey, whole) and not coded):
            self.problems.append(f"{self._mixture(column, survey)} --categories or --exclude also serve.")
            return column
        if survey.mostly_distinct and not named:
            return self._leave(name, IDENTIFIERS)
        if survey.mostly_distinct and survey.distinct >= survey.filled:
            self.problems.append(f"Column {quote(name)} is {IDENTIFIERS}. Leave it out, or use --categories.")
        return self._category(position, survey)

    def extra(self, role: str, position: int, survey: Survey) -> Field:
        """Groups are categories, whatever they hold."""
        if role in GROUPS:
            return self._category(position, survey)
        column = self._as_values(position, survey.kind if role == "time" else "number", survey)
        if survey.filled and not holds_values(column, survey):
            fault = "The rows cannot be put in order." if role == "time" else "The counts must be numbers."
            self.problems.append(f"{fault} {self.conventions.mixture(column, survey)}")
        return self._undoubted(replace(column, clock=column.clock or "h:m"), survey)

    def _is_worth_filling(self, position: int, survey: Survey) -> bool:
        """Of a column that is mostly blank. Among words, an NA that common is an answer: there is none."""
        if survey.keeps_na and not survey.declared:
            return True
        blanks, is_words = self.conventions.options.blanks, survey.count("word") == survey.filled
        if blanks != "fill":
            return not blanks and is_words and survey.filled + survey.n_na == survey.n
        column = self._as_values(position, survey.kind, survey)
        is_clear = holds_values(column, survey) and not self.conventions.doubt(column, survey)
        return survey.filled >= FEWEST_FILLED and (is_words or is_clear)

    def _as_values(self, position: int, kind: str, survey: Survey) -> Field:
        options, lenient = self.conventions.options, position in self.request.numbers
        column = Field(self.table.names[position], kind, position, options.missing, lenient=lenient)
        is_settled = survey.is_plain and not (lenient or options.decimal)
        return column if is_settled else self.conventions.settle(column, survey)

    def _mixture(self, column: Field, survey: Survey) -> str:
        advice = "--missing A,B leaves such rows out."
        if column.kind == "number" and not column.duration and survey.count("word") < survey.filled / 2:
            advice = f"--numbers {quote(column.name)} reads the number in each cell, and {advice}"
        return f"{self.conventions.mixture(column, survey)} {advice}"

    def _category(self, position: int, survey: Survey) -> Field:
        """Its levels come later. Until then they only say whether NA is one."""
        name, missing = self.table.names[position], self.conventions.options.missing
        surely = survey.distinct * (1 if len(survey.hashes) <= MAX_LEVELS else 0.98)  # or an estimate
        self.request.check_levels(position, surely)
        cased = position in self.request.categories
        return Field(name, "category", position, missing, (NA,) if survey.keeps_na else (), cased)

    def _undoubted(self, column: Field, survey: Survey) -> Field:
        if problem := self.conventions.doubt(column, survey):
            self.problems.append(problem)
        return column

    def _leave(self, name: str, reason: str) -> Field | None:
        self.left_out.setdefault(reason, []).append(name)
        return None


def columns(names: list[str]) -> str:
    return f"{plural(len(names), 'column')} {listing([quote(name) for name in names])}"
