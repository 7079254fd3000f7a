"""Tukey's bisquare, and the scale that it defines.

With t = min((r / cutoff)², 1), a residual costs 1 - (1 - t)³ of the most that any residual can.
The M-scale is the s at which the mean of that share, with cutoff 1.54764 s, is one half.
"""

from copy import copy
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Self

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.losses.base import GAUSSIAN_MAD, Loss

TUNING = 4.685061  # 95% efficiency under Gaussian noise
SCALE_TUNING = 1.54764  # makes the M-scale of Gaussian noise its standard deviation


@dataclass(frozen=True)
class Bisquare(Loss):
    """r²/2 near zero, and level beyond 4.685 x `scale`: a row that far off has no pull on the fit.

    Without a `scale` this is the MM estimator, `loss="mm"`, and `fit.loss.scale` holds the S-estimate
    of the noise. That is 0 when most rows are fitted exactly.
    """

    scale: float | None = None

    exact_form = "bisquare"
    convex = False

    def __post_init__(self) -> None:
        if self.scale is None:
            return
        if not (isinstance(self.scale, Real) and 0 <= self.scale < inf):
            raise UsageError(f"scale must be a number that is not negative, not {self.scale!r}.")
        object.__setattr__(self, "scale", float(self.scale))

    @property
    def name(self) -> str:
        return "MM"

    @property
    def has_open_scale(self) -> bool:
        return self.scale is None

    def with_noise_scale(self, scale: float) -> Self:
        loss = copy(self)
        object.__setattr__(loss, "scale", float(scale))
        return loss

    def value(self, r: Floats) -> Floats:
        cutoff = self._cutoff(r)
        t = capped_square(r, cutoff)
        return cutoff**2 / 6 * t * (3 + t * (t - 3))

    def slope(self, r: Floats) -> Floats:
        return r * (1 - capped_square(r, self._cutoff(r))) ** 2

    def curvature(self, r: Floats) -> Floats:
        t = capped_square(r, self._cutoff(r))
        return (1 - t) * (1 - 5 * t)

    def _cutoff(self, r: Floats) -> float:
        """Solvers fix the scale before they work in blocks; elsewhere it is that of the r given."""
        if self.scale is not None:
            return TUNING * self.scale
        if 2 * np.count_nonzero(r) <= r.size:
            return 0.0
        return TUNING * float(m_scale(r.reshape(1, -1), np.full(r.size, 1 / r.size), 0.5, 0.0)[0])


def capped_square(r: Floats, cutoff: float | Floats) -> Floats:
    """t = min((r / cutoff)², 1), without overflow."""
    cutoff = np.maximum(cutoff, 1e-300)
    t: Floats = np.minimum(np.abs(r), cutoff)
    t /= cutoff  # exactly 1 beyond the cutoff, so that no wild row keeps a trace of weight
    t *= t
    return t


def m_scale(R: Floats, shares: Floats, level: float, floor: float, steps: int = 200) -> Floats:
    """For each row of residuals in R, the scale at which the mean cost is `level`, or else `floor`.

    `shares` are weights that sum to 1. Newton's method on log(scale), with a stride that grows while
    the root is ahead and shrinks when it has been passed.
    """
    middle = min(int((1 - level) * R.shape[1]), R.shape[1] - 1)
    scale: Floats = np.maximum(np.partition(np.abs(R), middle, axis=1)[:, middle] / GAUSSIAN_MAD, floor)
    move, stride = np.zeros(len(R)), np.full(len(R), 0.5)
    for _ in range(steps):
        room = 1 - capped_square(R, SCALE_TUNING * scale[:, None])
        square = room * room
        mean_square, mean_cube = np.dot(square, shares), np.dot(square * room, shares)
        newton = (1 - mean_cube - level) / np.maximum(6 * (mean_square - mean_cube), 1e-12)
        stride = np.minimum(stride * np.where(newton * move < 0, 0.4, 1.5), 8.0)
        move = newton.clip(-stride, stride)
        scale, before = np.maximum(scale * np.exp(move), floor), scale
        if (np.abs(scale - before) <= 1e-7 * scale).all():
            break
    return scale
