"""Least squares on many sparse columns by conjugate gradients, which needs no Gram matrix.

Sparse columns seldom meet, so once scaled they are close to orthogonal and a few passes give every digit.
Conjugate gradients cannot see collinear columns, as they never move along a null vector. So the same passes
solve a second system whose answer is known, a random vector. Only if that is recovered are the columns
independent and well conditioned. Otherwise, or if progress is slow, the factor is worked out after all.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block, Rows
from steadfit.solvers.problem.grouping import FAR, GroupedMoments

WIDE = 500  # columns beside the largest category; with fewer, the factor is as quick
MAX_PASSES = 40
TOLERANCE = 1e-11  # on the gradient, relative to its first size
RECOVERED = 1e-7  # the error allowed in each entry of the known answer


class Iterated(NamedTuple):
    kept: Ints
    beta: Floats
    variance: float  # the mean squared residual


def solve_iteratively(rows: Rows, moments: GroupedMoments, spread: Floats) -> Iterated | None:
    """`spread` is `Problem.spread`. None means that the factor is needed."""
    centre = moments.mean * moments.grouping.intercept
    is_far = np.abs(centre) > FAR * spread  # centring the sums would then cancel
    if len(moments.grouping.rest_columns) < WIDE or not rows.in_memory or is_far[:-1].any():
        return None
    if abs(centre[-1]) > 1e4 * spread[-1] or spread[-1] == 0:
        return None
    kept = np.flatnonzero(spread[:-1] > 0)
    scale = np.divide(1.0, spread[:-1], out=np.zeros(rows.n_columns), where=spread[:-1] > 0)[:, None]

    def correlation(vectors: Floats) -> Floats:
        coef = scale * vectors
        products = rows.reduce(partial(_normal_products, coef)) / moments.weight
        return np.asarray(scale * (products - np.outer(centre[:-1], centre[:-1] @ coef)))

    known = np.random.default_rng(0).standard_normal(rows.n_columns) * (spread[:-1] > 0)
    wanted = scale[:, 0] * (moments.target_products - centre[:-1] * centre[-1])
    # The second system is solved for its error, starting from `known` with a right side of zero.
    answers = np.column_stack([wanted, known])
    gradients = np.column_stack([wanted, 0 * known]) - correlation(answers)
    directions, sizes = gradients, np.vecdot(gradients.T, gradients.T)
    first, goal = sizes, TOLERANCE**2 * (wanted @ wanted)
    for done in range(1, MAX_PASSES):
        changes = correlation(directions)
        steps = sizes / np.maximum(np.vecdot(directions.T, changes.T), 1e-300)
        answers, gradients = answers + steps * directions, gradients - steps * changes
        sizes, before = np.vecdot(gradients.T, gradients.T), sizes
        unrecovered = np.abs(answers[:, 1]).max()
        if sizes[0] <= goal and unrecovered <= RECOVERED:
            coef = scale[:, 0] * answers[:, 0]
            variance = float(spread[-1] ** 2 - (wanted + gradients[:, 0]) @ answers[:, 0])
            return Iterated(kept, np.append(centre[-1] - centre[:-1] @ coef, coef) + 0.0, variance)
        is_slow = done >= 8 and sizes[1] > first[1] * TOLERANCE ** (2 * done / MAX_PASSES)
        # An error that remains when its gradient has gone is a null vector.
        negligible = 1e-26 * first[1]
        is_collinear = sizes[1] <= negligible and unrecovered**4 > negligible
        if is_slow or is_collinear:
            break
        directions = gradients + sizes / np.maximum(before, 1e-300) * directions
    return None


def constant_null_space(centre: Floats, constant: list[int]) -> Any:
    """Where conjugate gradients succeed, only constant columns are aliased. Each is its `centre` times 1."""
    from scipy.sparse import eye_array, vstack

    units = eye_array(len(centre) - 1, format="csc")[:, constant]
    return vstack([-centre[None, constant], units], format="csc")


def _normal_products(coef: Floats, block: Block) -> Floats:
    return block.design.normal_times(block.w, coef)
