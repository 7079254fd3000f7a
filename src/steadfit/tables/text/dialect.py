"""Parsing delimited text. Polars reads each block that is regular, and `csv` the blocks that are not."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import counted
from steadfit.tables.cells.spelling import DITTO
from steadfit.tables.cells.times import is_value
from steadfit.tables.table import Chunk, LazyChunk, spans
from steadfit.tables.text.decoding import count
from steadfit.tables.text.layout import Row, commonest
from steadfit.tables.text.non_data import find_non_data

NULLS = ["NA", "N/A", "n/a", "?", "null", "NULL"]  # the commonest words for a missing value


def split_records(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each record and the line it starts on, from 0. A stray quote spoils only its own line."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    start = 0
    while start < len(lines):
        offset, reader = start, split(map(lines.__getitem__, range(start, len(lines))), strict=True)
        try:
            for row in reader:
                stop = offset + reader.line_num
                if stop > start + 1 and _are_rows(lines[start:stop], separator):
                    raise csv.Error
                yield start, row
                start = stop
        except csv.Error:
            cells = lines[start].rstrip("\r\n").split(separator)
            alone = separator.join('""""' if cell.strip() == DITTO and cells[1:] else cell for cell in cells)
            yield start, next(split([alone])) if len(alone) < csv.field_size_limit() else cells
            start += 1


def _are_rows(lines: list[str], separator: str) -> bool:
    """Whether the lines between two quotes are rows of the table, and not the lines of one cell."""
    rows = [line.split(separator) for line in lines[:20]]
    width = commonest([len(row) for row in rows])
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return width > 1 and any(2 * sum(map(is_value, cells)) > len(rows) for cells in columns)


@dataclass(frozen=True)
class Dialect:
    """How one file is written, as its head shows. Any block may refute the guesses about its columns."""

    file: str
    separator: str
    mark: str
    names: tuple[str, ...]
    header: Row
    numbers: list[str]  # the columns whose plain numbers Polars may parse
    pointed: list[str]  # others that have only numbers such as 1.234, if the mark is not known
    null: str  # the word for a missing value among them, if any
    floors: dict[str, int]  # of whole numbers that all have one width

    def read(self, block: bytes, line: int, ends: int, last: bool, verbatim: bool) -> Chunk:
        """`block` starts at `line` and has `ends` line ends."""
        cut_short = bool(block) and not block.endswith(b"\n")
        frame = self._regular(block, ends + cut_short, verbatim)
        if frame is None:
            return self._irregular(block, line, last, cut_short)
        skipped = find_non_data(frame, self.header, {}, last)
        mark = ".?" if self.pointed else self.mark
        written = partial(self.read, block, line, ends, last, True)
        return Chunk(frame, np.arange(line, line + frame.height), mark, {}, skipped, written)

    def read_whole(self, path: Path, line: int) -> list[LazyChunk]:
        """The file from `line` on at one go, a sixth quicker than by blocks, if it has only plain numbers."""
        if self.mark != "." or len(self.numbers) < len(self.names):
            return []
        parse = partial(self._parse, path, skip_lines=line - 1, glob=False, quote_char=None)
        frame = parse(dict.fromkeys(self.names, pl.Float64), self.null)
        # A null at the end may be a short row, and between spaces one anywhere may be a shift.
        first_suspect = 0 if self.separator == " " else -1
        if frame is None or any(frame.null_count().row(0)[first_suspect:]) or self._unsure(frame, b""):
            return []
        ids = np.arange(line, line + frame.height)
        written = cache(lambda: Chunk(frame if (text := parse({})) is None else text, ids))
        parts = (slice(start, start + size) for start, size in spans(*frame.shape, share=4))
        return [partial(Chunk, frame[rows], ids[rows], ".", {}, {}, written) for rows in parts]

    def _regular(self, block: bytes, n_lines: int, verbatim: bool) -> pl.DataFrame | None:
        """The block as a frame, if each line is one whole row."""
        if self.separator == " ":
            block = _single_spaces(block)
        odd_quotes = b'"' in block and (count(block, '"') % 2 or (self.separator != " " and b' "' in block))
        if not block or odd_quotes:
            return None
        frame = None if verbatim else self._with_numbers(block)
        frame = self._parse(block, {}) if frame is None else frame
        if frame is None or frame.height != n_lines:
            return None
        if frame.to_series(-1).has_nulls():  # Polars pads short rows, so count the separators
            texts = (column.alias("").str for column in frame if column.dtype == pl.String)
            quoted = sum(text.count_matches(self.separator, literal=True).sum() for text in texts)
            empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if empty or count(block, self.separator) - quoted != n_lines * (frame.width - 1):
                return None
        return frame

    def _with_numbers(self, block: bytes) -> pl.DataFrame | None:
        """Parsing loses how a number was written, so it is left to Polars only where that cannot matter."""
        doubtful = self.mark != "." and b"." in block and (self.mark or self.pointed or _has_thousands(block))
        types = dict.fromkeys(self.numbers, pl.Int64 if doubtful else pl.Float64)
        types |= dict.fromkeys(self.pointed, pl.Float64)
        # Each word for a missing value slows Polars down, so others are sought only after a failure.
        others = (word for word in NULLS if word != self.null and word.encode() in block)
        for null in chain([self.null], others):
            if (frame := self._parse(block, types, null)) is not None:
                unsure = self._unsure(frame, block)
                sure = {name: types[name] for name in types.keys() - unsure}
                return self._parse(block, sure, null) if unsure else frame
        return None

    def _unsure(self, frame: pl.DataFrame, block: bytes) -> list[str]:
        """The parsed columns that may hide 02871 after 90210, 1.000 after 995, or 995 after 1.000."""
        short = [name for name, floor in self.floors.items() if (frame[name].to_numpy() < floor).any()]
        if self.pointed and count(block, ".") != sum(frame[name].count() for name in self.pointed):
            return short + self.pointed
        return short

    def _parse(self, text: Any, types: dict[str, Any], null: str = "", **more: Any) -> pl.DataFrame | None:
        """Columns without a type are text."""
        with suppress(pl.exceptions.PolarsError, OSError):
            return pl.read_csv(
                text,
                has_header=False,
                separator=self.separator,
                schema=dict.fromkeys(self.names, pl.String) | types,
                decimal_comma=self.mark == ",",
                null_values=dict.fromkeys(types, null) if null and types else None,
                **more,
            )
        return None

    def _irregular(self, block: bytes, line: int, last: bool, cut_short: bool) -> Chunk:
        """Blank lines are no rows, except between the values of a single column."""
        width, lines = len(self.names), [line.decode() for line in block.splitlines(keepends=True)]
        while last and lines and not lines[-1].strip():
            lines.pop()
        records = split_records(lines, self.separator)
        found = {line + at: row for at, row in records if width == 1 or len(row) > 1 or "".join(row).strip()}
        rows, ids = list(found.values()), np.fromiter(found, np.int64)
        faults, comments = _misfits(rows, width)
        padded = (row if len(row) == width else (row + [""] * width)[:width] for row in rows)
        columns = list(zip(*padded, strict=True)) or [()] * width
        frame = pl.DataFrame(columns, dict.fromkeys(self.names, pl.String), orient="col")
        skipped = find_non_data(frame, self.header, faults, last) | comments
        faults = {row: reason for row, reason in faults.items() if row not in skipped}
        if cut_short and (fault := faults.get(len(rows) - 1)) and len(rows[-1]) < width:
            raise DataError(f"{self.file} looks truncated: it stops within line {ids[-1]}, which {fault}.")
        return Chunk(frame.select(pl.all().replace("", None)), ids, self.mark, faults, skipped)


def _has_thousands(block: bytes) -> bool:
    """Whether some point in it could mark thousands, having just three digits after it."""
    codes = np.frombuffer(block + b"\n" * 4, np.uint8)
    points = np.flatnonzero(codes == ord("."))
    for offset in (3, 4, 2, 1):
        is_digit = codes[points + offset] - ord("0") < 10
        points = points[is_digit == (offset < 4)]
    return len(points) > 0


def _misfits(rows: list[Row], width: int) -> tuple[dict[int, str], dict[int, str]]:
    """The ragged rows, and the comments. Spare separators at the end pass unless they could hide a shift."""
    full = all(row[-1] or not any(row) for row in rows if len(row) == width)
    faults, comments = {}, {}
    for i, row in enumerate(rows):
        if len(row) in (0, width) or (len(row) > width and full and not any(row[width:])):
            continue
        if re.match("#(?![0-9A-Z])", row[0]):
            comments[i] = "is a comment"
        else:
            faults[i] = f"has {counted(len(row), 'field')} where the table has {width}"
    return faults, comments


def _single_spaces(block: bytes) -> bytes:
    """Columns aligned with spaces or tabs, with one space between fields and none round them."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[np.append(True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" ")))]
    return bytes(codes[np.append((codes[:-1] != ord(" ")) | (codes[1:] > ord(" ")), True)][1:-1])
