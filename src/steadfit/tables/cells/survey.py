"""The evidence on what a column holds, which adds up over chunks, and the verdict on it.

A cell that is a number or a time has one of these forms:

    ""      the same under either decimal mark      "time"   the same in either order
    "."     1.5: only a decimal point fits          "dmy"    31/01/2020
    ","     1,5: only a decimal comma fits          "mdy"    01/31/2020
    ".?"    1.234, and ",?" for 1,234               "time?"  03/04/2020
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from steadfit.tables.cells.spelling import NA, PLACES
from steadfit.tables.field import CURRENCY, MAX_CATEGORIES, Field
from steadfit.tables.names import listing, quote
from steadfit.tables.places import Places

MANY_NUMBERS = 10  # more distinct numbers than this are measurements, not codes
MANY_WORDS = MAX_CATEGORIES + 1
STRAYS = 0.05  # up to this share of cells may be slips, whatever they say
TIMES = ("time", "time?", "dmy", "mdy")
UNSETTLED = (".?", ",?", "time?")


@dataclass(frozen=True)
class Survey:
    n: int = 0
    filled: int = 0
    forms: Counter[tuple[str, str]] = field(default_factory=Counter)  # by form and unit
    numbers: frozenset[float] = frozenset()  # some of the distinct values
    fractions: bool = False
    words: frozenset[str] = frozenset()  # distinct cells that are neither numbers nor times
    spellings: frozenset[str] = frozenset()  # distinct cells of text, up to MANY_WORDS
    spread: int = 0  # the sum over chunks of their counts of distinct cells
    declared: bool = False  # a frame calls it categorical
    examples: Mapping[str, tuple[int, str]] = field(default_factory=dict)  # a row and a cell for each form

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.n + other.n,
            self.filled + other.filled,
            self.forms + other.forms,
            self.numbers if len(self.numbers) > MANY_NUMBERS else self.numbers | other.numbers,
            self.fractions or other.fractions,
            self.words if len(self.words) >= MANY_WORDS else self.words | other.words,
            self.spellings if len(self.spellings) >= MANY_WORDS else self.spellings | other.spellings,
            self.spread + other.spread,
            self.declared or other.declared,
            {**other.examples, **self.examples},
        )

    def count(self, *forms: str) -> int:
        return sum(n for (form, _), n in self.forms.items() if form in forms)

    def favours(self, first: str, second: str) -> str:
        """Which of two rival forms more cells have, if either."""
        lead = self.count(first) - self.count(second)
        return first if lead > 0 else second if lead < 0 else ""

    @property
    def kind(self) -> str:
        """What most of its values are."""
        return "time" if 2 * self.count(*TIMES) > self.forms.total() else "number"

    @property
    def unit(self) -> str:
        """A currency sign on any of the numbers, or a percent sign or a word on most of them."""
        units: Counter[str] = Counter()
        for (_, unit), n in self.forms.items():
            units[unit] += n
        unit = max(sorted(units.keys() - {""}), key=units.__getitem__, default="")
        return unit if CURRENCY.fullmatch(unit) or 2 * units[unit] > units.total() else ""

    def fitting(self, column: Field) -> int:
        """How many cells can be read as `column` says."""
        if column.kind == "time":
            return self.count("time", "time?", column.dates or "dmy")
        units = (column.unit, "") if column.takes_bare else (column.unit,)
        forms = ("", ".?", ",?", column.decimal or ".")
        return sum(n for (form, unit), n in self.forms.items() if form in forms and unit in units)

    @property
    def mostly_distinct(self) -> bool:
        distinct = len(self.spellings) if len(self.spellings) < MANY_WORDS else self.spread
        return (
            distinct == self.filled > 2
            or distinct > max(0.8 * self.filled, 8)
            or distinct > max(self.filled / 2, 20)
        )


class Habits(NamedTuple):
    """How the table as a whole is written, for columns whose own cells do not tell."""

    decimal: str = ""
    dates: str = ""
    assume_point: bool = True  # whether 1.234 alone is taken at face value
    stated: tuple[str, str] = ("", "")  # the decimal mark and the order that the user gave


def as_values(column: Field, survey: Survey, habits: Habits) -> Field:
    """`column` with the notation in which most of its cells are numbers, or times."""
    if column.kind == "time":
        order = habits.stated[1] or survey.favours("dmy", "mdy") or habits.dates
        return replace(column, dates=order if survey.count("time?", "dmy", "mdy") else "")
    mark = habits.stated[0] or survey.favours(".", ",") or habits.decimal
    telling = survey.count(",?") or (mark == "," and survey.count(".", ",", ".?"))
    return replace(column, decimal=mark if telling else "", unit=survey.unit)


def as_category(column: Field, survey: Survey) -> Field:
    """`column`, with NA for its one level so far if that is a category here and not a missing value."""
    return replace(column, levels=(NA,)) if survey.declared or survey.spellings & PLACES else column


def doubt(column: Field, survey: Survey, habits: Habits, places: Places) -> str:
    """Why the values cannot be read without guessing, if so."""

    def cite(form: str) -> str:
        label, cell = survey.examples[form]
        return f"Column {quote(column.name)} has {quote(cell)} at {places(label)}, which could be"

    if column.kind == "time" and survey.count("time?") and not habits.stated[1]:
        fewer, more = sorted([survey.count("dmy"), survey.count("mdy")])
        if not column.dates or fewer > STRAYS * more:
            return (
                f"{cite('time?')} day first or month first. "
                "Settle it with --dates dmy or --dates mdy (dates= in Python)."
            )
    if column.kind == "number" and not (habits.stated[0] or survey.favours(".", ",") or habits.decimal):
        for form in (",?",) if habits.assume_point else (",?", ".?"):
            if survey.count(form):
                return (
                    f"{cite(form)} a decimal or have a thousands separator. "
                    "Settle it with --decimal point or --decimal comma (decimal= in Python)."
                )
    return ""


def mixture(column: Field, survey: Survey, places: Places) -> str:
    """Words on the cells that cannot be read as `column` says."""
    rivals: tuple[str, ...] = ("word", "mdy" if column.dates == "dmy" else "dmy")
    rivals += ("", ".", ",") if column.kind == "time" else ("." if column.decimal == "," else ",", *TIMES)
    examples = [survey.examples[form] for form in rivals if form in survey.examples]
    details = [f", such as {quote(cell)} at {places(label)}" for label, cell in examples]
    if len(units := sorted({unit for _, unit in survey.forms})) > 1:
        details.append(
            f": their units differ ({listing([quote(unit) if unit else 'none' for unit in units])})"
        )
    details += [": they are dates"] if column.kind != survey.kind else []
    return (
        f"In {quote(column.name)}, {survey.filled - survey.fitting(column):,} of {survey.filled:,} cells "
        f"cannot be read as {'dates' if column.kind == 'time' else 'numbers'}{''.join(details[:1])}."
    )


def holds_values(survey: Survey, fitting: int) -> bool:
    """Whether the cells that do not fit are slips or remarks among values, and not categories."""
    strays = survey.filled - fitting
    if fitting >= strays and strays <= max(1, STRAYS * survey.filled):
        return True
    varied = len(survey.numbers) > (min(MANY_NUMBERS, 0.7 * fitting) if fitting > strays else MANY_NUMBERS)
    misfits = survey.forms.total() - fitting  # values in another notation or unit
    return varied and len(survey.words) <= 5 and misfits <= max(2, STRAYS * fitting)
