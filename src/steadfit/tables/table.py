"""What every kind of file or frame comes down to: named columns, read in chunks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from steadfit.core.arrays import Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.parallel import CORES
from steadfit.tables.cells.cells import Cells, cells_of
from steadfit.tables.cells.spelling import contains
from steadfit.tables.cells.survey import Survey, sketch
from steadfit.tables.cells.text import Text
from steadfit.tables.cells.times import MICROSECONDS_A_DAY
from steadfit.tables.field import MAX_TABLE_COLUMNS
from steadfit.tables.places import Places

CHUNK_CELLS = 16_000_000 // min(max(CORES, 2), 16)  # Parquet likes long reads, but each core holds a few


@dataclass(frozen=True)
class Chunk:
    """Some rows as they were stored. `faults` and `skipped` give reasons by row, from 0."""

    frame: pl.DataFrame
    ids: Ints
    marks: Mapping[str, str] = field(default_factory=dict)  # of text, by column; ".?" if all is like 1.234
    faults: Mapping[int, str] = field(default_factory=dict)  # data that cannot be read, such as a ragged row
    skipped: Mapping[int, str] = field(default_factory=dict)  # not data, such as a footnote
    written: "LazyChunk | None" = None  # these rows or more as text, if a parser has made numbers of it
    empty_lines: Sequence[int] = ()  # which are no rows
    _cells: dict[tuple[str, bool], Cells] = field(default_factory=dict, init=False)  # and whether as text

    def take(self, rows: Ints) -> "Chunk":
        return Chunk(self.frame[rows], self.ids[rows], self.marks, written=self.written)

    def skipping(self, ids: Sequence[int], reason: str) -> "Chunk":
        rows = np.flatnonzero(np.isin(self.ids, ids)).tolist() if ids else []
        return replace(self, skipped={**self.skipped, **dict.fromkeys(rows, reason)}) if rows else self

    @once
    def sound_rows(self) -> Ints:
        return np.delete(np.arange(len(self.ids)), [*self.faults, *self.skipped])

    @once
    def _sound(self) -> "Chunk":
        return self.take(self.sound_rows)

    @property
    def sound(self) -> "Chunk":
        return self._sound if self.faults or self.skipped else self

    def cells(self, name: str, missing: tuple[str, ...]) -> Cells:
        if (name, False) not in self._cells:
            self._cells[name, False] = cells_of(self.frame[name], self.ids, missing, self.marks.get(name, ""))
        return self._cells[name, False]

    def local_cells(self, name: str, missing: tuple[str, ...]) -> Cells:
        """With stored times by the clock of their own zone."""
        raw = column_of(self.frame, name)
        if getattr(raw.dtype, "time_zone", None):
            return cells_of(raw.dt.replace_time_zone(None), self.ids, missing, "")
        return self.cells(name, missing)

    def text(self, name: str, missing: tuple[str, ...]) -> Text:
        """The cells as they were spelt, since 3.1 and 3.10 are two categories."""
        cells = self._cells.get((name, True)) or self.cells(name, missing)
        if not isinstance(cells, Text):
            raw = column_of(self.frame, name)
            if self.written and raw.dtype.is_numeric():
                source = self.written()
                raw = column_of(source.frame, name).gather(source.ids.searchsorted(self.ids))
            elif raw.dtype.is_float():
                raw = raw.cast(pl.String).str.strip_suffix(".0")
            elif raw.dtype == pl.Datetime:
                raw = raw.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
            elif raw.dtype in (pl.Duration, pl.Binary) or raw.dtype.is_nested():
                raw = pl.Series(cells.numbers / MICROSECONDS_A_DAY, nan_to_null=True)
            cells = self._cells[name, True] = Text(raw, self.ids, missing)
        return cells

    def matching(self, name: str, pattern: str) -> Ints:
        """The rows of text in which a pattern is found. What has been parsed need not be searched again."""
        if (cells := self._cells.get((name, False))) is None:
            return np.flatnonzero(contains(column_of(self.frame, name), pattern))
        if isinstance(cells, Text) and (found := cells.matching(pattern)).any():
            return np.flatnonzero(found.take(cells.codes))
        return np.arange(0)

    def survey(self, name: str, missing: tuple[str, ...]) -> Survey:
        return self.cells(name, missing).survey

    def count_distinct(self, name: str) -> Survey:
        """A quick survey that takes every cell for a word."""
        cells = column_of(self.frame, name).drop_nulls()
        return Survey(len(self.ids), Counter({("word", ""): len(cells)}), hashes=sketch(cells))


LazyChunk = Callable[[], Chunk]  # the costly part of reading, which any thread may do
Chunks = Callable[[Sequence[str] | None], Iterable[LazyChunk]]


@dataclass(frozen=True)
class Table:
    """`chunks(names)` reads it again, with at least those columns; for None, with all, as written."""

    names: tuple[str, ...]
    chunks: Chunks
    places: Places = field(default_factory=Places)
    notes: tuple[str, ...] = ()
    named: bool = True  # whether it has a header
    n_rows: int | None = None  # known beforehand only where reading again is cheap
    marks: frozenset[str] = frozenset()  # the decimal marks seen at its head
    row_numbers: bool = False  # whether its first column has no name and only labels the rows
    separator: str = ""
    check: Callable[[], None] = lambda: None  # raises if a file has changed
    by_file: tuple[Chunks, ...] = ()  # `chunks` for each of several files


def frame_table(frame: pl.DataFrame, first_id: int = 0) -> Table:
    def chunk(start: int, size: int) -> Chunk:
        return Chunk(frame.slice(start, size), np.arange(first_id + start, first_id + start + size))

    short = spans(frame.height, frame.width, share=4)  # so that they spread over the cores
    return Table(tuple(frame.columns), lambda _: [partial(chunk, *at) for at in short], n_rows=frame.height)


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Without its name, since Polars would take `*` or `^x$` for a pattern."""
    return frame.get_column(name).alias("")


def check_width(width: int, name: str) -> None:
    if width > MAX_TABLE_COLUMNS:
        raise DataError(f"{name} has {width:,} columns; the limit is {MAX_TABLE_COLUMNS:,}.")


def spans(n_rows: int, width: int, share: int = 1) -> list[tuple[int, int]]:
    """Each chunk's start and length: a power of two, as that of a stored row group often is."""
    size = 1 << (CHUNK_CELLS // max(width, 3)).bit_length() - 1
    size = size // share if width < 100 else size  # each column of each chunk costs some calls
    return [(start, min(size, n_rows - start)) for start in range(0, n_rows, size)]
