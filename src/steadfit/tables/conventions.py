"""How a table is written: the notation of each column, and what stays in doubt."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace

from steadfit.core.wording import listing, quote
from steadfit.tables.cells.notation import STRAYS, misfits, unit_of
from steadfit.tables.cells.survey import CLOCKS, FAR_YEAR, NUMBERS, Survey
from steadfit.tables.field import Field
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.table import Table


@dataclass(frozen=True)
class Conventions:
    """How the table as a whole is written, for columns whose own cells do not tell."""

    options: Options
    places: Places
    decimal: str
    dates: str
    assume_point: bool  # whether 1.234 alone is taken at face value

    @classmethod
    def of(cls, table: Table, surveys: Iterable[Survey], options: Options) -> "Conventions":
        """A notation counts as the table's if some column shows it and none shows its rival."""
        valued = [survey for survey in surveys if 2 * survey.n_values > survey.filled]
        seen = ({survey.favours(".", ",") for survey in valued} | table.marks) - {""}
        orders = {survey.favours("dmy", "mdy") for survey in valued} - {""}
        mark, order = ("".join(rivals) if len(rivals) == 1 else "" for rivals in (seen, orders))
        return cls(options, table.places, mark, order, table.separator != ";" and "," not in seen)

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
        mark = self.options.decimal or survey.favours(".", ",") or self.decimal
        telling = survey.count(",?") or (mark == "," and (survey.count(".", ",", ".?") or column.lenient))
        unit, scaled = unit_of(survey)
        scaled = scaled or (column.lenient and any(unit == "%" for _, unit in survey.forms))
        return replace(column, decimal=mark if telling else "", unit=unit, scaled=scaled)

    def doubt(self, column: Field, survey: Survey) -> str:
        """Why the values cannot be read without guessing, if so."""

        def ask(form: str, readings: str, option: str, first: str, second: str) -> str:
            label, cell = min(example for (its, _), example in survey.examples.items() if its == form)
            flag = "--" + option.replace("_", "-")
            return (
                f"Column {quote(column.name)} has {quote(cell)} at {self.places(label)}, which could "
                f"{readings}. Settle it with {flag} {first} or {flag} {second} ({option}= in Python)."
            )

        if not survey.examples:
            return ""
        if column.kind == "time":
            fewer, more = sorted([survey.count("dmy"), survey.count("mdy")])
            unsettled = not column.dates or fewer > STRAYS * more
            if survey.count("time?") and unsettled and not self.options.dates:
                return ask("time?", "be day first or month first", "dates", "dmy", "mdy")
            if FAR_YEAR in survey.examples and not column.first_year:
                past = str(datetime.date.today().year - 99)
                return ask(FAR_YEAR[0], "be in the past or in the future", "first_year", past, "2000")
        elif column.duration:
            for form in filter(survey.count, () if column.clock else ("a:b+", "a:b")):
                return ask(form, "be hours and minutes or minutes and seconds", "clock", "h:m", "m:s")
        elif not (self.options.decimal or survey.favours(".", ",")):
            # Decimals would not all have three digits where whole numbers have none: 995, 1.000, 1.005.
            for mark in ",.":
                is_decimal = mark == self.decimal or (mark == "." and self.assume_point and not self.decimal)
                if survey.count(f"{mark}?") and (survey.count("") if is_decimal else not self.decimal):
                    readings = "be a decimal or have a thousands separator"
                    return ask(f"{mark}?", readings, "decimal", "point", "comma")
        return ""

    def mixture(self, column: Field, survey: Survey) -> str:
        """Words on the cells that cannot be read as `column` says."""
        unread = misfits(column, survey)
        telling = [form for form in unread if form[0] != "word" and survey.n_values] or unread
        examples = sorted(survey.examples[form] for form in telling if form in survey.examples)
        details = [f", such as {quote(cell)} at {self.places(label)}" for label, cell in examples[:1]]
        if len(units := sorted({unit for form, unit in survey.forms if form in NUMBERS[1:]})) > 1:
            details.append(f": their units differ ({listing([quote(u) if u else 'none' for u in units])})")
        details += [": they are dates"] if column.kind != survey.kind else []
        return (
            f"In {quote(column.name)}, {unread.total():,} of {survey.filled:,} cells "
            f"cannot be read as {'dates' if column.kind == 'time' else 'numbers'}{''.join(details)}."
        )
