"""The training data of a fit, checked to be what it was when the fit was made."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.arrays import EPS, Floats
from steadfit.errors import DataError
from steadfit.models.linear import Fit
from steadfit.models.uncertainty import Axes, Unavailable
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.solvers.moments import Moments, measure

ALONE = 1 - 1e-8  # a row with more leverage fixes a coefficient by itself, as a category of one row does
REFINE = 100.0  # beyond this condition number the factor is too rough to tell such rows
DRIFT = 1e-11  # sums of the same numbers in another order differ by less


def known_problem(fit: Fit) -> Problem:
    """For figures that need only what the fit learnt, and no new pass."""
    if fit.problem is None:
        raise Unavailable("This needs the training data, which a loaded or unpickled model does not keep.")
    if not np.isfinite(fit.beta).all():
        raise Unavailable("The fit diverged.")
    return fit.problem


def unchanged_problem(fit: Fit) -> Problem:
    """A fit refers to the caller's arrays without copying them, so they may have changed since."""
    problem = known_problem(fit)
    if fit.dataset is not None and fit.dataset.sources:
        return problem  # a private copy, or a file that is checked as it is read
    try:
        same = _same(problem.moments, problem.rows.reduce(measure))
    except DataError:
        same = False
    if not same:
        raise Unavailable("The training data has changed since the fit. Fit again, or fit a copy of it.")
    return problem


def _same(old: Moments, new: Moments) -> bool:
    size = old.deviation
    moved = (new.origin - old.origin) + (new.offset - old.offset)
    return bool(
        new.n == old.n
        and abs(new.weight - old.weight) <= DRIFT * old.weight
        and (np.abs(moved) <= DRIFT * size).all()
        and (np.abs(new.scatter - old.scatter) <= DRIFT * old.weight * np.outer(size, size)).all()
    )


def axes_of(problem: Problem) -> Axes:
    moments, factor, first = problem.moments, problem.factor, int(problem.intercept)
    centre = moments.mean[:-1] * first
    basis = np.zeros((len(centre) + 1, first + len(factor.kept)))
    basis[1 + factor.kept, first:] = factor.inverse
    if first:
        basis[0] = -((moments.origin[:-1] - centre) + moments.offset[:-1]) @ basis[1:]
        basis[0, 0] = 1.0
    if factor.condition > REFINE:
        gram = problem.rows.reduce(partial(_gram, Axes(centre, basis))) / moments.weight
        basis = solve_triangular(np.linalg.cholesky(gram), basis.T, lower=True).T
    return Axes(centre, np.ascontiguousarray(basis))


def _gram(axes: Axes, block: Block) -> Floats:
    return gram(axes.z(block.X), block.w)


def gram(z: Floats, mass: Floats | None) -> Floats:
    """z' diag(mass) z."""
    product: Floats = np.dot(z.T if mass is None else z.T * mass, z)
    return product


def rounding(problem: Problem, beta: Floats) -> float:
    """A residual no larger than this may be nothing but rounding."""
    size = np.hypot(problem.moments.mean, problem.moments.deviation)
    return float(4 * EPS * (abs(beta[0]) + np.abs(beta[1:]) @ size[:-1] + size[-1]))


def need_freedom(fit: Fit) -> None:
    if fit.df < 1:
        raise Unavailable(
            f"With {fit.rank} coefficients and {fit.n_rows} rows, none is left to show the noise."
        )
