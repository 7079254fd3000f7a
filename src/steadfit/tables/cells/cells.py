"""One column of one chunk: what its cells could mean, and their values once that is settled."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.tables.cells import spelling
from steadfit.tables.cells.notation import power_of_ten
from steadfit.tables.cells.survey import FAR_YEAR, MANY_NUMBERS, MANY_WORDS, Survey, sketch
from steadfit.tables.cells.times import MICROSECONDS_A_DAY, Moments, is_value, read_times
from steadfit.tables.field import Field
from steadfit.tables.screening import extremes, names_identifiers

_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M"}  # by length; longer ones have seconds
_MICROSECONDS = {"days": MICROSECONDS_A_DAY, "": MICROSECONDS_A_DAY, "seconds": 1_000_000}
_MOST_UNITS = 20  # that are told apart in one chunk


class Numbers:
    """Cells that are already numbers, times in days, or durations in microseconds, as `form` says."""

    def __init__(self, name: str, ids: Ints, numbers: Floats, form: str) -> None:
        self.name, self.ids, self.numbers, self.form = name, ids, numbers, form
        self.extremes = extremes(numbers)
        self.complete = all(map(math.isfinite, self.extremes))

    def missing(self, column: Field) -> Mask:
        return np.isnan(self.numbers)

    @once
    def survey(self) -> Survey:
        filled = self.numbers if self.complete else self.numbers[~np.isnan(self.numbers)]
        glimpse = frozenset(filled[:: len(filled) // (2 * MANY_NUMBERS) + 1].tolist())
        fractions = not all(map(float.is_integer, glimpse))
        form = self.form
        if form in ("", ".", ",") and not fractions:
            form = "" if any(glimpse) else "0"
        examples = {}
        if form in (".?", ",?") and len(filled):
            first = f"{filled[0]:.3f}".replace(".", form[0])
            examples[form, ""] = int(self.ids[np.isnan(self.numbers).argmin()]), first
        survey = Survey(len(self.ids), +Counter({(form, ""): len(filled)}), examples, glimpse, fractions)
        return replace(survey, hashes=sketch(pl.Series(filled))) if names_identifiers(self.name) else survey

    def values(self, column: Field) -> Floats:
        if self.form == "h:m:s" and (column.duration or column.clock):
            return self.numbers / _MICROSECONDS[column.duration]
        if self.form == "h:m:s" or (column.kind == "time") != (self.form == "time"):
            return np.full(len(self.numbers), np.nan)
        are_thousands = (self.form, column.decimal) in ((".?", ","), (",?", "."))
        return np.round(1000 * self.numbers) if are_thousands else self.numbers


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
        if (codes := _codes(missing)) and self.numerals:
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
    def moments(self) -> Moments | None:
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
        if moments := self.moments:
            dmy, mdy = moments.days("dmy"), moments.days("mdy")
            clock = moments.durations("h:m") / MICROSECONDS_A_DAY
            timed = np.isfinite(clock)
            for form, cells, readings in (
                (FAR_YEAR[0], moments.short_year & (moments.years() > datetime.date.today().year + 10), dmy),
                ("time", dmy == mdy, dmy),
                ("time?", np.isfinite(dmy + mdy), dmy),
                ("dmy", np.isfinite(dmy), dmy),
                ("mdy", np.isfinite(mdy), mdy),
                ("h:m:s", timed & ~moments.two_parts, clock),
                ("m:s", timed & moments.fractional, clock),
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
        elif self.moments:
            if column.duration or column.clock:
                values = self.moments.durations(column.clock) / _MICROSECONDS[column.duration]
            if column.kind == "time":
                moments = self.moments
                if column.local:
                    moments = moments._replace(clock=moments.clock + moments.zone)
                values = np.fmin(values, moments.days(column.dates, column.first_year))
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


Cells = Numbers | Text


def cells_of(raw: pl.Series, ids: Ints, missing: tuple[str, ...], mark: str) -> Cells:
    """`mark` is the decimal mark of the text that the chunk came from, if that is known."""
    name, raw, dtype = raw.name, raw.alias(""), raw.dtype  # Polars would take `*` or `^x$` for a pattern
    found: tuple[Floats, str] | None = None
    if dtype == pl.String:
        found = _plain_numbers(raw, mark[:1]) or (None if missing else _iso_times(raw))
    elif dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        found = (raw.to_numpy(), mark) if dtype == pl.Float64 else (raw.cast(pl.Float64).to_numpy(), "")
    elif dtype in (pl.Duration, pl.Time):
        found = raw.cast(pl.Duration("us")).to_physical().cast(pl.Float64).to_numpy(), "h:m:s"
    elif dtype.is_temporal():
        found = _days(raw), "time"
    elif dtype not in (pl.Categorical, pl.Enum):  # lists, bytes
        found = np.full(len(raw), np.nan), ""
    if found is None:
        return Text(raw, ids, missing)
    numbers, form = found
    if missing and form not in ("time", "h:m:s"):
        numbers = np.where(np.isin(numbers, _codes(missing)), np.nan, numbers)
    return Numbers(name, ids, numbers, form)


def _plain_numbers(raw: pl.Series, mark: str) -> tuple[Floats, str] | None:
    """Text that Polars can cast, if it has no leading zeros and one form says how all of it is written."""
    first = str(raw.first() or "")
    if not re.fullmatch(r"[-+]?[.,0-9]*([eE][-+]?[0-9]+)?", first.strip()):
        return None
    text = raw.str.strip_chars()
    numbers = (text.str.replace(",", ".") if mark == "," else text).cast(pl.Float64, strict=False)
    if numbers.null_count() > raw.null_count():
        unread = text.filter(numbers.is_null()).drop_nulls().str.to_lowercase()
        if numbers.count() == 0 or not unread.is_in(list(spelling.MISSING)).all():
            return None
    written = mark if mark == "," else "."
    n_doubtful = text.str.contains(f"^{spelling.EITHER_MARK.replace('.', written)}$").sum()
    if n_doubtful == numbers.count() > 0 and written == ".":
        return numbers.to_numpy(), ".?"
    n_marked = text.str.contains(written, literal=True).sum()
    if n_marked == n_doubtful > 0 or text.str.contains("^0[0-9]+$" + "|[.]" * (mark == ",")).any():
        return None
    return numbers.to_numpy(), written if n_marked else ""


def _iso_times(raw: pl.Series) -> tuple[Floats, str] | None:
    first = str(raw.first())
    if re.fullmatch(r"\d{4}-\d\d-\d\d([ T][0-9:.]+)?", first) and raw.str.len_bytes().min() == len(first):
        pattern = _ISO.get(len(first), "%Y-%m-%d{}%H:%M:%S%.f").format(first[10:11])
        with suppress(pl.exceptions.PolarsError):
            times = raw.str.strptime(pl.Date if len(first) == 10 else pl.Datetime("us"), pattern, cache=False)
            return _days(times), "time"
    return None


def _days(times: pl.Series) -> Floats:
    if times.dtype == pl.Date:
        return times.to_physical().cast(pl.Float64).to_numpy()
    micros = times.dt.epoch("us")
    days, clock = micros // MICROSECONDS_A_DAY, micros % MICROSECONDS_A_DAY
    return np.asarray(days.to_numpy() + clock.to_numpy() / MICROSECONDS_A_DAY)


@lru_cache
def _codes(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the user's words for a missing value, also as single precision stores them."""
    numbers = pl.Series([word.strip() for word in missing], dtype=pl.String).cast(pl.Float64, strict=False)
    numbers = numbers.drop_nulls()
    return [*numbers, *numbers.filter(numbers % 1 != 0).cast(pl.Float32)]
