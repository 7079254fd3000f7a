"""The rows to learn from, and the rows that are left without the suspects."""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadfit.analysis.suspects.columns import families
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.data.dataset import Dataset
from steadfit.rows import Block, Rows
from steadfit.rows.draw import draw

SAMPLE = 10_000  # rows, or 20 a column if that is more
RARE = 30  # rows that the sample should have of each category


def as_table(block: Block) -> Floats:
    """[X y], stored column by column."""
    table = np.empty((block.n, block.X.shape[1] + 1), order="F")
    table[:, :-1], table[:, -1] = block.X, block.y
    return table


def sample(dataset: Dataset, n_rows: int) -> Block:
    """An even sample, and some rows of each category that it all but misses."""
    rows, size = dataset.rows.map(_unweighted), max(SAMPLE, 20 * dataset.rows.n_columns)
    if n_rows <= size:
        return rows.collect()
    even = _unweighted(draw(rows, size))
    is_dummy = ((even.X == 0) | (even.X == 1)).all(axis=0)
    usual = np.median(even.X[:: size // 100], axis=0)
    members = partial(_members, usual, families(dataset.encoding, is_dummy))
    rare = np.flatnonzero(members(even).sum(axis=0) < RARE)
    if len(rare) == 0:
        return even
    first = partial(_first, members, rare)
    both = Block.join([even, rows.reduce(first, lambda left, right: first(Block.join([left, right])))])
    return both.take(np.unique(both.ids, return_index=True)[1])


def _unweighted(block: Block) -> Block:
    return block._replace(w=None)


def _members(usual: Floats, sets: Floats, block: Block) -> Mask:
    """Rows x groups: an unusual value in each column, then the baseline of each family of dummies."""
    return np.hstack([usual != block.X, np.dot(block.X, sets) == 0])


def _first(members: Callable[[Block], Mask], groups: Ints, block: Block) -> Block:
    inside = members(block)[:, groups]
    return block.take(np.flatnonzero((inside & (inside.cumsum(axis=0) <= RARE)).any(axis=1)))


def without(rows: Rows, ids: Ints) -> Rows:
    """Rows less those with these ids."""

    def keep(block: Block) -> Mask:
        start, stop = ids.searchsorted([block.ids[0], block.ids[-1] + 1])
        return ~np.isin(block.ids, ids[start:stop])

    return rows.where(keep)
