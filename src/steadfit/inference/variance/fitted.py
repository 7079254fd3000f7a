"""What every kind of standard error starts from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.axes import AnyAxes
from steadfit.inference.covariance import Covariance, UserMap
from steadfit.inference.errors import Errors, Joint, Restatement, usable
from steadfit.inference.geometry import Geometry
from steadfit.solvers import Problem, Solution

MAX_MEASURED = 2000  # columns of a penalised fit whose scatter is kept for tests


@dataclass(frozen=True, eq=False)
class Fitted:
    problem: Problem
    solution: Solution
    geometry: Geometry
    df: int  # of the residuals
    restatement: Restatement | None

    @property
    def n(self) -> int:
        return self.problem.moments.count

    @property
    def unit(self) -> float:
        """The factor that makes the weights average 1."""
        return self.n / self.problem.moments.weight

    @property
    def is_least_squares(self) -> bool:
        return self.solution.loss.exact_form == "squared" and not self.problem.penalty

    @property
    def least_squares_axes(self) -> AnyAxes:
        """Those on which the sum of w z z' is the identity."""
        axes = self.geometry.axes
        return axes.times(axes.identity() * self.n**-0.5)

    def directions(self, back: UserMap) -> UserMap:
        """The rows of `back`, then those of the restated coefficients, with the length 1."""
        return (back.above(back.combined(self._restating)) if self.restatement else back).normalised()

    def errors(
        self, covariance: Covariance, method: str, dfs: Floats | None = None, df: int = 0, **more: Any
    ) -> Errors:
        """`dfs` are those of `directions`, and `df` their limit. `more` are attributes of the Joint."""
        df = df or self.df
        beta, stderr, width = self.solution.beta.copy(), covariance.standard_errors(), len(self.solution.beta)
        design_dfs = None if dfs is None else dfs[:width].copy()
        joint = Joint(self.solution.beta, design_dfs, scatter=self._scatter(), source=covariance, **more)
        positions, matrix = self.restatement or (None, None)
        if matrix is not None:
            beta[positions] = matrix @ beta[positions]
            stderr[positions] = covariance.combined(self._restating).standard_errors()
            if dfs is not None:
                dfs[positions] = dfs[width:]
        dfs = None if dfs is None else np.where(np.isnan(stderr), df, dfs[:width])
        return Errors(beta, usable(stderr, dfs), df, method, dfs, joint, positions, matrix)

    @property
    def _restating(self) -> Floats:
        """The restated coefficients as combinations of all."""
        assert self.restatement
        positions, matrix = self.restatement
        return np.asarray(matrix @ (positions[:, None] == np.arange(len(self.solution.beta))))

    def _scatter(self) -> Floats | None:
        problem = self.problem
        if not problem.penalty or problem.rows.n_columns > MAX_MEASURED:
            return None
        if not problem.grouped:
            return problem.dense_moments.scatter[:-1, :-1] / problem.moments.weight
        mean = problem.moments.mean[:-1]
        products = problem.rows.reduce(lambda block: block.design.products(block.w))
        return products / problem.moments.weight - np.outer(mean, mean)
