"""Quantile regression as a linear program.

    primal   minimise the sum of rho(y - theta Z)
    dual     maximise d·y   where   Z d = 0   and   tau - 1 <= d <= tau

For any such d the gap, the sum of rho(r) - d·r, bounds how far theta is from optimal. Its terms are
never negative, so it does not cancel. rho is homogeneous, so a weight just multiplies its row.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.solvers.linalg import norm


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


class Program(NamedTuple):
    Z: Floats  # one row for each coefficient, one column for each row of data
    y: Floats
    tau: float
    folded: bool = False  # whether the last row stands for many others

    def residual(self, theta: Floats) -> Floats:
        fitted: Floats = np.dot(theta, self.Z)
        return self.y - fitted

    def slopes(self, r: Floats) -> Floats:
        return check_slopes(r, self.tau)

    def objective(self, r: Floats) -> float:
        return float(np.dot(self.slopes(r), r))

    def gap(self, r: Floats, dual: Floats) -> float:
        """If `dual` is not feasible, d = 0 is, and its gap is the objective."""
        slopes, scale = self.slopes(r), norm(self.Z.ravel()) * min(self.tau, 1 - self.tau)
        feasible = norm(np.dot(self.Z, dual)) <= 1e-9 * scale
        return float(min(np.dot(slopes - dual, r) if feasible else np.inf, np.dot(slopes, r)))

    def with_folded(self, pull: Floats, value: float) -> "Program":
        """Append one row for others whose loss, while they keep their signs, is value - theta·pull."""
        Z = np.concatenate([self.Z, pull[:, None] / self.tau], axis=1)
        return Program(Z, np.append(self.y, value / self.tau), self.tau, folded=True)

    def has_escaped(self, r: Floats) -> bool:
        """Whether the fit has run so far from a band that the folded rows cannot have kept their signs."""
        return self.folded and bool(r[-1] < 0.3 * self.y[-1])

    def band(self, keep: Mask, r: Floats) -> "Program":
        """The kept rows and a last one for the rest, as a program for the step from residuals `r`."""
        slopes = self.slopes(r)
        slopes[keep] = 0
        rows = keep.nonzero()[0]
        kept = Program(self.Z.take(rows, axis=1), r[rows], self.tau)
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
