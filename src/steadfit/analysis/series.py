"""Whether rows are a series in time, of which shuffled folds test the gaps and not the future."""

import re

import numpy as np

from steadfit.analysis.auto.wild import ranks
from steadfit.core.arrays import Ints
from steadfit.data.dataset import Dataset

CLOCK = re.compile(
    r"(?i)(?<![a-z])(year|yr|quarter|month|week|day|date|time|timestamp|period|trend|t)(?![a-z])"
)
ALIKE = 0.3  # the correlation of each target with the next, beyond what chance gives
FEWEST = 6  # distinct times
LATEST = 1 / 6  # of the rows, as in the last of five folds by time


def forecast_split(sample: Dataset) -> tuple[str, Ints, Ints] | None:
    """The column of times, the earlier rows and the latest ones. None if the rows are no series.

    The times are dates, or rising numbers with a name such as year.
    """
    values = sample.values.collect()
    for field, x in zip(sample.encoding.inputs, values.X.T, strict=True):
        is_rising = field.kind == "number" and CLOCK.search(field.name) and (np.diff(x) >= 0).all()
        if not (field.kind == "time" or is_rising):
            continue
        order = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
        times, y = x[order], ranks(values.y[order]) - 0.5
        if len(np.unique(times)) >= FEWEST and y[1:] @ y[:-1] > (ALIKE + len(y) ** -0.5) * (y @ y):
            cut = int(times.searchsorted(times[int((1 - LATEST) * len(times))]))
            if 2 * cut >= len(times):
                return field.name, np.sort(order[:cut]), np.sort(order[cut:])
    return None
