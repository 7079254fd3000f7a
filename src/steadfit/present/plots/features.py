"""A fit against one of its axes, or a pair that interact, with the others held at typical values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.errors import DataError
from steadfit.core.wording import shortened
from steadfit.data.encoding import Encoding
from steadfit.models.linear import Fit
from steadfit.models.parts import by_term
from steadfit.present.plots.axis import MAX_HOURS, Axis
from steadfit.rows import Block, Dense, Design
from steadfit.rows.design import side_by_side
from steadfit.terms import Blank, Term

Values = Mapping[Axis, NDArray[Any]]

MOST_LINES = 4  # of an interaction: one for each of the commonest levels


@dataclass(frozen=True, eq=False)
class Feature:
    axis: Axis
    by: Axis | None  # a line is drawn at each of a few values of this one
    levels: Ints  # those shown, of a category
    held: Values  # the typical value of every axis
    followers: Mapping[Axis, Callable[[Floats], Floats]] = field(default_factory=dict)  # move with `axis`
    errors: str = "robust"  # the kind behind its band

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.axis, self.by) if self.by else (self.axis,)

    @property
    def name(self) -> str:
        return ":".join(axis.name for axis in self.axes)

    @property
    def label(self) -> str:
        return (
            f"time of year, from {shortened(self.axis.variable.name)}"
            if self.axis.period
            else shortened(self.axis.name)
        )

    def holds(self, term: Term) -> bool:
        """Whether the term has just these axes."""
        return set(self.axes) == set(axes_of(term))

    def position(self, rows: Block) -> Floats:
        return self.axis.position(rows, self.levels)

    def shows(self, rows: Block) -> Mask:
        return ~np.isnan(self.position(rows))

    def height(self, rows: Block, fit: Fit) -> Floats:
        """The target on the fitted scale, less what the fit puts down to other axes being off typical."""
        own = {axis: axis.of_rows(rows) for axis in self.axes}
        return self.fitted(fit, own) + rows.residual(fit.solution.beta)

    def lines(self, rows: Block, low: float, high: float) -> list[tuple[str, Floats, Values]]:
        """The label, positions and values of each line. That of a level spans only the level's rows."""
        if self.by is None:
            x, values = self.axis.grid(low, high, self.levels)
            return [("", x, {self.axis: values})]
        found: list[tuple[str, Floats, Values]] = []
        for value in np.sort(self.by.typical(rows, MOST_LINES)):
            own = self.position(rows)[self.by.of_rows(rows) == value] if self.by.is_category else [low, high]
            ends = np.clip([np.nanmin([high, *own]), np.nanmax([low, *own])], low, high)
            x, values = self.axis.grid(ends[0], ends[1], self.levels)
            found.append((self.by.words(value), x, {self.axis: values, self.by: np.full(len(x), value)}))
        return found

    def fitted(self, fit: Fit, at: Values) -> Floats:
        """Only the terms that move are built for every value, as there may be thousands of others."""
        beta, moved = fit.solution.beta, self._moved(fit.encoding)
        others = beta[1:].copy()
        others[moved] = 0.0
        still = self.design(fit.encoding, self.held).times(others)[0]
        return np.asarray(beta[0] + still + self._own_columns(fit.encoding, at).times(beta[1:][moved]))

    def margins(self, fit: Fit, rows: Block, at: Values) -> Floats | None:
        """Half the 95% interval of the average prediction plus the change along these values."""
        errors, width = fit.errors_or_reason(self.errors), 1 + len(fit.encoding.names)
        moved = self._moved(fit.encoding)
        if isinstance(errors, str) or moved.max(initial=0) + 1 >= width:
            return None
        own = self._own_columns(fit.encoding, at).sparse().toarray()
        usual = self._own_columns(fit.encoding, {axis: axis.of_rows(rows) for axis in self.axes})
        # With absorbed effects the average prediction has no error, and the band is of the change alone.
        average = np.zeros(width) if fit.encoding.absorbed else rows.design.pull(np.ones(rows.n)) / rows.n
        weights = np.tile(average, (len(own), 1))
        weights[:, 1 + moved] += (
            np.nan_to_num(own, posinf=0, neginf=0) - usual.pull(np.ones(rows.n))[1:] / rows.n
        )
        try:
            lower, upper = errors.combine(weights).interval()
        except DataError:
            return None
        return (upper - lower) / 2

    def design(self, encoding: Encoding, at: Values) -> Design:
        return self._side_by_side(encoding.terms, at)

    def _own_columns(self, encoding: Encoding, at: Values) -> Design:
        return self._side_by_side([term for term in encoding.terms if self._moves(term)], at)

    def _moved(self, encoding: Encoding) -> Ints:
        spans = (span for term, span in zip(encoding.terms, encoding.spans, strict=True) if self._moves(term))
        return np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in spans)])

    def _moves(self, term: Term) -> bool:
        return not {*self.axes, *self.followers}.isdisjoint(axes_of(term))

    def _side_by_side(self, terms: Any, at: Values) -> Design:
        n = len(next(iter(at.values()), [0]))
        at = {axis: follow(at[self.axis]) for axis, follow in self.followers.items()} | dict(at)

        def built(term: Term) -> Design:
            if isinstance(term, Blank):
                return Dense(np.zeros((n, 1)))
            xs = [at[axis] if axis in at else self.held[axis].repeat(n) for axis in axes_of(term)]
            known = (
                np.where(np.isnan(x), self.held[axis], x) for axis, x in zip(axes_of(term), xs, strict=True)
            )
            return term.build(*map(Axis.for_term, axes_of(term), term.variables, known))

        with np.errstate(all="ignore"):
            return side_by_side([built(term) for term in terms if term.width], n, coded=True)


def axes_of(term: Term) -> list[Axis]:
    return [] if isinstance(term, Blank) else [Axis.of(term, variable) for variable in term.variables]


def features_of(fit: Fit, rows: Block, counted: Callable[[Axis], Ints]) -> list[Feature]:
    """Each axis and each pair that interact, from the one that moves the prediction most."""
    encoding, effects = fit.encoding, dict[frozenset[Axis], Any]()
    held = {axis: axis.typical(rows) for axis in dict.fromkeys(a for t in encoding.terms for a in axes_of(t))}
    if not held:
        raise DataError("The model has no feature to draw against.")
    with np.errstate(all="ignore"):
        for term, part in zip(
            encoding.terms, by_term(rows.design, encoding, fit.solution.beta).T, strict=True
        ):
            axes = set(axes_of(term))
            for key in map(frozenset, combinations(axes, min(len(axes), 2)) if axes else ()):
                effects[key] = effects.get(key, 0.0) + part
    alone = {frozenset([axis]): np.zeros(1) for axis in held}  # those that only interact come last
    features = []
    effects = alone | effects
    absorbed = {frozenset(axes_of(term)) for term in encoding.absorbed}
    for key in sorted(effects, key=lambda key: (key in absorbed, -strength(effects[key]))):
        axis, *by = sorted((each for each in held if each in key), key=lambda each: -_detail(each, rows))
        features.append(Feature(axis, by[0] if by else None, axis.shown_levels(counted), held))
    return features


def _detail(axis: Axis, rows: Block) -> int:
    """Of a pair, the axis with more to show runs across."""
    distinct = len(np.unique(axis.of_rows(rows)))
    return min(distinct, MAX_HOURS if axis.is_category else MAX_HOURS + 1)


def strength(effect: Floats) -> float:
    """The mean distance from the median, which wild values do not decide."""
    tamed = np.clip(effect, *np.quantile(effect, [0.01, 0.99]))
    return float(np.abs(tamed - np.median(effect)).mean())
