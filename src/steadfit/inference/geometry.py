"""Orthonormal axes for the rows that a fit rests on, and each row's leverage among them."""

from dataclasses import dataclass
from functools import partial
from math import inf

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.core.arrays import EPS, Floats, Mask
from steadfit.inference.uncertainty import Axes, Unavailable
from steadfit.losses.bisquare import TUNING, Bisquare
from steadfit.models.linear import Fit
from steadfit.rows import Block
from steadfit.solvers import Problem

ALONE = 1 - 1e-8  # a row with more leverage fixes a coefficient by itself, as a category of one row does
REFINE = 100.0  # beyond this condition number the factor is too rough to tell such rows


@dataclass(frozen=True)
class Geometry:
    axes: Axes
    weight: float  # of the rows that the fit rests on
    rounding: float
    beta: Floats
    cutoff: float  # the fit ignores a row with a larger residual

    def leverage(self, block: Block, squared_length: Floats) -> Floats:
        leverage = block.weigh(squared_length) / self.weight
        if self.cutoff < inf:
            leverage[np.abs(block.residual(self.beta)) >= self.cutoff] = 0
        return leverage


def geometry_of(fit: Fit, problem: Problem) -> Geometry:
    """A wild row that MM ignores would stretch the axes until the others had no room on them."""
    choices = [(problem, inf)]
    if isinstance(fit.loss, Bisquare) and fit.loss.scale:
        cutoff = TUNING * fit.loss.scale
        if problem.rows.reduce(partial(count_within, fit.beta, cutoff)):
            near = problem.rows.where(partial(_within, fit.beta, cutoff))
            choices.insert(0, (Problem(near, problem.intercept), cutoff))
    for core, cutoff in choices:
        if tuple(fit.encoding.names[j] for j in core.aliased) == fit.aliased:
            return Geometry(axes_of(core), core.moments.weight, rounding(core, fit.beta), fit.beta, cutoff)
    raise Unavailable("The rows that the fit rests on do not settle every coefficient.")


def _within(beta: Floats, limit: float, block: Block) -> Mask:
    return np.abs(block.residual(beta)) <= limit


def count_within(beta: Floats, limit: float, block: Block) -> int:
    return int(np.count_nonzero(_within(beta, limit, block)))


def axes_of(problem: Problem) -> Axes:
    moments, factor, first = problem.moments, problem.factor, int(problem.intercept)
    centre = moments.mean[:-1] * first
    basis = np.zeros((len(centre) + 1, first + len(factor.kept)))
    basis[1 + factor.kept, first:] = factor.inverse
    if first:
        basis[0] = -((moments.origin[:-1] - centre) + moments.offset[:-1]) @ basis[1:]
        basis[0, 0] = 1.0
    if factor.condition > REFINE:
        rough = Axes(centre, basis)
        mean = problem.rows.reduce(lambda block: gram(rough.z(block.X), block.w)) / moments.weight
        basis = solve_triangular(np.linalg.cholesky(mean), basis.T, lower=True).T
    return Axes(centre, np.ascontiguousarray(basis))


def gram(z: Floats, mass: Floats | None) -> Floats:
    """z' diag(mass) z."""
    product: Floats = np.dot(z.T if mass is None else z.T * mass, z)
    return product


def rounding(problem: Problem, beta: Floats) -> float:
    """A residual no larger than this may be nothing but rounding."""
    size = np.hypot(problem.moments.mean, problem.moments.deviation)[:-1]
    return float(8 * EPS * (abs(beta[0]) + np.abs(beta[1:]) @ size))
