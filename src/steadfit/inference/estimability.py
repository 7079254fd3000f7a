"""Which new rows a fit with aliased columns can predict.

In the training rows each aliased column follows from the others: [1 X] v = 0 for a null vector v. Adding
any multiple of v to the coefficients fits as well, so the data settles a new row's prediction only if
[1 x] v = 0 too. A few random mixtures of the null vectors test all of them at once.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.inference.training import aliased_columns
from steadfit.rows import Design
from steadfit.solvers import Problem, Solution

MIXTURES = 2
SLACK = 1e-6  # of the aliased column's deviation
ROUNDING = 1e-12  # of the size of the terms that cancel


@dataclass(frozen=True, eq=False)
class Estimability:
    probes: Floats  # [1 x] probes stays below 1 in size for a row like the training rows

    def unknown(self, design: Design) -> Mask:
        """The rows whose prediction would depend on which of the collinear columns was left out."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray((np.abs(design.fitted(self.probes)) > 1).any(axis=1))


def estimability(problem: Problem, solution: Solution) -> Estimability | None:
    """None if no column is aliased."""
    if not (aliased := aliased_columns(problem, solution)):
        return None
    moments = problem.moments
    vectors = problem.null_space[:, np.searchsorted(problem.aliased, aliased)]
    size = np.append(1.0, np.hypot(moments.mean, moments.deviation)[:-1])
    tolerance = np.maximum(SLACK * moments.deviation[aliased] + ROUNDING * (size @ abs(vectors)), 1e-100)
    random = np.random.default_rng(0)
    shape = len(aliased), MIXTURES
    mixtures = random.uniform(1, 2, shape) * random.choice([-1, 1], shape)
    return Estimability(vectors @ (mixtures / tolerance[:, None]))
