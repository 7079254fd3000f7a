"""Some rows held against the screen. Every cell is checked twice: against its column, and against its row."""

import numpy as np

from steadfit.analysis.suspects.clusters import SharedFaults
from steadfit.analysis.suspects.column import Column
from steadfit.analysis.suspects.noise import Cells
from steadfit.analysis.suspects.relations import Regressors
from steadfit.analysis.suspects.screen import Screen
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once

WELL_OUT = 4.0
EXPLAINED = 2.5  # a cell so near to what its row predicts is rare but true, if its column can hold it
WILD = 20.0  # beyond this score and a gap, no heavy tail excuses a cell


class Check:
    """Its arrays are checked columns x rows."""

    def __init__(self, screen: Screen, table: Floats) -> None:
        self.screen, self.table, self.columns = screen, table, screen.columns
        self.alone = self.columns.scores(table).T
        self.predicted = screen.relations.predict(Regressors.of(self.columns, table))
        self.z = self.predicted.z

    def changed(self, rows: Ints, columns: Ints, values: Floats) -> "Check":
        """Of these rows, each with one cell changed."""
        table = np.asfortranarray(self.table[rows])
        table[np.arange(len(rows)), self.columns.indices[columns]] = values
        return Check(self.screen, table)

    @once
    def values(self) -> Floats:
        return self.table[:, self.columns.indices].T

    @once
    def cells(self) -> list[Cells]:
        return self.screen.relations.cells(self.columns, self.table, self.predicted)

    @once
    def expected(self) -> Floats:
        """What each cell's row predicts, within what its column can hold."""
        expected = np.array([cells.in_units[0] for cells in self.cells])
        if (unrelated := self.screen.relations.dof < 2).any():
            expected[unrelated] = self.columns.usual(self.table).T[unrelated]
        low, high = np.transpose([(column.low, column.high) for column in self.columns.checked])
        return expected.clip(low[:, None], high[:, None])

    @once
    def outside(self) -> Mask:
        return np.array(list(map(Column.is_outside, self.columns.checked, self.values)))

    @once
    def impossible(self) -> Mask:
        """The cells that their own column rules out."""
        impossible = np.array(list(map(Tails.excess, self.screen.alone_tails, self.alone))) > 1
        for k, (cells, shared) in enumerate(zip(self.cells, self.screen.shared, strict=True)):
            column, values = cells.column, cells.values
            at = np.flatnonzero(impossible[k] | (values < column.low) | (values > column.high))
            if len(at):
                is_outside, z = column.is_outside(values[at]), cells.z[at]
                is_wild = np.maximum(np.abs(self.alone[k, at]), np.abs(z)) > WILD
                is_far = impossible[k, at] | (is_outside & is_wild)
                # Only a curve can lead a true value, the target's, across a gap.
                may_be_true = ~is_outside | (cells is self.cells[-1] and bool(self.columns.curves))
                is_explained = may_be_true & (np.abs(z) < EXPLAINED) & (z != 0)  # 0 is for no verdict
                impossible[k, at] = (is_far & ~is_explained) | (
                    is_outside & column.is_placeholder(values[at])
                )
            if shared.placeholders:
                impossible[k] |= np.isin(values, shared.placeholders)
        return impossible

    @once
    def beyond(self) -> Mask:
        """The rows with a cell past either limit."""
        excess = np.array(list(map(Tails.excess, self.screen.tails, self.z)))
        return np.asarray((self.impossible | (excess > 1)).any(axis=0))

    @once
    def shared(self) -> Floats:
        """The chance that each cell has a fault that many rows share."""
        return np.array(list(map(SharedFaults.members, self.screen.shared, self.cells)))

    @property
    def flagged(self) -> Mask:
        """The rows worth a diagnosis: past a limit, in a cluster, or well out in a heavy tail."""
        in_tail = (np.abs(self.z) > WELL_OUT) & self.screen.irregular[:, None]
        return self.beyond | ((self.shared > 0.5) | in_tail).any(axis=0)
