"""The models that `compare` tries. Each scales and tunes itself on the rows that it is given."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from steadfit.analysis.recoding import Recoding
from steadfit.analysis.training import Training, targets, with_rows
from steadfit.analysis.tuning import tune_descent
from steadfit.core.arrays import Floats, Ints
from steadfit.core.errors import DataError
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, registered_name, settings_of
from steadfit.models.fitting import fit, fit_problem
from steadfit.models.knn import KNN, knn
from steadfit.models.linear import Fit
from steadfit.models.preparing import problem_of
from steadfit.rows.base import uniform
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.solvers.iterative.driver import TOLERANCE

FINAL_ROWS, FOLD_ROWS = 5_000, 2_000  # that k-NN is tuned on at the end, and inside a fold
TRIAL_PASSES = 150  # steps in a trial of descent, when each reads the rows
THIN = 1e5  # the ratio of curvatures c: with momentum, the error falls e-fold in √c / 2 steps
MOST_TUNED = 1_000  # coefficients, beyond which the trials take longer than all the other models


class Trained(NamedTuple):
    predict: Callable[[], Floats | float]  # the scored rows, in the target's own units
    hyperparameters: dict[str, float]
    model: Any = None
    given: Dataset | None = None  # the rows before they were recoded, if they were
    sampled: Ints | None = None  # the positions that `predict` is for, if not all


@dataclass(eq=False)
class Contender:
    """A model to try, and what came of its fit to all the rows."""

    name: str
    kind: str  # as `Entry` lists them
    loss: Loss
    train: Callable[[Loss, Training], Trained]
    final: Trained = field(init=False)
    seconds: float = 0.0
    troubles: list[str] = field(default_factory=list)
    failure: DataError | None = None

    def residuals(self, training: Training) -> Floats:
        """Of the scored rows. There are none once the model has failed."""
        if self.failure:
            return np.empty(0)
        start = perf_counter()
        try:
            trained = self.train(self.loss, training)
            if training.final:
                self.final, self.seconds = trained, perf_counter() - start
            if isinstance(trained.model, Fit) and not trained.model.converged:
                self.troubles.append(str(trained.model.status))
            y = targets(training.scored)
            return (y if trained.sampled is None else y[trained.sampled]) - trained.predict()
        except DataError as error:
            self.failure = error
            return np.empty(0)


def contenders(losses: Sequence[Loss], loss: Loss, judge: Loss, max_k: int) -> list[Contender]:
    """Descent minimises `loss`, and k is chosen by `judge`."""
    found = [Contender("Mean", "mean", loss, _mean)]
    if judge.exact_form != "squared":
        name = "Median" if registered_name(judge) == "mae" else f"Constant ({judge.name})"
        found.append(Contender(name, "constant", judge, _constant))
    found += [Contender(f"Linear ({each.name})", "linear", each, _linear) for each in losses]
    if loss.convex:
        found.append(Contender(f"Gradient descent ({loss.name})", "descent", loss, _descent))
    return [*found, Contender("k-NN", "knn", judge, partial(_neighbours, max_k))]


def told_apart(models: list[Contender]) -> list[Contender]:
    """A name that is taken gets a number."""
    taken: Counter[str] = Counter()
    for model in models:
        taken[model.name] += 1
        model.name += f" #{taken[model.name]}" if taken[model.name] > 1 else ""
    return models


def as_given(trained: Trained, loss: Loss) -> Any:
    """A model of recoded rows, with the table's own order of columns and baselines."""
    model, given = trained.model, trained.given
    if given is None or model.encoding is given.encoding:
        return model
    if isinstance(model, KNN):
        return replace(knn(given, k=model.k), tuning=model.tuning)
    if model.solver and model.aliased:  # in another order other columns would be, and the step might diverge
        return model
    if model.solver:  # descent keeps the baselines that its step was tuned for
        given = Recoding(given, sort_columns=False).apply(given)
    return fit(given, loss=loss, solver=model.solver)


def _mean(loss: Loss, training: Training) -> Trained:
    rows, y = training.rows, targets(training.given)
    mean = y[0] + rows.total(y - y[0]) / rows.weight
    return Trained(lambda: mean, {})


def _constant(loss: Loss, training: Training) -> Trained:
    rows = training.rows
    best = fit(np.empty((rows.n, 0)), targets(training.given), weights=rows.w, loss=loss).intercept
    return Trained(lambda: best, {})


def _linear(loss: Loss, training: Training) -> Trained:
    # A final fit is timed, so it shares no work.
    problem = problem_of(training.dataset) if training.final else training.problem
    model = fit_problem(training.dataset, problem, loss)
    scales = {name: value for name, value in settings_of(model.loss).items() if name in ("delta", "scale")}
    return _trained(model, training, scales)


def _descent(loss: Loss, training: Training) -> Trained:
    """The step decides only how soon descent arrives, so a fold spends no trials on it.

    There it chooses each step, as it does where no single one converges: in a crease or a thin valley.
    """
    training = training.plain
    if training.final and _is_tunable(loss, training):
        limit = 1000 if loss.exact_form == "squared" else TRIAL_PASSES
        tuned = tune_descent(training.dataset, loss=loss, max_iterations=limit)
        if tuned.fit.converged:
            momentum = {"momentum": tuned.solver.momentum} if tuned.solver.momentum else {}
            settings = {"step": tuned.step, **momentum, "iterations": tuned.iterations}
            return _trained(tuned.fit, training, settings)
    model = fit_problem(training.dataset, training.problem, loss, GradientDescent(tolerance=TOLERANCE))
    assert model.history is not None
    return _trained(model, training, {"iterations": len(model.history) - 1})


def _is_tunable(loss: Loss, training: Training) -> bool:
    """Along a very thin valley no fixed step arrives in time, even with momentum."""
    if training.dataset.rows.n_columns > MOST_TUNED:
        return False
    steepest, flattest = GradientDescent(1.0).landscape(training.problem, loss).coordinates.curvatures
    return bool(steepest <= THIN * flattest)


def _trained(model: Fit, training: Training, settings: dict[str, float]) -> Trained:
    beta = model.solution.beta if training.final else training.settle(model.solution.beta)
    if training.is_penalised and not training.final:  # only the model knows how its curves go on
        design = training.scored.encoded(model.encoding, learn=False).rows.collect().design
    else:
        design = training.scored_design
    return Trained(lambda: model.units(design.fitted(beta), design), settings, model, training.given)


def _neighbours(max_k: int, loss: Loss, training: Training) -> Trained:
    training, tuning_rows = training.plain, FINAL_ROWS if training.final else FOLD_ROWS
    rows, folds = training.rows, training.folds
    # Leaving out one row would leave its group, its future, its twin or its repeats to copy from.
    weighted = rows.w is not None and bool((rows.w != 1).any())
    by_folds = (folds.scheme != "shuffled" or weighted or folds.possible < rows.n) and folds.count >= 2
    extras = {"time" if folds.scheme == "time" else "group": folds.keys} if by_folds else {}
    dataset = with_rows(training.dataset, rows._replace(extras=extras))
    model = knn(dataset, max_k=max_k, loss=loss, tuning_rows=tuning_rows)
    # To predict all its own rows would take longer than the rest, for the training loss alone.
    sampled = np.flatnonzero(uniform(rows.ids) * rows.n < FINAL_ROWS) if training.final else None
    design = training.scored_design if sampled is None else rows.design.take(sampled)
    return Trained(lambda: model.predict_design(design), {"k": model.k}, model, training.given, sampled)
