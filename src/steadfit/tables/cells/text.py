"""One column of text in one chunk: what its cells could mean, and their values once that is settled."""

import datetime
from collections import Counter
from collections.abc import Iterator, Set
from functools import lru_cache

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.tables.cells import spelling
from steadfit.tables.cells.notation import power_of_ten
from steadfit.tables.cells.survey import FAR_YEAR, MANY_NUMBERS, MANY_WORDS, Survey, sketch
from steadfit.tables.cells.times import MICROSECONDS, MICROSECONDS_A_DAY, Times, is_value, read_times
from steadfit.tables.field import Field

_MOST_UNITS = 20  # that are told apart in one chunk


class Text:
    """Cells of text. Each distinct spelling is examined once."""

    complete = False

    def __init__(self, raw: pl.Series, ids: Ints, missing: tuple[str, ...]) -> None:
        self.ids = ids
        self.declared = raw.dtype if raw.dtype in (pl.Categorical, pl.Enum) else None
        self.spellings, self.codes, self.counts = spelling.factorise(raw)
        if not self.declared and (self.spellings == spelling.DITTO).any():
            raw = raw.fill_null("").replace(spelling.DITTO, None).forward_fill()
            self.spellings, self.codes, self.counts = spelling.factorise(raw)
        self.simple = spelling.simplify(self.spellings)
        self.texts = self.simple.to_list()
        worded = self.declared and not any(map(is_value, self.texts[:5]))
        self.figures = not worded and self.matching("[0-9]|^(?:true|false)$").any()

        self.stated = self._among({word.strip().lower() for word in missing})  # missing, as the user says
        if (codes := missing_numbers(missing)) and self.numerals:
            self.stated |= np.isin([self.numerals.point, self.numerals.comma], codes).any(axis=0)
        unknown = self._among(spelling.MISSING)
        self.blank = self.stated | (unknown & ~self._spelt(spelling.NAMES, unknown))  # missing among words
        dashed = self.stated | unknown | self._among(spelling.DASHES)
        self.absent = dashed if self.figures or dashed.all() else self.blank  # missing among numbers

    def matching(self, pattern: str) -> Mask:
        return spelling.contains(self.simple, pattern)

    def _among(self, words: Set[str]) -> Mask:
        if not words or words.isdisjoint(self.texts):
            return np.zeros(len(self.texts), bool)
        return np.fromiter(map(words.__contains__, self.texts), bool, len(self.texts))

    def _spelt(self, words: list[str], among: Mask) -> Mask:
        """Which of those spellings are one of these words, in just this letter case."""
        found = among.copy()
        found[among] = [self.spellings[k].strip() in words for k in np.flatnonzero(among).tolist()]
        return found

    def _means_missing(self, column: Field) -> Mask:
        absent = self.blank if column.kind == "category" else self.absent
        if absent.any() and spelling.NA in column.levels:
            return absent & (self.stated | ~self._spelt([spelling.NA], absent))
        return absent

    def missing(self, column: Field) -> Mask:
        absent = self._means_missing(column)
        return absent.take(self.codes) if absent.any() else np.zeros(len(self.codes), bool)

    def labels(self, column: Field) -> pl.Series:
        """The spellings, with null for those of a missing value."""
        absent = self._means_missing(column)
        return self.spellings.set(pl.Series(absent), None) if absent.any() else self.spellings

    @once
    def numerals(self) -> spelling.Numerals | None:
        return spelling.read_numbers(self.simple) if self.figures else None

    @once
    def times(self) -> Times | None:
        return read_times(self.simple) if self.figures else None

    @once
    def survey(self) -> Survey:
        forms: Counter[tuple[str, str]] = Counter()
        examples, unread, values = {}, ~self.absent, np.full(len(self.simple), np.nan)
        for form, cells, readings in self._forms():
            if (cells := cells & unread).any():
                row = 0 if cells[self.codes[0]] else int(cells.take(self.codes).argmax())
                examples[form] = int(self.ids[row]), self.spellings[int(self.codes[row])]
                if form != FAR_YEAR:
                    unread, forms[form] = unread & ~cells, int(self.counts[cells].sum())
                    values = np.where(cells, readings, values)
        words = np.flatnonzero(np.isnan(values) & ~self.absent)[: 2 * MANY_WORDS]
        values = values[np.isfinite(values)]
        return Survey(
            len(self.codes),
            forms,
            examples,
            frozenset(np.unique(values[:1000])[: 2 * MANY_NUMBERS].tolist()),
            bool((values % 1).any()),
            frozenset(self.texts[k] for k in words),
            sketch(self.simple.filter(~self.absent) if self.absent.any() else self.simple),
            self._padded_width() if self.numerals else 0,
            bool(self.declared or self._among(spelling.PLACES).any()),
            self.declared,
            int(self.counts[self._spelt([spelling.NA], self.absent & ~self.stated)].sum()),
        )

    def _forms(self) -> Iterator[tuple[tuple[str, str], Mask, Floats | float]]:
        """The forms that `Survey` counts, with the cells that fit each. The first that fits wins."""
        if times := self.times:
            dmy, mdy = times.days("dmy"), times.days("mdy")
            clock = times.durations("h:m") / MICROSECONDS_A_DAY
            timed = np.isfinite(clock)
            for form, cells, readings in (
                (FAR_YEAR[0], times.short_year & (times.years() > datetime.date.today().year + 10), dmy),
                ("time", dmy == mdy, dmy),
                ("time?", np.isfinite(dmy + mdy), dmy),
                ("dmy", np.isfinite(dmy), dmy),
                ("mdy", np.isfinite(mdy), mdy),
                ("h:m:s", timed & ~times.two_parts, clock),
                ("m:s", timed & times.fractional, clock),
                ("a:b+", clock >= 25 / 24, clock),
                ("a:b", timed, clock),
            ):
                yield (form, ""), cells, readings
        if self.numerals:
            point, comma, units, unit_codes = self.numerals
            shapes = {"0": point == 0, "": point == comma, ".?": abs(point) < abs(comma)}
            shapes |= {",?": abs(point) > abs(comma), ".": ~np.isnan(point), ",": ~np.isnan(comma)}
            commonest = np.argsort(-np.bincount(unit_codes), kind="stable")[:_MOST_UNITS]
            for code in commonest.tolist():
                for form, cells in shapes.items():
                    yield (form, units[code]), cells & (unit_codes == code), comma if form == "," else point
        if self.figures:
            yield ("bound", ""), self.matching(f"{spelling.QUALIFIED}|{spelling.INEXACT}"), np.nan
        yield ("word", ""), ~self.absent, np.nan

    def _padded_width(self) -> int:
        """A stray 07 among numbers such as 5 and 12 is no padding."""
        widths, padded = self.simple.str.len_bytes().to_numpy(), self.matching("^0[0-9]+$")
        shortest = widths[self.matching("^[0-9]+$") & ~self.absent].min(initial=99)
        return int(shortest) if (widths[padded] == shortest).any() else 0

    def values(self, column: Field) -> Floats:
        values = np.full(len(self.simple), np.nan)
        if column.kind == "number" and not column.duration:
            values = self._numbers(column)
        elif self.times:
            if column.duration or column.clock:
                values = self.times.durations(column.clock) / MICROSECONDS[column.duration]
            if column.kind == "time":
                times = self.times
                if column.local:
                    times = times._replace(clock=times.clock + times.zone)
                values = np.fmin(values, times.days(column.dates, column.first_year))
        if column.duration:
            values = np.where(self._among({"0"}), 0, values)
        return np.where(self.absent, np.nan, values).take(self.codes)

    def _numbers(self, column: Field) -> Floats:
        numerals = self.numerals
        if column.lenient:
            bare = self.simple.str.replace(spelling.QUALIFIED, "$1")
            is_number = self.simple.str.contains(spelling.NUMBER)
            numerals = spelling.read_numbers(self.simple.zip_with(is_number, bare))
        if numerals is None:
            return np.full(len(self.simple), np.nan)
        written = numerals.comma if column.decimal == "," else numerals.point
        power = np.array([power_of_ten(column, unit) for unit in numerals.units], float)[numerals.unit_codes]
        scaled = np.where(power < 0, written / 10**-power, written * 10**power)  # 0.01 is not exact
        return np.where(written == 0, written, scaled)


@lru_cache
def missing_numbers(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the user's words for a missing value, also as single precision stores them."""
    numbers = pl.Series([word.strip() for word in missing], dtype=pl.String).cast(pl.Float64, strict=False)
    numbers = numbers.drop_nulls()
    return [*numbers, *numbers.filter(numbers % 1 != 0).cast(pl.Float32)]
