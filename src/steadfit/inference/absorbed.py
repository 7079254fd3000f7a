"""Inference beside absorbed effects, as that of a small least-squares problem on the listed columns.

Under least squares those are the demeaned rows. Under another loss they come from linearised.py.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.inference.axes import axes_of
from steadfit.inference.linearised import linearised, with_penalty, within
from steadfit.inference.training import degrees_of_freedom
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import MSE
from steadfit.rows import Block
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel
from steadfit.solvers.absorbed.cells import Cells, levels_of
from steadfit.solvers.absorbed.demeaned import without_effects

SHORT, MANY = 20, 20  # rows in the average level; times the rows of the largest, in all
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
    axes, effects = axes_of(with_penalty(problem, within(problem))), problem.demeaned.effects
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
    beta, problem = np.append(0.0, solution.beta[1 : 1 + panel.n_listed]), within(panel)
    curvature, details = 1.0, solution.details
    if solution.loss.exact_form != "squared":
        (problem, curvature), details = linearised(panel, solution), {}
    if any(each.any() for each in panel.cells.singletons):
        problem = Problem(problem.rows.where(partial(_has_company, panel.cells.singletons)), intercept=False)
        curvature, details = curvature * problem.moments.weight / panel.moments.weight, {}
    if kind == "robust" and _is_short(panel):
        problem = Problem(problem.rows.map(_clustered_by_level), intercept=False)
    problem = with_penalty(panel, problem, curvature)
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
