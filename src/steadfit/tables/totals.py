"""Rows that sum up others. One rule holds at any size: a label raises the question, and the numbers answer.

Each chunk is boiled down to runs: every labelled row alone, and the stretches between them as sums. The
runs of a whole file are then judged at once, so that the verdict does not depend on where chunks end.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.tables.places import FILE_STRIDE
from steadfit.tables.table import Chunk, column_of
from steadfit.tables.text.non_data import LABEL, MEAN, SUM, SUM_WORD

MAX_LABELLED = 1_000_000  # more rows than this are a category
COLUMNS = 20  # of numbers that are looked at, from the target on
ROUNDING = 0.01  # how far a labelled total may be from the sum of rounded numbers
LONGEST_LABEL = 80  # bytes; more is prose
_MENTION = f"(?i)(?:^|[^a-z0-9_]){SUM_WORD}(?:$|[^a-z0-9_])|^ *{LABEL}[. ]*$"


class Runs(NamedTuple):
    ids: Ints  # of each run's first row
    labels: np.ndarray  # in lower case; "" if there is none
    usable: Mask  # whether that row has no blank or other flaw
    sums: Floats  # for each run and column
    counts: Floats  # of the numbers in those sums
    n_terms: Ints  # in the first sum, leaving out zeros


def labelled(chunk: Chunk, names: Iterable[str]) -> dict[int, str]:
    """The rows that some text in these columns calls a total or a statistic, and that text."""
    labels: dict[int, str] = {}
    for name in [name for name in names if chunk.frame[name].dtype == pl.String][::-1]:
        if len(rows := chunk.matching(name, _MENTION)):
            found = column_of(chunk.frame, name).gather(rows)
            is_short = (found.str.len_bytes() <= LONGEST_LABEL).to_numpy()
            rows, found = rows[is_short], found.filter(is_short).str.strip_chars(". ").str.to_lowercase()
            # Of a word such as Average, two rows show that it recurs.
            kept = found.str.contains(SUM_WORD) | found.is_first_distinct() | found.is_last_distinct()
            labels |= zip(rows[kept.to_numpy()].tolist(), found.filter(kept), strict=True)
    return labels


def runs_of(chunk: Chunk, labels: dict[int, str], numbers: Sequence[Floats], usable: Mask) -> Runs:
    n = len(chunk.ids)
    singles = np.array([0, 1, n - 2, n - 1, *labels]).clip(0, n - 1)
    starts = np.union1d(singles, singles + 1)[:-1]
    sums, counts = np.empty((2, len(starts), min(len(numbers), COLUMNS)))
    counts[:] = np.diff(starts, append=n)[:, None]
    with np.errstate(all="ignore"):
        for j, x in enumerate(numbers[:COLUMNS]):
            sums[:, j] = np.add.reduceat(x, starts)
        for j in np.flatnonzero(~np.isfinite(sums).all(axis=0)).tolist():
            known = np.isfinite(numbers[j])
            sums[:, j] = np.add.reduceat(np.where(known, numbers[j], 0), starts)
            counts[:, j] = np.add.reduceat(known, starts, dtype=int)
    named = np.array([labels.get(row, "") for row in starts.tolist()], object)
    n_terms = np.add.reduceat(numbers[0] != 0, starts, dtype=np.int32)
    return Runs(chunk.ids[starts], named, usable[starts], sums, counts, n_terms)


def find_totals(chunks: Sequence[Runs], signed: Sequence[bool]) -> tuple[list[int], list[int]]:
    """The ids of the rows of totals, and of rows that only look like them and are kept.

    `signed` says which columns have negative numbers.
    """
    totals, kept = [], []
    whole = Runs(*map(np.concatenate, zip(*chunks, strict=True)))
    files = whole.ids // FILE_STRIDE
    for file in np.unique(files):
        runs = Runs(*(part[files == file] for part in whole))
        with np.errstate(all="ignore"):
            found = _subtotals(runs) if any(runs.labels) else np.zeros(len(runs.ids), bool)
            at_edge, suspects = _summaries(runs, found, np.array(signed[:COLUMNS]))
        totals += runs.ids[found | at_edge].tolist()
        kept += runs.ids[suspects & ~at_edge].tolist()
    return totals, kept


def _most(agree: Mask, known: Mask) -> Mask:
    """Whether the target agrees, or most of the columns that have a number."""
    return np.asarray((agree & known)[..., 0] | (2 * (agree & known).sum(-1) > known.sum(-1)))


def _subtotals(runs: Runs) -> Mask:
    """Rows that speak of a total and sum their group, above or below them, if most such rows do."""
    labels = pl.Series(runs.labels.tolist(), dtype=pl.String)
    found = np.array(labels.str.contains(r"^sub-? ?totals?\b"))
    found &= 4 * found.sum() <= runs.counts[:, 0].sum()  # more would be a category
    rows = labels.str.contains(rf"\b{SUM_WORD}\b").arg_true().to_numpy().astype(int)
    sums, counts = (np.cumsum(np.insert(part, 0, 0, axis=0), axis=0) for part in (runs.sums, runs.counts))
    bounds = np.r_[-1, rows, len(labels)]
    for start, stop in ((bounds[:-2] + 1, rows), (rows + 1, bounds[2:])):
        sizes, values = counts[stop, 0] - counts[start, 0], runs.sums[rows]
        agree = np.isclose(sums[stop] - sums[start], values, ROUNDING, 0) & (values != 0)
        summed = agree.any(axis=1) if len(rows) > 2 else _most(agree, values != 0)  # rates have no sums
        if 2 * summed.sum() >= len(rows) and (summed & (sizes > 1)).any():
            found[rows[summed | (sizes == 0)]] = True  # a total may follow a total
            break
    return found


def _summaries(runs: Runs, subtotals: Mask, signed: Mask) -> tuple[Mask, Mask]:
    """The rows at the head and the foot that sum up all the others, and those that might have."""
    recurs = Counter(runs.labels[~subtotals].tolist())
    found, suspects = np.zeros((2, len(runs.ids)), bool)
    edges = []
    for order in (range(len(found) - 1, -1, -1), range(len(found))):
        edge = []
        for k in order:
            if not (subtotals[k] or (recurs[runs.labels[k]] == 1 and re.fullmatch(LABEL, runs.labels[k]))):
                break
            edge.append(k)
        edges.append(edge)
        suspects[edge] = ~subtotals[edge]
    data = ~(suspects | subtotals)
    total, count = runs.sums[data].sum(0), runs.counts[data].sum(0)

    def borne_out(k: int) -> bool:
        label, values, known = runs.labels[k], runs.sums[k], (runs.counts[k] > 0) & (count > 1)
        if re.fullmatch(SUM, label):  # the rows may be only some of those that were summed
            beyond = _most(~signed & (count > 4) & (values > total), known & (total != 0))
            summed = np.isclose(total, values, ROUNDING, 0) & known & (total != 0)
            return bool(summed.any() or beyond or not runs.usable[k])
        digits = np.array([len(np.format_float_positional(x).partition(".")[2]) for x in values])
        agree = np.abs(values - total / count) <= 0.5 * 10.0**-digits + 1e-12 * np.abs(values)
        is_mean = not runs.usable[k] or (known.any() and agree[known].all())
        return bool(re.fullmatch(MEAN, label) and is_mean)

    for edge in edges:  # Max is a statistic only beside a total, or among several
        found[edge] |= len(edge) > 2 or any(subtotals[k] or borne_out(k) for k in edge)
    # Without a label only sums of many terms count: exact or beside blanks, and not in a series that doubles.
    for edge, (k, beside) in zip(edges, ((-1, -2), (0, 1)), strict=True):
        if not edge and runs.n_terms[data].sum() > 6 and abs(total[0] / runs.sums[k, 0] - 2) < 1e-3:
            error = np.abs(total / runs.sums[k] - 2)
            near, exact = error < 1e-3, error < 1e-9
            series = abs(runs.sums[k, 0] / runs.sums[beside, 0] - 2) < ROUNDING
            suspects[k] = not series and 2 * near.sum() > (runs.counts[k] > 0).sum()
            is_exact = exact[near].all() and (exact.sum() > 1 or not signed[0])
            found[k] = suspects[k] and (is_exact or not runs.usable[k])
    return found, suspects & runs.usable
