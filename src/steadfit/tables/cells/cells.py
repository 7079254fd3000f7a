"""One column of one chunk: what its cells could mean, and their values once that is settled."""

import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Mask
from steadfit.core.caching import once
from steadfit.tables.cells import spelling
from steadfit.tables.cells.survey import MANY_NUMBERS, MANY_WORDS, Survey
from steadfit.tables.field import Field

_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M"}  # by length; longer ones have seconds


class Numbers:
    """Cells that are already numbers, or times in days. `mark` is the decimal mark they were written with."""

    def __init__(
        self, raw: pl.Series, values: Floats, missing: tuple[str, ...], kind: str, mark: str = ""
    ) -> None:
        self.raw, self.kind, self.mark, self.missing_words = raw, kind, mark, missing
        codes = _codes(missing) if kind == "number" else []
        self.numbers = np.where(np.isin(values, codes), np.nan, values) if codes else values

    @once
    def complete(self) -> bool:
        return bool(np.isfinite(self.numbers).all())

    def missing(self, column: Field) -> Mask:
        return np.isnan(self.numbers)

    def survey(self) -> Survey:
        filled = self.numbers if self.complete else self.numbers[~np.isnan(self.numbers)]
        glimpse = set(filled[:: len(filled) // (2 * MANY_NUMBERS) + 1].tolist())
        fractions = not all(value.is_integer() for value in glimpse)
        form = "time" if self.kind == "time" else self.mark if fractions else ""
        forms = Counter({(form, ""): len(filled)})
        return Survey(len(self.numbers), len(filled), forms, frozenset(glimpse), fractions)

    def values(self, column: Field) -> Floats:
        return self.numbers if column.kind == self.kind else np.full(len(self.numbers), np.nan)

    def labels(self) -> tuple[list[str], NDArray[Any]]:
        labels, codes = Text(self.raw.cast(pl.String), self.missing_words).labels()
        return [label.removesuffix(".0") for label in labels], codes


class Text:
    """Cells of text. Each distinct spelling is examined once."""

    complete = False

    def __init__(self, raw: pl.Series, missing: tuple[str, ...], declared: bool = False) -> None:
        self.raw, self.declared = raw, declared
        self.spellings, self.codes = spelling.factorise(raw.fill_null(""))
        self.simple = spelling.simplify(self.spellings)
        self.figures = self.simple.str.contains("[0-9]|^(?:true|false)$").any()
        self.texts = np.array(self.simple.to_list(), object)
        self.stated = self._among(frozenset(word.strip().lower() for word in missing))
        unknown = self._among(spelling.MISSING)
        self.blank = self.stated | (unknown & ~self._spelt(spelling.NAMES))
        if (codes := _codes(missing)) and self.numerals:
            self.blank |= np.isin(self.numerals.point, codes) | np.isin(self.numerals.comma, codes)
        dashed = self.blank | unknown | self._among(spelling.DASHES)
        self.absent = dashed if self.figures or dashed.all() else self.blank

    def _among(self, words: frozenset[str]) -> Mask:
        return np.fromiter(map(words.__contains__, self.texts), bool, len(self.texts))

    def _spelt(self, words: list[str]) -> Mask:
        return np.asarray(self.spellings.str.strip_chars().is_in(words).to_numpy())

    def missing(self, column: Field) -> Mask:
        absent = self.blank if column.kind == "category" else self.absent
        if spelling.NA in column.levels:
            absent = absent & (self.stated | ~self._spelt([spelling.NA]))
        return np.take(absent, self.codes)

    @once
    def numerals(self) -> spelling.Numerals | None:
        return spelling.read_numbers(self.simple) if self.figures else None

    @once
    def times(self) -> dict[str, Floats]:
        times = spelling.read_times(self.simple) if self.figures else None
        return times or dict.fromkeys(("dmy", "mdy"), np.full(len(self.simple), np.nan))

    def survey(self) -> Survey:
        counts = np.bincount(self.codes, minlength=len(self.simple)) * ~self.absent
        forms: Counter[tuple[str, str]] = Counter()
        examples, unread, values = {}, ~self.absent, np.full(len(counts), np.nan)
        for form, cells, readings in self._forms():
            if (cells := cells & unread).any():
                unread, values[cells] = unread & ~cells, readings[cells]
                examples[form] = int(cells[self.codes].argmax())
                forms += self._by_unit(form, cells, counts)
        if unread.any():
            examples["word"] = int(unread[self.codes].argmax())
        values = values[np.isfinite(values)]
        distinct = dict.fromkeys(self.texts[~self.absent])
        return Survey(
            len(self.codes),
            int(counts.sum()),
            forms,
            frozenset(values[: 2 * MANY_NUMBERS].tolist()),
            bool((values % 1).any()),
            frozenset(self.texts[unread][: 2 * MANY_WORDS]),
            frozenset(islice(distinct, MANY_WORDS)),
            len(distinct),
            self.declared,
            {form: (row, self.raw[row]) for form, row in examples.items()},
        )

    def _forms(self) -> list[tuple[str, Mask, Floats]]:
        """The forms that `Survey` counts, with the cells that fit each. The first that fits wins."""
        dmy, mdy = self.times["dmy"], self.times["mdy"]
        forms = [("time", dmy == mdy, dmy)]
        if not np.isnan(np.fmin(dmy, mdy)).all():
            forms += [("time?", dmy + mdy > -np.inf, dmy), ("dmy", dmy == dmy, dmy), ("mdy", mdy == mdy, mdy)]
        if self.numerals:
            point, comma = self.numerals.point, self.numerals.comma
            forms += [("", point == comma, point), (".?", abs(point) < abs(comma), point)]
            forms += [
                (",?", abs(point) > abs(comma), point),
                (".", point == point, point),
                (",", comma == comma, comma),
            ]
        return forms

    def _by_unit(self, form: str, cells: Mask, counts: NDArray[Any]) -> Counter[tuple[str, str]]:
        if not self.numerals or not (units := self.numerals.unit.filter(cells)).str.len_bytes().max():
            return Counter({(form, ""): int(counts[cells].sum())})
        totals = pl.DataFrame({"unit": units, "n": counts[cells]}).group_by("unit").sum()
        return Counter({(form, unit): n for unit, n in totals.top_k(8, by=["n", "unit"]).iter_rows()})

    def values(self, column: Field) -> Floats:
        values = np.full(len(self.simple), np.nan)
        if column.kind == "time":
            values = self.times[column.dates or "dmy"]
        elif self.numerals:
            values = self.numerals.comma if column.decimal == "," else self.numerals.point
            bare = (self.numerals.unit == "").to_numpy() & (column.takes_bare | (values == 0))
            values = np.where(bare | (self.numerals.unit == column.unit).to_numpy(), values, np.nan)
        return np.take(np.where(self.absent, np.nan, values), self.codes)

    def labels(self) -> tuple[list[str], NDArray[Any]]:
        return self.spellings.to_list(), self.codes


Cells = Numbers | Text


def cells_of(raw: pl.Series, missing: tuple[str, ...], mark: str) -> Cells:
    """`mark` is the decimal mark of the text that the chunk came from, if that is known."""
    dtype = raw.dtype
    if dtype == pl.String:
        if (numbers := _plain_numbers(raw, mark)) is not None:
            return Numbers(raw, numbers.to_numpy(), missing, "number", mark)
        if (times := _iso_times(raw)) is not None and not missing:
            return Numbers(raw, _days(times), missing, "time")
        return Text(raw, missing)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return Numbers(
            raw, (raw if dtype == pl.Float64 else raw.cast(pl.Float64)).to_numpy(), missing, "number", mark
        )
    if dtype == pl.Duration:
        days = raw.dt.total_microseconds().to_numpy() / spelling.MICROSECONDS_A_DAY
        return Numbers(pl.Series(days), days, missing, "number")
    if dtype.is_temporal():
        return Numbers(raw, _days(raw), missing, "time")
    if dtype in (pl.Categorical, pl.Enum):
        return Text(raw.cast(pl.String), missing, declared=True)
    return Numbers(pl.Series([None] * len(raw)), np.full(len(raw), np.nan), missing, "number")  # lists, bytes


def _plain_numbers(raw: pl.Series, mark: str) -> pl.Series | None:
    if not re.fullmatch(r"[-+.,0-9eE\s]*", str(raw.first() or "")) or (
        mark == "," and raw.str.contains("[.]").any()
    ):
        return None
    text = raw.str.strip_chars().str.replace(",", ".", literal=True) if mark == "," else raw.str.strip_chars()
    numbers = text.cast(pl.Float64 if mark else pl.Int64, strict=False)
    return numbers.cast(pl.Float64) if numbers.null_count() == raw.null_count() else None


def _iso_times(raw: pl.Series) -> pl.Series | None:
    first = str(raw.first())
    if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][0-9:.]+)?", first) and raw.str.len_bytes().min() == len(first):
        with suppress(pl.exceptions.PolarsError):
            pattern = _ISO.get(len(first), "%Y-%m-%d{}%H:%M:%S%.f").format(first[10:11])
            return (
                raw.str.to_date(pattern, cache=False)
                if len(first) == 10
                else raw.str.to_datetime(pattern, time_unit="us", cache=False)
            )
    return None


def _days(times: pl.Series) -> Floats:
    if times.dtype == pl.Date:
        return times.to_physical().cast(pl.Float64).to_numpy()
    micros = times.to_physical() // 1000 if times.dtype == pl.Time else times.dt.epoch("us")
    days = micros // int(spelling.MICROSECONDS_A_DAY)
    clock = micros % int(spelling.MICROSECONDS_A_DAY)
    return np.asarray(days.to_numpy() + clock.to_numpy() / spelling.MICROSECONDS_A_DAY)


def _codes(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the user's words for a missing value."""
    return [
        float(word) for word in missing if re.fullmatch(r"\s*[-+]?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?\s*", word)
    ]
