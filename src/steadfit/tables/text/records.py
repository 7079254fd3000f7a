"""Where the records of delimited text lie: by `csv` for any lines, and by NumPy for well-formed ones."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from steadfit.core.arrays import Ints, Mask
from steadfit.tables.cells.spelling import DITTO
from steadfit.tables.cells.times import is_value
from steadfit.tables.text.layout import Row, commonest

_QUOTE, _END = b'"\n'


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


def sort_lines(
    lines: list[bytes], separator: str, width: int
) -> tuple[bytes, Ints, dict[int, Row], list[int]]:
    """The text of the full records and the lines they start on; the other records by line; and empty lines.

    Between the values of a single column, an empty line is a record.
    """
    is_full, is_start = full_records(b"".join(lines), separator, width)
    is_full &= width > 1
    odd: dict[int, Row] = {}
    edges = np.flatnonzero(np.diff(~is_full, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        records = split_records([line.decode() for line in lines[start:stop]], separator)
        odd |= {start + at: row for at, row in records}
    empty = {at: row for at, row in odd.items() if width > 1 >= len(row) and not "".join(row).strip()}
    odd = {at: row for at, row in odd.items() if at not in empty}
    return b"".join(compress(lines, is_full.tolist())), np.flatnonzero(is_full & is_start), odd, list(empty)


def full_records(block: bytes, separator: str, width: int) -> tuple[Mask, Mask]:
    """Which lines belong to a record of `width` well-quoted fields, and which lines start any record.

    A stray quote leaves in doubt what is inside quotes, and then no line counts as full.
    """
    codes = np.frombuffer(block.removesuffix(b"\n") + b"\n", np.uint8)
    at = np.flatnonzero((codes == ord(separator)) | (codes == _END) | (codes == _QUOTE))
    is_end, is_quote = codes[at] == _END, codes[at] == _QUOTE
    is_separator, is_quoted = ~(is_end | is_quote), np.logical_xor.accumulate(is_quote)
    starts = np.append(True, ~is_quoted[is_end][:-1])
    quotes = at[is_quote]
    outside = codes[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
    if is_quoted[-1] or not np.isin(outside, [ord(separator), *b'"\r\n']).all():
        return np.zeros(len(starts), bool), starts

    record, line_starts = starts.cumsum() - 1, np.append(0, np.flatnonzero(is_end)[:-1] + 1)
    in_line = partial(np.add.reduceat, indices=line_starts, dtype=np.int32)
    n_fields = np.bincount(record, in_line(is_separator & ~is_quoted)) + 1
    n_like_rows = np.bincount(record, in_line(is_separator) == width - 1)  # two stray quotes may join rows
    return ((n_fields == width) & (n_like_rows < 2))[record], starts


def single_spaces(block: bytes) -> bytes:
    """Columns aligned with spaces or tabs, with one space between fields and none round them."""
    codes = np.frombuffer(b"\n" + block.replace(b"\t", b" ") + b"\n", np.uint8)
    codes = codes[np.append(True, (codes[1:] != ord(" ")) | (codes[:-1] > ord(" ")))]
    return bytes(codes[np.append((codes[:-1] != ord(" ")) | (codes[1:] > ord(" ")), True)][1:-1])
