"""Rows in which a decimal point has slipped, found from a fit.

In a long tail, a cell that is ten times too large looks like any other. But its row is far from the fit,
and would be near it if the cell were a tenth as large.
"""

from typing import NamedTuple

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.analysis.auto.wild import SLIP
from steadfit.core.arrays import Floats, Ints, Mask

FAR, NEAR = 3.5, 2.0  # deviations of the noise
FEWEST, LEAST_SHARE = 3, 0.002  # rows, beyond what chance explains
TAIL = 0.95  # the quantile beyond which a curve may have bent to meet such rows
FAR_TAIL = 3  # times that quantile, beyond which they are the majority


class Slips(NamedTuple):
    effects: dict[Feature, Floats]  # what each number adds to the fit by itself
    residuals: Floats
    deviation: float

    def are_common(self) -> bool:
        far = np.flatnonzero(np.abs(self.residuals) > FAR * self.deviation)
        least = FEWEST + LEAST_SHARE * len(self.residuals)
        if len(far) < least or not self.effects:
            return False
        changes = np.array([self._change(feature, far) for feature in self.effects])

        def n_explained(factor: float) -> int:
            misses = np.abs(self.residuals[far] - factor * changes).min(axis=0)
            return int(np.count_nonzero(misses < NEAR * self.deviation))

        # Among many columns one often explains a far row by chance, and as often by a change of another size.
        by_chance = (n_explained(0.5) + n_explained(1.5)) / 2
        return n_explained(1.0) > 1.5 * by_chance + least

    def doubtful_rows(self) -> Mask:
        """Choosing terms without a sound row costs little, so doubt is enough."""
        is_far = np.abs(self.residuals) > FAR * self.deviation
        found = np.zeros_like(is_far)
        for feature in self.effects:
            x, tail = feature.x, np.quantile(feature.x, TAIL)
            is_explained = np.abs(self.residuals - self._change(feature, slice(None))) < FAR * self.deviation
            found |= is_explained & (is_far | (x > tail))
            if feature.has_log:  # a long tail has sound cells too, so it must not end in a bound
                found |= (x > FAR_TAIL * tail) | (feature.blanks & bool(feature.n_wild))
        return found

    def _change(self, feature: Feature, rows: Ints | slice) -> Floats:
        """In the fit, if the number were a tenth as large. It is infinite where that is out of range."""
        x, effect, order = feature.x, self.effects[feature], feature.x.argsort()
        return np.asarray(np.interp(x[rows] / SLIP, x[order], effect[order], np.inf, np.inf) - effect[rows])
