"""One column of one chunk: as Numbers wherever that is quick and safe, and otherwise as Text."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.tables.cells import spelling
from steadfit.tables.cells.survey import MANY_NUMBERS, Survey, sketch
from steadfit.tables.cells.text import Text, missing_numbers
from steadfit.tables.cells.times import MICROSECONDS, MICROSECONDS_A_DAY
from steadfit.tables.field import Field
from steadfit.tables.screening import extremes, names_identifiers

_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M"}  # by length; longer ones have seconds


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
            return self.numbers / MICROSECONDS[column.duration]
        if self.form == "h:m:s" or (column.kind == "time") != (self.form == "time"):
            return np.full(len(self.numbers), np.nan)
        are_thousands = (self.form, column.decimal) in ((".?", ","), (",?", "."))
        return np.round(1000 * self.numbers) if are_thousands else self.numbers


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
        numbers = np.where(np.isin(numbers, missing_numbers(missing)), np.nan, numbers)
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
