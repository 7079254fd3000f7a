"""Rows that tie on a corner of the loss cross it together, so a fit to a discrete target errs by whole steps.

Tied rows may take any score between the corner's two slopes, and so balance the others' scores. Where they
do that with room to spare, no other sample would move the fit off them, and they add no error.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.axes import AnyAxes
from steadfit.inference.geometry import level_leverage
from steadfit.inference.scores import SIDES, Rule
from steadfit.inference.training import indicator_columns
from steadfit.inference.variance.sandwich import Sandwich, weights
from steadfit.rows import Block
from steadfit.solvers.linalg import inverse_root

ROOM = 3.0  # standard errors

OfRows = Callable[[Block], Floats]


def tie_meat(sandwich: Sandwich) -> Any:
    """What they would add to M if every row were tied."""
    fitted, axes = sandwich.fitted, sandwich.fitted.geometry.axes
    in_level = level_leverage(fitted.problem, indicator_columns(fitted.problem))
    each = partial(_steps, sandwich.rule, axes, in_level, _strain(sandwich), fitted.unit)
    return axes.whiten(fitted.problem.rows.reduce(each))


def _strain(sandwich: Sandwich) -> OfRows | None:
    """How far from the corner's middle a tied row's score may have to be. It takes independent rows."""
    fitted, axes = sandwich.fitted, sandwich.fitted.geometry.axes
    if fitted.problem.penalty or fitted.problem.moments.roles & {"group", "time"}:
        return None
    gram, imbalance = fitted.problem.rows.reduce(partial(_balance, sandwich.rule, axes, fitted.unit))
    root: Any = inverse_root(axes.whiten(gram))
    if root is None:
        return None
    shares = axes.times(root).to_user().times(root.T @ axes.whiten(imbalance))
    spread = axes.unwhiten(root, root.T @ sandwich.meat @ root)

    def strain(block: Block) -> Floats:
        variance = axes.project(block.design).quadratic(spread).clip(0)
        return np.asarray(np.abs(block.design.fitted(shares)) + ROOM * np.sqrt(variance))

    return strain


def _corner(rule: Rule) -> Floats:
    """The slopes on either side."""
    return rule.loss.slope(SIDES * 1e3 * rule.rounding)


def _balance(rule: Rule, axes: AnyAxes, unit: float, block: Block) -> tuple[Any, Floats]:
    """The tied rows' Gram matrix, and the sum of all scores with theirs at the corner's middle."""
    rows, w, is_tied = axes.project(block.design), weights(unit, block), rule.residual(block) == 0
    scores = np.where(is_tied, _corner(rule).mean(), rule.scores(block))
    return rows.gram(w * is_tied), rows.design.transposed_times(w * scores)


def _steps(
    rule: Rule, axes: AnyAxes, in_level: OfRows, strain: OfRows | None, unit: float, block: Block
) -> Any:
    """Each tied row that may give way counts as many times as there are rows in its level."""
    block = block.take(np.flatnonzero(rule.residual(block) == 0))
    w, half_jump, leverage = weights(unit, block), np.ptp(_corner(rule)) / 2, in_level(block)
    mass = w * w / block.copies * half_jump**2 / np.where(leverage > 0, leverage, inf)
    return axes.project(block.design).gram(mass * (strain(block) > half_jump) if strain else mass)
