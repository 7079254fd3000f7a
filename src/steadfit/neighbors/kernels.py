"""A compiled k-d tree. It avoids branches that cannot be predicted, and so far outruns SciPy's.

Points are the columns of an array, followed by LEAF columns of padding. Node k holds those from `nodes[k, 0]`
to `nodes[k, 1]`, in the box from `boxes[k, 0]` to `boxes[k, 1]`. Its children are `nodes[k, 2]` and the next
node, split along the axis `nodes[k, 3]`; a leaf has 0 for them. `order` tells where each point was at first.
"""

from typing import Any

import numpy as np
from numba import njit

from steadfit.core.arrays import Floats, Ints

LEAF = 64  # points


@njit(nogil=True, cache=True, fastmath=True)
def build(points: Floats, order: Ints, nodes: Ints, boxes: Floats, node: int, first: int, end: int) -> None:
    """Halve each box below `node` along its longest side, into the spare nodes from `first` to `end`."""
    pairs = np.empty((2, len(order) + 1), np.uint32)
    n_nodes, following = first, first
    while node < n_nodes:
        start, stop, box, longest = nodes[node, 0], nodes[node, 1], boxes[node], 0
        for j in range(len(points)):
            box[0, j], box[1, j] = _range(points[j, start:stop])
            if box[1, j] - box[0, j] > box[1, longest] - box[0, longest]:
                longest = j
        if stop - start > LEAF and n_nodes + 2 <= end:
            middle = (box[0, longest] + box[1, longest]) / 2
            n_low, n_pairs = _misplaced(points[longest, start:stop], middle, pairs)
            if n_low < stop - start:
                _swap(order[start:stop], pairs, n_pairs)
                for j in range(len(points)):
                    _swap(points[j, start:stop], pairs, n_pairs)
                nodes[n_nodes, 0], nodes[n_nodes, 1] = start, start + n_low
                nodes[n_nodes + 1, 0], nodes[n_nodes + 1, 1] = start + n_low, stop
                nodes[node, 2], nodes[node, 3], n_nodes = n_nodes, longest, n_nodes + 2
        node, following = following, following + 1


@njit(inline="always")
def _range(values: Floats) -> tuple[float, float]:
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return low, high


@njit(inline="always")
def _misplaced(values: Floats, middle: float, pairs: Any) -> tuple[int, int]:
    """How many values are low, and how many `pairs` of positions must swap to bring those first."""
    n_low = n_early = n_late = 0
    for i in range(len(values)):
        n_low += values[i] <= middle
    for i in range(n_low):
        pairs[0, n_early] = i
        n_early += values[i] > middle
    for i in range(n_low, len(values)):
        pairs[1, n_late] = i
        n_late += values[i] <= middle
    return n_low, n_early


@njit(inline="always")
def _swap(values: Any, pairs: Any, count: int) -> None:
    for i in range(count):
        values[pairs[0, i]], values[pairs[1, i]] = values[pairs[1, i]], values[pairs[0, i]]


@njit(nogil=True, cache=True, fastmath=True)
def search(
    points: Floats, nodes: Ints, boxes: Floats, queries: Floats, turns: Ints, mask: int, best: Ints
) -> None:
    """Put the keys of nearer points into each query's row of `best`, which stays in order.

    A key is the bits of a squared distance, of which those in `mask` give way to the point's position.
    """
    stack, gaps = np.empty(len(nodes), np.int64), np.empty(len(nodes))
    squares, keys, m = np.empty(LEAF), np.empty(LEAF + 1, np.int64), best.shape[1]
    bits, distances = squares.view(np.int64), best.view(np.float64)
    for q in turns:
        stack[0], gaps[0], top = 0, 0.0, 0
        while top >= 0:
            node, gap = stack[top], gaps[top]
            top -= 1
            if gap >= distances[q, m - 1]:
                continue
            gap = 0.0  # that was along one axis; this is to the whole box
            for j in range(len(points)):
                x = queries[q, j]
                gap += (x - min(max(x, boxes[node, 0, j]), boxes[node, 1, j])) ** 2
            if gap >= distances[q, m - 1]:
                continue
            while nodes[node, 2]:
                child, axis = nodes[node, 2], np.uint64(nodes[node, 3])
                beyond = queries[q, axis] - (boxes[node, 0, axis] + boxes[node, 1, axis]) / 2
                top += 1
                stack[top], gaps[top], node = child + (beyond <= 0), beyond**2, child + (beyond > 0)
            for start in range(nodes[node, 0], nodes[node, 1], LEAF):
                for i in range(LEAF):
                    squares[i] = 0.0
                for j in range(len(points)):
                    x = queries[q, j]
                    for i in range(LEAF):
                        squares[i] += (points[j, np.uint64(start + i)] - x) ** 2
                count, worst = 0, best[q, m - 1]
                for i in range(min(LEAF, nodes[node, 1] - start)):
                    keys[np.uint64(count)] = key = (bits[i] & ~mask) | (start + i)
                    count += key < worst
                for k in range(count):
                    key, before = keys[k], 0
                    for i in range(m):
                        here = best[q, i]
                        best[q, i], before = max(before, min(here, key)), here
