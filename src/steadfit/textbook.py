"""Plain functions with the signatures that courses use.

They take the design matrix as given: no column of ones is added and nothing is scaled. They never
change their arguments. Throughout, e = y - Xw and N is the number of rows.
"""

from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import serial_blas
from steadfit.core.settings import whole_number
from steadfit.data.dataset import as_dataset
from steadfit.losses import MSE, Loss, as_loss
from steadfit.losses.check import check_loss
from steadfit.models.knn import knn
from steadfit.rows import Block
from steadfit.solvers import Problem
from steadfit.solvers.iterative import steps
from steadfit.solvers.iterative.coordinates import as_given
from steadfit.solvers.iterative.driver import MAX_STEPS, as_finite, as_numbers
from steadfit.solvers.iterative.grid import evaluate
from steadfit.solvers.iterative.landscape import Landscape

__all__ = [
    "compute_cost",
    "compute_gradient",
    "gradient_descent",
    "grid_search",
    "knn_loss",
    "loss_function",
    "loss_gradient",
    "standardise",
    "standardize",
]


def compute_cost(y: Any, tX: Any, beta: Any, loss: str | Loss = "mse") -> float:
    """e'e / 2N, or the mean of any other loss."""
    return float(as_loss(loss).value(_errors(tX, y, beta)[1]).mean())


def compute_gradient(y: Any, tX: Any, beta: Any, loss: str | Loss = "mse") -> Floats:
    """The gradient of `compute_cost`: -X'e / N for MSE, and a subgradient for MAE."""
    loss, (block, e) = as_loss(loss), _errors(tX, y, beta)
    check_loss(loss, e)
    return _shaped_like(beta, -block.pull(loss.slope(e))[1:] / block.n)


def loss_function(X: Any, Y: Any, w: Any) -> float:
    """e'e / 2: a sum, not a mean."""
    return float(MSE().value(_errors(X, Y, w)[1]).sum())


def loss_gradient(X: Any, Y: Any, w: Any) -> tuple[float, Floats]:
    """The pair (e'e / 2, -X'e)."""
    block, e = _errors(X, Y, w)
    return float(MSE().value(e).sum()), _shaped_like(w, -block.pull(e)[1:])


def gradient_descent(
    X: Any, Y: Any, w0: Any, alpha: float, num_iterations: int
) -> tuple[list[float], Floats]:
    """Repeat w = w + alpha X'e. Returns e'e / 2 at w0 and after each step, and the last w.

    A run that diverges goes on through infinity to NaN, as the plain loop does.
    """
    whole_number("num_iterations", num_iterations, 0, MAX_STEPS)
    if not (isinstance(alpha, Real) and np.isfinite(float(alpha))):
        raise UsageError(f"alpha must be a finite number, not {alpha!r}.")
    with serial_blas(), np.errstate(all="ignore"):
        landscape = _landscape(X, Y, MSE())
        n = landscape.whitened.n
        point = landscape(_weights(as_finite("w0", w0), landscape.problem.rows.n_columns))
        losses = [n * point.loss]
        for point in islice(steps.fixed(landscape, point, n * float(alpha)), num_iterations):  # noqa: B020
            losses.append(n * point.loss)
    return losses, _shaped_like(w0, point.at)


def grid_search(y: Any, tX: Any, *values: Any, loss: str | Loss = "mse") -> tuple[Floats, Floats]:
    """Try every combination of `values`, one list for each column. Returns the costs and the best beta.

    costs[i, j] is `compute_cost` at (values[0][i], values[1][j]).
    """
    axes = [as_finite("The values to try", axis).ravel() for axis in values]
    with serial_blas():
        landscape = _landscape(tX, y, as_loss(loss))
        if len(axes) != (columns := landscape.problem.rows.n_columns) or not all(map(len, axes)):
            raise UsageError(f"Give one list of values to try for each of the {columns} columns.")
        grid = evaluate(landscape, axes)
    return grid.cost.reshape([len(axis) for axis in axes]), grid.best


def knn_loss(X: Any, Y: Any, k: int) -> float:
    """e'e / 2 of k-NN on its own training rows, each row counting as its own neighbour."""
    whole_number("k", k)
    dataset = as_dataset(X, Y)
    block = dataset.rows.collect()
    return float(MSE().value(block.y - knn(dataset, k=k, scale=False).predict(block.X)).sum())


def standardise(x: Any) -> tuple[Floats, Any, Any]:
    """((x - mean) / std, mean, std) by column, with the population standard deviation.

    A constant column becomes zeros; its std is given as 1, so that new data can be treated alike.
    """
    shape = np.shape(x)
    rows = as_dataset(x, np.zeros(shape[:1])).rows
    moments = Problem(rows).moments
    mean, std = moments.mean[:-1], moments.deviation[:-1]
    std = np.where(std > 0, std, 1.0)
    scaled = ((rows.collect().X - mean) / std).reshape(shape)
    return (scaled, mean, std) if len(shape) > 1 else (scaled, float(mean[0]), float(std[0]))


standardize = standardise


def _landscape(X: Any, y: Any, loss: Loss) -> Landscape:
    problem = Problem(as_dataset(X, y).rows, intercept=False)
    return Landscape(problem, loss, as_given(problem), is_checked=False)


def _errors(X: Any, y: Any, w: Any) -> tuple[Block, Floats]:
    block = as_dataset(X, y).rows.collect()
    block.check_finite()
    return block, block.residual(np.append(0.0, _weights(w, block.X.shape[1])))


def _weights(w: Any, columns: int) -> Floats:
    weights = as_numbers("The coefficients", w).ravel()
    if len(weights) != columns:
        hint = " No column of ones is added: add your own." * (len(weights) == columns + 1)
        raise DataError(f"X has {columns} columns, but there are {len(weights)} coefficients.{hint}")
    return weights


def _shaped_like(w: Any, values: Floats) -> Floats:
    return values.reshape(np.shape(w) or -1)
