"""A sample that is the same however the rows are stored.

`Rows.sample` differs between arrays, files and clusters. That is harmless for a convex loss, but a
search among local minima must start alike to end alike. So marks are set along the running total
of the weights, and a row is drawn once for each mark that falls in it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block, Rows
from steadfit.rows.base import uniform


def _even(block: Block) -> Floats:
    return np.ones(block.n)


def draw(rows: Rows, size: int, importance: Callable[[Block], Floats] = _even) -> Block:
    """Up to `size` rows, drawn by weight times importance in two passes, and weighted to stand for all."""
    totals = rows.reduce(lambda block: [(block.ids[0], block.total(importance(block)))])
    firsts, masses = map(np.array, zip(*totals, strict=True))
    edges = np.append(0.0, masses.cumsum())
    return Block.join(rows.reduce(partial(_marked, importance, firsts, edges, marks(size) * edges[-1])))


def marks(size: int) -> Floats:
    """One point in each of `size` equal stretches from 0 to 1."""
    stretches = np.arange(size)
    return (stretches + uniform(stretches)) / size


def _marked(
    importance: Callable[[Block], Floats], firsts: Ints, edges: Floats, points: Floats, block: Block
) -> list[Block]:
    at = int(firsts.searchsorted(block.ids[0]))
    inside = points[(points >= edges[at]) & (points < edges[at + 1])] - edges[at]
    factor = importance(block)
    hits = block.weigh(factor).cumsum().searchsorted(inside)
    positions, counts = np.unique(np.minimum(hits, block.n - 1), return_counts=True)
    return [block.take(positions)._replace(w=counts / factor[positions])]
