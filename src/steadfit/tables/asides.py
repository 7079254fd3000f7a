"""Rows among and below the data that are not data: blanks, repeated headers, totals and footnotes."""

import re
from collections.abc import Container
from itertools import islice

import polars as pl

from steadfit.tables.names import key
from steadfit.tables.spelling import is_value

FOOT_ROWS = 10
EMPTY = "is empty"
TOTALS = "holds totals"

_TOTAL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|suma|somme|summe|gesamt(summe)?|insgesamt"
    r"|average|avg|mean|mittelwert|moyenne|median)( ?[:(].*| all\b.*| g[eé]n[eé]ral)?"
)


def find_asides(frame: pl.DataFrame, ragged: Container[int], last: bool) -> dict[int, str]:
    """Reasons by row. `last` says that the table ends with this chunk."""
    asides: dict[int, str] = {}
    texts = [column for column in frame.iter_columns() if column.dtype == pl.String]
    for column in texts[:2]:
        asides |= dict.fromkeys(column.str.contains(r"(?i)^sub-? ?totals?\b").arg_true(), "is a subtotal")
    if len(texts) == frame.width:
        blank = frame.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")).to_series()
        asides |= dict.fromkeys(blank.arg_true(), EMPTY)
        header = list(map(key, frame.columns))
        for row in (texts[0].str.strip_chars(" \ufeff") == texts[0].name).arg_true()[:1000]:
            if [key(cell or "") for cell in frame.row(row)] == header:
                asides[row] = "repeats the header"
    if last and texts:
        for row in islice((row for row in reversed(range(frame.height)) if row not in asides), FOOT_ROWS):
            if not (reason := _as_footer(frame, row, row in ragged)):
                break
            asides[row] = reason
    return asides


def _as_footer(frame: pl.DataFrame, row: int, ragged: bool) -> str:
    """A footer starts with words that its column has nowhere else, which a category such as Average does."""
    cells = {name: cell for name, cell in frame.row(row, named=True).items() if cell not in (None, "")}
    name = next((name for name, cell in cells.items() if isinstance(cell, str) and not is_value(cell)), None)
    if name is None:
        return ""
    words = cells[name].strip()
    alone = len(cells) == 1 < frame.width and re.search("[:*`#]| " if ragged else "[:*`#]| .* ", words)
    reason = TOTALS if _TOTAL.fullmatch(key(words)) else "is a note" if alone else ""
    return reason if reason and (frame[name].str.to_lowercase() == cells[name].lower()).sum() == 1 else ""
