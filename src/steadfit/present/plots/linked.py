"""Axes that nearly determine each other. To move one alone would describe rows that cannot occur."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.analysis.collinear import coarser_levels, collinear_sets
from steadfit.core.arrays import Floats
from steadfit.present.plots.axis import Axis
from steadfit.present.plots.profile import Profile, Values

NEARLY = 0.98
ROWS_EACH, FEWEST, MOST = 100, 4, 20  # stretches of the leader, in each of which its followers are averaged


@dataclass(frozen=True, eq=False)
class Linked:
    """Numbers follow their means along the leader, and a category such as the region follows the town."""

    leader: Axis
    followers: Values  # at each knot, or each of the leader's levels
    knots: Floats | None = None
    errors: Floats | None = None  # at each knot: the standard error that the means bring to the prediction

    def follow(self, x: NDArray[Any]) -> Values:
        if (knots := self.knots) is None:
            return {axis: levels[x] for axis, levels in self.followers.items()}
        k = knots[1:-1].searchsorted(x)  # the first and last stretches go on in a straight line
        share = (x - knots[k]) / np.diff(knots)[k]
        return {axis: means[k] + share * np.diff(means)[k] for axis, means in self.followers.items()}

    def margins(self, x: NDArray[Any]) -> Floats:
        if self.knots is None or self.errors is None:
            return np.zeros(len(x))
        return np.asarray(2 * np.interp(x, self.knots, self.errors))


def links_of(profile: Profile) -> list[Linked]:
    values = {axis: axis.of_rows(profile.rows) for axis in profile.held}
    numbers = {axis: x for axis, x in values.items() if not (axis.is_category or axis.period)}
    links = [_numbers(profile, {axis: numbers[axis] for axis in axes}) for axes in collinear_sets(numbers)]
    left = sorted((axis for axis in values if axis.is_category), key=lambda axis: -len(axis.variable.levels))
    while left:
        fine = left.pop(0)
        found = {axis: coarser_levels(values[fine], values[axis], len(fine.variable.levels)) for axis in left}
        if followers := {axis: levels for axis, levels in found.items() if levels is not None}:
            links.append(Linked(fine, followers))
            left = [axis for axis in left if axis not in followers]
    return links


def _numbers(profile: Profile, values: Values) -> Linked:
    """The first that follows their joint effect about as well as any leads. Means keep any sum among them."""
    filled = {axis: np.nan_to_num(x, nan=float(np.nanmean(x))) for axis, x in values.items()}
    joint = profile.fitted(filled)
    ranks = [np.sort(x).searchsorted(x) for x in (joint, *filled.values())]
    with np.errstate(all="ignore"):
        closeness = np.nan_to_num(np.abs(np.corrcoef(ranks)))[0, 1:]
    leader = list(filled)[int(np.argmax(closeness >= NEARLY * closeness.max()))]
    x = filled.pop(leader)
    count = int(np.clip(len(x) // ROWS_EACH, FEWEST, MOST))
    cuts = np.quantile(x, (1 - np.cos(np.pi * np.arange(1, count) / count)) / 2)  # closer in the tails
    cuts = cuts[cuts < x.max()] if cuts[0] < x.max() else np.array([x.mean()])  # at least two stretches
    stretch = np.unique(cuts.searchsorted(x), return_inverse=True)[1]
    sizes = np.bincount(stretch)

    def means(z: Floats) -> Floats:
        return np.bincount(stretch, z) / sizes

    path = Linked(leader, {axis: means(z) for axis, z in filled.items()}, means(x))
    scatter = joint - profile.fitted({leader: x, **path.follow(x)})
    return Linked(leader, path.followers, path.knots, np.sqrt(means(scatter**2) / sizes))
