"""The models that `compare` tries. Each scales and tunes itself on the rows that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.analysis.folds import Folds
from steadfit.analysis.tuning import tune_descent
from steadfit.core.arrays import Floats
from steadfit.data.dataset import Dataset
from steadfit.losses import MSE, Loss
from steadfit.models.knn import KNN, knn
from steadfit.models.linear import Fit, fit
from steadfit.neighbors.leave_one_out import mean_losses
from steadfit.rows import ArrayRows, Block
from steadfit.solvers.iterative.descent import GradientDescent
from steadfit.solvers.iterative.driver import TOLERANCE

FOLD_TUNING_ROWS = 2_000  # scored to choose k inside a fold
TRIAL_PASSES = 150  # steps in a trial of descent, when each reads the rows


class Trained(NamedTuple):
    predict: Callable[[Floats], Floats]  # from columns that are already encoded
    hyperparameters: dict[str, float]
    model: Any = None
    trouble: str = ""


class Contender(NamedTuple):
    name: str
    kind: str  # "mean", "linear", "descent" or "knn"
    train: Callable[[Dataset, Folds, bool], Trained]  # the rows, their inner folds, and whether it is final


def contenders(losses: Sequence[Loss], loss: Loss, judge: Loss, max_k: int) -> list[Contender]:
    """Descent minimises `loss`, and k is chosen by `judge`."""
    found = [Contender("Mean", "mean", _mean)]
    for each in losses:
        name = f"Linear ({each.name})"
        twins = sum(other.name.partition(" #")[0] == name for other in found)
        found.append(Contender(f"{name} #{twins + 1}" if twins else name, "linear", partial(_linear, each)))
    if loss.convex:
        found.append(Contender(f"Gradient descent ({loss.name})", "descent", partial(_descent, loss)))
    return [*found, Contender("k-NN", "knn", partial(_neighbours, judge, max_k))]


def with_rows(dataset: Dataset, block: Block) -> Dataset:
    """The same table with only these rows. They keep their ids."""
    return replace(dataset, rows=ArrayRows.of(block), labels=None)


def _mean(dataset: Dataset, folds: Folds, final: bool) -> Trained:
    rows = dataset.rows.collect()
    mean = rows.y[0] + rows.total(rows.y - rows.y[0]) / rows.weight
    return Trained(lambda X: np.full(len(X), mean), {})


def _trained(model: Fit, settings: dict[str, float]) -> Trained:
    return Trained(model.predict_matrix, settings, model, "" if model.converged else str(model.status))


def _linear(loss: Loss, dataset: Dataset, folds: Folds, final: bool) -> Trained:
    model = fit(dataset, loss=loss)
    settings = {name: getattr(model.loss, name, None) for name in ("delta", "scale")}
    return _trained(model, {name: value for name, value in settings.items() if isinstance(value, float)})


def _descent(loss: Loss, dataset: Dataset, folds: Folds, final: bool) -> Trained:
    """Where no single step converges, as in a crease or a very thin valley, descent chooses each step."""
    tuned = tune_descent(dataset, loss=loss, max_iterations=1000 if type(loss) is MSE else TRIAL_PASSES)
    model, settings = tuned.fit, {"step": tuned.step, "momentum": tuned.solver.momentum}
    if not model.converged:
        model, settings = fit(dataset, loss=loss, solver=GradientDescent(tolerance=TOLERANCE)), {}
    assert model.history is not None
    settings = {name: value for name, value in settings.items() if value}
    return _trained(model, settings | {"iterations": len(model.history) - 1})


def _neighbours(loss: Loss, max_k: int, dataset: Dataset, folds: Folds, final: bool) -> Trained:
    model = knn(dataset, max_k=max_k, loss=loss, tuning_rows=None if final else FOLD_TUNING_ROWS)
    weights = dataset.rows.collect().w
    weighted = weights is not None and bool((weights != 1).any())
    if (folds.scheme != "shuffled" or weighted) and folds.count >= 2:
        model = _retuned(model, dataset, folds)
    return Trained(model.predict_encoded, {"k": model.k}, model)


def _retuned(model: KNN, dataset: Dataset, folds: Folds) -> KNN:
    """Choose k by inner folds: leaving out one row would leave its group, future or repeats to copy from."""
    assert model.tuning is not None
    rows, ks = dataset.rows.collect(), model.tuning.ks
    residuals, scored = [], []
    for train, test in folds.splits():
        test = test[:: len(test) * folds.count // FOLD_TUNING_ROWS + 1]
        inner = knn(with_rows(dataset, rows.take(train)), k=1)
        residuals.append(rows.y[test, None] - inner.averages(rows.design.take(test), ks))
        scored.append(test)
    held = rows.take(np.concatenate(scored))
    losses = mean_losses(model.tuning.loss, np.vstack(residuals), held.w)
    tuning = replace(model.tuning, held_out=losses, n_rows=held.n, method="cross-validated")
    return replace(model, k=int(ks[tuning.best]), tuning=tuning, known_errors=None)
