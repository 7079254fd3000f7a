"""A problem in orthonormal coordinates. There are three views of the same coefficients:

    theta   on orthonormal columns, where the mean of z z' is the identity: solvers think here
    beta    = basis theta, on the blocks of `whitened.rows`: passes compute here
    user    = whitened.to_user(theta), on the user's columns

For most dense data the blocks are the user's own, uncopied. They are shifted when a column sits far from
zero, and rotated when columns are nearly collinear, so that no pass loses digits. Other data is grouped:
its blocks have a `Grouped` design, and its basis and Gram matrices are `Bordered`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy.linalg import solve_triangular

from steadfit.core.arrays import EPS, Floats
from steadfit.core.caching import once
from steadfit.rows import Block, Dense, Rows
from steadfit.rows.design import Bordered, restated
from steadfit.solvers.problem.factor import Factor
from steadfit.solvers.problem.grouped_factor import GroupedFactor
from steadfit.solvers.problem.moments import Moments
from steadfit.solvers.problem.quadratic import Quadratic

FAR = 100.0  # a mean this many deviations from zero is subtracted from every block
SKEWED = 1e4  # blocks are rotated beyond this condition number


@dataclass(frozen=True)
class Whitened:
    rows: Rows
    n: int
    weight: float
    basis: Floats  # from theta to beta; for grouped rows, a `Bordered` matrix that stands in for the array
    least_squares: Floats  # theta of the MSE fit
    variance: float  # its mean squared residual
    magnitude: Floats  # the root mean square of the column that each entry of beta multiplies
    constant: Floats  # theta of the function 1; all zero without an intercept
    shift: Floats | None = None  # subtracted from [X y]
    rotation: Floats | None = None  # then applied to [1 X]
    grouped: GroupedFactor | None = None
    quadratic: Quadratic | None = None  # the penalty, on the user's coefficients
    curvature: float = 1.0  # the mean of z z' is the identity less `penalty` / `curvature`
    start: Floats | None = None  # theta of an earlier solution

    @property
    def rank(self) -> int:
        return len(self.least_squares)

    @property
    def has_intercept(self) -> bool:
        return bool(self.constant.any())

    def identity(self) -> Any:
        """The Hessian of MSE, in the shape that other Hessians have."""
        if self.grouped:
            return Bordered.from_diagonal(np.ones(self.rank), self.grouped.grouping.n_groups)
        return np.eye(self.rank)

    @once
    def penalty(self) -> Any:
        """The penalty is theta' this theta / 2. It has the shape of a Hessian, and is 0 if there is none."""
        if self.quadratic is None:
            return 0.0 * self.identity()
        if self.grouped:
            return restated(cast(Bordered, self.grouped.penalty) * self.curvature, self.basis)
        root = self.quadratic.root_times(self._user_basis[1:])
        return root.T @ root

    @once
    def freedom(self) -> float:
        """The effective degrees of freedom of the fit, the intercept's too: the trace of the hat matrix."""
        if self.quadratic is None:
            return self.rank
        if not self.grouped:
            return self.rank - float(self.quadratic.squares(self._user_basis[1:]).sum()) / self.curvature
        levels, rest = self.grouped.basis.after(self.grouped.restore[1:])
        held = self.quadratic.squares(rest).sum() + self.quadratic.diagonal @ (levels * levels).sum(axis=1)
        return self.rank - float(held) / self.curvature

    def penalty_at(self, theta: Floats) -> tuple[float, Floats]:
        """The penalty's value and gradient, which do not need that matrix."""
        if self.quadratic is None:
            return 0.0, 0 * theta
        if self.rotation is not None:  # the user's coefficients would lose digits
            return float(theta @ self.penalty @ theta) / 2, self.penalty @ theta
        coef = self.to_user(theta)[1:]
        gradient = np.append(0.0, self.quadratic.times(coef))
        gradient = self.grouped.restore.T @ gradient if self.grouped else gradient
        return self.quadratic.value(coef), gradient @ self._user_basis

    def with_penalty_times(self, factor: float) -> "Whitened":
        """For a loss in other units: Huber's with a small delta is MAE times delta."""
        if self.quadratic is None:
            return self
        return replace(self, quadratic=self.quadratic * factor, curvature=self.curvature * factor)

    @property
    def _user_basis(self) -> Floats:
        return self.basis if self.rotation is None else self.rotation

    def theta_of(self, beta: Floats) -> Floats:
        """It undoes `to_user`."""
        if self.grouped:
            return self.grouped.theta_of(beta)
        if self.shift is not None:
            beta = np.append(beta[0] - self.shift[-1] + self.shift[:-1] @ beta[1:], beta[1:])
        used = self._user_basis.any(axis=1)
        return np.asarray(solve_triangular(self._user_basis[used], beta[used])) if self.rank else beta[used]

    def mean(self, pull: Floats) -> Floats:
        """A pull summed over `rows`, as a mean in the coordinates theta."""
        return pull @ self.basis / self.weight

    def hessian(self, gram: Any) -> Any:
        """The same for a Gram matrix."""
        return restated(gram / self.weight, self.basis)

    def rounding(self, theta: Floats) -> float:
        """The size of the rounding error in a residual. No tolerance can be finer."""
        return float(self._rounding_of_each @ np.abs(theta))

    @once
    def _rounding_of_each(self) -> Floats:
        return 4 * EPS * self.magnitude @ abs(self.basis)

    def to_user(self, theta: Floats) -> Floats:
        beta = self.basis @ theta
        if self.grouped:
            beta = self.grouped.restore @ beta
            beta[0] += 0.0 if self.shift is None else self.shift[-1]
        else:
            beta = beta if self.rotation is None else self.rotation @ beta[1:]
            if self.shift is not None:
                beta[0] += self.shift[-1] - self.shift[:-1] @ beta[1:]
        return beta + 0.0  # no negative zeros


def whiten_dense(
    rows: Rows, moments: Moments, factor: Factor, intercept: bool, is_penalised: bool
) -> Whitened:
    rotate = factor.condition > SKEWED
    far = np.abs(moments.mean) > FAR * moments.deviation
    far[:-1] |= rotate
    moved = intercept and (far[-1] or far[factor.kept].any())
    shift = np.where(far, moments.mean, 0.0) if moved else None
    mean = moments.mean if shift is None else (moments.origin - shift) + moments.offset

    basis = factor.basis(mean[:-1], intercept)
    theta, constant = factor.projection, np.zeros(basis.shape[1])
    if intercept:
        constant[0] = 1.0
        theta = np.concatenate([mean[-1:], theta])

    rotation = None
    magnitude = np.concatenate([[1.0], np.hypot(mean, moments.deviation)[:-1]])
    if is_penalised:  # a stiff penalty's gradient rounds as a long column would
        magnitude[1 + factor.kept] = np.hypot(mean[factor.kept], np.linalg.norm(factor.R, axis=0))
    if shift is not None:
        rows = rows.map(partial(shifted, shift))
    if rotate:
        rotation, basis = basis, np.eye(len(theta) + 1, len(theta), -1)
        rows = rows.map(partial(rotated, rotation), len(theta))
        magnitude = np.ones(len(basis))
    n, weight = moments.n, moments.weight
    return Whitened(rows, n, weight, basis, theta, factor.variance, magnitude, constant, shift, rotation)


def whiten_grouped(rows: Rows, factor: GroupedFactor) -> Whitened:
    moments, grouping = factor.moments, factor.grouping
    constant = np.zeros(len(factor.projection))
    if grouping.has_ones:
        ones = np.arange(len(factor.gram)) == grouping.n_groups + grouping.n_rest - 1
        constant[:] = factor.basis.T @ (factor.gram @ ones.astype(np.float64))
    elif grouping.intercept:
        constant[: grouping.n_groups] = 1 / factor.basis.levels
    return Whitened(
        rows.map(grouping.on_block),
        moments.n,
        moments.weight,
        cast(Floats, factor.basis),
        factor.projection,
        factor.variance,
        np.sqrt(factor.gram.diagonal()),
        constant,
        shift=np.array([grouping.target_shift]) if grouping.target_shift else None,
        grouped=factor,
    )


def shifted(shift: Floats, block: Block) -> Block:
    design = Dense(block.X - shift[:-1]) if shift[:-1].any() else block.design
    return block._replace(design=design, y=block.y - shift[-1])


def rotated(rotation: Floats, block: Block) -> Block:
    return block._replace(design=Dense(block.project(rotation)))
