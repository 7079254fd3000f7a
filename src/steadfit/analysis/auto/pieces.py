"""What a model is made of. Each piece has one strength, and is kept or dropped as a whole.

A curve is two pieces, its line and its bends, so a curve that does not bend is left as a line.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from math import prod

import numpy as np

from steadfit.analysis.auto.features import Basis, Feature
from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.rows.design import Dense, Design, Levels
from steadfit.rows.design.local import Local
from steadfit.terms.curves import Curve
from steadfit.terms.curves.margin import Shape

SMOOTH_KNOTS, ROUGH_KNOTS, PAIR_KNOTS = 12, 24, 8
GROUP_KNOTS = 4
BOTH = 300  # rows, from which smooth and rough bends can be told apart
MOST_KNOTS, MOST_CELLS = 100, 420  # of a curve, and of a pair


class Kind(StrEnum):
    LINE = "line"
    LOG = "log"  # a line in the logarithm
    BLANK = "blank"  # that a number is missing
    LEVELS = "levels"
    GROUPS = "groups"  # levels that take up what the rows of a group share, and are in no formula
    YEARLY = "yearly"
    SMOOTH = "smooth"  # bends
    ROUGH = "rough"  # bends with corners and steps
    PAIR = "pair"


PLAINER = {Kind.LOG: Kind.LINE, Kind.ROUGH: Kind.SMOOTH}  # rivals, of which a feature keeps one at most
SHAPES = {
    Kind.YEARLY: Shape.YEARLY,
    Kind.SMOOTH: Shape.SMOOTH,
    Kind.ROUGH: Shape.ROUGH,
    Kind.PAIR: Shape.STEPS,
}


@dataclass(frozen=True, eq=False)
class Piece:
    kind: Kind
    features: tuple[Feature, ...]
    knots: int = 0

    @property
    def key(self) -> tuple[object, ...]:
        """The same whatever the knots."""
        return self.kind, *self.features

    @property
    def role(self) -> tuple[object, ...]:
        """The same for rivals."""
        return PLAINER.get(self.kind, self.kind), *self.features

    @property
    def family(self) -> str:
        """Pieces of a family are judged together: the more there are, the more will look good by chance."""
        return "pair" if self.kind is Kind.PAIR else "bend" if self.is_bend else "main"

    @property
    def is_bend(self) -> bool:
        return self.kind in (Kind.SMOOTH, Kind.ROUGH)

    @property
    def label(self) -> str:
        """Its term in a formula. That of a blank or of bends holds the line too."""
        if self.kind not in SHAPES:
            return f"s({self.features[0].label})" if self.kind is Kind.LEVELS else self.features[0].label
        variables, is_rough = tuple(f.variable for f in self.features), self.kind in (Kind.ROUGH, Kind.PAIR)
        usual = {Kind.PAIR: PAIR_KNOTS, Kind.ROUGH: ROUGH_KNOTS}.get(self.kind, 0)
        is_usual = self.knots == usual or self._most_values <= min(self.knots, usual)
        k = 0 if is_usual else self.knots
        return Curve(variables, yearly=self.kind is Kind.YEARLY, rough=is_rough, k=k).label

    @property
    def _most_values(self) -> int:
        """Of its numbers. More knots than that would change nothing."""
        return max((each.n_distinct for each in self.features if not each.is_category), default=0)

    @once
    def _bases(self) -> list[Basis]:
        return [feature.basis(SHAPES[self.kind], self.knots) for feature in self.features]

    @once
    def design(self) -> Design:
        first = self.features[0]
        if self.kind in (Kind.LEVELS, Kind.GROUPS):
            return Levels(first.x + 1, first.n_distinct + 1)
        if self.kind in SHAPES:
            return Local([[basis.at_rows for basis in self._bases]])
        x = 1.0 * first.blanks if self.kind is Kind.BLANK else first.x
        x = np.log(x) if self.kind is Kind.LOG else x
        centred = (x - np.average(x, weights=first.w)) / np.ptp(x)
        return Dense(centred[:, None] / np.sqrt(np.average(centred**2, weights=first.w)))

    @once
    def axes(self) -> Floats:
        """A curve's coefficients are axes @ u, where the penalty is a multiple of u'u."""
        return _products([basis.axes for basis in self._bases])

    def to_axes(self, sums: Floats) -> Floats:
        """From a row for each column of the design, to one for each axis."""
        return self.axes.T @ sums if self.kind in SHAPES else sums

    def from_axes(self, coef: Floats) -> Floats:
        return self.axes @ coef if self.kind in SHAPES else coef

    @once
    def squares(self) -> Floats:
        """The mean square of each axis, nearly."""
        if self.kind not in SHAPES:
            w = self.features[0].w
            return self.design.transposed_times(w / len(w)) if self.features[0].is_category else np.ones(1)
        return _products([basis.squares for basis in self._bases])

    @once
    def width(self) -> int:
        return len(self.squares)

    def finer(self) -> "Piece | None":
        """With more knots, if its numbers have enough values and there is room."""

        def cells(knots: int) -> int:
            return prod(f.n_distinct if f.is_category else min(f.n_distinct, knots) for f in self.features)

        if self.kind not in SHAPES or any(each.is_of_groups for each in self.features):
            return None
        most = min(3 * cells(self.knots), MOST_CELLS) if self.kind is Kind.PAIR else 2 * self.knots
        knots = max((k for k in range(min(self._most_values, MOST_KNOTS) + 1) if cells(k) <= most), default=0)
        return replace(self, knots=knots) if knots > 1.15 * self.knots else None


def _products(sides: list[Floats]) -> Floats:
    return sides[0] if len(sides) == 1 else np.asarray(np.kron(*sides))


def pieces_of(feature: Feature) -> list[Piece]:
    """All that it can give alone."""
    if feature.is_category:
        return [Piece(Kind.LEVELS, (feature,))]
    lines = [Piece(Kind.LINE, (feature,))] * (feature.n_distinct > 1)
    lines += [Piece(Kind.LOG, (feature,))] * feature.has_log
    lines += [Piece(Kind.BLANK, (feature,))] * bool(feature.blanks.any())
    if feature.is_twin:
        return lines
    if feature.is_of_groups:  # more knots would let a curve tell the groups apart
        return [*lines, Piece(Kind.SMOOTH, (feature,), GROUP_KNOTS)]
    is_smooth = feature.n_distinct > SMOOTH_KNOTS and not feature.is_clock  # a last slope is no forecast
    offers = [
        (Kind.YEARLY, ROUGH_KNOTS, feature.has_years),
        (Kind.SMOOTH, SMOOTH_KNOTS, is_smooth),
        (Kind.ROUGH, ROUGH_KNOTS, feature.n_distinct > 2 and (len(feature.x) >= BOTH or not is_smooth)),
    ]
    return lines + [Piece(kind, (feature,), knots) for kind, knots, is_possible in offers if is_possible]
