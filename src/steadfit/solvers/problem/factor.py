"""The triangular factor of the design, and which columns add nothing to earlier ones.

Cholesky of the scatter matrix is free after the first pass but squares the condition number. When
that is too much, a second pass computes the factor by blockwise QR, which can tell a collinear
column from a nearly collinear one.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack, solve_triangular

from steadfit.core.arrays import EPS, Floats, Ints, Mask
from steadfit.rows import Block, Rows
from steadfit.solvers.problem.moments import Moments
from steadfit.solvers.problem.quadratic import Quadratic

CHOLESKY_LIMIT = 1e6  # on the condition number of the scaled columns
LONGEST_SUM = 200_000  # rows; longer sums are made block by block


@dataclass(frozen=True)
class Factor:
    """R with R'R the mean of x x' over the kept columns, centred if there is an intercept."""

    kept: Ints
    R: Floats
    inverse: Floats
    projection: Floats  # the target on the orthonormal columns X inverse
    variance: float  # the mean square of what is left of the target
    reach: Floats  # the length of each row of `inverse`
    condition: float  # the root of the worst variance inflation
    whole: Floats | None = None  # R of all the columns, if QR was needed

    @property
    def coef(self) -> Floats:
        """Least squares, on the kept columns."""
        return self.inverse @ self.projection

    def basis(self, mean: Floats, intercept: bool) -> Floats:
        """From orthonormal columns, the constant first, to [1 X] for columns whose mean is `mean`."""
        first = int(intercept)
        basis = np.zeros((len(mean) + 1, first + len(self.kept)))
        basis[1 + self.kept, first:] = self.inverse
        if intercept:
            basis[0] = -mean @ basis[1:]
            basis[0, 0] = 1.0
        return basis

    def condition_number(self, length: Floats) -> float:
        """Of the kept columns, each divided by its `length`."""
        return float(np.linalg.cond(self.R / length))


def factorise(
    rows: Rows,
    moments: Moments,
    intercept: bool,
    penalty: Quadratic | None = None,
    order: Ints | None = None,
    blur: Floats | float = 0.0,
) -> Factor:
    """Of collinear columns, the last in `order` is aliased. `blur` is a known error in each column."""
    mean, centred = moments.mean, moments.scatter / moments.weight
    gram = centred if intercept else centred + mean[:, None] * mean
    if penalty:
        gram[:-1, :-1] += penalty.matrix(np.arange(len(gram) - 1))
    length = (moments.deviation if intercept and not penalty else np.sqrt(gram.diagonal().clip(0)))[:-1]
    # What storing a value rounds away. A column that adds no more than this adds nothing.
    rounding = blur + 2 * EPS * (np.hypot(length, mean[:-1]) if intercept else length)
    kept: Ints = (length > rounding).nonzero()[0]
    # Where a column repeats a few values, the errors of a long sum do not cancel but add up.
    summing = EPS * min(moments.n, LONGEST_SUM)
    if len(kept) == 0:
        return Factor(kept, np.eye(0), np.eye(0), np.zeros(0), float(gram[-1, -1]), np.zeros(0), 1.0)

    block = gram[:-1, :-1] if len(kept) == len(length) else gram[np.ix_(kept, kept)]
    R, failed = lapack.dpotrf(block, clean=True)
    if not failed:
        inverse, reach, condition = _invert(R, length[kept])
        if condition < min(CHOLESKY_LIMIT, (30 * summing) ** -0.5) and rounding[kept] @ reach < 1:
            projection = gram[kept, -1] @ inverse
            variance = max(float(gram[-1, -1] - projection @ projection), 0.0)
            return Factor(kept, R, inverse, projection, variance, reach, condition)

    triangle = rows.reduce(partial(_block_triangle, mean if intercept else None, kept), _merge_triangles)
    triangle = triangle[int(intercept) :, int(intercept) :] / np.sqrt(moments.weight)
    if penalty:  # it is more rows, whose targets are 0
        added = penalty.root_times(np.eye(len(length))[:, kept])
        triangle = _merge_triangles(triangle, np.pad(added, ((0, 0), (0, 1))))
    noise = rounding + (4 * EPS * np.sqrt(len(kept) + 16) + summing / 4) * length
    whole = np.zeros((len(triangle), len(length)))
    whole[:, kept] = triangle[:, :-1]
    if order is None:
        triangle, kept = _drop_aliased(triangle, kept, noise)
    else:
        target, ordered = triangle[:, -1:], order[np.isin(order, kept)]
        kept = np.sort(_drop_aliased(_triangle(np.hstack([whole[:, ordered], target])), ordered, noise)[1])
        triangle = _triangle(np.hstack([whole[:, kept], target]))
    rank = len(kept)
    R, left = triangle[:rank, :rank], triangle[rank:, -1]
    inverse, reach, condition = _invert(R, length[kept])
    return Factor(kept, R, inverse, triangle[:rank, -1], float(left @ left), reach, condition, whole)


def null_space(factor: Factor, mean: Floats, aliased: list[int]) -> Floats:
    """Each aliased column less its regression on the kept ones, as coefficients with the intercept first.

    `mean` is that of the columns, or zero without an intercept.
    """
    vectors = np.zeros((len(mean) + 1, len(aliased)))
    vectors[1:][aliased, np.arange(len(aliased))] = 1.0
    if factor.whole is not None and len(factor.kept):  # otherwise only constant columns are aliased
        Q, R = np.linalg.qr(factor.whole[:, factor.kept])
        vectors[1:][factor.kept] = -solve_triangular(R, Q.T @ factor.whole[:, aliased])
    vectors[0] = -mean @ vectors[1:]
    return vectors


def _invert(R: Floats, length: Floats) -> tuple[Floats, Floats, float]:
    inverse = lapack.dtrtri(R)[0] if len(R) else R
    reach = np.sqrt(np.vecdot(inverse, inverse))
    return inverse, reach, max([*(reach * length).tolist(), 1.0])


def _block_triangle(mean: Floats | None, kept: Ints, block: Block) -> Floats:
    """R of [1 X y]. The ones take up the rounding of the mean."""
    first = int(mean is not None)
    columns = np.ones((block.n, first + len(kept) + 1), order="F")
    columns[:, first:-1], columns[:, -1] = block.X[:, kept], block.y
    if mean is not None:
        columns[:, 1:] -= np.append(mean[kept], mean[-1])
    if block.w is not None:
        columns *= np.sqrt(block.w)[:, None]
    return _triangle(columns)


def _merge_triangles(upper: Floats, lower: Floats) -> Floats:
    return _triangle(np.vstack([upper, lower]))


def _triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _drop_aliased(triangle: Floats, kept: Ints, noise: Floats) -> tuple[Floats, Ints]:
    """Delete, from left to right, each column that earlier ones explain to within their rounding.

    Column j of the inverse says how the orthonormal column j is made from the user's columns. If their
    noise, mixed in that way, is as large as that column itself, nothing else is left in it.
    """
    while True:
        size = min(len(kept), len(triangle))
        size = _leading(np.abs(triangle.diagonal()[:size]) > noise[kept[:size]])
        inverse = lapack.dtrtri(triangle[:size, :size])[0] if size else np.eye(0)
        with np.errstate(all="ignore"):
            j = _leading(noise[kept[:size]] @ np.abs(inverse) < 1)
        if j == min(len(kept), len(triangle)):
            return triangle, kept[:j]
        # With it go the later columns that have nothing left either, which saves a round for each.
        spent = j + np.flatnonzero(np.linalg.norm(triangle[j:, j:-1], axis=0) <= noise[kept[j:]])
        spent = np.union1d(spent, [j])
        triangle, kept = np.delete(triangle, spent, axis=1), np.delete(kept, spent)
        corner = _triangle(triangle[j:, j:])
        triangle = triangle[: j + len(corner)]
        triangle[j:, j:] = corner


def _leading(passed: Mask) -> int:
    return int(np.argmin(np.append(passed, False)))
