"""A regression problem, and what the first passes learn about it.

                 dense X       X with levels or sparse columns
first passes     moments.py    grouping.py
factor           factor.py     grouped_factor.py and aliases.py, or conjugate.py
coordinates             whitened.py
"""

from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.losses import Loss
from steadfit.rows import Block, Dense, Rows
from steadfit.solvers.problem.conjugate import Iterated, constant_null_space, solve_iteratively
from steadfit.solvers.problem.factor import Factor, factorise, null_space
from steadfit.solvers.problem.grouped_factor import GroupedFactor, factorise_grouped
from steadfit.solvers.problem.grouping import Census, GroupedMoments, take_census
from steadfit.solvers.problem.moments import Moments, measure
from steadfit.solvers.problem.whitened import Whitened, whiten_dense, whiten_grouped

__all__ = ["Problem", "Whitened", "total_loss"]


class Problem:
    """Rows and whether to fit an intercept. What is learnt about them is kept for every later solve."""

    def __init__(self, rows: Rows, intercept: bool = True) -> None:
        self.rows, self.intercept = rows, intercept

    @once
    def moments(self) -> Moments | GroupedMoments:
        found = self.rows.reduce(_first_pass)
        return GroupedMoments.of(found, self.intercept) if isinstance(found, Census) else found

    @property
    def dense_moments(self) -> Moments:
        """For callers that have seen that `grouped` is None."""
        assert isinstance(self.moments, Moments)
        return self.moments

    @once
    def dense_factor(self) -> Factor:
        return factorise(self.rows, self.dense_moments, self.intercept)

    @once
    def grouped(self) -> GroupedFactor | None:
        """The factor of rows that are not dense."""
        moments = self.moments
        return factorise_grouped(self.rows, moments) if isinstance(moments, GroupedMoments) else None

    @once
    def factor(self) -> Factor | GroupedFactor:
        return self.grouped or self.dense_factor

    @once
    def iterated(self) -> Iterated | None:
        """Least squares without the factor, where that is quicker. It shows which columns are aliased too."""
        if not isinstance(self.moments, GroupedMoments) or "grouped" in vars(self):
            return None
        return solve_iteratively(self.rows, self.moments, self.spread)

    @once
    def whitened(self) -> Whitened:
        if self.grouped:
            return whiten_grouped(self.rows, self.grouped)
        return whiten_dense(self.rows, self.dense_moments, self.dense_factor, self.intercept)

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
        """The weighted mean loss at coefficients in the user's units."""
        return total_loss(self.rows, loss, beta) / self.moments.weight

    def mean_squared_residual(self, beta: Floats) -> float:
        """Without a pass: what least squares leaves, plus the squared distance from its predictions."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.grouped:
                gap = self.grouped.theta_of(beta) - self.grouped.projection
                return self.grouped.variance + float(gap @ gap)
            factor, mean = self.dense_factor, self.moments.mean
            gap = factor.R @ beta[1:][factor.kept] - factor.projection
            bias = beta[0] + beta[1:] @ mean[:-1] - mean[-1] if self.intercept else 0.0
            return float(factor.variance + gap @ gap + bias * bias)


def total_loss(rows: Rows, loss: Loss, beta: Floats) -> float:
    return rows.reduce(lambda block: block.total(loss.value(block.residual(beta))))


def _first_pass(block: Block) -> Moments | Census:
    return measure(block) if isinstance(block.design, Dense) else take_census(block)
