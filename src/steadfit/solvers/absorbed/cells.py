"""The cross-tabulation of absorbed effects: which levels meet, and with what weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.rows import Block, Rows

GLIMPSE = 10  # cells for each level, which as a rule connect all of them


def levels_of(block: Block, effect: int) -> Ints:
    """Rows carry their levels as extras, under the effect's number."""
    return block.extras[f"effect{effect}"]


@dataclass(frozen=True, eq=False)
class Cells:
    """Combinations of levels; one may be listed several times. The effect with the most levels is first."""

    sizes: Sequence[int]  # each effect's levels, of which some may have no rows
    levels: Sequence[Ints]
    weight: Floats | None  # None where all are 1
    count: Floats | None

    @classmethod
    def of(cls, rows: Rows, sizes: Sequence[int]) -> "Cells":
        """Rows in memory are their own cells. Others are merged, so that memory does not grow with them."""

        def cells(block: Block) -> list[Cells]:
            levels = [levels_of(block, effect) for effect in range(len(sizes))]
            return [cls(sizes, levels, block.w, block.extras.get("count"))]

        def merge(left: list[Cells], right: list[Cells]) -> list[Cells]:
            lengths = [len(each.levels[0]) for each in left + right]
            return left + right if sum(lengths) < 2 * lengths[0] else [_merged(left + right)]

        return cells(rows.collect())[0] if rows.in_memory else _merged(rows.reduce(cells, merge))

    @once
    def weights(self) -> list[Floats]:
        """Of each level."""
        return [self._totals(effect, self.weight) for effect in range(len(self.sizes))]

    @once
    def counts(self) -> list[Floats]:
        if self.count is self.weight:
            return self.weights
        return [self._totals(effect, self.count) for effect in range(len(self.sizes))]

    def _totals(self, effect: int, values: Floats | None) -> Floats:
        return np.bincount(self.levels[effect], values, self.sizes[effect]).astype(np.float64)

    @once
    def singletons(self) -> list[Mask]:
        """The levels that have a single row, or come to have at most one as such rows are taken away."""
        counts, left = [each.copy() for each in self.counts], list(self.levels)
        while any((each == 1).any() for each in counts):
            is_alone = np.logical_or.reduce([(n == 1)[at] for n, at in zip(counts, left, strict=True)])
            for n, at in zip(counts, left, strict=True):
                np.subtract.at(n, at[is_alone], 1)
            left = [at[~is_alone] for at in left]
        return [(now == 0) & (before > 0) for now, before in zip(counts, self.counts, strict=True)]

    @once
    def parts(self) -> list[tuple[int, Ints, Ints]]:
        """For each effect after the first: the earlier one with which it falls into the most unconnected
        parts, the part of each level of that one, and the part of each of its own."""
        return [
            max(((j, *self._parts(j, k)) for j in range(k)), key=lambda found: found[2].max())
            for k in range(1, len(self.sizes))
        ]

    def _parts(self, larger: int, smaller: int) -> tuple[Ints, Ints]:
        """Each level of the larger effect joins the levels that it meets to one of them."""
        own, size = self.levels[smaller], self.sizes[smaller]
        partner = np.zeros(self.sizes[larger], np.intp)
        partner[self.levels[larger]] = own
        step = 1 + len(own) // (GLIMPSE * size)
        part = _components(partner[self.levels[larger][::step]], own[::step], size)
        if step > 1 and np.ptp(part[self.weights[smaller] > 0]):
            ends = part[partner][self.levels[larger]], part[own]
            is_bridge = ends[0] != ends[1]
            part = _components(ends[0][is_bridge], ends[1][is_bridge], part.max() + 1)[part]
        return part[partner], part

    @once
    def free(self) -> list[Mask]:
        """The levels that have rows, less one of each part: within a part, a constant can move between two
        effects. Three or more effects may leave still more undetermined."""
        free = [weights > 0 for weights in self.weights]
        for is_free, (_, _, part) in zip(free[1:], self.parts, strict=True):
            is_free[np.unique(part, return_index=True)[1]] = False
        return free


def _components(ends: Ints, other_ends: Ints, size: int) -> Any:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(ends)), (ends, other_ends)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def _merged(several: list[Cells]) -> Cells:
    """With each combination once."""
    levels = [np.concatenate(each) for each in zip(*(cells.levels for cells in several), strict=True)]
    cell = np.zeros(len(levels[0]), np.int64)
    for level, size in zip(levels, several[0].sizes, strict=True):
        _, first, cell = np.unique(cell * size + level, return_index=True, return_inverse=True)

    def totals(name: str) -> Floats:
        values = [np.ones(len(c.levels[0])) if (own := getattr(c, name)) is None else own for c in several]
        return np.bincount(cell, np.concatenate(values)).astype(np.float64)

    return Cells(several[0].sizes, [level[first] for level in levels], totals("weight"), totals("count"))
