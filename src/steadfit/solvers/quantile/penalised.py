"""Quantile regression with a quadratic penalty, for dense and grouped rows alike.

On many rows, Newton steps on a smoothed loss first find the band of rows that lie near the optimum.
"""

from functools import partial
from math import sqrt

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.solvers.damping import damped_hessian
from steadfit.solvers.linalg import norm
from steadfit.solvers.newton import Probe, minimise
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.design_program import solve_all, solve_near
from steadfit.solvers.quantile.grouped import smoothed_sums
from steadfit.solvers.quantile.proof import QuantileSearch, Trial

SAMPLE = 20_000  # rows, from which a window's width is taken
MARGIN = 2.0  # the band over the window


def search_penalised(search: QuantileSearch) -> Trial:
    whitened, theta, tau = search.whitened, search.start, search.tau
    wanted = max(2 * sqrt(whitened.rank / whitened.n), 1000 / whitened.n)  # the share of rows in the window
    if wanted >= 0.2 and search.can_hold(1.0):
        return solve_all(search, theta)
    sample, share = whitened.rows.sample(SAMPLE), max(min(tau, 1 - tau), wanted)
    while True:
        sizes = np.abs(sample.residual(whitened.basis @ theta))
        width = max(float(np.quantile(sizes, min(share, 0.5))), 1e-6 * search.spread, 1e-100)
        theta = minimise(whitened, partial(_probe, whitened, tau, width), theta)[0].theta
        if share <= wanted:
            break
        share = max(share / 5, wanted)
    return solve_near(search, theta, lambda _, r: np.abs(r) <= MARGIN * width)


def _probe(whitened: Whitened, tau: float, width: float, theta: Floats) -> Probe:
    """Of the loss with its corner spread over ± width. A gradient that a few rows balance counts as 0."""
    sums = partial(smoothed_sums, whitened.basis @ theta, tau, lambda _: width)
    pull, gram, by_level, _ = whitened.rows.reduce(sums)
    hessian, square = damped_hessian(whitened, theta, gram, by_level), tau * (1 - tau)
    here = Probe(theta, 0.0, whitened.mean(pull), hessian, square, 10 * width * square**0.5)
    here = here.penalised(whitened)
    is_near = norm(here.descent) <= 0.3 * sqrt(square) * (whitened.rank / whitened.n) ** 0.75
    return here._replace(value=0.0, descent=here.descent * (not is_near))
