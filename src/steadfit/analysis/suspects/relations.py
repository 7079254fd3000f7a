"""Each column predicted from all the others, by least squares on the rows that are trusted.

One inverse covariance matrix P holds all these regressions. A column enters as a family F of terms
(itself, its logarithm, its powers), and the residuals of F given the rest are inv(P_FF) P_F v.

The category with most levels needs no terms: centring the others within its levels is the same regression.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from steadfit.analysis.suspects.columns import Columns, Form
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.rows.design import Levels

FARTHEST = 1e4  # spreads; a wilder cell is clipped where it helps to predict another
FAR_ROW = 2.0  # times the mean squared distance of a row from the centre
BAND_EDGES = np.array([0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99])
BAND_ROWS = 50


class Regressors(NamedTuple):
    """The table as regressors: the families in order, then indicators of levels and of spikes."""

    values: Floats  # terms x rows
    starts: Ints  # where each family starts, and where the last one ends
    on_spike: Mask  # columns x rows
    widest: Levels  # the category that has no terms; a single level if there is none

    @classmethod
    def of(cls, columns: Columns, table: Floats, logarithms: bool) -> "Regressors":
        terms, starts, on_spike = [], [0], columns.on_spike(table).T
        for column in columns.checked:
            family = [form(table[:, column.index]) for form in column.forms[: 1 + logarithms]]
            terms += family + [family[0].clip(-100, 100) ** k for k in range(2, column.degree + 1)]
            starts.append(len(terms))
        spiked = [not np.isnan(column.spike) for column in columns.checked]
        n_levels = columns.compact.n_levels
        categories = [Levels(table[:, j].astype(np.intp), n_levels[j]) for j in columns.compact.categories]
        categories.sort(key=lambda each: each.n_levels)
        widest = categories.pop() if categories else Levels(np.zeros(len(table), np.intp), 1)
        values = np.vstack([*terms, *(each.dense().T for each in categories), on_spike[spiked]])
        return cls(values, np.array(starts), on_spike, widest)


@dataclass(frozen=True)
class Noise:
    """The residuals of one form of one column: their centre and size, which may vary with the prediction."""

    form: Form
    term: int
    dof: int
    knots: Floats
    bias: Floats
    size: Floats

    @classmethod
    def of(cls, form: Form, term: int, fitted: Floats, residual: Floats, dof: int) -> "Noise":
        n, squares = len(fitted), residual * residual
        variance = max(float(squares.sum()) / max(dof, 1), form.grain**2)
        if dof >= 3 * BAND_ROWS:
            edges = BAND_EDGES[np.minimum(BAND_EDGES, 1 - BAND_EDGES) * n >= BAND_ROWS]
            band = np.sort(fitted)[(edges * n).astype(np.int64)].searchsorted(fitted)
            counts = np.bincount(band)
            full = counts >= BAND_ROWS / 2
            knots, bias, square = (
                np.bincount(band, v)[full] / counts[full] for v in (fitted, residual, squares)
            )
            local = np.maximum((square - bias**2) * n / dof, form.grain**2)
            if counts[full] @ np.log(variance / local) > 15 + 3 * len(local):  # Bartlett's test, about 0.1%
                return cls(form, term, dof, knots, bias, np.sqrt(local))
        return cls(form, term, dof, np.zeros(1), np.zeros(1), np.sqrt([variance]))

    def at(self, fitted: Floats) -> tuple[Floats, Floats | float]:
        """The expected score, and the size of the noise there."""
        if len(self.knots) == 1:
            return fitted, float(self.size[0])
        return fitted + np.interp(fitted, self.knots, self.bias), np.interp(fitted, self.knots, self.size)


class Reading(NamedTuple):
    """Columns x rows, each column in the form that its Noise names."""

    expected: Floats
    error: Floats  # the standard error of a new cell about `expected`
    z: Floats
    leverage: Floats


@dataclass(frozen=True)
class Relations:
    means: Floats  # terms x levels of the widest category
    rarity: Floats  # for each of those levels, what it adds to a row's squared distance from the centre
    precision: Floats
    residual_map: Floats  # from centred terms to the residuals of the families
    n: int
    noises: tuple[Noise, ...]

    @classmethod
    def of(cls, columns: Columns, terms: Regressors, trusted: Mask, logarithms: bool) -> "Relations":
        V = terms.values[:, trusted].clip(-FARTHEST, FARTHEST)
        widest, n = terms.widest.take(np.flatnonzero(trusted)), V.shape[1]
        counts, means = widest.totals(None), V.mean(axis=1, keepdims=True)
        between = np.zeros(len(V))  # the variance of each term among the levels
        if widest.n_columns:
            shifts = widest.totals((V - means).T).T / np.maximum(counts, 1)
            means, between = means + shifts, shifts**2 @ counts / n
        centres = _for_rows(means, widest)
        V -= centres
        covariance = np.dot(V, V.T) / n
        ridge = 1e-10 * (covariance.diagonal() + between) + 1e-12  # for exact relations
        covariance[np.diag_indices(len(V))] += ridge
        precision = cho_solve(cho_factor(covariance), np.eye(len(V)))
        families = [slice(*ends) for ends in pairwise(terms.starts)]
        residual_map = np.vstack([np.linalg.solve(precision[F, F], precision[F]) for F in families])
        residuals = np.dot(residual_map, V)

        noises = []
        for column, family, spiked in zip(columns.checked, families, terms.on_spike[:, trusted], strict=True):
            n_coefficients = len(V) - (family.stop - family.start) + widest.n_levels
            dof = min(n - n_coefficients, n - int(spiked.sum()) - 1)
            fitted = (V[family] + centres[family] - residuals[family])[:, ~spiked]
            options = [
                Noise.of(form, family.start + k, fitted[k], residuals[family.start + k, ~spiked], dof)
                for k, form in enumerate(column.forms[: 1 + logarithms])
            ]
            values = column.forms[0].undo(terms.values[family.start, trusted][~spiked])
            by_logarithm = len(options) > 1 and _logarithm_is_likelier(options, fitted, values)
            noises.append(options[1] if by_logarithm else options[0])
        rarity = n / np.maximum(counts, 1e-12 * n) - 1
        return cls(means, rarity, precision, residual_map, n, tuple(noises))

    @property
    def dof(self) -> Ints:
        return np.array([noise.dof for noise in self.noises])

    def read(self, terms: Regressors) -> Reading:
        V = terms.values.clip(-FARTHEST, FARTHEST)
        centres, n_terms = _for_rows(self.means, terms.widest), len(V) + terms.widest.n_columns
        V -= centres
        pulls, residuals = np.dot(self.precision, V), np.dot(self.residual_map, V)
        distance = np.einsum("ij,ij->j", pulls, V) + _for_rows(self.rarity, terms.widest)
        own = pulls[: len(residuals)] * residuals
        reading = Reading(*np.empty((4, len(self.noises), V.shape[1])))
        for k, noise in enumerate(self.noises):
            others = distance - own[terms.starts[k] : terms.starts[k + 1]].sum(axis=0)
            reading.leverage[k] = (1 + np.maximum(others, 0)) / self.n
            reading.expected[k], size = noise.at(V[noise.term] - residuals[noise.term] + centres[noise.term])
            doubt = reading.leverage[k]
            if noise.form.zero is not None:
                # A relation of logarithms is only approximate, and worse far from the bulk.
                doubt = doubt + np.maximum(others / (FAR_ROW * n_terms) - 1, 0)
            reading.error[k] = size * np.sqrt(1 + doubt)
            reading.z[k] = (terms.values[noise.term] - reading.expected[k]) / reading.error[k]
        reading.z[terms.on_spike | (self.dof < 2)[:, None]] = 0
        return reading


def _for_rows(by_level: Floats, category: Levels) -> Floats:
    """Along the last axis. The values of a single level are left to broadcast."""
    return by_level.take(category.level, axis=-1) if category.n_columns else by_level


def _logarithm_is_likelier(options: list[Noise], fitted: Floats, values: Floats) -> bool:
    plain, logarithm = (
        noise.form.spread * noise.at(at)[1] for noise, at in zip(options, fitted, strict=False)
    )
    stretched = logarithm * np.where(values > 1e-9 * options[0].form.spread, values, options[0].form.centre)
    return bool(np.log(plain / stretched).sum() > 2)
