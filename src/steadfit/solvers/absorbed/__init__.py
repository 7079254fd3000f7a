"""Categories whose effects are fitted without being listed. They stand last in X, with a column a level.

    cells.py       which levels meet; singletons and unconnected parts
    equations.py   least squares on the effects alone, and their rank
    demeaned.py    the other columns with the effects taken out

Least squares on the demeaned rows gives the other coefficients (Frisch, Waugh and Lovell). Under any other
loss the effects stay in the rows, and the solvers for grouped rows take them.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.core.caching import once
from steadfit.core.errors import DataError, UsageError
from steadfit.losses import MSE, Loss
from steadfit.rows import ArrayRows, Block, Dense, Design, Rows
from steadfit.rows.design import Levels, Stacked
from steadfit.rows.design.stacked import placed_parts
from steadfit.solvers.absorbed.cells import Cells, levels_of
from steadfit.solvers.absorbed.demeaned import Demeaned, demean
from steadfit.solvers.absorbed.equations import Equations
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.problem import Problem
from steadfit.solvers.problem.factor import Factor, factorise, null_space
from steadfit.solvers.problem.grouping import MAX_BORDER, GroupedMoments
from steadfit.solvers.problem.moments import MAX_COLUMNS

UNSETTLED = "The absorbed effects did not settle: too few rows link their levels. Absorb fewer columns."


class Panel(Problem):
    """Rows whose last columns are absorbed categories of these widths. Solvers take `problem_for`."""

    inner: Problem | None = None  # the one that was solved. `start` then holds its coefficients

    def __init__(self, rows: Rows, widths: Sequence[int]) -> None:
        super().__init__(rows)
        self.widths, self.n_listed = widths, rows.n_columns - sum(widths)
        self.largest_first = np.argsort(np.negative(widths), kind="stable")
        if self.n_listed * sum(widths) > MAX_BORDER:
            raise DataError(
                f"X has {self.n_listed:,} columns beside {sum(widths):,} absorbed levels; the limit is "
                f"{MAX_BORDER // sum(widths):,}. Absorb its large categories too."
            )
        if isinstance(rows, ArrayRows):
            self.listed = Problem(ArrayRows.of(self.split(rows.collect())))
        else:
            self.listed = Problem(rows.map(self.split, self.n_listed))
        self.cells = Cells.of(self.listed.rows, [1 + widths[k] for k in self.largest_first])  # 0 is no level
        self.equations = Equations(self.cells)

    @property
    def split(self) -> Callable[[Block], Block]:
        return partial(_split, self.largest_first)

    def on(self, rows: Rows) -> Problem:
        return Panel(rows, self.widths).ordered(self.order)

    @once
    def moments(self) -> GroupedMoments:
        """Those that describe the columns. No solver groups these rows."""
        own, p = self.listed.moments, self.n_listed
        shares = self._in_order(self.cells.weights) / own.weight
        deviations = np.sqrt(shares * (1 - shares).clip(0))
        mean, deviation = np.insert(own.mean, p, shares), np.insert(own.deviation, p, deviations)
        unused: Any = None
        return GroupedMoments(own.n, own.weight, mean, deviation, unused, unused, own.count, own.roles)

    @once
    def grouped(self) -> NoReturn:
        raise UsageError("This does not work with absorbed effects. Make those columns categories.")

    @once
    def demeaned(self) -> Demeaned:
        return demean(self.listed, self.equations)

    @once
    def factor(self) -> Factor:
        """Of the demeaned columns. It keeps those that neither the effects nor other columns explain."""
        problem, blur = self.demeaned.problem, self.demeaned.blur[:-1]
        return factorise(problem.rows, problem.dense_moments, False, order=self.order, blur=blur)

    @once
    def aliased(self) -> list[int]:
        """Of the listed columns."""
        if self.inner:
            return [j for j in self.inner.aliased if j < self.n_listed]
        return np.delete(np.arange(self.n_listed), self.factor.kept).tolist()

    @property
    def null_space(self) -> Floats:
        vectors = null_space(self.factor, np.zeros(self.n_listed), self.aliased)[1:]
        return self.as_beta(vectors, [-each[:-1].T @ vectors for each in self.demeaned.effects])

    @property
    def rank(self) -> int:
        """Once it is solved. Under a penalty, the effective number of coefficients."""
        if self.inner and self.inner.penalty:
            return round(self.inner.whitened.freedom) + self.inner.spent
        return self.n_listed - len(self.aliased) + self.equations.rank

    def mean_squared_residual(self, beta: Floats) -> float:
        return 2 * self.objective(MSE(), beta)

    def problem_for(self, loss: Loss, penalised: Sequence[int] = ()) -> Problem:
        """Its first columns are the listed ones."""
        return self.within(penalised) if loss.exact_form == "squared" else self._with_effects()

    def within(self, penalised: Sequence[int] | Ints = ()) -> Problem:
        """The demeaned rows, with 0 in the columns that are aliased. A penalty keeps any that vary."""
        problem = self.demeaned.problem
        is_kept = np.isin(np.arange(self.n_listed), [*self.factor.kept, *penalised])
        is_kept &= (problem.spread > self.demeaned.blur)[:-1]
        if not is_kept.all():
            problem = Problem(problem.rows.map(partial(_masked, is_kept)), intercept=False)
        problem.spent = self.equations.rank
        return problem

    @once
    def _columns(self) -> list[Ints]:
        """Each level's number among its effect's columns beside an intercept, or 0 if it needs none."""
        free = [each.copy() for each in self.cells.free]
        free[0][self.cells.counts[0].argmax()] = False
        return [each.cumsum() * each for each in free]

    def _with_effects(self) -> Problem:
        widths = [int(each.max()) for each in self._columns]
        others, limit = self.n_listed + sum(widths[1:]), min(MAX_COLUMNS, MAX_BORDER // (1 + widths[0]))
        if others > limit:
            raise DataError(
                f"Beside an absorbed column of {1 + widths[0]:,} levels, this loss can take {limit:,} other "
                f"levels and columns, and there are {others:,}. Absorb fewer columns, or use the loss MSE."
            )
        n_columns = self.n_listed + sum(widths)
        rows = self.listed.rows.map(partial(_with_levels, self._columns), n_columns)
        if isinstance(self.rows, ArrayRows):
            rows = ArrayRows.of(_with_levels(self._columns, self.listed.rows.collect()))
        listed = np.arange(self.n_listed) if self.order is None else self.order
        return Problem(rows).ordered(np.append(np.arange(self.n_listed, n_columns), listed))

    def solved(self, inner: Problem, solution: Solution) -> tuple["Panel", Solution]:
        """From the solution of `problem_for`, that for all of X."""
        panel = copy(self)
        panel.inner, panel.start = inner, solution.beta
        vars(panel).pop("aliased", None)
        if inner.spent:
            effects = [each[-1] - solution.beta[1:] @ each[:-1] for each in self.demeaned.effects]
        else:
            ends = 1 + self.n_listed + np.cumsum([0, *(each.max() for each in self._columns)])
            fitted = np.split(solution.beta, ends)[1:-1]
            effects = [np.append(0.0, beta)[at] for beta, at in zip(fitted, self._columns, strict=True)]
            effects[0] += solution.beta[0]
        details = {name: value for name, value in solution.details.items() if np.ndim(value) == 0}
        beta = self.as_beta(solution.beta[1 : 1 + self.n_listed], effects)
        whole = replace(solution, beta=beta, history=None, details=details)
        if not self.equations.has_converged:
            whole = replace(whole, status=Status.STALLED, message=UNSETTLED)
        return panel, whole

    def as_beta(self, coef: Floats, effects: list[Floats]) -> Floats:
        """Coefficients on [1 X], in which each effect has a mean of 0 over the rows."""
        means = [w @ each / w.sum() for each, w in zip(effects, self.cells.weights, strict=True)]
        centred = self._in_order([each - mean for each, mean in zip(effects, means, strict=True)])
        return np.concatenate([np.array([sum(means)]), coef + 0.0, centred])

    def _in_order(self, effects: list[Floats]) -> Floats:
        """As X's absorbed columns stand."""
        return np.concatenate([effects[k][1:] for k in self.largest_first.argsort()])


def _split(largest_first: Ints, block: Block) -> Block:
    """The listed columns, with the absorbed levels as extras."""
    parts = sorted(placed_parts(block.design), key=lambda each: each[1][0])
    listed, absorbed = _stacked(parts[: -len(largest_first)], block.n), parts[-len(largest_first) :]
    extras = dict(block.extras)
    for effect, k in enumerate(largest_first):
        levels = absorbed[k][0]
        assert isinstance(levels, Levels)
        extras[f"effect{effect}"] = levels.as_float().level
    return block._replace(design=listed, extras=extras)


def _with_levels(columns: list[Ints], block: Block) -> Block:
    parts, start = placed_parts(block.design), block.design.n_columns
    for effect, numbers in enumerate(columns):
        levels = Levels(numbers[levels_of(block, effect)], 1 + int(numbers.max()))
        if levels.n_columns:
            parts.append((levels, start + np.arange(levels.n_columns)))
        start += levels.n_columns
    return block._replace(design=_stacked(parts, block.n))


def _stacked(parts: list[tuple[Design, Ints]], n_rows: int) -> Design:
    if len(parts) > 1:
        return Stacked(*zip(*parts, strict=True))
    return parts[0][0] if parts else Dense(np.empty((n_rows, 0)))


def _masked(is_kept: Mask, block: Block) -> Block:
    return block._replace(design=Dense(block.X * is_kept))
