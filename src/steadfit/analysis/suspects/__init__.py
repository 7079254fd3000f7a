"""`sf.outliers`: the cells that look wrong, and their likely causes."""

from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import Any

import numpy as np

from steadfit.analysis.suspects.causes import undone
from steadfit.analysis.suspects.diagnosis import CAUSES, NAMELESS, Census, Diagnosis, cases, diagnose, lone
from steadfit.analysis.suspects.layout import Layout, as_table
from steadfit.analysis.suspects.result import Outliers
from steadfit.analysis.suspects.screen import Screen
from steadfit.analysis.suspects.selection import sample, sample_size, without
from steadfit.analysis.suspects.suspect import Group, Suspect
from steadfit.analysis.training import read_with_blanks
from steadfit.core.arrays import Floats, Ints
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
FLAGRANT = 20.0  # the score at which a second cell is sought in one case
DIAGNOSED_CELLS = 100_000  # at a time


def outliers(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss = "mse",
    **reading: Any,
) -> Outliers:
    """Find the cells that look wrong, worst first, each with what was expected and any likely cause.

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


def _pieces(table: Floats, width: int, cells: int = DIAGNOSED_CELLS) -> list[Floats]:
    return np.array_split(table, 1 + len(table) * (width + 1) // cells)


def _flagged(screen: Screen, width: int, block: Block) -> list[Block]:
    flags = [screen.flags(piece) for piece in _pieces(as_table(block), width, 2 * BLOCK_CELLS)]
    return [block.take(np.flatnonzero(np.concatenate(flags)))]


def _diagnosed(
    screen: Screen, table: Floats, names: list[str], width: int, n_rows: int
) -> tuple[Ints, Diagnosis]:
    """The suspects among the flagged rows, worst first, and the row of each."""
    pieces = _pieces(table, width)
    origins, copies = zip(*imap(partial(cases, screen), pieces), strict=True)
    starts = accumulate(map(len, pieces), initial=0)
    rows, all_cases = np.concatenate(list(map(np.add, origins, starts))), np.vstack(copies)
    census = Census.of(screen, all_cases, names, n_rows)
    diagnoses = imap(partial(diagnose, screen, census), _pieces(all_cases, width))
    found = Diagnosis.join(diagnoses)

    kept = np.flatnonzero(lone(found, screen.rough, n_rows))
    kept = kept[np.unique(rows[kept] * len(names) + found.column[kept], return_index=True)[1]]  # once each
    rows, found = rows[kept], found.take(kept)

    # Two wrong cells that their columns can hold share one case. The second shows once the first is blank.
    indices = np.array(screen.columns.indices)
    table[rows, indices[found.column]] = np.nan
    again = np.unique(rows[(found.cause == NAMELESS) & (found.score > FLAGRANT)])
    again = again[~screen.columns.exempt(table[again]).all(axis=1)]
    if len(again):
        more = Diagnosis.join(imap(partial(diagnose, screen, census), _pieces(table[again], width)))
        at = np.flatnonzero(more.suspect & (more.score > FLAGRANT))
        table[again[at], indices[more.column[at]]] = np.nan
        rows, found = np.append(rows, again[at]), Diagnosis.join([found, more.take(at)])

    # No suspect may help to predict another.
    if len(several := np.flatnonzero(np.bincount(rows, minlength=1)[rows] > 1)):
        expected = [
            screen.expected(piece, screen.look(piece)) for piece in _pieces(table[rows[several]], width)
        ]
        found.expected[several] = np.hstack(expected)[found.column[several], np.arange(len(several))]
    worst_first = np.lexsort([rows, -found.score])
    return rows[worst_first], found.take(worst_first)


def _suspects(
    dataset: Dataset, layout: Layout, screen: Screen, flagged: Block, width: int, n_rows: int
) -> tuple[Suspect, ...]:
    fields = [layout.fields[j] for j in screen.columns.indices]
    rows, found = _diagnosed(screen, as_table(flagged), [field.name for field in fields], width, n_rows)

    @cache
    def cause_and_factor(k: int, why: int) -> tuple[str | None, float | None]:
        cause, typical = CAUSES[why], screen.columns.checked[k].forms[0].centre
        return (cause.describe(fields[k], typical), cause.factor) if cause else (None, None)

    suspects = []
    entries = (
        flagged.ids[rows],
        found.column,
        found.cause,
        found.sure,
        found.value,
        found.expected,
        found.score,
    )
    for label, k, why, sure, value, expected, score in zip(*(each.tolist() for each in entries), strict=True):
        where, (cause, factor) = (dataset.line(label), dataset.place(label)), cause_and_factor(k, why)
        repair = undone(value, factor) if sure and factor else None
        suspects.append(Suspect(label, *where, fields[k].name, value, expected, score, cause, factor, repair))
    return tuple(suspects)
