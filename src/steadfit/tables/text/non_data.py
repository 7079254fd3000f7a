"""Rows among and below the data that are not data: blanks, repeated headers and footnotes."""

import re
from collections.abc import Container, Sequence
from itertools import islice

import polars as pl

from steadfit.tables.cells.times import is_value
from steadfit.tables.names import key
from steadfit.tables.table import column_of

FOOT_ROWS = 10
EMPTY = "is empty"
NOTE = "is a note"
REPEAT = "repeats the header"
TOTALS = "holds totals"

SUM_WORD = "(?:sub)?(?:totals?|totale|totaal|sum|suma|somme|summe|gesamt(?:summe)?|insgesamt)"
_REST = "(?: ?[:(].*| all(?: .*)?| g[eé]n[eé]ral)?"
SUM = f"(?:grand |overall )?{SUM_WORD}{_REST}"
MEAN = f"(?:average|avg|mean|mittelwert|moyenne|median){_REST}"
LABEL = f"(?:{SUM}|{MEAN}|(?:min|max)(?:imum)?|count|sd|st(?:d|and[a-z]*)?[. ]*(?:dev[a-z]*)?|variance|range)"


def find_non_data(
    frame: pl.DataFrame, header: Sequence[str], ragged: Container[int], last: bool
) -> dict[int, str]:
    """Reasons by row. `last` says that the table ends with this chunk."""
    found: dict[int, str] = {}
    is_text = [dtype == pl.String for dtype in frame.dtypes]
    if all(is_text):
        blank = (column_of(frame, frame.columns[0]).str.strip_chars().fill_null("") == "").arg_true()
        for row, texts in zip(blank, frame[blank].iter_rows(), strict=True):
            if not "".join(filter(None, texts)).strip():
                found[row] = EMPTY
    named = [j for j, name in enumerate(header) if name.strip()]
    if named and all(is_text[j] for j in named):
        cells = column_of(frame, frame.columns[named[-1]]).str.strip_chars().str.to_lowercase()
        for row in (cells == header[named[-1]].strip().lower()).arg_true():
            if all(key(frame.item(row, j) or "") == key(header[j]) for j in named):
                found[row] = REPEAT
    if last and any(is_text):
        for row in islice((row for row in reversed(range(frame.height)) if row not in found), FOOT_ROWS):
            if reason := _as_footer(frame, row, row in ragged):
                found[row] = reason
            elif not any(isinstance(cell, str) and re.fullmatch(LABEL, key(cell)) for cell in frame.row(row)):
                break
    return found


def _as_footer(frame: pl.DataFrame, row: int, ragged: bool) -> str:
    """A footer starts with words that its column has nowhere else. Full rows of totals are judged later."""
    cells = {name: cell for name, cell in frame.row(row, named=True).items() if cell not in (None, "")}
    name = next((name for name, cell in cells.items() if isinstance(cell, str) and not is_value(cell)), None)
    if name is None:
        return ""
    words = key(cells[name])
    prose = "[:*`#\x1a]| |^(end|eof|)$" if ragged else "[:*`#]| .* "
    note = len(cells) == 1 < frame.width and re.search(prose, words)
    reason = NOTE if note else TOTALS if ragged and re.fullmatch(LABEL, words) else ""
    return reason if reason and (column_of(frame, name) == cells[name]).sum() == 1 else ""
