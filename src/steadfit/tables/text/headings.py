"""The header of a second table below the first, whose rows must not be fitted as more of the same."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from steadfit.tables.cells.spelling import is_value
from steadfit.tables.field import Field
from steadfit.tables.names import key
from steadfit.tables.part import Flaw
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text.asides import REPEAT


def find_headings(chunk: Chunk, columns: Sequence[Field], flaws: list[Flaw]) -> Iterator[tuple[int, str]]:
    """The label and the target's cell of each row that has a different word in place of each number.

    One or two words may be remarks, unless they follow a break or are the names of other columns.
    """
    valued = [column.name for column in columns if column.kind != "category"]
    unread = [flaw.rows for flaw in flaws if flaw.cause.startswith("not ")]
    if len(unread) < len(valued):
        return
    sound, names = chunk.sound, set(map(key, chunk.frame.columns))
    repeats = {int(chunk.ids[row]) for row, reason in chunk.asides.items() if reason == REPEAT}
    for row in reduce(np.intersect1d, unread)[:1000].tolist():
        label, cells = int(sound.ids[row]), sound.frame.row(row, named=True)
        words = [key(str(cells[name])) for name in valued]
        if len(set(words)) < len(words) or words == list(map(key, valued)) or any(map(is_value, words)):
            continue
        if label - 1 in repeats or any(  # its units, or a row of a known category
            (column_of(sound.frame, column.name) == cells[column.name]).sum() > 1
            for column in columns
            if column.kind == "category" and cells[column.name] is not None
        ):
            continue
        above = sound.frame.row(row - 1) if row else ()
        title = len(cells) > 1 and sum(cell is not None for cell in above) == 1
        if len(words) > 2 or names & set(words) or title or (row and sound.ids[row - 1] < label - 1):
            yield label, str(cells[valued[0]])
