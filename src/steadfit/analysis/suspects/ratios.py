"""Shared slips in a positive column, seen in the ratio of each value to the one expected.

A value ten times too small can lie only as far from its expectation as 0 does, which in a noisy column
is two or three standard errors. But such ratios bunch about 0.1, in a small copy of the bulk about 1.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from steadfit.core.arrays import Floats, Mask

CHANCE = 0.015  # that a table with no slip in it has a column with so many cells in the window
STEEPEST = 2.0  # no tail is trusted to fall faster than this power of the ratio


@dataclass(frozen=True)
class Bunch:
    """The range of ratios in which a slip is likelier than a true value."""

    factor: float
    floor: float  # a smaller expectation is too vague to divide by
    low: float
    high: float

    def members(self, values: Floats, expected: Floats) -> Mask:
        expected = np.maximum(expected, self.floor)
        return (self.low * expected <= values) & (values <= self.high * expected)


def bunches(values: Floats, expected: Floats, factors: list[float], n_columns: int) -> tuple[Bunch, ...]:
    positive = values > 0
    if positive.sum() < 20 or np.mean(values < 0) > 0.01:
        return ()
    logs, floor = np.log(values[positive]), float(np.quantile(values[positive], 0.15))
    ratios, found = logs - np.log(np.maximum(expected[positive], floor)), []
    order = np.argsort(ratios)
    # Each side is mirrored, so that its slips lie above the bulk.
    sides = {sign: (sign * ratios[order[::sign]], sign * logs[order[::sign]]) for sign in (1, -1)}
    for factor, shift in zip(factors, np.log(factors), strict=True):
        sign = 1 if shift > 0 else -1
        if ends := _ends(*sides[sign], abs(shift), CHANCE / max(n_columns, 5)):
            found.append(Bunch(factor, floor, *np.sort(np.exp(sign * np.array(ends)))))
    return tuple(found)


def _ends(ratios: Floats, logs: Floats, shift: float, chance: float) -> tuple[float, float] | None:
    """Where a copy of the bulk lies, `shift` further up the sorted log ratios; or None."""
    if ratios[-3] < 0.7 * shift:
        return None
    bulk = ratios[np.abs(ratios) < 0.7 * shift]
    if 2 * len(bulk) < len(ratios):
        return None
    # The tail is taken to fall a little slower than the column's own values do on this side.
    power = 1 / max(1 / STEEPEST, float(np.ptp(_at(np.sort(logs), 0.5, 0.85))))
    windows = _at(bulk, 0.1, 0.9), _at(bulk, 0.025, 0.975)
    if min(_chance(ratios, logs, window, shift, power) for window in windows) > chance:
        return None
    low, high = shift + windows[1]
    count = np.count_nonzero((low <= ratios) & (ratios <= high)) / 0.95
    # Start where the most slips, less true values, are taken in.
    starts = ratios[ratios >= _at(bulk, 0.9)]
    slips = count * (1 - bulk.searchsorted(starts - shift) / len(bulk))
    best = int((2.5 * slips - np.arange(len(starts), 0, -1)).argmax())
    return (starts[best] + starts[max(best - 1, 0)]) / 2, shift + bulk[-1]


def _chance(ratios: Floats, logs: Floats, window: Floats, shift: float, power: float) -> float:
    """That a tail as steep as `power`, or steeper, crowds so into the bulk's `window`, shifted."""
    low, high = window
    valleys, width = (shift + low - high) * np.array([1, 0.8, 0.6, 0.4, 0.2]), high - low
    first, last = ratios.searchsorted([shift + low, shift + high])
    distinct = len(np.unique(logs[first:last]))
    inside = last - first if distinct >= 15 else distinct  # a few values repeated do not make a crowd
    if inside < 3 or valleys[0] <= 0:
        return 1.0
    before, after = first - ratios.searchsorted(shift + low - valleys), len(ratios) - last
    # The window must stand out from the valley alone, or a tail that ends abruptly would pass ...
    within = -np.expm1(-power * width)
    near = bdtrc(inside - 1, inside + before, within / (np.expm1(power * valleys) + within))
    # ... and from both sides, at the power that favours it most, or a long flat tail would.
    powers = np.maximum(power, np.log1p(width / valleys) / width)
    share = np.exp(-powers * valleys) * -np.expm1(-powers * width)
    return float(np.maximum(near, bdtrc(inside - 1, inside + before + after, share)).min())


def _at(ordered: Floats, *shares: float) -> Floats:
    """Quantiles of values that are already sorted."""
    return np.interp(np.multiply(shares, len(ordered) - 1), np.arange(len(ordered)), ordered)
