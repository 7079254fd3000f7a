"""Equal rows, and whether they are copies of one observation or equal by chance.

A held-out row whose copy is among the training rows is not held out: k = 1 then looks unbeatable.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block
from steadfit.rows.base import uniform

DISAGREEING = 0.2  # equal features mark copies if their targets differ this much less often than others
AGREEING = 100.0  # or if they agree this much more often
BEYOND_CHANCE = 3.0  # and if there are this many times more of them than independent features would give
LEVEL = 10  # rows that come this often are levels of the features, which new rows will have too
NO_COPY = -1


def originals(rows: Block, counts: Floats) -> Ints:
    """For each row, the position of its first copy, or NO_COPY where equal rows are separate observations.

    A row stands for `counts` rows, so that whole weights and repeats are judged alike.
    """
    first, total = np.full(rows.n, NO_COPY), float(counts.sum())
    if not rows.X.size:
        return first
    runs = equal_rows(rows.X)
    if not (twins := total - (rows.n if runs is None else len(runs[1]))):
        return first
    table = np.column_stack([rows.X, rows.y]) + 0.0  # no negative zeros
    order, starts = equal_rows(table) or (np.arange(rows.n), np.arange(rows.n))
    sizes = np.add.reduceat(counts[order], starts)
    if (
        len(starts) > 1
        and (usual := np.median(sizes)) < LEVEL
        and _are_copies(table[order[starts]], total, twins)
    ):
        common = sizes >= max(LEVEL * usual, total / 100)  # such as the zeros of every idle day
        leaders = np.where(common, NO_COPY, np.minimum.reduceat(order, starts))
        first[order] = leaders.repeat(np.diff(starts, append=rows.n))
    return first


def _are_copies(distinct: Floats, total: float, twins: float) -> bool:
    """Of `total` rows, `twins` repeat the features of another, and all but `distinct` its target too."""
    copies, chance = total - len(distinct), _chance_of_a_match(distinct[:, -1])
    if twins - copies > DISAGREEING * (1 - chance) * twins and copies <= AGREEING * chance * twins:
        return False
    return copies > BEYOND_CHANCE * total * total / 2 * prod(map(_chance_of_a_match, distinct[:, :-1].T))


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
