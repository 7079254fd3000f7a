"""Numbers that are not measurements: identifiers, and placeholders such as -999."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|row[ _.]?(names?|number))|id[\W_].*|.+[\W_](no|nr)\.?"
    r"|(case|customer|employee|item|order|patient|person|product|record|row|student|subject|user)id)"
    r"|.*[a-z](Id|ID)"
)
_NINES = {float(sign + "9" * k + end) for sign in "+-" for k in range(2, 12) for end in ("", ".9", ".99")} | {
    -9.99
}
_NINES |= {float(np.float32(value)) for value in _NINES if abs(value) < 1e4}


def names_identifiers(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


class End(NamedTuple):
    """The least or the greatest value of a column, and how it stands to the others."""

    value: float
    n: int
    inner: float  # the nearest other value; `value` itself if that looks like no placeholder


class Extremes(NamedTuple):
    low: End = End(np.inf, 0, np.inf)
    high: End = End(-np.inf, 0, -np.inf)

    @classmethod
    def of(cls, x: NDArray[Any]) -> "Extremes":
        if not len(x):
            return cls()
        low, high = End(least := x.min().item(), 1, least), End(most := x.max().item(), 1, most)
        if _is_code(least):
            others = x[x != least]
            low = End(least, len(x) - len(others), float(others.min()) if len(others) else np.inf)
        if _is_code(most):
            others = x[x != most]
            high = End(most, len(x) - len(others), float(others.max()) if len(others) else -np.inf)
        return cls(low, high)

    def plus(self, other: "Extremes") -> "Extremes":
        def outer(a: End, b: End, pick: Any) -> End:
            value = pick(a.value, b.value)
            inner = pick(end.inner if end.value == value else end.value for end in (a, b))
            return End(value, sum(end.n for end in (a, b) if end.value == value), inner)

        return Extremes(outer(self.low, other.low, min), outer(self.high, other.high, max))

    def placeholders(self) -> list[End]:
        """Nines, or a repeated negative whole number, that stand apart from all the other values."""
        low, high = self
        span = high.inner - low.inner
        found = []
        for end in (low, high) if span > 0 else ():
            gap = abs(end.value - end.inner)
            only_negative = end.value <= -9 and end.inner >= 0
            if (2 * gap > span or only_negative) and (end.n > 1 or end.value in _NINES):
                found.append(end)
        return found


def _is_code(value: float) -> bool:
    return (value <= -9 and value % 1 == 0) or value in _NINES


def are_plain(names: Sequence[str], X: NDArray[Any]) -> bool:
    """Whether columns of numbers leave nothing to decide or report."""
    if not X.size or any(map(names_identifiers, names)):
        return False
    X = X.reshape(len(X), -1)
    lows, highs = X.min(axis=0), X.max(axis=0)
    if not (np.isfinite(lows).all() and np.isfinite(highs).all()):
        return False
    ends = enumerate(zip(lows.tolist(), highs.tolist(), strict=True))
    coded = (j for j, (low, high) in ends if _is_code(low) or _is_code(high))
    return not any(Extremes.of(X[:, j]).placeholders() for j in coded)
