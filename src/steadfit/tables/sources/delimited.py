"""Opening delimited text: its head shows the separator, the header and the likely types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.tables.cells.spelling import is_missing
from steadfit.tables.cells.times import is_value
from steadfit.tables.names import Names, key
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.table import LazyChunk, Table, frame_table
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
    rows = [row for _, row in records]
    layout = find_layout(rows, hints, options, source.name, split)
    starts = [skipped + line + 1 for line, _ in records] + [skipped + len(lines) + 1]
    if separator == " " and layout.header is not None and layout.body and not options.header:
        heading, below = lines[records[layout.header][0]], lines[records[rows.index(layout.body[0])][0]]
        if heading.startswith("#") and not _stand_over(heading, below):
            if hints:
                raise DataError(
                    f"The words of the comment {quote(heading.strip())} at line {starts[layout.header]} "
                    "do not stand one over each column. Give --no-header, and choose the columns by position."
                )
            layout = find_layout(rows, hints, replace(options, header=False), source.name)

    marks = decimal_marks(layout.body[:12]) or decimal_marks(layout.body)
    mark = options.decimal or ("".join(marks) if len(marks) == 1 else "")
    nulls = sorted(set(NULLS).intersection(chain.from_iterable(layout.body)))
    schema, floors = _likely_types(layout, mark, options)
    dialect = Dialect(source.name, separator, mark, layout.heading, schema, nulls, floors)
    path = None if skipped or options.encoding or options.stream else _plain_path(source, lines, len(schema))

    def chunks(names: Sequence[str] | None) -> Iterator[LazyChunk]:
        first = starts[layout.start]
        if names and path and (whole := dialect.read_numbers(path, first)):
            written = cache(lambda: dialect.read_numbers(path, first, verbatim=True) or whole)
            yield from frame_table(whole.frame, first, mark, written).chunks(names)
            return
        with source.open() as stream:
            line, size = 1, decoding.BLOCK_BYTES * min(1 + len(schema) // 100, 8)  # each column costs a call
            for block, last in decoding.line_blocks(stream, source.name, options.encoding, size):
                block, line = _from_line(block, line, first)
                ends = decoding.count(block, "\n")
                yield partial(dialect.read, block, line, ends, last, names is None)
                line += ends

    notes = replace(layout, above=layout.above[bool(stated) :]).notes("line", starts)
    places, named = Places((source.name,), "line"), layout.header is not None
    return Table(layout.names, chunks, places, notes, named, None, marks, layout.row_numbers, separator)


def _stand_over(comment: str, row: str) -> bool:
    """Whether a comment has a word for each column, and where it is as wide as they are, in their places."""
    words, cells = (
        [match.span() for match in re.finditer(r'"[^"]*"|\S+', line.expandtabs())]
        for line in (comment.replace("#", " ", 1), row)
    )
    if len(words) != len(cells):
        return False
    over = [
        {j for j, (left, right) in enumerate(cells) if start < right and left < stop} for start, stop in words
    ]
    aligned = "  " in comment.strip() and words[-1][1] > cells[-1][0]
    return not aligned or all(k in columns or not columns for k, columns in enumerate(over))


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


def _likely_types(
    layout: Layout, mark: str, options: Options
) -> tuple[dict[str, pl.DataType], dict[str, int]]:
    """`Dialect.schema` and `floors`. Without a known decimal mark, only whole numbers are left to Polars."""
    plain = re.compile(f" *(?!0[0-9]+$)[-+]?[0-9{mark}]*[0-9]" + ("([eE][-+]?[0-9]+)?" if mark else ""))
    names = Names(layout.names)
    categories = {names.get(name) for name in names.split(options.categories)}
    schema: dict[str, pl.DataType] = dict.fromkeys(layout.names, pl.String())
    floors = {}
    sample = layout.body[: max(20, 2000 // len(layout.names))]
    for j, (name, cells) in enumerate(zip(layout.names, zip(*sample, strict=True), strict=False)):
        filled = set(cells) - {"", *NULLS}
        if filled and all(map(plain.fullmatch, filled)) and j not in categories:
            schema[name] = pl.Float64() if mark else pl.Int64()
            widths = set(map(len, map(str.strip, filled)))
            if len(widths) == 1 and 2 < min(widths) < 19 and "".join(filled).replace(" ", "").isdigit():
                floors[name] = 10 ** (min(widths) - 1)
    return schema, floors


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
                    f"{source.name} is in no format that Steadfit reads. "
                    "If it is UTF-16 text, give --encoding utf-16-le."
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
