"""How people write dates, times of day and durations. The patterns suit both `re` and Polars."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Mask
from steadfit.tables.cells.spelling import factorise, marks_of

MICROSECONDS_A_DAY = 86_400_000_000
MICROSECONDS = {"days": MICROSECONDS_A_DAY, "": MICROSECONDS_A_DAY, "seconds": 1_000_000}  # by Field.duration
FIRST_YEAR = 1969  # the earliest that two digits mean, as in POSIX

_MONTHS = "january february march april may june july august september october november december"
_NAME = "(?P<m>" + "|".join({name[:k]: 0 for name in _MONTHS.split() for k in (3, 4, 9)}) + ")[.]?"
_D, _M, _Y = "(?P<d>[0-9]{1,2})", "(?P<m>[0-9]{1,2})", "(?P<y>[0-9]{4}|[0-9]{2})"
_DAY, _YYYY = f"{_D}(?:st|nd|rd|th)?", "(?P<y>[0-9]{4})"
_DATES = (
    f"{_D}[-/]{_M}[-/]{_Y}",  # or the month first
    f"{_YYYY}[-/.]{_M}[-/.]{_D}",
    "(?P<y>[12][0-9]{3})[-/](?P<m>[01][0-9])",
    "(?P<y>[12][0-9]{3})[- ]?(?P<m>q[1-4])",
    f"{_D}[.] ?{_M}[.] ?{_YYYY}",
    "(?P<d>[0-9]{2})[.](?P<m>[0-9]{2})[.](?P<y>[0-9]{2})",
    f"{_DAY}[-/. ]{{0,2}}{_NAME}[-/, ]{{0,2}}{_Y}",
    f"{_NAME}[-/ ]{_DAY}[-/, ]{{1,2}}{_Y}",
    f"{_NAME}[-/ ]{_YYYY}",
    f"{_M}/{_YYYY}",
    f"{_NAME}-(?P<y>[0-9]{{2}})",  # how spreadsheets write a month
)
_MONTH_NUMBERS = {name[:3]: str(month) for month, name in enumerate(_MONTHS.split(), 1)}
_MONTH_NUMBERS |= {"q1": "1", "q2": "4", "q3": "7", "q4": "10"}
_ANY_DATE = re.sub("P<.>", ":", "|".join(_DATES))
_DATE_PARTS = "|".join(f"^{shape.replace('>', f'{k}>')}$" for k, shape in enumerate(_DATES))  # y0, m0, ...
_MOMENT = (
    f"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:(?P<date>{_ANY_DATE})|(?P<days>-?[0-9]+) days?)?"
    "(?:(?:^[+]?|^(?P<minus>-)|t|,? [+]?)"
    "(?P<first>[0-9]{1,4}):(?P<second>[0-5][0-9])(?::(?P<third>[0-6][0-9]))?"
    "(?P<fraction>[.][0-9]+)? ?(?P<half>am|pm)? ?(?P<zone>z|utc|gmt)?"
    "(?:(?P<east>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?$"
)


def is_value(cell: str) -> bool:
    """Whether one cell is a number or a time."""
    return bool(re.search("[0-9]", cell) and (marks_of(cell) or re.match(_MOMENT, cell.strip().lower())))


class Times(NamedTuple):
    """Cells split into a date and a clock, either of which may be absent."""

    clock: Floats  # in microseconds, in UTC; NaN where the cell is no time at all
    two_parts: Mask  # 12:30 alone, which `clock` takes for hours and minutes
    fractional: Mask
    zone: Floats  # how far the clock that was written is ahead of UTC, in microseconds
    year: Floats  # as written; NaN without a date
    month: Floats
    day: Floats
    short_year: Mask
    either_order: Mask

    def years(self, first_year: int = 0) -> Floats:
        first = first_year or FIRST_YEAR
        return np.where(self.short_year, first + (self.year - first) % 100, self.year)

    def days(self, order: str, first_year: int = 0) -> Floats:
        """Since 1970, or NaN."""
        swapped = self.either_order & (order == "mdy")
        month, day = np.where(swapped, (self.day, self.month), (self.month, self.day))
        months = np.nan_to_num(12 * (self.years(first_year) - 1970) + month - 1).astype(np.int64)
        start, stop = np.array([months, months + 1], "M8[M]").astype("M8[D]").astype(np.int64)
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= stop - start)
        return np.where(exists, start + day - 1 + self.clock / MICROSECONDS_A_DAY, np.nan)

    def durations(self, clock: str) -> Floats:
        """In microseconds, or NaN with a date."""
        in_minutes = self.two_parts & (self.fractional | (clock == "m:s"))
        return np.where(np.isnan(self.year), self.clock / np.where(in_minutes, 60, 1), np.nan)


def read_times(text: pl.Series) -> Times | None:
    """None if no cell is a time."""
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}")
    if not (text.str.contains(_MOMENT) & (text != "")).any():
        return None
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    written, codes, _ = factorise(parts["date"])
    dates = written.str.extract_groups(_DATE_PARTS).struct.unnest()
    year, month, day = (pl.coalesce(pl.col(f"^{part}[0-9]+$")) for part in "ymd")
    dates = dates.select(
        year=year.cast(pl.Float64),
        month=month.str.head(3).replace(_MONTH_NUMBERS).cast(pl.Float64),
        day=day.cast(pl.Float64).fill_null(1),
        short_year=(year.str.len_bytes() == 2).fill_null(False),
        either_order=pl.col("d0").is_not_null(),
    )
    return Times(*_clocks(parts), *(x.to_numpy()[codes] for x in dates))


def _clocks(parts: pl.DataFrame) -> tuple[Floats, Mask, Mask, Floats]:
    """`Times.clock`, `two_parts`, `fractional` and `zone`, from the groups of _MOMENT."""
    has = {x.name: x.is_not_null().to_numpy() if x.count() else np.zeros(len(x), bool) for x in parts}

    def number(name: str) -> Any:
        return parts[name].cast(pl.Float64).fill_null(0).to_numpy() if has[name].any() else 0

    afternoon, west = (parts[name].eq_missing(x).to_numpy() for name, x in (("half", "pm"), ("east", "-")))
    first = number("first")
    hours = 24 * number("days") + np.where(has["half"], first % 12 + 12 * afternoon, first)
    zone = (60 * number("hours") + number("minutes")) * np.where(west, -1, 1)
    seconds = number("third") + number("fraction") * np.where(has["third"], 1, 60)
    seconds = seconds + 60 * (60 * hours + number("second") - zone)
    clock = np.round(np.where(has["minus"], -1e6, 1e6) * seconds)
    more = np.any([has[name] for name in ("date", "days", "third", "half", "zone", "east")], axis=0)
    return np.where(has["date"] | has["first"], clock, np.nan), ~more, has["fraction"], 6e7 * zone
