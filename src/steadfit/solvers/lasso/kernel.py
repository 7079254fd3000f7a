"""A ridge on more columns than rows is a ridge on as many columns as rows.

Its coefficients are a mixture of the rows, under any loss: the rest would cost and change no prediction.
So with X X' = L L' for the scaled columns, it is enough to fit the columns of L. Cholesky's method with
pivoting gives that, and the rows that are enough to mix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from steadfit.core.arrays import Floats
from steadfit.rows import ArrayRows, Dense, Design
from steadfit.solvers.columns import Columns, row_products
from steadfit.solvers.problem import Problem

MAX_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Kernel:
    problem: Problem  # on the new columns, which need no scaling
    columns: Columns  # the old ones
    pivots: Design  # those rows
    triangle: Floats  # and theirs in L
    scales: Floats

    @classmethod
    def of(cls, columns: Columns, scales: Floats) -> "Kernel":
        block = columns.rows.collect()
        products = row_products(block.design, 1 / scales)
        factor, order, rank, _ = lapack.dpstrf(products.T, lower=True, overwrite_a=True)
        factor, order = np.tril(factor[:, :rank]), order - 1
        rows = ArrayRows.of(block._replace(design=Dense(factor[order.argsort()])))
        problem = Problem(rows, columns.problem.intercept)
        return cls(problem, columns, block.design.take(order[:rank]), factor[:rank], scales)

    def to_user(self, beta: Floats) -> Floats:
        """From coefficients on the new columns: of one point, or of each row."""
        mixture = solve_triangular(self.triangle, beta[..., 1:].T, trans="T", lower=True, check_finite=False)
        coef = self.pivots.transposed_times(mixture).T / self.scales**2
        return self.columns.to_user(np.concatenate([beta[..., :1], coef], axis=-1))
