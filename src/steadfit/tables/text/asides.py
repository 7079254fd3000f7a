"""Rows among and below the data that are not data: blanks, repeated headers, totals and footnotes."""

import re
from collections.abc import Container, Iterable
from itertools import islice, takewhile

import numpy as np
import polars as pl

from steadfit.tables.cells.spelling import is_value
from steadfit.tables.names import key
from steadfit.tables.table import column_of
from steadfit.tables.text.sums import is_ordinary, subtotals

FOOT_ROWS = 10
EMPTY = "is empty"
NOTE = "is a note"
REPEAT = "repeats the header"
TOTALS = "holds totals"

_SUM = "(grand |overall )?(totals?|totale|totaal|sum|suma|somme|summe|gesamt(summe)?|insgesamt)"
_MEAN = "average|avg|mean|mittelwert|moyenne|median"
_REST = r"( ?[:(].*| all\b.*| g[eé]n[eé]ral)?"
SUM = re.compile(_SUM + _REST)
_TOTAL = re.compile(f"({_SUM}|{_MEAN}){_REST}")
_STATISTIC = re.compile(r"(min|max)(imum)?|count|n|sd|st(d|and[a-z]*)?[. ]*(dev[a-z]*)?|var(iance)?|range")


def find_asides(frame: pl.DataFrame, ragged: Container[int], last: bool) -> dict[int, str]:
    """Reasons by row. `last` says that the table ends with this chunk."""
    asides: dict[int, str] = {}
    texts = [column_of(frame, name) for name, dtype in frame.schema.items() if dtype == pl.String]
    for column in texts[:2]:
        found = column.str.contains(rf"(?i-u)\b(sub)?{_SUM}\b").arg_true()
        if len(found):
            asides |= dict.fromkeys(subtotals(frame, found.to_numpy().astype(np.int64)), TOTALS)
            stated = found.filter(column.gather(found).str.contains(r"(?i)^sub-? ?totals?\b"))
            if 4 * len(stated) <= frame.height:  # more would be a category
                asides |= dict.fromkeys(stated, "is a subtotal")
    if len(texts) == frame.width:
        blank = frame.select(all=pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == ""))["all"]
        asides |= dict.fromkeys(blank.arg_true(), EMPTY)
        header = list(map(key, frame.columns))
        for row in (texts[0].str.strip_chars(" \ufeff") == frame.columns[0]).arg_true()[:1000]:
            if [key(cell or "") for cell in frame.row(row)] == header:
                asides[row] = REPEAT
    if last and texts:
        rows = islice((row for row in reversed(range(frame.height)) if row not in asides), FOOT_ROWS)
        foot = list(takewhile(lambda pair: pair[1], ((row, _as_footer(frame, row, ragged)) for row in rows)))
        totals = [row for row, reason in foot if reason == TOTALS]
        # Max is a statistic only beside a total.
        if TOTALS in asides.values() or len(totals) > 1 or not all(_is_data(frame, row) for row in totals):
            return asides | dict(foot)
        asides |= dict(takewhile(lambda pair: pair[1] == NOTE, foot))
    return asides


def _is_data(frame: pl.DataFrame, row: int) -> bool:
    return is_ordinary(frame.head(row + 1), row, mentions_sum(frame.row(row)))


def _as_footer(frame: pl.DataFrame, row: int, ragged: Container[int]) -> str:
    """A footer starts with words that its column has nowhere else, unlike a category such as Average."""
    cells = {name: cell for name, cell in frame.row(row, named=True).items() if cell not in (None, "")}
    name = next((name for name, cell in cells.items() if isinstance(cell, str) and not is_value(cell)), None)
    if name is None:
        return ""
    words = key(cells[name])
    prose = "[:*`#\x1a]| |^(end|eof|)$" if row in ragged else "[:*`#]| .* "
    if len(cells) == 1 < frame.width and re.search(prose, words):
        reason = NOTE
    else:
        reason = (
            TOTALS if _TOTAL.fullmatch(words) else "holds a statistic" if _STATISTIC.fullmatch(words) else ""
        )
    return (
        reason
        if reason and (column_of(frame, name).str.to_lowercase() == cells[name].lower()).sum() == 1
        else ""
    )


def is_label(text: str) -> bool:
    """Whether a name could be taken for the label of a row that is not data."""
    return bool(_TOTAL.fullmatch(key(text)) or _STATISTIC.fullmatch(key(text)) or mentions_sum([text]))


def mentions_sum(cells: Iterable[object]) -> bool:
    return any(isinstance(cell, str) and re.search(rf"\b{_SUM}\b", key(cell)) for cell in cells)
