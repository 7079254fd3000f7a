"""Coordinates and a sample that wild cells cannot spoil.

One cell of 1e15 owns its column's mean and variance, and so the Problem's whitened. Here the whitened is
that of the same rows with the wild ones weighted down, which leaves the rank as it is.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.rows import Block, Dense
from steadfit.rows.draw import draw
from steadfit.solvers.problem import Problem, Whitened

WILD = 1000.0  # robust spreads from the median


@dataclass(frozen=True)
class Bulk:
    """Where most values of each column of [X y] lie."""

    centre: Floats
    spread: Floats  # the median of the distances from the centre that are not 0; 0 if there are none

    @classmethod
    def of(cls, block: Block) -> "Bulk":
        table = np.vstack([block.X.T, block.y])
        centre = np.sort(table, axis=1)[:, block.n // 2]
        distances = np.sort(np.abs(table - centre[:, None]), axis=1)
        middle = np.minimum(((distances == 0).sum(axis=1) + block.n - 1) // 2, block.n - 1)
        return cls(centre, distances[np.arange(len(table)), middle])

    def restraint(self, X: Floats) -> Floats:
        """A weight for each row that makes it count as if no cell of X were wild."""
        limit = WILD * np.where(self.spread > 0, self.spread, np.inf)[:-1]
        wildness: Floats = (np.abs(X - self.centre[:-1]) / limit).max(axis=1, initial=1.0)
        return np.maximum(wildness**-2.0, 1e-280)


@dataclass(frozen=True)
class Tamed:
    whitened: Whitened  # its rows have their own weights again; its least-squares fields are not to be used
    bulk: Bulk
    sample: Block  # on the columns of the basis; its weights sum to 1

    def rounding(self, theta: Floats) -> tuple[float, float]:
        """How far an ordinary row's residual may be off: from storing its values, and from a pass."""
        centre, shift = self.bulk.centre, self.whitened.shift
        sizes = np.abs([centre, centre if shift is None else centre - shift]) + self.bulk.spread
        coef = self.whitened.to_user(self.whitened.basis @ theta)[1:]
        stored, computed = np.maximum(12 * EPS * sizes @ np.append(np.abs(coef), 1.0), 1e-140)
        return float(stored), float(computed)


def tame(problem: Problem, size: int) -> Tamed:
    """The whitened, and about `size` rows that stand for them all, with every rare category among them."""
    moments, rows = problem.moments, problem.rows
    bulk = Bulk.of(rows.collect() if moments.n <= size else draw(rows, 1001))
    largest = moments.deviation + np.abs(moments.mean - bulk.centre)
    restraint = None
    whitened = problem.whitened
    if ((largest > WILD / 100 * bulk.spread) & (bulk.spread > 0)).any():
        restraint = bulk
        level = bulk.centre[-1] if problem.intercept else 0.0
        whitened = Problem(rows.map(partial(_restrained, bulk)), problem.intercept).whitened
        shift = np.append(np.zeros(rows.n_columns) if whitened.shift is None else whitened.shift[:-1], level)
        moved = rows.map(partial(_moved, shift, whitened.rotation), len(whitened.basis) - 1)
        whitened = replace(whitened, rows=moved, weight=moments.weight, shift=shift)

    if moments.n <= size:
        sample = whitened.rows.collect()
    else:
        mass = partial(_importance, whitened.shift, whitened.rotation, whitened.basis, restraint)
        sample = _moved(whitened.shift, whitened.rotation, draw(rows, size, mass))
    if restraint is not None and whitened.rotation is None:
        whitened = replace(whitened, basis=_unmixed(whitened, bulk, problem.intercept))
    shares = sample.weigh(np.ones(sample.n)) / sample.weight
    return Tamed(whitened, bulk, Block(Dense(sample.project(whitened.basis)), sample.y, shares, sample.ids))


def _unmixed(whitened: Whitened, bulk: Bulk, intercept: bool) -> Floats:
    """A basis that only centres and scales. A wild row that is fitted then swamps one entry of a matrix."""
    assert whitened.shift is not None
    kept = np.flatnonzero(whitened.basis[1:].any(axis=1))
    columns = np.arange(len(kept)) + intercept
    spread = bulk.spread[kept] + (0 if intercept else np.abs(bulk.centre[kept]))
    basis = np.zeros_like(whitened.basis)
    basis[1 + kept, columns] = np.abs(whitened.basis[1 + kept, columns])
    basis[1 + kept[spread > 0], columns[spread > 0]] = 1 / spread[spread > 0]
    if intercept:
        basis[0] = (whitened.shift - bulk.centre)[:-1] @ basis[1:]
        basis[0, 0] = 1.0
    return basis


def _restrained(bulk: Bulk, block: Block) -> Block:
    return Block(block.design, np.zeros(block.n), block.weigh(bulk.restraint(block.X)), block.ids)


def _moved(shift: Floats | None, rotation: Floats | None, block: Block) -> Block:
    if shift is not None:
        block = block._replace(
            design=Dense(block.X - shift[:-1] if shift[:-1].any() else block.X), y=block.y - shift[-1]
        )
    return block if rotation is None else block._replace(design=Dense(block.project(rotation)))


def _importance(
    shift: Floats | None, rotation: Floats | None, basis: Floats, bulk: Bulk | None, block: Block
) -> Floats:
    """Half by weight and half by leverage."""
    Z = _moved(shift, rotation, block).project(basis)
    if bulk is not None:
        Z *= np.sqrt(bulk.restraint(block.X))[:, None]
    importance: Floats = 1 + np.einsum("ij,ij->i", Z, Z) / max(Z.shape[1], 1)
    return importance
