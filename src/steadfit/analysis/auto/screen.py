"""What a piece promises, from the residuals alone.

The promise is the log likelihood that it would add at its best strength, if its axes were orthogonal to
each other and to the model. So all pairs are screened by a few matrix products, much as Lou, Caruana,
Gehrke and Hooker (2013) screen them on bins.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.analysis.auto.pieces import PAIR_KNOTS, Kind, Piece
from steadfit.core.arrays import Floats

STRENGTHS = 10.0 ** np.arange(-8, 2, 0.5)  # against mean squares
SLOW_AXES = 5  # of a number, on which its pairs are screened
PAIRED_LEVELS = 52  # the most in a category that joins a pair
PAIRED_CELLS = 500
FAINT, FEW_KNOTS = 5.0, 5  # a pair that promises less than the one starts with the other


def promise(piece: Piece, residuals: Floats, n: float, known: int = 0) -> float:
    """`n` is how many rows the sample stands for. The `known` slowest axes are in the model already."""
    mass, new = piece.features[0].w / len(residuals), np.argsort(-piece.squares, kind="stable")[known:]
    scores, squares = piece.to_axes(piece.design.transposed_times(mass * residuals))[new], piece.squares[new]
    z2 = n * scores**2 / squares / (mass @ residuals**2 + 1e-300)
    return float(_gains(z2, squares, STRENGTHS[:, None]).sum(axis=1).max())


def _gains(z2: Any, squares: Any, strength: Floats | float) -> Any:
    """For axes with these mean squares, whose estimates are so many standard errors from 0, squared."""
    return (z2 * squares / (squares + strength) - np.log1p(squares / strength)) / 2


class Pairs:
    """Every pair of some features."""

    def __init__(self, features: Sequence[Feature], w: Floats) -> None:
        self.features, self.w = features, w
        sides = [Piece(Kind.PAIR, (feature,), PAIR_KNOTS) for feature in features]
        waves = [s.design.times(s.axes[:, : None if s.features[0].is_category else SLOW_AXES]) for s in sides]
        self.starts = np.cumsum([0, *(wave.shape[1] for wave in waves)])[:-1]
        self.waves = np.column_stack([np.empty((len(w), 0)), *waves]).astype(np.float32)
        self.squares = self._products(self.waves**2, w)

    def __len__(self) -> int:
        return len(self.features) * (len(self.features) - 1) // 2

    def promises(self, residuals: Floats, n: float) -> dict[Piece, float]:
        if not len(self):
            return {}
        residuals = residuals / np.sqrt(np.average(residuals**2, weights=self.w) + 1e-300)
        # Half the variance is each row's own, so that uneven noise is not taken for an interaction.
        variances = self._products(self.waves**2, self.w * (1 + residuals**2) / 2)
        z2 = n * self._products(self.waves, self.w * residuals) ** 2 / variances
        z2, squares = z2.astype(np.float32), self.squares.astype(np.float32)
        by_pair = [self._by_pair(_gains(z2, squares, strength)) for strength in STRENGTHS.tolist()]
        best = np.max(by_pair, axis=0)
        return {
            Piece(Kind.PAIR, (one, other), PAIR_KNOTS if best[i, j] > FAINT else FEW_KNOTS): float(best[i, j])
            for (i, one), (j, other) in combinations(enumerate(self.features), 2)
            if _side(one) * _side(other) <= PAIRED_CELLS and not (one.is_of_groups and other.is_of_groups)
        }

    def _products(self, columns: Any, mass: Floats) -> Floats:
        return np.asarray((columns.T * mass.astype(np.float32)) @ columns, np.float64) / len(mass) + 1e-30

    def _by_pair(self, values: Floats) -> Floats:
        return np.add.reduceat(np.add.reduceat(values, self.starts, axis=0), self.starts, axis=1)


def can_pair(feature: Feature) -> bool:
    return feature.n_distinct > 1 and not feature.is_twin and _side(feature) <= PAIRED_LEVELS


def _side(feature: Feature) -> int:
    if feature.is_category:
        return len(feature.variable.levels)
    return min(feature.n_distinct, PAIR_KNOTS)
