"""Equal rows, and whether they are copies of one observation or equal by chance.

A held-out row whose copy is among the training rows is not held out: k = 1 then looks unbeatable.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.arrays import Floats, Ints
from steadfit.rows import Block
from steadfit.rows.base import uniform

# Rows with equal features are copies if their targets differ at most this share as often as any two rows',
DISAGREEING = 0.2
AGREEING = 100.0  # or agree this many times as often,
BEYOND_CHANCE = 3.0  # and there are this many times more of them than independent features would give.
LEVEL = 10  # But a typical row that comes this often is a level, which new rows will have too.


def originals(rows: Block, counts: Floats) -> Ints | None:
    """For each row, the position of its first copy; None if rows are equal no more than chance explains.

    A row stands for `counts` rows, so that whole weights and repeats are judged alike.
    """
    if not rows.X.size:
        return None
    same_features = equal_rows(rows.X)
    total = float(counts.sum())
    twins = total - (rows.n if same_features is None else len(same_features[1]))
    if twins == 0:
        return None
    table = np.column_stack([rows.X, rows.y]) + 0.0  # no negative zeros
    order, starts = equal_rows(table) or (np.arange(rows.n), np.arange(rows.n))
    copies = total - len(starts)
    if len(starts) < 2 or np.median(np.add.reduceat(counts[order], starts)) >= LEVEL:
        return None
    *features, target = map(_chance_of_a_match, table[order[starts]].T)
    nearly_all_agree = twins - copies <= DISAGREEING * (1 - target) * twins
    if not (nearly_all_agree or copies > AGREEING * target * twins):
        return None
    if copies <= BEYOND_CHANCE * total * total / 2 * np.prod(features):
        return None
    first = np.empty(rows.n, np.int64)
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=rows.n))
    return first


def equal_rows(X: Floats) -> tuple[Ints, Ints] | None:
    """An order that brings equal rows together, and where each run starts; None if all rows differ.

    A collision of hashes can only split a run, and its parts still tie.
    """
    if _all_differ(X[:, 0]):
        return None
    bits = np.ascontiguousarray(X).view(np.uint64)
    factors = (uniform(np.arange(X.shape[1])) * 2.0**63).astype(np.uint64) | np.uint64(1)
    hashes = (bits ^ (bits >> np.uint64(32))) @ factors
    if _all_differ(hashes):
        return None
    order = hashes.argsort()
    rows = X.take(order, axis=0)
    return order, np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))


def _all_differ(values: NDArray[Any]) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def _chance_of_a_match(values: Floats) -> float:
    """That two of these values, drawn at random, are equal."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1.0)) / (len(values) * (len(values) - 1))
