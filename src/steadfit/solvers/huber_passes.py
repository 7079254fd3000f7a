"""What one pass tells Huber's solver: a Newton step, and the rows that settle the next delta.

The loss is piecewise quadratic, so while no row crosses ±delta the optimum is linear in delta:
theta + step + drift·(change in delta). One pass gives `step` and `drift`, and the rows whose
residuals lie near the median. Those settle the new delta without another pass.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, value_at
from steadfit.losses.base import GAUSSIAN_MAD
from steadfit.losses.huber import TUNING
from steadfit.rows import Block
from steadfit.solvers.damping import damped_hessian, level_sums
from steadfit.solvers.newton import TOLERANCE, Probe, minimise
from steadfit.solvers.problem import Whitened

PER_MEDIAN = TUNING / GAUSSIAN_MAD  # delta over the median absolute residual
WINDOW_CELLS = 600_000  # more rows than this near the median are thinned out
GROUPED_CELLS = 10  # taken to be stored for each grouped row


class _Window(NamedTuple):
    """The rows near the median absolute residual. Their `y` is the residual."""

    rows: Block
    mass: float  # how much of their weight lies below the median
    thinned: bool

    @classmethod
    def of(cls, weight: float, parts: list[Block], below: float, thinned: int) -> "_Window":
        rows, mass = Block.join(parts), weight / 2 - below
        # Selection is quicker than sorting, and the weights of thinned rows are rough anyway.
        if rows.w is not None and rows.n and np.ptp(rows.w) <= 0.05 * rows.w[0] * bool(thinned):
            rows, mass = rows._replace(w=None), round(mass / (rows.weight / rows.n), 6)
        return cls(rows, mass, bool(thinned))


class _Look(NamedTuple):
    probe: Probe
    by_delta: Floats  # the derivative of its descent
    window: _Window | None
    hessian: Floats  # without any penalty


class Passes:
    """The Hessian is the whole Gram matrix less that of the few rows beyond delta."""

    def __init__(self, whitened: Whitened, is_sample: bool = False) -> None:
        self.whitened = whitened
        self.gram = whitened.hessian(whitened.rows.reduce(Block.gram)) if is_sample else whitened.identity()
        if whitened.quadratic and not is_sample:
            self.gram = self.gram - whitened.penalty / whitened.curvature

    def look(
        self, theta: Floats, delta: float, width: float | None = None, last: _Look | None = None
    ) -> _Look:
        """`width` is that of the window, over delta. A `last` look from close by lends its derivatives."""
        whitened, is_grouped = self.whitened, bool(self.whitened.grouped)
        row_cells = GROUPED_CELLS if is_grouped else len(whitened.basis)
        beta, share = whitened.basis @ theta, WINDOW_CELLS / row_cells / whitened.n

        def sums(block: Block) -> tuple[Any, ...]:
            r = block.residual(beta)
            block, slope, size = block._replace(y=r), r.clip(-delta, delta), np.abs(r)
            near = () if width is None else _near(block, size, delta / PER_MEDIAN, width, share)
            weighed = block.weigh(slope)
            first = np.dot(weighed, slope), np.dot(weighed, r), block.pull(slope), near
            if last:
                return first
            beyond = block.take((size > delta).nonzero()[0])
            by_level = level_sums(block, r, slope, (size <= delta).astype(float)) if is_grouped else 0.0
            return *first, beyond.gram(), beyond.pull(np.sign(beyond.y)), by_level

        squared, product, pull, near, *second = whitened.rows.reduce(sums)
        squared, product = squared / whitened.weight, product / whitened.weight
        if last:
            hessian, by_delta = last.hessian, last.by_delta
        else:
            gram, signs, by_level = second
            hessian = self.gram + damped_hessian(whitened, theta, -1.0 * gram, by_level)
            by_delta = whitened.mean(signs)
        probe = Probe(theta, product - squared / 2, whitened.mean(pull), hessian, squared, product)
        window = _Window.of(whitened.weight, *near) if near else None
        return _Look(probe.penalised(whitened), by_delta, window, hessian)

    def minimise(self, theta: Floats, delta: float) -> tuple[Probe, bool]:
        return minimise(self.whitened, lambda point: self.look(point, delta)[0], theta)


def _near(
    block: Block, size: Floats, centre: float, width: float, share: float
) -> tuple[list[Block], float, bool]:
    if width == inf and share >= 1:
        return [block], 0.0, False
    below = size < centre * (1 - width)
    positions = ((size <= centre * (1 + width)) ^ below).nonzero()[0]
    stride = 1 + int(len(positions) / (share * block.n + 64))
    rows = block.take(positions[::stride])
    w = np.ones(rows.n) if rows.w is None else rows.w
    if stride > 1:
        w = w * (len(positions) if block.w is None else block.w[positions].sum()) / w.sum()
    mass = np.count_nonzero(below) if block.w is None else np.dot(block.w, below)
    return [rows._replace(w=w)], float(mass), stride > 1


def next_delta(
    whitened: Whitened, window: _Window, step: Floats, drift: Floats, delta: float
) -> tuple[float, float]:
    """The rule's delta after `step`, and where rule and delta meet along `drift` (by secants)."""
    moves = window.rows.project(whitened.basis @ np.array([step, drift]).T)
    r, rate = window.rows.y - moves[:, 0], moves[:, 1]

    def excess(trial: float) -> float:
        sizes = np.abs(r - (trial - delta) * rate)
        return PER_MEDIAN * value_at(sizes, window.rows.w, window.mass) - trial

    last, at_last = delta, excess(delta)
    ruled = trial = delta + at_last
    for _ in range(4):
        at_trial = excess(trial)
        if abs(at_trial) <= 1e-4 * TOLERANCE * delta:
            break
        slope = (at_trial - at_last) / (trial - last) if trial != last else -1.0
        last, at_last = trial, at_trial
        trial = min(max(trial - at_trial / min(slope, -0.01), 0.0), 4 * ruled)
    return ruled, trial
