"""Damped Newton steps for smooth losses, started from the fit to a sample."""

from collections.abc import Callable
from dataclasses import replace
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.progress import track
from steadfit.losses import Loss
from steadfit.rows import ArrayRows, Block
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.damping import damped_hessian, level_sums
from steadfit.solvers.linalg import damped_solver, line_search, norm
from steadfit.solvers.problem import Whitened

TOLERANCE = 1e-9  # on the gradient, relative to the size of the slopes that it sums
MAX_STEPS = 300


class Probe(NamedTuple):
    """Weighted means over the rows at one point, in orthonormal coordinates."""

    theta: Floats
    value: float
    descent: Floats  # minus the gradient
    hessian: Floats
    slope_squared: float
    slope_residual: float

    def penalised(self, whitened: Whitened) -> "Probe":
        """From the probe of the loss alone."""
        if whitened.quadratic is None:
            return self
        value, gradient = whitened.penalty_at(self.theta)
        hessian = self.hessian + whitened.penalty
        return self._replace(value=self.value + value, descent=self.descent - gradient, hessian=hessian)

    def solver(self) -> Callable[[Floats], Floats]:
        """The inverse Hessian, damped in proportion to the gradient so that flat directions stay finite."""
        if not self.slope_residual:
            return damped_solver(self.hessian)
        ridge = 0.05 * norm(self.descent) * sqrt(self.slope_squared) / abs(self.slope_residual)
        return damped_solver(self.hessian, ridge)

    @property
    def steepest(self) -> float:
        return float(self.hessian.diagonal().max(initial=0.0))

    def step_for(self, descent: Floats, ridge: float = 1e-5) -> Floats:
        """Near the optimum. The ridge keeps rounding from moving the answer along a flat direction."""
        largest = self.steepest
        return damped_solver(self.hessian, ridge * largest)(descent) if largest > 0 else 0 * descent

    def is_optimal(self, whitened: Whitened, tolerance: float = TOLERANCE) -> bool:
        blur = whitened.rounding(self.theta) * self.steepest
        return norm(self.descent) <= tolerance * sqrt(self.slope_squared) + blur < np.inf


def probe(whitened: Whitened, loss: Loss, theta: Floats) -> Probe:
    """One pass. Negative curvature counts as none, so that every step goes downhill."""
    beta = whitened.basis @ theta

    def sums(block: Block) -> tuple[Any, ...]:
        with np.errstate(all="ignore"):
            r = block.residual(beta)
            slope = loss.slope(r)
            totals = [block.total(loss.value(r)), block.total(slope * slope), block.total(slope * r)]
            curvature = np.maximum(loss.curvature(r), 0.0)
            by_level = level_sums(block, r, slope, curvature)
            return np.array(totals), block.pull(slope), block.gram(curvature), by_level

    totals, pull, gram, by_level = whitened.rows.reduce(sums)
    with np.errstate(all="ignore"):
        value, squared, product = totals / whitened.weight
        hessian = damped_hessian(whitened, theta, gram, by_level)
        return Probe(theta, value, whitened.mean(pull), hessian, squared, product).penalised(whitened)


def minimise(whitened: Whitened, look: Callable[[Floats], Probe], theta: Floats) -> tuple[Probe, bool]:
    """Descend from `theta`; `look` probes a point. Returns the last probe and whether it is optimal."""
    here = look(theta)
    for _ in track(range(MAX_STEPS), "Newton steps"):
        if here.is_optimal(whitened):
            return here._replace(theta=here.theta + here.step_for(here.descent)), True  # free digits
        there = advance(look, here) if np.isfinite(here.hessian.diagonal()).all() else None
        if there is None or np.array_equal(there.theta, here.theta):
            break
        here = there
    return here, False


def advance(look: Callable[[Floats], Probe], here: Probe) -> Probe | None:
    """One step with its line search; None if it finds no way down."""
    step = here.solver()(here.descent)
    seen: dict[float, Probe] = {}

    def slope_at(t: float) -> float:
        there = seen[t] = look(here.theta + t * step)
        slope = -float(there.descent @ step) if np.isfinite(there.value + there.slope_squared) else np.inf
        # A higher value with a falling slope is another valley of a loss that is not convex.
        return np.inf if there.value > here.value + 1e-12 * abs(here.value) else slope

    initial = -float(here.descent @ step)
    return seen.get(line_search(slope_at, initial, 0.5)) if initial < 0 else None


def on_sample(whitened: Whitened) -> Whitened | None:
    """The same coordinates on a sample that gives a good start, or None if the data is small anyway."""
    size = min(max(whitened.n // 64, 40 * whitened.rank, 2000), 100_000)
    if whitened.n < 8 * size or whitened.grouped:  # a sample knows little of small levels
        return None
    block = whitened.rows.sample(size)
    return replace(whitened, rows=ArrayRows.of(block), n=block.n, weight=block.weight)


def verdict(whitened: Whitened, last: Probe, loss: Loss, optimal: bool) -> Solution:
    message = "The gradient is zero to within rounding."
    if not optimal:
        message = f"Newton's method stopped with a gradient of {norm(last.descent):.2g}. Check the loss."
    status = Status.CONVERGED if optimal else Status.STALLED
    return Solution(whitened.to_user(last.theta), float(last.value), loss, status, message)
