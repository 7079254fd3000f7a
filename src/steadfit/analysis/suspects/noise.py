"""How far a column's true cells lie from what their rows predict."""

from dataclasses import dataclass

import numpy as np

from steadfit.analysis.suspects.column import Column, Form
from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once

BAND_EDGES = np.array([0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99])
BAND_ROWS = 50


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


def logarithm_is_likelier(options: list[Noise], fitted: Floats, scores: Floats) -> bool:
    values = options[0].form.undo(scores)
    plain, logarithm = (
        noise.form.spread * noise.at(at)[1] for noise, at in zip(options, fitted, strict=False)
    )
    stretched = logarithm * np.where(values > 1e-9 * options[0].form.spread, values, options[0].form.centre)
    return bool(np.log(plain / stretched).sum() > 2)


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

    @once
    def in_units(self) -> tuple[Floats, Floats]:
        """The expected values and their standard errors, in the column's own units."""
        expected = self.form.undo(self.expected)
        return expected, self.form.undo(self.expected + self.error) - expected

    @once
    def log_ratios(self) -> tuple[Floats, Floats]:
        """The logarithm of each positive value over the one expected, and its standard error."""
        expected, error = self.in_units
        # On a linear scale, a small expectation is too vague to divide by.
        expected = np.maximum(expected, self.column.small if self.form.zero is None else 1e-300)
        return np.log(self.values) - np.log(expected), np.maximum(np.log1p(error / expected), 1e-12)
