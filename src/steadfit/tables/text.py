"""Delimited text. Polars reads each block that is regular, and `csv` the blocks that are not."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from steadfit.errors import DataError
from steadfit.tables import decoding
from steadfit.tables.layout import HEAD_ROWS, Row, commonest, decimal_marks, find_asides, find_layout
from steadfit.tables.names import key, listing
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.source import Source
from steadfit.tables.spelling import is_missing, is_value
from steadfit.tables.table import Chunk, Piece, Table

HEAD_BYTES = 1 << 16
_SEPARATORS = "\t;|, "  # in order of preference
_NONE = "\x1f"  # stands for the separator of a single column
_NULLS = ["NA", "N/A", "n/a", "?", "null", "NULL"]  # the commonest, which need not slow a block down


def open_text(source: Source, hints: frozenset[str], options: Options) -> Table:
    lines = _head(source, options)
    stated = re.fullmatch('"?sep=(.)"?', lines[0].strip("\r\n")) if lines and lines[0].isascii() else None
    separator = options.separator or (stated[1] if stated and stated[1] != '"' else _sniff(lines, hints))
    records = list(_records(lines, separator))
    layout = find_layout([row for _, row in records], hints, options, source.name)
    starts = [options.skip + line + 1 for line, _ in records] + [options.skip + len(lines) + 1]

    marks = decimal_marks(layout.body)
    certain, assume_point = marks - {",?"}, separator != ";"
    mark = "".join(certain) if len(certain) == 1 else "." if assume_point and not marks else ""
    mark = options.decimal or mark
    columns = list(zip(*layout.body[:20], strict=True))[: len(layout.names)]
    schema = dict.fromkeys(layout.names, pl.String()) | {
        name: pl.Float64() if mark else pl.Int64()
        for name, cells in zip(layout.names, columns, strict=False)
        if all(cell in ("", *_NULLS) or re.fullmatch(f" *[-+0-9eE{mark}]*[0-9]", cell) for cell in cells)
        and any(cells)
        and not any(re.search("[0-9][-+]|^[eE]", cell) for cell in cells)
    }
    dialect = Dialect(source.name, separator, mark, schema)

    def pieces(names: Sequence[str] | None) -> Iterator[Piece]:
        with source.open() as stream:
            line, first = 1, starts[layout.start]
            for block, last in decoding.line_blocks(
                stream, source.name, options.encoding, decoding.BLOCK_BYTES
            ):
                block, line = _from_line(block, line, first)
                ends = decoding.count(block, "\n")
                yield partial(dialect.read, block, line, ends, last, names is None)
                line += ends

    notes = passed_over([(starts[row], what) for row, what in layout.above if row or not stated], "line")
    places = Places((source.name,), "line")
    return Table(
        layout.names, pieces, places, notes, layout.named, None, certain, assume_point, layout.row_numbers
    )


def passed_over(rows: list[tuple[int, str]], word: str) -> tuple[str, ...]:
    kinds = {what: [str(line) for line, kind in rows if kind == what] for _, what in rows}
    return tuple(f"Skipped {word}{'s' * (len(at) > 1)} {listing(at)}: {what}." for what, at in kinds.items())


def _head(source: Source, options: Options) -> list[str]:
    lines: list[bytes] = []
    line = 1
    with (
        source.open() as stream,
        closing(decoding.line_blocks(stream, source.name, options.encoding, HEAD_BYTES)) as blocks,
    ):
        for block, _ in blocks:
            if line == 1 and block.count(b"\0", 0, 1000) > min(len(block), 1000) / 4:
                raise DataError(
                    f"{source.name} is not a table. If it is UTF-16 text, give --encoding utf-16-le."
                )
            block, line = _from_line(block, line, options.skip + 1)
            lines += block.splitlines(keepends=True)[:HEAD_ROWS]
            if len(lines) >= HEAD_ROWS // 4:
                break
    return [line.decode() for line in lines[:HEAD_ROWS]]


def _from_line(block: bytes, line: int, first: int) -> tuple[bytes, int]:
    """What is left, from line `first` on, of a block that starts at `line`; and where that starts."""
    at = 0
    while line < first and at < len(block):
        at, line = block.find(b"\n", at) + 1 or len(block), line + 1
    return block[at:], line


def _sniff(lines: list[str], hints: frozenset[str]) -> str:
    """The separator that shows the wanted names, and rows of one width made of numbers and dates."""
    text = "".join(lines)

    def score(separator: str) -> tuple[bool, bool, float]:
        rows = [row for _, row in _records(lines, separator) if any(row)]
        lower = [row for row in rows if not row[0].startswith("#")][len(rows) // 4 :] or rows
        width = commonest([len(row) for row in lower] or [1])
        even = [row for row in lower if len(row) == width]
        named = any(
            len(row) >= width - 1 and len(row) > 1 and hints & set(map(key, row)) for row in rows[:40]
        )
        cells = [cell for row in even[-8:-2] or even for cell in row[:40]]
        values = sum(is_value(cell) or (bool(cell) and is_missing(cell)) for cell in cells) / max(
            len(cells), 1
        )
        regular = width > 1 and len(even) > 0.6 * len(lower)
        return named and (regular or separator != " "), regular, values * (0.7 if separator == " " else 1)

    present = [
        separator for separator in _SEPARATORS if separator in text or (separator == " " and "\t" in text)
    ]
    if len(hints) == 1 and key(lines[0].strip().strip('"') if lines else "") in hints:
        present = [separator for separator in present if score(separator)[0]]
    if len(present) == 1 and present != [" "]:
        return present[0]
    scores = {separator: score(separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default=_NONE)
    return best if best != _NONE and any(scores[best][:2]) else next((s for s in present if s != " "), _NONE)


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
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

    def read(self, block: bytes, line: int, ends: int, last: bool, verbatim: bool) -> Chunk:
        """`block` starts at `line` and has `ends` line ends."""
        cut_short = bool(block) and not block.endswith(b"\n")
        frame = self._regular(block, ends + cut_short, verbatim)
        if frame is None:
            return self._irregular(block, line, last, cut_short)
        return Chunk(frame, np.arange(line, line + frame.height), self.mark, {}, find_asides(frame, {}, last))

    def _regular(self, block: bytes, n_lines: int, verbatim: bool) -> pl.DataFrame | None:
        """The block as a frame, if each line is one whole row."""
        if self.separator == " ":
            block = _single_spaces(block)
        if not block or (b'"' in block and b' "' in block and self.separator != " "):
            return None
        read = partial(pl.read_csv, block, has_header=False, separator=self.separator)
        frame = None
        if not verbatim and not (self.mark == "," and b"." in block):  # Polars would take 1.234 for a decimal
            with suppress(pl.exceptions.PolarsError):
                frame = read(schema=self.schema, decimal_comma=self.mark == ",", null_values=_NULLS)
        if frame is None:
            try:
                frame = read(
                    schema=dict.fromkeys(self.schema, pl.String), null_values=None if verbatim else _NULLS
                )
            except pl.exceptions.PolarsError:
                return None
        texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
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

    def _irregular(self, block: bytes, line: int, last: bool, cut_short: bool) -> Chunk:
        width, lines = len(self.schema), [line.decode() for line in block.splitlines(keepends=True)]
        while width == 1 and last and lines and not lines[-1].strip():
            lines.pop()
        records = [
            (at, row)
            for at, row in _records(lines, self.separator)
            if width == 1 or len(row) > 1 or "".join(row).strip()
        ]
        filled_to_the_end = all(row[-1] or not any(row) for _, row in records if len(row) == width)
        faults, asides = {}, {}
        for i, (_, row) in enumerate(records):
            if row and row[0].startswith("#") and len(row) != width and not re.match("#[0-9A-Z]", row[0]):
                asides[i] = "is a comment"
            elif (
                row
                and len(row) != width
                and not (len(row) > width and filled_to_the_end and not any(row[width:]))
            ):
                faults[i] = f"has {len(row)} field{'s' * (len(row) > 1)} where the table has {width}"
        padded = ((row + [""] * width)[:width] if len(row) != width else row for _, row in records)
        columns = list(zip(*padded, strict=True)) or [()] * width
        frame = pl.DataFrame(
            dict(zip(self.schema, columns, strict=True)), dict.fromkeys(self.schema, pl.String)
        )
        asides = find_asides(frame, faults, last) | asides
        faults = {row: reason for row, reason in faults.items() if row not in asides}
        ids = np.array([line + at for at, _ in records], np.int64)
        if cut_short and len(records) - 1 in faults and len(records[-1][1]) < width:
            raise DataError(
                f"{self.name} looks truncated: it stops in the middle of line {ids[-1]}, which {faults[len(ids) - 1]}."
            )
        return Chunk(frame.select(pl.all().replace("", None)), ids, self.mark, faults, asides)


def _single_spaces(block: bytes) -> bytes:
    """Columns aligned with spaces or tabs, with one space between fields and none round them."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[np.append(True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" ")))]
    return codes[np.append((codes[:-1] != ord(" ")) | (codes[1:] > ord(" ")), True)][1:-1].tobytes()
