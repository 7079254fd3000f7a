"""Parsing delimited text. Polars reads each block that is regular, and `csv` the blocks that are not."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import counted
from steadfit.tables.cells.times import is_value
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text import decoding
from steadfit.tables.text.layout import Row, commonest
from steadfit.tables.text.non_data import find_non_data

DITTO = '"'  # as a whole cell, it repeats the one above
_SURE = ["N/A", "n/a", "?", "null", "NULL"]
NULLS = ["NA", *_SURE]  # the commonest words for a missing value, which need not slow a block down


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
    name: str
    separator: str
    mark: str
    header: Row
    schema: dict[str, pl.DataType]  # a guess from the head, which a block may refute
    nulls: list[str]  # those of NULLS that the head has
    floors: dict[str, int]  # of whole numbers that have one width at the head: less may have leading zeros

    def read(self, block: bytes, line: int, ends: int, last: bool, verbatim: bool) -> Chunk:
        """`block` starts at `line` and has `ends` line ends."""
        cut_short = bool(block) and not block.endswith(b"\n")
        frame = self._regular(block, ends + cut_short, verbatim)
        if frame is None:
            return self._irregular(block, line, last, cut_short)
        skipped = find_non_data(frame, self.header, {}, last)
        written = partial(self.read, block, line, ends, last, True)
        return Chunk(frame, np.arange(line, line + frame.height), self.mark, {}, skipped, written)

    def read_numbers(self, path: Path, line: int, verbatim: bool = False) -> Chunk | None:
        """The file from `line` on at one go, if it has only numbers. Then each line is a row, unchecked."""
        if self.mark == "," or pl.String in self.schema.values():
            return None
        schema = dict.fromkeys(self.schema, pl.String) if verbatim else self.schema
        settings = {"glob": False, "quote_char": None, "null_values": self.nulls or None}
        frame = self._parse(path, schema=schema, skip_lines=line - 1, **settings)
        # A null at the end may be a short row, and between spaces one anywhere may be a shift.
        first_suspect = 0 if self.separator == " " else -1
        if frame is None or frame.is_empty() or any(frame.null_count().row(0)[first_suspect:]):
            return None
        return Chunk(frame, np.arange(line, line + frame.height))

    def _parse(self, source: bytes | Path, **settings: Any) -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = pl.read_csv(source, has_header=False, separator=self.separator, **settings)
            return None if self._lost_zeros(frame, source) else frame
        return None

    def _lost_zeros(self, frame: pl.DataFrame, source: bytes | Path) -> bool:
        """Whether codes such as 02871 may have been parsed as numbers."""
        parsed = [
            (frame[name], floor) for name, floor in self.floors.items() if frame[name].dtype != pl.String
        ]
        short = any((x.to_numpy() < floor).any() for x, floor in parsed)
        return short and (isinstance(source, Path) or bool(re.search(rb"0(?<![0-9.:/-]0)[0-9]", source)))

    def _regular(self, block: bytes, n_lines: int, verbatim: bool) -> pl.DataFrame | None:
        """The block as a frame, if each line is one whole row."""
        if self.separator == " ":
            block = _single_spaces(block)
        odd_quotes = b'"' in block and (
            decoding.count(block, '"') % 2 or (self.separator != " " and b' "' in block)
        )
        if not block or odd_quotes:
            return None
        frames = (self._parse(block, **settings) for settings in self._attempts(block, verbatim))
        frame = next((frame for frame in frames if frame is not None), None)
        if frame is None or frame.height != n_lines:
            return None
        texts = [column_of(frame, name) for name, dtype in frame.schema.items() if dtype == pl.String]
        if frame.to_series(-1).has_nulls():  # Polars pads short rows, so count the separators
            quoted = sum(
                int(column.str.count_matches(self.separator, literal=True).sum()) for column in texts
            )
            empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if empty or decoding.count(block, self.separator) - quoted != n_lines * (frame.width - 1):
                return None
        return frame

    def _attempts(self, block: bytes, verbatim: bool) -> Iterator[dict[str, Any]]:
        """Settings for Polars, the quickest first. Each word for a missing value slows it down."""
        if not verbatim and not (self.mark == "," and b"." in block):  # Polars would take 1.234 for a decimal
            choices: list[Any] = [self.nulls or None, NULLS]
            numbers = [name for name, dtype in self.schema.items() if dtype != pl.String]
            if len(numbers) < len(self.schema):  # among words, NA may be a category
                choices = [*choices[: "NA" not in self.nulls], dict.fromkeys(numbers, "NA") or None, _SURE]
            for nulls in choices:
                yield {"schema": self.schema, "decimal_comma": self.mark == ",", "null_values": nulls}
            if not self.mark and not re.search(rb"\.[0-9]{3}(?![0-9])", block):  # no point marks thousands
                yield {"schema": self.schema | dict.fromkeys(numbers, pl.Float64), "null_values": choices[-1]}
        yield {"schema": dict.fromkeys(self.schema, pl.String), "null_values": None if verbatim else _SURE}

    def _irregular(self, block: bytes, line: int, last: bool, cut_short: bool) -> Chunk:
        """Blank lines are no rows, except between the values of a single column."""
        width, lines = len(self.schema), [line.decode() for line in block.splitlines(keepends=True)]
        while last and lines and not lines[-1].strip():
            lines.pop()
        records = split_records(lines, self.separator)
        found = {line + at: row for at, row in records if width == 1 or len(row) > 1 or "".join(row).strip()}
        rows, ids = list(found.values()), np.fromiter(found, np.int64)
        faults, comments = _misfits(rows, width)
        padded = (row if len(row) == width else (row + [""] * width)[:width] for row in rows)
        columns = list(zip(*padded, strict=True)) or [()] * width
        frame = pl.DataFrame(
            dict(zip(self.schema, columns, strict=True)), dict.fromkeys(self.schema, pl.String)
        )
        skipped = find_non_data(frame, self.header, faults, last) | comments
        faults = {row: reason for row, reason in faults.items() if row not in skipped}
        if cut_short and (fault := faults.get(len(rows) - 1)) and len(rows[-1]) < width:
            raise DataError(f"{self.name} looks truncated: it stops within line {ids[-1]}, which {fault}.")
        above = pl.when(pl.all() != DITTO).then(pl.all()).forward_fill()
        return Chunk(frame.select(above.replace("", None)), ids, self.mark, faults, skipped)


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
