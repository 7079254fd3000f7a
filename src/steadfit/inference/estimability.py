"""Which columns are aliased, which coefficients the data settles, and which new rows can be predicted.

In the training rows each aliased column follows from the others: [1 X] v = 0 for a null vector v. Adding
any multiple of v to the coefficients fits as well, so the data settles a new row's prediction only if
[1 x] v = 0 too. A few random mixtures of the null vectors test all of them at once.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.data.encoding import Encoding
from steadfit.inference.training import aliased_columns, are_indicators
from steadfit.rows import Design
from steadfit.solvers import Problem, Solution
from steadfit.solvers.absorbed import Panel
from steadfit.terms import Category

MIXTURES = 2
SLACK = 1e-6  # of the aliased column's deviation
EFFECTS_SLACK = 1e-4  # of random effects that add up to 0 in every training row
ROUNDING = 1e-12  # of the size of the terms that cancel


@dataclass(frozen=True, eq=False)
class Estimability:
    probes: Floats  # [1 x] probes stays below 1 in size for a row like the training rows

    def unknown(self, design: Design) -> Mask:
        """The rows whose prediction would depend on which of the collinear columns was left out."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((np.abs(design.fitted(self.probes)) > 1).any(axis=1))


def estimability(problem: Problem, solution: Solution) -> Estimability | None:
    """None if the data settles every coefficient."""
    moments, probes = problem.moments, []
    if aliased := aliased_columns(problem, solution):
        vectors = problem.null_space[:, np.searchsorted(problem.aliased, aliased)]
        size = np.append(1.0, np.hypot(moments.mean, moments.deviation)[:-1])
        tolerance = np.maximum(SLACK * moments.deviation[aliased] + ROUNDING * (size @ abs(vectors)), 1e-100)
        random = np.random.default_rng(0)
        shape = len(aliased), MIXTURES
        mixtures = random.uniform(1, 2, shape) * random.choice([-1, 1], shape)
        probes.append(vectors @ (mixtures / tolerance[:, None]))
    if isinstance(problem, Panel) and problem.equations.rank <= sum(problem.widths) - len(problem.widths):
        effects = problem.equations.null_vectors(MIXTURES)
        probes.append(problem.as_beta(np.zeros((problem.n_listed, MIXTURES)), effects) / EFFECTS_SLACK)
    return Estimability(np.hstack(probes)) if probes else None


def unsettled(problem: Problem, solution: Solution, restatement: tuple[Ints, Floats] | None) -> Mask:
    """The coefficients, the intercept first, that would change if another column were the aliased one.

    A copy of one column, or the last of a full set of 0/1 columns, says nothing new, and does not count.
    """
    is_unsettled = np.zeros(len(solution.beta), dtype=bool)
    is_unsettled[0] = isinstance(problem, Panel)
    if not (aliased := aliased_columns(problem, solution)):
        return is_unsettled
    moments, null = problem.moments, problem.null_space[:, np.searchsorted(problem.aliased, aliased)]
    size = np.append(1.0, problem.spread[:-1])
    for k in np.flatnonzero(moments.deviation[aliased] > 0):
        vector = null[:, k] if isinstance(null, np.ndarray) else null[:, [k]].toarray()[:, 0]
        if restatement:
            vector[restatement[0]] = restatement[1] @ vector[restatement[0]]
        terms = np.abs(vector) * size
        has_part = terms > SLACK * terms[1:].max()
        at = np.flatnonzero(has_part[1:])
        is_full_set = are_indicators(problem)[at].all() and np.allclose(vector[1 + at], -vector[0])
        if len(at) > 2 and not is_full_set:
            is_unsettled |= has_part
    return is_unsettled


def precedence(problem: Problem, encoding: Encoding) -> Ints:
    """The listed columns in the order in which they are kept: so it is a number that a category explains,
    and not one of the levels, that is aliased. Larger categories come first, and curves last."""
    rank = np.where(are_indicators(problem)[: len(encoding.names)], 0, 1)
    for term, span in zip(encoding.columns, encoding.spans if encoding.columns else (), strict=True):
        if term.penalties or isinstance(term, Category):
            rank[span] = 2 if term.penalties else -term.width
    return rank.argsort(kind="stable")
