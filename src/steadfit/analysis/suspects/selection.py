"""The rows to learn from, and the rows that are left without the suspects."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.neighbors import Compact
from steadfit.rows import Block, Rows
from steadfit.rows.draw import draw

SAMPLE = 10_000  # rows, or 20 a column of X if that is more
RARE = 30  # rows that the sample should have of each level


def as_table(block: Block) -> Floats:
    """[X y] of compact rows, stored column by column."""
    table = np.empty((block.n, block.X.shape[1] + 1), order="F")
    table[:, :-1], table[:, -1] = block.X, block.y
    return table


def sample_size(compact: Compact) -> int:
    return max(SAMPLE, 20 * compact.n_columns)


def sample(rows: Rows, compact: Compact, n_rows: int) -> Block:
    """An even sample of compact rows, and some of each kind that it all but misses."""
    rows, size = rows.map(_unweighted), sample_size(compact)
    if n_rows <= size:
        return rows.collect()
    even = _unweighted(draw(rows, size))
    rare = _Rare.of(even.X, compact)
    if not (rare.patterns.any() or any(levels.any() for levels in rare.levels.values())):
        return even
    both = Block.join([even, rows.reduce(rare.first, lambda *two: rare.first(Block.join(two)))])
    return both.take(np.unique(both.ids, return_index=True)[1])


def _unweighted(block: Block) -> Block:
    return block._replace(w=None)


@dataclass(frozen=True)
class _Rare:
    """The kinds of row of which a sample has too few."""

    usual: Floats  # the median of each column
    switches: Mask  # the numbers that are 0 or 1
    patterns: Mask  # which of `_patterns` are rare
    levels: dict[int, Mask]  # for each category, which of its levels are

    @classmethod
    def of(cls, X: Floats, compact: Compact) -> "_Rare":
        is_number = compact.n_levels == 0
        usual, switches = (
            np.median(X[:: len(X) // 100], axis=0),
            ((X == 0) | (X == 1)).all(axis=0) & is_number,
        )
        patterns = (_patterns(X, usual, switches).sum(axis=0) < RARE) & np.append(is_number, switches.any())
        counts = zip(compact.categories.tolist(), compact.totals(X, None), strict=True)
        return cls(usual, switches, patterns, {j: count < RARE for j, count in counts})

    def first(self, block: Block) -> Block:
        """The first rows of each kind."""
        inside = _patterns(block.X, self.usual, self.switches)[:, self.patterns]
        kept = np.asarray((inside & (inside.cumsum(axis=0) <= RARE)).any(axis=1))
        for j, is_rare in self.levels.items():
            codes = block.X[:, j].astype(np.intp)
            order = codes.argsort(kind="stable")
            rank_in_level = np.arange(block.n) - codes[order].searchsorted(codes[order])
            kept[order] |= is_rare[codes[order]] & (rank_in_level < RARE)
        return block.take(np.flatnonzero(kept))


def _patterns(X: Floats, usual: Floats, switches: Mask) -> Mask:
    """Rows x patterns: an unusual value in each column, then no switch on."""
    return np.column_stack([usual != X, ~X[:, switches].any(axis=1)])


def without(rows: Rows, ids: Ints) -> Rows:
    """Rows less those with these ids."""

    def keep(block: Block) -> Mask:
        start, stop = ids.searchsorted([block.ids[0], block.ids[-1] + 1])
        return ~np.isin(block.ids, ids[start:stop])

    return rows.where(keep)
