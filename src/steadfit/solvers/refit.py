"""Fits in which one coefficient is so large that its rounding hides the others.

A target of 1e20 that is alone in its level rightly gives that level a coefficient of 1e20. Solvers mix
the columns, so every coefficient then has an error of 1e4. Taking the huge terms off the target and
fitting what is left brings the digits back, nine at a time.

If that level is the baseline, the intercept and every other level are huge, and cancel in most rows.
The slopes still come out right, but no such coefficients can hold the predictions.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size, weighted_median
from steadfit.losses import MAE
from steadfit.rows import Block
from steadfit.solvers.anchor import GLIMPSE
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.problem import Problem
from steadfit.solvers.start import centred

HUGE = 1e6  # times the smallest term, or the noise
VISIBLE = 1e-8  # rounding beyond this share of the targets' spread shows in the answer
WRONG = 1e-4  # and beyond this it is worse than what an iterative solver tolerates
BITS = 30  # kept of a huge term: without their noise, terms that ought to cancel do so exactly
MAX_REFITS = 16  # enough for the largest target that is accepted
HIDDEN = "One coefficient is so large that its rounding hides the others."
CANCELLING = (
    "The coefficients are so large that they cancel in most rows, and the predictions lose their digits. "
    "Look for a wild target in the baseline level, or make another level the baseline."
)


def with_all_digits(
    problem: Problem, solution: Solution, refit: Callable[[Problem], Solution] | None
) -> Solution:
    """`solution`, mended by `refit` if rounding has spoilt it. If that fails it has not converged."""
    if problem.penalty or (refit is None and solution.status is not Status.CONVERGED):
        return solution  # taking terms off the target would take them out of a penalty
    huge = _huge_terms(problem, solution, VISIBLE if refit else WRONG)
    if huge is None:
        return solution
    if refit is None:
        return replace(solution, status=Status.STALLED, message=f"{HIDDEN} Leave the solver out.")
    rest, taken = problem, np.zeros(len(huge))
    for _ in range(MAX_REFITS):
        rest, taken = Problem(rest.rows.map(partial(_less, huge)), problem.intercept), taken + huge
        latest = refit(rest)
        if (huge := _huge_terms(rest, latest, VISIBLE)) is None:
            mended = _moved(rest, latest, taken)
            if _spares_most_rows(problem, taken):
                return mended
            return replace(mended, status=Status.STALLED, message=CANCELLING)
    return replace(solution, status=Status.STALLED, message=f"{HIDDEN} Look for wild targets.")


def _huge_terms(problem: Problem, solution: Solution, visible: float) -> Floats | None:
    """The coefficients whose rounding shows, with 0 for the others; None if there are none."""
    beta, deviation = solution.beta, problem.moments.deviation
    sizes = np.abs(beta)
    sizes[1:] *= deviation[:-1]
    estimated = np.delete(sizes, np.add(problem.aliased, 1)) if problem.aliased else sizes
    terms = estimated[1 - problem.intercept :].tolist()  # on a few numbers, lists are quicker
    smallest = min([*terms, abs((problem.iterated or problem.factor).variance) ** 0.5])
    # Terms beyond the targets' own deviation cancel: that is collinearity, which no refit cures.
    if not min(max(terms, default=0.0), most := deviation[-1]) > HUGE * smallest:
        return None  # as nearly always, and known without reading a row

    glimpse, is_mm = problem.rows.sample(GLIMPSE), solution.loss.exact_form == "bisquare"
    if is_mm:  # it ignores the row of a wild cell, so only ordinary cells make a term large
        from steadfit.solvers.mm.tame import Bulk

        bulk = Bulk.of(glimpse)
        usual = np.where(bulk.spread > 0, bulk.spread, np.inf)[:-1]
        sizes[1 + bulk.columns] = np.minimum(deviation[bulk.columns], usual) * np.abs(beta[1 + bulk.columns])
        visible *= 1e-4  # the term may be far short of its size: see below
    largest = min(sizes[1:].max(initial=0.0), most)
    spread = typical_size(centred(glimpse.y, intercept=True)) or typical_size(glimpse.y)
    if not (largest > HUGE * smallest and EPS * largest > visible * spread > 0):
        return None
    if is_mm:  # its search gives up on the way to a row that is far enough off, and the median's does not
        from steadfit.solvers.quantile import minimise_quantile

        median = minimise_quantile(problem.whitened, MAE())[1].beta
        beta = np.where(np.abs(median) > np.abs(beta), median, beta)
    fraction, exponent = np.frexp(beta * (HUGE * sizes > largest))
    return np.asarray(np.ldexp(np.round(fraction * 2**BITS), exponent - BITS))


def _spares_most_rows(problem: Problem, huge: Floats) -> bool:
    """Whether most rows' fitted values keep a few digits beside these terms."""
    glimpse = problem.rows.sample(GLIMPSE)
    terms = np.abs(glimpse.design.fitted(np.abs(huge)))
    wildest = problem.moments.deviation[-1] * problem.moments.n**0.5  # larger terms come of collinearity
    return bool(EPS * min(weighted_median(terms), wildest) <= 1e-3 * typical_size(glimpse.y))


def _less(beta: Floats, block: Block) -> Block:
    return block._replace(y=block.residual(beta))


def _moved(rest: Problem, solution: Solution, taken: Floats) -> Solution:
    """The solution of `rest` with the huge terms put back. Inference needs what their rounding hides."""
    details = {"mean_squared_residual": rest.mean_squared_residual(solution.beta), **solution.details}
    details["huge_terms"] = taken
    if "s_beta" in details:
        details["s_beta"] = details["s_beta"] + taken
    return replace(solution, beta=solution.beta + taken, details=details)
