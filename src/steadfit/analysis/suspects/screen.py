"""What a table's rows usually look like, learnt from a sample, and which rows do not.

Every cell is checked twice: against its own column, and against what the rest of its row predicts.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from steadfit.analysis.suspects.clusters import Cells, Clusters
from steadfit.analysis.suspects.columns import Columns
from steadfit.analysis.suspects.layout import Layout
from steadfit.analysis.suspects.relations import Reading, Regressors, Relations
from steadfit.analysis.suspects.tails import Tail, Tails
from steadfit.core.arrays import Floats, Mask
from steadfit.losses import Bisquare
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows
from steadfit.rows.design import is_worth_coding
from steadfit.solvers import Problem, solve

TABLE_CHANCE = 0.015  # that a clean Gaussian table has a suspect by its row; a third of that by its column
ROW_CHANCE = 0.002  # that a row of a heavy-tailed table is a suspect
TRIM_CHANCE = 0.003  # that a clean Gaussian row is left out of the relations
ROUGH = 1.25  # widens the limit of a column that is known not to be Gaussian
WELL_OUT = 4.0
EXPLAINED = 2.5  # a cell so near to what its row predicts is rare but true, if its column can hold it
WILD = 20.0  # spreads: beyond these and a gap, no heavy tail excuses a cell
MAD_EFFICIENCY = 0.37
MM_COEFFICIENTS = 100  # with more, the MM fit would take most of the time
MILD = Tails(*[Tail(np.inf, 6.0, 0.85)] * 2)  # until a column's own are known


class Look(NamedTuple):
    """Both checks of some rows, as columns x rows."""

    cells: Floats
    alone: Floats
    reading: Reading


@dataclass(frozen=True)
class Screen:
    columns: Columns
    logarithms: bool  # whether there are rows enough to relate them too
    relations: Relations
    alone_tails: tuple[Tails, ...]
    tails: tuple[Tails, ...]
    clusters: tuple[Clusters, ...]
    rough: Mask  # the columns that are known not to be Gaussian

    @classmethod
    def learn(cls, table: Floats, layout: Layout, n_rows: int) -> "Screen":
        """From `table`, which is the compact [X y] of a sample of the `n_rows`."""
        columns = Columns.of(table, layout)
        logarithms = len(table) >= 6 * (columns.compact.n_columns + 1)
        terms, alone = Regressors.of(columns, table, logarithms), columns.scores(table).T
        checks = 2 * len(alone)
        chance = TABLE_CHANCE / (checks * n_rows)
        heavy_chance = max(chance, ROW_CHANCE / max(checks, 10))
        alone_least = -stdtrit(np.maximum(MAD_EFFICIENCY * (~terms.exempt).sum(axis=1), 1), chance / 3)

        trusted = _first_trusted(table, alone, columns.compact)
        # A row far out in two columns has such leverage that it would pass any test against the others.
        barred = (np.abs(alone) > 1.5 * alone_least[:, None]).any(axis=0) & ~trusted
        trim_chance = max(chance, TRIM_CHANCE / checks)
        # A cluster may have bent the relations that revealed it, so learn again without it.
        for _ in range(2):
            relations, reading = _settle(columns, terms, trusted, barred, logarithms, trim_chance)
            if terms.categories:
                relations = relations.with_level_noise(terms, reading.z, layout.blank_codes)
                reading = relations.read(terms)
            all_cells = _cells(columns, relations, table, reading)
            clusters, clustered = _clusters(all_cells, ~terms.exempt & (reading.leverage < 1))
            if not (clustered & ~barred).any() or 2 * np.sum(trusted & ~clustered) < len(table):
                break
            trusted, barred = trusted & ~clustered, barred | clustered
        rough = np.array([len(noise.knots) > 1 for noise in relations.noises]) | [
            not np.isnan(each.spike) for each in columns.checked
        ]
        least = -stdtrit(np.maximum(relations.dof, 1), chance) * np.where(rough, ROUGH, 1)

        # A faulty cell also throws out the rest of its row, which must not pass for heavy tails.
        excess = np.abs(reading.z) / least[:, None]
        own = ~clustered & (excess.max(axis=0) <= np.maximum(1, 1.5 * excess))
        tails, alone_tails = [], []
        for k, cells in enumerate(all_cells):
            tails.append(Tails.of(cells.z[own[k]], cells.values[own[k]], least[k], heavy_chance))
            apart = alone[k, ~clustered], cells.values[~clustered]
            alone_tails.append(Tails.of(*apart, alone_least[k], heavy_chance / 3))
        rough |= np.array([min(below.dof, above.dof) < 10 for below, above in tails]) & (relations.dof > 30)
        return cls(columns, logarithms, relations, tuple(alone_tails), tuple(tails), clusters, rough)

    def look(self, table: Floats) -> Look:
        terms = Regressors.of(self.columns, table, self.logarithms)
        return Look(
            table[:, self.columns.indices].T, self.columns.scores(table).T, self.relations.read(terms)
        )

    def cells(self, table: Floats, look: Look) -> list[Cells]:
        return _cells(self.columns, self.relations, table, look.reading)

    def excess(self, look: Look) -> tuple[Floats, Floats]:
        """Each score over its limit: against the column, and against the row."""
        alone = np.array([tails.excess(z) for tails, z in zip(self.alone_tails, look.alone, strict=True)])
        related = np.array([tails.excess(z) for tails, z in zip(self.tails, look.reading.z, strict=True)])
        far = (alone > 1) | (np.abs(look.alone) > WILD)
        for k in np.flatnonzero(far.any(axis=1)):
            at = np.flatnonzero(far[k])
            outside, z = self.columns.checked[k].is_outside(look.cells[k, at]), look.reading.z[k, at]
            is_explained = (np.abs(z) < EXPLAINED) & (z != 0)  # 0 is for no verdict
            alone[k, at] = np.where(outside, 2, alone[k, at] * ~is_explained)
        return alone, related

    def odd(self, look: Look) -> Mask:
        """The cells that their own column rules out."""
        parts = zip(self.clusters, self.columns.checked, look.cells, strict=True)
        placeholders = [clusters.placeholder(column, cells) for clusters, column, cells in parts]
        return np.asarray((self.excess(look)[0] > 1) | placeholders)

    def expected(self, table: Floats, look: Look) -> Floats:
        """What each cell's row predicts, within what its column can hold."""
        expected = np.array([cells.expected_values for cells in self.cells(table, look)])
        if (unrelated := self.relations.dof < 2).any():
            expected[unrelated] = self.columns.usual(table).T[unrelated]
        low, high = np.transpose([(column.low, column.high) for column in self.columns.checked])
        return expected.clip(low[:, None], high[:, None])

    def clustered(self, table: Floats, look: Look) -> Mask:
        parts = zip(self.clusters, self.cells(table, look), self.tails, strict=True)
        return np.array([clusters.members(cells, tails) for clusters, cells, tails in parts])

    def flags(self, table: Floats) -> Mask:
        """The rows worth a diagnosis: past a limit, in a cluster, or well out in a heavy tail."""
        look = self.look(table)
        in_tail = (np.abs(look.reading.z) > WELL_OUT) & self.rough[:, None]
        flagged = (np.maximum(*self.excess(look)) > 1) | self.clustered(table, look) | in_tail
        return np.asarray(flagged.any(axis=0))


def _first_trusted(table: Floats, alone: Floats, compact: Compact) -> Mask:
    """The rows with no odd cell that lie near the MM fit. Neither test alone sees every fault."""
    oddness = np.abs(alone).max(axis=0)
    trusted: Mask = oddness <= max(3.5, np.quantile(oddness, 0.5))
    n_coefficients = compact.n_columns + 1
    at = np.flatnonzero(trusted)[:: 1 + len(table) // 2000]
    if n_coefficients <= min(len(at) / 3, MM_COEFFICIENTS):
        if np.isnan(table).any():
            table = np.where(np.isnan(table), np.nanmedian(table, axis=0), table)
        design = compact.design(table[:, :-1], is_worth_coding(len(at), compact.n_columns, len(compact)))
        solution = solve(Problem(ArrayRows(design.take(at), table[at, -1])), Bisquare())
        distance = np.abs(table[:, -1] - design.fitted(solution.beta))
        # Not the S-scale, which is 0 for a target that mostly takes one value.
        trusted &= distance <= 3.5 / GAUSSIAN_MAD * np.quantile(distance[at], 0.6)
    return trusted


def _settle(
    columns: Columns, terms: Regressors, trusted: Mask, barred: Mask, logarithms: bool, chance: float
) -> tuple[Relations, Reading]:
    """Refit until the trusted rows are those whose cells all pass a t test against the other ones."""
    relations = None
    for step in range(12 if len(trusted) < 1000 else 5):  # among many rows, the last few hardly matter
        relations = Relations.of(columns, terms, trusted, logarithms, relations)
        reading = relations.read(terms)
        dof = np.maximum(relations.dof, 2)[:, None]
        # A trusted row pulled the fit towards itself. Take that out: the deletion t.
        leverage = reading.leverage[:, trusted]
        squares = reading.z[:, trusted] ** 2 * (1 + leverage) / np.maximum(1 - leverage, 1e-6)
        deletion_t = np.sqrt(squares * (dof - 1) / np.maximum(dof - squares, 1e-9))
        excess = np.abs(reading.z) / -stdtrit(dof, chance)
        excess[:, trusted] = deletion_t / -stdtrit(dof - 1, chance)
        if step < 2 and dof.max() > 30:  # many faults of one size swell the deviation, but not the median
            sizes = np.median(np.abs(reading.z[:, trusted]), axis=1, keepdims=True) / GAUSSIAN_MAD
            excess /= sizes.clip(0.5, 1)
        worst = excess.max(axis=0)
        # The worst go first, as they may be what makes others look bad.
        to_stay = max(1, worst[trusted].max() / 2) if step >= 2 else 1
        passed = (worst <= np.where(trusted, to_stay, 1)) & ~barred
        if 2 * passed.sum() < len(passed) and passed.sum() < trusted.sum():
            break
        if step >= 2 and (passed != trusted).sum() <= len(passed) // 2000:
            break
        trusted = passed
    assert relations
    return relations, reading


def _cells(columns: Columns, relations: Relations, table: Floats, reading: Reading) -> list[Cells]:
    return [
        Cells(column, table[:, column.index], noise.form, reading.expected[k], reading.error[k], reading.z[k])
        for k, (column, noise) in enumerate(zip(columns.checked, relations.noises, strict=True))
    ]


def _clusters(all_cells: list[Cells], telling: Mask) -> tuple[tuple[Clusters, ...], Mask]:
    """Those of each column, from the cells whose expected values tell something; and the rows in any."""
    clusters = tuple(
        Clusters() if cells.column.is_time or not at.any() else Clusters.of(cells.take(at), len(all_cells))
        for cells, at in zip(all_cells, telling, strict=True)
    )
    members = [each.members(cells, MILD) for each, cells in zip(clusters, all_cells, strict=True)]
    return clusters, np.asarray(np.any(members, axis=0))
