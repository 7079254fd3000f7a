"""The one way to fit with a ridge, a lasso or an elastic net: choose the strength, then the method."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.data.encoding import Encoding
from steadfit.losses import AnyPenalty, Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.check import check_loss
from steadfit.rows.design.stacked import largest_category
from steadfit.solvers import solve
from steadfit.solvers.anchor import GLIMPSE
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.columns import MAX_GRAM, NARROW, Columns
from steadfit.solvers.iterative.descent import Descent
from steadfit.solvers.iterative.grid import GridSearch
from steadfit.solvers.lasso import kernel
from steadfit.solvers.lasso.kernel import Kernel
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.problem import Problem, Quadratic
from steadfit.solvers.start import centred
from steadfit.solvers.tuning.path import Path
from steadfit.solvers.tuning.search import fold_fits, search
from steadfit.solvers.tuning.unfactored import Unfactored
from steadfit.terms import Category


class Penalised(NamedTuple):
    problem: Problem  # with the penalty
    solution: Solution
    penalty: AnyPenalty  # with its strength
    path: Path | None  # if the strength was tuned
    rank: int  # the effective number of coefficients, the intercept included
    freedom: tuple[float, ...] = ()  # that of each term, if there are curves


def fit_penalised(
    problem: Problem, encoding: Encoding, loss: Loss, penalty: AnyPenalty, solver: Solver | None = None
) -> Penalised:
    """`encoding` describes the Problem's columns: with every level of a category, and raw powers."""
    _check(problem, encoding, loss, solver)
    with serial_blas():
        is_wide_ridge = penalty.l1_share == 0 and problem.rows.n_columns > NARROW
        fits = fold_fits(problem, loss) if penalty.strength is None and not is_wide_ridge else None
        columns = fits.columns if fits else Columns.of(problem)
        scales = _scales(columns, encoding, penalty)
        if is_wide_ridge and columns.n < min(len(scales), kernel.MAX_ROWS) and scales.all() and not solver:
            return _wide_ridge(columns, scales, loss, penalty)

        curves, freedom = _curves(columns, encoding, loss, scales)
        unit, path, start = Shrinkage.of(scales, penalty.l1_share, curves), None, None
        can_drift = penalty.l1_share == 1 and problem.intercept
        tidy = partial(_levels_about_zero, encoding) if can_drift else np.asarray
        if (strength := penalty.strength) is None:
            deviations = columns.deviation[:-1] * (scales > 0)
            path, start = search(fits or fold_fits(problem, loss), unit, deviations, tidy)
            strength = float(path.strengths[path.best])
        shrinkage = unit.times(strength)

        if not shrinkage.l1.any() and (solver or _has_factor(columns)):
            squares = Quadratic(shrinkage.l2[1:])
            problem, solution = _ridge(problem, loss, squares + curves if curves else squares, solver, start)
            rank = round(problem.whitened.freedom)
        else:
            problem = Unfactored(columns, shrinkage, curves)
            solution = solver.solve(problem, loss) if solver else problem.exact(loss, start)
            solution = solution if solver else replace(solution, beta=tidy(solution.beta))
            rank = int(np.count_nonzero(solution.beta[1:][scales > 0])) + bool(problem.intercept)
            by_term = zip(freedom, encoding.columns, strict=False)
            rank += round(sum(each for each, term in by_term if term.penalties))
    path, penalty = path and path.through(solution.beta), replace(penalty, strength=strength)
    return Penalised(problem, solution, penalty, path, min(rank, columns.n), freedom)


def _check(problem: Problem, encoding: Encoding, loss: Loss, solver: Solver | None) -> None:
    if not loss.convex:
        raise UsageError(
            f"A penalty needs a convex loss, and {loss.name} is not. "
            "To resist outliers, use the loss 'huber' or 'mae'."
        )
    if encoding.n_columns > len(encoding.names):
        raise UsageError(
            "A penalty cannot go with absorbed effects. Make those columns categories, to shrink them."
        )
    if solver and not isinstance(solver, Descent | GridSearch):
        raise UsageError(
            f"{solver.name} knows nothing of penalties. Use 'gd', 'sgd' or 'grid', or no solver."
        )
    if not loss.exact_form:
        r = _first_residuals(problem)
        check_loss(loss.with_noise_scale(typical_size(r) or 1.0), r)


def _first_residuals(problem: Problem) -> Floats:
    glimpse = problem.rows.sample(GLIMPSE)
    glimpse.check_finite()
    return centred(glimpse.y, problem.intercept)


def _curvature(loss: Loss, r: Floats) -> float:
    """The loss's mean second derivative at residuals like these, with any corner spread out."""
    size = typical_size(r) or 1.0
    if loss.exact_form == "squared":
        return 1.0
    loss = loss.with_noise_scale(size / GAUSSIAN_MAD) if loss.has_open_scale else loss
    return float(Averaged(loss, size * min(3 * len(r) ** -0.3, 1.0)).curvature(r).mean()) or 1 / size


def _ridge(
    problem: Problem,
    loss: Loss,
    squares: Quadratic,
    solver: Solver | None = None,
    start: Floats | None = None,
) -> tuple[Problem, Solution]:
    """The Problem that is returned has the curvature of the solution, which its leverages need."""
    if loss.exact_form == "squared":
        problem = problem.penalised(squares)
        return problem, solve(problem, loss, solver)
    guess = _curvature(loss, _first_residuals(problem))
    solution = solve(problem.penalised(squares, guess, start), loss, solver)
    if solution.status is Status.STALLED and not solver:  # as when a weak ridge lets a fit through most rows
        shrinkage = Shrinkage.of(0 * squares.diagonal, 0.0, squares)
        solution = Unfactored(Columns.of(problem), shrinkage).exact(loss, solution.beta)
    with np.errstate(all="ignore"):
        curvature = _curvature(solution.loss, problem.rows.sample(GLIMPSE).residual(solution.beta))
    is_sound = not solver and 1e-3 * guess < curvature < 1e6 * guess  # not so if most rows lie on the fit
    return problem.penalised(squares, curvature if is_sound else guess), solution


def _wide_ridge(columns: Columns, scales: Floats, loss: Loss, penalty: AnyPenalty) -> Penalised:
    narrow, path = Kernel.of(columns, scales), None
    ones = np.ones(narrow.problem.rows.n_columns)
    unit = Shrinkage.of(ones, 0.0)
    if (strength := penalty.strength) is None:
        path, _ = search(fold_fits(narrow.problem, loss), unit, columns.deviation[:-1], narrow.to_user)
        strength = float(path.strengths[path.best])
    ridged, solution = _ridge(narrow.problem, loss, Quadratic(strength * ones))
    problem = Unfactored(columns, Shrinkage.of(scales, 0.0).times(strength))
    problem.narrow = Unfactored(Columns.of(narrow.problem), unit.times(strength)), solution
    solution = replace(solution, beta=narrow.to_user(solution.beta))
    path, penalty = path and path.through(solution.beta), replace(penalty, strength=strength)
    return Penalised(problem, solution, penalty, path, min(round(ridged.whitened.freedom), columns.n))


def _curves(
    columns: Columns, encoding: Encoding, loss: Loss, scales: Floats
) -> tuple[Quadratic | None, tuple[float, ...]]:
    """The terms' own penalties and freedoms, chosen beside a ridge worth one row on the other columns."""
    if not encoding.has_penalties:
        return None, ()
    from steadfit.solvers.strengths import choose_strengths

    ridge = scales**2 * (_curvature(loss, _first_residuals(columns.problem)) / columns.n)
    problem, freedom = choose_strengths(columns.problem, loss, encoding.terms, encoding.spans, ridge)
    assert problem.penalty
    return replace(problem.penalty, diagonal=problem.penalty.diagonal * (scales == 0)), freedom


def _levels_about_zero(encoding: Encoding, beta: Floats) -> Floats:
    """A lasso may move a category's effects against the intercept at no cost, while 0 is a median of them.

    Taking the middle median makes the answer the same in whatever order the levels stand.
    """
    beta = beta.copy()
    for term, span in zip(encoding.columns, encoding.spans if encoding.columns else (), strict=True):
        if isinstance(term, Category) and not term.penalties and (effects := beta[..., 1:][..., span]).size:
            middle = np.median(effects, axis=-1, keepdims=True)
            beta[..., :1] += middle
            effects -= middle
    return beta


def _scales(columns: Columns, encoding: Encoding, penalty: AnyPenalty) -> Floats:
    """What each coefficient is multiplied by before it is penalised. Curves have penalties of their own."""
    deviation = columns.deviation[:-1]
    # A constant column costs nothing, but it is of use only in place of the intercept.
    is_idle = (deviation == 0) & (bool(columns.problem.intercept) | (columns.mean[:-1] == 0))
    is_level = np.array(encoding.kinds) == "category" if encoding.columns else False
    scales = np.where(is_level | is_idle | (not penalty.scale), 1.0, deviation)
    for term, span in zip(encoding.columns, encoding.spans if encoding.columns else (), strict=True):
        scales[span] *= not term.penalties
    return scales


def _has_factor(columns: Columns) -> bool:
    design = columns.example.design
    return design.n_columns - len(largest_category(design)[1]) <= MAX_GRAM
