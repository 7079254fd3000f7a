"""Opening delimited text: its head shows the separator, the header and the likely types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import polars as pl

from steadfit.core.errors import DataError
from steadfit.tables.cells.spelling import is_missing, is_value
from steadfit.tables.names import key, listing
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.sources.frames import frame_table
from steadfit.tables.table import Piece, Table
from steadfit.tables.text import decoding
from steadfit.tables.text.dialect import NULLS, Dialect, split_records
from steadfit.tables.text.layout import HEAD_ROWS, Layout, commonest, decimal_marks, find_layout

HEAD_BYTES = 1 << 16
AT_ONE_GO_BYTES = 300 << 20  # of text, or of the numbers in it
_SEPARATORS = "\t;|, "  # in order of preference
_PREAMBLE = re.compile(rb"(?:(?:#[# \t][^\n]*|#?\r?)\n){30,}+")
_NONE = "\x1f"  # stands for the separator of a single column


def open_text(source: Source, hints: frozenset[str], options: Options) -> Table:
    skipped, lines = _head(source, options)
    stated = re.fullmatch('"?sep=(.)"?', lines[0].strip("\r\n")) if lines and lines[0].isascii() else None
    separator = options.separator or (stated[1] if stated and stated[1] != '"' else _sniff(lines, hints))
    records = list(split_records(lines, separator))
    _check_unwrapped(lines, hints, source.name)
    split = separator == "," and not any(line.startswith('"') for line in lines[-1:])
    layout = find_layout([row for _, row in records], hints, options, source.name, split)
    starts = [skipped + line + 1 for line, _ in records] + [skipped + len(lines) + 1]

    marks = decimal_marks(layout.body)
    certain = marks - {",?"}
    assume_point = separator == "," or not (separator == ";" or options.comma_likely)
    mark = "".join(certain) if len(certain) == 1 else "." if assume_point and not marks else ""
    mark = options.decimal or mark
    schema = _likely_types(layout, mark)
    nulls = [word for word in NULLS if any(word in row for row in layout.body)]
    dialect = Dialect(source.name, separator, mark, schema, nulls)

    path = None if skipped or options.encoding else _plain_path(source, lines, len(schema))

    def pieces(names: Sequence[str] | None) -> Iterator[Piece]:
        first = starts[layout.start]
        if names and path and not options.stream and (frame := dialect.read_numbers(path, first)) is not None:
            yield from frame_table(frame, first, mark).pieces(names)
            return
        with source.open() as stream:
            line, size = 1, decoding.BLOCK_BYTES * min(1 + len(schema) // 100, 8)  # each column costs a call
            for block, last in decoding.line_blocks(stream, source.name, options.encoding, size):
                block, line = _from_line(block, line, first)
                ends = decoding.count(block, "\n")
                yield partial(dialect.read, block, line, ends, last, names is None)
                line += ends

    notes = passed_over([(starts[row], what) for row, what in layout.above if row or not stated], "line")
    places = Places((source.name,), "line")
    return Table(
        layout.names, pieces, places, notes, layout.named, None, certain, assume_point, layout.row_numbers
    )


def _check_unwrapped(lines: list[str], hints: frozenset[str], name: str) -> None:
    """A spreadsheet that opens a CSV as one column saves each line as one quoted field."""
    lines = [line.strip() for line in lines if line.strip()]
    if len(lines) > 1 and all(re.fullmatch('"([^"]|"")*"', line) for line in lines):
        for separator in "\t;|,":
            if all(separator in line for line in lines) and key(lines[0][1:-1]) not in hints:
                raise DataError(
                    f"Each line of {name} is wrapped in one pair of quotes, which makes it a single field. "
                    f"Remove those quotes, or split the column at {separator!r} in a spreadsheet and save it."
                )


def _likely_types(layout: Layout, mark: str) -> dict[str, pl.DataType]:
    """Without a known decimal mark, only whole numbers can be left to Polars."""
    plain = re.compile(f" *[-+]?[0-9{mark}]*[0-9]" + ("([eE][-+]?[0-9]+)?" if mark else ""))
    schema: dict[str, pl.DataType] = dict.fromkeys(layout.names, pl.String())
    for name, cells in zip(layout.names, zip(*layout.body[:20], strict=True), strict=False):
        if (filled := set(cells) - {"", *NULLS}) and all(map(plain.fullmatch, filled)):
            schema[name] = pl.Float64() if mark else pl.Int64()
    return schema


def passed_over(rows: list[tuple[int, str]], word: str) -> tuple[str, ...]:
    kinds = {what: [str(line) for line, kind in rows if kind == what] for _, what in rows}
    return tuple(f"Skipped {word}{'s' * (len(at) > 1)} {listing(at)}: {what}." for what, at in kinds.items())


def _head(source: Source, options: Options) -> tuple[int, list[str]]:
    """How many lines are skipped, as asked or as a long preamble of comments, and the first lines after."""
    lines: list[bytes] = []
    line, skipped = 1, options.skip
    with (
        source.open() as stream,
        closing(decoding.line_blocks(stream, source.name, options.encoding, HEAD_BYTES)) as blocks,
    ):
        for block, _ in blocks:
            if line == 1 and block.count(b"\0", 0, 1000) > min(len(block), 1000) / 4:
                raise DataError(
                    f"{source.name} is not a table. If it is UTF-16 text, give --encoding utf-16-le."
                )
            block, line = _from_line(block, line, skipped + 1)
            if not lines and (preamble := _PREAMBLE.match(block)):
                skipped += preamble[0].count(b"\n") - (
                    preamble.end() < len(block)
                )  # the last may be the header
                block, line = _from_line(block, line, skipped + 1)
            lines += block.splitlines(keepends=True)[:HEAD_ROWS]
            if len(lines) >= HEAD_ROWS // 4:
                break
    return skipped, [line.decode() for line in lines[:HEAD_ROWS]]


def _plain_path(source: Source, lines: list[str], width: int) -> Path | None:
    """The file's path, if it starts with just these lines, as UTF-8, and is small enough to hold."""
    if isinstance(source.content, bytes):
        return None
    head = "".join(lines).encode()
    with source.content.open("rb") as file:
        plain = file.read(len(head)) == head
    growth = max(8 * width * len(lines) / len(head), 1)
    return source.content if plain and growth * source.content.stat().st_size <= AT_ONE_GO_BYTES else None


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
        rows = [row for _, row in split_records(lines, separator) if any(row)]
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
