"""The first two passes over rows that are not dense.

The largest category gives each of its levels an intercept of its own, and all other columns are "the rest".
Without a category, all rows are one group. One pass counts the levels and finds where the numbers lie;
the next sums the products of the columns, with any that are far from zero moved there.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.rows import Block, Dense, Design, Rows
from steadfit.rows.design import Bordered, Grouped, Levels, Stacked
from steadfit.rows.design.stacked import dense_part, largest_category, placed_parts
from steadfit.solvers.problem.moments import DRIFT, LARGEST, MAX_COLUMNS, Moments, measure

FAR = 10.0  # a mean this many deviations from zero is subtracted from every block
MAX_BORDER = 200_000_000  # levels of the largest category x other columns


@dataclass(frozen=True)
class Census:
    numbers: Moments  # of the dense columns and the target
    level_weights: Floats  # of the largest category, the baseline first
    number_columns: Ints
    level_columns: Ints
    n_columns: int

    def __add__(self, other: "Census") -> "Census":
        weights = self.level_weights + other.level_weights
        return replace(self, numbers=self.numbers + other.numbers, level_weights=weights)


def take_census(block: Block) -> Census:
    (numbers, number_columns), (levels, level_columns) = (
        dense_part(block.design),
        largest_category(block.design),
    )
    others = block.design.n_columns - len(level_columns)
    if others > MAX_COLUMNS or others * len(level_columns) > MAX_BORDER:
        limit = min(MAX_COLUMNS, MAX_BORDER // max(len(level_columns), 1))
        beside = f" beside a category of {len(level_columns) + 1:,} levels" if len(level_columns) else ""
        raise DataError(f"X has {others:,} columns{beside}; the limit is {limit:,}.")
    try:
        moments = measure(block._replace(design=numbers), number_columns)
    except DataError:
        block.check_finite()  # names the first cell, which may be a sparse one
        raise
    weights = levels.totals(block.w) if levels is not None else np.array([block.weight])
    return Census(moments, weights, number_columns, level_columns, block.design.n_columns)


@dataclass(frozen=True, eq=False)
class Grouping:
    """How the user's rows become grouped ones."""

    intercept: bool
    group_of_level: Ints  # from 1; 0 for a level with no rows, and for the baseline without an intercept
    level_columns: Ints  # where the levels after the baseline stand in the user's X
    rest_columns: Ints  # and where the rest does
    shift: Floats  # subtracted from each column of the rest
    target_shift: float
    derived: Floats | None = None  # more columns for the rest, as mixtures of all the others

    @property
    def n_groups(self) -> int:
        return int(self.group_of_level.max())

    def apply(self, design: Design) -> Grouped:
        levels, _ = largest_category(design)
        codes = self.group_of_level.take(np.zeros(len(design), np.intp) if levels is None else levels.level)
        parts = [
            (part, self.rest_columns.searchsorted(at))
            for part, at in placed_parts(design)
            if part is not levels
        ]
        parts = [(self._shifted(part, at), at) for part, at in parts] or [dense_part(design)]
        grouped = Grouped(Levels(codes, self.n_groups + 1), _stacked(parts))
        if self.derived is None:
            return grouped
        added = len(self.rest_columns) + np.arange(self.derived.shape[1])
        return Grouped(grouped.groups, _stacked([*parts, (Dense(grouped.times(self.derived)), added)]))

    def on_block(self, block: Block) -> Block:
        y = block.y - self.target_shift if self.target_shift else block.y
        return block._replace(design=self.apply(block.design), y=y)

    def _shifted(self, part: Design, columns: Ints) -> Design:
        return Dense(part.dense() - self.shift[columns]) if self.shift[columns].any() else part


def _stacked(parts: list[tuple[Design, Ints]]) -> Design:
    return parts[0][0] if len(parts) == 1 else Stacked(*zip(*parts, strict=True))


@dataclass(frozen=True, eq=False)
class GroupedMoments:
    n: int
    weight: float
    mean: Floats  # of each column of [X y]
    deviation: Floats
    grouping: Grouping
    gram: Bordered  # the means of the products of the grouped columns
    pull: Floats  # and of their products with the target
    target_square: float

    def agrees_with(self, other: "Moments | GroupedMoments") -> bool:
        """Whether both may be sums over the same rows."""
        if not isinstance(other, GroupedMoments) or (other.n, len(other.gram)) != (self.n, len(self.gram)):
            return False
        size = np.sqrt(self.gram.diagonal())
        probe = np.divide(np.cos(np.arange(len(size))), size, out=0 * size, where=size > 0)
        return bool(
            abs(other.weight - self.weight) <= DRIFT * self.weight
            and np.allclose(other.mean, self.mean, rtol=DRIFT, atol=DRIFT * self.deviation)
            and np.allclose(other.deviation, self.deviation, rtol=1e-6, atol=0)
            and (np.abs(other.pull - self.pull) <= DRIFT * size * self.target_square**0.5).all()
            and (np.abs(other.gram @ probe - self.gram @ probe) <= DRIFT * size * len(size)).all()
        )


def measure_grouped(rows: Rows, census: Census, intercept: bool) -> GroupedMoments:
    numbers, p = census.numbers, census.n_columns
    has_effect = census.level_weights > 0
    has_effect[0] &= intercept
    rest_columns = np.setdiff1d(np.arange(p), census.level_columns, assume_unique=True)
    shift = np.zeros(p + 1)
    far = intercept & (np.abs(numbers.mean) > FAR * numbers.deviation)
    shift[np.append(census.number_columns, p)] = np.where(far, numbers.mean, 0.0)
    grouping = Grouping(
        intercept,
        has_effect.cumsum() * has_effect,
        census.level_columns,
        rest_columns,
        shift[rest_columns],
        shift[p],
    )
    gram, pull, sums, target_square = mean_products(rows, grouping, numbers.weight)
    squares = gram.corner.diagonal()
    if not (squares < LARGEST**2).all():
        rows.reduce(Block.check_finite, lambda *_: None)
        column = rest_columns[np.argmin(squares < LARGEST**2)]
        raise DataError(f"Column {column} of X is beyond the limit of {LARGEST:g} in size. Change its units.")

    mean, variance = np.empty((2, p + 1))
    shares = census.level_weights[1:] / numbers.weight
    mean[census.level_columns], variance[census.level_columns] = shares, shares * (1 - shares)
    mean[rest_columns], variance[rest_columns] = sums, squares - sums * sums
    measured = np.append(census.number_columns, p)
    mean[measured], variance[measured] = numbers.mean, numbers.deviation**2
    deviation = np.sqrt(np.maximum(variance, 0.0))
    return GroupedMoments(numbers.n, numbers.weight, mean, deviation, grouping, gram, pull, target_square)


def mean_products(rows: Rows, grouping: Grouping, weight: float) -> tuple[Bordered, Floats, Floats, float]:
    """Means of the grouped columns' products with each other and with y, of the rest itself, and of y²."""
    return rows.reduce(partial(_shares_of_products, grouping, weight))


def _shares_of_products(
    grouping: Grouping, weight: float, block: Block
) -> tuple[Bordered, Floats, Floats, float]:
    with np.errstate(all="ignore"):
        block = grouping.on_block(block)
        assert isinstance(block.design, Grouped)
        gram, mass = block.gram() / weight, block.weigh(np.full(block.n, 1 / weight))
        # With an intercept every row is in a group, so the groups' sums add up to the columns' own.
        sums = gram.border.sum(axis=0) if grouping.intercept else block.design.rest.transposed_times(mass)
        weighted = mass * block.y
        return gram, block.design.pull(weighted), sums, float(np.dot(weighted, block.y))
