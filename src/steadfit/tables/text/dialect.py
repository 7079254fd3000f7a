"""Parsing delimited text. Polars reads the records that are regular, and `csv` those that are not."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from steadfit.core.arrays import Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.wording import counted
from steadfit.tables.table import Chunk, LazyChunk, spans
from steadfit.tables.text.decoding import count
from steadfit.tables.text.layout import Row
from steadfit.tables.text.non_data import find_non_data
from steadfit.tables.text.records import full_records, single_spaces, sort_lines

NULLS = ["NA", "N/A", "n/a", "?", "null", "NULL"]  # the commonest words for a missing value

Types = dict[str, Any]  # of the columns that Polars is to parse. The others stay text


@dataclass(frozen=True)
class Dialect:
    """How one file is written, as its head shows. Any block may refute the guesses about its columns.

    Parsing loses how a number was written, so it is left to Polars only where that cannot matter.
    """

    file: str
    separator: str
    mark: str
    names: tuple[str, ...]
    header: Row
    null: str  # the word for a missing value among numbers, if any
    types: Types  # whole numbers are parsed as such, so that 1.000 after 995 fails
    doubtful: list[str]  # the columns that have only numbers such as 1.234
    floors: dict[str, int]  # of whole numbers that all have one width

    def read(self, block: bytes, line: int, ends: int, last: bool, verbatim: bool) -> Chunk:
        """`block` starts at `line` and has `ends` line ends."""
        cut_short = bool(block) and not block.endswith(b"\n")
        text = single_spaces(block) if self.separator == " " else block
        types = {} if verbatim else self.types
        if regular := self._regular(text, ends + cut_short, types):
            frame, starts = regular
            chunk = Chunk(frame, line + starts, skipped=find_non_data(frame, self.header, {}, last))
        else:
            chunk = self._irregular(text, line, last, cut_short, types)
        return replace(chunk, marks=self._marks, written=partial(self.read, block, line, ends, last, True))

    def read_whole(self, path: Path, line: int) -> list[LazyChunk]:
        """The file from `line` on at one go, a quarter quicker than by blocks, if all is plain numbers."""
        if self.mark != "." or len(self.types) < len(self.names):
            return []
        parse = partial(self._parse, path, skip_lines=line - 1, glob=False, quote_char=None)
        frame = parse(self.types, self.null)
        # A null at the end may be a short row, and between spaces one anywhere may be a shift.
        first_suspect = 0 if self.separator == " " else -1
        if frame is None or any(frame.null_count().row(0)[first_suspect:]):
            return []
        if self._unsure(frame, path.read_bytes().split(b"\n", line - 1)[-1] if self.doubtful else b""):
            return []
        ids = np.arange(line, line + frame.height)
        written = cache(lambda: Chunk(frame if (text := parse({})) is None else text, ids))
        parts = (slice(start, start + size) for start, size in spans(*frame.shape, share=4))
        return [partial(Chunk, frame[rows], ids[rows], self._marks, {}, {}, written) for rows in parts]

    @once
    def _marks(self) -> dict[str, str]:
        return dict.fromkeys(self.names, self.mark) | dict.fromkeys(self.doubtful, f"{self.mark or '.'}?")

    def _regular(self, block: bytes, n_lines: int, types: Types) -> tuple[pl.DataFrame, Ints] | None:
        """The block as a frame and the line on which each row starts, if all are plainly full rows."""
        odd_quotes = b'"' in block and (count(block, '"') % 2 or (self.separator != " " and b' "' in block))
        if not block or odd_quotes or (frame := self._frame(block, types)) is None:
            return None
        if frame.height != n_lines:  # some cells may hold several lines
            is_full, is_start = full_records(block, self.separator, frame.width)
            is_plain = frame.width > 1 and is_full.all() and is_start.sum() == frame.height
            return (frame, np.flatnonzero(is_start)) if is_plain else None
        if frame.to_series(-1).has_nulls():  # Polars pads short rows, so count the separators
            texts = (column.alias("").str for column in frame if column.dtype == pl.String)
            quoted = sum(text.count_matches(self.separator, literal=True).sum() for text in texts)
            if frame.width == 1 or count(block, self.separator) - quoted != n_lines * (frame.width - 1):
                return None
        return frame, np.arange(n_lines)

    def _irregular(self, block: bytes, line: int, last: bool, cut_short: bool, types: Types) -> Chunk:
        """Beside rows that `csv` has split, all the columns stay text."""
        width, lines = len(self.names), block.splitlines(keepends=True)
        while last and lines and not lines[-1].strip():
            lines.pop()
        full, starts, odd, empty = sort_lines(lines, self.separator, width)
        padded = (row if len(row) == width else (row + [""] * width)[:width] for row in odd.values())
        columns = list(zip(*padded, strict=True)) or [()] * width
        frame = pl.DataFrame(columns, dict.fromkeys(self.names, pl.String), orient="col")
        frame, at = frame.select(pl.all().replace("", None)), np.append(starts, np.fromiter(odd, np.int64))
        if full and (parsed := self._frame(full, {} if odd else types)) is not None:
            frame = pl.concat([parsed, frame])[at.argsort()] if odd else parsed
        at.sort()
        rows = dict(zip(at.searchsorted(list(odd)).tolist(), odd.values(), strict=True))

        faults, comments = _misfits(rows, frame)
        skipped = find_non_data(frame, self.header, faults, last) | comments
        faults = {row: reason for row, reason in faults.items() if row not in skipped}
        if cut_short and (fault := faults.get(len(at) - 1)) and len(rows[len(at) - 1]) < width:
            raise DataError(
                f"{self.file} looks truncated: it stops within line {line + at[-1]}, which {fault}."
            )
        return Chunk(frame, line + at, faults=faults, skipped=skipped, empty_lines=[line + k for k in empty])

    def _frame(self, block: bytes, types: Types) -> pl.DataFrame | None:
        """With as many of the `types` as the block bears out."""
        if self.mark == "," and b"." in block:  # Polars would take a point for a decimal mark too
            types = {name: kind for name, kind in types.items() if kind == pl.Int64}
        # Each word for a missing value slows Polars down, so others are sought only after a failure.
        others = (word for word in NULLS if types and word != self.null and word.encode() in block)
        for null in chain([self.null], others):
            if (frame := self._parse(block, types, null)) is not None:
                unsure = self._unsure(frame, block)
                break
        else:
            if not types or (frame := self._parse(block, types, ignore_errors=True)) is None:
                return None
            unsure = [name for name in types if frame[name].has_nulls()] or list(types)
        return self._frame(block, {name: types[name] for name in types.keys() - unsure}) if unsure else frame

    def _unsure(self, frame: pl.DataFrame, block: bytes) -> list[str]:
        """The parsed columns that may hide 02871 after 90210, 995 after 1.000, or an empty row."""
        parsed = {column.name: column for column in frame.iter_columns() if column.dtype != pl.String}
        if (
            all(frame.null_count().row(0))
            and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
        ):
            return list(parsed)
        unsure = [name for name in parsed.keys() & self.floors if (parsed[name] < self.floors[name]).any()]
        if doubtful := parsed.keys() & self.doubtful:
            n_marked = sum(column.count() for column in parsed.values() if column.dtype == pl.Float64)
            unsure += doubtful if count(block, self.mark or ".") != n_marked else ()
        return unsure

    def _parse(self, text: Any, types: Types, null: str = "", **more: Any) -> pl.DataFrame | None:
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


def _misfits(rows: dict[int, Row], frame: pl.DataFrame) -> tuple[dict[int, str], dict[int, str]]:
    """The ragged rows, and the comments. Spare separators at the end pass unless they could hide a shift."""
    width = frame.width
    ragged = {i: row for i, row in rows.items() if len(row) not in (0, width)}
    open_ended = (i for i in frame.to_series(-1).is_null().arg_true() if i not in ragged)
    is_full = bool(ragged) and not any(any(frame.row(i)) for i in open_ended)
    faults, comments = {}, {}
    for i, row in ragged.items():
        if len(row) > width and is_full and not any(row[width:]):
            continue
        if re.match("#(?![0-9A-Z])", row[0]):
            comments[i] = "is a comment"
        else:
            faults[i] = f"has {counted(len(row), 'field')} where the table has {width}"
    return faults, comments
