"""The verdict on a survey: the notation in which a column's cells are values, and what is in doubt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from steadfit.core.wording import listing, quote
from steadfit.tables.cells.spelling import is_optional, magnitude
from steadfit.tables.cells.survey import CLOCKS, FAR_YEAR, NUMBERS, Form, Survey
from steadfit.tables.field import Field
from steadfit.tables.options import Options
from steadfit.tables.places import Places

STRAYS = 0.05  # up to this share of cells may be slips


def power_of_ten(column: Field, unit: str) -> int | None:
    """What a number with this unit is to be scaled by, or None if it does not belong in the column."""
    base, power = magnitude(unit) if column.scaled else (unit, 0)
    fits = base == column.unit or (not base and is_optional(column.unit)) or column.lenient
    return power if fits else None


def misfits(column: Field, survey: Survey) -> Counter[Form]:
    """The cells that cannot be read as `column` says."""

    def fits(form: str, unit: str) -> bool:
        if column.kind == "time":
            return form in ("time", "time?", column.dates or "dmy")
        if form == "0" or column.duration:
            return form in ("0", *CLOCKS)
        forms = ("", ".?", ",?", column.decimal or ".", "bound" if column.lenient else "")
        return form in forms and power_of_ten(column, unit) is not None

    return Counter({form: n for form, n in survey.forms.items() if not fits(*form)})


def _unit(survey: Survey) -> tuple[str, bool]:
    """A currency sign on any of the numbers, or another unit on most; and whether % or K scales them."""
    written: Counter[str] = Counter()
    for (form, unit), n in survey.forms.items():
        written[unit] += n * (form in NUMBERS and (form != "0" or unit != ""))
    sizes = {unit: magnitude(unit) for unit in +written if magnitude(unit)[1] > 0}
    # Alone, 5 m is a length and 300 K a temperature.
    several = len({power for _, power in sizes.values()}) > 1 or ("K" in sizes and written[""] > 0)
    scaled = any(base for base, _ in sizes.values()) or several
    units: Counter[str] = Counter()
    for unit, n in (+written).items():
        units[magnitude(unit)[0] if scaled else unit] += n
    unit = max(sorted(units.keys() - {""}), key=units.__getitem__, default="")
    usual = 2 * units[unit] > units.total() and (survey.measured or not unit.isupper())  # 1B, 2B are codes
    return (unit, scaled or unit == "%") if is_optional(unit) or usual else ("", scaled)


@dataclass(frozen=True)
class Conventions:
    """How the table as a whole is written, for columns whose own cells do not tell."""

    options: Options
    places: Places
    decimal: str
    dates: str
    assume_point: bool  # whether 1.234 alone is taken at face value

    @classmethod
    def of(
        cls, surveys: Iterable[Survey], options: Options, places: Places, marks: frozenset[str]
    ) -> "Conventions":
        """A notation counts as the table's if some column shows it and none shows its rival."""
        valued = [survey for survey in surveys if 2 * survey.n_values > survey.filled]
        seen = ({survey.favours(".", ",") for survey in valued} | marks) - {"", ";"}
        orders = {survey.favours("dmy", "mdy") for survey in valued} - {""}
        mark, order = ("".join(rivals) if len(rivals) == 1 else "" for rivals in (seen, orders))
        return cls(options, places, mark, order, ";" not in marks and "," not in seen)

    def settle(self, column: Field, survey: Survey) -> Field:
        """`column` with the notation in which most of its cells are numbers, or times."""
        if column.kind == "time":
            order = self.options.dates or survey.favours("dmy", "mdy") or self.dates
            order = order if survey.count("time?", "dmy", "mdy") else ""
            return replace(column, dates=order, first_year=self.options.first_year or column.first_year)
        if 2 * survey.count(*CLOCKS) > survey.n_values:
            minutes = survey.count("m:s") or (survey.count("a:b+") and survey.count("h:m:s"))
            clock = self.options.clock or column.clock or ("m:s" if minutes else "")
            return replace(column, duration=column.duration or "days", clock=clock)
        mark = self._mark(survey)
        telling = survey.count(",?") or (mark == "," and (survey.count(".", ",", ".?") or column.lenient))
        unit, scaled = _unit(survey)
        scaled = scaled or (column.lenient and any(unit == "%" for _, unit in survey.forms))
        return replace(column, decimal=mark if telling else "", unit=unit, scaled=scaled)

    def _mark(self, survey: Survey) -> str:
        return self.options.decimal or survey.favours(".", ",") or self.decimal

    def doubt(self, column: Field, survey: Survey) -> str:
        """Why the values cannot be read without guessing, if so."""

        def ask(form: str, readings: str, option: str, first: str, second: str) -> str:
            label, cell = min(example for (its, _), example in survey.examples.items() if its == form)
            flag = "--" + option.replace("_", "-")
            return (
                f"Column {quote(column.name)} has {quote(cell)} at {self.places(label)}, which could "
                f"{readings}. Settle it with {flag} {first} or {flag} {second} ({option}= in Python)."
            )

        if column.kind == "time":
            fewer, more = sorted([survey.count("dmy"), survey.count("mdy")])
            if (
                survey.count("time?")
                and not self.options.dates
                and (not column.dates or fewer > STRAYS * more)
            ):
                return ask("time?", "be day first or month first", "dates", "dmy", "mdy")
            if FAR_YEAR in survey.examples and not column.first_year:
                return ask(FAR_YEAR[0], "be in the past or the future", "first_year", "1925", "2000")
        elif column.duration:
            for form in filter(survey.count, () if column.clock else ("a:b+", "a:b")):
                return ask(form, "be hours and minutes or minutes and seconds", "clock", "h:m", "m:s")
        elif not self._mark(survey):
            # Decimals would not all have three digits where whole numbers have none: 995, 1.000, 1.005.
            for form in filter(
                survey.count, (",?",) if self.assume_point and not survey.count("") else (",?", ".?")
            ):
                return ask(form, "be a decimal or have a thousands separator", "decimal", "point", "comma")
        return ""

    def mixture(self, column: Field, survey: Survey) -> str:
        """Words on the cells that cannot be read as `column` says."""
        unread = misfits(column, survey)
        telling = [form for form in unread if form[0] != "word"] or unread
        examples = sorted(survey.examples[form] for form in telling if form in survey.examples)
        details = [f", such as {quote(cell)} at {self.places(label)}" for label, cell in examples[:1]]
        if len(units := sorted({unit for form, unit in survey.forms if form in NUMBERS[1:]})) > 1:
            details.append(f": their units differ ({listing([quote(u) if u else 'none' for u in units])})")
        details += [": they are dates"] if column.kind != survey.kind else []
        return (
            f"In {quote(column.name)}, {unread.total():,} of {survey.filled:,} cells "
            f"cannot be read as {'dates' if column.kind == 'time' else 'numbers'}{''.join(details)}."
        )


def holds_values(column: Field, survey: Survey) -> bool:
    """Whether the cells that do not fit are slips or remarks among values, whose rows may be left out.

    A bound, or a number in another unit, is a true value: to drop its row would bias the fit.
    """
    unread = misfits(column, survey)
    strays, fitting = unread.total(), survey.filled - unread.total()
    if column.lenient:
        return fitting > 0
    if column.kind == "number" and any(
        form == "bound" or (form in NUMBERS and power_of_ten(column, unit) is None) for form, unit in unread
    ):
        return False
    if fitting >= strays and strays <= max(1, STRAYS * survey.filled):
        return True
    return has_remarks(survey) and strays - survey.count("word") <= max(2, STRAYS * fitting)


def has_remarks(survey: Survey) -> bool:
    """Whether a few words recur among varied numbers, as opposed to codes such as 1, 2 and 3+."""
    small = 2 * survey.n_values > survey.filled and len(survey.numbers) > 0.7 * survey.n_values
    return len(survey.words) <= 5 and (survey.measured or small)
