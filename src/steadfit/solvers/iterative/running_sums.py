"""The total of loss(r - shift) for many shifts at once, from sorted residuals and their running sums.

Between its corners a quantile loss is linear and Huber's is quadratic, so each piece needs only the
count, the sum and the sum of squares of its residuals. Each row of `r` is a separate set of residuals.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import Huber, Loss, Quantile


def shifted_totals(loss: Loss) -> Callable[[Floats, Floats, Floats | None], Floats] | None:
    """A function of (shifts, r, weights) that may overwrite r; None if the loss has no such form."""
    if loss.exact_form == "quantile":
        return partial(_quantile, cast(Quantile, loss))
    if loss.exact_form == "huber" and (delta := cast(Huber, loss).delta) is not None:
        return partial(_huber, delta)
    return None


class _Sorted:
    def __init__(self, r: Floats, w: Floats | None, edges: Floats) -> None:
        if w is None:
            r.sort(axis=1)
        else:
            order = r.argsort(axis=1)
            r, w = np.take_along_axis(r, order, axis=1), w[order]
        self.r, self.w = r, w
        edges, self._rank = np.unique(np.append(edges, np.inf), return_inverse=True)
        cuts = np.array([row.searchsorted(edges) for row in r])
        cuts[:, -1] = r.shape[1]
        counts = np.diff(cuts, axis=1, prepend=0)
        self._filled = counts > 0
        self._starts = (cuts - counts + r.shape[1] * np.arange(len(r))[:, None])[self._filled]
        self.mass = cuts[:, self._rank].astype(np.float64) if w is None else self.below(np.ones_like(r))

    def below(self, values: Floats) -> Floats:
        """The weighted sum of `values` below each edge, and lastly of them all."""
        pieces = np.zeros(self._filled.shape)
        weighted = values if self.w is None else values * self.w
        pieces[self._filled] = np.add.reduceat(weighted.ravel(), self._starts)
        return pieces.cumsum(axis=1)[:, self._rank]


def _quantile(loss: Quantile, shifts: Floats, r: Floats, w: Floats | None) -> Floats:
    rows = _Sorted(r, w, shifts)
    first = rows.below(rows.r)
    negative = first[:, :-1] - shifts * rows.mass[:, :-1]
    return loss.gain * (loss.tau * (first[:, -1:] - shifts * rows.mass[:, -1:]) - negative)


def _huber(delta: float, shifts: Floats, r: Floats, w: Floats | None) -> Floats:
    edges = np.concatenate([shifts - delta, shifts + delta])
    rows = _Sorted(r, w, edges)
    low0, mid0, high0 = _three_pieces(rows.mass)
    low1, _, high1 = _three_pieces(rows.below(rows.r))
    near = rows.r.clip(edges.min(), edges.max(), out=rows.r)  # a wild row would drown the middle's sums
    mid1 = _three_pieces(rows.below(near))[1]
    mid2 = _three_pieces(rows.below(np.square(near, out=near)))[1]
    inside = (mid2 - shifts * (2 * mid1 - shifts * mid0)) / 2
    outside = high1 - low1 - shifts * (high0 - low0) - delta / 2 * (high0 + low0)
    total: Floats = np.maximum(inside, 0.0) + delta * outside
    return total


def _three_pieces(sums: Floats) -> tuple[Floats, Floats, Floats]:
    lower, upper = sums[:, : sums.shape[1] // 2], sums[:, sums.shape[1] // 2 : -1]
    return lower, upper - lower, sums[:, -1:] - upper
