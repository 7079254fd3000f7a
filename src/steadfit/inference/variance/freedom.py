"""How many independent rows each coefficient rests on, and so its degrees of freedom.

If the rows have the shares a of a coefficient's variance, its estimate is as noisy as one from
(sum a)² / sum a² equal rows (Satterthwaite). The shares come from the design and the curvature, and not
from the scores: a group whose residuals happen to be small must not seem well informed.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.inference.axes import AnyAxes
from steadfit.inference.geometry import ALONE, Geometry, heeded, level_leverage
from steadfit.inference.scores import Rule
from steadfit.inference.training import indicator_columns
from steadfit.inference.variance.sandwich import PLENTY, Sandwich, weights
from steadfit.rows import Block

FEW = 6  # rows: a coefficient needs more, unless they can show their own noise
EXACT_CELLS = 5_000_000  # rows x coefficients; in a larger table of codes, a bound must do for the levels
EXACT_NUMBERS = 100  # and beyond so many sparse columns, for those too
CHUNK_CELLS = 1_000_000


def row_freedom(sandwich: Sandwich) -> tuple[Floats, float]:
    """Those of each of the fit's `directions`, NaN where there are none; and those of a joint test."""
    fitted, rule, back = sandwich.fitted, sandwich.rule, sandwich.back
    problem, geometry, directions = fitted.problem, fitted.geometry, fitted.directions(back)
    width = len(directions.rest)
    if sandwich.is_ample and (rule.tau is None or sandwich.largest_leverage * PLENTY < 4 * rule.side**2):
        return np.full(width, float(fitted.df)), float(fitted.df)

    exact = np.arange(width)
    if problem.grouped and problem.moments.n * width > EXACT_CELLS:
        exact = np.setdiff1d(exact, 1 + indicator_columns(problem))
        exact = exact if len(exact) <= EXACT_NUMBERS else exact[:1]
    bounding = sandwich.axes if len(exact) < width else None
    each = partial(_shares, rule, geometry, _blindness(sandwich), back.times(directions.dense(exact).T))
    sums, totals, *grams = problem.rows.reduce(partial(each, bounding, fitted.unit))

    whole, squares, blind = shares = np.empty((3, width))
    if bounding:
        shares[:] = [directions.variances(bounding.whiten(gram)) for gram in grams]
    shares[:, exact] = sums
    if problem.penalty:  # its share is not in doubt
        whole += fitted.n * directions.variances(sandwich.root.T @ geometry.penalty @ sandwich.root)
    with np.errstate(divide="ignore", invalid="ignore"):
        count = whole.clip(0) ** 2 / squares
    dfs = degrees(count, fitted.df, fewest=1 if geometry.cutoff < inf else 2)
    total, noise = totals
    together = total**2 / (noise or 1.0) / (1 if rule.tau is None else 1.5)
    joint = degrees(np.array([together]), fitted.df)
    return np.where((blind > whole / 2) & (count < max(FEW, 1 / rule.side)), np.nan, dfs), float(joint[0])


def degrees(count: Floats, df: int, fewest: int = 2) -> Floats:
    """For so many rows or clusters. Below 3, the jackknife's own caution makes up for the rest."""
    dfs = np.maximum(count - 1, np.minimum(np.maximum(count, fewest), 2))
    return np.where(dfs < PLENTY, np.minimum(dfs, df), float(df))


def _shares(
    rule: Rule,
    geometry: Geometry,
    blindness: Callable[[Block, Floats], Mask] | None,
    directions: Floats,
    bounding: AnyAxes | None,
    unit: float,
    block: Block,
) -> tuple[Any, ...]:
    """The sums of a, of a², and of a over the blind rows, for each direction; and totals for a joint test.

    No share exceeds its row's leverage, so with `bounding` three Gram matrices bound those of all others.
    """
    rows, copies = geometry.axes.project(block.design), block.copies
    w = weights(unit, block) / copies
    mass = doubt = w * w * rule.curvature(block, rows)
    if geometry.cutoff < inf:  # a row that MM only just ignores might as well have counted in full
        beyond = np.abs(rule.residual(block)) / geometry.cutoff
        doubt = np.where(beyond < 1, mass, w * w / beyond.clip(1, 1e30) ** 3)

    is_blind = is_alone = np.zeros(block.n, bool)
    if blindness:
        leverage = geometry.leverage(block, rows.squared_length)
        is_blind, is_alone = blindness(block, leverage), leverage > ALONE

    sums, step = np.zeros((3, directions.shape[1])), 1 + CHUNK_CELLS // directions.shape[1]
    weighted = np.array([mass, mass * is_blind]) * copies
    for start in range(0, block.n, step):
        some = slice(start, start + step)
        squares = np.minimum(np.abs(block.design.take(some).fitted(directions)), 1e60) ** 2
        sums[::2] += np.dot(weighted[:, some], squares)
        sums[1] += np.dot(copies[some], (squares * doubt[some, None]) ** 2)
    length = np.minimum(rows.squared_length, 1e60) * ~is_alone  # such a row has no say in a joint test
    totals = np.array([mass * length, (doubt * length) ** 2]) @ copies
    if bounding is None:
        return sums, totals, 0, 0, 0
    rows, mass = bounding.project(block.design), (mass / w).clip(0)
    crowding = mass * rows.squared_length
    return sums, totals, *(rows.gram(copies * mass * each) for each in (1.0, crowding, is_blind))


def _blindness(sandwich: Sandwich) -> Callable[[Block, Floats], Mask] | None:
    """Finds the rows that cannot show their noise, given their leverages.

    Such a row fixes a coefficient by itself, or its level has next to no rows on one side of the fit: it
    has two in all, or up to 198 at the quantile 0.99. Or MM ignores half its level, and may
    have settled on any chance knot of rows in it.
    """
    problem, geometry, side = sandwich.fitted.problem, sandwich.fitted.geometry, sandwich.rule.side
    limit = ALONE * side / (2 * (1 - side))
    least = 1 / PLENTY if geometry.cutoff < inf else limit
    if sandwich.largest_leverage < least:
        return None
    columns = indicator_columns(problem)
    among_all, among_kept = level_leverage(problem, columns), None
    if geometry.cutoff < inf and len(columns):
        among_kept = level_leverage(heeded(problem, geometry.beta, geometry.cutoff), columns)

    def blindness(block: Block, leverage: Floats) -> Mask:
        is_blind, high = leverage > ALONE, np.flatnonzero(leverage >= least)
        block = block.take(high)
        in_level = among_all(block)
        is_halved = among_kept(block) > 1.99 * in_level if among_kept else False
        is_blind[high] |= (in_level >= limit) | is_halved
        return is_blind

    return blindness
