"""Stochastic gradient descent on shuffled mini-batches.

With a given step it is the plain method, which never settles: each batch pulls its own way. Left to
itself it subtracts from each batch's gradient that batch's gradient at the start of the round and adds
the full one (SVRG: Johnson and Zhang 2013), so that the noise fades as it nears the minimum.
"""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import chain, count

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.parallel import imap
from steadfit.core.settings import whole_number
from steadfit.losses import Loss
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.iterative import product, steps
from steadfit.solvers.iterative.descent import Descent
from steadfit.solvers.iterative.driver import LIMIT, MAX_STEPS, drive
from steadfit.solvers.iterative.landscape import Landscape, Point
from steadfit.solvers.problem import Problem, Whitened

BATCH = 32
EPOCHS = 100  # at most, with a given step or batch size and no count
ROUND = 32  # batches between full gradients, while batches grow
LARGEST_BATCH = 2048  # beyond this, growing batches become all the rows
GATHERED = 200_000  # cells shuffled into place at once
STREAMED = 20_000_000  # cells of a streamed table held at once

OnBatch = Callable[[Block, Floats], Floats]


@dataclass(frozen=True)
class SGD(Descent):
    """Descend by mini-batches, on any convex loss. It has the settings of GradientDescent, and:

    iterations: take exactly this many mini-batch steps; the history has each of them.
    epochs: or visit every row exactly this many times; the history has each epoch.
    batch_size: rows in a batch; 32 by default.
    seed: of the shuffling.

    With none of these and no step, batches start small and grow until they hold all the rows, so that
    it converges. The history then has one entry for each size.
    """

    _: KW_ONLY
    epochs: int | None = None
    batch_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("seed", self.seed, 0, 2**63 - 1)
        if self.epochs is not None:
            whole_number("epochs", self.epochs, 0, MAX_STEPS)
        if self.batch_size is not None:
            whole_number("batch_size", self.batch_size)
        if self.epochs is not None and self.iterations is not None:
            raise UsageError("Give iterations (mini-batch steps) or epochs (passes over the rows), not both.")

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        landscape = self.landscape(problem, loss)
        growing = (self.step, self.iterations, self.epochs, self.batch_size) == (None,) * 4
        if growing:
            steps.check_automatic(landscape)
        start = self.first_point(landscape)
        random = np.random.default_rng(self.seed)
        size = self.batch_size or BATCH
        epochs = (_epoch(landscape.whitened, size, random) for _ in count())
        unit, limit = "epoch", EPOCHS
        if self.iterations is not None:
            unit, epochs = "step", (iter([batch]) for batch in chain.from_iterable(epochs))
        if self.step is not None:
            rule = _plain(landscape, start, epochs, self.step, self.momentum)
        elif not growing:
            rule = _reduced(landscape, start, epochs, self.momentum)
        else:
            unit, limit, rule = "round", LIMIT, _growing(landscape, start, random, self.momentum)
        run = drive(
            landscape,
            start,
            rule,
            count=self.epochs if self.iterations is None else self.iterations,
            limit=limit,
            tolerance=self.tolerance,
            verbose=self.verbose,
            label="Descending by batches",
        )
        return self.conclude(run, unit)

    def has_fixed_steps(self, landscape: Landscape) -> bool:
        return (self.batch_size or BATCH) >= landscape.whitened.n

    def advice(self, status: Status, landscape: Landscape) -> str:
        if status is Status.OSCILLATING:
            return "Batches are too noisy to settle. Use a smaller step, larger batches, or no settings."
        if status is Status.DIVERGED:
            return "Take a smaller step, or leave it out. Batches need less than the full-batch limit."
        return super().advice(status, landscape)


def _plain(
    landscape: Landscape, point: Point, rounds: Iterator[Iterator[Block]], step: float, momentum: float
) -> Iterator[Point]:
    at, move, (slopes, gradient) = point.at, np.zeros_like(point.at), _on_batches(landscape)
    for batches in rounds:
        for batch in batches:
            move = momentum * move + step * (
                gradient(batch, slopes(batch, at)) + landscape.ridge_gradient(at)
            )
            at = landscape.thresholded(at - move, step / (1 - momentum))
        yield landscape(at)


def _reduced(
    landscape: Landscape, point: Point, rounds: Iterator[Iterator[Block]], momentum: float
) -> Iterator[Point]:
    """Rounds of variance-reduced steps. One that ends higher than it began is undone, and steps halve."""
    (slopes, gradient), step_share = _on_batches(landscape), 1 - momentum
    for batches in rounds:
        at, move, safe = point.at, np.zeros_like(point.at), step_share * landscape.safe_step(point.at)
        rest = point.gradient - landscape.ridge_gradient(point.at)
        for batch in batches:
            # A batch can curve more than the whole table, by about the number of columns over its rows.
            step = safe / (1 + 2 * len(at) / batch.n) / 2
            change = gradient(batch, slopes(batch, at) - slopes(batch, point.at))
            move = momentum * move + step * (rest + change + landscape.ridge_gradient(at))
            at = landscape.thresholded(at - move, step / (1 - momentum))
        new = landscape(at)
        if steps.falls(point, new):
            point, step_share = new, min(1.2 * step_share, 1.0)
        else:
            step_share /= 2
        yield point


def _growing(
    landscape: Landscape, point: Point, random: np.random.Generator, momentum: float
) -> Iterator[Point]:
    whitened = landscape.whitened
    sizes = [size for size in (BATCH, 8 * BATCH, LARGEST_BATCH) if size < whitened.n]
    samples = (whitened.rows.sample(ROUND * size, int(random.integers(2**19))) for size in sizes)
    rounds = (_batches(sample, size, random) for sample, size in zip(samples, sizes, strict=True))
    for point in _reduced(landscape, point, rounds, momentum):  # noqa: B020
        yield point
    yield from steps.automatic(landscape, point, momentum)


def _on_batches(landscape: Landscape) -> tuple[OnBatch, OnBatch]:
    """The slopes of a batch's rows at a point, and the gradient that slopes give.

    Weights count against the mean weight of all rows, so that batch gradients average to the full one.
    """
    whitened, slope = landscape.whitened, landscape.differentiated.slope
    columns = product.chain(whitened.basis, landscape.coordinates.stretch)
    origin, unit = landscape.beta(np.zeros(whitened.rank)), -whitened.n / whitened.weight
    return (
        lambda batch, at: slope(batch.residual(columns.dot(at) + origin)),
        lambda batch, slopes: columns.T.dot(batch.pull(slopes)) * (unit / batch.n),
    )


def _epoch(whitened: Whitened, size: int, random: np.random.Generator) -> Iterator[Block]:
    """Every row once, in batches. A streamed table is dealt into parts, with a pass for each."""
    if whitened.rows.in_memory:
        yield from _batches(whitened.rows.collect(), size, random)
        return
    cells = whitened.n * (whitened.rows.sample(1).design.n_stored + 3)
    parts, seed = 1 + cells // STREAMED, int(random.integers(2**19))
    for part in range(parts):
        yield from _batches(Block.join(whitened.rows.reduce(partial(_deal, seed, part, parts))), size, random)


def _deal(seed: int, part: int, parts: int, block: Block) -> list[Block]:
    return [block.take(np.flatnonzero(np.floor(uniform(block.ids, seed) * parts) == part))]


def _batches(block: Block, size: int, random: np.random.Generator) -> Iterator[Block]:
    """The rows in random order. Only the last batch may be smaller than `size`."""
    order, step = random.permutation(block.n), size * (1 + GATHERED // (size * (block.design.n_stored + 3)))
    for rows in imap(block.take, [order[first : first + step] for first in range(0, block.n, step)]):
        yield from (rows.take(slice(first, first + size)) for first in range(0, rows.n, size))
