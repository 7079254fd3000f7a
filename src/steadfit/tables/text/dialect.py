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
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text import decoding
from steadfit.tables.text.asides import find_asides
from steadfit.tables.text.layout import Row

_SURE = ["N/A", "n/a", "?", "null", "NULL"]
NULLS = ["NA", *_SURE]  # the commonest words for a missing value, which need not slow a block down


def split_records(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each record and the line it starts on, from 0. A quote that never closes spoils only its own line."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    start = 0
    while start < len(lines):
        offset, reader = start, split(map(lines.__getitem__, range(start, len(lines))), strict=True)
        try:
            for row in reader:
                yield start, row
                start = offset + reader.line_num
        except csv.Error:
            alone = lines[start].rstrip("\r\n")
            yield (
                start,
                next(split([alone])) if len(alone) < csv.field_size_limit() else alone.split(separator),
            )
            start += 1


@dataclass(frozen=True)
class Dialect:
    name: str
    separator: str
    mark: str
    schema: dict[str, pl.DataType]  # a guess from the head, which a block may refute
    nulls: list[str]  # those of NULLS that the head has

    def read(self, block: bytes, line: int, ends: int, last: bool, verbatim: bool) -> Chunk:
        """`block` starts at `line` and has `ends` line ends."""
        cut_short = bool(block) and not block.endswith(b"\n")
        frame = self._regular(block, ends + cut_short, verbatim)
        if frame is None:
            return self._irregular(block, line, last, cut_short)
        return Chunk(frame, np.arange(line, line + frame.height), self.mark, {}, find_asides(frame, {}, last))

    def read_numbers(self, path: Path, line: int) -> pl.DataFrame | None:
        """The file from `line` on at one go, if it has only numbers. Then each line is a row, unchecked."""
        if self.mark != "," and pl.String not in self.schema.values():
            settings: dict[str, Any] = {
                "schema": self.schema,
                "separator": self.separator,
                "skip_lines": line - 1,
            }
            with suppress(pl.exceptions.PolarsError, OSError):
                frame = pl.read_csv(
                    path,
                    has_header=False,
                    glob=False,
                    quote_char=None,
                    null_values=self.nulls or None,
                    **settings,
                )
                # A null at the end may be a short row, and between spaces one anywhere may be a shift.
                suspects = frame.get_columns()[0 if self.separator == " " else -1 :]
                return None if frame.is_empty() or any(c.has_nulls() for c in suspects) else frame
        return None

    def _regular(self, block: bytes, n_lines: int, verbatim: bool) -> pl.DataFrame | None:
        """The block as a frame, if each line is one whole row."""
        if self.separator == " ":
            block = _single_spaces(block)
        odd_quotes = b'"' in block and (
            decoding.count(block, '"') % 2 or (self.separator != " " and b' "' in block)
        )
        if not block or odd_quotes:
            return None
        frame = self._parsed(block, verbatim)
        if frame is None:
            return None
        texts = [column_of(frame, name) for name, dtype in frame.schema.items() if dtype == pl.String]
        if frame.height != n_lines:
            return None
        if frame.to_series(-1).has_nulls():  # Polars pads short rows, so count the separators
            quoted = sum(
                int(column.str.count_matches(self.separator, literal=True).sum()) for column in texts
            )
            empty = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
            if empty or decoding.count(block, self.separator) - quoted != n_lines * (frame.width - 1):
                return None
        return frame

    def _parsed(self, block: bytes, verbatim: bool) -> pl.DataFrame | None:
        """By the quickest settings that work. Each word for a missing value slows Polars down."""
        attempts: list[dict[str, Any]] = []
        if not verbatim and not (self.mark == "," and b"." in block):  # Polars would take 1.234 for a decimal
            typed = {"schema": self.schema, "decimal_comma": self.mark == ","}
            choices: list[Any] = [self.nulls or None, NULLS]
            if pl.String in self.schema.values():  # among words, NA may be a category
                numbers = {name: "NA" for name, dtype in self.schema.items() if dtype != pl.String}
                choices = (
                    [numbers or None, _SURE] if "NA" in self.nulls else [choices[0], numbers or None, _SURE]
                )
            attempts = [typed | {"null_values": nulls} for nulls in choices]
        text = {"schema": dict.fromkeys(self.schema, pl.String), "null_values": None if verbatim else _SURE}
        for settings in [*attempts, text]:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(block, has_header=False, separator=self.separator, **settings)
        return None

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
        asides = find_asides(frame, faults, last) | comments
        faults = {row: reason for row, reason in faults.items() if row not in asides}
        if cut_short and (fault := faults.get(len(rows) - 1)) and len(rows[-1]) < width:
            raise DataError(f"{self.name} looks truncated: it stops within line {ids[-1]}, which {fault}.")
        return Chunk(frame.select(pl.all().replace("", None)), ids, self.mark, faults, asides)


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
            faults[i] = f"has {len(row)} field{'s' * (len(row) > 1)} where the table has {width}"
    return faults, comments


def _single_spaces(block: bytes) -> bytes:
    """Columns aligned with spaces or tabs, with one space between fields and none round them."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[np.append(True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" ")))]
    return bytes(codes[np.append((codes[:-1] != ord(" ")) | (codes[1:] > ord(" ")), True)][1:-1])
