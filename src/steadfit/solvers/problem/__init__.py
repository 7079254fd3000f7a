"""A regression problem, and what the first passes learn about it.

                 dense X       X with levels or sparse columns
first passes     moments.py    grouping.py and products.py
factor           factor.py     grouped_factor.py and aliases.py, or conjugate.py
coordinates             whitened.py, or for a while those of a sample: ahead.py

A Problem may carry a quadratic penalty (quadratic.py). Its factor and coordinates are then those of the
Gram matrix plus the penalty, so a penalised column is never aliased.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.losses import Loss
from steadfit.rows import Block, Dense, Rows
from steadfit.solvers.problem.ahead import MeasuredRows, UnlikeSampleError, whiten_sample
from steadfit.solvers.problem.conjugate import Iterated, constant_null_space, solve_iteratively
from steadfit.solvers.problem.factor import Factor, factorise, null_space
from steadfit.solvers.problem.grouped_factor import GroupedFactor, factorise_grouped
from steadfit.solvers.problem.grouping import Census, GroupedMoments, take_census
from steadfit.solvers.problem.moments import Moments, measure
from steadfit.solvers.problem.products import Products, mean_products
from steadfit.solvers.problem.quadratic import Quadratic
from steadfit.solvers.problem.whitened import Whitened, whiten_dense, whiten_grouped

__all__ = ["Problem", "Quadratic", "Whitened", "total_loss"]

T = TypeVar("T")


class Problem:
    """Rows and whether to fit an intercept. What is learnt about them is kept for every later solve."""

    penalty: Quadratic | None = None  # added to the mean loss
    curvature = 1.0  # of the loss, on average. The factor is that of Gram + penalty / curvature
    start: Floats | None = None  # coefficients near the answer
    order: Ints | None = None  # of collinear columns, the last in this list is aliased
    spent = 0  # the absorbed effects that have been taken out of the rows
    _plain: "Problem | None" = None  # the same rows without the penalty, which make the first passes

    def __init__(self, rows: Rows, intercept: bool = True) -> None:
        self.rows, self.intercept = rows, intercept

    def penalised(
        self, penalty: Quadratic | None, curvature: float = 1.0, start: Floats | None = None
    ) -> "Problem":
        """The same rows with this penalty in place of any other. No pass is made twice.

        The answer does not depend on `curvature`. It makes leverage that of the fit under a loss other than
        MSE: for a quantile it is the density of the residuals at 0, whose units the penalty shares.
        """
        problem = copy(self)
        for name in ("dense_factor", "grouped", "factor", "iterated", "whitened", "aliased"):
            vars(problem).pop(name, None)
        problem.penalty, problem.curvature, problem.start = penalty, curvature, start
        problem._plain = self._plain or self
        return problem

    def ordered(self, order: Ints | None) -> "Problem":
        problem = self.penalised(self.penalty, self.curvature, self.start)
        problem.order = order
        return problem

    def on(self, rows: Rows) -> "Problem":
        """The same intercept and penalty on other rows."""
        return Problem(rows, self.intercept).ordered(self.order).penalised(self.penalty, self.curvature)

    @property
    def gram_penalty(self) -> Quadratic | None:
        """What the factor adds to the Gram matrix."""
        return self.penalty and self.penalty * (1 / self.curvature)

    @once
    def products(self) -> Products:
        """Of rows that are not dense, in the form that takes a penalty."""
        if self._plain:
            return self._plain.products
        assert isinstance(self.moments, GroupedMoments)
        return mean_products(self.rows, self.moments.grouping.for_penalty(), self.moments.weight)

    @once
    def moments(self) -> Moments | GroupedMoments:
        if self._plain:
            return self._plain.moments
        found = self.rows.reduce(_first_pass)
        return GroupedMoments.of(found, self.intercept) if isinstance(found, Census) else found

    @property
    def dense_moments(self) -> Moments:
        """For callers that have seen that `grouped` is None."""
        assert isinstance(self.moments, Moments)
        return self.moments

    @once
    def dense_factor(self) -> Factor:
        return factorise(self.rows, self.dense_moments, self.intercept, self.gram_penalty, self.order)

    @once
    def grouped(self) -> GroupedFactor | None:
        """The factor of rows that are not dense."""
        return self.factorise_grouped() if isinstance(self.moments, GroupedMoments) else None

    def factorise_grouped(self, replaced: Ints | None = None) -> GroupedFactor:
        moments = self.moments
        assert isinstance(moments, GroupedMoments)
        products = (
            self.products if self.penalty else mean_products(self.rows, moments.grouping, moments.weight)
        )
        return factorise_grouped(self.rows, moments, products, self.gram_penalty, replaced, self.order)

    @once
    def factor(self) -> Factor | GroupedFactor:
        return self.grouped or self.dense_factor

    @once
    def iterated(self) -> Iterated | None:
        """Least squares without the factor, where that is quicker. It shows which columns are aliased too."""
        if not isinstance(self.moments, GroupedMoments) or "grouped" in vars(self) or self.penalty:
            return None
        return solve_iteratively(self.rows, self.moments, self.spread)

    @once
    def whitened(self) -> Whitened:
        if self.grouped:
            whitened = whiten_grouped(self.rows, self.grouped)
        else:
            whitened = whiten_dense(
                self.rows, self.dense_moments, self.dense_factor, self.intercept, bool(self.penalty)
            )
        if self._plain is None:
            return whitened
        start = None if self.start is None else whitened.theta_of(self.start)
        return replace(whitened, quadratic=self.penalty, curvature=self.curvature, start=start)

    @once
    def _sampled(self) -> Whitened | None:
        return whiten_sample(self.rows, self.intercept)

    @property
    def _is_ahead(self) -> bool:
        """Whether a sample can stand in until the first pass is made."""
        return not (self._plain or "moments" in vars(self) or self._sampled is None)

    def in_whitened(self, method: Callable[[Whitened], T]) -> T:
        """`method(self.whitened)`, with a pass fewer where that can be, if nearly orthonormal will do."""

        def whiten(moments: Moments) -> Whitened:
            self.moments = moments
            return self.whitened

        if self._is_ahead and (guess := self._sampled):
            with suppress(UnlikeSampleError):
                return method(replace(guess, rows=MeasuredRows(guess, whiten)))
        return method(self.whitened)

    @property
    def has_aliases(self) -> bool:
        """A sample without any shows that there are none."""
        return not self._is_ahead and bool(self.aliased)

    @once
    def aliased(self) -> list[int]:
        """The columns that earlier ones already explain. Their coefficients are 0."""
        kept, every = (self.iterated or self.factor).kept, self.rows.n_columns
        return [] if len(kept) == every else np.delete(np.arange(every), kept).tolist()

    @property
    def null_space(self) -> Any:
        """A column v with [1 X] v = 0 for each aliased column. It is sparse if the rows are grouped."""
        if self.iterated:
            return constant_null_space(self.moments.mean * self.intercept, self.aliased)
        if self.grouped:
            return self.grouped.null_space
        return null_space(self.dense_factor, self.moments.mean[:-1] * self.intercept, self.aliased)

    @property
    def spread(self) -> Floats:
        """The root mean square of each column of [X y]: about its mean, if there is an intercept."""
        deviation = self.moments.deviation
        return deviation if self.intercept else np.hypot(self.moments.mean, deviation)

    def objective(self, loss: Loss, beta: Floats) -> float:
        """The weighted mean loss, and the penalty, at coefficients in the user's units."""
        penalty = self.penalty.value(beta[1:]) if self.penalty else 0.0
        return total_loss(self.rows, loss, beta) / self.moments.weight + penalty

    def mean_squared_residual(self, beta: Floats) -> float:
        """Without a pass: what least squares leaves, plus the squared distance from its predictions."""
        with np.errstate(over="ignore", invalid="ignore"):
            added = 2 * self.penalty.value(beta[1:]) / self.curvature if self.penalty else 0.0
            if self.grouped:
                gap = self.grouped.theta_of(beta) - self.grouped.projection
                return max(self.grouped.variance + float(gap @ gap) - added, 0.0)
            factor, mean = self.dense_factor, self.moments.mean
            gap = factor.R @ beta[1:][factor.kept] - factor.projection
            bias = beta[0] + beta[1:] @ mean[:-1] - mean[-1] if self.intercept else 0.0
            return max(float(factor.variance + gap @ gap + bias * bias) - added, 0.0)


def total_loss(rows: Rows, loss: Loss, beta: Floats) -> float:
    return rows.reduce(lambda block: block.total(loss.value(block.residual(beta))))


def _first_pass(block: Block) -> Moments | Census:
    return measure(block) if isinstance(block.design, Dense) else take_census(block)
