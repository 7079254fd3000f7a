"""Rows in bins along one variable, and whether the bins differ by more than chance."""

from functools import lru_cache

import numpy as np

from steadfit.core.arrays import Floats, Ints

CHANCE = 0.002  # of finding a pattern where there is none
FEW = 4.5  # rows in a bin that show nothing


class Bins:
    def __init__(self, codes: Ints, w: Floats, values: Floats | None = None) -> None:
        """A bin's knot is the mean of its `values`, or else its code."""
        self.codes, self.w = codes, w
        self.mass = self._totals(w)
        self._divisors = np.where(self.mass > 0, self.mass, np.inf)
        counts = ratio(self.mass**2, self._totals(w * w))  # Kish's effective number of rows
        # A level's effect costs one of its rows, and leaves a few residuals mirroring each other.
        self.counts = np.where(counts > FEW, counts - 1, 0)
        self.knots = np.arange(len(self.mass), dtype=np.float64) if values is None else self.means(values)

    @classmethod
    def along(cls, values: Floats, w: Floats, fineness: float = 1.0) -> "Bins":
        """Narrower towards the ends, where noise changes most. A common value has a bin to itself."""
        ordered = np.sort(values)
        edges = ordered[_edge_ranks(len(values), fineness)]
        if (is_common := edges[1:] == edges[:-1]).any():
            below = np.maximum(ordered.searchsorted(edges[1:][is_common]) - 1, 0)
            edges = np.unique(np.append(edges, ordered[below]))
        is_beyond = values > edges[edges < ordered[-1], None]  # quicker than a search
        return cls(is_beyond.sum(axis=0, dtype=np.uint8).astype(np.int64), w, values)

    def means(self, values: Floats) -> Floats:
        return self._totals(self.w * values) / self._divisors

    def _totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, values), np.float64)

    def compare(self, values: Floats) -> tuple[float, Floats]:
        """The p-value of equal means, and the share of each bin's departure to trust (empirical Bayes)."""
        from scipy.special import chdtrc

        weight = self.mass.sum()
        centred = values - np.dot(self.w, values) / weight
        variance, df = np.dot(self.w, centred**2) / weight, np.count_nonzero(self.counts) - 1
        statistic = np.dot(self.counts, self.means(centred) ** 2) / variance if variance > 1e-12 else 0.0
        if df < 1 or statistic <= df:
            return 1.0, np.zeros(len(self.mass))
        total = self.counts.sum()
        signal = self.counts * (statistic - df) / (total - np.dot(self.counts, self.counts) / total)
        return float(chdtrc(df, statistic)), signal / (1 + signal)


@lru_cache(16)
def _edge_ranks(n: int, fineness: float) -> Ints:
    count = min(max(round(fineness * n ** (1 / 3)), 3), 50)
    shares = (1 - np.cos(np.pi * np.arange(1, count) / count)) / 2
    return np.asarray(shares * n, np.int64)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 for an empty bin."""
    return top / np.where(bottom > 0, bottom, np.inf)
