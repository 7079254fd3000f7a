"""The first pass over rows that are not dense, and the form in which solvers take them.

The largest category gives each of its levels an intercept of its own, and all other columns are "the rest".
Without a category, all rows are one group. Numbers that lie far from zero are moved there.
"""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.rows import Block, Dense, Design
from steadfit.rows.design import Grouped, Levels, Stacked
from steadfit.rows.design.stacked import dense_part, largest_category, placed_parts
from steadfit.solvers.problem.moments import DRIFT, LARGEST, MAX_COLUMNS, Moments, measure

FAR = 10.0  # a mean this many deviations from zero is subtracted from every block
MAX_BORDER = 200_000_000  # levels of the largest category x other columns


@dataclass(frozen=True)
class Census:
    numbers: Moments  # of the dense columns and the target
    sums: Floats  # `column_sums` of the other columns
    baseline_weight: float  # of the rows in no column of the largest category
    number_columns: Ints
    level_columns: Ints

    def __add__(self, other: "Census") -> "Census":
        weight = self.baseline_weight + other.baseline_weight
        numbers, sums = self.numbers + other.numbers, self.sums + other.sums
        return replace(self, numbers=numbers, sums=sums, baseline_weight=weight)


def take_census(block: Block) -> Census:
    numbers, number_columns = dense_part(block.design)
    levels, level_columns = largest_category(block.design)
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
    sums = np.zeros((3, block.design.n_columns))
    with np.errstate(all="ignore"):
        for part, columns in placed_parts(block.design):
            sums[:, columns] = 0.0 if part is numbers else part.column_sums(block.w, block.y)
    if not (is_sound := sums[1] < LARGEST**2 * moments.weight).all():
        block.check_finite()
        raise DataError(
            f"Column {is_sound.argmin()} of X is beyond the limit of {LARGEST:g}. Change its units."
        )
    baseline_weight = moments.weight if levels is None else block.total(levels.level == 0)
    return Census(moments, sums, baseline_weight, number_columns, level_columns)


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
    has_ones: bool = False  # the intercept is a column that follows `rest_columns`, and not in the groups

    def for_penalty(self) -> "Grouping":
        """Each level keeps the coefficient that the user sees, so that a penalty on those stays diagonal."""
        return replace(self, group_of_level=np.arange(len(self.group_of_level)), has_ones=self.intercept)

    @property
    def n_rest(self) -> int:
        """Before any derived columns."""
        return len(self.rest_columns) + self.has_ones

    @property
    def n_groups(self) -> int:
        return int(self.group_of_level.max())

    def apply(self, design: Design) -> Grouped:
        levels, _ = largest_category(design)
        codes = self.group_of_level.take(np.zeros(len(design), np.intp) if levels is None else levels.level)
        others = [(part, at) for part, at in placed_parts(design) if part is not levels]
        parts = [self._in_rest(part, at) for part, at in others] or [dense_part(design)]
        if self.has_ones:
            parts.append((Dense(np.ones((len(design), 1))), np.array([len(self.rest_columns)])))
        grouped = Grouped(Levels(codes, self.n_groups + 1), _stacked(parts))
        if self.derived is None:
            return grouped
        added = self.n_rest + np.arange(self.derived.shape[1])
        return Grouped(grouped.groups, _stacked([*parts, (Dense(grouped.times(self.derived)), added)]))

    def on_block(self, block: Block) -> Block:
        y = block.y - self.target_shift if self.target_shift else block.y
        return block._replace(design=self.apply(block.design), y=y)

    def _in_rest(self, part: Design, columns: Ints) -> tuple[Design, Ints]:
        """The part, shifted, and where it stands in the rest."""
        at = self.rest_columns.searchsorted(columns)
        return Dense(part.dense() - self.shift[at]) if self.shift[at].any() else part, at


def _stacked(parts: list[tuple[Design, Ints]]) -> Design:
    return parts[0][0] if len(parts) == 1 else Stacked(*zip(*parts, strict=True))


@dataclass(frozen=True, eq=False)
class GroupedMoments:
    n: int
    weight: float
    mean: Floats  # of each column of [X y]
    deviation: Floats
    target_products: Floats  # the mean of each column times the target
    grouping: Grouping
    count: int
    roles: frozenset[str]

    @classmethod
    def of(cls, census: Census, intercept: bool) -> "GroupedMoments":
        numbers, p = census.numbers, census.sums.shape[1]
        mean, squares, products = np.pad(census.sums / numbers.weight, ((0, 0), (0, 1)))
        variance, measured = squares - mean * mean, np.append(census.number_columns, p)
        mean[measured], variance[measured] = numbers.mean, numbers.deviation**2
        products[measured] = numbers.scatter[-1] / numbers.weight + numbers.mean * numbers.mean[-1]

        has_effect = np.append(intercept and census.baseline_weight > 0, mean[census.level_columns] > 0)
        rest = np.setdiff1d(np.arange(p), census.level_columns, assume_unique=True)
        shift = np.zeros(p + 1)
        shift[measured] = numbers.mean * (np.abs(numbers.mean) > FAR * numbers.deviation) * intercept
        groups = has_effect.cumsum() * has_effect
        grouping = Grouping(intercept, groups, census.level_columns, rest, shift[rest], float(shift[p]))
        deviation = np.sqrt(np.maximum(variance, 0.0))
        return cls(
            numbers.n, numbers.weight, mean, deviation, products[:p], grouping, numbers.count, numbers.roles
        )

    def agrees_with(self, other: object) -> bool:
        """Whether both may be sums over the same rows."""
        if not isinstance(other, GroupedMoments):
            return False
        size = np.hypot(self.mean, self.deviation)
        return bool(
            other.n == self.n
            and abs(other.weight - self.weight) <= DRIFT * self.weight
            and (np.abs(other.mean - self.mean) <= DRIFT * size).all()
            and (np.abs(other.deviation**2 - self.deviation**2) <= DRIFT * size * self.deviation).all()
            and (np.abs(other.target_products - self.target_products) <= DRIFT * size[:-1] * size[-1]).all()
        )
