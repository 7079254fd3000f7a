"""What every kind of file or frame comes down to: named columns, read in chunks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from steadfit.core.arrays import Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.parallel import CORES
from steadfit.tables.cells.cells import Cells, cells_of
from steadfit.tables.cells.survey import Survey
from steadfit.tables.field import MAX_COLUMNS
from steadfit.tables.places import Places

CHUNK_CELLS = 16_000_000 // min(max(CORES, 2), 16)  # Parquet likes long reads, but each core holds a few


@dataclass(frozen=True)
class Chunk:
    """Some rows as they were stored. `faults` and `asides` give reasons by row, from 0."""

    frame: pl.DataFrame
    ids: Ints
    mark: str = ""  # the decimal mark of text, if known
    faults: Mapping[int, str] = field(default_factory=dict)  # data that cannot be read, such as a ragged row
    asides: Mapping[int, str] = field(default_factory=dict)  # not data, such as a totals row
    _cells: dict[str, Cells] = field(default_factory=dict, init=False)
    _surveys: dict[str, Survey] = field(default_factory=dict, init=False)

    @once
    def sound_rows(self) -> Ints:
        return np.delete(np.arange(len(self.ids)), [*self.faults, *self.asides])

    @once
    def _sound(self) -> "Chunk":
        return Chunk(self.frame[self.sound_rows], self.ids[self.sound_rows], self.mark)

    @property
    def sound(self) -> "Chunk":
        return self._sound if self.faults or self.asides else self

    def cells(self, name: str, missing: tuple[str, ...]) -> Cells:
        if name not in self._cells:
            self._cells[name] = cells_of(column_of(self.frame, name), missing, self.mark)
        return self._cells[name]

    def survey(self, name: str, missing: tuple[str, ...]) -> Survey:
        if name not in self._surveys:
            survey = self.cells(name, missing).survey()
            examples = {form: (int(self.ids[row]), cell) for form, (row, cell) in survey.examples.items()}
            self._surveys[name] = replace(survey, examples=examples) if examples else survey
        return self._surveys[name]


Piece = Callable[[], Chunk]  # the costly part of reading, which any thread may do
LazyChunk = Piece
Pieces = Callable[[Sequence[str] | None], Iterable[Piece]]


@dataclass(frozen=True)
class Table:
    """`pieces(names)` reads it again, with at least those columns; for None, with all, as written."""

    names: tuple[str, ...]
    pieces: Pieces
    places: Places = field(default_factory=Places)
    notes: tuple[str, ...] = ()
    named: bool = True  # whether it has a header
    n_rows: int | None = None  # known beforehand only where reading again is cheap
    marks: frozenset[str] = frozenset()  # the decimal marks seen at its head
    assume_point: bool = True
    row_numbers: bool = False  # whether its first column has no name and only labels the rows
    check: Callable[[], None] = lambda: None  # raises if a file has changed
    by_file: tuple[Pieces, ...] = ()  # `pieces` for each of several files

    def chunks(self, names: Sequence[str] | None) -> Iterable[LazyChunk]:
        return self.pieces(names)


def column_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """Without its name, since Polars would take `*` or `^x$` for a pattern."""
    return frame.get_column(name).alias("")


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def spans(n_rows: int, width: int, share: int = 1) -> list[tuple[int, int]]:
    """Each chunk's start and length: a power of two, as that of a stored row group often is."""
    size = 1 << (CHUNK_CELLS // share // max(width, 4)).bit_length() - 1
    return [(start, min(size, n_rows - start)) for start in range(0, n_rows, size)]
