"""The variables that a model may use, with their values in the sample."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.analysis.auto.wild import sound_ranges
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.data.encoding import Encoding
from steadfit.rows import ArrayRows, Block
from steadfit.rows.design.local import Pieces
from steadfit.tables.field import Field
from steadfit.terms import Blank, Variable
from steadfit.terms.curves.margin import Margin, Shape
from steadfit.terms.syntax import Node, ticked

MOST_LEVELS = 250  # a category is judged by its commonest levels, and then fitted with all
REACH = 0.5  # how far a line goes on beyond the data, in spans of the data
WITHIN = 0.1  # the share of its variance within groups, below which a number describes the groups
FEWEST_LOGGED, LOG_RATIO = 12, 3  # values, and the largest over the least, from which a logarithm is tried
TWINS = 0.998  # correlation
YEARS = 550  # days of data from which a yearly cycle can be told from a trend


class Basis(NamedTuple):
    """A feature's side of a curve or a pair."""

    at_rows: Pieces
    axes: Floats  # of its bends, the slowest first, each with a penalty of 1
    squares: Floats  # their mean squares


@dataclass(frozen=True, eq=False)
class Feature:
    variable: Variable
    x: NDArray[Any]  # numbers with blanks filled, or the ranks of levels by how common they are
    w: Floats
    blanks: Mask
    n_distinct: int
    bounds: tuple[float, ...]  # new values beyond these count as these
    n_wild: int = 0
    is_clock: bool = False  # whether it is the column of `time=`, whose trend goes on
    is_of_groups: bool = False  # whether it is a number that hardly varies within a group
    is_positive: bool = False  # in all the rows, and not only the sample
    is_twin: bool = False  # whether it is all but a line in another number, whose curves serve for both
    _bases: dict[tuple[Shape, int], Basis] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.variable.label

    @property
    def is_category(self) -> bool:
        return self.variable.kind == "category"

    @property
    def has_years(self) -> bool:
        return self.variable.kind == "time" and bool(np.ptp(self.x) > YEARS)

    @property
    def has_log(self) -> bool:
        """Whether it is an amount that a logarithm makes more symmetric."""
        if not self.is_positive or self.is_clock or self.variable.kind != "number":
            return False
        logs = np.log(self.x)
        is_wide = self.n_distinct > FEWEST_LOGGED and np.ptp(logs) > np.log(LOG_RATIO)
        return bool(is_wide and abs(_skewness(logs)) < _skewness(self.x / self.x.max()))

    def logged(self) -> "Feature":
        inner = self.variable.expression or Node("column", self.variable.name)
        variable, x = replace(self.variable, expression=Node("call", "log", (inner,))), np.log(self.x)
        return replace(self, variable=variable, x=x, bounds=_bounds(x), _bases={})

    @once
    def _distinct(self) -> tuple[NDArray[Any], NDArray[Any], Ints]:
        values, index = np.unique(self.x, return_inverse=True)
        return values, np.bincount(index, self.w), index

    def basis(self, shape: Shape, knots: int) -> Basis:
        key = (Shape.LEVELS, self.n_distinct) if self.is_category else (shape, knots)
        if key not in self._bases:
            values, mass, index = self._distinct
            margin, at_values = Margin.on_values(key[0], values, mass, key[1])
            vectors, _, _, bends = margin.axes()
            kept = np.argsort(bends)[np.count_nonzero(bends == 0) :]
            axes = vectors[:, kept] / np.sqrt(bends[kept])
            self._bases[key] = Basis(at_values.take(index), axes, 1 / bends[kept])
        return self._bases[key]


def features_of(encoding: Encoding, sample: Block, lowest: Floats) -> list[Feature]:
    """Those that vary, in an order that does not depend on the table's. `lowest` is of all the rows."""
    values = dict(zip((column.name for column in encoding.inputs), sample.X.T.copy(), strict=True))
    columns = sorted(encoding.inputs, key=lambda column: column.name)
    numbers = [column.name for column in columns if column.kind == "number"]
    ranges = dict(zip(numbers, sound_ranges([values[name] for name in numbers], sample.y), strict=True))
    labels = ["1"]
    for column in columns:
        name, bounds = ticked(column.name), ranges.get(column.name)
        labels.append(f"within({name}, {bounds[0]:.15g}, {bounds[1]:.15g})" if bounds else name)
        if column.kind == "time":
            labels += [f"{part}({name})" for part in _calendar(values[column.name])]
    every = encoding.with_formula(f"{ticked(encoding.target)} ~ {' + '.join(labels)}")
    terms = every.learn(ArrayRows.of(sample), list(values)).columns
    positive = {name for name, low in zip(values, lowest, strict=True) if low > 0}
    variables = (term.variables[0] for term in terms if not isinstance(term, Blank))
    found = (_feature(each, values, sample, each.fields[0].name in positive) for each in variables)
    varying = [each for each in found if each.n_distinct > 1 or 0 < each.blanks.sum() < sample.n]
    parts = [each for each in varying if each.is_category and each.variable.expression]  # of dates
    copies = [part for part in parts if any(_are_alike(part, f) for f in varying if f not in parts)]
    twins = _twins([each for each in varying if not each.is_category and each.n_distinct > 2])
    return [replace(each, is_twin=each in twins) for each in varying if each not in copies]


def _twins(numbers: list[Feature]) -> set[Feature]:
    """All but the finest of each set of numbers that move as one."""
    if len(numbers) < 2:
        return set()
    numbers = sorted(numbers, key=lambda each: (not each.is_clock, -each.n_distinct))
    are_close = np.abs(np.corrcoef([each.x / np.ptp(each.x) for each in numbers])) > TWINS
    is_twin = np.zeros(len(numbers), bool)
    for j in range(len(numbers)):
        is_twin[j] = (are_close[j, :j] & ~is_twin[:j]).any()
    return set(compress(numbers, is_twin))


def _are_alike(one: Feature, other: Feature) -> bool:
    """Whether each value of one goes with just one value of the other."""
    return one.n_distinct == other.n_distinct and np.array_equal(_by_frequency(one.x), _by_frequency(other.x))


def _calendar(days: Floats) -> list[str]:
    """The parts of a date that come round often enough, and differ."""
    days = days[~np.isnan(days)]
    span = np.ptp(days) if len(days) else 0.0
    cycles = {"hour": (3, np.floor(days * 24) % 24), "weekday": (21, np.floor(days) % 7)}
    parts = [part for part, (least, level) in cycles.items() if span >= least and np.ptp(level) > 0]
    return parts + ["month"] * bool(span > YEARS)


def _feature(variable: Variable, values: dict[str, Floats], sample: Block, is_positive: bool) -> Feature:
    x, blanks = variable.evaluate(values), variable.blanks(values)
    w = sample.weigh(np.ones(sample.n))
    if variable.kind == "category":
        x = _by_frequency(x)
        return Feature(variable, x, w, np.zeros(sample.n, bool), int(x.max()) + 1, ())
    cells = values[variable.fields[0].name]
    is_clock = "time" in sample.extras and np.array_equal(cells, sample.extras["time"])
    bounds = () if is_clock else _bounds(x)
    n_wild = int((blanks & ~np.isnan(cells)).sum())
    n_distinct = len(np.unique(x))
    is_of_groups = n_distinct > 4 and not is_clock and _share_within_groups(x, sample) < WITHIN
    return Feature(variable, x, w, blanks, n_distinct, bounds, n_wild, is_clock, is_of_groups, is_positive)


def _skewness(x: Floats) -> float:
    z = (x - x.mean()) / x.std()
    return float(np.mean(z * z * z))


def _bounds(x: Floats) -> tuple[float, ...]:
    reach = REACH * float(np.ptp(x))
    return (float(x.min()) - reach, float(x.max()) + reach) if reach else ()


def _share_within_groups(x: Floats, sample: Block) -> float:
    """Of its variance."""
    groups = np.unique(sample.extras.get("group", np.zeros(0)), return_inverse=True)[1]
    if not 0 < (n_groups := groups.max(initial=0) + 1) - 1 < sample.n / 2:
        return 1.0
    means = np.bincount(groups, x) / np.bincount(groups)
    return float(np.sum((x - means[groups]) ** 2) / (sample.n - n_groups) / x.var())


def groups_of(sample: Block) -> list[Feature]:
    """The groups as a category, if there are any."""
    if "group" not in sample.extras:
        return []
    x, variable = _by_frequency(sample.extras["group"]), Variable((Field("group"),), is_factor=True)
    return [Feature(variable, x, sample.weigh(np.ones(sample.n)), np.zeros(sample.n, bool), x.max() + 1, ())]


def _by_frequency(codes: Ints) -> Ints:
    """Ties go by first appearance, so that spelling does not matter. The rarest levels may get -1."""
    _, first, index, counts = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
    rank = np.lexsort([first, -counts]).argsort()
    return np.where(rank < MOST_LEVELS, rank, -1)[index]
