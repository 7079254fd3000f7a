"""Any loss beside absorbed effects, as a least-squares problem with the same errors.

A row with score s moves the coefficients by B⁻¹ x s, where B is the curvature that is left once the effects
have followed. Least squares on the columns x G⁻¹ B, where G is their Gram matrix, with s for residuals, moves
them just the same.

A level's few residuals say little about B, as its effect sits on one of them. So B is that of the loss
averaged over a window, at its own minimum, where only the pairs of rows that share a window count.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, value_at
from steadfit.inference.geometry import rounding
from steadfit.inference.scores import GLIMPSE, secant
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import MAE, Loss
from steadfit.losses.numerical import sharpened
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.absorbed.cells import Cells
from steadfit.solvers.absorbed.demeaned import DemeanedRows, demean
from steadfit.solvers.absorbed.equations import Equations
from steadfit.solvers.problem import Quadratic

WINDOW, WIDEST = 2.5, 0.6  # the share of rows in the window, times the cube root of their number; its limit
FLAT = 1e-6  # the weight of a row with no curvature, over the most that a window gives
DOUBT = 5  # over the rows in the window: about what Student's t would add for the noise in their number


def within(panel: Panel) -> Problem:
    """The demeaned rows, on the listed columns that are estimated."""
    return panel.within(np.delete(np.arange(panel.n_listed), panel.aliased))


def with_penalty(panel: Panel, problem: Problem, curvature: float = 1.0) -> Problem:
    """That of the fit, in the units of least squares."""
    if not (panel.inner and (penalty := panel.inner.penalty)):
        return copy(problem)
    return problem.penalised(Quadratic(penalty.diagonal[: panel.n_listed], penalty.roots) * (1 / curvature))


@dataclass(frozen=True, eq=False)
class _Window:
    """The loss averaged over a window, for the rows of all of X."""

    loss: Loss
    beta: Floats
    averaged: Floats  # the coefficients under the averaged loss
    width: float
    floor: float
    allowance: float  # for the error in the curvature

    def scores(self, block: Block) -> Floats:
        """A row on a corner of the loss has the slope that balances its level, as the average has."""
        r, near = block.residual(self.beta), block.residual(self.averaged)
        average = (self.loss.value(near + self.width) - self.loss.value(near - self.width)) / (2 * self.width)
        below, above = self.loss.slope(r - self.floor), self.loss.slope(r + self.floor)
        return np.asarray(self.allowance * average.clip(np.minimum(below, above), np.maximum(below, above)))


def _window(panel: Panel, solution: Solution) -> _Window:
    loss = sharpened(MAE() if getattr(solution.loss, "delta", None) == 0 else solution.loss)
    glimpse = panel.rows.sample(GLIMPSE)
    sizes = np.abs(glimpse.residual(solution.beta))
    floor = max(16 * rounding(panel, solution), 1e-6 * float(np.quantile(sizes, 0.9)))
    off_fit, df = (sizes > floor) * 1.0 * glimpse.copies, panel.moments.count - panel.rank
    if not off_fit.any():
        raise Unavailable("Nearly every row lies exactly on the fit, so the noise has no scale.")
    # A short level has no row far out in a tail. Its effect sits on its last row, at the window's edge.
    tail, rows_each = 0.5 - abs((loss.quantile_level or 0.5) - 0.5), panel.moments.count / panel.rank
    reached = min(max(tail, 1 / rows_each), 0.5)
    share = min(WINDOW * df ** (-1 / 3), WIDEST) * (4 * reached * (1 - reached)) ** 0.5
    width = value_at(sizes, off_fit, share * off_fit.sum()) / min(2 * tail * rows_each, 1)
    averaged = solution.beta
    if loss.convex:
        assert panel.inner and panel.start is not None
        from steadfit.solvers.nonsmooth import averaged_fit

        found = replace(solution, beta=averaged_fit(panel.inner.whitened, loss, width, panel.start))
        averaged = panel.solved(panel.inner, found)[1].beta
    allowance = 1 if loss.smooth else 1 + DOUBT / (share * df)
    return _Window(loss, solution.beta, averaged, width, floor, allowance)


def linearised(panel: Panel, solution: Solution) -> tuple[Problem, float]:
    """And the mean curvature, by which its scores are divided."""
    window, p = _window(panel, solution), panel.n_listed
    marked = panel.rows.map(partial(_marked, window, panel.split), p)
    marked = ArrayRows.of(marked.collect()) if isinstance(panel.rows, ArrayRows) else marked
    least = FLAT * float(np.abs(window.loss.slope(np.array([-1, 1]) * window.width)).max()) / window.width
    curved = Problem(marked.map(partial(_weighted_by_curvature, least)))
    followed = demean(curved, Equations(Cells.of(curved.rows, panel.cells.sizes))).problem.rows
    bread = followed.reduce(_bread) / panel.moments.weight

    demeaned = with_penalty(panel, within(panel))
    kept, inverse = demeaned.dense_factor.kept, demeaned.dense_factor.inverse
    bread, mixing = bread[np.ix_(kept, kept)], np.zeros((p, p))
    curvatures = np.linalg.eigvalsh(inverse.T @ bread @ inverse)
    if demeaned.penalty:  # it is on the columns as they are, so all share one curvature
        curvature, mixing[kept, kept] = float(curvatures.sum()) / demeaned.whitened.freedom, 1.0
    elif curvatures.min(initial=np.inf) > 10 * least:
        curvature = float(curvatures.mean()) if len(kept) else 1.0
        mixing[np.ix_(kept, kept)] = inverse @ (inverse.T @ bread) / curvature
    else:
        raise Unavailable("Too few rows lie close to the fit.")
    rows = DemeanedRows(marked, panel.demeaned.effects, panel.moments.n * p)
    mixed = partial(_mixed, mixing, solution.beta[1 : 1 + p], curvature)
    return Problem(rows.map(mixed), intercept=False), curvature


def _marked(window: _Window, split: Callable[[Block], Block], block: Block) -> Block:
    curvature = secant(window.loss, block.residual(window.averaged), window.width)
    marks = {"score": window.scores(block), "curvature": curvature}
    return split(block._replace(extras={**block.extras, **marks}))


def _weighted_by_curvature(least: float, block: Block) -> Block:
    mass = block.weigh(block.extras["curvature"])
    w = np.maximum(mass, block.weigh(np.full(block.n, least)))
    return block._replace(y=np.zeros(block.n), w=w, extras={**block.extras, "curvature": mass})


def _bread(block: Block) -> Floats:
    return np.asarray(np.dot(block.X.T * block.extras["curvature"], block.X))


def _mixed(mixing: Floats, coef: Floats, curvature: float, block: Block) -> Block:
    X = np.dot(block.X, mixing)
    return block._replace(design=Dense(X), y=np.dot(X, coef) + block.extras["score"] / curvature)
