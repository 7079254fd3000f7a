"""The neighbours of each query, grouped by distance, and their average for every k at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask
from steadfit.neighbors.metric import WIDEST_TIE, Metric

NOWHERE = 1e300  # the distance of the empty shells that pad a row


class Shells(NamedTuple):
    """One row for each query and one column for each distinct distance, nearest first."""

    distance: Floats  # squared
    rows: Floats  # how many rows lie at that distance: what k counts
    mass: Floats  # their weight
    total: Floats  # their weighted sum of y

    def fold(self, metric: Metric) -> "Shells":
        """Join columns at equal distances. They must be in order."""
        nearer, farther = self.distance[:, :-1], self.distance[:, 1:]
        tied = farther <= nearer * (1 + 2 * WIDEST_TIE)
        if not tied.any():
            return self
        tied[tied] = farther[tied] <= nearer[tied] + metric.slack(nearer[tied])
        shell = np.zeros(self.distance.shape, np.int64)
        np.cumsum(~tied, axis=1, out=shell[:, 1:])
        shape = len(shell), int(shell[:, -1].max()) + 1
        flat = (shell + shape[1] * np.arange(len(shell))[:, None]).ravel()
        distance = np.full(shape, NOWHERE)
        distance.ravel()[flat] = self.distance.ravel()
        sums = (np.bincount(flat, part.ravel(), distance.size).reshape(shape) for part in self[1:])
        return Shells(distance, *(np.asarray(part, np.float64) for part in sums))

    def cut(self, reach: Floats) -> tuple["Shells", Floats]:
        """Enough columns for `reach` rows, and the distance at which each query has that many."""
        width = self.distance.shape[1]
        if (self.rows == 1).all():
            last = np.minimum(reach - 1, width).astype(np.int64)
        else:
            last = (self.rows.cumsum(axis=1) < reach[:, None]).sum(axis=1)
        radius = self.distance[np.arange(len(last)), np.minimum(last, width - 1)]
        kept = Shells(*(part[:, : last.max() + 1] for part in self))
        return kept, np.where(last < width, radius, NOWHERE)

    def join(self, other: "Shells", metric: Metric) -> "Shells":
        """The shells of the same queries among two sets of rows."""
        both = [np.hstack(pair) for pair in zip(self, other, strict=True)]
        order = flat_positions(both[0].argsort(axis=1), both[0].shape[1])
        return Shells(*(part.take(order) for part in both)).fold(metric)

    def merge(self, other: "Shells", reach: Floats, metric: Metric) -> "Shells":
        """The nearest of those."""
        return self.join(other, metric).cut(reach)[0]

    def only(self, kept: Mask) -> "Shells":
        """With the other shells emptied and sent to NOWHERE."""
        return Shells(np.where(kept, self.distance, NOWHERE), *(part * kept for part in self[1:]))

    @staticmethod
    def assemble(pieces: Sequence[tuple[Ints, "Shells"]]) -> "Shells":
        """From pieces that each say which queries they answer."""
        if len(pieces) == 1:
            return pieces[0][1]
        shape = sum(len(at) for at, _ in pieces), max(piece.distance.shape[1] for _, piece in pieces)
        whole = Shells(np.full(shape, NOWHERE), np.zeros(shape), np.zeros(shape), np.zeros(shape))
        for at, piece in pieces:
            for into, part in zip(whole, piece, strict=True):
                into[at, : part.shape[1]] = part
        return whole

    def without(self, rows: Floats, mass: Floats, y: Floats) -> "Shells":
        """Leave out each query's own row, which lies in its first shell."""
        left = self.rows[:, 0] > rows
        if not left.any() and self.distance.shape[1] > 1:
            return Shells(*(part[:, 1:] for part in self))
        rest = Shells(self.distance, self.rows.copy(), self.mass.copy(), self.total.copy())
        for part, own in zip(rest[1:], (rows, mass, mass * y), strict=True):
            part[:, 0] = (part[:, 0] - own) * left
        return rest

    def averages(self, ks: Ints, by_distance: bool) -> Floats:
        """The prediction for each query and each k. The shell at the k-th distance shares what is left."""
        mass, total = self.mass, self.total
        if by_distance:
            closeness = self._closeness()
            mass, total = mass * closeness, total * closeness
        if ks[-1] <= self.rows.shape[1] and (self.rows[:, : ks[-1]] == 1).all():
            return _leading_sums(total, ks) / _leading_sums(mass, ks)

        queries = len(self.rows)
        running = np.minimum(self.rows.cumsum(axis=1), ks[-1])
        running[:, -1] = ks[-1]  # with too few rows, take them all
        lane = (ks[-1] + 1.0) * np.arange(queries)[:, None]  # keeps the queries apart in one search
        last = (running + lane).ravel().searchsorted(ks + lane)
        share = np.minimum((ks - _before(self.rows).take(last)) / np.maximum(self.rows.take(last), 1), 1)
        means: Floats = _before(total).take(last) + share * total.take(last)
        means /= _before(mass).take(last) + share * mass.take(last)
        return means

    def _closeness(self) -> Floats:
        """1 / distance. Rows that match a query exactly take all the weight."""
        closeness: Floats = 1 / np.sqrt(np.where(self.distance > 0, self.distance, NOWHERE))
        matched = (self.distance[:, 0] == 0) & (self.mass[:, 0] > 0)
        closeness[matched] = np.arange(closeness.shape[1]) == 0
        return closeness


def flat_positions(columns: Ints, width: int) -> Ints:
    """For `take`, which is quicker than `take_along_axis` and can be used again."""
    return columns + np.arange(0, len(columns) * width, width)[:, None]


def _leading_sums(values: Floats, ks: Ints) -> Floats:
    if len(ks) == 1:
        return np.asarray(np.einsum("ij->i", values[:, : ks[0]]))[:, None]
    return values.cumsum(axis=1).take(ks - 1, axis=1)


def _before(values: Floats) -> Floats:
    sums = np.zeros(values.shape)
    np.cumsum(values[:, :-1], axis=1, out=sums[:, 1:])
    return sums
