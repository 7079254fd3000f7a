"""The fit to all rows and one to each fold's training rows. Each starts from that at the last strength.

Under MSE one pass sums the products of the columns in each part, and those are all that the fits need.
Other losses, and wide rows, work in memory: on a sample, if there are many rows for each column.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints, typical_size, weighted_median
from steadfit.core.parallel import imap
from steadfit.losses import MAE, Loss
from steadfit.losses.averaged import Averaged
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.check import has_corner
from steadfit.losses.numerical import rounded, sharpened
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.rows.draw import draw
from steadfit.solvers.lasso.columns import NARROW, Columns, for_many_passes
from steadfit.solvers.lasso.exact import flat
from steadfit.solvers.lasso.mean_loss import (
    MeanLoss,
    Passed,
    Probe,
    Summed,
    products_from,
    products_of,
    residuals,
)
from steadfit.solvers.lasso.newton import advance, descend
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.problem import Problem
from steadfit.solvers.problem.moments import measure
from steadfit.solvers.quantile.proof import MAX_CELLS
from steadfit.solvers.tuning.folds import Folds, deal

SAMPLE = 20_000  # rows; or ROWS_PER_COLUMN for each column, if that is more
ROWS_PER_COLUMN = 200
LOOSE = 0.03  # on the gradient of a fit that only has to be scored, as a share of its sampling error
MOST_STEPS = 30
ROUNDING_OFF = 0.2  # of a typical residual: the width over which a corner is averaged
THREADED = 500_000  # cells, from which the fits run side by side


class Trials(ABC):
    columns: Columns
    folds: Folds
    n: int
    means: list[Any]  # the mean loss of all rows, and then of each fold's training rows
    points: list[Probe]  # where each of those stands
    weights: Floats  # of each fold's held-out rows
    is_quadratic = True  # so that a fit takes one step

    @abstractmethod
    def move(self, shrinkage: Shrinkage) -> Floats:
        """Fit with this penalty, and return each fold's held-out loss."""

    def training_loss(self, beta: Floats) -> float:
        return float(self.means[0].probe(beta).value)

    def least_loss(self, none: Shrinkage) -> float:
        """The training loss without the penalty."""
        return self.training_loss(descend(self.means[0], none, self.points[0])[0].beta)

    def rescored(self, scores: Floats) -> Floats:
        """The last word on the scores of the latest moves."""
        return scores


def trials_for(problem: Problem, loss: Loss) -> Trials:
    example = problem.rows.sample(1)
    is_squared = loss.exact_form == "squared"
    if is_squared and isinstance(example.design, Dense) and example.design.n_columns <= NARROW:
        folds, parts = deal(problem.rows, example)
        moments = problem.rows.reduce(partial(_by_part, measure, parts), _merged)
        first, *others = moments.values()
        vars(problem).setdefault("moments", sum(others, first))  # which saves the Problem its own pass
        columns = Columns.of(problem)
        products = {i: products_from(each, columns.shift) for i, each in moments.items()}
        return FromSums(columns, folds, products)
    columns = Columns.of(problem)
    if is_squared and columns.suit_gram:
        folds, parts = deal(columns.rows, example)
        return FromSums(columns, folds, columns.rows.reduce(partial(_by_part, products_of, parts), _merged))
    return FromRows(columns, loss)


class FromSums(Trials):
    def __init__(self, columns: Columns, folds: Folds, products: dict[int, Floats]) -> None:
        self.columns, self.folds, self.n = columns, folds, columns.n
        parts = np.array(sorted(products))
        training = [parts, *(parts[folds.trains(parts, held)] for held in folds.held)]
        self.means = [
            Summed.of(np.sum([products[i] for i in each], axis=0), columns.sizes) for each in training
        ]
        self.points = [mean.probe(np.zeros(len(columns.sizes))) for mean in self.means]
        self.tests = [Summed.of(products[held], columns.sizes) for held in folds.held]
        self.weights = np.array([products[held][0, 0] for held in folds.held])

    def move(self, shrinkage: Shrinkage) -> Floats:
        fits = zip(self.means, self.points, strict=True)
        self.points = [descend(mean, shrinkage, at)[0] for mean, at in fits]
        scored = zip(self.tests, self.points[1:], strict=True)
        return np.array([test.probe(at.beta).value for test, at in scored])


class FromRows(Trials):
    """A loss's open scale follows the residuals from strength to strength, as does the width at corners."""

    def __init__(self, columns: Columns, loss: Loss, start: Floats | None = None) -> None:
        size = min(max(SAMPLE, ROWS_PER_COLUMN * len(columns.sizes)), MAX_CELLS * columns.n // columns.cells)
        block = columns.rows.collect() if columns.n <= size else draw(columns.rows, size)
        block = for_many_passes(block)
        self.columns, self.block, self.n = columns, block, block.n
        self.is_quadratic = loss.exact_form == "squared"
        self.tolerance = LOOSE / max(block.n, 1000) ** 0.5
        self.folds, part_of = deal(ArrayRows.of(block), block)
        self.parts = np.concatenate(ArrayRows.of(block).reduce(lambda each: [part_of(each)]))
        w = block.weigh(np.ones(block.n))
        self.weights = np.bincount(self.parts, w)[self.folds.held].astype(np.float64)
        rows = ArrayRows.of(block._replace(extras={"part": self.parts}))
        whole = Passed(rows, loss, block.n, block.weight, columns.sizes, block.design.n_stored)
        self.means = [whole]
        for held in self.folds.held:
            weight = float(w @ self.folds.trains(self.parts, held))
            self.means.append(replace(whole, rows=rows.map(partial(self._training, held)), weight=weight))

        beta = flat(columns) if start is None else start
        r = residuals(block, beta)
        self.history = [r]  # of each row's residual while it is held out
        self.first_size = typical_size(r) or 1.0
        if loss.has_open_scale and weighted_median(np.abs(r), block.w) <= 1e-6 * self.first_size:
            # Most targets are equal. A flat fit has a scale of 0, which no weaker penalty would leave.
            loss = loss.with_noise_scale(min(block.total(np.abs(r)) / block.weight, self.first_size) or 1.0)
        self.loss = loss
        self.has_corner = has_corner(loss.with_noise_scale(self.first_size), r)
        self.followed = sharpened(loss) if self.has_corner else loss if loss.has_open_scale else rounded(loss)
        self.judge = MAE() if loss.has_open_scale else loss  # until the scale of the best fit is known
        self.means = [replace(mean, loss=self._loss_at(beta)) for mean in self.means]
        self.points = [mean.probe(beta) for mean in self.means]

    def move(self, shrinkage: Shrinkage) -> Floats:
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
        return self._scores(self.judge, r)

    def held_out(self) -> Block:
        """The rows that were held out, with their latest residuals as y."""
        return self.block._replace(y=self.history[-1]).take(np.flatnonzero(self.parts >= self.folds.held[0]))

    def training_loss(self, beta: Floats) -> float:
        return self.block.total(self.judge.value(residuals(self.block, beta))) / self.block.weight

    def least_loss(self, none: Shrinkage) -> float:
        if len(none.l1) > self.n:  # every row can be fitted
            return float(self.judge.value(np.append(self.history[0], 0.0)).min())
        beta = self.points[0].beta
        for _ in range(1 if self.followed is self.means[0].loss else 3):  # each narrows the scale
            mean = replace(self.means[0], loss=self._loss_at(beta, residuals(self.block, beta)))
            beta = descend(mean, none, mean.probe(beta), self.tolerance, MOST_STEPS)[0].beta
        return self.training_loss(beta)

    def rescored(self, scores: Floats) -> Floats:
        if not self.loss.has_open_scale:
            return scores
        history = self.history[-len(scores) :]
        loss = self.loss.with_noise_scale(self._noise(history[int((scores @ self.weights).argmin())]))
        return np.array([self._scores(loss, r) for r in history])

    def _scores(self, loss: Loss, r: Floats) -> Floats:
        return np.bincount(self.parts, self.block.weigh(loss.value(r)))[self.folds.held] / self.weights

    def _noise(self, r: Floats) -> float:
        return max(weighted_median(np.abs(r), self.block.w), 1e-6 * self.first_size) / GAUSSIAN_MAD

    def _loss_at(self, beta: Floats, r: Floats | None = None) -> Loss:
        loss = self.followed
        if self.loss.has_open_scale:
            loss = self.loss.with_noise_scale(self._noise(residuals(self.block, beta)))
        if not self.has_corner:
            return loss
        # Held-out residuals, unlike those of a wide fit, do not shrink to nothing.
        sizes = np.abs(self.history[-1][self.parts >= self.folds.held[0]] if r is None else r)
        return Averaged(loss, ROUNDING_OFF * max(typical_size(sizes), 1e-3 * self.first_size))

    def _training(self, held: int, block: Block) -> Block:
        """The other rows stay, with no weight, so that X is not copied."""
        return block._replace(w=block.weigh(self.folds.trains(block.extras["part"], held).astype(np.float64)))


def _by_part(summarise: Any, parts_of: Any, block: Block) -> dict[int, Any]:
    parts: Ints = parts_of(block)
    try:
        present = np.flatnonzero(np.bincount(parts)).tolist()
        return {i: summarise(block.take(np.flatnonzero(parts == i))) for i in present}
    except ValueError:
        block.check_finite()  # names the first bad cell of all
        raise


def _merged(left: dict[int, Any], right: dict[int, Any]) -> dict[int, Any]:
    return left | {i: left[i] + each if i in left else each for i, each in right.items()}
