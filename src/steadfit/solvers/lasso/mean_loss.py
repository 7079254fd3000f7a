"""The mean loss near a point, from passes over the rows."""

from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.losses import Loss
from steadfit.rows import ArrayRows, Block, Dense, Design, Rows
from steadfit.rows.base import one_in
from steadfit.rows.design import Levels, Stacked
from steadfit.rows.design.stacked import placed_parts
from steadfit.solvers.lasso.active_set import Hessian, Implicit
from steadfit.solvers.lasso.shrinkage import Shrinkage

FEW_SPARSE = 24  # columns, which are quicker written out
MAX_WRITTEN = 1000  # columns of a Hessian that is written out


class Probe(NamedTuple):
    beta: Floats
    value: float
    descent: Floats  # minus the gradient
    slope: float  # the root mean square of the rows' slopes
    curvature: float  # their mean curvature
    residuals: Floats  # of a few rows
    damping: float = 1.0  # the share of the usual damping that the next step gets

    def objective(self, shrinkage: Shrinkage) -> float:
        return self.value + shrinkage.value(self.beta)


@dataclass(frozen=True, eq=False)
class MeanLoss:
    """Any smooth convex loss."""

    rows: Rows
    loss: Loss
    n: int
    weight: float
    sizes: Floats
    n_stored: int  # numbers in a row
    stride: int = 1  # a probe keeps the residual of one row in so many

    @classmethod
    def on(cls, block: Block, loss: Loss, sizes: Floats) -> "MeanLoss":
        return cls(ArrayRows.of(block), loss, block.n, block.weight, sizes, block.design.n_stored)

    @property
    def is_quadratic(self) -> bool:
        return self.loss.exact_form == "squared"

    def on_sample(self) -> "MeanLoss | None":
        """The same on a sample that gives a good start, or None if the rows are few anyway."""
        size = min(max(self.n // 64, 40 * len(self.sizes), 3000), 200_000)
        return self.on(self.rows.sample(size), self.loss, self.sizes) if self.n >= 4 * size else None

    def probe(self, beta: Floats) -> Probe:
        totals, pull, residuals = self.rows.reduce(partial(_look, self.loss, beta, self.stride))
        value, square, curvature = totals / self.weight
        return Probe(beta, value, pull / self.weight, sqrt(square), curvature, np.concatenate(residuals))

    def hessian(self, beta: Floats, chosen: Ints, squares: Shrinkage) -> Hessian:
        """Of the `chosen` coefficients, which hold all that are not zero; with the penalty's part added."""
        columns, first = chosen[chosen > 0] - 1, int(chosen[0] > 0)
        curved = partial(_curved, self.loss, beta, columns)
        if len(chosen) <= min(MAX_WRITTEN, 200 + 10 * self.n_stored):  # else products with rows are quicker
            gram = self.rows.reduce(lambda block: curved(block).gram())
            return squares.added_to(gram[first:, first:] / self.weight)
        rows = Block.join(self.rows.reduce(lambda block: [curved(block)]))
        return Implicit.of(
            rows.design, rows.weigh(np.full(rows.n, 1 / self.weight)), squares.l2, squares.curves
        )


def residuals(block: Block, beta: Floats) -> Floats:
    """Without reading the dense columns whose coefficients are zero, if those are nearly all."""
    if isinstance(block.design, Dense) and 8 * np.count_nonzero(beta) < len(beta):
        columns = np.flatnonzero(beta[1:])
        return np.asarray(block.y - beta[0] - np.dot(block.design.select(columns), beta[1:][columns]))
    return block.residual(beta)


def _look(loss: Loss, beta: Floats, stride: int, block: Block) -> tuple[Floats, Floats, list[Floats]]:
    with np.errstate(all="ignore"):
        r = residuals(block, beta)
        slope = loss.slope(r)
        totals = [block.total(loss.value(r)), block.total(slope * slope), block.total(loss.curvature(r))]
        return np.array(totals), block.pull(slope), [r[one_in(stride, block.n)].copy()]


def _curved(loss: Loss, beta: Floats, columns: Ints, block: Block) -> Block:
    """Some columns of the rows where the loss bends, weighted by its curvature."""
    is_quadratic = loss.exact_form == "squared"
    mass = block.weigh(np.ones(block.n) if is_quadratic else loss.curvature(residuals(block, beta)))
    block, bent = Block(block.design, block.y, np.maximum(mass, 0.0), block.ids), np.flatnonzero(mass > 0)
    if 2 * len(bent) < block.n:  # the shorter way round
        block = block.take(bent)
    return block._replace(design=only(block.design, columns))


def only(design: Design, columns: Ints) -> Design:
    """Some of the columns, in rising order, stored much as they were."""
    if len(columns) == design.n_columns:
        return design
    if isinstance(design, Dense):
        return Dense(design.select(columns))
    if isinstance(design, Levels):
        codes = np.zeros(design.n_levels, np.intp)
        codes[1 + columns] = 1 + np.arange(len(columns))
        return Levels(codes[design.level], 1 + len(columns))
    if isinstance(design, Stacked):
        kept = [(part, np.flatnonzero(np.isin(at, columns)), at) for part, at in placed_parts(design)]
        parts = [only(part, own) for part, own, _ in kept]
        places = [columns.searchsorted(at[own]) for _, own, at in kept]
        return Stacked([Dense(np.empty((len(design), 0))), *parts], [np.arange(0), *places])
    from steadfit.rows.design.sparse import Sparse

    cells = design.sparse()[:, columns]
    return Dense(cells.toarray()) if len(columns) <= FEW_SPARSE else Sparse(cells)
