"""The rows to learn from, and the rows that are left without the suspects."""

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.neighbors import Compact
from steadfit.rows import Block, Rows
from steadfit.rows.draw import draw

SAMPLE = 10_000  # rows, or 20 a column of X if that is more
RARE = 30  # rows that the sample should have of each level


def sample_size(compact: Compact) -> int:
    return max(SAMPLE, 20 * compact.n_columns)


def sample(rows: Rows, compact: Compact, n_rows: int) -> Block:
    """An even sample of compact rows, and some of each kind that it all but misses."""
    rows, size = rows.map(_unweighted), sample_size(compact)
    if n_rows <= size:
        return rows.collect()
    even = _unweighted(draw(rows, size))
    kinds = _Kinds(even.X, compact)
    if not kinds.is_rare.any():
        return even
    rare = rows.reduce(kinds.first_rare, lambda left, right: kinds.first_rare(Block.join([left, right])))
    both = Block.join([even, rare])
    return both.take(np.unique(both.ids, return_index=True)[1])


def _unweighted(block: Block) -> Block:
    return block._replace(w=None)


class _Kinds:
    """The kinds of row in a sample: each level, an unusual value of each number, and no 0/1 number on."""

    def __init__(self, X: Floats, compact: Compact) -> None:
        self.is_number = compact.n_levels == 0
        self.usual = np.median(np.nan_to_num(X[:: len(X) // 100]), axis=0)
        self.switches = self.is_number & ((X == 0) | (X == 1)).all(axis=0)
        sizes = np.append(np.maximum(compact.n_levels, 2), 2)
        self.starts = sizes.cumsum() - sizes
        self.is_rare = np.bincount(self._of(X).ravel(), minlength=sizes.sum()) < RARE
        self.is_rare[self.starts[np.append(self.is_number, True)]] = False  # the usual is no kind

    def _of(self, X: Floats) -> Ints:
        """Each row's kind in each column, and then by its switches."""
        codes = np.where(self.is_number, self.usual != np.nan_to_num(X), X)
        none_on = ~X[:, self.switches].any(axis=1)
        return np.asarray(np.column_stack([codes, none_on]) + self.starts, np.int64)

    def first_rare(self, block: Block) -> Block:
        """The first rows of each rare kind."""
        kinds = self._of(block.X)
        rows, columns = np.nonzero(self.is_rare[kinds])
        order = kinds[rows, columns].argsort(kind="stable")
        rows, kinds = rows[order], kinds[rows, columns][order]
        rank_in_kind = np.arange(len(kinds)) - kinds.searchsorted(kinds)
        return block.take(np.unique(rows[rank_in_kind < RARE]))


def without(rows: Rows, ids: Ints) -> Rows:
    """Rows less those with these ids."""

    def keep(block: Block) -> Mask:
        start, stop = ids.searchsorted([block.ids[0], block.ids[-1] + 1])
        return ~np.isin(block.ids, ids[start:stop])

    return rows.where(keep)
