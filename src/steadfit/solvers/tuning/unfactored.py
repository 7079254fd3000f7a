"""What stands behind a fit that no factor describes: a lasso, or a ridge on very many columns.

The same data chose a lasso's columns, so the usual standard errors and leverages would flatter it. What
can be said of such a fit comes from its residuals, and from those of rows that are held out.
"""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.parallel import serial_blas
from steadfit.losses import MSE, Loss
from steadfit.rows import Rows
from steadfit.solvers.base import Solution
from steadfit.solvers.problem import Problem, Quadratic, total_loss

if TYPE_CHECKING:  # a fit without a penalty does not load these
    from steadfit.solvers.columns import Columns
    from steadfit.solvers.lasso.shrinkage import Shrinkage

SELECTED = "The same data chose which coefficients are zero, so the usual formulas would claim too much."
TOO_WIDE = "The penalised fit has too many columns for that."
TRACE = 1e-12


class Unfactored(Problem):
    """Whatever needs the factor raises a DataError that says why there is none."""

    narrow: "tuple[Unfactored, Solution] | None" = None  # the same fit on fewer columns: see kernel.py

    def __init__(self, columns: "Columns", shrinkage: "Shrinkage", curves: Quadratic | None = None) -> None:
        super().__init__(columns.problem.rows, columns.problem.intercept)
        self.columns, self.shrinkage, self.curves = columns, shrinkage, curves

    def on(self, rows: Rows) -> "Unfactored":
        return Unfactored(self.columns.of(Problem(rows, self.intercept)), self.shrinkage, self.curves)

    def exact(self, loss: Loss, start: Floats | None = None) -> Solution:
        from steadfit.solvers.lasso.exact import solve_lasso

        return solve_lasso(self.columns, loss, self.shrinkage, start)

    @once
    def without_l1(self) -> Problem:
        """For searches, which move every column: a trace of a ridge keeps collinear ones in the factor."""
        plain, ridge = self.columns.problem, self.shrinkage.l2[1:]
        trace = TRACE * self.columns.sizes[1:] ** 2 * bool(plain.aliased)
        squares = Quadratic(np.maximum(ridge, trace))
        return plain.penalised(squares + self.curves if self.curves else squares)

    @once
    def moments(self) -> Any:
        return self.columns

    @once
    def aliased(self) -> list[int]:
        return []

    @once
    def grouped(self) -> NoReturn:
        """Every way to the factor starts here."""
        raise DataError(SELECTED if self.shrinkage.l1.any() else TOO_WIDE)

    def objective(self, loss: Loss, beta: Floats) -> float:
        return super().objective(loss, beta) + self.shrinkage.value(beta)

    def mean_squared_residual(self, beta: Floats) -> float:
        return 2 * total_loss(self.rows, MSE(), beta) / self.columns.weight

    def rank(self, solution: Solution) -> int:
        """The coefficients that are not zero, which for a lasso are its degrees of freedom."""
        return min(int((solution.beta[1:] != 0).sum()) + bool(self.intercept), self.columns.n)

    def held_out(self, solution: Solution) -> tuple[Ints, Floats]:
        """The ids of the rows or a sample, and their residuals in the same fit to the other folds."""
        from steadfit.solvers.tuning.from_rows import FromRows

        if self.narrow:
            return self.narrow[0].held_out(self.narrow[1])
        with serial_blas():
            fits = FromRows(self.columns, solution.loss, self.columns.from_user(solution.beta))
            for _ in range(1 + fits.has_corner):  # the second has the width that held-out rows call for
                fits.move(self.shrinkage)
        return fits.block.ids[fits.is_held], fits.history[-1][fits.is_held]
