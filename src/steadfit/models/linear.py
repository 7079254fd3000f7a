"""`sf.fit` and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from steadfit.arrays import Floats
from steadfit.dataset import Dataset, Encoding, as_dataset
from steadfit.losses import Loss, as_loss
from steadfit.solvers import History, Problem, Solver, Status, solve


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted linear model, in the user's units."""

    beta: Floats  # the intercept, then the coefficients
    encoding: Encoding
    loss: Loss
    objective: float
    status: Status
    message: str
    n_rows: int
    has_intercept: bool = True
    aliased: tuple[str, ...] = ()
    solver: Solver | None = None
    history: History | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    # The training data, for analysis on request. A loaded model has none.
    dataset: Dataset | None = field(default=None, repr=False)
    problem: Problem | None = field(default=None, repr=False)

    @property
    def intercept(self) -> float:
        return float(self.beta[0])

    @property
    def coef(self) -> Floats:
        return self.beta[1:]

    @property
    def names(self) -> list[str]:
        return list(self.encoding.names)

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    def predict(self, new: Any) -> Floats:
        return self.encoding.matrix(new) @ self.coef + self.intercept


def fit(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    loss: str | Loss = "mse",
    solver: Solver | None = None,
    weights: Any = None,
    intercept: bool = True,
    **reading: Any,
) -> Fit:
    """Fit a linear model to arrays `(X, y)`, or to a file or frame and the name of its target column.

    `loss` is "mse", "mae", "huber", "mm" or a `Loss`. Without a `solver` the fit is exact.
    An integer weight counts as that many repeats of its row.
    """
    loss = as_loss(loss)
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)
    return fit_problem(dataset, Problem(dataset.rows, intercept), loss, solver)


def fit_problem(dataset: Dataset, problem: Problem, loss: Loss, solver: Solver | None = None) -> Fit:
    """`fit` for callers that share one Problem, and so its first pass, among several fits."""
    solution = solve(problem, loss, solver)
    solution.beta.setflags(write=False)
    return Fit(
        beta=solution.beta,
        encoding=dataset.encoding,
        loss=solution.loss,
        objective=solution.objective,
        status=solution.status,
        message=solution.message,
        n_rows=problem.moments.n,
        has_intercept=problem.intercept,
        aliased=tuple(dataset.encoding.names[j] for j in problem.aliased),
        solver=solver,
        history=solution.history,
        details=solution.details,
        dataset=dataset,
        problem=problem,
    )
