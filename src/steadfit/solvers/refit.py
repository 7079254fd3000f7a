"""Fits in which one coefficient is so large that its rounding hides the others.

A target of 1e20 that is alone in its level rightly gives that level a coefficient of 1e20. Solvers mix
the columns, so every coefficient then has an error of 1e4. Taking the huge terms off the target and
fitting what is left brings the digits back, 16 at a time.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size, weighted_median
from steadfit.rows import Block
from steadfit.solvers.anchor import GLIMPSE
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.problem import Problem

HUGE = 1e6  # times the smallest term
VISIBLE = 1e-8  # rounding beyond this share of the targets' spread shows in the answer
WRONG = 1e-4  # and beyond this it is worse than what an iterative solver tolerates
MAX_REFITS = 10  # enough for the largest target that is accepted


def with_all_digits(
    problem: Problem, solution: Solution, refit: Callable[[Problem], Solution] | None
) -> Solution:
    """`solution`, mended by `refit` if rounding has spoilt it. If that fails it has not converged."""
    if refit is None and solution.status is not Status.CONVERGED:
        return solution
    visible = VISIBLE if refit else WRONG
    rest, latest, taken = problem, solution, np.zeros(len(solution.beta))
    for _ in range(MAX_REFITS):
        if (huge := _huge_terms(rest, latest.beta, visible)) is None:
            return latest if latest is solution else _moved(latest, taken)
        if refit is None or not _spares_most_rows(rest, huge):
            break
        rest, taken = Problem(rest.rows.map(partial(_less, huge)), problem.intercept), taken + huge
        latest = refit(rest)
    advice = "Leave the solver out." if refit is None else "Look for wild targets."
    message = f"One coefficient is so large that its rounding hides the others. {advice}"
    return replace(solution, status=Status.STALLED, message=message)


def _huge_terms(problem: Problem, beta: Floats, visible: float) -> Floats | None:
    """The coefficients whose rounding shows, with 0 for the others; None if there are none."""
    deviation, sizes = problem.moments.deviation, np.abs(beta)
    sizes[1:] *= deviation[:-1]
    # Terms beyond the targets' own deviation cancel: that is collinearity, which no refit cures.
    largest = min(sizes[1:].max(initial=0.0), deviation[-1])
    fitted = np.delete(sizes, np.add(aliased, 1)) if (aliased := problem.aliased) else sizes
    if not largest > HUGE * fitted[1 - problem.intercept :].min(initial=np.inf):
        return None  # as nearly always, and known without reading a row
    y = problem.rows.sample(GLIMPSE).y
    spread = typical_size(y - weighted_median(y)) or typical_size(y)
    return beta * (HUGE * sizes > largest) if EPS * largest > visible * spread > 0 else None


def _spares_most_rows(problem: Problem, huge: Floats) -> bool:
    """Whether most rows' fitted values keep a few digits beside these terms."""
    glimpse = problem.rows.sample(GLIMPSE)
    terms = np.abs(glimpse.design.fitted(np.abs(huge)))
    return EPS * weighted_median(terms) <= 1e-3 * typical_size(glimpse.y)


def _less(beta: Floats, block: Block) -> Block:
    return block._replace(y=block.residual(beta))


def _moved(solution: Solution, by: Floats) -> Solution:
    details = dict(solution.details)
    if "s_beta" in details:
        details["s_beta"] = details["s_beta"] + by
    return replace(solution, beta=solution.beta + by, details=details)
