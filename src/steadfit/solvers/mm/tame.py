"""Coordinates and a sample that wild cells cannot spoil.

One cell of 1e15 owns its column's mean and variance, and so the Problem's coordinates. Here they are
those of the same rows with the wild ones weighted down, which leaves the rank as it is.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints, Mask
from steadfit.rows import Block, Dense, Rows
from steadfit.rows.design.stacked import dense_part
from steadfit.rows.draw import draw
from steadfit.solvers.problem import Problem, Whitened
from steadfit.solvers.problem.grouping import GroupedMoments
from steadfit.solvers.problem.whitened import rotated, shifted, whiten_grouped

WILD = 1000.0  # robust spreads from the median
UNUSUAL = 4.0  # typical sizes, beyond which a cell lowers its row's say in a median fit


@dataclass(frozen=True)
class Bulk:
    """Where most values of each dense column, and lastly of the target, lie."""

    columns: Ints
    centre: Floats
    spread: Floats  # the median of the distances from the centre that are not 0; 0 if there are none

    @classmethod
    def of(cls, block: Block) -> "Bulk":
        numbers, columns = dense_part(block.design)
        table = np.vstack([numbers.dense().T, block.y])
        centre = np.sort(table, axis=1)[:, block.n // 2]
        distances = np.sort(np.abs(table - centre[:, None]), axis=1)
        middle = np.minimum(((distances == 0).sum(axis=1) + block.n - 1) // 2, block.n - 1)
        return cls(columns, centre, distances[np.arange(len(table)), middle])

    def distance(self, block: Block, among: Mask | bool = True) -> Floats:
        """How many spreads from its centre each row's furthest number lies, `among` some dense columns."""
        X, furthest = dense_part(block.design)[0].dense(), np.zeros(block.n)
        for j in np.flatnonzero((self.spread[:-1] > 0) & among):
            np.maximum(furthest, np.abs(X[:, j] - self.centre[j]) / self.spread[j], out=furthest)
        return furthest

    def restraint(self, block: Block) -> Floats:
        """A weight for each row that makes it count as if no cell of X were wild."""
        return say(self.distance(block), WILD)


def say(distance: Floats, limit: float) -> Floats:
    """A weight that makes a row count as if it lay no further out than `limit`."""
    share = limit / np.maximum(distance, limit)
    return np.maximum(share * share, 1e-280)


def with_little_say(rows: Rows, curved: list[int]) -> Rows:
    """With little weight on rows that hold unusual numbers. The columns of curves have no far cells."""
    bulk = Bulk.of(draw(rows, 1001))
    among = ~np.isin(bulk.columns, curved)
    return rows.map(lambda block: block._replace(w=block.weigh(say(bulk.distance(block, among), UNUSUAL))))


def rounding_of(whitened: Whitened, bulk: Bulk, theta: Floats) -> tuple[float, float]:
    """How far an ordinary row's residual may be off: from storing its values, and from a pass."""
    shift = None if whitened.grouped else whitened.shift
    sizes = np.abs([bulk.centre, bulk.centre if shift is None else bulk.centre - shift]) + bulk.spread
    coef = whitened.to_user(theta)[1 + bulk.columns]
    stored, computed = np.maximum(12 * EPS * sizes @ np.append(np.abs(coef), 1.0), 1e-140)
    return float(stored), float(computed)


def tame(problem: Problem) -> tuple[Whitened, Bulk, bool]:
    """The coordinates, and whether any cell was wild: if so, their least-squares fields mean nothing."""
    moments, rows = problem.moments, problem.rows
    bulk = Bulk.of(rows.collect() if moments.n <= 2000 else draw(rows, 1001))
    numbers = np.append(bulk.columns, -1)
    largest = moments.deviation[numbers] + np.abs(moments.mean[numbers] - bulk.centre)
    if not ((largest > WILD / 100 * bulk.spread) & (bulk.spread > 0)).any():
        return problem.whitened, bulk, False

    level = bulk.centre[-1] if problem.intercept else 0.0
    restrained = problem.on(rows.map(partial(_restrained, bulk)))
    if isinstance(restrained.moments, GroupedMoments):
        # A level with only wild rows is fitted, so its cells must be taken from their own mean.
        factor = restrained.factorise_grouped(replaced=bulk.columns)
        factor = replace(factor, grouping=replace(factor.grouping, target_shift=level))
        whitened = replace(
            whiten_grouped(rows, factor), quadratic=problem.penalty, curvature=problem.curvature
        )
        moved, shift = whitened.rows, np.array([level])
    else:
        whitened = restrained.whitened
        shift = np.append(np.zeros(rows.n_columns) if whitened.shift is None else whitened.shift[:-1], level)
        moved = rows.map(partial(_moved, shift, whitened.rotation), len(whitened.basis) - 1)
    return replace(whitened, rows=moved, weight=moments.weight, shift=shift), bulk, True


def dense_sample(
    problem: Problem, whitened: Whitened, wild: Bulk | None, size: int
) -> tuple[Whitened, Block]:
    """The final coordinates, and on them about `size` rows that stand for all, with every rare category.

    `wild` is the bulk if there are wild cells. The sample's weights sum to 1.
    """
    if whitened.n <= size:
        sample = whitened.rows.collect()
    else:
        mass = partial(_importance, whitened.shift, whitened.rotation, whitened.basis, wild)
        sample = _moved(whitened.shift, whitened.rotation, draw(problem.rows, size, mass))
    if wild is not None and whitened.rotation is None:
        whitened = replace(whitened, basis=_unmixed(whitened, wild, problem.intercept))
    shares = sample.weigh(np.ones(sample.n)) / sample.weight
    return whitened, Block(Dense(sample.project(whitened.basis)), sample.y, shares, sample.ids)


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
    return Block(block.design, np.zeros(block.n), block.weigh(bulk.restraint(block)), block.ids)


def _moved(shift: Floats | None, rotation: Floats | None, block: Block) -> Block:
    block = block if shift is None else shifted(shift, block)
    return block if rotation is None else rotated(rotation, block)


def _importance(
    shift: Floats | None, rotation: Floats | None, basis: Floats, bulk: Bulk | None, block: Block
) -> Floats:
    """Half by weight and half by leverage."""
    Z = _moved(shift, rotation, block).project(basis)
    if bulk is not None:
        Z *= np.sqrt(bulk.restraint(block))[:, None]
    importance: Floats = 1 + np.einsum("ij,ij->i", Z, Z) / max(Z.shape[1], 1)
    return importance
