"""What a table's rows usually look like, learnt from a sample: regressions, clusters of slips, and limits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from steadfit.analysis.suspects.clusters import SharedFaults
from steadfit.analysis.suspects.columns import Columns
from steadfit.analysis.suspects.layout import Layout
from steadfit.analysis.suspects.regression import regression
from steadfit.analysis.suspects.relations import Relations
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Mask

TABLE_CHANCE = 0.015  # that a clean Gaussian table has a suspect by its row; a third of that by its column
ROW_CHANCE = 0.002  # that a row of a heavy-tailed table is a suspect
TRIM_CHANCE = 0.003  # that a clean Gaussian row is left out of the relations
WIDER = 1.25  # the limit of a column that is known not to be Gaussian
MAD_EFFICIENCY = 0.37


@dataclass(frozen=True)
class Screen:
    columns: Columns
    relations: Relations
    shared: list[SharedFaults]
    alone_tails: list[Tails]  # of the scores against the column
    tails: list[Tails]  # of those against the row
    irregular: Mask  # the columns whose noise is known not to be Gaussian and even

    @classmethod
    def learn(cls, table: Floats, layout: Layout, n_rows: int) -> "Screen":
        """From `table`, which is the compact [X y] of a sample of the `n_rows`."""
        columns = Columns.of(table, layout)
        alone, n_checks = columns.scores(table).T, 2 * len(columns.checked)
        chance = TABLE_CHANCE / (n_checks * n_rows)
        alone_dof = np.maximum(MAD_EFFICIENCY * (~columns.exempt(table)).sum(axis=0), 1)
        alone_least = -stdtrit(alone_dof, chance / 3)
        is_far = np.asarray((np.abs(alone) > 1.5 * alone_least[:, None]).any(axis=0))
        fitted = regression(columns, table, alone, is_far, max(chance, TRIM_CHANCE / n_checks))

        relations, unclustered = fitted.relations, ~fitted.clustered
        has_spike = ~np.isnan([column.spike for column in columns.checked])
        irregular = has_spike | [len(noise.knots) > 1 for noise in relations.noises]
        least = -stdtrit(np.maximum(relations.dof, 1), chance) * np.where(irregular, WIDER, 1)
        # A faulty cell also throws out the rest of its row, which must not pass for heavy tails.
        excess = np.abs([cells.z for cells in fitted.cells]) / least[:, None]
        own = unclustered & (excess.max(axis=0) <= np.maximum(1, 1.5 * excess))
        tails, alone_tails, heavy_chance = [], [], max(chance, ROW_CHANCE / max(n_checks, 10))
        for k, cells in enumerate(fitted.cells):
            tails.append(Tails.of(cells.z[own[k]], cells.values[own[k]], least[k], heavy_chance))
            apart = alone[k, unclustered], cells.values[unclustered]
            alone_tails.append(Tails.of(*apart, alone_least[k], heavy_chance / 3))
        is_heavy = np.array([min(below.dof, above.dof) < 10 for below, above in tails]) & (relations.dof > 30)
        return cls(fitted.columns, relations, fitted.shared, alone_tails, tails, irregular | is_heavy)
