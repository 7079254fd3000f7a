"""Residuals of the training rows for every k from one search, and the losses that choose k."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints, Mask, weighted_median
from steadfit.core.errors import DataError
from steadfit.losses import MAE, Loss
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.neighbors.compact import Compact
from steadfit.neighbors.copies import NO_COPY, originals
from steadfit.neighbors.points import counts_and_weights
from steadfit.neighbors.search import Search
from steadfit.neighbors.shells import Shells
from steadfit.rows import Block
from steadfit.solvers.tuning.dealing import deal
from steadfit.solvers.tuning.folds import Folds

ALL_SCORED = 50_000  # up to this many rows, every row is scored
SCORED = {True: 10_000, False: 2_000}  # beyond it, this many, by whether the rows are in memory


@dataclass(frozen=True, eq=False)
class Tuning:
    """The mean loss at each k that was tried."""

    ks: Ints
    training: Floats  # each row is its own nearest neighbour
    held_out: Floats  # each row is predicted from the others
    loss: Loss
    n_rows: int  # the rows that were scored; neighbours always come from all rows
    method: str

    @classmethod
    def of(cls, ks: Ints, training: Floats, held_out: Floats, scored: "Scored", loss: Loss) -> "Tuning":
        """From residuals with one column for each k."""
        weights = scored.rows.w
        loss = with_fixed_scale(loss, held_out, weights)
        losses = mean_losses(loss, held_out, weights)
        if not np.isfinite(losses.min()):
            raise DataError(f"The loss {loss.name} is not finite on the residuals, so k cannot be tuned.")
        return cls(ks, mean_losses(loss, training, weights), losses, loss, len(held_out), scored.method)

    @property
    def best(self) -> int:
        """The position of the least held-out loss; the first among those equal up to rounding."""
        least = self.held_out.min()
        return int(np.argmax(self.held_out <= least + 1e-12 * abs(least)))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Leave-one-out residuals, which new residuals resemble whatever the shape of the noise."""

    residuals: Floats
    weights: Floats | None
    rows: Block | None = field(default=None, metadata={"saved": False})
    training: Floats | None = field(default=None, metadata={"saved": False})  # the same rows' own residuals

    def bounds(self, tail: float) -> tuple[float, float]:
        """A new residual is as likely to fall in any of the n + 1 gaps that n old ones leave."""
        n, level = len(self.residuals), 1 - 2 * tail
        needed = ceil(level / (2 * tail) - 1e-9)
        if n < needed:
            raise DataError(f"A {100 * level:g}% interval needs at least {needed:,} rows; there are {n:,}.")
        if (n + 1) * tail < 1:  # too few to place each end on its own
            width = self._quantile(np.abs(self.residuals), level)
            return -width, width
        return self._quantile(self.residuals, tail), self._quantile(self.residuals, 1 - tail)

    def _quantile(self, values: Floats, share: float) -> float:
        n, order = len(values), values.argsort()
        weights = np.ones(n) if self.weights is None else self.weights[order] / self.weights.mean()
        return float(np.interp(share * (n + 1), weights.cumsum() + (1 - weights) / 2, values[order]))


class Scored(NamedTuple):
    """Rows to predict from the others, and how much of the data is left out with each."""

    rows: Block
    counts: Floats  # towards k
    weights: Floats
    # With groups or times, the folds and each row's part. Its group or its future would give a row away.
    dealt: tuple[Folds, Callable[[Block], Ints]] | None

    @classmethod
    def of(cls, search: Search, size: int | None = None) -> "Scored":
        """A row leaves with its copies. Without any, one of its repeats leaves, unless they are heavy."""
        n, heavy = search.n_rows, search.k_step > 1
        size = size or (n if n <= ALL_SCORED else SCORED[search.rows.in_memory])
        whole = search.rows.in_memory or n <= ALL_SCORED
        rows = search.rows.collect() if whole else search.rows.sample(size)
        dealt = deal(search.rows) if rows.extras.keys() & {"group", "time"} else None
        if dealt:
            folds, parts = dealt
            rows = rows.take(np.flatnonzero(np.isin(parts(rows), folds.held)))
        counts, weights = counts_and_weights(rows, search.repeats)
        first = originals(rows, np.ones(rows.n) if heavy else counts)
        if search.repeats and not heavy:
            counts = weights = _with_copies(counts, first, alone=1.0)
        else:
            counts, weights = (_with_copies(own, first, alone=own) for own in (counts, weights))
        if size >= rows.n:
            return cls(rows, counts, weights, dealt)
        at = _evenly(rows, Compact(search.metric.n_levels), size)
        return cls(rows.take(at), counts[at], weights[at], dealt)

    @property
    def method(self) -> str:
        return "cross-validated" if self.dealt else "leave-one-out"

    def residuals(self, search: Search, ks: Ints, by_distance: bool) -> tuple[Floats, Floats]:
        """Training and held-out residuals, with one column for each k."""
        if self.dealt:
            training = self.rows.y[:, None] - search.averages(self.rows.X, ks, by_distance)
            return training, self._by_folds(search, ks, by_distance, *self.dealt)

        def both(at: slice, shells: Shells) -> Floats:
            y = self.rows.y[at]
            others = shells.without(self.counts[at], self.weights[at], y)
            return y[:, None, None] - np.stack([s.averages(ks, by_distance) for s in (shells, others)], 1)

        found = search.apply(self.rows.X, self.counts + ks[-1], both)
        return found[:, 0], found[:, 1]

    def _by_folds(
        self, search: Search, ks: Ints, by_distance: bool, folds: Folds, parts: Callable[[Block], Ints]
    ) -> Floats:
        residuals, own = np.empty((self.rows.n, len(ks))), parts(self.rows)
        for part in np.unique(own).tolist():
            others = search.rows.where(partial(_trains, folds, parts, part))
            held = self.rows.take(at := np.flatnonzero(own == part))
            predictions = Search(others, search.metric).averages(held.X, ks, by_distance)
            residuals[at] = held.y[:, None] - predictions
        return residuals


def _trains(folds: Folds, parts: Callable[[Block], Ints], held: int, block: Block) -> Mask:
    return folds.trains(parts(block), held)


def _with_copies(values: Floats, first: Ints, alone: Floats | float) -> Floats:
    """For each row, the sum of `values` over its copies; or `alone`, if equal rows are no copies of it."""
    return np.where(first == NO_COPY, alone, np.bincount(first + 1, values)[first + 1])


def _evenly(rows: Block, compact: Compact, size: int) -> Ints:
    """Rows evenly spaced in the order of their values.

    They are the same ones whatever the units, the names of levels, or the order of rows or columns.
    """
    values = rows.X.copy()
    for j, total in zip(compact.categories, compact.totals(rows.X, rows.y), strict=True):
        values[:, j] = total[values[:, j].astype(np.intp)]
    values -= values.min(axis=0)
    deviation = values.std(axis=0)
    along = np.einsum("ij,j->i", values, 1 / np.where(deviation > 0, deviation, 1))
    along = along.astype(np.float32)  # so that rounding breaks no tie
    order = np.lexsort([along, rows.y] if rows.w is None else [rows.w, along, rows.y])
    return np.sort(order[(2 * np.arange(size) + 1) * rows.n // (2 * size)])


def mean_losses(loss: Loss, residuals: Floats, weights: Floats | None) -> Floats:
    """The weighted mean loss of each column."""
    n, width = residuals.shape
    weights = np.ones(n) if weights is None else weights
    step, total = max(50_000 // width, 1), np.zeros(width)
    for start in range(0, n, step):
        some = residuals[start : start + step]
        values = np.reshape(loss.value(some.ravel()), some.shape)
        total += np.einsum("i,ij->j", weights[start : start + step], values)
    return total / float(weights.sum())


def with_fixed_scale(loss: Loss, residuals: Floats, weights: Floats | None) -> Loss:
    """Losses that take their scale from the residuals can rank columns only once they share one."""
    if not loss.has_open_scale:
        return loss
    sizes = np.abs(residuals[:, mean_losses(MAE(), residuals, weights).argmin()])
    scale = weighted_median(sizes, weights) / GAUSSIAN_MAD or float(np.average(sizes, weights=weights)) or 1.0
    return loss.with_noise_scale(scale)
