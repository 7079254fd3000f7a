"""`sf.outliers`: the rows that look wrong, the cell at fault in each, and its likely cause."""

from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import Any

import numpy as np

from steadfit.analysis.suspects.causes import undone
from steadfit.analysis.suspects.diagnosis import CAUSES, Census, Diagnosis, cases, diagnose, lone
from steadfit.analysis.suspects.layout import Layout, as_table
from steadfit.analysis.suspects.result import Outliers
from steadfit.analysis.suspects.screen import Screen
from steadfit.analysis.suspects.selection import sample, sample_size, without
from steadfit.analysis.suspects.suspect import Group, Suspect
from steadfit.analysis.training import read_with_blanks
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.parallel import imap, serial_blas
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.centring import problem_of
from steadfit.models.fitting import fit_problem
from steadfit.rows import Block
from steadfit.rows.memory import BLOCK_CELLS

__all__ = ["Group", "Outliers", "Suspect", "outliers"]

MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # of the sample that is learnt from


def outliers(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss = "mse",
    **reading: Any,
) -> Outliers:
    """Find the rows that look wrong, worst first, each with the cell most likely at fault.

    The data is never changed. `loss` and `weights` apply to the fits with and without the suspects;
    in the search, every row whose weight is not 0 counts once.
    """
    loss = as_loss(loss)
    dataset = read_with_blanks(data, target, features=features, weights=weights, caller=outliers, **reading)
    layout = Layout.of(dataset)
    compact = layout.compact
    # The columns that are written out: all but those of the category with most levels.
    width = compact.n_columns - max(int(compact.n_levels.max(initial=0)) - 1, 0)
    most = min(MAX_COLUMNS, MAX_CELLS // sample_size(compact))
    if width > most:
        besides = " besides those of its largest category" if width < compact.n_columns else ""
        raise DataError(f"X has {width:,} columns{besides}; outliers are sought in up to {most:,}.")
    whole = fit_problem(dataset, problem_of(dataset), loss)
    with serial_blas():
        screen = Screen.learn(as_table(sample(layout.rows, compact, whole.n_rows)), layout, whole.n_rows)
        flagged = Block.join(layout.rows.reduce(partial(_flagged, screen, width)))
        suspects = _suspects(dataset, layout, screen, flagged, width, whole.n_rows) if flagged.n else ()
    ids = np.unique([suspect.id for suspect in suspects])
    if not 0 < len(ids) < whole.n_rows:
        return Outliers((), whole, whole, dataset, (data, target))
    rest = replace(dataset, rows=without(dataset.rows, ids))
    return Outliers(suspects, whole, fit_problem(rest, problem_of(rest), loss), dataset, (data, target))


def _flagged(screen: Screen, width: int, block: Block) -> list[Block]:
    pieces = np.array_split(as_table(block), 1 + block.n * width // (2 * BLOCK_CELLS))
    return [block.take(np.flatnonzero(np.concatenate([screen.flags(piece) for piece in pieces])))]


def _suspects(
    dataset: Dataset, layout: Layout, screen: Screen, flagged: Block, width: int, n_rows: int
) -> tuple[Suspect, ...]:
    def in_pieces(table: Floats) -> list[Floats]:
        return np.array_split(table, 1 + len(table) * (width + 1) // 100_000)

    table, columns = as_table(flagged), screen.columns
    names = [layout.fields[j].name for j in columns.indices]
    pieces = in_pieces(table)
    origins, copies = zip(*imap(partial(cases, screen), pieces), strict=True)
    starts = accumulate(map(len, pieces), initial=0)
    rows, all_cases = np.concatenate(list(map(np.add, origins, starts))), np.vstack(copies)
    census = Census.of(screen, all_cases, names, n_rows)
    diagnoses = imap(partial(diagnose, screen, census), in_pieces(all_cases))
    found = Diagnosis(*map(np.concatenate, zip(*diagnoses, strict=True)))
    indices = np.take(columns.indices, found.column)
    values = table[rows, indices]
    kept = np.flatnonzero(lone(found, values, screen.rough, n_rows))

    # No suspect may help to predict another.
    table[rows[kept], indices[kept]] = np.nan
    several = kept[np.bincount(rows[kept], minlength=len(table))[rows[kept]] > 1]
    for at in np.array_split(several, 1 + len(several) * width // 100_000) if len(several) else ():
        rest = table[rows[at]]
        found.expected[at] = screen.expected(rest, screen.look(rest))[found.column[at], np.arange(len(at))]

    @cache
    def cause_and_factor(k: int, why: int) -> tuple[str | None, float | None]:
        cause, typical = CAUSES[why], columns.checked[k].forms[0].centre
        return (
            (cause.describe(layout.fields[columns.indices[k]], typical), cause.factor)
            if cause
            else (None, None)
        )

    def suspect(
        label: int, k: int, why: int, sure: bool, value: float, expected: float, score: float
    ) -> Suspect:
        line, place, (cause, factor) = dataset.line(label), dataset.place(label), cause_and_factor(k, why)
        repair = undone(value, factor) if sure and factor else None
        return Suspect(label, line, place, names[k], value, expected, score, cause, factor, repair)

    worst_first = kept[np.lexsort([rows[kept], -found.score[kept]])]
    fields = flagged.ids[rows], found.column, found.cause, found.sure, values, found.expected, found.score
    return tuple(map(suspect, *(each[worst_first].tolist() for each in fields)))
