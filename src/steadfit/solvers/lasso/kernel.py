"""A ridge on more columns than rows is a ridge on as many columns as rows.

Its coefficients are a mixture of the rows, under any loss: the rest would cost and change no prediction.
So with X X' = U E U' for the scaled columns, it is enough to fit the columns U sqrt(E).
"""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.rows import ArrayRows, Dense, Design
from steadfit.solvers.lasso.columns import Columns
from steadfit.solvers.problem import Problem

MAX_ROWS = 3000


@dataclass(frozen=True, eq=False)
class Kernel:
    problem: Problem  # on the new columns, which need no scaling
    columns: Columns  # the old ones
    design: Design
    scales: Floats
    mixtures: Floats  # U / sqrt(E)

    @classmethod
    def of(cls, columns: Columns, scales: Floats) -> "Kernel":
        block = columns.rows.collect()
        if isinstance(block.design, Dense):
            X = block.X / scales
            products = X @ X.T
        else:
            X = block.design.sparse().multiply(1 / scales).tocsr()
            products = (X @ X.T).toarray()
        sizes, vectors = np.linalg.eigh(products)
        kept = sizes > 10 * EPS * sizes[-1]
        vectors, roots = vectors[:, kept], np.sqrt(sizes[kept])
        rows = ArrayRows.of(block._replace(design=Dense(np.ascontiguousarray(vectors * roots))))
        return cls(Problem(rows, columns.problem.intercept), columns, block.design, scales, vectors / roots)

    def to_user(self, beta: Floats) -> Floats:
        """From coefficients on the new columns."""
        coef = self.design.transposed_times(self.mixtures @ beta[1:]) / self.scales**2
        return self.columns.to_user(np.append(beta[0], coef))
