"""Opening delimited text: its head shows the separator, the header and the likely types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.tables.cells.spelling import EITHER_MARK, is_missing
from steadfit.tables.cells.times import is_value
from steadfit.tables.names import Names, key
from steadfit.tables.options import Options
from steadfit.tables.places import Places
from steadfit.tables.sources.files import Source
from steadfit.tables.table import LazyChunk, Table
from steadfit.tables.text import decoding
from steadfit.tables.text.dialect import NULLS, Dialect, Types
from steadfit.tables.text.layout import HEAD_ROWS, Layout, commonest, decimal_marks, find_layout
from steadfit.tables.text.records import split_records

HEAD_BYTES = 1 << 16
AT_ONE_GO_BYTES = 300 << 20  # of text, or of the numbers in it
_SEPARATORS = "\t;|, "  # in order of preference
_PREAMBLE = re.compile(rb"(?:(?:#[# \t][^\n]*|#?\r?)\n){30,}+")
# A spreadsheet that opens a CSV as one column saves each line as one quoted field.
_WRAPPED = re.compile(r'(?:"(?=.*[\t;|,])(?:[^"\n]|"")*+"\s*+){2,}+')
_NONE = "\x1f"  # stands for the separator of a single column


def open_text(source: Source, hints: frozenset[str], options: Options) -> Table:
    skipped, lines = _head(source, options)
    stated = re.fullmatch('"?sep=([\t -!#-~])"?[\r\n]*', "".join(lines[:1]))  # as Excel writes it
    separator = options.separator or (stated[1] if stated else _sniff(lines, hints, source.name))
    records = list(split_records(lines, separator))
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
    null = next(filter(set(chain.from_iterable(layout.body)).__contains__, NULLS), "")
    guesses = _guess_types(layout, mark, options)
    dialect = Dialect(source.name, separator, mark, layout.names, layout.heading, null, *guesses)
    path = None if skipped or options.encoding or options.stream else _plain_path(source, lines, layout)

    def chunks(names: Sequence[str] | None) -> Iterator[LazyChunk]:
        if names and path and (whole := dialect.read_whole(path, starts[layout.start])):
            yield from whole
            return
        line = 1
        size = decoding.BLOCK_BYTES * min(1 + len(layout.names) // 100, 8)  # each column costs a call
        with source.open() as stream:
            for block, last in decoding.line_blocks(stream, source.name, options.encoding, size):
                block, line = _from_line(block, line, starts[layout.start])
                ends = decoding.count(block, "\n")
                yield partial(dialect.read, block, line, ends, last, names is None)
                line += ends

    notes = replace(layout, above=layout.above[bool(stated) :]).notes("line", starts)
    places, named = Places((source.name,), "line"), layout.header is not None
    return Table(layout.names, chunks, places, notes, named, None, marks, layout.row_numbers, separator)


def _stand_over(comment: str, row: str) -> bool:
    """Whether a comment has a word for each column, and where it is as wide as they are, in their places."""
    lines = comment.replace("#", " ", 1).expandtabs(), row.expandtabs()
    words, cells = ([match.span() for match in re.finditer(r'"[^"]*"|\S+', line)] for line in lines)
    if len(words) != len(cells):
        return False
    over = ({j for j, (left, right) in enumerate(cells) if a < right and left < b} for a, b in words)
    aligned = "  " in comment.strip() and words[-1][1] > cells[-1][0]
    return not aligned or all(k in columns or not columns for k, columns in enumerate(over))


def _guess_types(layout: Layout, mark: str, options: Options) -> tuple[Types, list[str], dict[str, int]]:
    """`Dialect.types`, `doubtful` and `floors`. The patterns expect a space after each cell."""
    whole, either = "(?!0[0-9]+ )[-+]?[0-9]++", EITHER_MARK.replace(".", mark or ".")
    decimal = f"(?!0[0-9]+ )[-+]?[0-9{mark}]++(?:[eE][-+]?[0-9]+)?"
    names = Names(layout.names)
    categories = {names.get(name) for name in names.split(options.categories)}
    types: Types = {}
    doubtful, floors = [], {}
    sample = layout.body[: max(20, 2000 // len(layout.names))]
    for j, (name, cells) in enumerate(zip(layout.names, zip(*sample, strict=True), strict=False)):
        filled = set(map(str.strip, cells)) - {"", *NULLS}
        text = " ".join(filled) + " "
        if j in categories or text.count(" ") > len(filled):
            continue
        if re.fullmatch(f"(?:{whole} )+", text):
            types[name] = pl.Int64
            if len(widths := set(map(len, filled))) == 1 and min(widths) > 2 and "".join(filled).isdigit():
                floors[name] = 10 ** min(min(widths) - 1, 18)
        elif re.fullmatch(f"(?:{either} )+", text):
            types[name] = pl.Float64
            doubtful.append(name)
        elif re.fullmatch(f"(?:(?:{either}|{whole}) )+", text):
            continue  # 995 and 1.000
        elif mark and re.fullmatch(f"(?:{decimal} )+", text):
            types[name] = pl.Float64
    return types, doubtful, floors


def _head(source: Source, options: Options) -> tuple[int, list[str]]:
    """How many lines are skipped, as asked or as a long preamble of comments, and the first lines after."""
    lines: list[bytes] = []
    line, skipped = 1, options.skip
    with source.open() as stream:
        for block, _ in decoding.line_blocks(stream, source.name, options.encoding, HEAD_BYTES):
            block, line = _from_line(block, line, skipped + 1)
            if not lines and (preamble := _PREAMBLE.match(block)):
                ends_here = preamble.end() < len(block)  # then its last line may be the header
                skipped += preamble[0].count(b"\n") - ends_here
                block, line = _from_line(block, line, skipped + 1)
            lines += block.splitlines(keepends=True)[:HEAD_ROWS]
            if len(lines) >= HEAD_ROWS // 4:
                break
    return skipped, [line.decode() for line in lines[:HEAD_ROWS]]


def _plain_path(source: Source, lines: list[str], layout: Layout) -> Path | None:
    """The file's path, if it starts with just these lines, as UTF-8, and is small enough to hold."""
    if isinstance(source.content, bytes):
        return None
    head = "".join(lines).encode()
    with source.content.open("rb") as file:
        plain = file.read(len(head)) == head
    growth = max(8 * len(layout.names) * len(lines) / len(head), 1)
    return source.content if plain and growth * source.content.stat().st_size <= AT_ONE_GO_BYTES else None


def _from_line(block: bytes, line: int, first: int) -> tuple[bytes, int]:
    """What is left, from line `first` on, of a block that starts at `line`; and where that starts."""
    at = 0
    while line < first and at < len(block):
        at, line = block.find(b"\n", at) + 1 or len(block), line + 1
    return block[at:], line


def _sniff(lines: list[str], hints: frozenset[str], name: str) -> str:
    """The separator that shows the wanted names, and rows of one width made of numbers and dates."""

    def score(separator: str) -> tuple[bool, bool, bool, float]:
        rows = [row for _, row in split_records(lines, separator) if any(row)]
        lower = [row for row in rows if not row[0].startswith("#")][len(rows) // 4 :] or rows
        width = commonest([len(row) for row in lower] or [1])
        even = [row for row in lower if len(row) == width]
        headers = [len(row) for row in rows[:40] if hints & set(map(key, row))]
        named = max(headers, default=0) >= max(width - 1, 2)
        cells = [cell for row in even[-8:-2] or even for cell in row[:40]] or [""]
        values = sum(is_value(cell) or (bool(cell) and is_missing(cell)) for cell in cells) / len(cells)
        regular = width > 1 and len(even) > 0.6 * len(lower)
        named = named and (regular or separator != " ")
        return named, regular, named and width in headers, values * (0.7 if separator == " " else 1)

    text = "".join(lines).replace("\t", "\t ")  # tabs may align columns as spaces do
    present = [separator for separator in _SEPARATORS if separator in text]
    if len(hints) == 1 and key("".join(lines[:1]).strip().strip('"')) in hints:  # perhaps the only column
        present = [separator for separator in present if score(separator)[0]]
    elif _WRAPPED.fullmatch(text):
        raise DataError(
            f"Each line of {name} is wrapped in one pair of quotes, which makes it a single field. "
            "Remove those quotes, or split the column in a spreadsheet and save it."
        )
    plausible = [s for s in present if s != " "]
    if len(plausible) == 1:  # which needs no scoring if it has no rival, or plainly parts a header
        heads = "".join(lines[:1]).split(plausible[0])
        if present == plausible or (plausible != ["\t"] and len(heads) > 1 and hints & set(map(key, heads))):
            return plausible[0]
    scores = {separator: score(separator) for separator in present}
    best = max(scores, key=scores.__getitem__, default=_NONE)
    return best if best != _NONE and any(scores[best][:2]) else next(iter(plausible), _NONE)
