"""Samples that are the same however the rows are stored.

`Rows.sample` differs between arrays, files and clusters. That is harmless for a convex loss, but a
search among local minima must start alike to end alike. So marks are set along the running total
of the weights, and a row is drawn once for each mark that falls in it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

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


def sample_by_content(rows: Rows, size: int, columns: Mapping[str, int]) -> Block:
    """All the rows if they are at most `size`, and otherwise about so many, whatever their order.

    Rows are chosen by a hash of y and of some dense `columns`, given by name. Rows with one hash become
    one, with their summed weight and the other columns of the first. So repeats do not crowd a sample.
    """
    n_rows = rows.reduce(lambda block: block.extras["count"].sum() if "count" in block.extras else block.n)
    if n_rows <= size:
        return rows.collect()
    factors = {j: np.uint64(2 * crc32(name.encode()) ** 2 % 2**64 + 1) for name, j in columns.items()}
    share = size / n_rows
    while True:
        sample = _distinct(Block.join(rows.reduce(partial(_below, share, factors))))
        if share >= 1:
            return sample
        if 2 * sample.n >= size:  # a much repeated row that is drawn must not outweigh all the others
            weights = sample.weigh(np.ones(sample.n))
            return sample._replace(w=np.minimum(weights, np.quantile(weights, 0.999)))
        share *= size / (sample.n + 1)


def _below(share: float, factors: Mapping[int, np.uint64], block: Block) -> list[Block]:
    X, hashes = block.X, _bits(block.y)
    for j, factor in factors.items():
        hashes += factor * _bits(X[:, j])
    block = block._replace(extras={"hash": hashes})
    return [_distinct(block.take(np.flatnonzero(uniform(hashes.view(np.int64)) < share)))]


def _bits(values: Floats) -> NDArray[np.uint64]:
    """Round numbers differ only in their high bits, which a product would push out."""
    bits = values.view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def _distinct(block: Block) -> Block:
    hashes, place = np.unique(block.extras["hash"], return_inverse=True)
    first = np.empty(len(hashes), np.intp)
    first[place[::-1]] = np.arange(block.n)[::-1]
    return block.take(first)._replace(w=np.bincount(place, block.w).astype(np.float64))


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
