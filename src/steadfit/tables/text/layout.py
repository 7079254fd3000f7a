"""Finding the table on a page: its header among titles, comments and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import multimode

from steadfit.core.errors import DataError
from steadfit.core.wording import listing, plural
from steadfit.tables.cells.spelling import is_missing, marks_of
from steadfit.tables.cells.times import is_value
from steadfit.tables.names import column_names, key, tidy
from steadfit.tables.options import Options
from steadfit.tables.table import check_width

HEAD_ROWS = 120
DEEPEST = 30  # rows that a header may lie below the first that spans the table

Row = list[str]

_BARE_NUMBERS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?(?:\||$))++")
_YEAR = re.compile("(19|20)[0-9]{2}")
_UNIT = re.compile(
    r"[(\[].*|.*[%°/^²³$€£].*|[kcmµn]?[gmlswvaj]|c?m[23]|k?(pa|wh|hz|cal)|mpa|in|ft|lbs?|oz|mi|[dhtk]|min|mph|ppm"
    r"|usd|eur|gbp|(year|yr|month|day|hour|minute|second|met(er|re)|inche|pound|dollar|euro|unit|point)s?"
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    header: int | None  # its place among the rows of the head
    heading: Row  # as it is written; empty without a header
    start: int  # the first row of data
    above: tuple[tuple[int, str], ...]  # the rows before it that were passed over, and what they are
    row_numbers: bool
    body: list[Row]  # the head's rows of data

    def notes(self, word: str, numbers: Sequence[int]) -> tuple[str, ...]:
        """`numbers` are what the user calls the rows of the head."""
        kinds = {what: [str(numbers[i]) for i, kind in self.above if kind == what] for _, what in self.above}
        return tuple(f"Skipped {plural(len(at), word)} {listing(at)}: {what}." for what, at in kinds.items())


def find_layout(
    rows: list[Row], hints: frozenset[str], options: Options, name: str, split: bool = False
) -> Layout:
    """`hints` are the keys of names that the user expects in the header.

    `split` says that rows wider than the header may be numbers split at their commas.
    """
    if not any(map(_filled, rows)):
        raise DataError(f"{name} is empty.")
    head = _Head(rows, name)
    header = None if options.header is False else head.header(hints, bool(options.header))
    start = head.first if header is None else header + 1
    above = [(i, "above the table") for i in head.used if i < (start if header is None else header)]
    if header is not None:
        for i in takewhile(head.is_units, [i for i in head.used[:-1] if i >= start][:2]):
            above.append((i, "units, or other words in place of numbers"))
            start = i + 1
    body = [rows[i] for i in head.plain if i >= start and len(rows[i]) == head.width]
    body = [row for row in body if header is None or row != rows[header]]
    cells = [""] * head.width if header is None else _fitted(_uncommented(rows[header]), body, split)
    check_width(len(cells), name)
    numbered = header is not None and tidy(cells[0]) in ("", "Unnamed: 0") and _labels_rows(body)
    heading = [] if header is None else cells
    return Layout(column_names(cells), header, heading, start, tuple(above), numbered, body)


class _Head:
    """The first rows of a page. The lower half shows the table's width, and which columns hold values."""

    def __init__(self, rows: list[Row], name: str) -> None:
        self.rows = rows
        self.used = [i for i, row in enumerate(rows) if "".join(row).strip()]
        self.plain = [i for i in self.used if not rows[i][0].startswith(("#", "```"))] or self.used
        lower = [rows[i] for i in self.plain[len(self.plain) // 2 :]]
        self.width = commonest([len(row) for row in lower])
        check_width(self.width, name)
        columns = list(zip(*[row for row in lower if len(row) == self.width][-12:], strict=True))
        self.valued = [j for j, cells in enumerate(columns) if _mostly_values(cells)]
        self.spread = sum(bool(_filled(cells)) for cells in columns)
        self.first = next((i for i in self.plain if self.spans(i)), self.plain[0])

    def under_values(self, i: int) -> Row:
        row = self.rows[i]
        return [row[j] for j in self.valued if j < len(row) and not is_missing(row[j])]

    def spans(self, i: int) -> bool:
        """Whether a row is as wide as the table, which a title is not."""
        row = self.rows[i]
        full = len(row) >= self.width - 1 and 2 * _filled(row) > self.spread
        return full or (len(row) == self.width and any(map(is_value, self.under_values(i))))

    def is_data(self, i: int) -> bool:
        cells = self.under_values(i)
        return _mostly_values(cells) if cells else len(self.rows[i]) == self.width and bool(self.valued)

    def is_units(self, i: int) -> bool:
        """Whether a row just below the header has units or other words in place of numbers."""
        below = [self.rows[k] for k in self.used if k > i and len(self.rows[k]) == len(self.rows[i])]
        labels = [(j, c) for j, c in enumerate(self.rows[i]) if j not in self.valued and not is_missing(c)]
        if any(row[j] == cell for j, cell in labels for row in below):
            return False
        cells = self.under_values(i)
        words = [cell for cell in cells if cell.strip() != "1"]  # the unit of a pure number
        wordy = 2 * len(words) > len(cells) and not any(is_value(word) or word[0] in "#<>" for word in words)
        if len(words) == 1 and (labels or self.width == 1):  # one word may well be a slip in a row of data
            wordy = wordy and bool(_UNIT.fullmatch(key(words[0])))
        return wordy

    def counts_columns(self) -> bool:
        """Whether the first row names columns by position from 0, or by successive years."""
        if self.rows[self.first] == [str(j) for j in range(self.width)]:
            return True
        cells, below = self.under_values(self.first), self.under_values(self.used[-1])
        if len(cells) < 2 or not all(map(_YEAR.fullmatch, cells)) or any(map(_YEAR.fullmatch, below)):
            return False
        return all(int(b) - int(a) == 1 for a, b in pairwise(cells))

    def header(self, hints: frozenset[str], certain: bool) -> int | None:
        """The last row above the data with a wanted name, or else the table's first row if it is text."""
        near = [i for i in self.used if i <= self.first + DEEPEST]
        steady = (i for k, i in enumerate(near) if all(map(self.is_data, near[k : k + 3])))
        data = next((i for i in steady if i >= self.first), near[-1])
        top = [i for i in near if i <= data and (self.spans(i) or _filled(self.rows[i]) > 1)]
        named = [i for i in top if hints & set(map(key, _uncommented(self.rows[i])))]
        text = [i for i in top if not self.is_data(i)]
        if headings := [i for i in named if i in text and self.spans(i) and not _mostly_values(self.rows[i])]:
            return next(i for i in headings if self.rows[i] == self.rows[headings[-1]])  # not a repeat of it
        if named and named[0] <= self.first:
            return named[0]
        if after_gap := [i for i in text if i > self.first and i - 1 not in self.used and self.spans(i)]:
            return after_gap[-1]
        if certain or self.first in text or self.counts_columns():
            return self.first
        earlier = [i for i in top if i < self.first]
        fitting = [i for i in earlier if len(_uncommented(self.rows[i])) == self.width and self.spans(i)]
        return fitting[-1] if fitting else None


def commonest(values: Sequence[int]) -> int:
    return max(multimode(values))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _mostly_values(cells: Sequence[str]) -> bool:
    if _BARE_NUMBERS.fullmatch("|".join(cells)):  # as most are
        return True
    cells = [cell for cell in cells[:: len(cells) // 50 + 1] if not is_missing(cell)]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _uncommented(row: Row) -> Row:
    """A header as NumPy writes it, after `# `."""
    if row[0].startswith("# ") and not row[0].startswith("# of"):
        return [row[0][2:], *row[1:]]
    return row


def _fitted(header: Row, body: list[Row], split: bool) -> Row:
    """The header, made as wide as the rows if it only lacks blanks or a name for R's row labels."""
    if not body or len(header) == len(body[0]):
        return header
    width = len(body[0])
    if not any(_filled(row[min(width, len(header)) :]) for row in [header, *body]):
        return (header + [""] * width)[:width]
    if header[0] == "#" and len(header) == width + 1:
        return header[1:]
    labelled = len(header) == width - 1 and _labels_rows(body, words=True)
    thousands = any(all(re.match(r"\d{3}(\.|$)", row[j]) for row in body) for j in range(1, width))
    split = split and is_value(body[0][0]) and (thousands or "." not in decimal_marks(body))
    return ["", *header] if labelled and not split else header


def _labels_rows(body: list[Row], words: bool = False) -> bool:
    labels = [row[0].strip() for row in body]
    numbered = all(re.fullmatch("[0-9]{1,18}", label) for label in labels)
    return 0 < len(set(labels)) == len(labels) and (numbered or (words and not _mostly_values(labels)))


def decimal_marks(body: list[Row]) -> frozenset[str]:
    """The marks that the columns of numbers show for certain."""
    marks: set[str] = set()
    for column in zip(*body[: 1 + 1000 // len(body[0])] if body else [], strict=True):
        if not re.search("[.,]", "".join(column)):
            continue
        found = [marks_of(cell) for cell in set(column) if not is_missing(cell)]
        if 2 * sum(map(bool, found)) > len(found):
            certain = [fits for fits in found if len(fits) == 1]
            marks.update(multimode(certain))
    return frozenset(marks)
