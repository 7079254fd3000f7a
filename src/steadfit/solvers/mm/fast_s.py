"""The search for the fit of least M-scale, on a sample in well-scaled columns Z.

Fast-S (Salibian-Barrera and Yohai 2006) with all the candidates in one array, and two changes for
dummy columns. A subset that leaves some direction open takes it from a median fit, so no subset is
singular. And as no one candidate gets many small categories right at once, the best is then mended
one rejected row at a time.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.losses.bisquare import SCALE_TUNING, capped_square, m_scale
from steadfit.rows.draw import marks

SUBSETS = 500
WORK = 5e8  # multiplications for the first round, which limits the subsets on wide tables
ROUNDS = ((25, 2), (5, 4))  # how many candidates go on, and the reweighting steps they then take
EXCHANGES = 200  # rejected rows tried at a time


@dataclass(frozen=True)
class SubsetSearch:
    Z: Floats
    y: Floats
    shares: Floats  # weights that sum to 1
    level: float  # the mean cost that defines the scale
    floor: float  # the scale of an exact fit

    def finalists(self) -> tuple[Floats, Floats]:
        """A few promising fits, one a row and best first, and their scales."""
        medians = self._median_fits()
        thin = self._thinned(max(400, 6 * self.Z.shape[1]))
        thetas = thin._reweighted(thin._subset_fits(medians[-1]), 1)
        thetas = np.vstack([thin._best(thetas, ROUNDS[0][0] - len(medians))[0], medians])
        for count, steps in ROUNDS:
            thetas = self._reweighted(thetas if count >= len(thetas) else self._best(thetas, count)[0], steps)
        return self._best(thetas, len(thetas), 200)

    def exchanged(self, theta: Floats, scale: float) -> Floats | None:
        """A better fit that passes through some rows which `theta` rejects, if there is one."""
        r, cutoff = self._residuals(theta), SCALE_TUNING * scale
        room = 1 - capped_square(r, cutoff)
        rejected = np.flatnonzero(room < 0.8)
        # The move that reaches a row and least disturbs the accepted rows.
        moves = np.linalg.solve(self._grams(room[None] ** 2)[0], self.Z[rejected].T).T
        leverage = (moves * self.Z[rejected]).sum(axis=1)
        tried = np.argsort(-leverage)[: min(EXCHANGES, np.count_nonzero(leverage > 0))]
        moves = moves[tried] * (r[rejected[tried]] / leverage[tried])[:, None]
        changes = np.dot(moves, self.Z.T)
        cost = start = self._cost(r, cutoff) - 1e-12
        costs = self._cost(r - changes, cutoff)
        for k in np.argsort(costs)[: np.count_nonzero(costs < start)]:
            if (trial := self._cost(r - changes[k], cutoff)) < cost:
                theta, r, cost = theta + moves[k], r - changes[k], trial - 1e-12
        return theta if cost < start else None

    def scales(self, thetas: Floats, steps: int = 200) -> Floats:
        return m_scale(self._residuals(thetas), self.shares, self.level, self.floor, steps)

    def _median_fits(self) -> Floats:
        """Rough least absolute deviations: of all rows, and with little say for rows with unusual cells."""
        lengths = np.sqrt(np.einsum("ij,ij->i", self.Z, self.Z))
        distance = np.abs(self.Z - _middle(self.Z))
        unusual = (distance / np.maximum(_middle(distance), 1e-9)).max(axis=1)
        oddness = np.maximum(unusual / _middle(unusual + 1e-9), 1.0)
        say = np.stack([1 / np.maximum(lengths, 1.0), oddness**-2])
        thetas = np.zeros((2, self.Z.shape[1]))
        for _ in range(10):
            R = self._residuals(thetas)
            sizes = np.abs(R)
            width = np.maximum(0.1 * _middle(sizes.T)[:, None], self.floor)
            weights = say / np.maximum(sizes, width)
            thetas = thetas + self._steps(R, weights / weights.mean(axis=1, keepdims=True))
        return thetas[::-1]

    def _thinned(self, size: int) -> "SubsetSearch":
        if len(self.y) <= size:
            return self
        hits = np.minimum(self.shares.cumsum().searchsorted(marks(size)), len(self.y) - 1)
        at, counts = np.unique(hits, return_counts=True)
        return SubsetSearch(self.Z[at], self.y[at], counts / size, self.level, self.floor)

    def _subset_fits(self, fallback: Floats) -> Floats:
        n, rank = self.Z.shape
        count = max(int(min(SUBSETS, 20 * 2 ** min(rank, 10), WORK / (n * rank**2))), 1)
        rng, edges = np.random.default_rng(0), self.shares.cumsum()[:-1]
        subsets, is_open = np.zeros((count, rank), np.intp), np.ones((count, rank), bool)
        for _ in range(10):  # a row that a subset holds twice is drawn again
            subsets[is_open] = edges.searchsorted(rng.random(np.count_nonzero(is_open)))
            subsets.sort(axis=1)
            is_open = np.diff(subsets, axis=1, prepend=-1) == 0
            if np.count_nonzero(is_open) <= count // 20:
                break
        lengths = np.maximum(np.abs(self.Z).max(axis=1), 1e-150)
        A, r = (self.Z / lengths[:, None])[subsets], (self._residuals(fallback) / lengths)[subsets]
        At = A.transpose(0, 2, 1)
        fits: Floats = fallback + np.linalg.solve(At @ A + 1e-9 * np.eye(rank), At @ r[..., None])[..., 0]
        return fits

    def _reweighted(self, thetas: Floats, steps: int) -> Floats:
        for _ in range(steps):
            R = self._residuals(thetas)
            scales = m_scale(R, self.shares, self.level, self.floor, 1)
            thetas = thetas + self._steps(R, (1 - capped_square(R, SCALE_TUNING * scales[:, None])) ** 2)
        return thetas

    def _best(self, thetas: Floats, count: int, steps: int = 2) -> tuple[Floats, Floats]:
        scales = self.scales(thetas, steps)
        order = scales.argsort(kind="stable")[:count]
        return thetas[order], scales[order]

    def _steps(self, R: Floats, weights: Floats) -> Floats:
        """Weighted least squares of each row of R."""
        pulls = np.dot(R * weights * self.shares, self.Z)
        return np.linalg.solve(self._grams(weights), pulls[..., None])[..., 0]

    def _grams(self, weights: Floats) -> Floats:
        weights, rank = weights * self.shares, self.Z.shape[1]
        if rank < min(12 + len(weights), 40):  # one large product is quicker than many small ones
            return ridged(np.dot(weights, self._pairs).reshape(-1, rank, rank))
        return ridged(np.stack([np.dot(self.Z.T * row, self.Z) for row in weights]))

    @once
    def _pairs(self) -> Floats:
        return (self.Z[:, :, None] * self.Z[:, None, :]).reshape(len(self.Z), -1)

    def _residuals(self, thetas: Floats) -> Floats:
        R: Floats = self.y - np.dot(thetas, self.Z.T)
        return R

    def _cost(self, R: Floats, cutoff: float) -> Floats:
        room = 1 - capped_square(R, cutoff)
        cost: Floats = 1 - np.dot(room * room * room, self.shares)
        return cost


def _middle(values: Floats) -> Floats:
    """The upper median of each column."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])


def ridged(grams: Floats) -> Floats:
    """Made invertible in place, so that a direction whose rows are all rejected stays where it is."""
    diagonal = np.einsum("...ii->...i", grams)
    diagonal *= 1 + 1e-13
    diagonal += 1e-12
    return grams
