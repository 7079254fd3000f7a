"""Each column predicted from all the others, by least squares on the rows that are trusted.

One inverse covariance matrix P holds all these regressions. A column enters as a family F of terms
(itself, its logarithm, its powers), and the residuals of F given the rest are inv(P_FF) P_F v.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from steadfit.analysis.suspects.columns import Columns, Form
from steadfit.core.arrays import Floats, Ints, Mask

FARTHEST = 1e4  # spreads; a wilder cell is clipped where it helps to predict another
FAR_ROW = 2.0  # times the mean squared distance of a row from the centre
BAND_EDGES = np.array([0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99])
BAND_ROWS = 50


class Terms(NamedTuple):
    """The table as regressors: the families in order, then indicators of categories and of spikes."""

    values: Floats  # terms x rows
    starts: Ints  # where each family starts, and where the last one ends
    on_spike: Mask  # columns x rows

    @classmethod
    def of(cls, columns: Columns, table: Floats, logarithms: bool) -> "Terms":
        terms, starts, on_spike = [], [0], columns.on_spike(table).T
        for column in columns.checked:
            family = [form(table[:, column.index]) for form in column.forms[: 1 + logarithms]]
            terms += family + [family[0].clip(-100, 100) ** k for k in range(2, column.degree + 1)]
            starts.append(len(terms))
        spiked = [not np.isnan(column.spike) for column in columns.checked]
        return cls(
            np.vstack([*terms, table[:, columns.dummies].T, on_spike[spiked]]), np.array(starts), on_spike
        )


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
    mean: Floats
    precision: Floats
    residual_map: Floats  # from centred terms to the residuals of the families
    n: int
    noises: tuple[Noise, ...]

    @classmethod
    def of(cls, columns: Columns, terms: Terms, trusted: Mask, logarithms: bool) -> "Relations":
        V = terms.values[:, trusted].clip(-FARTHEST, FARTHEST)
        mean, n = V.mean(axis=1), V.shape[1]
        V -= mean[:, None]
        covariance = np.dot(V, V.T) / n
        covariance[np.diag_indices(len(V))] += 1e-10 * covariance.diagonal() + 1e-12  # for exact relations
        precision = cho_solve(cho_factor(covariance), np.eye(len(V)))
        families = [slice(*ends) for ends in zip(terms.starts, terms.starts[1:], strict=False)]
        residual_map = np.vstack([np.linalg.solve(precision[F, F], precision[F]) for F in families])
        residuals = np.dot(residual_map, V)

        noises = []
        for column, family, spiked in zip(columns.checked, families, terms.on_spike[:, trusted], strict=True):
            dof = min(n - len(V) - 1 + family.stop - family.start, n - int(spiked.sum()) - 1)
            fitted = (V[family] + mean[family, None] - residuals[family])[:, ~spiked]
            options = [
                Noise.of(form, family.start + k, fitted[k], residuals[family.start + k, ~spiked], dof)
                for k, form in enumerate(column.forms[: 1 + logarithms])
            ]
            values = column.forms[0].undo(terms.values[family.start, trusted][~spiked])
            noises.append(options[len(options) > 1 and _logarithm_is_likelier(options, fitted, values)])
        return cls(mean, precision, residual_map, n, tuple(noises))

    @property
    def dof(self) -> Ints:
        return np.array([noise.dof for noise in self.noises])

    def read(self, terms: Terms) -> Reading:
        V = terms.values.clip(-FARTHEST, FARTHEST)
        V -= self.mean[:, None]
        pulls, residuals = np.dot(self.precision, V), np.dot(self.residual_map, V)
        distance = np.einsum("ij,ij->j", pulls, V)
        own = pulls[: len(residuals)] * residuals
        reading = Reading(*np.empty((4, len(self.noises), V.shape[1])))
        for k, noise in enumerate(self.noises):
            others = distance - own[terms.starts[k] : terms.starts[k + 1]].sum(axis=0)
            reading.leverage[k] = (1 + np.maximum(others, 0)) / self.n
            reading.expected[k], size = noise.at(
                V[noise.term] - residuals[noise.term] + self.mean[noise.term]
            )
            doubt = reading.leverage[k]
            if (
                noise.form.zero is not None
            ):  # such a relation is only approximate, and worse far from the bulk
                doubt = doubt + np.maximum(others / (FAR_ROW * len(V)) - 1, 0)
            reading.error[k] = size * np.sqrt(1 + doubt)
            reading.z[k] = (terms.values[noise.term] - reading.expected[k]) / reading.error[k]
        reading.z[terms.on_spike | (self.dof < 2)[:, None]] = 0
        return reading


def _logarithm_is_likelier(options: list[Noise], fitted: Floats, values: Floats) -> bool:
    plain, logarithm = (
        noise.form.spread * noise.at(at)[1] for noise, at in zip(options, fitted, strict=False)
    )
    stretched = logarithm * np.where(values > 1e-9 * options[0].form.spread, values, options[0].form.centre)
    return bool(np.log(plain / stretched).sum() > 2)
