"""Rows with their absorbed effects taken out of every column and of the target."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import TypeVar

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.core.parallel import CORES, map_reduce
from steadfit.rows import ArrayRows, Block, Dense, Rows
from steadfit.rows.base import add
from steadfit.rows.design import Levels
from steadfit.rows.design.pairs import cross_products
from steadfit.rows.design.stacked import dense_part, placed_parts
from steadfit.rows.memory import BLOCK_CELLS
from steadfit.solvers.absorbed.cells import levels_of
from steadfit.solvers.absorbed.equations import Equations
from steadfit.solvers.problem import Problem

T = TypeVar("T")

HELD_CELLS, LARGE_CELLS = 100_000_000, 4_000_000
GLIMPSE = 1000  # rows whose medians centre the columns
CANCELS = 1e-4  # a column with a smaller share of its size left is demeaned again
MAGNIFIED = 1e4  # how much larger than the gradient the error in a poorly connected panel may be


class DemeanedRows(Rows):
    """They are dense, so coded rows are cut into pieces first. A table in memory keeps them."""

    def __init__(self, source: Rows, effects: list[Floats], cells: int) -> None:
        self.source, self.effects = source, effects
        self.n_columns, self.in_memory = source.n_columns, source.in_memory
        self.held: list[Block] = []
        if source.in_memory and cells <= HELD_CELLS:
            self.held = self.reduce(lambda block: [block])

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = add) -> T:
        if self.held:
            return map_reduce(function, self.held, merge)
        effects, step = self.effects, max(BLOCK_CELLS // (self.n_columns + 1), 4 * self.n_columns)

        def in_pieces(block: Block) -> T:
            if isinstance(block.design, Dense):
                return function(without_effects(effects, block))
            pieces = (block.take(slice(start, start + step)) for start in range(0, block.n, step))
            return reduce(merge, (function(without_effects(effects, piece)) for piece in pieces))

        return _in_large_blocks(self.source, in_pieces, merge)

    def sample(self, size: int, seed: int = 0) -> Block:
        return without_effects(self.effects, self.source.sample(size, seed))


@dataclass(frozen=True, eq=False)
class Demeaned:
    problem: Problem  # with no intercept
    effects: list[Floats]  # for each effect, a row for each column of [X y]
    blur: Floats  # the error that is left in each column of [X y]
    is_held: bool  # as a copy, which no change to the caller's data can reach


def demean(listed: Problem, equations: Equations) -> Demeaned:
    """`listed` holds the other columns, and the levels as extras."""
    moments, sizes, glimpse = listed.moments, equations.cells.sizes, listed.rows.sample(GLIMPSE)
    numbers, columns = dense_part(glimpse.design)
    centre = np.zeros(len(moments.mean))
    centre[columns], centre[-1] = np.median(numbers.dense(), axis=0), np.median(glimpse.y)
    size = np.hypot(moments.mean - centre, moments.deviation)
    rounding = 4 * len(sizes) * EPS * np.hypot(moments.mean, moments.deviation)

    effects = [np.zeros((len(centre), n_levels)) for n_levels in sizes]
    effects[0] += centre[:, None]
    rows = listed.rows
    for is_last in (False, True):
        sums = _in_large_blocks(rows, partial(_level_sums, sizes, centre), add)
        found = equations.solve([each.T.copy() for each in sums], size * moments.weight**0.5)
        effects = [old + new.T for old, new in zip(effects, found, strict=True)]
        rows = demeaned = DemeanedRows(listed.rows, effects, moments.n * len(centre))
        problem = Problem(rows, intercept=False)
        left = problem.spread
        if is_last or not ((rounding < left) & (left < CANCELS * size)).any():
            break
        size, centre = np.maximum(left, rounding), 0 * centre
    error = equations.tolerance * (MAGNIFIED if len(sizes) > 1 else 1)
    return Demeaned(problem, effects, rounding + error * size, bool(demeaned.held))


def _in_large_blocks(rows: Rows, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
    """One pass. Each block has to visit every level, which the usual small ones would spend their time on."""
    if not isinstance(rows, ArrayRows) or rows.n * (rows.n_columns + 1) <= BLOCK_CELLS:
        return rows.reduce(function, merge)
    whole, count = rows.collect(), CORES * (1 + rows.n * (rows.n_columns + 1) // (CORES * LARGE_CELLS))
    edges = np.linspace(0, rows.n, min(count, rows.n) + 1).astype(int)
    return map_reduce(lambda ends: function(whole.take(slice(*ends))), list(pairwise(edges)), merge)


def _level_sums(sizes: Sequence[int], centre: Floats, block: Block) -> tuple[Floats, ...]:
    """For each effect: the weighted sums of [X y] less its centre, with a column for each level."""
    effects = [Levels(levels_of(block, effect), size) for effect, size in enumerate(sizes)]
    sums = tuple(np.zeros((len(centre), size)) for size in sizes)
    for part, columns in [*placed_parts(block.design), (Dense(block.y[:, None]), np.array([-1]))]:
        if isinstance(part, Dense):
            for j, column in zip(columns, part.values.T, strict=True):
                values = block.weigh(column - centre[j])
                for levels, totals in zip(effects, sums, strict=True):
                    totals[j] = levels.totals(values)
        else:
            for levels, totals in zip(effects, sums, strict=True):
                totals[columns, 1:] = cross_products(levels, part, block.w).T
    return sums


def without_effects(effects: list[Floats], block: Block) -> Block:
    columns, looked_up = np.empty((len(effects[0]), block.n)), np.empty(block.n)
    for j, column in enumerate([*block.X.T, block.y]):
        for effect, values in enumerate(effects):
            values[j].take(levels_of(block, effect), out=looked_up, mode="wrap")  # so it needs no buffer
            column = np.subtract(column, looked_up, out=columns[j])
    return block._replace(design=Dense(columns[:-1].T), y=columns[-1])
