"""How people write numbers, dates and missing values. The patterns suit both `re` and Polars."""

import datetime
import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.arrays import Floats
from steadfit.tables.field import CURRENCY_CODES, CURRENCY_SIGNS

_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]  # of spreadsheets
MISSING = frozenset(["", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "?", *_ERRORS])
DASHES = frozenset(["-", "--", "—", "."])  # missing among numbers, but a category among words
NAMES = ["Na", "Nan", "Nat"]  # likewise, when spelt just so
NA = "NA"  # North America or Namibia beside any of PLACES
PLACES = frozenset(["eu", "emea", "apac", "latam", "za"])
MICROSECONDS_A_DAY = 86_400e6

_LETTER = r"(?:[^\W\d_]|°)"
_NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{CURRENCY_SIGNS}|(?:{CURRENCY_CODES}) )? ?(?P<inner>[-+])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>e[-+]?[0-9]+|d[-+][0-9]+)?"
    rf"(?P<after> ?(?:[%‰°]|{CURRENCY_SIGNS})| {_LETTER}(?:{_LETTER}|[/^23.]){{0,9}}|{_LETTER}{{2,5}})?"
    r"(?P<close>\))?$"
)
_SPACED = "(?:[ '][0-9]{3})+"
_GROUPED = {  # by decimal mark; India groups digits in twos
    ".": "^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|" + _SPACED + "))(?:[.][0-9]*)?$",
    ",": "^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:[.][0-9]{3})+|" + _SPACED + "))(?:,[0-9]*)?$",
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:k]: i for i, name in enumerate(_MONTHS.split(), 1) for k in (3, 4, 9)}
_NAME = "(?:" + "|".join(_MONTH) + ")[.]?"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_DATES = (
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",
    "[12][0-9]{3}(?:[-/][01][0-9]|[- ]?q[1-4])",
    f"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}",
    "[0-9]{1,2}[.] ?[0-9]{1,2}[.] ?[0-9]{4}|[0-9]{2}[.][0-9]{2}[.][0-9]{2}",
    f"{_DAY}[-/. ]{{0,2}}{_NAME}[-/, ]{{0,2}}{_YEAR}",
    f"{_NAME}[-/ ]{_DAY}[-/, ]{{1,2}}{_YEAR}",
    f"(?:{_NAME}[-/ ]|[01]?[0-9]/)[0-9]{{4}}",
    f"{_NAME}-[0-9]{{2}}",  # how spreadsheets write a month
)
_MOMENT = (
    f"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{'|'.join(_DATES)})?"
    "(?:(?:^|t|,? )(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-6][0-9](?:[.][0-9]+)?))?"
    " ?(?P<half>am|pm)? ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?$"
)
_PLAIN = re.compile(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")
_IS_NUMBER, _IS_MOMENT = re.compile(_NUMBER), re.compile(_MOMENT)
_IS_DIGITS = {mark: re.compile(pattern) for mark, pattern in _GROUPED.items()}


def marks_of(cell: str) -> str:
    """The decimal marks under which one cell is a number: "", ".", "," or both."""
    if _PLAIN.fullmatch(cell):
        return "." if "." in cell else ".,"
    match = _IS_NUMBER.match(
        cell.strip().lower().replace("\xa0", " ").replace("\u202f", " ").replace("−", "-")
    )
    return (
        "".join(mark for mark, digits in _IS_DIGITS.items() if digits.match(match["digits"])) if match else ""
    )


def is_value(cell: str) -> bool:
    """Whether one cell is a number or a date."""
    return bool(marks_of(cell) or (cell.strip() and _IS_MOMENT.match(cell.strip().lower())))


def is_missing(cell: str) -> bool:
    return (word := cell.strip().lower()) in MISSING or word in DASHES


def simplify(text: pl.Series) -> pl.Series:
    """Lower case, plain digits, plain signs and single spaces: the form that the patterns expect."""
    if text.str.contains("[^ -~]|  ").any():
        text = text.str.replace_all("[²³¹⁰⁴-⁹]+", "^$0").str.normalize("NFKC")  # 10² is not 102
        text = text.str.replace_many(["−", "–", "’", "\x00", "\u200b", "\ufeff"], ["-", "-", "'", "", "", ""])
        text = text.str.replace_all(r"\s+", " ")
    return text.str.strip_chars().str.to_lowercase()


class Numerals(NamedTuple):
    """Each cell's value under either decimal mark, or NaN, and the sign or word written beside it."""

    point: Floats
    comma: Floats
    unit: pl.Series


def read_numbers(text: pl.Series) -> Numerals | None:
    """None if no cell is a number."""
    if not text.str.contains(f"{_NUMBER}|^(?:true|false)$").any():
        return None
    cell, field = pl.col("cell"), pl.col("match").struct.field
    minus = (field("sign") == "-").fill_null(False) | (field("inner") == "-").fill_null(False)
    bracketed = field("open").is_not_null()  # an accountant's minus
    sound = (bracketed == field("close").is_not_null()) & (field("sign").is_null() | field("inner").is_null())
    exponent = field("exponent").str.replace("d", "e", literal=True).fill_null("")

    def value(mark: str, grouping: str) -> pl.Expr:
        digits = field("digits").str.replace_many([grouping, " ", "'", mark], ["", "", "", "."])
        size = (digits + exponent).cast(pl.Float64, strict=False)
        valid = sound & field("digits").str.contains(_GROUPED[mark])
        return pl.when(valid).then(pl.when(minus | bracketed).then(-size).otherwise(size)).alias(mark)

    unit = (field("before").fill_null("") + field("after").fill_null("")).str.strip_chars()
    cells = text.replace({"true": "1", "false": "0"}).to_frame("cell")
    frame = cells.select(match=cell.str.extract_groups(_NUMBER)).select(
        value(".", ","), value(",", "."), unit=unit
    )
    return Numerals(frame["."].to_numpy(), frame[","].to_numpy(), frame["unit"])


def read_times(text: pl.Series) -> dict[str, Floats] | None:
    """Days since 1970 in UTC, or NaN, with the day first ("dmy") and with the month first ("mdy")."""
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}")
    if not (text.str.contains(_MOMENT) & (text != "")).any():
        return None
    parts = text.str.extract_groups(_MOMENT).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    zone = (60 * number("hours") + number("minutes")) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    matched = pl.col("date").is_not_null() | pl.col("hour").is_not_null()
    clock = parts.select(pl.when(matched).then((seconds * 1e6).round())).to_series().to_numpy()
    dates, codes = factorise(parts["date"].fill_null(""))
    days = np.array([_days(date) for date in dates])[codes]
    return {order: days[:, k] + clock / MICROSECONDS_A_DAY for k, order in enumerate(("dmy", "mdy"))}


def _days(date: str) -> tuple[float, float]:
    if not date:
        return 0.0, 0.0
    words = [word for word in re.findall("[0-9]+|[a-z]+", date) if word not in ("st", "nd", "rd", "th")]
    if "q" in words:
        words = [words[0], str(3 * int(words[2]) - 2)]
    if len(words) == 2 and words[0] in _MONTH:
        words = ["1", *words]
    if len(words) == 2:
        words = [*words, "1"] if len(words[0]) == 4 else [words[1], words[0], "1"]
    first, second, third = words
    if first.isdigit() and len(first) == 4:
        return (_day(first, second, third),) * 2
    dmy, mdy = _day(third, second, first), _day(third, first, second)
    return (mdy, mdy) if first in _MONTH else (dmy, dmy) if second in _MONTH or "." in date else (dmy, mdy)


def _day(year: str, month: str, day: str) -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        date = datetime.date(century + int(year), _MONTH.get(month) or int(month), int(day))
    except ValueError:
        return np.nan
    return float((date - datetime.date(1970, 1, 1)).days)


def factorise(text: pl.Series) -> tuple[pl.Series, NDArray[Any]]:
    """The distinct values of text without nulls, and each cell's place among them."""
    distinct = text.unique(maintain_order=True)
    if len(distinct) == len(text):
        return text, np.arange(len(text))
    return distinct, text.cast(pl.Enum(distinct)).to_physical().to_numpy()
