"""Errors for rows whose noise is correlated over time. Rows may come in any order, and times may repeat.

The default cuts time into stretches, long enough to be nearly independent, and takes them for clusters
(Bester, Conley and Hansen 2011). Unlike a kernel's, its degrees of freedom own up to a short series.
"""

from math import sqrt

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.scores import Rule
from steadfit.inference.uncertainty import Unavailable
from steadfit.inference.variance.clustered import Clustered
from steadfit.inference.variance.fitted import Fitted
from steadfit.inference.variance.partition import Partition
from steadfit.solvers import Problem

FEWEST_STRETCHES = 6
MOST_STRETCHES = 500
LOST = 0.1  # the share of the variance that may lie in correlations across the ends of the stretches


def times_of(problem: Problem) -> Partition:
    return Partition.distinct(problem.rows, lambda block: block.extras["time"])


def stretches_of_time(fitted: Fitted, rule: Rule) -> Partition:
    """As long as the scores' first autocorrelation calls for, and at least the root of all times."""
    times = times_of(fitted.problem)
    series = times.totals(lambda block: block.weigh(rule.scores(block)))
    total, lagged = _autocovariances(series, 1)
    persistence = float(np.clip(lagged / total, 0.0, 0.999)) if total else 0.0
    length = max(2 * persistence / (1 - persistence**2) / LOST, sqrt(times.count))
    count = int(np.clip(round(times.count / length), FEWEST_STRETCHES, MOST_STRETCHES))
    return times.merged(min(count, times.count))


def newey_west(clustered: Clustered) -> tuple[Floats, int]:
    """The covariance on the axes, and the lag: prewhitened and automatic, as by default in R's sandwich."""
    width, rank = clustered.back.shape
    slopes = np.arange(width) >= min(width - 1, 1)  # their summed scores choose the lag
    sums = clustered.sums(clustered.ways[0], np.column_stack([clustered.back, slopes]))
    n = len(sums)
    if n < rank + 3:
        raise Unavailable("There are too few distinct times for so many coefficients.")
    carried = np.linalg.lstsq(sums[:-1, :-1], sums[1:], rcond=1e-10)[0]
    fresh = sums[1:] - sums[:-1, :-1] @ carried

    products = _autocovariances(fresh[:, -1], int(3 * (n / 100) ** (2 / 9)))
    ratio = 2 * np.dot(np.arange(len(products)), products) / (2 * products.sum() - products[0] or 1.0)
    lag = min(int(1.1447 * (ratio * ratio * n) ** (1 / 3)), n - 2)
    # Bartlett's weights are the overlaps of moving sums.
    running = np.pad(fresh[:, :-1], ((lag + 1, lag), (0, 0))).cumsum(axis=0)
    moving = (running[lag + 1 :] - running[: -lag - 1]) @ np.linalg.pinv(np.eye(rank) - carried[:, :-1])
    return moving.T @ moving / (lag + 1), lag


def _autocovariances(series: Floats, last: int) -> Floats:
    """Up to a factor, from the lag 0."""
    series = series / (np.abs(series).max() or 1.0)
    return np.array([np.dot(series[lag:], series[: len(series) - lag]) for lag in range(last + 1)])
