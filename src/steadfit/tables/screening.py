"""Numbers that are not measurements: identifiers, and placeholders such as -999."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import column_extremes
from steadfit.core.parallel import CORES, imap

THREAD_CELLS = 500_000  # from so many, each core takes some rows
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|unnamed: 0|row[ _.]?(names?|number))|id[\W_].*|.+[\W_](no|nr)\.?"
    r"|(case|customer|employee|item|order|patient|person|product|record|row|student|subject|user)id)"
    r"|.*[a-z](Id|ID)"
)
_NINES = {float(sign + "9" * k + end) for sign in "+-" for k in range(2, 12) for end in ("", ".9", ".99")}
_NINES.add(-9.99)
_NINES |= {float(np.float32(value)) for value in _NINES if abs(value) < 1e4}


def names_identifiers(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def extremes(x: NDArray[Any]) -> Counter[float]:
    """The least and the greatest value. One that could be a placeholder is counted, and has its neighbour."""
    found: Counter[float] = Counter()
    for end in (np.minimum, np.maximum) if len(x) else ():
        found[value := end.reduce(x).item()] = 1
        if _is_code(value):
            others = x[x != value]
            found[value] = len(x) - len(others)
            found.setdefault(end.reduce(others).item() if len(others) else value, 1)
    return found


def add_extremes(first: Counter[float], second: Counter[float]) -> Counter[float]:
    values = sorted(both := first + second)
    return Counter({value: both[value] for value in values[:2] + values[-2:]})


def placeholders(ends: Counter[float]) -> Iterator[float]:
    """Nines, or a repeated negative whole number, that stand apart from all the other values."""
    if len(values := sorted(ends)) < 2:
        return
    low = values[1] if _is_code(values[0]) else values[0]
    high = values[-2] if _is_code(values[-1]) else values[-1]
    for value, nearest in ((values[0], low), (values[-1], high)) if high > low else ():
        apart = 2 * abs(value - nearest) > high - low or (value <= -9 and nearest >= 0)
        if apart and (ends[value] > 1 or value in _NINES):
            yield value


def _is_code(value: float) -> bool:
    return (value <= -9 and value % 1 == 0) or value in _NINES


def are_plain(names: Sequence[str], X: NDArray[Any]) -> bool:
    """Whether columns of numbers leave nothing to decide or report."""
    if not X.size or any(map(names_identifiers, names)):
        return False
    X = X.reshape(len(X), -1)
    parts = np.array_split(X, min(CORES, len(X))) if X.size > THREAD_CELLS else [X]
    ends = np.concatenate(list(imap(column_extremes, parts)))
    if not np.isfinite(ends).all():
        return False
    # A row of totals at either end is half of the sum of the target, which comes here alone.
    edges = X[0].item(0), X[-1].item(0)
    if len(names) == 1 and len(X) > 6:
        total = X.sum().item()
        if any(abs(total - 2 * x) < 1e-3 * abs(x) for x in edges):
            return False
    coded = (j for j, values in enumerate(ends.T.tolist()) if any(map(_is_code, values)))
    return not any(any(placeholders(extremes(X[:, j]))) for j in coded)
