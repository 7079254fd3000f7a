"""Slips that many rows share.

One cell ten times too large may hide in the tail of a noisy column. Fifty cannot: they form a second
hump, which a plain tail never does. Once the hump is seen, its rows are known by lying nearer to it.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.analysis.suspects.causes import SLIPS, is_placeholder
from steadfit.analysis.suspects.columns import Column, Form
from steadfit.analysis.suspects.ratios import Bunch, bunches
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Ints, Mask

LEAST, MOST = 0.004, 0.35  # of the rows: a smaller cluster is a lump in the tail, a larger a kind of row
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
        return np.where((self.values == 0) | self.column.is_own(self.values, factor), 1e50, z)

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
        n, clear = len(cells.z), cells.take(cells.clear_of_zero)
        outer = clear.take(np.abs(clear.z) > 1.5)
        humps = ((slip.factor, _hump(clear, outer, slip.factor) / n) for slip in SLIPS if slip.factor)
        shares = tuple((factor, share) for factor, share in humps if LEAST < share < MOST)
        bunched = tuple(
            bunch
            for bunch in bunches(cells.values, cells.expected_values, SCALINGS, n_columns)
            if _is_of_slips(bunch, cells)
        )
        return cls(shares, tuple(far), bool(unsigned), bunched)

    def placeholder(self, column: Column, values: Floats) -> Mask:
        """The cells that stand for a missing value: codes that many rows share, or that cannot be true."""
        coded = np.isin(values, self.placeholders)
        at = np.flatnonzero((values < column.low) | (values > column.high) | (self.unsigned & (values <= -9)))
        if len(at := at[is_placeholder(values[at])]):
            coded[at] |= (self.unsigned & (values[at] <= -9)) | column.is_outside(values[at])
        return coded & (values != column.spike)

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


def _is_of_slips(bunch: Bunch, cells: Cells) -> bool:
    n_members = int(bunch.members(cells.values, cells.expected_values).sum())
    return len(_slips(bunch, cells)) > max(n_members / 2, LEAST * len(cells.values))
