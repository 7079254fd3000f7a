"""The variables that a model may use, with their values in the sample."""

from dataclasses import dataclass, field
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
from steadfit.terms.syntax import ticked

MOST_LEVELS = 250  # a category is judged by its commonest levels, and then fitted with all
REACH = 0.5  # how far a line goes on beyond the data, in spans of the data
WITHIN = 0.1  # the share of its variance within groups, below which a number describes the groups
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

    @once
    def _distinct(self) -> tuple[NDArray[Any], Floats, Ints]:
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


def features_of(encoding: Encoding, sample: Block) -> list[Feature]:
    """Those that vary, in an order that does not depend on the table's."""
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
    found = (_feature(term.variables[0], values, sample) for term in terms if not isinstance(term, Blank))
    return [feature for feature in found if feature.n_distinct > 1 or 0 < feature.blanks.sum() < sample.n]


def _calendar(days: Floats) -> list[str]:
    """The parts of a date that come round often enough, and differ."""
    days = days[~np.isnan(days)]
    span = np.ptp(days) if len(days) else 0.0
    cycles = {"hour": (3, np.floor(days * 24) % 24), "weekday": (21, np.floor(days) % 7)}
    parts = [part for part, (least, level) in cycles.items() if span >= least and np.ptp(level) > 0]
    return parts + ["month"] * bool(span > YEARS)


def _feature(variable: Variable, values: dict[str, Floats], sample: Block) -> Feature:
    x, blanks = variable.evaluate(values), variable.blanks(values)
    w = sample.weigh(np.ones(sample.n))
    if variable.kind == "category":
        x = _by_frequency(x)
        return Feature(variable, x, w, np.zeros(sample.n, bool), int(x.max()) + 1, ())
    cells, reach = values[variable.fields[0].name], REACH * float(np.ptp(x))
    is_clock = "time" in sample.extras and np.array_equal(cells, sample.extras["time"])
    bounds = () if is_clock or not reach else (float(x.min()) - reach, float(x.max()) + reach)
    n_wild = int((blanks & ~np.isnan(cells)).sum())
    n_distinct = len(np.unique(x))
    is_of_groups = n_distinct > 4 and not is_clock and _share_within_groups(x, sample) < WITHIN
    return Feature(variable, x, w, blanks, n_distinct, bounds, n_wild, is_clock, is_of_groups)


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
