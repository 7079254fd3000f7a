"""Slips that many rows share.

One cell ten times too large may hide in the tail of a noisy column. Fifty cannot: they form a second
hump, which a plain tail never does. Once the hump is seen, its rows are known by lying nearer to it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from steadfit.analysis.suspects.causes import SLIPS, is_placeholder
from steadfit.analysis.suspects.columns import Column, Form
from steadfit.analysis.suspects.ratios import Bunch, bunches
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Ints, Mask

LEAST = 0.004  # of the rows: a smaller cluster is a lump in the tail
MOST, MOST_IF_VAGUE = 0.35, 0.12  # a larger one is a second kind of row
VAGUE = 0.5  # noise beside the value. With so much, some power of ten fits any second kind of row
NEVER = 1e50  # the score of what cannot be
SCALINGS = [slip.factor for slip in SLIPS if slip.factor and slip.factor > 0]


@dataclass(frozen=True)
class Cells:
    """One column of some rows, with what the rest of each row leads one to expect."""

    column: Column
    values: Floats
    form: Form
    expected: Floats  # in that form
    error: Floats
    z: Floats

    def take(self, at: Ints | Mask) -> "Cells":
        return Cells(self.column, self.values[at], self.form, self.expected[at], self.error[at], self.z[at])

    @property
    def expected_values(self) -> Floats:
        return self.form.undo(self.expected)

    def undone(self, factor: float | Floats) -> Floats:
        """z, had the values been divided by `factor`. No factor explains a 0, or a common value."""
        z = (self.form(self.values / factor) - self.expected) / self.error
        return np.where((self.values == 0) | self.column.is_own(self.values, factor), NEVER, z)

    def log_squeeze(self, factor: float | Floats) -> float | Floats:
        """How much denser the scores become when values are multiplied by `factor`."""
        return -np.log(np.abs(factor)) if self.form.zero is None else 0.0

    @property
    def clear_of_zero(self) -> Mask:
        """Where 0 would be out of line. Elsewhere any value at all is mended by a large enough divisor."""
        clear: Mask = np.abs(self.form(np.zeros(1)) - self.expected) > 2 * self.error
        return clear | (self.form.zero is not None)


@dataclass(frozen=True)
class Clusters:
    shares: tuple[tuple[float, float], ...] = ()  # a factor, and the share of the rows that have it
    placeholders: tuple[float, ...] = ()
    unsigned: bool = False  # no true value is negative, so even one -999 is a placeholder
    bunches: tuple[Bunch, ...] = ()

    @classmethod
    def of(cls, cells: Cells, n_columns: int) -> "Clusters":
        coded = is_placeholder(cells.values)
        codes, counts = np.unique(cells.values[coded], return_counts=True)
        ample = len(cells.values) >= 200 or len(np.unique(cells.values)) >= 15
        unsigned = ample and cells.values[~coded].min(initial=0) >= 0
        far = [code for code in codes[counts >= 3] if np.median(np.abs(cells.z[cells.values == code])) > 4]
        clear = cells.take(cells.clear_of_zero)
        outer = clear.take(np.abs(clear.z) > 1.5)
        humps = ((slip.factor, _hump(clear, outer, slip.factor)) for slip in SLIPS if slip.factor)
        shares = tuple((by, count / len(cells.z)) for by, count in humps if _are_slips(cells, by, count))
        found = bunches(cells.values, cells.expected_values, SCALINGS, n_columns)
        bunched = tuple(each for each in found if _are_slips(cells, each.factor, len(_slips(each, cells))))
        return cls(shares, tuple(far), bool(unsigned), bunched)

    def placeholder(self, column: Column, values: Floats) -> Mask:
        """The cells that stand for a missing value: codes that many rows share, or that cannot be true."""
        coded = np.isin(values, self.placeholders)
        at = np.flatnonzero((values < column.low) | (values > column.high) | (self.unsigned & (values <= -9)))
        if len(at := at[is_placeholder(values[at])]):
            coded[at] |= (self.unsigned & (values[at] <= -9)) | column.is_outside(values[at])
        return np.asarray(coded & (values != column.spike))

    def members(self, cells: Cells, tails: Tails) -> Mask:
        """The cells that more likely belong to a cluster than to the tails of the column."""
        members = self.placeholder(cells.column, cells.values)
        for bunch in self.bunches:
            members[_slips(bunch, cells)] = True
        for factor, share in self.shares:
            at = np.flatnonzero(np.abs(cells.z) > 1.5)
            undone, z = cells.take(at).undone(factor), cells.z[at]
            odds = tails.log_density(undone) - tails.log_density(z) + cells.log_squeeze(factor)
            members[at] |= (odds > -np.log(share)) & (np.abs(undone) < np.abs(z) + 1)
        return members


def _hump(cells: Cells, outer: Cells, factor: float) -> int:
    """How many cells form a hump at `factor` times their expected values, beyond a valley; or 0."""
    undone = outer.undone(factor)
    peak = np.abs(undone) < 1
    height = int(peak.sum())
    if height < 5 or np.median(np.abs(outer.z[peak])) < 2:
        return 0
    if factor < 0:
        valley = np.count_nonzero(np.abs(cells.values) < np.abs(cells.expected_values) / 4)
    else:
        valley = min(
            2 * np.count_nonzero(np.abs(cells.undone(factor**part)) < 0.5) + 1 for part in (0.5, 0.65)
        )
    around = undone[(np.abs(undone) < 3) & (np.abs(undone) < np.abs(outer.z))]
    stands_out = height > 1.5 * valley and height - valley > 2.2 * np.sqrt(height + valley)
    return len(around) if stands_out and abs(np.median(around)) < 0.5 + 2 / np.sqrt(height) else 0


def _slips(bunch: Bunch, cells: Cells) -> Ints:
    """The cells in a bunch, but for those that their rows explain, and common values."""
    at = np.flatnonzero(bunch.members(cells.values, cells.expected_values) & (np.abs(cells.z) > 1))
    return at[~cells.column.is_own(cells.values[at], bunch.factor)]


def _are_slips(cells: Cells, factor: float, count: int) -> bool:
    """Whether a cluster of `count` cells is a copy of the column, and not a second kind of true row."""
    if count <= LEAST * len(cells.z):
        return False
    expected = cells.expected_values
    is_vague = (
        np.median(np.abs(cells.form.undo(cells.expected + cells.error) - expected) - VAGUE * expected) > 0
    )
    if count > (MOST_IF_VAGUE if is_vague and expected.min() > 0 else MOST) * len(cells.z):
        return False
    if 1 / 3 < abs(factor) < 3:  # so near the bulk that the two shapes blend
        return True
    # A copy has the column's shape. A quarter lies beyond its far quartile, where a true tail has ended.
    outwards = np.sign(np.log(factor) * np.median(cells.values))
    (near, far), undone = np.quantile(outwards * cells.z, [0.25, 0.75]), cells.undone(factor)
    undone = outwards * undone[undone < NEVER]
    n_far, n_all = np.count_nonzero(undone > far), np.count_nonzero(undone >= near)
    return bool(bdtr(n_far, n_all, 0.2) > 0.01)
