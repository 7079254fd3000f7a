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
from steadfit.solvers.lasso.newton import is_optimal
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.tuning.path import Path
from steadfit.solvers.tuning.trials import Trials

MAX_STRENGTHS = 200
PATIENCE = 3  # strengths beyond the best
FEW = 50  # coefficients, whose path is cheap enough to follow to its end
SPENT = 1e-8  # a fit whose loss has so small a gradient is the unpenalised one
FLATTENING = 300.0  # a ridge this many times the loss's own curvature leaves next to nothing


def search(
    trials: Trials, unit: Shrinkage, deviations: Floats, to_user: Callable[[Floats], Floats]
) -> tuple[Path, Floats]:
    """The path, and the coefficients at its best. `unit` is the penalty at a strength of 1."""
    top = _strongest(trials, unit)
    none = unit.times(0.0)
    floor = trials.least_loss(none)
    in_a_decade = (10 if trials.is_quadratic else 6) / (1 if unit.l1.any() else 2)  # a ridge acts more slowly
    grid = top * 10 ** (-np.arange(MAX_STRENGTHS) / in_a_decade)
    betas, scores, excess = [], [], []
    for strength in track(grid, "Tuning the penalty"):
        scores.append(trials.move(unit.times(strength)))
        betas.append(trials.points[0].beta)
        excess.append(trials.training_loss(betas[-1]) - floor)
        best = _best(np.array(scores) @ trials.weights, trials.n)
        is_overfitted = excess[-1] <= max(0.7 * excess[best], 1e-9 * abs(floor) + 1e-13 * excess[0])
        is_shown = len(unit.l1) > FEW or excess[-1] <= 1e-4 * excess[0]
        if len(scores) > best + PATIENCE and is_overfitted and is_shown:
            break
        if len(scores) > PATIENCE and is_optimal(trials.means[0], none, trials.points[0], SPENT):
            break

    table, shares = trials.rescored(np.array(scores)), trials.weights / trials.weights.sum()
    held_out = table @ shares
    variance = (table - held_out[:, None]) ** 2 @ shares / (len(shares) - 1)
    restated = np.array([to_user(trials.columns.to_user(beta)) for beta in betas])
    path = Path.of(
        restated,
        deviations,
        strengths=grid[: len(betas)],
        held_out=held_out,
        stderr=np.sqrt(variance),
        best=_best(held_out, trials.n),
        folds=trials.folds.count,
        scheme=trials.folds.scheme,
        n_rows=trials.n,
    )
    return path, restated[path.best]


def _best(losses: Floats, n: int) -> int:
    """The strongest penalty of those that tie, to within a thousandth of what one row adds."""
    least = np.nanmin(losses)
    return int((losses <= least + 1e-3 * abs(least) / n + 1e-14 * (losses[0] - least)).argmax())


def _strongest(trials: Trials, unit: Shrinkage) -> float:
    """A strength at which the penalised coefficients of every fit are zero, or next to it."""
    charged = (unit.l1 > 0) | (unit.l2 > 0)
    for _ in range(2):  # the second move has the scale of the first one's residuals
        trials.move(replace(unit, l1=np.where(charged, 1e250, 0.0)))
    tops = []
    if unit.l1.any():
        pulls = np.abs([point.descent for point in trials.points]).max(axis=0)
        tops.append(1.1 * float((pulls[charged] / unit.l1[charged]).max()))
    if unit.l2.any():
        columns = trials.columns
        spread = columns.deviation[:-1] if columns.problem.intercept else columns.sizes[1:]
        trace = float((spread[charged[1:]] ** 2 / unit.l2[charged]).sum())
        tops.append(FLATTENING * trials.points[0].curvature * trace)
    return min((top for top in tops if top > 0), default=1.0)
