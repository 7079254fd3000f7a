"""Orthonormal columns for grouped rows.

The groups are orthogonal already. Taking each group's mean out of the rest leaves a Schur complement,
and its Cholesky factor whitens the rest. That cannot tell a collinear column from a nearly collinear one,
so for each column with next to nothing left, a pass measures on the rows what really is. If that is only
rounding, the column is aliased. If not, the remainder takes its place as a new, well-scaled column.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from steadfit.core.arrays import EPS, Floats, Ints
from steadfit.core.caching import once
from steadfit.rows import Block, Rows
from steadfit.rows.design import Bordered
from steadfit.solvers.linalg import Solve, damped_solver
from steadfit.solvers.problem.aliases import embedding, find_aliases
from steadfit.solvers.problem.grouping import GroupedMoments, Grouping
from steadfit.solvers.problem.products import Products, grouped_pull, mean_products, user_coef, with_penalty
from steadfit.solvers.problem.quadratic import Quadratic

DOUBTFUL = 1e-8  # of a column's mean square; with less left, the Gram matrix does not say how much
WELL_CONDITIONED = 100.0  # up to this `condition`, the Gram matrix keeps enough digits as it is
PANEL = 64  # columns factorised one by one between matrix products
MEASURED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class GroupedFactor:
    moments: GroupedMoments
    grouping: Grouping  # with any derived columns
    gram: Bordered  # with any penalty
    basis: Bordered  # from orthonormal columns to the grouped ones
    projection: Floats  # the target on the orthonormal columns
    variance: float  # the mean square of what is left of the target
    kept: Ints  # the user's columns that are not aliased
    restore: Any  # sparse: from grouped coefficients to the user's, but for the target's shift
    null_space: Any
    penalty: Bordered | None  # its part of `gram`

    @once
    def condition(self) -> float:
        """The root of the worst variance inflation in the rest."""
        inflation = np.vecdot(self.basis.corner, self.basis.corner) * self.gram.corner.diagonal()
        return float(inflation.max(initial=1.0) ** 0.5)

    @property
    def coef(self) -> Floats:
        """Least squares, on the user's kept columns."""
        return np.asarray(self.restore @ (self.basis @ self.projection))[1 + self.kept]

    @once
    def reach(self) -> Floats:
        """How far each of `coef` moves when the fitted values move by one."""
        levels, rest = self.basis.after(self.restore[1 + self.kept])
        return np.asarray(np.sqrt((levels * levels).sum(axis=1) + np.vecdot(rest, rest)))

    @once
    def embedding(self) -> Any:
        return embedding(self.grouping)

    @once
    def R(self) -> Bordered:
        """From coefficients on the grouped columns to orthonormal ones: it undoes `basis`."""
        root, inverse = np.sqrt(self.gram.levels), self.basis.corner
        is_triangle = 0 < len(inverse) == inverse.shape[1]  # no column was left out
        corner = lapack.dtrtri(inverse)[0] if is_triangle else inverse.T @ self.gram.schur_complement()
        return Bordered(root, self.gram.border / root[:, None], None, corner)

    def theta_of(self, beta: Floats) -> Floats:
        """For coefficients in the user's units."""
        level = np.append(beta[0] - self.grouping.target_shift, beta[1:])
        return np.asarray(self.R @ (self.embedding @ level))

    def quick_solver(self, gram: Bordered, damping: float = 0.0) -> Solve:
        """Solves with basis' gram basis, without that slow product. `damping` is a share of its top entry."""
        basis = self.basis
        is_used = np.append(basis.levels > 0, basis.corner.any(axis=1))
        scale = is_used / np.sqrt(np.where(is_used, self.gram.diagonal(), 1.0))
        scaled, first = gram.scaled(scale), len(gram.levels)
        # R mixes the rest, and its rounding must not set off a long step where the loss is flat.
        ridge = np.where(is_used, damping * scaled.corner.diagonal().max(initial=0.0), 1.0)
        ridge[:first] = 0.0
        solve = damped_solver(scaled + Bordered.from_diagonal(ridge, first))
        return lambda right: self.R @ (scale * solve(scale * (right @ self.R)))

    def basis_of(self, columns: Ints) -> Bordered:
        """Orthonormal columns for the groups and just these of the user's columns."""
        chosen = np.flatnonzero(np.isin(self.grouping.rest_columns, columns))
        return _orthonormal_basis(self.gram, chosen)[0]

    def condition_number(self, length: Floats) -> float:
        """Of the kept columns, centred if there is an intercept, each divided by its `length`."""
        from scipy.sparse import csr_array, diags_array
        from scipy.sparse.linalg import LinearOperator, eigsh

        scaled, centre = diags_array(1 / length), self.moments.mean[self.kept] * self.grouping.intercept
        columns, ones = self.embedding[:, 1 + self.kept] @ scaled, self.embedding[:, [0]].toarray()[:, 0]
        rows = csr_array(diags_array(length) @ self.restore[1 + self.kept])

        def correlation(vector: Floats) -> Floats:
            products = self.gram @ (columns @ vector - ones * (centre / length @ vector))
            return np.asarray(columns.T @ products - centre / length * (ones @ products))

        def inverse(vector: Floats) -> Floats:
            return np.asarray(rows @ (self.basis @ (self.basis.T @ (rows.T @ vector))))

        def largest(times: Any) -> float:
            operator = LinearOperator((len(length),) * 2, times, dtype=np.float64)
            return float(eigsh(operator, 1, v0=np.cos(np.arange(len(length))), tol=1e-6)[0][0])

        return float(largest(correlation) * largest(inverse)) ** 0.5 if len(length) > 1 else 1.0


def factorise_grouped(
    rows: Rows,
    moments: GroupedMoments,
    products: Products,
    penalty: Quadratic | None,
    replaced: Ints | None,
    order: Ints | None,
) -> GroupedFactor:
    """The user's columns in `replaced` give way to their remainders in any case."""
    grouping, first = products.grouping, products.grouping.n_groups
    gram, added = with_penalty(products, penalty)
    # A value is stored with the rounding of its size before the shift.
    length = np.sqrt(gram.diagonal())
    stored = length + np.pad(np.abs(grouping.shift), (first, int(grouping.has_ones)))
    noise = EPS * (2 * stored + 4 * np.sqrt(len(gram.corner) + 16) * length)
    size = length * (length > noise)
    if penalty:
        size[:first] *= products.gram.levels + penalty.diagonal[grouping.level_columns] > 0
    is_empty = size[first:] == 0
    candidates, derived, null = np.flatnonzero(~is_empty), np.zeros((len(gram), 0)), np.zeros((len(gram), 0))
    set_aside = np.flatnonzero(np.isin(grouping.rest_columns, [] if replaced is None else replaced))
    while True:
        basis, kept = _orthonormal_basis(gram, np.setdiff1d(candidates, set_aside))
        if len(kept) == len(candidates):
            break
        doubtful = np.setdiff1d(candidates, kept)
        remainders, sizes = _remainders(rows, grouping, moments.weight, gram, basis, doubtful, penalty)
        own, mixed = remainders[: len(noise)], remainders[len(noise) :]
        is_real = sizes > noise @ np.abs(own) + noise @ np.abs(derived) @ np.abs(mixed)
        remainders = own + derived @ mixed
        null = np.hstack([null, remainders[:, ~is_real]])
        if not is_real.any():
            break
        derived = np.hstack([derived, remainders[:, is_real]])
        candidates = np.append(kept, len(gram.corner) + np.arange(np.count_nonzero(is_real)))
        grouping = replace(grouping, derived=derived)
        products = mean_products(rows, grouping, moments.weight)
        gram, added = with_penalty(products, penalty)

    projection = basis.T @ products.pull
    variance = max(products.target_square - float(projection @ projection), 0.0)
    aliases = find_aliases(grouping, null, size, order)
    return GroupedFactor(moments, grouping, gram, basis, projection, variance, *aliases, added)


def _orthonormal_basis(gram: Bordered, candidates: Ints) -> tuple[Bordered, Ints]:
    """For the groups and those candidates that clearly add to earlier ones; and which those are."""
    within, squares = gram.schur_complement(), gram.corner.diagonal()
    means, batch = gram.scaled_border(1 / gram.levels), 1
    while True:
        chosen = within if len(candidates) == len(within) else within[np.ix_(candidates, candidates)]
        triangle, kept = _cholesky(chosen, DOUBTFUL * squares[candidates])
        corner = lapack.dtrtri(triangle, overwrite_c=True)[0] if len(kept) else triangle
        if len(kept) < len(within):
            corner, inverse = np.zeros((len(within), len(kept))), corner
            corner[candidates[kept]] = inverse
        right = -means @ corner
        # A small column may seem to add something that is only the rounding of large ones.
        cancelled = gram.levels @ (right * right) + np.einsum("i,ij,ij->j", squares, corner, corner)
        if (cancelled < 1 / DOUBTFUL).all():
            return Bordered(1 / np.sqrt(gram.levels), right, None, corner), candidates[kept]
        # One such column can spoil all the later ones, so they go a few at a time.
        candidates, batch = np.delete(candidates, kept[~(cancelled < 1 / DOUBTFUL)][:batch]), 2 * batch


def _cholesky(matrix: Floats, floor: Floats) -> tuple[Floats, Ints]:
    """The upper factor of those columns, from left to right, whose squared pivots are above their `floor`."""
    size = len(matrix)
    triangle, failed = lapack.dpotrf(matrix.T, clean=True) if size else (matrix, False)
    if not failed and (triangle.diagonal() ** 2 > floor).all():
        return triangle, np.arange(size)
    triangle, is_kept = np.zeros((size, size)), np.zeros(size, dtype=bool)
    for start in range(0, size, PANEL):
        stop = min(start + PANEL, size)
        left = matrix[start:stop, start:] - triangle[:start, start:stop].T @ triangle[:start, start:]
        panel = triangle[start:stop, start:stop]
        for k in range(stop - start):
            row = left[k, k : stop - start] - panel[:k, k] @ panel[:k, k:]
            if row[0] > floor[start + k]:
                panel[k, k:], is_kept[start + k] = row / np.sqrt(row[0]), True
        at = np.flatnonzero(is_kept[start:stop])
        if len(at) and stop < size:
            pivots, beyond = panel[np.ix_(at, at)], left[at, stop - start :]
            triangle[start + at, stop:] = solve_triangular(pivots, beyond, "T")
    kept = np.flatnonzero(is_kept)
    return triangle[np.ix_(kept, kept)], kept


def _remainders(
    rows: Rows,
    grouping: Grouping,
    weight: float,
    gram: Bordered,
    basis: Bordered,
    columns: Ints,
    penalty: Quadratic | None,
) -> tuple[Floats, Floats]:
    """What the basis leaves of these columns of the rest: as mixtures of all columns, and in size."""
    mixtures = np.zeros((len(gram), len(columns)))
    mixtures[len(gram.levels) + columns, np.arange(len(columns))] = 1.0
    mixtures -= basis @ (basis.T @ (gram @ mixtures))
    sums = rows.map(grouping.on_block).reduce(partial(_measure_mixtures, mixtures))
    squares, pull = (total / weight for total in sums)
    if penalty:
        derived = np.zeros((len(gram), 0)) if grouping.derived is None else grouping.derived
        coef = user_coef(grouping, mixtures[: len(derived)] + derived @ mixtures[len(derived) :])
        pushed = grouped_pull(grouping, penalty.times(coef))
        squares, pull = squares + penalty.squares(coef), pull + np.vstack([pushed, derived.T @ pushed])
    missed = basis.T @ pull
    left = (1 - 1e-14) * squares - np.vecdot(missed.T, missed.T)
    return mixtures - basis @ missed, np.sqrt(np.maximum(left, 0.0))


def _measure_mixtures(mixtures: Floats, block: Block) -> tuple[Floats, Floats]:
    squares, pull = np.empty(mixtures.shape[1]), np.empty(mixtures.shape)
    step = 1 + MEASURED_CELLS // block.n
    for start in range(0, len(squares), step):
        some = slice(start, start + step)
        values = block.design.times(mixtures[:, some])
        weighted = values if block.w is None else values * block.w[:, None]
        squares[some], pull[:, some] = np.einsum("ij,ij->j", weighted, values), block.design.pull(weighted)
    return squares, pull
