"""The one way to fit with a ridge, a lasso or an elastic net: choose the strength, then the method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.data.encoding import Encoding
from steadfit.losses import AnyPenalty, Loss
from steadfit.losses.check import check_loss
from steadfit.rows.design.stacked import largest_category
from steadfit.solvers import solve
from steadfit.solvers.anchor import GLIMPSE
from steadfit.solvers.base import Solution, Solver
from steadfit.solvers.lasso import kernel, solve_lasso
from steadfit.solvers.lasso.columns import MAX_GRAM, NARROW, Columns
from steadfit.solvers.lasso.kernel import Kernel
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.problem import Problem, Quadratic
from steadfit.solvers.start import centred
from steadfit.solvers.tuning.path import Path
from steadfit.solvers.tuning.search import search
from steadfit.solvers.tuning.trials import trials_for
from steadfit.solvers.tuning.unfactored import Unfactored


class Penalised(NamedTuple):
    problem: Problem  # with the penalty
    solution: Solution
    penalty: AnyPenalty  # with its strength
    path: Path | None  # if the strength was tuned


def fit_penalised(
    problem: Problem, encoding: Encoding, loss: Loss, penalty: AnyPenalty, solver: Solver | None = None
) -> Penalised:
    """`encoding` describes the Problem's columns: with every level of a category, and raw powers."""
    if not loss.convex:
        raise UsageError(
            f"A penalty needs a convex loss, and {loss.name} is not. "
            "To resist outliers, use the loss 'huber' or 'mae'."
        )
    with serial_blas():
        _check(problem, loss)
        is_wide_ridge = penalty.l1_share == 0 and problem.rows.n_columns > NARROW
        trials = trials_for(problem, loss) if penalty.strength is None and not is_wide_ridge else None
        columns = trials.columns if trials else Columns.of(problem)
        scales = _scales(columns, encoding, penalty)
        if is_wide_ridge and columns.n < min(len(scales), kernel.MAX_ROWS) and scales.all() and not solver:
            return _by_kernel(columns, scales, loss, penalty)
        unit = _shrinkage(scales, penalty.l1_share)
        path = start = None
        if penalty.strength is None:
            path = search(trials or trials_for(problem, loss), unit, scales, columns.to_user)
            penalty = replace(penalty, strength=float(path.strengths[path.best]))
        shrinkage = unit.times(penalty.strength)
        if not shrinkage.l1.any() and _has_factor(columns):
            problem = problem.penalised(Quadratic(shrinkage.l2[1:]))
            return Penalised(problem, solve(problem, loss, solver), penalty, path)
        solution = solve_lasso(columns, loss, shrinkage)
        return Penalised(_unfactored(columns, shrinkage), solution, penalty, path)


def _by_kernel(columns: Columns, scales: Floats, loss: Loss, penalty: AnyPenalty) -> Penalised:
    narrow, path = Kernel.of(columns, scales), None
    ones = np.ones(narrow.problem.rows.n_columns)
    if penalty.strength is None:
        trials = trials_for(narrow.problem, loss)
        path = search(
            trials, _shrinkage(ones, 0.0), scales, lambda beta: narrow.to_user(trials.columns.to_user(beta))
        )
        penalty = replace(penalty, strength=float(path.strengths[path.best]))
    solution = solve(narrow.problem.penalised(Quadratic(penalty.strength * ones)), loss)
    solution = replace(solution, beta=narrow.to_user(solution.beta))
    shrinkage = _shrinkage(scales, 0.0).times(penalty.strength)
    return Penalised(_unfactored(columns, shrinkage), solution, penalty, path)


def _unfactored(columns: Columns, shrinkage: Shrinkage) -> Unfactored:
    return Unfactored(columns.problem.rows, columns.problem.intercept, shrinkage, columns)


def _check(problem: Problem, loss: Loss) -> None:
    if not loss.exact_form:
        glimpse = problem.rows.sample(GLIMPSE)
        glimpse.check_finite()
        r = centred(glimpse.y, problem.intercept)
        check_loss(loss.with_noise_scale(typical_size(r) or 1.0), r)


def _scales(columns: Columns, encoding: Encoding, penalty: AnyPenalty) -> Floats:
    """What each coefficient is multiplied by before it is penalised."""
    deviation = columns.deviation[:-1]
    if not penalty.scale:
        return np.ones(len(deviation))
    # A constant column costs nothing, but it is of use only in place of the intercept.
    is_idle = (deviation == 0) & (columns.problem.intercept | (columns.mean[:-1] == 0))
    is_level = np.array(encoding.kinds) == "category" if encoding.columns else False
    return np.where(is_level | is_idle, 1.0, deviation)


def _shrinkage(scales: Floats, l1_share: float) -> Shrinkage:
    scales = np.append(0.0, scales)
    return Shrinkage(l1_share * scales, (1 - l1_share) * scales**2)


def _has_factor(columns: Columns) -> bool:
    design = columns.example.design
    return design.n_columns - len(largest_category(design)[1]) <= MAX_GRAM
