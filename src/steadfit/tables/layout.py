"""Finding the table on a page: its header among titles and units, and the totals and notes below it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from steadfit.errors import DataError
from steadfit.tables.names import column_names, key, tidy
from steadfit.tables.options import Options
from steadfit.tables.spelling import is_missing, is_value, marks_of
from steadfit.tables.table import check_width

HEAD_ROWS = 120
FOOT_ROWS = 10
EMPTY = "is empty"

_TOTAL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|suma|somme|summe|gesamt(summe)?|insgesamt|average|avg|mean|"
    r"mittelwert|moyenne|median)( ?[:(].*| all\b.*| g[eé]n[eé]ral)?"
)
Row = list[str]


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    named: bool
    start: int  # the first row of data, among the rows of the head
    above: tuple[tuple[int, str], ...]  # the rows before it that were passed over, and what they are
    row_numbers: bool
    body: list[Row]  # the head's rows of data


def find_layout(rows: list[Row], hints: frozenset[str], options: Options, name: str) -> Layout:
    """`hints` are the keys of names that the user expects in the header."""
    used = [i for i, row in enumerate(rows) if _filled(row)]
    if not used:
        raise DataError(f"{name} is empty.")
    plain = [i for i in used if not rows[i][0].startswith(("#", "```"))] or used
    width = commonest([len(rows[i]) for i in plain[len(plain) // 2 :]])
    check_width(width, name)
    lower = [rows[i] for i in plain[len(plain) // 2 :] if len(rows[i]) == width][-12:]
    valued = [j for j in range(width) if _mostly_values([row[j] for row in lower])]
    spread = sum(any(row[j].strip() for row in lower) for j in range(width))

    def is_data(row: Row) -> bool:
        cells = [row[j] for j in valued if j < len(row) and not is_missing(row[j])]
        return 2 * sum(map(is_value, cells)) > len(cells) or (
            len(row) == width and not cells and bool(valued)
        )

    def spans(row: Row) -> bool:
        """Whether it is as wide as the table, which a title is not."""
        return len(row) >= width - 1 and 2 * _filled(row) > spread

    wide = [
        i
        for i in used
        if spans(rows[i]) or (i in plain and len(rows[i]) == width and _has_value(rows[i], valued))
    ]
    first = next((i for i in wide if i in plain), used[0])
    hinted = [
        i
        for i in used
        if (i in wide or _filled(rows[i]) > 1) and hints & set(map(key, _uncommented(rows[i])))
    ]
    hinted = [i for i in hinted if i in wide] or [i for i in hinted if i < first]
    headers = [i for i in hinted if not is_data(rows[i])] or hinted
    if options.header is False:
        header = None
    elif headers and (headers[0] <= first or _is_heading(rows, headers[0], first)):
        header = headers[0]
    elif options.header or not is_data(rows[first]) or rows[first] == [str(j) for j in range(width)]:
        header = first
    else:
        before = [i for i in used if i < first and len(_uncommented(rows[i])) == width and spans(rows[i])]
        header = (
            before[-1]
            if before
            else next((i for i in used if i < first and _filled(rows[i]) > 1 and i in plain), None)
        )

    start = first if header is None else header + 1
    above = [(i, "above the table") for i in used if i < (start if header is None else header)]
    for i in [i for i in used if i >= start][:2] if header is not None else []:
        cells = [rows[i][j] for j in valued if j < len(rows[i])]
        if not _is_units(rows[i], cells) or i == used[-1]:
            break
        above.append((i, "units"))
        start = i + 1
    body = [rows[i] for i in plain if i >= start and len(rows[i]) == width]
    cells = [""] * width if header is None else _fitted(_uncommented(rows[header]), body)
    check_width(len(cells), name)
    numbered = header is not None and tidy(cells[0]) in ("", "Unnamed: 0") and _labels_rows(body)
    return Layout(column_names(cells), header is not None, start, tuple(above), numbered, body)


def commonest(values: Sequence[int]) -> int:
    return max(Counter(values).items(), key=lambda item: (item[1], item[0]))[0]


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _has_value(row: Row, valued: list[int]) -> bool:
    return any(is_value(row[j]) for j in valued)


def _mostly_values(cells: Row) -> bool:
    cells = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _is_heading(rows: list[Row], header: int, first: int) -> bool:
    """Whether a later row with the wanted name is the header, and not one repeated or a cell of data."""
    return header - first <= 30 and sum(map(is_value, rows[header])) * 2 < _filled(rows[header])


def _is_units(row: Row, under_values: Row) -> bool:
    words = [cell for cell in under_values if not is_missing(cell)]
    if not words or any(is_value(word) and word.strip() != "1" for word in words):
        return False
    return 2 * sum(map(is_value, words)) < len(words) and not any(word.startswith("#") for word in words)


def _uncommented(row: Row) -> Row:
    """A header as NumPy writes it, after `# `."""
    if row[0].startswith("# ") and not row[0].startswith("# of"):
        return [row[0][2:], *row[1:]]
    return row


def _fitted(header: Row, body: list[Row]) -> Row:
    """The header, made as wide as the rows if it only lacks blanks or a name for R's row labels."""
    if not body or len(header) == len(body[0]):
        return header
    width = len(body[0])
    if not any(_filled(row[min(width, len(header)) :]) for row in [header, *body]):
        return (header + [""] * width)[:width]
    if header[0] == "#" and len(header) == width + 1:
        return header[1:]
    return ["", *header] if len(header) == width - 1 and _labels_rows(body, by_one=True) else header


def _labels_rows(body: list[Row], by_one: bool = False) -> bool:
    labels = [row[0].strip() for row in body]
    if len(set(labels)) < len(labels) or not labels:
        return False
    if all(re.fullmatch("[0-9]{1,18}", label) for label in labels):
        return not by_one or (labels[0] == "1" and all(int(a) < int(b) for a, b in pairwise(labels)))
    return by_one and not any(map(is_value, labels))


def decimal_marks(body: list[Row]) -> frozenset[str]:
    """The marks that the columns of numbers show for certain, and ",?" if one could be either."""
    marks = set()
    for column in zip(*body[: 1 + 2000 // len(body[0])] if body else [], strict=True):
        found = [(marks_of(cell), "," in cell) for cell in set(column) if not is_missing(cell)]
        if 2 * sum(bool(fits) for fits, _ in found) > len(found):
            certain = Counter(fits for fits, _ in found if len(fits) == 1)
            marks |= {mark for mark, _ in certain.most_common(1)} or {
                ",?" for fits, comma in found if fits and comma
            }
    return frozenset(marks)


def find_asides(frame: pl.DataFrame, faults: Mapping[int, str], last: bool) -> dict[int, str]:
    """The rows of a chunk that are not data. `last` says that the table ends with this chunk."""
    asides: dict[int, str] = {}
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    for column in texts[:2]:
        asides |= dict.fromkeys(column.str.contains(r"(?i)^\s*sub-? ?totals?\b").arg_true(), "is a subtotal")
    if len(texts) == frame.width:
        blank = frame.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
        asides |= dict.fromkeys(blank.arg_true(), EMPTY)
        for row in (texts[0].str.strip_chars() == texts[0].name).arg_true()[:1000]:
            if all(
                cell is None or key(cell) == key(name) for name, cell in frame.row(row, named=True).items()
            ):
                asides[row] = "repeats the header"
    rows = (
        [row for row in range(frame.height)[: -100 * FOOT_ROWS : -1] if row not in asides]
        if last and texts
        else []
    )
    for row in rows[:FOOT_ROWS]:
        cells = [
            (name, cell)
            for name, cell in frame.row(row, named=True).items()
            if cell is not None and cell != ""
        ]
        words = [(name, cell) for name, cell in cells if isinstance(cell, str) and not is_value(cell)]
        if not words or (frame[words[0][0]].str.to_lowercase() == words[0][1].lower()).sum() > 1:
            break
        if _TOTAL.fullmatch(key(words[0][1])):
            asides[row] = "holds totals"
        elif len(cells) == 1 < frame.width and re.search(
            "[:*`#]| .* " + "| " * (row in faults), words[0][1].strip()
        ):
            asides[row] = "is a note"
        else:
            break
    return asides
