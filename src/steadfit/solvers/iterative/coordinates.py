"""The coordinates that a search moves in: raw, standardised or decorrelated columns."""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.solvers.problem import Problem

CORRELATED = 10.0  # beyond this ratio of curvatures, plain steps on standardised columns crawl


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A linear change of the free coefficients: the intercept, if any, and the columns not aliased."""

    name: str
    free: Ints  # positions in the user's coefficients, where 0 is the intercept
    forward: Floats  # from the free coefficients to a point
    backward: Floats
    stretch: Floats  # from a point to orthonormal columns
    n_coefficients: int

    def from_user(self, beta: Floats) -> Floats:
        """The point for coefficients in the user's units, intercept first; or one for each row."""
        return np.asarray(beta)[..., self.free] @ self.forward.T

    def to_user(self, point: Floats) -> Floats:
        beta = np.zeros((*np.shape(point)[:-1], self.n_coefficients))
        beta[..., self.free] = point @ self.backward.T
        return beta

    @once
    def curvatures(self) -> Floats:
        """The eigenvalues of X'X / N in these coordinates, largest first."""
        return np.linalg.svd(self.stretch, compute_uv=False) ** 2 if len(self.free) else np.ones(1)


def choose(problem: Problem, scale: bool | None, automatic: bool) -> Coordinates:
    """What the setting `scale` asks for. Left open, an automatic step may also decorrelate."""
    if scale is not None and not scale:
        return raw(problem)
    standard = standardised(problem)
    if scale is None and automatic and standard.curvatures[0] > CORRELATED * standard.curvatures[-1]:
        return decorrelated(problem)
    return standard


def raw(problem: Problem) -> Coordinates:
    whole = np.eye(len(problem.factor.kept) + problem.intercept)
    stretch = _with_intercept(problem, problem.factor.R, _means(problem))
    return Coordinates("raw", _free(problem), whole, whole, stretch, problem.rows.n_columns + 1)


def as_given(problem: Problem) -> Coordinates:
    """Raw columns of a model without an intercept, where aliased ones move too, as in a plain loop."""
    moments, factor, p = problem.moments, problem.factor, problem.rows.n_columns
    products = moments.scatter / moments.weight + np.outer(moments.mean, moments.mean)
    stretch = factor.inverse.T @ products[factor.kept, :-1]
    stretch[:, factor.kept] = factor.R
    return Coordinates("raw", np.arange(1, p + 1), np.eye(p), np.eye(p), stretch, p + 1)


def standardised(problem: Problem) -> Coordinates:
    """Without an intercept, centring would change the model, so columns are only scaled."""
    R = problem.factor.R
    length = np.linalg.norm(R, axis=0)
    return _centred(problem, "standardised", np.diag(length), np.diag(1 / length), R / length)


def decorrelated(problem: Problem) -> Coordinates:
    factor = problem.factor
    return _centred(problem, "decorrelated", factor.R, factor.inverse, np.eye(len(factor.R)))


def _centred(problem: Problem, name: str, forward: Floats, backward: Floats, stretch: Floats) -> Coordinates:
    mean = _means(problem)
    return Coordinates(
        name,
        _free(problem),
        _with_intercept(problem, forward, mean),
        _with_intercept(problem, backward, -mean @ backward),
        _with_intercept(problem, stretch, 0 * mean),
        problem.rows.n_columns + 1,
    )


def _free(problem: Problem) -> Ints:
    return np.append(0, 1 + problem.factor.kept)[1 - problem.intercept :]


def _means(problem: Problem) -> Floats:
    return problem.moments.mean[problem.factor.kept]


def _with_intercept(problem: Problem, matrix: Floats, top: Floats) -> Floats:
    if not problem.intercept:
        return matrix
    whole = np.eye(len(matrix) + 1)
    whole[0, 1:], whole[1:, 1:] = top, matrix
    return whole
