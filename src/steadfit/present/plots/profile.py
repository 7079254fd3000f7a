"""A fit with every axis held at its typical value, but for a few that are moved."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.models.linear import Fit
from steadfit.present.plots.axis import Axis
from steadfit.rows import Block, Dense, Design
from steadfit.rows.design import side_by_side
from steadfit.terms import Blank

Values = Mapping[Axis, NDArray[Any]]  # of the axes that move, with one entry for each point

WIDE = 400  # coefficients of the automatic model, from which the default errors take many seconds


class Profile:
    """Only the terms that move are built for each point, as there may be thousands of others."""

    def __init__(self, fit: Fit, rows: Block) -> None:
        self.fit, self.rows = fit, rows
        self.axes_of_terms = [
            [] if isinstance(term, Blank) else [Axis.of(term, each) for each in term.variables]
            for term in fit.encoding.terms
        ]
        self._terms_of: dict[Axis, list[int]] = {}
        for k, axes in enumerate(self.axes_of_terms):
            for axis in axes:
                self._terms_of.setdefault(axis, []).append(k)
        if not self._terms_of:
            raise DataError("The model has no feature to draw against.")
        self.held = {axis: axis.typical(rows) for axis in self._terms_of}
        self._typical_parts = self.design(self.held).pull(np.ones(1))[1:] * fit.solution.beta[1:]

    def terms_with(self, axes: Iterable[Axis]) -> list[int]:
        """The positions of the terms that have any of them."""
        return sorted({k for axis in axes for k in self._terms_of[axis]})

    def design(self, at: Values) -> Design:
        return self._built(range(len(self.axes_of_terms)), at)

    def fitted(self, at: Values) -> Floats:
        beta, (moved, design) = self.fit.solution.beta, self._moved(at)
        still = beta[0] + np.delete(self._typical_parts, moved).sum()
        return np.asarray(still + design.times(beta[1:][moved]))

    def margins(self, at: Values) -> Floats:
        """Half the 95% interval of the average prediction plus the change to each point; NaN if unknown."""
        shares, encoding = np.full(self.rows.n, 1 / self.rows.n), self.fit.encoding
        moved, design = self._moved(at)
        usual = self._moved({axis: axis.of_rows(self.rows) for axis in at})[1].pull(shares)[1:]
        changes = np.nan_to_num(design.sparse().toarray(), posinf=0, neginf=0) - usual
        # With absorbed effects the average prediction has no error, and the band is of the change alone.
        return self._margins(moved, changes, 0.0 if encoding.absorbed else self.rows.design.pull(shares))

    def contrast_margin(self, at: Values, signs: Iterable[int]) -> float:
        """The same for a sum of the points, each with its sign."""
        moved, design = self._moved(at)
        return float(self._margins(moved, design.pull(np.fromiter(signs, float))[None, 1:], 0.0)[0])

    def _margins(self, moved: Ints, changes: Floats, base: Floats | float) -> Floats:
        fit, unknown = self.fit, np.full(len(changes), np.nan)
        is_independent = not (fit.dataset and fit.dataset.roles.keys() & {"group", "time"})
        is_slow = fit.choices and fit.encoding.n_columns > WIDE
        errors = fit.errors_or_reason("HC1" if is_slow and is_independent else "robust")
        if isinstance(errors, str) or 1 + moved.max(initial=0) >= len(errors.beta):  # or it is absorbed
            return unknown
        weights = np.zeros((len(changes), len(errors.beta))) + base
        weights[:, 1 + moved] += changes
        try:
            lower, upper = errors.combine(weights).interval()
        except DataError:
            return unknown
        return (upper - lower) / 2

    def _moved(self, at: Values) -> tuple[Ints, Design]:
        """The columns of X that change, and their values."""
        terms, spans = self.terms_with(at), self.fit.encoding.spans
        return np.r_[tuple(spans[k] for k in terms)].astype(np.intp), self._built(terms, at)

    def _built(self, terms: Iterable[int], at: Values) -> Design:
        n = len(next(iter(at.values())))

        def values(axis: Axis) -> NDArray[Any]:
            typical = self.held[axis]
            return np.where(np.isnan(at[axis]), typical, at[axis]) if axis in at else typical.repeat(n)

        def built(k: int) -> Design:
            term, axes = self.fit.encoding.terms[k], self.axes_of_terms[k]
            if isinstance(term, Blank):
                return Dense(np.zeros((n, 1)))
            return term.build(*map(Axis.for_term, axes, term.variables, map(values, axes)))

        with np.errstate(all="ignore"):
            return side_by_side([built(k) for k in terms if self.fit.encoding.terms[k].width], n, coded=True)
