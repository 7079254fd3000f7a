"""Tables of ratings and categories repeat a few distinct rows. Those, with their counts, are the problem."""

from dataclasses import replace

import numpy as np

from steadfit.rows import ArrayRows, Block
from steadfit.rows.base import uniform
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.proof import SHORT


def merge_repeats(whitened: Whitened, glimpse: Block, size: int) -> Whitened | None:
    """The same problem on its distinct rows, if a sample of `size` rows says that there are few of them."""
    targets = glimpse.y[:: 1 + glimpse.n // 200]
    if len(np.unique(targets)) > 0.5 * len(targets):
        return None
    sample = whitened.rows.sample(max(size, SHORT))
    if _distinct(sample).n > sample.n / 5:
        return None
    block = whitened.rows.reduce(_distinct, lambda left, right: _distinct(Block.join([left, right])))
    return replace(whitened, rows=ArrayRows(block.X, block.y, block.w), n=block.n)


def _distinct(block: Block) -> Block:
    """Sort by a hash and merge equal neighbours. A collision can only leave repeats unmerged."""
    key = uniform(block.y.view(np.int64))
    for j, column in enumerate(block.X.T):
        key += uniform(column.view(np.int64), seed=j + 1)
    block = block.take(key.argsort())
    differs = (block.y[1:] != block.y[:-1]) | (block.X[1:] != block.X[:-1]).any(axis=1)
    starts = np.append(0, differs.nonzero()[0] + 1)
    return block.take(starts)._replace(w=np.add.reduceat(block.weigh(np.ones(block.n)), starts))
