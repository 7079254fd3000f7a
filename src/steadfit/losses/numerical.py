"""Derivatives of a user's loss that gives only its value, where a plain central difference fails.

A formula such as sqrt(1 + r²) - 1 rounds at the size of its terms, so small residuals need a wide step.
A difference across a corner mixes the slopes of both sides, which moves the minimum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.losses.base import Loss

SHARP_STEP = 1e-5
LADDER = np.outer(np.geomspace(1e-100, 1e20, 481), [1, -1]).ravel()  # residuals of every size


def grain(function: Callable[[Floats], Floats]) -> float:
    """The rounding of a formula near r = 0, which its first rise shows."""
    r, zero = np.geomspace(1e-100, 1e20, 121), function(np.zeros(1))
    with np.errstate(all="ignore"):
        for _ in range(6):
            rise = np.abs(function(r) - zero)
            if (first := int((rise > 0).argmax())) == 0:
                return 0.0
            r = np.linspace(r[first - 1], r[first], 121)
        beyond = float(np.abs(function(2 * r[-1:]) - zero)[0])
    return 0.0 if beyond > 1e4 * rise[first] else 8 * float(rise[first])  # 0 if it is flat by design


def coarseness(loss: Loss, grain: float, size: float) -> float:
    """The grain as a share of the loss's rise at residuals of this size, up to 1."""
    rise = float(np.ptp(loss.value(np.array([-size, 0.0, size]))))
    return grain / max(rise, grain) if grain else 0.0


def lowest_point(loss: Loss) -> float:
    """The residual that costs least, to within a factor of two."""
    return float(LADDER[_rises(loss).argmin()])


def _rises(loss: Loss) -> Floats:
    with np.errstate(all="ignore"):
        return np.nan_to_num(loss.value(LADDER) - loss.value(np.zeros(1)), nan=np.inf)


@dataclass(frozen=True)
class _Differenced(Loss):
    loss: Loss
    grain: float
    visible: float  # a residual at which the loss stands clear of its grain, or has its minimum

    @classmethod
    def of(cls, loss: Loss) -> Self:
        if not (size := grain(loss.value)):
            return cls(loss, 0.0, 1e-100)
        clear = LADDER[(np.abs(_rises(loss)) > 1e3 * size).argmax()]
        return cls(loss, size, max(abs(float(clear)), abs(lowest_point(loss))))

    def value(self, r: Floats) -> Floats:
        return self.loss.value(r)


class _Rounded(_Differenced):
    """Steps at which the errors of rounding and of the difference formula are equal."""

    def slope(self, r: Floats) -> Floats:
        step = self._step(r, 1 / 3)
        return (self.value(r + step) - self.value(r - step)) / (2 * step)

    def curvature(self, r: Floats) -> Floats:
        step = self._step(r, 1 / 4)
        return (self.value(r + step) - 2 * self.value(r) + self.value(r - step)) / (step * step)

    def _step(self, r: Floats, power: float) -> Floats:
        size, least = max(typical_size(r), self.visible), 1e-18
        share = max(coarseness(self, self.grain, size), least)
        return np.asarray(least**power * np.abs(r) + share**power * size)


class _Sharp(_Differenced):
    """Of the two one-sided differences, the one that bends less has no corner under it."""

    def slope(self, r: Floats) -> Floats:
        size = np.abs(r)
        glimpse = np.sort(np.append(size[:: 1 + len(r) // 64], 0.0))
        typical = max(float(glimpse[3 * len(glimpse) // 4]), self.visible)
        # Wide enough to rise above rounding also where the residual is all but zero.
        least = min(max(1e9 * coarseness(self, self.grain, typical), 1e-7), 1e-2)
        step = SHARP_STEP * size + least * typical
        far_left, left, here, right, far_right = (self.value(r + k * step) for k in range(-2, 3))
        backward, forward = here - left, right - here
        left_bend, right_bend = backward - (left - far_left), (far_right - right) - forward
        smoother = np.abs(left_bend) < np.abs(right_bend)
        return np.where(smoother, backward + left_bend / 2, forward - right_bend / 2) / step


def rounded(loss: Loss) -> Loss:
    """The same smooth loss, with derivatives that rise above its rounding."""
    return _Rounded.of(loss) if type(loss).slope is Loss.slope and grain(loss.value) else loss


def sharpened(loss: Loss) -> Loss:
    """The same loss, with a slope that does not blur its corners."""
    return _Sharp.of(loss) if type(loss).slope is Loss.slope else loss
