"""The coordinates that a search moves in: raw, standardised or decorrelated columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.solvers.iterative.product import IDENTITY, Linear, Product, chain, largest_eigenvalue
from steadfit.solvers.problem import Problem

CORRELATED = 10.0  # beyond this ratio of curvatures, plain steps on standardised columns crawl


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A linear change of the free coefficients: the intercept, if any, and the columns not aliased."""

    name: str
    free: Ints  # positions in the user's coefficients, where 0 is the intercept
    forward: Linear  # from the free coefficients to a point
    backward: Linear
    stretch: Linear  # from a point to orthonormal columns
    n_coefficients: int
    shrink: Product = IDENTITY  # the inverse of `stretch`, where that is a Product

    def from_user(self, beta: Floats) -> Floats:
        """The point for coefficients in the user's units, intercept first; or one for each row."""
        return np.asarray(beta)[..., self.free] @ self.forward.T

    def to_user(self, point: Floats) -> Floats:
        beta = np.zeros((*np.shape(point)[:-1], self.n_coefficients))
        beta[..., self.free] = point @ self.backward.T
        return beta

    @once
    def curvatures(self) -> Floats:
        """The largest and the smallest eigenvalue of X'X / N in these coordinates."""
        if not isinstance(self.stretch, Product):
            sizes = np.linalg.svd(self.stretch, compute_uv=False) if len(self.free) else np.ones(1)
            return sizes[[0, -1]] ** 2
        largest, inverse = (
            largest_eigenvalue(chain(each.T, each), len(self.free)) for each in (self.stretch, self.shrink)
        )
        return np.array([largest, 1 / inverse])


def choose(problem: Problem, scale: bool | None, automatic: bool) -> Coordinates:
    """What the setting `scale` asks for. Left open, an automatic step may also decorrelate."""
    if scale is not None and not scale:
        return raw(problem)
    if scale or not automatic:
        return standardised(problem)
    if problem.grouped:  # levels are correlated through their baseline
        return decorrelated(problem)
    standard = standardised(problem)
    steepest, flattest = standard.curvatures
    return decorrelated(problem) if steepest > CORRELATED * flattest else standard


def raw(problem: Problem) -> Coordinates:
    same = IDENTITY if problem.grouped else np.eye(len(_free(problem)))
    return _coordinates(problem, "raw", same, same)


def as_given(problem: Problem) -> Coordinates:
    """Raw columns of a model without an intercept, where aliased ones move too, as in a plain loop."""
    every = np.arange(1, problem.rows.n_columns + 1)
    if problem.grouped:
        return Coordinates("raw", every, IDENTITY, IDENTITY, _whitening(problem, every)[0], len(every) + 1)
    moments, factor, same = problem.dense_moments, problem.dense_factor, np.eye(len(every))
    products = moments.scatter / moments.weight + np.outer(moments.mean, moments.mean)
    stretch = factor.inverse.T @ products[factor.kept, :-1]
    stretch[:, factor.kept] = factor.R
    return Coordinates("raw", every, same, same, stretch, len(every) + 1)


def standardised(problem: Problem) -> Coordinates:
    """Without an intercept, centring would change the model, so columns are only scaled."""
    spread, mean = problem.spread[problem.factor.kept], problem.moments.mean[problem.factor.kept]
    length = np.where(spread > 0, spread, 1.0)  # a penalty keeps even a constant column in the factor
    forward, backward = _scaling(problem, length, mean), _scaling(problem, 1 / length, -mean / length)
    return _coordinates(problem, "standardised", forward, backward)


def decorrelated(problem: Problem) -> Coordinates:
    free = _free(problem)
    same = IDENTITY if problem.grouped else np.eye(len(free))
    return Coordinates("decorrelated", free, *_whitening(problem, free), same, problem.rows.n_columns + 1)


def _coordinates(problem: Problem, name: str, forward: Linear, backward: Linear) -> Coordinates:
    whiten, restore = _whitening(problem, free := _free(problem))
    stretch, shrink = chain(whiten, backward), Product((forward, restore))
    return Coordinates(name, free, forward, backward, stretch, problem.rows.n_columns + 1, shrink)


def _whitening(problem: Problem, free: Ints) -> tuple[Linear, Linear]:
    """From the free coefficients to orthonormal columns, and back."""
    if grouped := problem.grouped:
        return Product((grouped.R, grouped.embedding[:, free])), Product(
            (grouped.restore[free], grouped.basis)
        )
    factor = problem.dense_factor
    mean = problem.moments.mean[factor.kept]
    return _with_intercept(problem, factor.R, mean), _with_intercept(
        problem, factor.inverse, -mean @ factor.inverse
    )


def _scaling(problem: Problem, diagonal: Floats, top: Floats) -> Linear:
    """`_with_intercept` for a diagonal matrix, which for grouped rows is kept sparse."""
    if not problem.grouped:
        return _with_intercept(problem, np.diag(diagonal), top)
    from scipy.sparse import block_array, diags_array

    matrix: Any = diags_array(diagonal)
    if problem.intercept:
        matrix = block_array([[np.ones((1, 1)), top[None]], [None, matrix]])
    return Product((matrix.tocsr(),))


def _free(problem: Problem) -> Ints:
    columns = 1 + problem.factor.kept
    return np.concatenate(([0], columns)) if problem.intercept else columns


def _with_intercept(problem: Problem, matrix: Floats, top: Floats) -> Floats:
    """The map of the columns' coefficients, which also adds `top` times them to any intercept."""
    if not problem.intercept:
        return matrix
    whole = np.eye(len(matrix) + 1)
    whole[0, 1:], whole[1:, 1:] = top, matrix
    return whole
