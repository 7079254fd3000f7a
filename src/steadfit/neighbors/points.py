"""Exact search among rows in memory."""

from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.neighbors.copies import equal_rows
from steadfit.neighbors.indexes import Screen, Tree
from steadfit.neighbors.metric import WIDEST_TIE, Metric
from steadfit.neighbors.shells import NOWHERE, Shells, flat_positions
from steadfit.rows import Block

CELLS = 500_000  # coordinates of candidates held at once by each thread
PILOTS = 32
FINER = {"float32": "float64", "float64": "tree"}


class Plan(NamedTuple):
    method: str  # "tree", or the precision of a screen
    m: int  # candidates for each query

    def after(self, blurred: Mask, n: int) -> "Plan":
        """What to try next for queries that this plan left unproven."""
        if self.method in FINER and blurred.mean() > 0.5:
            return Plan(FINER[self.method], self.m)
        return Plan(self.method, min(self.m + max(self.m // 2, 24), n))


class _Attempt(NamedTuple):
    shells: Shells
    proven: Mask
    blurred: Mask  # whether the index rounds too coarsely to tell this query's candidates apart


class Points:
    """The distinct rows of a block. Duplicates become one point, so they cost nothing to search."""

    def __init__(self, block: Block, metric: Metric, repeats: bool) -> None:
        self.metric = metric
        self._indexes: dict[str, Tree | Screen] = {}
        self.X = np.ascontiguousarray(block.X)
        self.sums = [*counts_and_weights(block, repeats), block.weigh(block.y)]
        if (runs := equal_rows(self.X)) is not None:
            order, starts = runs
            self.X = self.X.take(order[starts], axis=0)
            self.sums = [np.add.reduceat(part[order], starts) for part in self.sums]
        self.rows_each = float(self.sums[0].mean())
        glimpse = np.sort(self.X[:: len(self.X) // 64 + 1], axis=0)
        self.centre = glimpse[len(glimpse) // 2]

    def index(self, method: str) -> Tree | Screen:
        if method not in self._indexes:
            placed = self._place(self.X)
            self._indexes[method] = Tree(placed) if method == "tree" else Screen(placed, np.dtype(method))
        return self._indexes[method]

    def plan(self, queries: Floats, reach: Floats) -> Plan:
        """How to start. Before much work, a few queries show how far ties and rounding widen the search."""
        n, least = len(self.X), reach.min()  # more is for a query's own copies, which are one point
        m = int(min(least, 2 * least / self.rows_each + 2))
        method = self._quickest(len(queries), m)
        plan = Plan(method, min(m + (1 if method == "tree" else 2), n))
        if len(queries) > 16 * PILOTS:
            step = len(queries) // PILOTS
            while self.batch(plan) >= PILOTS:
                trial = self._attempt(queries[::step], reach[::step], plan)
                if trial.proven.mean() > 0.8:
                    break
                plan = plan.after(trial.blurred[~trial.proven], n)
        if plan.m < n:
            self.index(plan.method)  # built once, before the threads need it
        return plan

    def around(self, queries: Floats, reach: Floats, plan: Plan) -> Shells:
        """The shells that hold the nearest `reach` rows of each query, and all that tie with them."""
        pieces, waiting = [], np.arange(len(queries))
        while True:
            step, unproven, doubts = self.batch(plan), [], []
            for start in range(0, len(waiting), step):
                at = waiting[start : start + step]
                shells, proven, blurred = self._attempt(queries[at], reach[at], plan)
                if proven.any():
                    done = shells if proven.all() else Shells(*(part[proven] for part in shells))
                    pieces.append((at[proven], done))
                unproven.append(at[~proven])
                doubts.append(blurred[~proven])
            if not len(waiting := np.concatenate(unproven)):
                return Shells.assemble(pieces)
            plan = plan.after(np.concatenate(doubts), len(self.X))

    def batch(self, plan: Plan) -> int:
        """How many queries to take at once."""
        return max(CELLS // (plan.m * (self.X.shape[1] + 4)), 1)

    def _quickest(self, queries: int, m: int) -> str:
        """By measured costs, in nanoseconds."""
        n, p = self.X.shape
        screen = queries * (n * (0.22 + 0.012 * p) + 80 * m)
        tree = queries * (45 * m + 15 * m**0.6 * 1.85 ** min(p, 40) * (n / 1e4) ** min(p / 20, 0.5))
        return "tree" if tree + (0 if "tree" in self._indexes else 120 * n) < screen else "float32"

    def _attempt(self, queries: Floats, reach: Floats, plan: Plan) -> _Attempt:
        if plan.m == len(self.X):
            found, floor = np.tile(np.arange(plan.m), (len(queries), 1)), np.full(len(queries), 2 * NOWHERE)
        else:
            found, floor = self.index(plan.method).propose(self._place(queries), plan.m)
        distance = self.metric.between(queries, self.X.take(found, axis=0))
        order = flat_positions(distance.argsort(axis=1), plan.m)
        found, distance = found.take(order), distance.take(order)
        shells = Shells(distance, *(part.take(found) for part in self.sums))
        shells, radius = shells.fold(self.metric).cut(reach)
        farthest = distance[:, -1]
        spread = farthest - distance[:, 0]
        blurred = (farthest - floor > spread / 4) & (spread > WIDEST_TIE * farthest)
        return _Attempt(shells, radius + 2 * self.metric.slack(radius) < floor, blurred)

    def _place(self, X: Floats) -> Floats:
        placed: Floats = X - self.centre
        placed *= self.metric.stretch
        return placed


def counts_and_weights(block: Block, repeats: bool) -> tuple[Floats, Floats]:
    """What each row adds towards k, and its weight in the average."""
    ones = np.ones(block.n)
    weights = ones if block.w is None else block.w
    return weights if repeats else ones, weights
