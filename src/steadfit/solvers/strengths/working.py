"""Strengths under any other loss, by least squares on a working target: fit + slope / mean curvature.

That target has the same Gram matrix in every round, and a wild row moves it no further than the loss
lets it pull (Oh, Nychka and Lee 2007). The loss is averaged over a share of the residuals' size, which
gives a quantile's corner a curvature: the density there. Between rounds the fit is brought near the
optimum by conjugate gradients, which take passes but no new factor.
"""

from functools import partial
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, typical_size, value_at, weighted_median
from steadfit.core.progress import track
from steadfit.losses import Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.rows import Block, Rows
from steadfit.rows.design import Bordered
from steadfit.rows.draw import draw
from steadfit.solvers.linalg import line_search
from steadfit.solvers.problem import Problem
from steadfit.solvers.strengths.axes import PenaltyAxes

SAMPLE = 20_000  # rows, from which the size of the residuals is taken
WIDTH = 0.25  # of the size that three quarters of the residuals stay within
# A fit that passes through rows is noisier than that to the averaged loss, above all in a tail. In trials
# on even and uneven noise, taking the noise as this much larger came closest to the true quantiles.
# It is for bends only: levels are all alike, and would all fade at once.
CAUTION = 2.0
TIED = 0.25  # of the rows
MAX_ROUNDS = 25
DESCENTS = 6  # in a round
STEPS = 4  # of the strengths, in a round
SETTLED = 0.05  # the change in a fit, squared and in standard errors, that is not worth a pass


class Working(NamedTuple):
    """Penalties are in the units of least squares: the loss's own are `curvature` times as large."""

    strengths: Floats
    coef: Floats
    freedom: Floats
    curvature: float = 1.0


class _Slopes(NamedTuple):
    """Means over the rows."""

    pull: Floats
    square: float
    curvature: float


class Rounds:
    def __init__(self, problem: Problem, axes: PenaltyAxes, fixed: Floats) -> None:
        self.axes, self.fixed, self.weight = axes, fixed, problem.moments.weight
        self.sample = problem.rows.collect() if problem.moments.n <= SAMPLE else draw(problem.rows, SAMPLE)
        self.rows: Rows = problem.rows
        # Where the target is mostly 0, say, the fit is exact. Those rows tell nothing of the noise elsewhere.
        values, counts = np.unique(self.sample.y, return_counts=True)
        if TIED * self.sample.n < counts.max() < self.sample.n - 10:
            self.sample = self.sample.take(np.flatnonzero(self.sample.y != values[counts.argmax()]))
        self.centre = weighted_median(self.sample.y, self.sample.w) * problem.intercept
        self.spread = (
            typical_size(self.sample.y - self.centre) or float(problem.spread[-1]) or abs(self.centre) or 1.0
        )

    def beta(self, coef: Floats) -> Floats:
        beta = self.axes.beta(coef)
        beta[0] += self.centre
        return beta

    def run(self, loss: Loss, strengths: Floats, coef: Floats) -> Working:
        likelihood = self.axes.likelihood
        root, freedom = likelihood.root(likelihood.diagonal(strengths) + self.fixed)
        scale, width = self._sizes(coef, 0.0)
        caution = 1.0 if loss.smooth else np.where(likelihood.is_graded, CAUTION, 1.0)
        slack = np.clip(len(likelihood.gram.corner) / 15_000, 0.02, 0.08)  # a wide fit pays more for a round
        for _ in track(range(MAX_ROUNDS), "Choosing how flexible the curves are"):
            look = partial(self._slopes, loss.with_noise_scale(scale) if loss.has_open_scale else loss, width)
            coef, here = self._descend(look, coef, likelihood.diagonal(strengths), root)
            before, (scale, width) = width, self._sizes(coef, freedom.sum())
            if width < before / 2:  # much of what looked like noise was not
                continue
            fitted, moved = likelihood.gram @ coef, here.pull / here.curvature
            noise = max(here.square / here.curvature**2, width**2 / 4)  # a loss may be flat round 0
            square = noise + float(coef @ (fitted + 2 * moved))
            fixed = self.fixed / here.curvature
            found = likelihood.maximise(fitted + moved, square, strengths, fixed, STEPS, caution)
            change = np.abs(found.freedom - freedom).sum()
            strengths, root, freedom = found.strengths, found.root, found.freedom
            if change <= slack * freedom.sum() and abs(log(width / before)) < 2.5 * slack:
                break
        return Working(strengths, coef, freedom, here.curvature)

    def _sizes(self, coef: Floats, freedom: float) -> tuple[float, float]:
        """The robust deviation of the noise, and the width to average the loss over."""
        sample, used = self.sample, freedom / self.axes.likelihood.n
        sizes = np.abs(sample.residual(self.beta(coef))) / sqrt(max(1 - used, 0.01))
        median, most = (value_at(sizes, sample.w, share * sample.weight) for share in (0.5, 0.75))
        # A quantile fit passes through about as many rows as it has degrees of freedom. They are no density.
        beyond_those = value_at(sizes, sample.w, min(2 * used, 0.75) * sample.weight)
        width = max(WIDTH * min(most, 10 * median), beyond_those, 1e-6 * self.spread)
        return max(median / GAUSSIAN_MAD, width), width

    def _slopes(self, loss: Loss, width: float, coef: Floats) -> _Slopes:
        pull, sums = self.rows.reduce(partial(_sums, Averaged(loss, width), self.beta(coef)))
        square, curvature = sums / self.weight
        # Far from the optimum no row may lie where the loss bends.
        least = 1e-3 * sqrt(square) / max(width, self.spread) or 1.0
        return _Slopes(self.axes.turn(pull) / self.weight, square, curvature if curvature > 0 else least)

    def _descend(
        self, look: "partial[_Slopes]", coef: Floats, diagonal: Floats, root: Bordered
    ) -> tuple[Floats, _Slopes]:
        """Conjugate gradients after Polak and Ribière, with the factor of the working fit as their guide."""
        here = look(coef)
        curvature, n = here.curvature, self.axes.likelihood.n
        penalty = curvature * diagonal + self.fixed
        direction, last_descent, last_gain = 0 * coef, 0 * coef, np.inf
        for _ in range(DESCENTS):
            descent = here.pull - penalty * coef
            step = root @ (descent @ root) / curvature
            gain = float(descent @ step)
            if gain * curvature * n <= SETTLED * here.square:
                break
            direction = step + max(float(gain - last_descent @ step) / last_gain, 0.0) * direction
            direction = direction if descent @ direction > 0 else step
            seen = {0.0: here}

            def slope_at(
                t: float, coef: Floats = coef, along: Floats = direction, seen: dict[float, _Slopes] = seen
            ) -> float:
                seen[t] = look(coef + t * along)
                return -float((seen[t].pull - penalty * (coef + t * along)) @ along)

            t = line_search(slope_at, -float(descent @ direction), 0.5)
            coef, here, last_descent, last_gain = coef + t * direction, seen[t], descent, gain
        return coef, here


def _sums(loss: Loss, beta: Floats, block: Block) -> tuple[Floats, Floats]:
    with np.errstate(all="ignore"):
        r = block.residual(beta)
        slopes = loss.slope(r)
        return block.pull(slopes), np.array([block.total(slopes * slopes), block.total(loss.curvature(r))])
