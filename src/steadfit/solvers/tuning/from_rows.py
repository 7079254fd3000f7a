"""Cross-validation under any loss, in memory: on a sample, if there are many rows for each column.

Each fit starts from that at the last strength, and stops well within its sampling error. A loss's open
scale follows the residuals from strength to strength, as does the width over which a corner is averaged.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, typical_size, weighted_median
from steadfit.core.parallel import imap
from steadfit.losses import MAE, Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.check import has_corner
from steadfit.losses.numerical import rounded, sharpened
from steadfit.rows import ArrayRows, Block
from steadfit.solvers.columns import Columns, for_many_passes
from steadfit.solvers.lasso.mean_loss import MeanLoss, Probe, residuals
from steadfit.solvers.lasso.newton import advance, descend, is_optimal
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.quantile.proof import MAX_CELLS
from steadfit.solvers.tuning.dealing import deal, sample

SAMPLE = 20_000  # rows; or ROWS_PER_COLUMN for each column, if that is more
ROWS_PER_COLUMN = 200
LOOSE = 0.1  # on the gradient of a fit that only has to be scored, as a share of its sampling error
MOST_STEPS = 30
NARROWEST = 0.2  # of a typical residual: the width over which a corner is averaged
SPENT = 1e-8  # a fit whose loss has so small a gradient is the unpenalised one
FARTHEST = 1e6  # spreads of the target
THREADED = 500_000  # cells, from which the fits run side by side


class FromRows:
    """Lists hold the fit to all rows first, and then that to each fold's training rows."""

    def __init__(self, columns: Columns, loss: Loss, start: Floats | None = None) -> None:
        size = min(max(SAMPLE, ROWS_PER_COLUMN * len(columns.sizes)), MAX_CELLS * columns.n // columns.cells)
        self.block = block = for_many_passes(_pulled_in(sample(columns.rows, size), loss))
        self.columns, self.n, self.is_quadratic = columns, block.n, loss.exact_form == "squared"
        self.tolerance = LOOSE / max(block.n, 1000) ** 0.5
        self.folds, part_of = deal(ArrayRows.of(block))
        self.parts, w = part_of(block), block.weigh(np.ones(block.n))
        self.is_held = self.parts >= self.folds.held[0]
        self.weights = np.bincount(self.parts, w)[self.folds.held]

        beta = columns.flat_fit(block) if start is None else start
        r = residuals(block, beta)
        self.history = [r]  # of each row's residual while it is held out
        self.first_size = typical_size(r) or 1.0
        heights = loss.with_noise_scale(self.first_size).value(self.first_size * np.array([-3.0, 0.0, 3.0]))
        self.ordinary_loss = float(np.ptp(heights))  # which wild targets do not inflate
        self.least_noise = 1e-6 * self.first_size
        if loss.has_open_scale and self._noise(r) <= self.least_noise:
            # Most targets are equal. A flat fit has a scale of 0, which no weaker penalty would leave.
            loss = loss.with_noise_scale(min(block.total(np.abs(r)) / block.weight, self.first_size) or 1.0)
        self.loss = loss
        self.has_corner = has_corner(loss.with_noise_scale(self.first_size), r)
        self.followed = sharpened(loss) if self.has_corner else loss if loss.has_open_scale else rounded(loss)
        self.judge = MAE() if loss.has_open_scale else loss  # until the scale of the best fit is known
        whole = MeanLoss.on(block._replace(extras={"part": self.parts}), self._loss_at(beta), columns.sizes)
        self.means = [whole]
        for held in self.folds.held:
            weight = float(w @ self.folds.trains(self.parts, held))
            self.means.append(
                replace(whole, rows=whole.rows.map(partial(self._training, held)), weight=weight)
            )
        self.points = [mean.probe(beta) for mean in self.means]

    def largest_pulls(self, shrinkage: Shrinkage) -> Floats:
        """On each coefficient, in any of the fits with this penalty."""
        for _ in range(2):  # the second move has the scale of the first one's residuals
            self.move(shrinkage)
        return np.asarray(np.abs([point.descent for point in self.points]).max(axis=0))

    def least_loss(self, none: Shrinkage) -> float:
        if len(none.l1) > self.n:  # every row can be fitted
            return float(self.judge.value(np.append(self.history[0], 0.0)).min())
        beta = self.points[0].beta
        for _ in range(1 if self.followed is self.means[0].loss else 3):  # each narrows the scale
            mean = replace(self.means[0], loss=self._loss_at(beta, residuals(self.block, beta)))
            beta = descend(mean, none, mean.probe(beta), self.tolerance, MOST_STEPS)[0].beta
        return self._training_loss(beta)

    def follow(self, unit: Shrinkage, strengths: Floats) -> Iterator[tuple[Floats, Floats]]:
        """At each strength: the fit to all rows, and its loss followed by each fold's held-out loss."""
        for strength in strengths:
            self.move(unit.times(strength))
            beta = self.points[0].beta
            yield beta, np.append(self._training_loss(beta), self._scores(self.judge, self.history[-1]))
            has_collapsed = (
                self.loss.has_open_scale and self._noise(residuals(self.block, beta)) <= self.least_noise
            )
            if has_collapsed or is_optimal(self.means[0], unit.times(0.0), self.points[0], SPENT):
                return

    def rescored(self, scores: Floats) -> Floats:
        """The held-out losses at the latest strengths, with an open scale fixed at that of the best."""
        if not self.loss.has_open_scale:
            return scores
        history = self.history[-len(scores) :]
        loss = self.loss.with_noise_scale(self._noise(history[int((scores @ self.weights).argmin())]))
        return np.array([self._scores(loss, r) for r in history])

    def move(self, shrinkage: Shrinkage) -> None:
        loss = self._loss_at(self.points[0].beta)

        def fit(i: int) -> tuple[MeanLoss, Probe]:
            mean, at = replace(self.means[i], loss=loss), self.points[i]
            at = at if loss is self.means[i].loss else mean.probe(at.beta)
            at = advance(mean, shrinkage, at, self.tolerance)
            return mean, descend(mean, shrinkage, at, self.tolerance, MOST_STEPS)[0]

        each = imap if self.n * self.block.design.n_stored > THREADED else map
        self.means, self.points = map(list, zip(*each(fit, range(len(self.means))), strict=True))
        r = self.history[0].copy()
        for held, at in zip(self.folds.held, self.points[1:], strict=True):
            np.copyto(r, residuals(self.block, at.beta), where=self.parts == held)
        self.history.append(r)

    def _training(self, held: int, block: Block) -> Block:
        """The other rows stay, with no weight, so that X is not copied."""
        return block._replace(w=block.weigh(self.folds.trains(block.extras["part"], held).astype(np.float64)))

    def _training_loss(self, beta: Floats) -> float:
        return self.block.total(self.judge.value(residuals(self.block, beta))) / self.block.weight

    def _scores(self, loss: Loss, r: Floats) -> Floats:
        return np.bincount(self.parts, self.block.weigh(loss.value(r)))[self.folds.held] / self.weights

    def _noise(self, r: Floats) -> float:
        return max(weighted_median(np.abs(r), self.block.w) / GAUSSIAN_MAD, self.least_noise)

    def _loss_at(self, beta: Floats, r: Floats | None = None) -> Loss:
        loss = self.followed
        if self.loss.has_open_scale:
            loss = self.loss.with_noise_scale(self._noise(residuals(self.block, beta)))
        if not self.has_corner:
            return loss
        # Held-out residuals, unlike those of a wide fit, do not shrink to nothing.
        size = typical_size(self.history[-1][self.is_held] if r is None else r)
        tau = loss.quantile_level or 0.0  # a wider one takes fewer steps, but would move a far quantile
        return Averaged(loss, max(min(tau, 1 - tau), NARROWEST) * max(size, 1e-3 * self.first_size))


def _pulled_in(block: Block, loss: Loss) -> Block:
    """Along a straight tail of the loss, a wild target moves no fit, but would leave the scores no digits."""
    centre = weighted_median(block.y, block.w)
    reach = FARTHEST * typical_size(block.y - centre)
    if np.abs(block.y - centre).max() <= reach:
        return block
    slope, far = loss.with_noise_scale(reach / FARTHEST).slope, np.array([-reach, reach])
    is_straight = np.allclose(slope(far / 2), slope(far), atol=0)
    return block._replace(y=block.y.clip(*(centre + far))) if is_straight else block
