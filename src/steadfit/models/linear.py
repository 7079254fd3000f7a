"""`sf.fit` and its result. Whatever is beyond the coefficients is worked out when first asked for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import numpy as np

from steadfit import inference
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.files import StrPath
from steadfit.data.dataset import Dataset, Encoding, as_dataset
from steadfit.inference import Errors, Goodness, Noise, Unavailable, check_kind, t_quantile, tail
from steadfit.losses import MSE, Loss, as_loss
from steadfit.rows import Dense
from steadfit.solvers import History, Problem, Solution, Solver, Status, as_solver, solve

# What a fit works out from its training data on request and then keeps, by the name that users know.
FIGURES = {
    "goodness": "R²",
    "errors": "standard errors",
    "noise": "prediction intervals",
}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted linear model, in the user's units."""

    beta: Floats  # the intercept, then the coefficients
    encoding: Encoding
    loss: Loss
    objective: float
    status: Status
    message: str
    n_rows: int
    rank: int  # the coefficients estimated, the intercept included
    has_intercept: bool = True
    aliased: tuple[str, ...] = ()
    n_dropped: int = 0
    solver: Solver | None = None
    history: History | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    # The training data, for analysis on request. A loaded or unpickled model has none.
    dataset: Dataset | None = None
    problem: Problem | None = None
    learnt: dict[str, Any] = field(default_factory=dict, init=False)  # each lesson, or why there is none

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

    @property
    def df(self) -> int:
        """Residual degrees of freedom."""
        return self.n_rows - self.rank

    def predict(self, new: Any) -> Floats:
        """One prediction for each row of an array, frame or file; NaN for a table row that cannot be used."""
        plain = type(new) is np.ndarray and new.dtype == np.float64 and new.shape[1:] == self.coef.shape
        if plain and not self.encoding.columns and self.coef.all():
            # A bad cell spoils its row's prediction, so checking those saves a pass over the array.
            with np.errstate(invalid="ignore", over="ignore"):
                prediction = self.predict_matrix(new)
                if np.isfinite(np.dot(prediction, prediction)):
                    return prediction
        return self.predict_matrix(self.encoding.matrix(new))

    def predict_matrix(self, X: Floats) -> Floats:
        """`predict` for rows that are already encoded."""
        prediction: Floats = X @ self.coef
        prediction += self.intercept
        return prediction

    def predict_interval(
        self, new: Any, level: float = 0.95, errors: str = "robust"
    ) -> tuple[Floats, Floats]:
        """Lower and upper bounds that hold the share `level` of new targets.

        The default assumes no distribution for the noise. `errors="classical"` assumes a Gaussian, for MSE.
        """
        outside = tail(level)
        if check_kind(errors) == "classical" and type(self.loss) is not MSE:
            raise UsageError("Classical prediction intervals are for the loss MSE. Leave `errors` out.")
        noise: Noise = self._lesson("noise")
        if errors == "classical":
            low = t_quantile(self.df, outside) * self.goodness.rmse * (self.n_rows / self.df) ** 0.5
            high = -low
        else:
            low, high = noise.quantile(outside), noise.quantile(1 - outside)
        X = self.encoding.matrix(new)
        prediction, widening = self.predict_matrix(X), noise.widening(Dense(X))
        return prediction + low * widening, prediction + high * widening

    def errors(self, kind: str = "robust") -> Errors:
        """Standard errors, p-values and confidence intervals: "robust" to uneven noise, or "classical"."""
        check_kind(kind)
        return cast(Errors, self._lesson("errors")[kind])

    @property
    def stderr(self) -> Floats:
        """The robust standard error of each of `coef`."""
        return self.errors().stderr[1:]

    @property
    def intercept_stderr(self) -> float:
        return float(self.errors().stderr[0])

    @property
    def goodness(self) -> Goodness:
        return cast(Goodness, self._lesson("goodness"))

    @property
    def r2(self) -> float:
        return self.goodness.r2

    def influence(self, sample: int | None = None) -> inference.Influence:
        """Residuals, leverage and Cook's distance of every training row, or of about `sample` of them."""
        return inference.influence(self._training(), self.solution, sample)

    def collinearity(self) -> inference.Collinearity:
        return inference.collinearity(self._training(), self.encoding.names)

    @property
    def solution(self) -> Solution:
        return Solution(
            self.beta, self.objective, self.loss, self.status, self.message, self.history, self.details
        )

    def _training(self) -> Problem:
        if self.problem is None:
            raise Unavailable(
                "This needs the training data, which a loaded or unpickled model does not keep."
            )
        return self.problem

    def summary(self, errors: str = "robust", level: float = 0.95) -> str:
        from steadfit.present.fit_text import fit_summary

        return fit_summary(self, errors, level)

    def __repr__(self) -> str:
        from steadfit.present.fit_text import fit_repr

        return fit_repr(self)

    def _repr_html_(self) -> str:
        from steadfit.present.notebook import fit_html

        return fit_html(self)

    def save(self, path: StrPath) -> None:
        """Write the model as JSON, for `sf.load`."""
        from steadfit.models.storage import save

        save(self, path)

    def to_state(self) -> dict[str, Any]:
        from steadfit.models.linear_state import to_state

        return to_state(self)

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Fit":
        from steadfit.models.linear_state import from_state

        return from_state(state)

    def learn_all(self) -> dict[str, Any]:
        """Work out now all that the model keeps when it parts from its training data."""
        return {name: self._learn(name) for name in FIGURES}

    def _learn(self, name: str) -> Any:
        if name not in self.learnt:
            work_out: dict[str, Callable[[Problem, Solution], Any]] = {
                "goodness": partial(
                    inference.goodness, names=self.encoding.names, target=self.encoding.target
                ),
                "errors": inference.standard_errors,
                "noise": inference.noise,
            }
            try:
                self.learnt[name] = work_out[name](self._training(), self.solution)
            except DataError as reason:
                return str(reason)  # not kept: changed data may be put back
        return self.learnt[name]

    def _lesson(self, name: str) -> Any:
        lesson = self._learn(name)
        if isinstance(lesson, str):
            raise Unavailable(f"No {FIGURES[name]}. {lesson}")
        return lesson

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model and not the rows, which may be large or private."""
        return vars(self) | {"learnt": self.learn_all(), "dataset": None, "problem": None}

    def __copy__(self) -> "Fit":
        return self  # it never changes

    def __deepcopy__(self, memo: object) -> "Fit":
        return self


def fit(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    loss: str | Loss = "mse",
    solver: Solver | str | None = None,
    weights: Any = None,
    intercept: bool = True,
    **reading: Any,
) -> Fit:
    """Fit a linear model to arrays `(X, y)`, or to a file or frame and the name of its target column.

    `loss` is "mse", "mae", "huber", "mm" or a `Loss`. Without a `solver` the fit is exact; "gd",
    "sgd" and "grid" stand for those solvers with no settings.
    An integer weight counts as that many repeats of its row.
    """
    loss, solver = as_loss(loss), as_solver(solver)
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)
    return fit_problem(dataset, Problem(dataset.rows, intercept), loss, solver)


def fit_problem(dataset: Dataset, problem: Problem, loss: Loss, solver: Solver | None = None) -> Fit:
    """`fit` for callers that share one Problem, and so its first pass, among several fits."""
    solution = solve(problem, loss, solver)
    solution.beta.setflags(write=False)
    aliased = inference.aliased_columns(problem, solution)
    return Fit(
        beta=solution.beta,
        encoding=dataset.encoding,
        loss=solution.loss,
        objective=solution.objective,
        status=solution.status,
        message=solution.message,
        n_rows=problem.moments.n,
        rank=problem.rows.n_columns - len(aliased) + bool(problem.intercept),
        has_intercept=bool(problem.intercept),
        aliased=tuple(dataset.encoding.names[j] for j in aliased),
        n_dropped=dataset.n_dropped,
        solver=solver,
        history=solution.history,
        details=solution.details,
        dataset=dataset,
        problem=problem,
    )
