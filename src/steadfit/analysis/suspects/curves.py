"""Bends in the target's relation to each feature, which would make suspects of true rows and hide wrong ones.

A curve joins the medians of the residuals in bins of the feature. Medians follow a bend or a step that
most of a bin's rows share, and pass over scattered faults.
"""

from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows.base import one_in

BIN_ROWS, MOST_BINS = 9, 50
MOST_ROWS = 3000
ROUNDS = 6
GAIN = 0.15  # of the median residual: what a curve must take off each row, beyond what chance does


class Curve(NamedTuple):
    knots: Floats
    heights: Floats

    @classmethod
    def of(cls, x: Floats, residuals: Floats) -> "Curve":
        """From rows that are sorted by x."""
        size = max(BIN_ROWS, len(x) // MOST_BINS)
        starts = np.linspace(0, len(x) - size, len(x) // size).astype(np.intp)
        bins = starts[:, None] + np.arange(size)
        knots, same = np.unique(x[starts + size // 2], return_inverse=True)
        heights = np.bincount(same, np.median(residuals[bins], axis=1)) / np.bincount(same)
        if len(knots) < 3:
            return cls(knots, np.zeros(len(knots)))
        # Carry on the slope at each end, as far as the rows go but for at most one more step.
        steps, rises = knots[[0, -1]] - knots[[1, -2]], heights[[0, -1]] - heights[[1, -2]]
        reach = np.minimum((x[[0, -1]] - knots[[0, -1]]) / steps, 1)
        ends = [0, len(knots)]
        return cls(
            np.insert(knots, ends, knots[[0, -1]] + reach * steps),
            np.insert(heights, ends, heights[[0, -1]] + reach * rises),
        )

    def __call__(self, x: Floats) -> Floats:
        return np.interp(x, self.knots, self.heights)

    def error(self, x: Floats) -> Floats:
        """How far off it may be. That is most where it turns sharply, and at the ends."""
        inner = self.heights[1:-1]
        turns = np.abs(np.diff(inner, 2)) / 2
        errors = np.concatenate([[2 * turns[0], turns[0]], turns, [turns[-1], 2 * turns[-1]]])
        return np.asarray(np.nan_to_num(np.interp(x, self.knots, errors)))


def find_curves(features: Floats, residuals: Floats) -> dict[int, Curve]:
    """By position among the features x rows. Each round bends the one that gains most."""
    some = one_in(1 + len(residuals) // MOST_ROWS, len(residuals))
    features, residuals = features[:, some], residuals[some].copy()
    orders = {k: x.argsort(kind="stable")[: np.isfinite(x).sum()] for k, x in enumerate(features)}
    orders = {k: order for k, order in orders.items() if len(order) >= 4 * BIN_ROWS}
    curves: dict[int, Curve] = {}
    for _ in range(ROUNDS if orders else 0):
        usual, options = np.median(np.abs(residuals)), []
        for k, order in orders.items():
            x, misses = features[k, order], residuals[order]
            curve = Curve.of(x, misses)
            gain = np.sum(np.abs(misses) - np.abs(misses - curve(x)))
            options.append((gain - usual * (GAIN * len(residuals) + 2 * len(curve.knots)), k, curve))
        gain, k, curve = max(options, key=lambda option: option[0])
        if gain <= 0:
            break
        residuals[orders[k]] -= curve(features[k, orders[k]])
        curves[k] = curve._replace(heights=curve.heights + curves[k].heights) if k in curves else curve
    return curves
