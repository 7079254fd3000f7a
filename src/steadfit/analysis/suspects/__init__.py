"""`sf.outliers`: the rows that look wrong, the cell at fault in each, and its likely cause."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.suspects.causes import Cause
from steadfit.analysis.suspects.diagnosis import CAUSES, Census, diagnose
from steadfit.analysis.suspects.result import Group, Outliers, Suspect
from steadfit.analysis.suspects.screen import Screen
from steadfit.analysis.suspects.selection import as_table, sample, without
from steadfit.core.errors import DataError
from steadfit.core.parallel import imap, serial_blas
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.linear import fit_problem
from steadfit.rows import Block
from steadfit.solvers import Problem

__all__ = ["Group", "Outliers", "Suspect", "outliers"]

MAX_COLUMNS = 2_000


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
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)
    rows = dataset.rows
    if rows.n_columns > MAX_COLUMNS:
        raise DataError(f"X has {rows.n_columns:,} columns; outliers are sought in up to {MAX_COLUMNS:,}.")
    whole = fit_problem(dataset, Problem(rows), loss)
    with serial_blas():
        screen = Screen.learn(as_table(sample(dataset, whole.n_rows)), dataset.encoding, whole.n_rows)
        flagged = Block.join(rows.reduce(partial(_flagged, screen)))
        suspects = _suspects(dataset, screen, flagged, whole.n_rows) if flagged.n else ()
    if not 0 < len(suspects) < whole.n_rows:
        return Outliers((), whole, whole, dataset)
    rest = without(rows, np.sort([suspect.id for suspect in suspects]))
    return Outliers(suspects, whole, fit_problem(replace(dataset, rows=rest), Problem(rest), loss), dataset)


def _flagged(screen: Screen, block: Block) -> list[Block]:
    return [block.take(np.flatnonzero(screen.flags(as_table(block))))]


def _suspects(dataset: Dataset, screen: Screen, flagged: Block, n_rows: int) -> tuple[Suspect, ...]:
    table, indices = as_table(flagged), np.array(screen.columns.indices)
    names = [(*dataset.encoding.names, dataset.encoding.target)[j] for j in indices]
    pieces = np.array_split(table, 1 + table.size // 100_000)
    diagnoses = imap(partial(diagnose, screen, Census.of(screen, table, names, n_rows)), pieces)
    suspect, column, expected, score, cause = map(np.concatenate, zip(*diagnoses, strict=True))
    fields = flagged.ids, column, table[np.arange(flagged.n), indices[column]], expected, score, cause
    order = np.flatnonzero(suspect)[np.argsort(-score[suspect], kind="stable")]
    causes = {
        (k, why): _cause(CAUSES[why], names[k], screen.columns.checked[k].forms[0].centre)
        for k, why in set(zip(column.tolist(), cause.tolist(), strict=True))
    }
    return tuple(
        Suspect(
            label, dataset.line(label), dataset.place(label), names[k], value, usual, far, *causes[k, why]
        )
        for label, k, value, usual, far, why in zip(*(each[order].tolist() for each in fields), strict=True)
    )


def _cause(cause: Cause | None, column: str, typical: float) -> tuple[str | None, float | None]:
    return (cause.describe(column, typical), cause.factor) if cause else (None, None)
