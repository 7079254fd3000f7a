"""Slips that many rows share.

One cell ten times too large may hide in the tail of a noisy column. Fifty cannot. In the logarithm of
each value over the one expected, true cells lie about 0, and the slips form a copy of them about log 10.
So a mixture of the two is fitted. It must explain the column better than one heavy tail does, and about
as well as a second hump of any other place and width, which would be a second kind of true row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, xlogy

from steadfit.analysis.suspects.causes import SLIPS
from steadfit.analysis.suspects.column import Column
from steadfit.analysis.suspects.company import lie_together
from steadfit.analysis.suspects.noise import Cells
from steadfit.analysis.suspects.tails import Tails
from steadfit.core.arrays import Floats, Mask
from steadfit.losses.base import GAUSSIAN_MAD

FACTORS = [slip.factor for slip in SLIPS if slip.factor and slip.factor > 0]
LEAST = 0.004  # of the rows: a smaller cluster is a lump in the tail
MOST, MOST_IF_VAGUE = 0.35, 0.12  # a larger one is a second kind of row
VAGUE = 0.4  # noise in the log ratio. With so much, some power of ten fits any second kind of row
FINEST = 0.005  # such noise is taken to be no less, even where a relation is exact
APART = 2.5  # deviations between the bulk and a copy that can be told from it
EVIDENCE, RIVAL = (2.0, 0.02), (3.0, 0.15)  # gains in log likelihood: outright, and for each slip


@dataclass(frozen=True)
class Cluster:
    factor: float
    share: float  # of the cells
    centre: float  # of the true cells' log ratios
    size: float  # of their noise, beside what the regression says
    tails: Tails
    chance: float = 1.0  # that the cluster is one of slips

    @property
    def is_small(self) -> bool:
        """Whether the factor is one that any lump in a tail may fit."""
        return 1 / 3 < self.factor < 3

    def members(self, cells: Cells) -> Floats:
        """The chance that each cell is such a slip."""
        chances, at = np.zeros(len(cells.values)), cells.values > 0
        true, slipped = self.log_densities(cells.take(at))
        chances[at] = self.chance * expit(slipped - true)
        return chances

    def scores(self, cells: Cells) -> tuple[Floats, Floats]:
        """Each cell's log ratio, and that of the factor, in deviations."""
        ratios, noise = cells.log_ratios
        noise = np.maximum(self.size * noise, FINEST)
        return (ratios - self.centre) / noise, np.log(self.factor) / noise

    def log_densities(self, cells: Cells) -> tuple[Floats, Floats]:
        """The two parts of the mixture."""
        scores, shift = self.scores(cells)
        true = np.log1p(-self.share) + self.tails.log_density(scores)
        slipped = np.log(self.share) + self.tails.log_density(scores - shift)
        near = np.flatnonzero(slipped > true - 4)  # the others hardly count, and the test is slow
        slipped[near[cells.column.is_common(cells.values[near], self.factor)]] = -np.inf
        return true, slipped


@dataclass(frozen=True)
class SharedFaults:
    """Those that many rows have in one column."""

    clusters: list[Cluster]
    placeholders: list[float]

    @classmethod
    def of(cls, cells: Cells, judged: Mask, table: Floats, others: list[Column]) -> "SharedFaults":
        def is_step(cluster: Cluster) -> bool:
            """A small factor that goes with another column is a step in the relation, and no slip."""
            return cluster.is_small and bool(lie_together(table[cluster.members(cells) > 0.5], others).any())

        clusters = [each for each in _clusters(cells.take(judged & (cells.values > 0))) if not is_step(each)]
        misses = {code: np.abs(cells.z[judged & (cells.values == code)]) for code in cells.column.codes}
        return cls(clusters, [code for code, z in misses.items() if len(z) >= 3 and np.median(z) > 4])

    def members(self, cells: Cells) -> Floats:
        """The chance that each cell has one."""
        chances = np.isin(cells.values, self.placeholders).astype(np.float64)
        for cluster in self.clusters:
            chances = np.maximum(chances, cluster.members(cells))
        return np.where(cells.z == 0, 0, chances)  # 0 is for no verdict


def _clusters(cells: Cells) -> Iterator[Cluster]:
    """Those of a positive column."""
    if cells.column.is_time or len(cells.values) < 20 or cells.column.low < 0:
        return
    ratios, noise = cells.log_ratios
    if np.sum(np.abs(ratios) > np.log(2) / 2) < 3:  # too few are even halfway to the least factor
        return
    centre = float(np.median(ratios))
    size = float(np.median(np.abs(ratios - centre) / noise)) / GAUSSIAN_MAD
    noise = np.maximum(size * noise, FINEST)
    scores, usual_noise = (ratios - centre) / noise, float(np.median(noise))
    outer = np.flatnonzero(np.abs(scores) > APART)
    tails = Tails.fitted(scores)
    without_slips = tails.log_density(scores).sum()
    for factor in FACTORS:
        shift = np.log(factor)
        near = outer[np.abs(scores[outer] - shift / noise[outer]) < 3]
        if len(near) < 3 or abs(shift) < APART * usual_noise:
            continue
        cluster = Cluster(factor, len(near) / len(scores), centre, size, tails)
        cluster = _fitted(cluster, cells, np.isin(np.arange(len(scores)), near))
        true, slipped = cluster.log_densities(cells)
        count, is_vague = cluster.share * len(scores), usual_noise > VAGUE
        gain = np.logaddexp(true, slipped).sum() - without_slips - EVIDENCE[1] * count
        if factor < 1 and is_vague:
            gain = min(gain, _gain_over_even(ratios - centre, shift, usual_noise))
        evidence = gain - EVIDENCE[0] * (2 if cluster.is_small else 1)
        if (
            evidence > 0
            and LEAST < cluster.share < (MOST_IF_VAGUE if is_vague else MOST)
            and len(np.unique(cells.values[slipped > true])) >= 3
            and _rival_gain(cluster, cells) < RIVAL[0] + RIVAL[1] * count
        ):
            # The model is only rough, so the evidence is discounted.
            yield replace(cluster, chance=float(expit(1 + evidence / 5)))


def _fitted(cluster: Cluster, cells: Cells, is_slip: Mask) -> Cluster:
    """By a few steps of expectation-maximisation, from a guess at the slips."""
    for _ in range(3):
        undone = cells.log_ratios[0] - np.log(cluster.factor) * is_slip
        cluster = replace(cluster, centre=float(np.median(undone)))
        scores, shift = cluster.scores(cells)
        cluster = replace(cluster, tails=Tails.fitted(scores - shift * is_slip))
        true, slipped = cluster.log_densities(cells)
        is_slip = slipped > true
        cluster = replace(cluster, share=float(expit(slipped - true).mean().clip(1e-9, 0.9)))
    return cluster


def _rival_gain(cluster: Cluster, cells: Cells) -> float:
    """How much likelier the cells are if the copy may move, and be narrower or wider."""
    (scores, shift), (true, slipped) = cluster.scores(cells), cluster.log_densities(cells)
    outer = (scores * np.sign(shift) > 1) & np.isfinite(slipped)
    undone, true, best = (scores - shift)[outer], true[outer], -np.inf
    moves, is_exact = np.linspace(-3, 3, 13)[:, None], cluster.tails.above.size < 0.5
    for width in (1, 2, 4, 8) if is_exact else (0.4, 0.7, 1, 2, 4, 8):
        rivals = np.log(cluster.share / width) + cluster.tails.log_density(undone / width - moves)
        best = max(best, np.logaddexp(true, rivals).sum(axis=1).max())
    return float(best - np.logaddexp(true, slipped[outer]).sum())


def _gain_over_even(ratios: Floats, shift: float, noise: float) -> float:
    """True values may run on down to 0. A copy must then outnumber the valley above it and all below it."""
    top = shift + noise
    edges = [-np.inf, shift - 2 * noise, top, top + max(np.log(2), -top / 3)]
    below, copy, valley = np.histogram(ratios, edges)[0]
    counts = np.array([copy, below + valley])
    return float(xlogy(counts, 2 * counts / counts.sum()).sum()) if copy > below + valley else 0.0
