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

from steadfit.core.arrays import Floats, Ints
from steadfit.inference.axes import AnyAxes, GroupedAxes, squared_length
from steadfit.inference.geometry import ALONE, Geometry
from steadfit.inference.sandwich import Sandwich, weights
from steadfit.inference.scores import Rule
from steadfit.inference.training import indicator_columns
from steadfit.rows import Block, Design
from steadfit.solvers import Problem

PLENTY = 500  # degrees of freedom; more change nothing, so they are not counted
FEW = 6  # rows: a coefficient needs more, unless they can show their own noise
EXACT_CELLS = 5_000_000  # rows x coefficients; in a larger table of codes, a bound must do for the levels
EXACT_NUMBERS = 100  # and beyond so many sparse columns, for those too
CHUNK_CELLS = 1_000_000

Rarity = Callable[[Design], Floats]


def row_freedom(sandwich: Sandwich) -> tuple[Floats, float]:
    """Those of each of the fit's `directions`, and the most of any combination. NaN where there are none."""
    fitted, rule, back = sandwich.fitted, sandwich.rule, sandwich.axes.to_user()
    problem, geometry, directions = fitted.problem, fitted.geometry, fitted.directions(back)
    width = len(directions.rest)
    if sandwich.largest_leverage * PLENTY < 1 and type(rule) is Rule:  # no row has a larger share
        return np.full(width, float(fitted.df)), float(fitted.df)

    exact = np.arange(width)
    if problem.grouped and problem.moments.n * width > EXACT_CELLS:
        exact = np.setdiff1d(exact, 1 + indicator_columns(problem))
        exact = exact if len(exact) <= EXACT_NUMBERS else exact[:1]
    bounding = sandwich.axes if len(exact) < width else None
    each = partial(_shares, rule, geometry, _rarity(problem), back.times(directions.dense(exact).T))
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
    most = degrees(totals[:1] ** 2 / totals[1], fitted.df)
    return np.where((blind > whole / 2) & (count < FEW), np.nan, dfs), float(most[0])


def degrees(count: Floats, df: int, fewest: int = 2) -> Floats:
    """For so many rows or clusters. Below 3, the jackknife's own caution makes up for the rest."""
    dfs = np.maximum(count - 1, count.clip(fewest, 2))
    return np.where(dfs < PLENTY, dfs.clip(None, df), float(df))


def _shares(
    rule: Rule,
    geometry: Geometry,
    rarity: Rarity,
    directions: Floats,
    bounding: AnyAxes | None,
    unit: float,
    block: Block,
) -> tuple[Floats, Floats, Any, Any, Any]:
    """The sums of a, of a², and of a over the blind rows, for each direction and for none.

    No share exceeds its row's leverage, so with `bounding` three Gram matrices bound those of all others.
    """
    rows, copies = geometry.axes.project(block.design), block.copies
    w = weights(unit, block) / copies
    mass = doubt = w * w * rule.curvature(block, rows)
    if geometry.cutoff < inf:  # a row that MM only just ignores might as well have counted in full
        beyond = np.abs(rule.residual(block)) / geometry.cutoff
        doubt = np.where(beyond < 1, mass, w * w / beyond.clip(1, 1e30) ** 3)

    # A row is blind to its noise if its level is expected to have at most one row on one side of the fit.
    leverage, side = (
        geometry.leverage(block, rows.squared_length),
        min(rule.tau or 0.5, 1 - (rule.tau or 0.5)),
    )
    is_blind, high = leverage > ALONE, np.flatnonzero(leverage >= ALONE * side)
    in_level = geometry.leverage(block.take(high), rarity(block.design.take(high)))
    is_blind[high] |= in_level >= ALONE * side

    sums, step = np.zeros((3, directions.shape[1])), 1 + CHUNK_CELLS // directions.shape[1]
    for start in range(0, block.n, step):
        some = slice(start, start + step)
        squares = block.design.take(some).fitted(directions).clip(-1e60, 1e60) ** 2
        sums[::2] += np.dot(np.array([mass[some], (mass * is_blind)[some]]) * copies[some], squares)
        sums[1] += np.dot(copies[some], (squares * doubt[some, None]) ** 2)
    totals = np.array([np.dot(copies, mass), np.dot(copies, doubt**2)])
    if bounding is None:
        return sums, totals, 0, 0, 0
    rows, mass = bounding.project(block.design), (mass / w).clip(0)
    crowding = mass * rows.squared_length
    return sums, totals, *(rows.gram(copies * mass * each) for each in (1.0, crowding, is_blind))


def _rarity(problem: Problem) -> Rarity:
    """A row's squared length among the 0/1 columns alone: for one category, all rows over its level's."""
    moments, columns = problem.moments, indicator_columns(problem)
    if grouped := problem.grouped:
        axes = GroupedAxes(grouped.grouping, grouped.basis_of(columns), None)
        return lambda design: axes.project(design).squared_length
    scatter = problem.dense_moments.scatter[np.ix_(columns, columns)]
    values, vectors = np.linalg.eigh(scatter / moments.weight)
    spanned = values > 1e-13 * values.max(initial=0.0)
    return partial(
        _dense_rarity, columns, moments.mean[columns], vectors[:, spanned] / np.sqrt(values[spanned])
    )


def _dense_rarity(columns: Ints, centre: Floats, whiten: Floats, design: Design) -> Floats:
    return 1 + squared_length(np.dot(design.select(columns) - centre, whiten))
