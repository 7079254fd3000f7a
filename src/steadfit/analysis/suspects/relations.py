"""Each column predicted from all the others, by least squares on the rows that are trusted.

One inverse covariance matrix P holds all these regressions. A column enters as a family F of terms
(itself, its logarithm, its powers, its curve), and the residuals of F given the rest are inv(P_FF) P_F v.
The terms are centred on what the row's categories predict of them.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from steadfit.analysis.suspects.blanks import complete, residuals_without
from steadfit.analysis.suspects.categories import Categories, LevelEffects, ridge
from steadfit.analysis.suspects.columns import Columns, level_medians
from steadfit.analysis.suspects.noise import Cells, Noise, logarithm_is_likelier
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.rows.design import Levels

FARTHEST = 1e4  # spreads; a wilder cell is clipped where it helps to predict another
FAR_ROW = 2.0  # times the mean squared distance of a row from the centre
LEVEL_ROWS = 10  # with fewer, a level cannot show that it is noisier than the rest


class Regressors(NamedTuple):
    """The table as regressors: the families in order, then indicators of spikes."""

    columns: Columns
    values: Floats  # terms x rows; NaN for those of a blank
    families: list[slice]
    exempt: Mask  # columns x rows
    categories: dict[int, Levels]  # by column of the table
    levels: Categories  # the same, as a design
    curve_variance: Floats | float  # what the curves' own errors add to the target's noise in each row

    @classmethod
    def of(cls, columns: Columns, table: Floats) -> "Regressors":
        terms, spikes, starts = [], [], [0]
        for k, column in enumerate(columns.checked):
            cells = table[:, column.index]
            family = [form(cells) for form in column.forms[: 1 + columns.logarithms]]
            terms += family + [family[0].clip(-100, 100) ** power for power in range(2, column.degree + 1)]
            if k in columns.curves:
                terms.append(columns.curves[k](cells))
            starts.append(len(terms))
            if not np.isnan(column.spike):
                spikes.append(np.where(np.isnan(cells), np.nan, cells == column.spike))
        n_levels = columns.compact.n_levels
        categories = {j: Levels(table[:, j].astype(np.intp), n_levels[j]) for j in columns.level_effects}
        values, levels = np.vstack([*terms, *spikes]), Categories.of(categories.values(), len(table))
        families = [slice(*ends) for ends in pairwise(starts)]
        variance = sum(curve.error(table[:, columns.indices[k]]) ** 2 for k, curve in columns.curves.items())
        return cls(columns, values, families, columns.exempt(table).T, categories, levels, variance)


class Prediction(NamedTuple):
    """Columns x rows, each column in the form that its Noise names."""

    expected: Floats
    error: Floats  # the standard error of a new cell about `expected`
    z: Floats
    residual: Floats  # of the regression itself, before the Noise corrects it
    leverage: Floats


@dataclass(frozen=True)
class Relations:
    by_level: LevelEffects
    precision: Floats
    residual_map: Floats  # from centred terms to the residuals of the families
    n: int
    noises: tuple[Noise, ...] = ()
    level_noise: tuple[tuple[int, Floats], ...] = ()  # a category, and a multiplier by column and level

    @classmethod
    def of(cls, terms: Regressors, trusted: Mask, earlier: "Relations | None" = None) -> "Relations":
        """With blanks, this is one step of expectation-maximisation from the `earlier` relations."""
        V = terms.values[:, trusted].clip(-FARTHEST, FARTHEST)
        levels, n, missing = terms.levels.take(np.flatnonzero(trusted)), V.shape[1], np.isnan(V)
        doubt = np.zeros(1)
        if earlier and missing.any():
            V -= (centres := earlier.by_level.centres(levels))
            doubt = complete(earlier.precision, V)
            V += centres
        else:
            V[missing] = 0  # the median
        by_level, variances = LevelEffects.of(levels, V), V.var(axis=1)
        V -= (centres := by_level.centres(levels))
        covariance = (np.dot(V, V.T) + doubt) / n + by_level.penalty + np.diag(ridge(variances))
        precision = cho_solve(cho_factor(covariance), np.eye(len(V)))
        residual_map = np.vstack([np.linalg.solve(precision[F, F], precision[F]) for F in terms.families])
        relations = cls(by_level, precision, residual_map, n)
        V[missing] = np.nan
        residuals, widening = relations._residuals(V, terms.families)

        columns, noises = terms.columns, []
        for column, F, judged in zip(columns.checked, terms.families, ~terms.exempt[:, trusted], strict=True):
            n_coefficients = len(V) - (F.stop - F.start) + 1 + levels.n_columns
            n_present = n - np.count_nonzero(missing[F.start])
            dof = min(n_present - n_coefficients, int(judged.sum()) - 1)
            fitted = (V[F] + centres[F] - residuals[F])[:, judged]
            misses = (residuals[F] / widening[F])[:, judged]
            options = [
                Noise.of(form, F.start + k, fitted[k], misses[k], dof)
                for k, form in enumerate(column.forms[: 1 + columns.logarithms])
            ]
            scores = V[F.start] + centres[F.start]
            by_logarithm = len(options) > 1 and logarithm_is_likelier(options, fitted, scores[judged])
            noises.append(options[1] if by_logarithm else options[0])
        return replace(relations, noises=tuple(noises))

    def with_level_noise(self, terms: Regressors, z: Floats) -> "Relations":
        """Let a level be noisier than the rest, if its rows show that."""
        sizes, found = np.where(terms.exempt, np.nan, np.abs(z) / GAUSSIAN_MAD).T, []
        blank_codes = terms.columns.blank_codes
        for j, category in terms.categories.items():
            counts = category.totals(None)
            chance_excess = 1 + 3 / np.sqrt(np.maximum(category.totals(np.isfinite(sizes) * 1.0), 1))
            noise = np.maximum(level_medians(sizes, category.level, len(counts)) / chance_excess, 1).T
            noise[:, counts < LEVEL_ROWS] = 1
            if j in blank_codes and counts[blank_codes[j]] < 3 * LEVEL_ROWS:
                # A blank may hide any level. Until its rows show less, it is as noisy as the whole column.
                noise[:, blank_codes[j]] = [max(1 / each.size.mean(), 1) for each in self.noises]
            found.append((j, noise))
        return replace(self, level_noise=tuple(found))

    @property
    def dof(self) -> Ints:
        return np.array([noise.dof for noise in self.noises])

    def predict(self, terms: Regressors) -> Prediction:
        centres, n_terms = self.by_level.centres(terms.levels), len(terms.values) + terms.levels.n_columns
        V = terms.values.clip(-FARTHEST, FARTHEST)
        V -= centres
        residuals, widening = self._residuals(V, terms.families)
        pulls = np.dot(self.precision, V)
        distance = np.einsum("ij,ij->j", pulls, V) + self.by_level.distance(terms.levels)
        own = pulls[: len(residuals)] * residuals
        curve_doubt = terms.curve_variance / self.noises[-1].size.mean() ** 2
        predicted = Prediction(*np.empty((5, len(self.noises), V.shape[1])))
        for k, (noise, family) in enumerate(zip(self.noises, terms.families, strict=True)):
            others = distance - own[family].sum(axis=0)
            predicted.leverage[k] = (1 + np.maximum(others, 0)) / self.n
            predicted.expected[k], size = noise.at(
                V[noise.term] - residuals[noise.term] + centres[noise.term]
            )
            predicted.residual[k] = residuals[noise.term]
            doubt = predicted.leverage[k] + curve_doubt
            if noise.form.zero is not None:
                # A relation of logarithms is only approximate, and worse far from the bulk.
                doubt = doubt + np.maximum(others / (FAR_ROW * n_terms) - 1, 0)
            predicted.error[k] = size * widening[noise.term] * np.sqrt(1 + doubt)
            predicted.z[k] = terms.values[noise.term] - predicted.expected[k]
        if self.level_noise:
            by_category = (noise[:, terms.categories[j].level] for j, noise in self.level_noise)
            predicted.error[:] *= reduce(np.maximum, by_category)
        predicted.z[:] /= predicted.error
        predicted.z[terms.exempt | (self.dof < 2)[:, None]] = 0
        return predicted

    def cells(self, columns: Columns, table: Floats, predicted: Prediction) -> list[Cells]:
        parts = zip(columns.checked, self.noises, *predicted[:3], strict=True)
        return [Cells(column, table[:, column.index], noise.form, *rest) for column, noise, *rest in parts]

    def _residuals(self, V: Floats, families: list[slice]) -> tuple[Floats, Floats]:
        """Those of centred terms, and how much blanks widen them. The blanks of V are filled in."""
        residuals = np.dot(self.residual_map, V)
        rows = np.flatnonzero(np.isnan(V).any(axis=0))
        if not len(rows):
            return residuals, np.ones((len(residuals), 1))
        some, widening = V[:, rows], np.ones_like(residuals)
        missing = np.isnan(some)
        complete(self.precision, some)
        V[:, rows], pulls = some, np.dot(self.precision[: len(residuals)], some)
        residuals[:, rows], widening[:, rows] = residuals_without(self.precision, families, pulls, missing)
        return residuals, widening
