"""The training data of a fit, checked to be what it was when the fit was made."""

import numpy as np

from steadfit.core.errors import DataError
from steadfit.inference.uncertainty import Unavailable
from steadfit.models.linear import Fit
from steadfit.solvers import Problem
from steadfit.solvers.problem.moments import Moments, measure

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
    if not problem.rows.in_memory:
        return problem  # streamed files and clusters check themselves in every pass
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


def need_freedom(fit: Fit) -> None:
    if fit.df < 1:
        raise Unavailable("There are as many coefficients as rows, so none is left to show the noise.")
