"""Errors for rows that are independent only between clusters.

On axes where B is the identity, a cluster moves the coefficients by the sum u of its scores, and the
covariance is the sum of u u'. A fit follows its own clusters, so with few of them that is too small.
Leaving a cluster out would move it by (I - H)⁻¹ u, where H is the cluster's part of B: that is CR3, the
jackknife. Where H has the eigenvalue 1, no other cluster knows that direction, and its noise cannot be seen.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.core.caching import once
from steadfit.inference.axes import AnyAxes, Axes, Projected
from steadfit.inference.covariance import Covariance, UserMap
from steadfit.inference.scores import Rule
from steadfit.inference.variance.fitted import Fitted
from steadfit.inference.variance.freedom import degrees
from steadfit.inference.variance.partition import Partition
from steadfit.inference.variance.sandwich import PLENTY, weights
from steadfit.rows import ArrayRows, Block
from steadfit.rows.design import Levels
from steadfit.solvers import Problem

MAX_JACKKNIFE = 500  # clusters; with more, each has little leverage, or else the degrees of freedom show it
JACKKNIFE_WORK = 2e9  # clusters x coefficients³
MAX_LEVELS = 3000  # of a category whose levels get errors
MAX_CELLS = 50_000_000  # clusters x such levels
UNSEEN = 0.1  # the share of a coefficient's variance that may lie in directions which one cluster fixes
GLIMPSE = 20_000  # rows
CHUNK_CELLS = 2_000_000


class Moves(NamedTuple):
    by_cluster: Floats  # of the coefficients, on the axes
    dfs: Floats
    joint_df: float

    @property
    def products(self) -> Floats:
        return self.by_cluster.T @ self.by_cluster


def clusters_of(problem: Problem) -> list[Partition]:
    roles = sorted(problem.moments.roles & {"group", "group2"})
    return [Partition.by_role(problem.rows, role) for role in roles]


@dataclass(frozen=True, eq=False)
class Clustered:
    """Sums on the `axes` where B is the identity. Those of a category's levels are skipped if too many."""

    fitted: Fitted
    rule: Rule
    axes: AnyAxes
    ways: list[Partition]

    @once
    def _user(self) -> UserMap:
        return self.axes.to_user()

    @once
    def _n_levels(self) -> int:
        return 0 if self._user.levels is None else int(self._user.levels.shape[1])

    @once
    def _skips_levels(self) -> bool:
        return self._n_levels > min(MAX_LEVELS, MAX_CELLS / max(way.n_codes for way in self.ways))

    @once
    def back(self) -> Floats:
        """From the axes in use to the design's coefficients."""
        return self._user.rest if self._skips_levels else self._user.dense()

    @once
    def directions(self) -> Floats:
        return self.fitted.directions(UserMap(None, self.back)).rest

    @once
    def is_skipped(self) -> Mask:
        """For each of `directions`, whether it depends on levels that are skipped."""
        if not self._skips_levels:
            return np.zeros(len(self.directions), dtype=bool)
        return np.asarray(abs(self.fitted.directions(self._user).levels).sum(axis=1) > 0)

    def covariance(self, middle: Floats) -> Covariance:
        return Covariance.of(UserMap(None, self.back), middle)

    def restricted(self, matrix: Any) -> Floats:
        """A matrix on all the axes, written out for those in use."""
        return np.asarray(matrix.corner if self._skips_levels else matrix @ np.eye(len(matrix)))

    def sums(self, clusters: Partition, columns: Floats | None = None) -> Floats:
        scores = partial(_scores, self.rule, self.fitted.unit)
        return clusters.pulls(scores, self.back if columns is None else columns)

    def can_jackknife(self, clusters: Partition) -> bool:
        return clusters.count <= MAX_JACKKNIFE and clusters.count * self.back.shape[1] ** 3 <= JACKKNIFE_WORK

    def moves(self, clusters: Partition) -> Moves:
        """By the jackknife if that is cheap, and else as CR1. A quantile's bounded scores need less."""
        if self.can_jackknife(clusters):
            power, credit = (1.0, 2) if self.rule.tau is None else (0.75, 1)
            return self.jackknife(clusters, power, credit)
        n, count = self.fitted.n, clusters.count
        nested = self._n_levels if self._n_levels >= count else 0  # such levels cost the clusters nothing
        factor = count / max(count - 1, 1) * (n - 1) / min(self.fitted.df + nested, n - 1)
        dfs = self._freedom(clusters)
        joint_df = float(np.median(dfs[dfs > 0])) if (dfs > 0).any() else 1.0
        return Moves(self.sums(clusters) * factor**0.5, dfs, joint_df)

    def jackknife(self, clusters: Partition, power: float, credit: int = 0) -> Moves:
        """Each sum times (I - H) ** -`power`.

        Where a few clusters dominate, that errs on the large side, which is worth `credit` clusters more.
        """
        axes = Axes(np.zeros(len(self.back) - 1), self.back) if self._skips_levels else self.axes
        each = partial(_parts, self.rule, self.fitted.unit, axes, clusters.code)
        parts = self.fitted.problem.rows.reduce(each, _merged)
        leverages, vectors = np.linalg.eigh(np.array(list(parts.values())))
        is_unseen = leverages > 1 - 1e-7
        stretch = ~is_unseen * np.where(is_unseen, 1.0, 1 - leverages) ** -power
        along = np.einsum("gi,gij->gj", self.sums(clusters)[list(parts)], vectors)
        moves = np.einsum("gij,gj->gi", vectors, along * stretch)

        squares = (self.directions @ vectors) ** 2  # by cluster, coefficient and eigenvector
        shares = np.einsum("gcj,gj->gc", squares, leverages.clip(0))
        unseen = np.einsum("gcj,gj->c", squares, is_unseen)
        dfs = degrees(_effective_count(shares) + credit, clusters.count - 1)
        # Those of the Wishart matrix that is as noisy as this covariance (Tipton and Pustejovsky 2015).
        seen = leverages.clip(0) * ~is_unseen
        noise = np.sum(seen.sum(axis=1) ** 2) + np.sum(seen * seen)
        joint_df = float(seen.sum() * (seen.sum() + 1) / noise) if noise else 1.0
        return Moves(moves, np.where(unseen > UNSEEN, np.nan, dfs), joint_df)

    def _freedom(self, clusters: Partition) -> Floats:
        """Without the clusters' leverages. Where a sample of the rows shows plenty, no pass is made."""
        rows, n = self.fitted.problem.rows, self.fitted.problem.moments.n
        each = partial(_shares, self.rule, self.fitted.unit, self.back @ self.directions.T)
        if rows.in_memory and n > 4 * GLIMPSE and clusters.count > 4 * PLENTY:
            seen = Partition.distinct(ArrayRows.of(rows.sample(GLIMPSE)), clusters.code)
            shares = seen.reduce(each)
            shares = shares[:, self.directions.any(axis=1) & ~self.is_skipped] * (n / GLIMPSE)
            is_typical = np.abs(shares.sum(axis=0) - 1) < 0.1  # or it has missed rows that matter
            if (is_typical & (_effective_count(shares) > 2 * PLENTY)).all():
                return np.full(len(self.directions), clusters.count - 1.0)
        counts = _effective_count(clusters.reduce(each))
        return np.where(counts < 2.5, np.nan, degrees(counts, clusters.count - 1))


def _effective_count(shares: Floats) -> Floats:
    """The clusters' shares add up to 1, less that of a penalty, which is not in doubt."""
    with np.errstate(divide="ignore"):
        return np.asarray(shares.sum(axis=0).clip(1) ** 2 / (shares * shares).sum(axis=0))


def _scores(rule: Rule, unit: float, block: Block) -> Floats:
    return unit * block.weigh(rule.scores(block))


def _shares(rule: Rule, unit: float, directions: Floats, block: Block, clusters: Levels) -> Floats:
    """Each cluster's share of the variance in each direction."""
    summing = clusters.indicators(weights(unit, block) * rule.curvature(block).clip(0)).T
    parts = np.array_split(directions, 1 + block.n * directions.shape[1] // CHUNK_CELLS, axis=1)
    return np.hstack([summing @ block.design.fitted(part) ** 2 for part in parts if part.size])


def _parts(rule: Rule, unit: float, axes: AnyAxes, code: Any, block: Block) -> dict[int, Floats]:
    """H of each cluster in the block."""
    rows, mass, codes = axes.project(block.design), weights(unit, block) * rule.curvature(block), code(block)
    order, identity = codes.argsort(kind="stable"), np.eye(len(axes.identity()))
    parts = {}
    for at in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        gram = Projected(rows.design.take(at), rows.squared_length[at]).gram(mass[at])
        parts[int(codes[at[0]])] = axes.whiten(gram) @ identity
    return parts


def _merged(left: dict[int, Floats], right: dict[int, Floats]) -> dict[int, Floats]:
    return left | {code: part + left.get(code, 0.0) for code, part in right.items()}
