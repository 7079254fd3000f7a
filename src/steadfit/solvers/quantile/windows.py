"""Where each group's quantile lies, and a window round it that holds about the root of the group's rows.

One pass counts each group's residuals in bins that are finest near zero. The next pass starts from the
centre and the width that this one found, so groups whose noise differs by any factor are soon all in focus.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows import Block, Dense
from steadfit.rows.design import Bordered, Grouped
from steadfit.solvers.problem import Whitened

FAR = 300.0  # where the outermost bins are taken to end, in units of the group's scale
FEW = 6  # rows; a level of no more belongs to every band whole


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


def _others_matter(whitened: Whitened, sample: Block) -> bool:
    """Whether columns other than the groups have much leverage on some rows."""
    basis = cast(Bordered, whitened.basis)
    is_dense = isinstance(cast(Grouped, sample.design).rest, Dense)
    return not is_dense or 4 * len(basis.corner) > len(basis.levels)


def find_windows(whitened: Whitened, sample: Block, theta: Floats, scale: Floats, tau: float) -> Windows:
    """`scale` is the size of residual that each group's bins are made for."""
    bins = 2 * min(max(whitened.n // (2 * len(scale)), 8), 32)  # small levels would leave more of them empty
    squashed = np.linspace(-1, 1, bins + 1)[1:-1]
    edges = np.concatenate([[-FAR], squashed / (1 - np.abs(squashed)), [FAR]])
    per_weight = whitened.n / whitened.weight
    counts = whitened.rows.reduce(partial(_histogram, whitened.basis @ theta, 1 / scale, bins, per_weight))
    below = counts.cumsum(axis=1, dtype=np.float64)
    total = below[:, -1].copy()
    below /= np.maximum(total, 1e-300)[:, None]
    rows = np.maximum(total, 1.0)
    target = np.full(len(total), tau)
    target[0] = below[0, bins // 2 - 1]  # rows in no group cannot move, so their window stays at zero
    # Of a group's weight, on each side of its quantile: one standard error and two rows, or a part of that.
    wanted = (np.sqrt(tau * (1 - tau) / rows) + 2 / rows) * (
        1.3 if _others_matter(whitened, sample) else 0.25
    )

    def bin_at(share: Floats) -> Ints:
        found: Ints = (below < share.clip(1e-12, 1 - 1e-12)[:, None]).sum(axis=1)
        return np.minimum(found, bins - 1)

    groups = np.arange(len(total))
    first, middle, last = bin_at(target - wanted), bin_at(target), bin_at(target + wanted)
    share_in_bin = np.maximum(counts[groups, middle], 1e-30) / np.maximum(total, 1e-300)
    beyond = ((below[groups, middle] - target) / share_in_bin).clip(0, 1)
    centre = edges[middle + 1] - beyond * np.diff(edges)[middle]
    centre[0] = 0.0
    low, high = np.minimum(edges[first] - centre, 0.0), np.maximum(edges[last + 1] - centre, 0.0)
    inside = total * (below[groups, last] - below[groups, first]) + counts[groups, first]
    excess = float(inside.sum() / (total @ np.minimum(2 * wanted, 1.0)))
    is_lost = ((middle == 0) | (middle == bins - 1)) & (groups > 0)
    return Windows(centre * scale, low * scale, high * scale, rows, excess, is_lost)


def _histogram(beta: Floats, per_scale: Floats, bins: int, per_weight: float, block: Block) -> Any:
    """In rows of the mean weight. Single precision halves what waits to be added up."""
    group = group_of(block)
    u = block.residual(beta)
    u *= per_scale.take(group)
    u /= (np.abs(u) + 1) * (2 / bins + 1e-12)
    u += bins // 2
    cell = u.astype(np.intp)
    cell += group * bins
    weights = None if block.w is None else block.w * per_weight
    return np.bincount(cell, weights, len(per_scale) * bins).reshape(-1, bins).astype(np.float32)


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
        matters = _others_matter(whitened, sample)
        return cls(basis.bordered_product(basis.T) if matters else None, windows.rows, whitened.n)

    def __call__(self, block: Block) -> tuple[Floats | float, Floats]:
        """The factor on each row's window, and the size of the level that would give it its leverage."""
        rows = self.rows.take(group_of(block))
        if self.inverse_gram is None:
            return 1.0, rows
        squared_length = cast(Grouped, block.design).quadratic_form(self.inverse_gram)
        peers = np.minimum(self.n / np.maximum(squared_length, 1e-100), rows)
        return np.sqrt(rows / peers), peers
