"""Whether the numbers bear out a label such as Total or Average, which may also be a name or a grade."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Ints
from steadfit.tables.cells.cells import Numbers, cells_of

CHECKED_ROWS = 2000  # more may be only the end of a file, so its label is trusted


def is_ordinary(frame: pl.DataFrame, row: int, summed: bool) -> bool:
    """Whether a row is as full as the others, and unlike their average and, if `summed`, their sum."""
    if frame.height > CHECKED_ROWS:
        return False
    for column in frame.iter_columns():
        filled = column.cast(pl.String).str.strip_chars().fill_null("") != ""
        if not filled[row] and 2 * filled.sum() > len(filled):
            return False
    central = []
    for x in _numbers(frame):
        others = np.delete(x, row)
        if not len(others := others[np.isfinite(others)]):
            continue
        distance, span = min(abs(x[row] - others.mean()), abs(x[row] - np.median(others))), np.ptp(others)
        if np.isnan(x[row]) or (summed and (distance > span > 0 or np.isclose(x[row], others.sum(), 1e-3))):
            return False
        rounding = 0.5 * 10.0 ** -len(np.format_float_positional(x[row]).partition(".")[2])
        # The total of rates is a weighted mean, which lies further from the plain one.
        central.append(distance <= rounding + (0.15 if summed else 0.005) * span)
    return 2 * sum(central) < len(central)


def subtotals(frame: pl.DataFrame, rows: Ints) -> list[int]:
    """Of the `rows` that speak of a total, those that sum the rows since the last, if most of them do."""
    starts = np.append(0, rows[:-1] + 1)
    for x in _numbers(frame):
        running = np.append(0, np.cumsum(np.where(np.isfinite(x), x, 0)))
        sums = np.isclose(running[rows] - running[starts], x[rows], rtol=1e-3, atol=0) & (x[rows] != 0)
        if 2 * sums.sum() >= len(rows) and (sums & (rows - starts > 1)).any():
            # The first group may have begun in an earlier chunk, and a total may follow a total.
            return [int(row) for row in rows[sums | (starts == 0) | (starts == rows)]]
    return []


def _numbers(frame: pl.DataFrame) -> Iterator[Floats]:
    """The columns that are mostly numbers, under the decimal mark that fits more cells."""
    for column in frame.iter_columns():
        cells = cells_of(column.alias(""), (), "")
        if isinstance(cells, Numbers):
            readings = [cells.numbers] if cells.kind == "number" else []
        else:
            readings = [n.point[cells.codes], n.comma[cells.codes]] if (n := cells.numerals) else []
        if readings and 2 * np.isfinite(x := min(readings, key=lambda x: np.isnan(x).sum())).sum() >= len(x):
            yield x
