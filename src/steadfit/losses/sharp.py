"""A numerical slope that does not blur corners, for a user's loss that gives only its value.

A central difference across a corner mixes the slopes of both sides, which moves the minimum. Of the
two one-sided differences, the one that bends less has no corner under it.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.arrays import Floats
from steadfit.losses.base import Loss

STEP = 1e-5


@dataclass(frozen=True)
class _Sharp(Loss):
    loss: Loss

    def value(self, r: Floats) -> Floats:
        return self.loss.value(r)

    def slope(self, r: Floats) -> Floats:
        size = np.abs(r)
        glimpse = np.sort(size[:: 1 + len(r) // 64])
        # Wide enough to rise above rounding also where the residual is all but zero.
        step = STEP * (size + 0.01 * (float(glimpse[3 * len(glimpse) // 4]) or 1e-100))
        far_left, left, here, right, far_right = (self.value(r + k * step) for k in range(-2, 3))
        backward, forward = here - left, right - here
        left_bend, right_bend = backward - (left - far_left), (far_right - right) - forward
        smoother = np.abs(left_bend) < np.abs(right_bend)
        return np.where(smoother, backward + left_bend / 2, forward - right_bend / 2) / step


def sharpened(loss: Loss) -> Loss:
    return _Sharp(loss) if type(loss).slope is Loss.slope else loss
