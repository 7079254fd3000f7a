"""The sandwich B⁻¹ M B⁻¹ for independent rows, which holds however the noise varies among them.

With score s, curvature c and weights w that average 1, B = sum w c z z' and M = sum w² s² z z'.
A penalty P adds to B. It also adds to M, as the prior that it stands for: the bias that it causes is then
part of the error, and a curve's band covers on average over the rows (Nychka 1988).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.inference.axes import AnyAxes, Projected
from steadfit.inference.covariance import Covariance, UserMap
from steadfit.inference.geometry import ALONE, Geometry
from steadfit.inference.scores import Rule
from steadfit.inference.uncertainty import Unavailable
from steadfit.inference.variance.fitted import Fitted
from steadfit.rows import Block
from steadfit.solvers.linalg import inverse_root

HIGH = 0.1  # leverage
PLENTY = 500  # degrees of freedom; more change nothing, so they are not counted
GROWTH = 2.0  # the most by which leverage multiplies the square of a score that is at its bound
MUTED = 1e7  # times the average noise, for a row that is to have no say in a joint test
FLAT = 1e-9  # a direction with less than this share of the mean curvature has none
NO_CURVATURE = "Too few rows lie close to the fit."


class Means(NamedTuple):
    """Weighted, over the rows."""

    squares: float  # of the scores
    curvature: float
    curvature_squares: float
    weight: float
    curved: float  # the share of rows that have any curvature


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The matrices are sums on the axes of `geometry`, without the penalty."""

    fitted: Fitted
    rule: Rule
    bread: Any
    meat: Any
    cushion: Any  # for joint tests: more noise for each direction that rests on very few rows
    means: Means
    largest_leverage: float

    @classmethod
    def of(cls, fitted: Fitted, rule: Rule, power: float | None = None) -> "Sandwich":
        """Each s² is divided by (1 - leverage) ** `power`, or else is that of the row left out."""
        n, geometry, axes = fitted.n, fitted.geometry, fitted.geometry.axes
        each = partial(_sums, rule, geometry, fitted.unit, power)
        totals, leverages, bread, meat, alone, cushion = fitted.problem.rows.reduce(each)
        means = Means(*(totals / n).tolist())
        average = means.squares * n / fitted.df
        # A row that fixes a coefficient by itself cannot show its noise, so it is given the average.
        meat = axes.whiten(meat + average * alone)
        if rule.loss.exact_form == "squared":  # the axes were made so
            bread = n * (axes.identity() - geometry.penalty)
        else:
            bread = axes.whiten(bread)
        cushion = axes.whiten(average * cushion) if power != 0 else 0.0 * meat
        return cls(fitted, rule, bread, meat, cushion, means, max(leverages))

    @once
    def is_ample(self) -> bool:
        """Whether every coefficient surely rests on plenty of rows, with much the same curvature."""
        return self.largest_leverage * PLENTY < 1 and self.has_curvature(1 / 3)

    def has_curvature(self, share: float) -> bool:
        """Whether every direction has this share of the mean."""
        n, geometry, mean = self.fitted.n, self.fitted.geometry, self.means.curvature
        least = share * n * mean * geometry.axes.identity()
        return mean > 0 and inverse_root(self.bread + n * geometry.penalty - least) is not None

    @once
    def root(self) -> Any:
        """K with K K' = B⁻¹, which keeps the shape of B; None if some direction has no curvature."""
        if self.rule.loss.exact_form == "squared":
            return self.fitted.geometry.axes.identity() * self.fitted.n**-0.5
        bread = self.bread + self.fitted.n * self.fitted.geometry.penalty
        return inverse_root(bread) if self.has_curvature(FLAT) else None

    @once
    def axes(self) -> AnyAxes:
        """Those on which B is the identity."""
        if self.root is None:
            raise Unavailable(NO_CURVATURE)
        return self.fitted.geometry.axes.times(self.root)

    def middle(self, meat: Any) -> Any:
        """The covariance on `axes`, for such an M."""
        dispersion = self.means.squares * self.means.weight / self.means.curvature
        prior = self.fitted.n * dispersion * self.fitted.geometry.penalty
        return self.root.T @ (meat + prior) @ self.root

    @once
    def back(self) -> UserMap:
        return self.axes.to_user()

    def covariance(self, meat: Any) -> Covariance:
        return Covariance.of(self.back, self.middle(meat))


def weights(unit: float, block: Block) -> Floats:
    return np.full(block.n, unit) if block.w is None else unit * block.w


def _left_out(rule: Rule, block: Block, squares: Floats, free: Floats) -> Floats:
    """Left out, a row has the residual r / `free`, so under least squares this is HC3.

    A score at its bound cannot grow so. It is allowed some growth, as those of a small level balance each
    other, but more would feed on itself in secants.py. A loss that is not convex may move the fit anywhere.
    """
    if rule.tau is not None:
        return np.asarray(squares / np.sqrt(free))
    whole = squares / free**2
    if rule.loss.exact_form == "squared" or not rule.loss.convex:
        return whole
    return np.minimum(whole, np.maximum(rule.loss.slope(rule.residual(block) / free) ** 2, GROWTH * squares))


def _sums(
    rule: Rule, geometry: Geometry, unit: float, power: float | None, block: Block
) -> tuple[Floats, list[float], Any, Any, Any, Any]:
    """Totals for `Means`, the largest leverage, B, M; and for s = 1, M of lone rows, and the cushion."""
    rows, w = geometry.axes.project(block.design), weights(unit, block)
    leverage = geometry.leverage(block, rows.squared_length)
    squares, curvature = rule.squares(block), rule.curvature(block, rows)
    each_weight = w / block.copies
    totals = np.array([squares, curvature, curvature**2, each_weight, curvature > 0]) @ w

    mass, free, largest = w * each_weight, 1 - np.minimum(leverage, ALONE), float(leverage.max())
    squares = _left_out(rule, block, squares, free) if power is None else squares / free**power
    meat = rows.gram(mass * squares * (leverage <= ALONE if power != 0 else 1.0))
    bread = alone = cushion = 0.0 * meat
    if rule.loss.exact_form != "squared":
        bread = rows.gram(w * curvature)
    if largest > HIGH and power != 0:
        high = np.flatnonzero(leverage > HIGH)
        few, is_alone = Projected(rows.design.take(high), rows.squared_length[high]), leverage[high] > ALONE
        alone = few.gram(mass[high] * is_alone)
        # A small level's residuals may happen to agree. A quantile's scores are known without them.
        cushion = few.gram(mass[high] * np.where(is_alone, MUTED, 2 * leverage[high] ** 2 * (not rule.tau)))
    return totals, [largest], bread, meat, alone, cushion
