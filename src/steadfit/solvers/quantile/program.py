"""Quantile regression as a linear program.

    primal   minimise the sum of rho(y - theta Z)
    dual     maximise d·y   where   Z d = 0   and   tau - 1 <= d <= tau

For any such d the gap, the sum of rho(r) - d·r, bounds how far theta is from optimal. Its terms are
never negative, so it does not cancel. rho is homogeneous, so a weight just multiplies its row.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.solvers.linalg import Solve, damped_solver, norm


def check_slopes(r: Floats, tau: float) -> Floats:
    """The slope of the check function; a row on the plane counts as above it."""
    slopes: Floats = np.subtract(tau, r < 0)
    return slopes


def lengths(columns: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", columns, columns)
    return np.sqrt(squares, out=squares)


class Optimum(NamedTuple):
    theta: Floats
    dual: Floats
    basis: Ints  # the rows that the plane passes through


@dataclass(eq=False)
class Program(ABC):
    """Z has one row for each coefficient and one column for each row of data."""

    y: Floats
    tau: float
    folded: bool  # whether the last row stands for many others
    # The Hessian of a quadratic penalty that is added to the sum, and its gradient where theta is 0.
    penalty: Any = field(default=None, kw_only=True)
    pushed: Floats | float = field(default=0.0, kw_only=True)
    aim: float = field(default=1e-13, kw_only=True)  # for the gap, relative to the objective

    @property
    @abstractmethod
    def rank(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> float:
        """The root of the sum of squares of Z."""

    @abstractmethod
    def fitted(self, theta: Floats) -> Floats:
        """theta Z."""

    @abstractmethod
    def pull(self, values: Floats) -> Floats:
        """Z values."""

    @abstractmethod
    def normal_solver(self, weights: Floats) -> Solve:
        """Solves with Z diag(weights) Z'."""

    @abstractmethod
    def with_folded(self, pull: Floats, value: float) -> "Program":
        """Append one row for others whose loss, while they keep their signs, is value - theta·pull."""

    def optimal_vertex(self, basis: Ints) -> Optimum | None:
        """The plane through the basis rows, if it can be found and is optimal."""
        return None

    @abstractmethod
    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        """The answer, from a point that is optimal to within rounding."""

    def penalty_gradient(self, theta: Floats) -> Floats | float:
        """Z d must equal this."""
        return 0.0 if self.penalty is None else self.penalty @ theta + self.pushed

    def residual(self, theta: Floats) -> Floats:
        return self.y - self.fitted(theta)

    def slopes(self, r: Floats) -> Floats:
        return check_slopes(r, self.tau)

    def objective(self, r: Floats) -> float:
        return float(np.dot(self.slopes(r), r))

    def gap(self, r: Floats, dual: Floats) -> float:
        """If `dual` is not feasible, d = 0 is, and its gap is the objective."""
        slopes = self.slopes(r)
        return float(min(np.dot(slopes - dual, r) if self.is_feasible(dual) else np.inf, np.dot(slopes, r)))

    def gap_at(self, theta: Floats, dual: Floats) -> float:
        return self.gap(self.residual(theta), dual)

    def is_feasible(self, dual: Floats, balance: Floats | float = 0.0) -> bool:
        return norm(self.pull(dual) - balance) <= 1e-9 * self.size * min(self.tau, 1 - self.tau)

    def has_escaped(self, r: Floats) -> bool:
        """Whether the fit has run so far from a band that the folded rows cannot have kept their signs."""
        return self.folded and bool(r[-1] < 0.3 * self.y[-1])


@dataclass(eq=False)
class DenseProgram(Program):
    """With Z written out, the answer can be taken to a vertex."""

    Z: Floats

    @property
    def rank(self) -> int:
        return len(self.Z)

    @property
    def size(self) -> float:
        return norm(self.Z.ravel())

    def fitted(self, theta: Floats) -> Floats:
        fitted: Floats = np.dot(theta, self.Z)
        return fitted

    def pull(self, values: Floats) -> Floats:
        pull: Floats = np.dot(self.Z, values)
        return pull

    def normal_solver(self, weights: Floats) -> Solve:
        scaled = self.Z * np.sqrt(weights)
        return damped_solver(np.dot(scaled, scaled.T))

    def with_folded(self, pull: Floats, value: float) -> "DenseProgram":
        Z = np.concatenate([self.Z, pull[:, None] / self.tau], axis=1)
        return DenseProgram(np.append(self.y, value / self.tau), self.tau, True, Z)

    def finish(self, theta: Floats, dual: Floats) -> Optimum:
        basis = self.slide_to_vertex(theta)
        if len(basis) == self.rank and (vertex := self.optimal_vertex(basis)):
            return vertex
        # More rows lie on the plane than it has coefficients, so the signs do not settle the dual.
        return Optimum(self.through(basis, theta), dual, basis)

    def band(self, keep: Mask, r: Floats) -> "DenseProgram":
        """The kept rows and a last one for the rest, as a program for the step from residuals `r`."""
        slopes = self.slopes(r)
        slopes[keep] = 0
        rows = keep.nonzero()[0]
        kept = DenseProgram(r[rows], self.tau, False, self.Z.take(rows, axis=1))
        return kept.with_folded(np.dot(self.Z, slopes), float(np.dot(slopes, r)))

    def through(self, basis: Ints, theta: Floats) -> Floats:
        """The plane through the basis rows; the nearest to `theta` if they leave it free."""
        rows = self.Z[:, basis].T
        if len(basis) < max(len(theta), 1):
            return theta + np.linalg.lstsq(rows, self.y[basis] - rows @ theta)[0]
        return np.asarray(lapack.dgesv(rows, self.y[basis])[2])

    def optimal_vertex(self, basis: Ints) -> Optimum | None:
        """The plane through the basis rows, if the dual that its signs imply is within bounds."""
        factor, pivots, theta, singular = lapack.dgesv(self.Z[:, basis].T, self.y[basis])
        if singular or not np.abs(theta).max() < 1e150:
            return None
        dual = self.slopes(self.residual(theta))
        dual[basis] = 0
        inner = lapack.dgetrs(factor, pivots, -np.dot(self.Z, dual), trans=1)[0]
        if not (self.tau - 1 - 1e-10 <= inner.min() and inner.max() <= self.tau + 1e-10):
            return None
        pivot_sizes = np.abs(factor.diagonal())
        if pivot_sizes.min() < 1e-9 * pivot_sizes.max():
            return None
        dual[basis] = inner.clip(self.tau - 1, self.tau)
        return Optimum(theta, dual, basis)

    def slide_to_vertex(self, theta: Floats) -> Ints:
        """The basis of a vertex no worse than `theta`: go downhill to the next row, and stay on it."""
        r = self.residual(theta)
        slopes = self.slopes(r)
        sizes = lengths(self.Z)
        descent, free = np.dot(self.Z, slopes), np.eye(len(theta))
        basis = []
        for _ in theta:
            direction = free @ descent
            if norm(direction) <= 1e-9 * norm(descent):  # level ground: any free direction will do
                direction = free[free.diagonal().argmax()]
                direction = direction if direction @ descent >= 0 else -direction
            direction = free @ direction
            direction /= norm(direction)
            rate = np.dot(direction, self.Z)
            moving = np.abs(rate) > 1e-9 * sizes
            ahead = (moving & (rate * slopes > 0)).nonzero()[0]
            ahead = ahead if len(ahead) else moving.nonzero()[0]
            if len(ahead):
                row = ahead[np.abs(r[ahead] / rate[ahead]).argmin()]
                r -= r[row] / rate[row] * rate
                basis.append(row)
                direction = free @ (free @ self.Z[:, row])
                direction /= norm(direction)
            free -= direction[:, None] * direction
        return np.array(basis, dtype=np.int64)
