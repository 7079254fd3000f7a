"""From whatever the user passes to Rows, with the names and notes that go with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.arrays import Floats
from steadfit.errors import DataError
from steadfit.rows import ArrayRows, Rows
from steadfit.rows.block import check_finite


@dataclass(frozen=True)
class Encoding:
    """How new data becomes the columns of X."""

    names: tuple[str, ...]  # one for each column of X
    target: str = "y"

    def matrix(self, new: Any) -> Floats:
        X = _as_matrix(new).astype(np.float64, copy=False)
        if np.ndim(new) == 1 and len(X) == len(self.names):
            X = X.T  # one row, given flat
        if X.shape[1] != len(self.names):
            raise DataError(f"The model has {len(self.names)} columns, but the new data has {X.shape[1]}.")
        check_finite(X, "X")
        return X


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    encoding: Encoding
    n_dropped: int = 0
    notes: tuple[str, ...] = ()  # what was decided or left out while reading
    sources: tuple[str, ...] = ()  # the files read, which no output may replace


def as_dataset(data: Any, target: Any = None, *, features: Any = None, weights: Any = None) -> Dataset:
    """The one way in for every public function. Values of arrays are checked in the first pass."""
    if isinstance(data, Dataset):
        return data
    X, y = _as_matrix(data), _as_vector(target, "y")
    if len(X) != len(y):
        raise DataError(f"X has {len(X)} rows but y has {len(y)}.")
    if len(y) == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else _as_weights(weights, len(y))
    return Dataset(ArrayRows(X, y, w), Encoding(tuple(f"x{j}" for j in range(X.shape[1]))))


def _as_numbers(values: Any, name: str) -> NDArray[Any]:
    try:
        array = values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)
        if array.dtype.kind in "OUS":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise DataError(f"{name} must hold real numbers, not {array.dtype}.")
    return np.asarray(array)


def _as_matrix(values: Any) -> NDArray[Any]:
    X = _as_numbers(values, "X")
    if X.ndim not in (1, 2):
        raise DataError(f"X must have shape (rows, columns) or (rows,), not {X.shape}.")
    return X[:, None] if X.ndim == 1 else X


def _as_vector(values: Any, name: str) -> NDArray[Any]:
    vector = _as_numbers(values, name)
    if vector.ndim != 1 and vector.shape[1:] != (1,):
        raise DataError(f"{name} must have one value a row, not shape {vector.shape}.")
    return vector.reshape(-1)


def _as_weights(weights: Any, n: int) -> Floats:
    w = np.ascontiguousarray(_as_vector(weights, "weights"), np.float64)
    if len(w) != n:
        raise DataError(f"X has {n} rows but weights has {len(w)}.")
    check_finite(w, "weights")
    if w.min() < 0:
        row = int((w < 0).argmax())
        raise DataError(f"weights has a negative value, {w[row]:g}, at row {row} (counting from 0).")
    if not w.any():
        raise DataError("All weights are zero: no rows are left to fit.")
    return w
