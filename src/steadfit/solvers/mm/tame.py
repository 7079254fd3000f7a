"""Coordinates and a sample that wild cells cannot spoil.

One cell of 1e15 owns its column's mean and variance, and so the Problem's frame. Here the frame is
that of the same rows with the wild ones weighted down, which leaves the rank as it is.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.arrays import EPS, Floats
from steadfit.rows import Block
from steadfit.rows.draw import draw
from steadfit.solvers.problem import Frame, Problem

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
    frame: Frame  # its rows have their own weights again; its least-squares fields are not to be used
    bulk: Bulk
    sample: Block  # on the columns of the basis; its weights sum to 1

    def rounding(self, theta: Floats) -> tuple[float, float]:
        """How far an ordinary row's residual may be off: from storing its values, and from a pass."""
        centre, shift = self.bulk.centre, self.frame.shift
        sizes = np.abs([centre, centre if shift is None else centre - shift]) + self.bulk.spread
        coef = self.frame.to_user(self.frame.basis @ theta)[1:]
        stored, computed = np.maximum(12 * EPS * sizes @ np.append(np.abs(coef), 1.0), 1e-140)
        return float(stored), float(computed)


def tame(problem: Problem, size: int) -> Tamed:
    """The frame, and about `size` rows that stand for them all, with every rare category among them."""
    moments, rows = problem.moments, problem.rows
    bulk = Bulk.of(rows.collect() if moments.n <= size else draw(rows, 1001))
    largest = moments.deviation + np.abs(moments.mean - bulk.centre)
    restraint = None
    frame = problem.frame
    if ((largest > WILD / 100 * bulk.spread) & (bulk.spread > 0)).any():
        restraint = bulk
        level = bulk.centre[-1] if problem.intercept else 0.0
        frame = Problem(rows.map(partial(_restrained, bulk)), problem.intercept).frame
        shift = np.append(np.zeros(rows.n_columns) if frame.shift is None else frame.shift[:-1], level)
        moved = rows.map(partial(_moved, shift, frame.rotation), len(frame.basis) - 1)
        frame = replace(frame, rows=moved, weight=moments.weight, shift=shift)

    if moments.n <= size:
        sample = frame.rows.collect()
    else:
        mass = partial(_importance, frame.shift, frame.rotation, frame.basis, restraint)
        sample = _moved(frame.shift, frame.rotation, draw(rows, size, mass))
    if restraint is not None and frame.rotation is None:
        frame = replace(frame, basis=_unmixed(frame, bulk, problem.intercept))
    shares = sample.weigh(np.ones(sample.n)) / sample.weight
    return Tamed(frame, bulk, Block(sample.design(frame.basis), sample.y, shares, sample.ids))


def _unmixed(frame: Frame, bulk: Bulk, intercept: bool) -> Floats:
    """A basis that only centres and scales. A wild row that is fitted then swamps one entry of a matrix."""
    assert frame.shift is not None
    kept = np.flatnonzero(frame.basis[1:].any(axis=1))
    columns = np.arange(len(kept)) + intercept
    spread = bulk.spread[kept] + (0 if intercept else np.abs(bulk.centre[kept]))
    basis = np.zeros_like(frame.basis)
    basis[1 + kept, columns] = np.abs(frame.basis[1 + kept, columns])
    basis[1 + kept[spread > 0], columns[spread > 0]] = 1 / spread[spread > 0]
    if intercept:
        basis[0] = (frame.shift - bulk.centre)[:-1] @ basis[1:]
        basis[0, 0] = 1.0
    return basis


def _restrained(bulk: Bulk, block: Block) -> Block:
    return Block(block.X, np.zeros(block.n), block.weigh(bulk.restraint(block.X)), block.ids)


def _moved(shift: Floats | None, rotation: Floats | None, block: Block) -> Block:
    if shift is not None:
        block = block._replace(X=block.X - shift[:-1] if shift[:-1].any() else block.X, y=block.y - shift[-1])
    return block if rotation is None else block._replace(X=block.design(rotation))


def _importance(
    shift: Floats | None, rotation: Floats | None, basis: Floats, bulk: Bulk | None, block: Block
) -> Floats:
    """Half by weight and half by leverage."""
    Z = _moved(shift, rotation, block).design(basis)
    if bulk is not None:
        Z *= np.sqrt(bulk.restraint(block.X))[:, None]
    importance: Floats = 1 + np.einsum("ij,ij->i", Z, Z) / max(Z.shape[1], 1)
    return importance
