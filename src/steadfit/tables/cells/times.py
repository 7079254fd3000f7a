"""How people write dates, times of day and durations. The patterns suit both `re` and Polars."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Mask
from steadfit.tables.cells.spelling import factorise, marks_of

MICROSECONDS_A_DAY = 86_400_000_000
FIRST_YEAR = 1969  # the earliest that two digits mean, as in POSIX

_MONTHS = "january february march april may june july august september october november december"
_NAME = "(" + "|".join({name[:k]: 0 for name in _MONTHS.split() for k in (3, 4, 9)}) + ")[.]?"
_DAY = "([0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = "([0-9]{4}|[0-9]{2})"
_EITHER_ORDER = f"([0-9]{{1,2}})[-/]([0-9]{{1,2}})[-/]{_YEAR}"
_DATES = {  # each shape, and its year, month and day
    _EITHER_ORDER: "$3|$2|$1",
    "([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})": "$1|$2|$3",
    "([12][0-9]{3})[-/]([01][0-9])": "$1|$2|1",
    "([12][0-9]{3})[- ]?(q[1-4])": "$1|$2|1",
    "([0-9]{1,2})[.] ?([0-9]{1,2})[.] ?([0-9]{4})": "$3|$2|$1",
    "([0-9]{2})[.]([0-9]{2})[.]([0-9]{2})": "$3|$2|$1",
    f"{_DAY}[-/. ]{{0,2}}{_NAME}[-/, ]{{0,2}}{_YEAR}": "$3|$2|$1",
    f"{_NAME}[-/ ]{_DAY}[-/, ]{{1,2}}{_YEAR}": "$3|$1|$2",
    f"(?:{_NAME}[-/ ]|([01]?[0-9])/)([0-9]{{4}})": "$3|$1$2|1",
    f"{_NAME}-([0-9]{{2}})": "$2|$1|1",  # how spreadsheets write a month
}
_MONTH_NUMBERS = {name[:3]: str(month) for month, name in enumerate(_MONTHS.split(), 1)}
_MONTH_NUMBERS |= {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}
_ANY_DATE = re.sub(r"\((?!\?)", "(?:", "|".join(_DATES))
_MOMENT = (
    f"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:(?P<date>{_ANY_DATE})|(?P<days>-?[0-9]+) days?)?"
    "(?:(?:^|t|,? [+]?)(?P<first>[0-9]{1,4}):(?P<second>[0-5][0-9])(?::(?P<third>[0-6][0-9]))?"
    "(?P<fraction>[.][0-9]+)? ?(?P<half>am|pm)? ?(?P<zone>z|utc|gmt)?"
    "(?:(?P<east>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?$"
)


def is_value(cell: str) -> bool:
    """Whether one cell is a number or a time."""
    return bool(marks_of(cell) or (cell.strip() and re.match(_MOMENT, cell.strip().lower())))


class Moments(NamedTuple):
    """Cells split into a date and a clock, either of which may be absent."""

    dates: pl.Series  # "" where there is none
    clock: Floats  # in microseconds, in UTC; NaN where the cell is no time at all
    two_parts: Mask  # 12:30 alone, which `clock` takes for hours and minutes
    fractional: Mask

    def days(self, order: str, first_year: int) -> tuple[Floats, Floats]:
        """Days since 1970, or NaN without a date; and the years that were written with two digits."""
        dates, codes, _ = factorise(self.dates)
        shapes = _DATES | {_EITHER_ORDER: "$3|$1|$2"} if order == "mdy" else _DATES
        text = pl.col("date")
        for shape, parts in shapes.items():
            text = text.str.replace(f"^{shape}$", parts)
        parted = dates.to_frame("date").select(text.str.splitn("|", 2).struct.unnest())
        written, rest = pl.nth(0), pl.nth(1).str.replace("([a-z]{3})[a-z]+", "$1")
        year, short = written.cast(pl.Int32, strict=False), written.str.len_bytes() == 2
        year = pl.when(short).then(first_year + (year - first_year) % 100).otherwise(year)
        date = pl.concat_str(year, rest.str.replace_many(_MONTH_NUMBERS), separator="|")
        days = date.str.to_date("%Y|%m|%d", strict=False).to_physical()
        found = parted.select(days=days, year=pl.when(short).then(year)).to_numpy().astype(float)[codes]
        return found[:, 0] + self.clock / MICROSECONDS_A_DAY, found[:, 1]

    def durations(self, clock: str) -> Floats:
        """In microseconds, or NaN with a date."""
        in_minutes = self.two_parts & (self.fractional | (clock == "m:s"))
        return np.where((self.dates == "").to_numpy(), self.clock / np.where(in_minutes, 60, 1), np.nan)


def read_times(text: pl.Series) -> Moments | None:
    """None if no cell is a time."""
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}")
    if not (text.str.contains(_MOMENT) & (text != "")).any():
        return None

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    def lacks(*names: str) -> pl.Expr:
        return pl.all_horizontal(pl.col(names).is_null())

    half_day = number("first") % 12 + 12 * (pl.col("half") == "pm")
    hours = 24 * number("days") + pl.when(lacks("half")).then(number("first")).otherwise(half_day)
    zone = (60 * number("hours") + number("minutes")) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    last_part = pl.when(lacks("third")).then(60 * number("fraction")).otherwise(number("fraction"))
    seconds = 60 * (60 * hours + number("second") - zone) + number("third") + last_part
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    dates, *arrays = parts.select(
        pl.col("date").fill_null(""),
        clock=pl.when(~lacks("date", "first")).then((seconds * 1e6).round()),
        two_parts=lacks("date", "days", "third", "half", "zone", "east"),
        fractional=~lacks("fraction"),
    ).iter_columns()
    return Moments(dates, *(array.to_numpy() for array in arrays))
