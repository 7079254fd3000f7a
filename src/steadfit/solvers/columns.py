"""The means and deviations of the columns. They need no factor, so X may be as wide as it likes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, weighted_median
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.rows import ArrayRows, Block, Dense, Design, Rows
from steadfit.rows.design import Stacked
from steadfit.rows.design.stacked import dense_part, placed_parts
from steadfit.solvers.problem import Problem
from steadfit.solvers.problem.grouping import FAR
from steadfit.solvers.problem.moments import DRIFT, LARGEST
from steadfit.solvers.quantile.proof import MAX_CELLS

NARROW = 300  # columns, whose Gram matrix is always cheap
MAX_GRAM = 2000  # columns
FEW_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Columns:
    """Solvers work on `rows`, where the columns and the target that lie far from zero are moved there."""

    problem: Problem
    example: Block  # one row
    n: int
    weight: float
    mean: Floats  # of each column of [X y]
    deviation: Floats
    covariance: Floats  # of each column of X with y

    @classmethod
    def of(cls, problem: Problem, narrow: int = NARROW) -> "Columns":
        """Of up to `narrow` dense columns, they are read off the Problem's own first pass."""
        example = problem.rows.sample(1)
        if is_narrow(example.design, narrow):
            own = problem.dense_moments
            covariance = own.scatter[-1, :-1] / own.weight
            return cls(problem, example, own.n, own.weight, own.mean, own.deviation, covariance)
        numbers, where = dense_part(example.design)
        origin = np.zeros(example.design.n_columns + 1)
        origin[where], origin[-1] = numbers.dense()[0], example.y[0]
        example.check_finite()
        n, weight, sums = problem.rows.reduce(partial(_sums, origin))
        offset, squares, products = sums / weight
        deviation, covariance = np.sqrt(np.maximum(squares - offset**2, 0)), products - offset * offset[-1]
        return cls(problem, example, n, weight, origin + offset, deviation, covariance[:-1])

    @once
    def count(self) -> int:
        """The observations that the rows stand for."""
        is_counted = "count" in self.example.extras
        return self.problem.rows.reduce(lambda block: block.n_observations) if is_counted else self.n

    def agrees_with(self, other: "Columns") -> bool:
        """Whether both may be of the same rows."""
        slack = DRIFT * np.hypot(self.mean, self.deviation)
        moved = np.abs(other.mean - self.mean) + np.abs(other.deviation - self.deviation)
        return other.n == self.n and bool((moved <= slack).all())

    @property
    def cells(self) -> int:
        return self.n * (self.example.design.n_stored + 1)

    @property
    def suit_gram(self) -> bool:
        """Whether the products of all pairs of columns are a short summary of the rows."""
        p = self.example.design.n_columns
        return p <= NARROW or (p <= MAX_GRAM and p * p <= self.cells)

    @once
    def shift(self) -> Floats:
        movable = np.append(dense_part(self.example.design)[1], -1)
        shift = np.zeros(len(self.mean))
        shift[movable] = (self.mean * (np.abs(self.mean) > FAR * self.deviation))[movable]
        return shift * bool(self.problem.intercept)

    @once
    def sizes(self) -> Floats:
        """The root mean square of what each coefficient multiplies; 0 for an intercept that is not fitted."""
        sizes = np.hypot(self.mean - self.shift, self.deviation)[:-1]
        return np.append(float(self.problem.intercept), np.where(sizes > 0, sizes, 1.0))

    @once
    def rows(self) -> Rows:
        """Passes are many, so few rows are held in memory; and wide ones too, if they fit."""
        rows = self.problem.rows
        moved = rows.map(partial(_moved, self.shift)) if self.shift.any() else rows
        is_held = self.cells <= (FEW_CELLS if self.suit_gram else MAX_CELLS)
        if not is_held or (isinstance(moved, ArrayRows) and isinstance(moved.design, Dense)):
            return moved
        return ArrayRows.of(for_many_passes(moved.collect()))

    def flat_fit(self, block: Block) -> Floats:
        """The fit that predicts the median target of some of `rows`, or 0 without an intercept."""
        return np.append(self.sizes[0] * weighted_median(block.y), np.zeros(len(self.sizes) - 1))

    def to_user(self, beta: Floats) -> Floats:
        """Of one point, or of each row."""
        beta = beta + 0.0  # no negative zeros
        beta[..., 0] += self.shift[-1] - beta[..., 1:] @ self.shift[:-1]
        return beta

    def from_user(self, beta: Floats) -> Floats:
        return np.append(beta[0] - self.shift[-1] + self.shift[:-1] @ beta[1:], beta[1:])


def is_narrow(design: Design, narrow: int = NARROW) -> bool:
    return isinstance(design, Dense) and design.n_columns <= narrow


def for_many_passes(block: Block) -> Block:
    """The same rows, stored for speed."""
    design, p = block.design, block.design.n_columns
    if isinstance(design, Dense) and p > block.n:  # few columns are read at a time
        return block._replace(design=Dense(np.asfortranarray(block.X)))
    if isinstance(design, Dense) or (p <= 6 * design.n_stored and block.n * p <= 5 * FEW_CELLS):
        return block._replace(design=Dense(np.ascontiguousarray(block.X)))
    return block


def row_products(design: Design, scales: Floats) -> Floats:
    """X X', with each column multiplied by its scale."""
    if isinstance(design, Dense):
        return np.asarray((X := design.dense() * scales) @ X.T)
    cells = design.sparse().multiply(scales).tocsr()
    return np.asarray((cells @ cells.T).toarray())


def _moved(shift: Floats, block: Block) -> Block:
    def moved(part: Design, by: Floats) -> Design:
        return Dense(part.dense() - by) if by.any() else part

    design = block.design
    if isinstance(design, Stacked):
        parts = [moved(part, shift[at]) for part, at in zip(design.parts, design.columns, strict=True)]
        return block._replace(design=Stacked(parts, design.columns), y=block.y - shift[-1])
    return block._replace(design=moved(design, shift[:-1]), y=block.y - shift[-1])


def _sums(origin: Floats, block: Block) -> tuple[int, float, Floats]:
    """Of each column of [X y] about `origin`, of its squares and of its products with y."""
    sums = np.zeros((3, len(origin)))
    with np.errstate(all="ignore"):
        moved = _moved(origin, block)
        for part, at in [*placed_parts(moved.design), (Dense(moved.y[:, None]), np.array([-1]))]:
            sums[:, at] = part.column_sums(block.w, moved.y)
    if not (is_sound := sums[1] < LARGEST**2 * block.weight).all():
        block.check_finite()
        name = f"Column {is_sound.argmin()} of X" if is_sound[-1] else "The target"
        raise DataError(f"{name} is beyond the limit of {LARGEST:g}. Change its units.")
    return block.n, block.weight, sums
