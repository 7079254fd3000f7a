"""Inference beside absorbed effects, as that of a small least-squares problem on the listed columns.

Under least squares those are the demeaned rows. Under another loss, a row with score s moves the
coefficients by B⁻¹ x s, where B is the curvature that is left once the effects have followed. Least squares
on the columns x G⁻¹ B, where G is their Gram matrix, with s for residuals, moves them just the same.

A level's few residuals say little about B, as its effect sits on one of them. So B is that of the loss
averaged over a window, at its own minimum, where only the pairs of rows that share a window count.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from steadfit.core.arrays import Floats, Mask, value_at
from steadfit.inference.axes import axes_of
from steadfit.inference.geometry import rounding
from steadfit.inference.training import degrees_of_freedom
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import MAE, MSE, Loss
from steadfit.losses.numerical import sharpened
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.absorbed.cells import Cells, levels_of
from steadfit.solvers.absorbed.demeaned import DemeanedRows, demean, without_effects
from steadfit.solvers.absorbed.equations import Equations
from steadfit.solvers.nonsmooth import averaged_fit
from steadfit.solvers.problem import Quadratic

GLIMPSE = 50_000  # rows from which the window is set
WINDOW, WIDEST = 2.5, 0.6  # the share of rows in the window, times the cube root of their number; its limit
FLAT = 1e-6  # the weight of a row with no curvature, over the most that a window gives
SHORT, MANY = 20, 20  # rows in the average level; times the rows of the largest, in all
DOUBT = 5  # over the rows in the window: about what Student's t would add for the noise in their number
LONG = 100  # rows in each level, with which the effects' leverage no longer shows


@dataclass(frozen=True, eq=False)
class EffectsLeverage:
    """Exact for one effect, and for balanced ones."""

    weights: dict[int, Floats]  # of each level, for the effects that count

    def __call__(self, block: Block) -> Floats:
        own, left = block.weigh(np.ones(block.n)) / block.copies, np.ones(block.n)
        for effect, weights in self.weights.items():
            left *= 1 - own / weights[levels_of(block, effect)]
        return 1 - left


def squared_lengths(problem: Problem) -> Callable[[Block], Floats]:
    """Each row's |z|² on orthonormal axes, with those of any absorbed effects."""
    if not isinstance(problem, Panel):
        axes = axes_of(problem)
        return lambda block: axes.project(block.design).squared_length
    axes, effects = axes_of(_with_penalty(problem, _within(problem), 1.0)), problem.demeaned.effects
    leverage, singletons = EffectsLeverage(dict(enumerate(problem.cells.weights))), problem.cells.singletons
    split, weight = problem.split, problem.moments.weight

    def lengths(block: Block) -> Floats:
        block = without_effects(effects, split(block))
        share = block.weigh(np.ones(block.n)) / block.copies / weight
        along_effects = np.where(_has_company(singletons, block), leverage(block), 1.0) / share
        return axes.project(block.design).squared_length + along_effects

    return lengths


def as_least_squares(panel: Panel, solution: Solution, kind: str) -> tuple[Problem, Solution]:
    """Without singletons, which say nothing about the listed columns or the noise."""
    if kind in ("nid", "lmrob"):
        raise Unavailable(f'The kind "{kind}" is not defined beside absorbed effects.')
    degrees_of_freedom(panel, solution)  # without one, every row may be a singleton
    beta, problem = np.append(0.0, solution.beta[1 : 1 + panel.n_listed]), _within(panel)
    curvature, details = 1.0, solution.details
    if solution.loss.exact_form != "squared":
        (problem, curvature), details = _linearised(panel, solution, problem), {}
    if any(each.any() for each in panel.cells.singletons):
        problem = Problem(problem.rows.where(partial(_has_company, panel.cells.singletons)), intercept=False)
        curvature, details = curvature * problem.moments.weight / panel.moments.weight, {}
    if kind == "robust" and _is_short(panel):
        problem = Problem(problem.rows.map(_clustered_by_level), intercept=False)
    problem = _with_penalty(panel, problem, curvature)
    problem.spent = panel.equations.rank - (panel.moments.count - problem.moments.count)
    if panel.demeaned.problem.spread[-1] <= panel.demeaned.blur[-1]:
        details = {"mean_squared_residual": 0.0}  # all that is left of the target is rounding
    return _for_kind(panel, problem, beta, kind), replace(solution, beta=beta, loss=MSE(), details=details)


def _is_short(panel: Panel) -> bool:
    """Whether to cluster on the largest effect unasked.

    In a short level each residual holds much of the other rows' noise, so uneven noise shows only in the sum.
    """
    counts = panel.cells.counts[0][~panel.cells.singletons[0]]
    is_short = counts.sum() < SHORT * np.count_nonzero(counts) and counts.sum() >= MANY * counts.max()
    return bool(is_short) and not panel.moments.roles & {"group", "time"}


def _clustered_by_level(block: Block) -> Block:
    return block._replace(extras={**block.extras, "group": levels_of(block, 0)})


def _for_kind(panel: Panel, problem: Problem, beta: Floats, kind: str) -> Problem:
    """Allow for the noise that the effects take out of the residuals, as that kind of error does.

    An effect that is nested in the clusters takes nothing out of their sums.
    """
    cells, roles = panel.cells, sorted(problem.moments.roles & {"group", "group2"})
    if kind in ("classical", "HC0", "HC1", "HAC"):
        return problem
    is_clustered = bool(roles) and not kind.startswith("HC")
    counted = _not_nested(cells, problem, roles * is_clustered, as_fixest=kind == "CR1")
    counts = [n[(n > 0) & ~alone] for n, alone in zip(cells.counts, cells.singletons, strict=True)]
    spent = 1 + sum(len(counts[k]) - 1 for k in counted) if is_clustered else problem.spent  # as fixest does
    if kind not in ("CR0", "CR1") and any(counts[k].min() < LONG for k in counted):
        leverage, n = EffectsLeverage({k: cells.weights[k] for k in counted}), problem.moments.count
        # Those leverages are too small for unbalanced effects, so they are scaled to their known total.
        nested = max((len(each) for k, each in enumerate(counts) if k not in counted), default=0)
        left = problem.rows.reduce(lambda block: float(np.sum(block.copies * (1 - leverage(block))))) / n
        scale = max(n - problem.spent, 1) / (n - nested) / left
        problem = problem.on(problem.rows.map(partial(_restored, leverage, scale, beta)))
        spent = 1 if is_clustered else spent
    problem = copy(problem)
    problem.spent = spent
    return problem


def _not_nested(cells: Cells, problem: Problem, roles: list[str], as_fixest: bool) -> list[int]:
    """The effects that have a level in several clusters, of each way.

    Where all the clusters are effects themselves, fixest counts every other effect, nested or not.
    """
    nested, same = set(), {}
    for role, (effect, size) in product(roles, enumerate(cells.sizes)):
        if (clusters := problem.rows.reduce(partial(_clusters, effect, size, role), _agreed)) is not None:
            nested.add(effect)
            if as_fixest and len(np.unique(clusters, equal_nan=False)) == size:
                same[role] = effect
    spared = same.values() if len(same) == len(roles) else nested
    return [effect for effect in range(len(cells.sizes)) if effect not in spared]


def _clusters(effect: int, size: int, role: str, block: Block) -> Floats | None:
    """The cluster of each level, or NaN if it has no rows here. None if a level has several."""
    levels, own = levels_of(block, effect), block.extras[role]
    clusters = np.full(size, -1, np.int32)
    clusters[levels] = own
    return np.where(clusters < 0, np.nan, clusters) if (clusters.take(levels) == own).all() else None


def _agreed(left: Floats | None, right: Floats | None) -> Floats | None:
    if left is None or right is None or (np.abs(left - right) > 0).any():
        return None
    return np.fmax(left, right)


def _restored(leverage: EffectsLeverage, scale: float, beta: Floats, block: Block) -> Block:
    """With residuals as large as the noise. Dividing by all of 1 - leverage would double short panels'."""
    residuals = block.residual(beta)
    return block._replace(y=block.y + residuals * ((scale * (1 - leverage(block))).clip(1e-12) ** -0.5 - 1))


def _has_company(singletons: list[Mask], block: Block) -> Mask:
    is_alone: Mask = np.logical_or.reduce([each[levels_of(block, k)] for k, each in enumerate(singletons)])
    return ~is_alone


def _within(panel: Panel) -> Problem:
    return panel.within(np.delete(np.arange(panel.n_listed), panel.aliased))


def _with_penalty(panel: Panel, problem: Problem, curvature: float) -> Problem:
    """That of the fit, in the units of least squares."""
    if not (panel.inner and (penalty := panel.inner.penalty)):
        return copy(problem)
    return problem.penalised(Quadratic(penalty.diagonal[: panel.n_listed], penalty.roots) * (1 / curvature))


@dataclass(frozen=True, eq=False)
class _Window:
    """Scores and curvatures for the rows of all of X."""

    loss: Loss
    beta: Floats
    averaged: Floats  # the coefficients under the averaged loss
    width: float
    floor: float
    allowance: float  # for the error in the curvature

    def curvature(self, block: Block) -> Floats:
        r = block.residual(self.averaged)
        return (self.loss.slope(r + self.width) - self.loss.slope(r - self.width)) / (2 * self.width)

    def scores(self, block: Block) -> Floats:
        """A row on a corner of the loss has the slope that balances its level, as the average has."""
        r, near = block.residual(self.beta), block.residual(self.averaged)
        average = (self.loss.value(near + self.width) - self.loss.value(near - self.width)) / (2 * self.width)
        below, above = self.loss.slope(r - self.floor), self.loss.slope(r + self.floor)
        return np.asarray(self.allowance * average.clip(np.minimum(below, above), np.maximum(below, above)))


def _window(panel: Panel, solution: Solution) -> _Window:
    loss, inner = (
        sharpened(MAE() if getattr(solution.loss, "delta", None) == 0 else solution.loss),
        panel.inner,
    )
    assert inner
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
        assert panel.start is not None
        found = replace(solution, beta=averaged_fit(inner.whitened, loss, width, panel.start))
        averaged = panel.solved(inner, found)[1].beta
    return _Window(
        loss, solution.beta, averaged, width, floor, 1 if loss.smooth else 1 + DOUBT / (share * df)
    )


def _linearised(panel: Panel, solution: Solution, within: Problem) -> tuple[Problem, float]:
    """And the mean curvature, by which its scores are divided."""
    window, p = _window(panel, solution), panel.n_listed
    marked = panel.rows.map(partial(_marked, window, panel.split), p)
    marked = ArrayRows.of(marked.collect()) if isinstance(panel.rows, ArrayRows) else marked
    least = FLAT * float(np.abs(window.loss.slope(np.array([-1, 1]) * window.width)).max()) / window.width
    curved = Problem(marked.map(partial(_weighted_by_curvature, least)))
    followed = demean(curved, Equations(Cells.of(curved.rows, panel.cells.sizes))).problem.rows
    bread = followed.reduce(_bread) / panel.moments.weight

    within = _with_penalty(panel, within, 1.0)
    kept, inverse = within.dense_factor.kept, within.dense_factor.inverse
    bread, mixing = bread[np.ix_(kept, kept)], np.zeros((p, p))
    curvatures = np.linalg.eigvalsh(inverse.T @ bread @ inverse)
    if within.penalty:  # it is on the columns as they are, so all share one curvature
        curvature, mixing[kept, kept] = float(curvatures.sum()) / within.whitened.freedom, 1.0
    elif curvatures.min(initial=np.inf) > 10 * least:
        curvature = float(curvatures.mean()) if len(kept) else 1.0
        mixing[np.ix_(kept, kept)] = inverse @ (inverse.T @ bread) / curvature
    else:
        raise Unavailable("Too few rows lie close to the fit.")
    rows = DemeanedRows(marked, panel.demeaned.effects, panel.moments.n * p)
    mixed = partial(_mixed, mixing, solution.beta[1 : 1 + p], curvature)
    return Problem(rows.map(mixed), intercept=False), curvature


def _marked(window: _Window, split: Callable[[Block], Block], block: Block) -> Block:
    marks = {"score": window.scores(block), "curvature": window.curvature(block)}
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
