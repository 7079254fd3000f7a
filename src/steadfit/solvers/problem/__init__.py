"""A regression problem, and well-conditioned coordinates for it.

`Problem.whitened` has three views of the same coefficients:

    theta   on orthonormal columns, where the mean of z z' is the identity: solvers think here
    beta    = basis theta, on the blocks of `whitened.rows`: passes compute here
    user    = whitened.to_user(beta), on the user's columns

For most data the blocks are the user's own, uncopied. They are shifted when a column sits far from
zero, and rotated when columns are nearly collinear, so that no pass loses digits.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.losses import Loss
from steadfit.rows import Block, Dense, Rows
from steadfit.solvers.problem.factor import Factor, factorise
from steadfit.solvers.problem.moments import Moments, measure

MAX_COLUMNS = 10_000
FAR = 100.0  # a mean this many deviations from zero is subtracted from every block
SKEWED = 1e4  # blocks are rotated beyond this condition number


@dataclass(frozen=True)
class Whitened:
    rows: Rows
    n: int
    weight: float
    basis: Floats  # (columns of `rows` + 1) x rank
    least_squares: Floats  # theta of the MSE fit
    variance: float  # its mean squared residual
    magnitude: Floats  # the root mean square of each column of [1 X]
    shift: Floats | None = None  # subtracted from [X y]
    rotation: Floats | None = None  # then applied to [1 X]

    @property
    def rank(self) -> int:
        return len(self.least_squares)

    @property
    def has_intercept(self) -> bool:
        """If so, it is the first coordinate of theta."""
        first = self.basis if self.rotation is None else self.rotation
        return bool(first[0, :1].any())

    def rounding(self, theta: Floats) -> float:
        """The size of the rounding error in a residual. No tolerance can be finer."""
        return 4 * EPS * float(self.magnitude @ np.abs(self.basis) @ np.abs(theta))

    def to_user(self, beta: Floats) -> Floats:
        beta = beta.copy() if self.rotation is None else self.rotation @ beta[1:]
        if self.shift is not None:
            beta[0] += self.shift[-1] - self.shift[:-1] @ beta[1:]
        return beta + 0.0  # no negative zeros


class Problem:
    """Rows and whether to fit an intercept. What is learnt about them is kept for every later solve."""

    def __init__(self, rows: Rows, intercept: bool = True) -> None:
        if rows.n_columns > MAX_COLUMNS:
            raise DataError(f"X has {rows.n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
        self.rows, self.intercept = rows, intercept

    @once
    def moments(self) -> Moments:
        return self.rows.reduce(measure)

    @once
    def factor(self) -> Factor:
        return factorise(self.rows, self.moments, self.intercept)

    @property
    def aliased(self) -> list[int]:
        """The columns that earlier ones already explain. Their coefficients are 0."""
        kept = set(self.factor.kept.tolist())
        return [j for j in range(self.rows.n_columns) if j not in kept]

    @once
    def whitened(self) -> Whitened:
        moments, factor, first = self.moments, self.factor, int(self.intercept)
        rotate = factor.condition > SKEWED
        far = np.abs(moments.mean) > FAR * moments.deviation
        far[:-1] |= rotate
        moved = self.intercept and (far[-1] or far[factor.kept].any())
        shift = np.where(far, moments.mean, 0.0) if moved else None
        mean = moments.mean if shift is None else (moments.origin - shift) + moments.offset

        basis = np.zeros((self.rows.n_columns + 1, first + len(factor.kept)))
        basis[1 + factor.kept, first:] = factor.inverse
        theta = factor.projection
        if self.intercept:
            basis[0] = -mean[:-1] @ basis[1:]
            basis[0, 0] = 1.0
            theta = np.concatenate([mean[-1:], theta])

        rows, rotation = self.rows, None
        magnitude = np.concatenate([[1.0], np.hypot(mean, moments.deviation)[:-1]])
        if shift is not None:
            rows = rows.map(partial(_shifted, shift))
        if rotate:
            rotation, basis = basis, np.eye(len(theta) + 1, len(theta), -1)
            rows = rows.map(partial(_rotated, rotation), len(theta))
            magnitude = np.ones(len(basis))
        return Whitened(
            rows, moments.n, moments.weight, basis, theta, factor.variance, magnitude, shift, rotation
        )

    def objective(self, loss: Loss, beta: Floats) -> float:
        """The weighted mean loss at coefficients in the user's units."""
        total = self.rows.reduce(lambda block: block.total(loss.value(block.residual(beta))))
        return total / self.moments.weight


def _shifted(shift: Floats, block: Block) -> Block:
    X = block.X - shift[:-1] if shift[:-1].any() else block.X
    return block._replace(design=Dense(X), y=block.y - shift[-1])


def _rotated(rotation: Floats, block: Block) -> Block:
    return block._replace(design=Dense(block.project(rotation)))
