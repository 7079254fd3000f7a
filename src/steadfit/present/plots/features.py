"""What a picture or a sentence is about: an axis of a fit, or a pair that interact."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import ceil

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.wording import shortened
from steadfit.present.plots.axis import MAX_HOURS, Axis
from steadfit.present.plots.linked import Linked
from steadfit.present.plots.profile import Profile, Values
from steadfit.rows import Block

MOST_LINES = 4  # of an interaction: one for each of the commonest levels
FEW_VALUES = 8  # a number with no more is better shown by lines than by a map
NEAR = 0.15  # of the mean squared gap between a partner's curves and their average
SIZED_ROWS, SPREAD = 2_000, 24  # rows that measure a size; and values that stand for an axis


@dataclass(frozen=True, eq=False)
class Feature:
    axis: Axis
    by: Axis | None  # a line is drawn at each of a few values of this one
    levels: Ints  # those shown, of a category
    size: float  # how far it moves a typical prediction; of a pair, beyond what each does alone
    links: Sequence[Linked]  # the sets that its axes lead
    held: Values = field(default_factory=dict)  # of other axes, where the median or commonest would mislead

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis, self.by) if self.by else (self.axis,)

    @property
    def followers(self) -> list[Axis]:
        return [axis for link in self.links for axis in link.followers]

    @property
    def name(self) -> str:
        return ":".join(axis.name for axis in self.axes)

    @property
    def label(self) -> str:
        name = shortened(self.axis.variable.name)
        return f"time of year, from {name}" if self.axis.period else name

    def with_followers(self, axis: Axis) -> list[Axis]:
        return [axis, *(each for link in self.links if link.leader == axis for each in link.followers)]

    def position(self, rows: Block) -> Floats:
        return self.axis.position(rows, self.levels)

    def shows(self, rows: Block) -> Mask:
        return ~np.isnan(self.position(rows))

    def of_rows(self, rows: Block) -> Values:
        own = {axis: axis.of_rows(rows) for axis in (*self.axes, *self.followers)}
        return own | {axis: value.repeat(rows.n) for axis, value in self.held.items()}

    def at(self, *values: Floats) -> Values:
        """The points with these values on its axes, and its followers where they then go."""
        at = dict(zip(self.axes, values, strict=True))
        at |= {axis: value.repeat(len(values[0])) for axis, value in self.held.items()}
        return at | {axis: x for link in self.links for axis, x in link.follow(at[link.leader]).items()}

    def path_margins(self, at: Values) -> Floats | float:
        """The part of an interval that comes from not knowing exactly where the followers go."""
        return sum((link.margins(at[link.leader]) ** 2 for link in self.links), 0.0) ** 0.5

    def is_surface(self, profile: Profile) -> bool:
        """Whether it is a smooth function of two numbers, which a few lines would not do justice."""
        if self.by is None or any(axis.is_category for axis in self.axes):
            return False
        shared = set(profile.terms_with([self.axis])) & set(profile.terms_with([self.by]))
        is_smooth = any(profile.fit.encoding.terms[k].penalties for k in shared)
        return is_smooth and len(np.unique(self.by.of_rows(profile.rows))) > FEW_VALUES

    def lines(self, rows: Block, low: float, high: float) -> list[tuple[str, Floats, Values]]:
        """The label, positions and values of each line. That of a level spans only the level's rows."""
        if self.by is None:
            x, values = self.axis.grid(low, high, self.levels)
            return [("", x, self.at(values))]
        found: list[tuple[str, Floats, Values]] = []
        for value in np.sort(self.by.typical(rows, MOST_LINES)):
            own = self.position(rows)[self.by.of_rows(rows) == value] if self.by.is_category else [low, high]
            ends = np.clip([np.nanmin([high, *own]), np.nanmax([low, *own])], low, high)
            x, values = self.axis.grid(ends[0], ends[1], self.levels)
            found.append((self.by.words(value), x, self.at(values, np.full(len(x), value))))
        return found


def features_of(profile: Profile, counted: Callable[[Axis], Ints], links: Sequence[Linked]) -> list[Feature]:
    """Each axis and each pair that interact, from the largest. A leader stands for its followers.

    Sizes come from predictions and not from terms, as the terms x and x:g may only cancel.
    """
    rows = _thinned(profile.rows)
    led: Mapping[Axis, Linked] = {link.leader: link for link in links}
    leader_of = {axis: link.leader for link in links for axis in link.followers}
    order = {axis: k for k, axis in enumerate(profile.held)}

    def fitted(*axes: Axis) -> Floats:
        followers = [follower for axis in axes if axis in led for follower in led[axis].followers]
        return profile.fitted({axis: axis.of_rows(rows) for axis in (*axes, *followers)})

    def feature(axes: Sequence[Axis], effect: Floats) -> Feature:
        axis, *by = sorted(axes, key=lambda each: -_detail(each, rows)) if axes[1:] else axes
        own = [led[each] for each in axes if each in led]
        found = Feature(axis, by[0] if by else None, axis.shown_levels(counted), strength(effect), own)
        if not by and len(found.followers) == 1:  # such as longitude and latitude, which a map shows best
            across, up = sorted([axis, *found.followers], key=order.__getitem__)
            as_map = replace(found, axis=across, by=up, links=())
            return as_map if as_map.is_surface(profile) else found
        return found

    leaders = ({leader_of.get(axis, axis) for axis in axes} for axes in profile.axes_of_terms)
    pairs = dict.fromkeys(
        pair for each in leaders for pair in combinations(sorted(each, key=order.__getitem__), 2)
    )
    with np.errstate(all="ignore"):
        alone = {axis: fitted(axis) for axis in profile.held if axis not in leader_of}
        found = [feature([axis], effect) for axis, effect in alone.items()]
        found += [feature((a, b), fitted(a, b) - alone[a] - alone[b]) for a, b in pairs]
    absorbed = {term.variables[0].name for term in profile.fit.encoding.absorbed}
    return sorted(found, key=lambda each: (each.name in absorbed, -each.size))


def at_average_partners(profile: Profile, feature: Feature, pairs: Sequence[Feature]) -> Feature:
    """With each axis that it interacts with held where the feature's own effect is nearest to its average.

    At noon, the median hour, a working day has half the cyclists of another. Over all hours it has as many.
    """
    held: dict[Axis, Floats] = {}
    for pair in (each for each in pairs if not feature.by and feature.axis in each.axes):
        spreads = [_spread(axis, profile.rows) for axis in pair.axes]
        grids = np.meshgrid(*spreads, indexing="xy" if pair.axis == feature.axis else "ij")
        at = pair.at(*(grid.ravel() for grid in grids))
        curves = profile.fitted(at).reshape(SPREAD, SPREAD)  # a row for each value of the partner
        gaps = curves - curves.mean(axis=0)
        in_shape, in_height = gaps.var(axis=1), gaps.mean(axis=1) ** 2
        # Of the values that give much the same shape, the one with the most usual prediction.
        is_near = in_shape <= in_shape.min() + NEAR * in_shape.mean()
        nearest = SPREAD * int(np.where(is_near, in_height, np.inf).argmin())
        partner = next(axis for axis in pair.axes if axis != feature.axis)
        held |= {axis: at[axis][[nearest]] for axis in pair.with_followers(partner)}
    if not held:
        return feature
    feature = replace(feature, held=held)
    return replace(feature, size=strength(profile.fitted(feature.of_rows(_thinned(profile.rows)))))


def strength(effect: Floats) -> float:
    """The mean distance from the median, which wild values do not decide."""
    tamed = np.clip(effect, *np.quantile(effect, [0.01, 0.99]))
    return float(np.abs(tamed - np.median(effect)).mean())


def _detail(axis: Axis, rows: Block) -> int:
    """Of a pair, the axis with more to show runs across."""
    distinct = len(np.unique(axis.of_rows(rows)))
    return min(distinct, MAX_HOURS if axis.is_category else MAX_HOURS + 1)


def _spread(axis: Axis, rows: Block) -> Floats:
    """Values or levels that each stand for an equal share of the rows, whatever the levels are called."""
    x = axis.of_rows(rows)
    x = x[~np.isnan(x)]
    _, first, which = np.unique(x, return_index=True, return_inverse=True)
    order = np.argsort(first[which] if axis.is_category else x)
    return np.asarray(x[order[(2 * np.arange(SPREAD) + 1) * len(x) // (2 * SPREAD)]])


def _thinned(rows: Block) -> Block:
    return rows.take(np.arange(0, rows.n, ceil(rows.n / SIZED_ROWS)))
