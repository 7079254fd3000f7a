"""The loss as a function of a point: its height, its gradient, and how far it is from the bottom.

MSE is a bowl, whose shape the triangular factor gives without rows. Other losses take a pass a point.
Optimality is judged on orthonormal columns, so that neither units nor correlation can fake it.
"""

from functools import partial
from math import inf, sqrt
from typing import Any, NamedTuple, cast

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size, weighted_median
from steadfit.core.caching import once
from steadfit.losses import MAE, Huber, Loss
from steadfit.losses.check import has_corner, is_least_at_zero, typical_loss
from steadfit.losses.numerical import grain, rounded, sharpened
from steadfit.rows import Block
from steadfit.solvers.anchor import GLIMPSE, Anchor, find_anchor
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.defaults import default_solver
from steadfit.solvers.iterative.coordinates import Coordinates, decorrelated
from steadfit.solvers.iterative.product import chain, largest_eigenvalue
from steadfit.solvers.linalg import norm
from steadfit.solvers.own_loss import checked
from steadfit.solvers.problem import Problem

ROUNDING = 16 * EPS  # of a fitted value, relative to its size
CANCELLATION = 1e3  # beyond this loss of digits in the factor, a pass corrects the bottom of the bowl


class Point(NamedTuple):
    at: Floats
    loss: float
    height: float  # the loss less a constant, so that wild rows leave its digits: compare points by this
    gradient: Floats
    # For a smooth loss, the gradient as a share of the most that the rows' slopes could add up to.
    # For one with corners, the loss above its certified minimum, as a share of a typical loss.
    error: float
    l1: float = 0.0  # the part of the loss that an L1 penalty adds, which `gradient` leaves out


class Landscape:
    """The loss includes the Problem's quadratic penalty."""

    l1: Floats | None = None  # an L1 penalty on the user's coefficients: see lasso.py

    def __init__(
        self, problem: Problem, loss: Loss, coordinates: Coordinates, is_checked: bool = True
    ) -> None:
        """Unless `is_checked`, and for a loss that is not convex, no point passes for optimal."""
        self.is_checked = is_checked and loss.convex
        self.problem, self.whitened, self.coordinates = problem, problem.whitened, coordinates
        self.quadratic = loss.exact_form == "squared"  # whether the loss is a bowl
        self.reported_loss = self.loss = loss  # the loss that the fit reports, and the one that is minimised
        # An open scale, such as Huber's delta, is defined by its value at the solution.
        # Fixing that first gives every step and every cell of a grid the same loss.
        if loss.has_open_scale:
            self.reported_loss = self.loss = self.exact.loss if loss.exact_form else checked(problem, loss)
        if loss.exact_form == "huber" and self._is_rounding(cast(Huber, self.reported_loss).delta or 0.0):
            self.loss = MAE()  # the limit of Huber's minimum as delta shrinks to nothing
        self._target_shift = 0.0 if self.whitened.shift is None else self.whitened.shift[-1]
        self._offset = self._target_shift * self.whitened.constant

    @once
    def exact(self) -> Solution:
        return default_solver(self.loss).solve(self.problem, self.loss)

    @once
    def anchor(self) -> Anchor:
        return find_anchor(self.whitened, self.loss)

    @once
    def glimpse(self) -> Block:
        """A sample of the rows that are not wild."""
        return self.anchor.ordinary(self.whitened.rows.sample(GLIMPSE))

    @once
    def smooth(self) -> bool:
        if self.loss.exact_form:
            return self.loss.smooth
        return not has_corner(self.loss, self.glimpse.residual(self.anchor.beta))

    @once
    def differentiated(self) -> Loss:
        """The loss whose `slope` is followed."""
        return rounded(self.loss) if self.smooth else sharpened(self.loss)

    def beta(self, at: Floats) -> Floats:
        """The coefficients for the blocks of `whitened.rows`."""
        return self.whitened.basis @ (self.coordinates.stretch @ at - self._offset)

    def __call__(self, at: Floats) -> Point:
        stretch = self.coordinates.stretch
        fitted = stretch.dot(at)
        if self.quadratic:
            bottom, least, rounding = self.bowl
            away = fitted - bottom
            excess = float(away.dot(away))
            loss = least + excess / 2
            error = 0.0 if excess <= rounding * rounding else sqrt(excess / (2 * loss))
            return Point(at, loss, loss, stretch.T.dot(away), error if self.is_checked else inf)
        height, gradient, slope_size, residual_size = self._measure(fitted - self._offset)
        rounding = ROUNDING * norm(fitted) + self.whitened.rounding(fitted - self._offset)
        if not self.is_checked:
            error = inf
        elif not self.smooth:
            error = self._excess(height, rounding)
        elif residual_size <= rounding and self._least_at_zero and not self.problem.penalty:
            error = 0.0
        elif slope_size == 0:  # or its square has vanished
            error = inf if gradient.any() else 0.0
        else:
            error = norm(gradient) / slope_size
            if self._least_at_zero:  # less the part that is lost in the rounding of the rows or the formula
                lost = rounding + sqrt(self._grain * residual_size / slope_size)
                error = max(error - lost / residual_size, 0.0)
        return Point(at, self.anchor.base + height, height, stretch.T.dot(gradient), error)

    def thresholded(self, at: Floats, step: float) -> Floats:
        """Where a step of this size that ended `at` ends once an L1 penalty has had its say."""
        return at

    def subgradient(self, point: Point) -> Floats:
        """The gradient with an L1 penalty's part."""
        return point.gradient

    def with_exact_zeros(self, point: Point, tolerance: float) -> Point:
        """The answer, from a point that passes for optimal."""
        return point

    def ridge_gradient(self, at: Floats) -> Floats | float:
        """The gradient of the quadratic penalty alone."""
        if not self.problem.penalty:
            return 0.0
        stretch = self.coordinates.stretch
        return stretch.T.dot(self.whitened.penalty_at(stretch.dot(at) - self._offset)[1])

    @once
    def bowl(self) -> tuple[Floats, float, float]:
        """For MSE: the bottom on orthonormal columns, the loss there, and the bottom's rounding."""
        theta, least = self.whitened.least_squares, self.whitened.variance / 2
        condition = self.problem.factor.condition
        if condition**2 * float(theta @ theta) >= CANCELLATION * least:
            loss, gradient, _, _ = self._measure(theta)
            theta, least = theta - gradient, max(loss - float(gradient @ gradient) / 2, 0.0)
        bottom = theta + self._offset
        return bottom, least, ROUNDING * norm(bottom)

    @once
    def stable_step(self) -> float | None:
        """The largest plain step that settles at the minimum: 2 / the largest curvature there.

        None for a loss with corners, where no fixed step settles.
        """
        if self.quadratic:
            return 2 / float(self.coordinates.curvatures[0])
        if not self.smooth:
            return None
        bend = partial(_curvature, self.differentiated, self.whitened.basis @ self._exact_theta)
        hessian, stretch = self.whitened.hessian(self.whitened.rows.reduce(bend)), self.coordinates.stretch
        hessian = hessian + self.whitened.penalty if self.problem.penalty else hessian
        largest = largest_eigenvalue(chain(stretch.T, hessian, stretch), len(self.coordinates.free))
        return 2 / largest if largest > 0 else inf

    def flat_line(self) -> Floats:
        """The point that predicts the median target for every row, or 0 without an intercept."""
        beta = np.zeros(self.coordinates.n_coefficients)
        beta[0] = weighted_median(self.glimpse.y) + self._target_shift
        return self.coordinates.from_user(beta)

    def safe_step(self, at: Floats) -> float:
        """A step that would remove a typical residual along the steepest direction."""
        if self.quadratic:
            return 1 / float(self.coordinates.curvatures[0])
        r = self.glimpse.residual(self.beta(at))
        slope = np.abs(self.differentiated.slope(r))
        pulling = (slope > 0) & (r != 0)
        stiffness = float(np.median(slope[pulling] / np.abs(r[pulling]))) if pulling.any() else 1.0
        return 1 / (stiffness * float(self.coordinates.curvatures[0]))

    def _measure(self, theta: Floats) -> tuple[float, Floats, float, float]:
        """The height, its gradient on orthonormal columns, and the RMS of slopes and of residuals."""
        totals = partial(_totals, self.differentiated, self.anchor, self.whitened.basis @ theta)
        value, pull, slopes, residuals = self.whitened.rows.reduce(totals)
        weight = self.whitened.weight
        height, gradient = value / weight, -self.whitened.mean(pull)
        if self.problem.penalty:
            penalty, push = self.whitened.penalty_at(theta)
            height, gradient = height + penalty, gradient + push
        return height, gradient, sqrt(slopes / weight), sqrt(residuals / weight)

    def _excess(self, height: float, rounding: float) -> float:
        least, typical, steepness = self._minimum
        excess = height - least - steepness * rounding
        if excess <= 0:
            return 0.0
        return excess / typical if typical > 0 else inf

    @once
    def _minimum(self) -> tuple[float, float, float]:
        """The least height plus its rounding, a typical loss there, and a typical slope."""
        beta = self.whitened.basis @ self._exact_theta
        least, _, steepness, _ = self._measure(self._exact_theta)
        if self.exact.status is not Status.CONVERGED:
            return -inf, 0.0, 0.0
        steepness = max(steepness, float(np.abs(self.loss.slope(np.array([-EPS, EPS]))).max()))
        least += ROUNDING * abs(least) + self._grain
        typical = typical_loss(self.loss, self.glimpse.residual(beta), self.glimpse.w)
        return least, typical + self.whitened.penalty_at(self._exact_theta)[0], steepness

    @once
    def _exact_theta(self) -> Floats:
        return decorrelated(self.problem).from_user(self.exact.beta) - self._offset

    @once
    def _grain(self) -> float:
        return 0.0 if self.loss.exact_form else grain(self.loss.value)

    @once
    def _least_at_zero(self) -> bool:
        return is_least_at_zero(self.loss)

    def _is_rounding(self, size: float) -> bool:
        return size <= ROUNDING * (typical_size(self.problem.rows.sample(99).y) or 1e-120)


def _totals(loss: Loss, anchor: Anchor, beta: Floats, block: Block) -> tuple[float, Floats, float, float]:
    with np.errstate(all="ignore"):  # a diverging run overflows, and is reported as such
        r = block.residual(beta)
        slope = loss.slope(r)
        slopes, residuals = np.dot(block.weigh(slope), slope), np.dot(block.weigh(r), r)
        height = block.total(anchor.heights(loss, beta, block, r))
        return height, block.pull(slope), float(slopes), float(residuals)


def _curvature(loss: Loss, beta: Floats, block: Block) -> Any:
    return block.gram(np.maximum(loss.curvature(block.residual(beta)), 0.0))
