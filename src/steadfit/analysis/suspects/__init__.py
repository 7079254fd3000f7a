"""`sf.outliers`: the rows that look wrong, the cell at fault in each, and its likely cause."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from steadfit.analysis.suspects.diagnosis import CAUSES, Census, diagnose
from steadfit.analysis.suspects.result import Group, Outliers, Suspect
from steadfit.analysis.suspects.screen import Screen
from steadfit.arrays import Floats, Ints
from steadfit.dataset import Dataset, as_dataset
from steadfit.errors import DataError
from steadfit.losses import Loss, as_loss
from steadfit.models.linear import fit_problem
from steadfit.parallel import imap, serial_blas
from steadfit.rows import Block, Rows, add
from steadfit.solvers import Problem
from steadfit.solvers.draw import draw

__all__ = ["Group", "Outliers", "Suspect", "outliers"]

T = TypeVar("T")

MAX_COLUMNS = 2_000
SAMPLE = 10_000  # rows to learn from, or 20 a column if that is more
RARE = 30  # rows that the sample should have of each category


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
        screen = Screen.learn(_table(_sample(rows, whole.n_rows)), dataset.encoding, whole.n_rows)
        flagged = Block.join(rows.reduce(partial(_flagged, screen)))
        suspects = _suspects(dataset, screen, flagged, whole.n_rows) if flagged.n else ()
    if not 0 < len(suspects) < whole.n_rows:
        return Outliers((), whole, whole, dataset)
    rest = _Without(rows, np.sort([suspect.id for suspect in suspects]))
    return Outliers(suspects, whole, fit_problem(replace(dataset, rows=rest), Problem(rest), loss), dataset)


def _table(block: Block) -> Floats:
    """[X y], stored column by column."""
    table = np.empty((block.n, block.X.shape[1] + 1), order="F")
    table[:, :-1], table[:, -1] = block.X, block.y
    return table


def _sample(rows: Rows, n: int) -> Block:
    """An even sample, and some rows of each category that it all but misses."""
    size = max(SAMPLE, 20 * rows.n_columns)
    if n <= size:
        return rows.collect()
    rows = rows.map(_unweighted)
    sample = _unweighted(draw(rows, size))
    usual = np.median(sample.X[:: size // 100], axis=0)
    rare = np.flatnonzero((usual != sample.X).sum(axis=0) < RARE)
    if len(rare) == 0:
        return sample
    first = partial(_first_unusual, rare, usual[rare])
    both = Block.join([sample, rows.reduce(first, lambda left, right: first(Block.join([left, right])))])
    return both.take(np.unique(both.ids, return_index=True)[1])


def _unweighted(block: Block) -> Block:
    return block._replace(w=None)


def _first_unusual(columns: Ints, usual: Floats, block: Block) -> Block:
    unusual = block.X[:, columns] != usual
    return block.take(np.flatnonzero((unusual & (unusual.cumsum(axis=0) <= RARE)).any(axis=1)))


def _flagged(screen: Screen, block: Block) -> list[Block]:
    return [block.take(np.flatnonzero(screen.flags(_table(block))))]


def _suspects(dataset: Dataset, screen: Screen, flagged: Block, n_rows: int) -> tuple[Suspect, ...]:
    table, indices = _table(flagged), np.array(screen.columns.indices)
    names = [(*dataset.encoding.names, dataset.encoding.target)[j] for j in indices]
    pieces = np.array_split(table, 1 + table.size // 100_000)
    diagnoses = imap(partial(diagnose, screen, Census.of(screen, table, names, n_rows)), pieces)
    suspect, column, expected, score, cause = map(np.concatenate, zip(*diagnoses, strict=True))
    fields = flagged.ids, column, table[np.arange(flagged.n), indices[column]], expected, score, cause
    order = np.flatnonzero(suspect)[np.argsort(-score[suspect], kind="stable")]
    causes = [(guess.text, guess.factor) if guess else (None, None) for guess in CAUSES]
    return tuple(
        Suspect(label, dataset.line(label), dataset.place(label), names[k], value, usual, far, *causes[why])
        for label, k, value, usual, far, why in zip(*(field[order].tolist() for field in fields), strict=True)
    )


class _Without(Rows):
    """Rows less some of them."""

    def __init__(self, source: Rows, ids: Ints) -> None:
        self.source, self.ids = source, ids
        self.n_columns, self.in_memory = source.n_columns, source.in_memory

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        ids = self.ids

        def apply(block: Block) -> list[T]:
            kept = np.flatnonzero(
                ~np.isin(block.ids, ids[slice(*ids.searchsorted([block.ids[0], block.ids[-1] + 1]))])
            )
            return [function(block.take(kept))] if len(kept) else []

        return self.source.reduce(apply, lambda a, b: [reduce(merge, a + b)] if a or b else [])[0]
