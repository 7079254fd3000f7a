"""Weaken a penalty step by step, from a strength that leaves nothing until the best one is well behind.

The grid has no fixed end. It stops once the training loss has gone on falling with no gain on held-out
rows, or when it is that of the unpenalised fit. A mere pause does not stop it: a column of small units
or a nearly collinear pair may begin to count only many powers of ten further on.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.progress import track
from steadfit.losses import Loss
from steadfit.solvers.columns import Columns, is_narrow
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.problem import Problem
from steadfit.solvers.tuning.from_rows import FromRows
from steadfit.solvers.tuning.from_sums import FromSums
from steadfit.solvers.tuning.path import Path

MAX_STRENGTHS = 200
PATIENCE = 3  # strengths beyond the best
FEW = 50  # coefficients, whose path is cheap enough to follow to its end
FLATTENING = 300.0  # a ridge this many times the loss's own curvature leaves next to nothing

FoldFits = FromSums | FromRows


def fold_fits(problem: Problem, loss: Loss) -> FoldFits:
    is_squared = loss.exact_form == "squared"
    if is_squared and is_narrow(problem.rows.sample(1).design):
        return FromSums.in_first_pass(problem)
    columns = Columns.of(problem)
    return FromSums.of(columns) if is_squared and columns.suit_gram else FromRows(columns, loss)


def search(
    fits: FoldFits, unit: Shrinkage, deviations: Floats, to_user: Callable[[Floats], Floats]
) -> tuple[Path, Floats]:
    """The path, and the coefficients at its best. `unit` is the penalty at a strength of 1."""
    top, floor = _strongest(fits, unit), fits.least_loss(unit.times(0.0))
    in_a_decade = (10 if fits.is_quadratic else 6) / (1 if unit.l1.any() else 2)  # a ridge acts more slowly
    grid = top * 10 ** (-np.arange(MAX_STRENGTHS) / in_a_decade)
    shares = fits.weights / fits.weights.sum()
    betas, scores, means, excess = [], [], [], []
    for beta, losses in track(fits.follow(unit, grid), "Tuning the penalty"):
        betas.append(beta)
        scores.append(losses[1:])
        means.append(float(losses[1:].dot(shares)))
        excess.append(float(losses[0]) - floor)
        best = _best(means, fits)
        is_overfitted = excess[-1] <= max(0.7 * excess[best], 1e-9 * abs(floor) + 1e-13 * excess[0])
        is_shown = len(unit.l1) > FEW or excess[-1] <= 1e-4 * excess[0]
        if len(scores) > best + PATIENCE and is_overfitted and is_shown:
            break

    table = fits.rescored(np.array(scores))
    held_out, restated = table @ shares, to_user(fits.columns.to_user(np.array(betas)))
    variance = (table - held_out[:, None]) ** 2 @ shares / (len(shares) - 1)
    path = Path.of(
        restated,
        deviations,
        strengths=grid[: len(betas)],
        held_out=held_out,
        stderr=np.sqrt(variance),
        best=_best(held_out.tolist(), fits),
        folds=fits.folds.count,
        scheme=fits.folds.scheme,
        n_rows=fits.n,
    )
    return path, restated[path.best]


def _best(losses: list[float], fits: FoldFits) -> int:
    """The strongest penalty of those that tie, to within a hundredth of what one ordinary row adds."""
    least = min(losses)
    enough = least + 1e-2 * min(abs(least), fits.ordinary_loss) / fits.n + 1e-14 * (losses[0] - least)
    return next((i for i, loss in enumerate(losses) if loss <= enough), 0)


def _strongest(fits: FoldFits, unit: Shrinkage) -> float:
    """A strength at which the penalised coefficients of every fit are zero, or next to it."""
    is_penalised, tops = (unit.l1 > 0) | (unit.l2 > 0), []
    if unit.l1.any() or isinstance(fits, FromRows):
        pulls = fits.largest_pulls(replace(unit, l1=np.where(is_penalised, 1e250, 0.0)))
    if unit.l1.any():
        tops.append(1.1 * float((pulls[is_penalised] / unit.l1[is_penalised]).max()))
    if unit.l2.any():
        columns = fits.columns
        spread = columns.deviation[:-1] if columns.problem.intercept else columns.sizes[1:]
        trace = float((spread[is_penalised[1:]] ** 2 / unit.l2[is_penalised]).sum())
        curvature = fits.points[0].curvature if isinstance(fits, FromRows) else 1.0
        tops.append(FLATTENING * curvature * trace)
    return min((top for top in tops if top > 0), default=1.0)
