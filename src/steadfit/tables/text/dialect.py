"""Parsing delimited text. Polars reads the records that are regular, and `csv` those that are not."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, compress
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
from steadfit.tables.text.records import full_records, single_spaces, split_records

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
        n_lines = ends + (bool(block) and not block.endswith(b"\n"))
        text, types = single_spaces(block) if self.separator == " " else block, {} if verbatim else self.types
        faults: dict[int, str] = {}
        comments: dict[int, str] = {}
        if (frame := self._regular(text, n_lines, types)) is None:
            frame, ids, rows, empty = self._irregular(text, line, last, types)
            faults, comments = _misfits(rows, frame)
        else:
            ids, rows, empty = np.arange(line, line + n_lines), {}, []
        skipped = find_non_data(frame, self.header, faults, last) | comments
        faults = {row: reason for row, reason in faults.items() if row not in skipped}
        if n_lines > ends and (fault := faults.get(end := len(ids) - 1)) and len(rows[end]) < frame.width:
            raise DataError(f"{self.file} looks truncated: it stops within line {ids[end]}, which {fault}.")
        written = partial(self.read, block, line, ends, last, True)
        return Chunk(frame, ids, self._marks, faults, skipped, written, empty)

    def read_whole(self, path: Path, line: int) -> list[LazyChunk]:
        """The file from `line` on at one go, a quarter quicker than by blocks, if all is plain numbers."""
        if self.mark != "." or len(self.types) < len(self.names) or self.doubtful:
            return []
        parse = partial(self._parse, path, skip_lines=line - 1, glob=False, quote_char=None)
        frame = parse(self.types, self.null)
        # A null at the end may be a short row, and between spaces one anywhere may be a shift.
        first_suspect = 0 if self.separator == " " else -1
        if frame is None or any(frame.null_count().row(0)[first_suspect:]) or self._unsure(frame, b""):
            return []
        ids = np.arange(line, line + frame.height)
        written = cache(lambda: Chunk(frame if (text := parse({})) is None else text, ids))
        parts = (slice(start, start + size) for start, size in spans(*frame.shape, share=4))
        return [partial(Chunk, frame[rows], ids[rows], self._marks, {}, {}, written) for rows in parts]

    @once
    def _marks(self) -> dict[str, str]:
        return dict.fromkeys(self.names, self.mark) | dict.fromkeys(self.doubtful, f"{self.mark or '.'}?")

    def _regular(self, block: bytes, n_lines: int, types: Types) -> pl.DataFrame | None:
        """The block as a frame, if each line is plainly one full row."""
        has_quotes = b'"' in block
        if not block or (
            has_quotes and (count(block, '"') % 2 or (self.separator != " " and b' "' in block))
        ):
            return None
        if (frame := self._frame(block, types)) is None or frame.height != n_lines:
            return None
        if frame.to_series(-1).has_nulls():  # Polars pads short rows
            n_separators = count(block, self.separator)
            if has_quotes or frame.width == 1 or n_separators != n_lines * (frame.width - 1):
                return None
        return frame

    def _irregular(
        self, block: bytes, line: int, last: bool, types: Types
    ) -> tuple[pl.DataFrame, Ints, dict[int, Row], list[int]]:
        """The rows, their lines, the cells of those that `csv` split, and the lines that are empty."""
        width, lines = len(self.names), block.splitlines(keepends=True)
        is_full, starts = (mask[: len(lines)] for mask in full_records(block, self.separator, width))
        while last and lines and not lines[-1].strip():
            is_full[len(lines) - 1] = False
            lines.pop()
        is_full &= width > 1  # between the values of a single column, an empty line is a row
        odd: dict[int, Row] = {}
        for start, stop in np.flatnonzero(np.diff(~is_full, prepend=False, append=False)).reshape(-1, 2):
            records = split_records([each.decode() for each in lines[start:stop]], self.separator)
            odd |= {line + int(start) + at: row for at, row in records}
        empty = [at for at, row in odd.items() if width > 1 >= len(row) and not "".join(row).strip()]
        for at in empty:
            del odd[at]

        ids = line + np.flatnonzero(is_full & starts)
        frame = (
            self._frame(b"".join(compress(lines, is_full.tolist())), {} if odd else types)
            if len(ids)
            else None
        )
        if odd or frame is None:
            padded = (row if len(row) == width else (row + [""] * width)[:width] for row in odd.values())
            columns = list(zip(*padded, strict=True)) or [()] * width
            split = pl.DataFrame(columns, dict.fromkeys(self.names, pl.String), orient="col")
            split, ids = split.select(pl.all().replace("", None)), np.append(ids, np.fromiter(odd, np.int64))
            frame = split if frame is None else pl.concat([frame, split])[ids.argsort()]
            ids.sort()
        return frame, ids, dict(zip(ids.searchsorted(list(odd)).tolist(), odd.values(), strict=True)), empty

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
