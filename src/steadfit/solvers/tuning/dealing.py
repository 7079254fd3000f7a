"""Dealing rows into folds, and sampling them, by their rank in an order that their content decides.

So tuning gives the same answer however the rows are stored or ordered, in any units and under any names.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block, Rows
from steadfit.rows.base import add, uniform
from steadfit.solvers.columns import Columns
from steadfit.solvers.problem import Problem
from steadfit.solvers.tuning.folds import Folds, Scheme, labels_of

FOLDS = 5
LISTED = 20_000  # rows; more are dealt by chance, and their times are judged from a sample
MAX_SORTED = 2_000_000  # rows; more keep their own order, as sorting would take longer than the fit


def deal(rows: Rows) -> tuple[Folds, Callable[[Block], Ints]]:
    """Folds for rows that need not be in memory, and the parts of any block's rows.

    They are by time if the rows have one, else by group if they have that. Groups are first sorted by their
    targets, so that names and order do not matter. There are fewer than five if there must be, down to two.
    """
    roles = rows.sample(1).extras
    scheme: Scheme = "time" if "time" in roles else "group" if "group" in roles else "shuffled"
    label: Callable[[Block], NDArray[Any]] = partial(labels_of, scheme=scheme)
    if scheme == "time":
        known = np.unique(label(sample(rows, LISTED)))
        keys = np.arange(len(known))
    elif scheme == "group":
        known, means = _group_means(rows, lambda block: block.y)
        if (np.diff(np.sort(means)) <= 1e-12 * np.abs(means).max()).any():
            rank = _ranks(rows)[1]
            known, means = _group_means(rows, lambda block: uniform(rank(block)))
        keys = means.argsort(kind="stable").argsort()
    else:
        n, label = _ranks(rows)
        if n > LISTED:
            return Folds(scheme, np.arange(FOLDS), FOLDS, 0), partial(_by_chance, label)
        known = keys = np.arange(n)
    folds = Folds(scheme, keys, FOLDS, seed=0)
    folds = replace(folds, count=min(FOLDS, max(folds.possible, 2)))
    folds.check()
    return folds, partial(_part_of, label, known[1:], folds.parts())


def sample(rows: Rows, size: int) -> Block:
    """All the rows, or about `size` of them, drawn by weight and weighted to stand for all."""
    n, weight = rows.reduce(lambda block: (block.n, block.weight))
    if n <= size:
        return rows.collect()
    return Block.join(rows.reduce(partial(_drawn, _ranks(rows)[1], size / weight)))


def _group_means(rows: Rows, values_of: Callable[[Block], NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The groups in order, and the weighted mean of each."""

    def totals(block: Block) -> list[NDArray[Any]]:
        groups, at = np.unique(block.extras["group"], return_inverse=True)
        return [np.array([groups, np.bincount(at, block.weigh(values_of(block))), np.bincount(at, block.w)])]

    groups, sums, weights = np.hstack(rows.reduce(totals))
    groups, at = np.unique(groups, return_inverse=True)
    return groups, np.bincount(at, sums) / np.bincount(at, weights)


def _by_chance(rank: Callable[[Block], Ints], block: Block) -> Ints:
    return (uniform(rank(block)) * FOLDS).astype(np.int64)


def _part_of(label: Callable[[Block], NDArray[Any]], edges: NDArray[Any], parts: Ints, block: Block) -> Ints:
    return parts[edges.searchsorted(label(block), side="right")]


def _ranks(rows: Rows) -> tuple[int, Callable[[Block], Ints]]:
    """The number of rows, and the ranks of any block's."""
    n, spans, targets = rows.reduce(lambda block: (block.n, [(block.ids[0], block.n)], [block.y]), _gathered)
    (first_ids, sizes), rank = np.array(spans).T, None
    if n <= MAX_SORTED:
        y = np.concatenate(targets)
        order, rank = y.argsort(), np.empty(n, np.int64)
        if not np.diff(y[order]).all():
            order = (y + _tie_breaker(rows)).argsort()
        rank[order] = np.arange(n)
    return n, partial(_rank_of, first_ids, sizes.cumsum() - sizes, rank)


def _gathered(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    n, spans, targets = add(left, right)
    return n, spans, targets if n <= MAX_SORTED else []


def _tie_breaker(rows: Rows) -> Floats:
    """For each row, the sum of what each column alone predicts."""
    columns = Columns.of(Problem(rows))
    slopes = columns.covariance / np.where(columns.deviation > 0, columns.deviation**2, np.inf)[:-1]
    return np.concatenate(rows.reduce(lambda block: [block.design.times(slopes)]))


def _rank_of(first_ids: Ints, starts: Ints, rank: Ints | None, block: Block) -> Ints:
    start = starts[first_ids.searchsorted(block.ids[0])]
    return np.arange(start, start + block.n) if rank is None else rank[start : start + block.n]


def _drawn(rank: Callable[[Block], Ints], rate: float, block: Block) -> list[Block]:
    weights = block.weigh(np.ones(block.n))
    kept = np.flatnonzero(uniform(rank(block), seed=1) < rate * weights)
    return [block.take(kept)._replace(w=np.maximum(rate * weights[kept], 1.0))]
