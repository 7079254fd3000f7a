"""Where each group's quantile lies, and a window round it that holds about the root of the group's rows.

One pass counts each group's residuals in bins that are finest near zero. The next pass starts from the
centre and the width that this one found, so groups whose noise differs by any factor are soon all in focus.
"""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows import Block, Dense
from steadfit.rows.design import Bordered, Grouped
from steadfit.solvers.problem import Whitened

BINS = 64
FAR = 300.0  # where the outermost bins are taken to end, in units of the group's scale
FEW = 10  # rows; a level of no more belongs to every band whole

_SQUASHED = np.linspace(-1, 1, BINS + 1)[1:-1]
EDGES = np.concatenate([[-FAR], _SQUASHED / (1 - np.abs(_SQUASHED)), [FAR]])


@dataclass(frozen=True, eq=False)
class Windows:
    """One entry for each group, after one for the rows that are in none."""

    centre: Floats  # the residual at the quantile
    low: Floats  # the window's ends, from the centre
    high: Floats
    rows: Floats  # about how many the group has
    excess: float  # the weight inside the windows over that which was wanted
    is_lost: Mask  # the quantile lies beyond the bins that have a known width

    @property
    def half_width(self) -> Floats:
        return (self.high - self.low) / 2

    @property
    def is_sharp(self) -> bool:
        return self.excess < 3 and not (self.is_lost & (self.rows > FEW)).any()


def wanted_share(rows: Floats, tau: float) -> Floats:
    """Of a group's weight, on each side of its quantile: one standard error, and two rows."""
    return np.sqrt(tau * (1 - tau) / rows) + 2 / rows


def find_windows(whitened: Whitened, theta: Floats, scale: Floats, tau: float) -> Windows:
    """`scale` is the size of residual that each group's bins are made for."""
    counts = whitened.rows.reduce(partial(_histogram, whitened.basis @ theta, 1 / scale))
    total = counts.sum(axis=1)
    rows = np.maximum(total * (whitened.n / whitened.weight), 1.0)
    below = counts.cumsum(axis=1) / np.maximum(total, 1e-300)[:, None]
    target = np.full(len(total), tau)
    target[0] = below[0, BINS // 2 - 1]  # rows in no group cannot move, so their window stays at zero
    wanted = wanted_share(rows, tau)

    def bin_at(share: Floats) -> Ints:
        found: Ints = (below < share.clip(1e-12, 1 - 1e-12)[:, None]).sum(axis=1)
        return np.minimum(found, BINS - 1)

    groups = np.arange(len(total))
    first, middle, last = bin_at(target - wanted), bin_at(target), bin_at(target + wanted)
    share_in_bin = np.maximum(counts[groups, middle], 1e-300) / np.maximum(total, 1e-300)
    beyond = ((below[groups, middle] - target) / share_in_bin).clip(0, 1)
    centre = EDGES[middle + 1] - beyond * np.diff(EDGES)[middle]
    centre[0] = 0.0
    low, high = np.minimum(EDGES[first] - centre, 0.0), np.maximum(EDGES[last + 1] - centre, 0.0)
    inside = total * (below[groups, last] - below[groups, first]) + counts[groups, first]
    excess = float(inside.sum() / (total @ np.minimum(2 * wanted, 1.0)))
    is_lost = ((middle == 0) | (middle == BINS - 1)) & (groups > 0)
    return Windows(centre * scale, low * scale, high * scale, rows, excess, is_lost)


def _histogram(beta: Floats, per_scale: Floats, block: Block) -> Floats:
    group = group_of(block)
    u = block.residual(beta)
    u *= per_scale.take(group)
    u /= (np.abs(u) + 1) * (2 / BINS + 1e-12)
    u += BINS // 2
    cell = u.astype(np.intp)
    cell += group * BINS
    return np.bincount(cell, block.w, len(per_scale) * BINS).reshape(-1, BINS).astype(np.float64)


def group_of(block: Block) -> Ints:
    return cast(Ints, cast(Grouped, block.design).groups.level)


@dataclass(frozen=True, eq=False)
class Widening:
    """A row that other columns can move far, as a rare level of another category can, needs more room."""

    inverse_gram: Bordered | None  # None where the groups account for nearly all leverage
    rows: Floats
    n: int

    @classmethod
    def of(cls, whitened: Whitened, windows: Windows, sample: Block) -> "Widening":
        basis = cast(Bordered, whitened.basis)
        is_plain = isinstance(cast(Grouped, sample.design).rest, Dense)
        matters = not is_plain or 4 * len(basis.corner) > len(basis.levels)
        return cls(basis.bordered_product(basis.T) if matters else None, windows.rows, whitened.n)

    def __call__(self, block: Block) -> tuple[Floats | float, Floats]:
        """The factor on each row's window, and the size of the level that would give it its leverage."""
        rows = self.rows.take(group_of(block))
        if self.inverse_gram is None:
            return 1.0, rows
        squared_length = cast(Grouped, block.design).quadratic_form(self.inverse_gram)
        peers = np.minimum(self.n / np.maximum(squared_length, 1e-100), rows)
        return np.sqrt(rows / peers), peers
