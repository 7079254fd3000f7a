"""The rows that a fit rests on: their axes, and each row's leverage among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import cast

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints, Mask
from steadfit.inference.axes import AnyAxes, Axes, GroupedAxes, axes_of
from steadfit.inference.training import aliased_columns
from steadfit.inference.uncertainty import Unavailable
from steadfit.losses import Bisquare
from steadfit.losses.bisquare import TUNING
from steadfit.rows import Block
from steadfit.rows.design import Matrix
from steadfit.solvers import Problem, Solution

ALONE = 1 - 1e-8  # a row with more leverage fixes a coefficient by itself, as a category of one row does


@dataclass(frozen=True)
class Geometry:
    axes: AnyAxes
    weight: float  # of the rows that the fit rests on
    rounding: float
    beta: Floats
    cutoff: float  # the fit ignores a row with a larger residual
    penalty: Matrix  # its Hessian on the axes; 0 if there is none
    centre: Floats  # the means of the columns

    def leverage(self, block: Block, squared_length: Floats) -> Floats:
        """Of one copy, if the rows have counts."""
        leverage = block.weigh(squared_length) / self.weight
        if "count" in block.extras:
            leverage /= block.copies
        if self.cutoff < inf:
            leverage[np.abs(block.residual(self.beta)) >= self.cutoff] = 0
        return leverage


def geometry_of(problem: Problem, solution: Solution) -> Geometry:
    """A wild row that MM ignores would stretch the axes until the others had no room on them."""
    beta, choices = solution.beta, [(problem, inf)]
    if solution.loss.exact_form == "bisquare" and (scale := cast(Bisquare, solution.loss).scale):
        cutoff = TUNING * scale
        if problem.rows.reduce(partial(count_within, beta, cutoff)):
            choices.insert(0, (heeded(problem, beta, cutoff), cutoff))
    for core, cutoff in choices:
        if core.aliased == aliased_columns(problem, solution):
            axes = axes_of(core)
            penalty = core.whitened.penalty if core.penalty else 0.0 * axes.identity()
            weight, centre = core.moments.weight, core.moments.mean[:-1]
            return Geometry(axes, weight, rounding(core, solution), beta, cutoff, penalty, centre)
    raise Unavailable("The rows that the fit rests on do not settle every coefficient.")


def level_leverage(problem: Problem, columns: Ints) -> Callable[[Block], Floats]:
    """A row's leverage among these 0/1 columns alone: for one category, 1 over the rows of its level."""
    moments, weight = problem.moments, problem.moments.weight
    axes: AnyAxes
    if grouped := problem.grouped:
        axes = GroupedAxes(grouped.grouping, grouped.basis_of(columns), None)
    else:
        values, vectors = np.linalg.eigh(problem.dense_moments.scatter[np.ix_(columns, columns)] / weight)
        spanned = values > 1e-13 * values.max(initial=0.0)
        basis = np.zeros((len(moments.mean), 1 + np.count_nonzero(spanned)))
        basis[0, 0], basis[1 + columns, 1:] = 1.0, vectors[:, spanned] / np.sqrt(values[spanned])
        axes = Axes(moments.mean[:-1], basis)
    return lambda block: block.weigh(axes.project(block.design).squared_length) / block.copies / weight


def heeded(problem: Problem, beta: Floats, cutoff: float) -> Problem:
    """The rows that MM does not ignore."""
    return problem.on(problem.rows.where(partial(_within, beta, cutoff)))


def _within(beta: Floats, limit: float, block: Block) -> Mask:
    return np.abs(block.residual(beta)) <= limit


def count_within(beta: Floats, limit: float, block: Block) -> int:
    return round(float(np.dot(block.copies, _within(beta, limit, block))))


def rounding(problem: Problem, solution: Solution) -> float:
    """A residual no larger than this may be nothing but rounding."""
    beta = solution.beta - solution.details.get("huge_terms", 0.0)  # most rows have no part in those
    size = np.hypot(problem.moments.mean, problem.moments.deviation)[:-1]
    return float(8 * EPS * (abs(beta[0]) + np.abs(beta[1:]) @ size))
