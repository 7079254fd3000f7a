"""The default for a user's own loss: check it, then choose a method by what it turns out to be."""

from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import cast

from steadfit.core.arrays import Floats, typical_size
from steadfit.losses import Huber, Loss
from steadfit.losses.check import check_loss, has_corner
from steadfit.losses.huber import TUNING
from steadfit.losses.numerical import grain, rounded
from steadfit.solvers.anchor import GLIMPSE, find_anchor, typical_residuals
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.huber import HuberNewton
from steadfit.solvers.linalg import damped_solver, norm
from steadfit.solvers.newton import Probe, minimise, on_sample, probe, verdict
from steadfit.solvers.nonsmooth import minimise_by_smoothing
from steadfit.solvers.problem import Problem, Whitened


@dataclass(frozen=True)
class OwnLoss(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.smooth or loss.convex

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        whitened = problem.whitened
        anchor = find_anchor(whitened, loss)
        start = anchor.theta if whitened.start is None else whitened.start
        if not loss.convex:
            return _newton(whitened, loss, start)
        glimpse = anchor.ordinary(whitened.rows.sample(GLIMPSE))
        residuals = glimpse.residual(anchor.beta)
        if not has_corner(loss, residuals):
            solution = _newton(whitened, loss, start)
            if solution.status is Status.CONVERGED:
                return solution
        return minimise_by_smoothing(whitened, loss, anchor, glimpse)


def checked(problem: Problem, loss: Loss) -> Loss:
    """The loss, tried on residuals like the data's. An open scale is fixed at that of Huber's fit."""
    residuals = typical_residuals(problem.whitened)
    if loss.has_open_scale:
        delta = cast(Huber, HuberNewton().solve(problem, Huber()).loss).delta
        loss = loss.with_noise_scale(delta / TUNING if delta else typical_size(residuals) or 1.0)
    check_loss(loss, residuals)
    return loss


def _newton(whitened: Whitened, loss: Loss, theta: Floats) -> Solution:
    """For a loss that is not convex, the answer is the local minimum reached from `theta`."""
    followed, least_gain = rounded(loss), grain(loss.value)

    def look(rows: Whitened, theta: Floats) -> Probe:
        """A gradient is zero if following it would gain less than the formula's own rounding."""
        here = probe(rows, followed, theta)
        lost = least_gain and here.descent @ damped_solver(here.hessian)(here.descent) < least_gain
        return here._replace(descent=0 * theta) if lost else here

    if sample := on_sample(whitened):
        theta = minimise(sample, partial(look, sample), theta)[0].theta
    last, optimal = minimise(whitened, partial(look, whitened), theta)
    # Rounding that is wider than a convex loss's bend excuses any gradient. Smoothing widens the bend.
    excused = loss.convex and norm(last.descent) > 1e-3 * sqrt(last.slope_squared)
    return verdict(whitened, last, loss, optimal and not excused)
