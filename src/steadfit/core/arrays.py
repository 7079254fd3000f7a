"""Array types, and the order statistics that treat a weight as that many repeats."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)


def column_extremes(X: Floats) -> Floats:
    """Two rows: each column's lowest and highest value."""
    width = X.shape[1]
    folded = 2048 // width  # so many rows are read as one, since NumPy is many times faster on long rows
    if X.flags.c_contiguous and width > 1 and folded > 1:
        if whole := len(X) - len(X) % folded:
            long = X[:whole].reshape(-1, folded * width)
            X = np.concatenate([long.min(axis=0), long.max(axis=0), X[whole:].ravel()]).reshape(-1, width)
        X = np.asfortranarray(X)
    return np.array([np.minimum.reduce(X), np.maximum.reduce(X)])


def typical_size(values: Floats) -> float:
    """The median size of the values that are not zero; zero if there are none."""
    sizes = np.abs(values[values != 0])
    return float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) if len(sizes) else 0.0


def weighted_median(values: Floats, weights: Floats | None = None) -> float:
    return value_at(values, weights, (len(values) if weights is None else float(weights.sum())) / 2)


def value_at(values: Floats, weights: Floats | None, mass: float) -> float:
    """The value with `mass` of the weight below it; the midpoint when that falls between two values."""
    if weights is None:
        upper = min(int(mass), len(values) - 1)
        ordered = np.partition(values, upper)
        between = upper == mass and upper > 0
        return float((ordered[:upper].max() + ordered[upper]) / 2 if between else ordered[upper])
    order = values.argsort()
    running = weights[order].cumsum()
    slack = 1e-12 * mass  # weights such as 0.1 do not add up exactly
    ends = np.minimum(running.searchsorted([mass - slack, mass + slack]), len(values) - 1)
    return float(values[order[ends]].mean())
