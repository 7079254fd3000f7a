"""From Rows of any size to a band in memory, and back to a proof that covers every row."""

from dataclasses import dataclass
from functools import partial
from math import sqrt

import numpy as np

from steadfit.arrays import Floats, Ints, Mask, weighted_median
from steadfit.losses import Quantile
from steadfit.rows import Block
from steadfit.rows.base import uniform
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.linalg import norm
from steadfit.solvers.problem import Frame
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.quantile.repeats import merge_repeats
from steadfit.solvers.quantile.smoothing import SKETCH, approach, lengths, sketch, solve_program

TOLERANCE = 1e-10  # on the duality gap, relative to the objective
BAND_CELLS = 2_500_000  # a band larger than this is worth another pass to narrow it
MAX_CELLS = 100_000_000  # for a band of data that is not in memory


@dataclass(frozen=True)
class _Plane:
    """A trial fit, with a tiny fixed jitter on the rows that lie on it.

    Without the jitter, tied rows would all have to join the band. It only chooses the dual: the
    answer and its gap are computed from the data as it is.
    """

    beta: Floats
    jitter: float

    def residual(self, block: Block) -> Floats:
        r = block.residual(self.beta)
        near = (np.abs(r) < 1e3 * self.jitter).nonzero()[0]
        if len(near):
            r[near] += _noise(block.ids[near], self.jitter)
        return r


@dataclass(frozen=True)
class _Band:
    """The rows whose residual, over their reach, lies between two limits."""

    plane: _Plane
    metric: Floats
    low: float
    high: float
    rare: float  # the sample has too few rows of greater reach to say anything about them

    def holds(self, block: Block, r: Floats, shrink: float = 1.0) -> Mask:
        reach = lengths(block.design(shrink * self.metric).T)
        return (self.low * reach <= r) & (r <= self.high * reach) | (reach > self.rare)


def _noise(ids: Ints, jitter: float) -> Floats:
    return jitter * (uniform(ids, seed=1) - 0.5)


def minimise_quantile(frame: Frame, loss: Quantile) -> tuple[Floats, Solution]:
    """The optimum's theta, and the solution."""
    tau, tail = loss.tau, min(loss.tau, 1 - loss.tau)
    size = int(min(max(0.8 * frame.n ** (2 / 3) * frame.rank ** (1 / 3), min(25 * frame.rank / tail, frame.n / 5)), 200_000))
    size = max(min(size, BAND_CELLS // max(frame.rank, 1)), 30 * frame.rank)
    whole = frame.n < max(4 * size, 25_000) or frame.rank == 0
    block = frame.rows.collect() if whole else frame.rows.sample(size)
    if block.n > 700 and (distinct := merge_repeats(frame, block)):
        return minimise_quantile(distinct, loss)
    theta, objective, gap = (_solve_whole if whole else _solve_in_passes)(frame, block, tau)
    proved = _is_proof(frame, theta, objective, gap)
    objective, gap = loss.gain * objective, loss.gain * gap
    message = f"The duality gap is {gap:.1g}: this is the exact optimum."
    if not proved:
        message = f"The optimum could not be proved: the duality gap is {gap:.2g}."
    status = Status.CONVERGED if proved else Status.STALLED
    beta = frame.to_user(frame.basis @ theta)
    return theta, Solution(beta, objective, loss, status, message, details={"duality_gap": gap})


def _is_proof(frame: Frame, theta: Floats, objective: float, gap: float) -> bool:
    return gap <= TOLERANCE * objective + 4 * frame.rounding(theta)


def _program(frame: Frame, block: Block, y: Floats, tau: float) -> Program:
    """Weights are scaled to a mean of 1, so sums over rows divide by `frame.n`."""
    Z = block.design(frame.basis).T
    if block.w is None:
        return Program(Z, y, tau)
    w = block.w * (frame.n / frame.weight)
    Z *= w
    return Program(Z, y * w, tau)


def _start(frame: Frame, block: Block, tau: float) -> tuple[Floats, float]:
    """Least squares moved to the right quantile, and a jitter far below the noise."""
    theta = frame.least_squares.copy()
    glimpse = slice(None, None, 1 + block.n // 1000)
    y = block.y[glimpse]
    if frame.rank and not frame.basis[1:, 0].any():  # the first coordinate is the intercept
        r = y - np.dot(block.X[glimpse], frame.basis[1:] @ theta) - frame.basis[0] @ theta
        theta[0] += np.partition(r, int(tau * len(r)))[int(tau * len(r))]
    offsets = np.abs(y - weighted_median(y))
    spread = weighted_median(offsets[offsets > 0]) if offsets.any() else np.inf
    return theta, min(1e-9 * spread, 1e-7 * sqrt(frame.variance))


def _gap(program: Program, r: Floats, dual: Floats) -> float:
    """The dual d = 0 is always feasible; its gap is the objective."""
    objective = program.objective(r)
    return min(program.gap(r, dual), objective) if program.is_feasible(dual) else objective


def _solve_whole(frame: Frame, block: Block, tau: float) -> tuple[Floats, float, float]:
    program = _program(frame, block, block.y, tau)
    theta, jitter = _start(frame, block, tau)

    def shaken() -> Optimum:
        noise = _noise(block.ids, jitter)
        found = solve_program(program._replace(y=program.y + block.weigh(noise) * (frame.n / frame.weight)), theta)
        return found._replace(theta=program.through(found.basis, found.theta))

    attempts = [shaken] if block.n > 700 else []
    attempts += [lambda: interior_point(program, theta), lambda: interior_point(program, theta, 30.0)]
    for attempt in attempts:
        theta, dual, _ = attempt()
        r = program.residual(theta)
        objective, gap = program.objective(r) / frame.n, _gap(program, r, dual) / frame.n
        if _is_proof(frame, theta, objective, gap):
            break
    return theta, objective, gap


def _solve_in_passes(frame: Frame, block: Block, tau: float) -> tuple[Floats, float, float]:
    rank, size, tail = frame.rank, block.n, min(tau, 1 - tau)
    theta, jitter = _start(frame, block, tau)
    sample = _program(frame, block, block.y + _noise(block.ids, jitter), tau)
    window = int(min(max(0.3 * tail * size, 8 * rank), size / 3))
    theta, inverse, _, metric, distance = approach(sample, theta, window)
    sides = np.sort(-distance[distance < 0]), np.sort(distance[distance >= 0])

    # A gradient of `error` in each coordinate carries the plane past about error·sqrt(rank) of the rows.
    effective = size if block.w is None else block.w.sum() ** 2 / np.dot(block.w, block.w)
    error = sqrt(tau * (1 - tau) / effective)
    margin = (4.4 if rank <= SKETCH else 5.3) * sqrt(rank)
    budget = min(0.15, max(BAND_CELLS / rank, 50 * rank) / frame.n)
    contraction = min(0.03 + 1.2 * sqrt(rank / window), 0.5)
    last, unweighted = np.inf, sample.Z if block.w is None else block.design(frame.basis).T
    while 2 * margin * error > budget:
        descent = frame.rows.reduce(partial(_pull, _Plane(frame.basis @ theta, jitter), tau))
        # Directions that the sample lacks are left alone: their rows all join the band.
        descent = np.dot(sample.Z, np.dot(descent @ frame.basis / frame.weight, unweighted)) / size
        error = norm(descent) / sqrt(rank)
        if error > 0.7 * last:
            break
        theta, last, error = theta + size * inverse @ descent, error, contraction * error

    share = max(margin * error, (6 * rank + 50) / frame.n)  # of the rows, on each side of the plane
    rare = 1.01 * float(np.sort(lengths(np.dot(metric, unweighted)))[-min(8 * rank + 20, size // 50)])
    for attempt in range(8):
        limits = -_extent(sides[0], share * size), _extent(sides[1], share * size)
        band = _Band(_Plane(frame.basis @ theta, jitter), frame.basis @ metric.T, *limits, rare)
        step, objective, gap, before = _solve_band(frame, band, tau)
        if objective <= before * (1 + TOLERANCE):
            theta = theta + step
            if _is_proof(frame, theta, objective, gap):
                return theta, objective, gap
        nearly = attempt == 0 and gap < 0.01 * (before - objective)  # only a few rows changed sign
        share *= 0.3 if nearly else 3.0
        if share > 0.4:
            break
    if frame.rows.in_memory or frame.n * rank <= MAX_CELLS:
        return _solve_whole(frame, frame.rows.collect(), tau)
    return theta, min(objective, before), gap


def _extent(distances: Floats, count: float) -> float:
    """How far out the first `count` of the sorted distances go; in proportion, if they are very few."""
    rank = max(int(count), 30)
    return float(distances[rank]) * min(count / rank, 1.0) if rank < len(distances) else 1e100


def _pull(plane: _Plane, tau: float, block: Block) -> Floats:
    return block.pull(tau - (plane.residual(block) < 0))


def _solve_band(frame: Frame, limits: _Band, tau: float) -> tuple[Floats, float, float, float]:
    """Two passes. Returns the step from the plane, the objective and gap there, and the objective before."""
    plane = limits.plane

    def fold(block: Block) -> tuple[Floats, float, list[Block]]:
        r = plane.residual(block)
        inside = limits.holds(block, r).nonzero()[0]
        slopes = tau - (r < 0)
        slopes[inside] = 0
        return block.pull(slopes), float(np.dot(block.weigh(slopes), r)), [block.take(inside)]

    pull, value, parts = frame.rows.reduce(fold)
    band, scale = Block.join(parts), frame.n / frame.weight
    del parts
    exact = _program(frame, band, band.residual(plane.beta), tau)
    exact = exact.with_folded(scale * pull @ frame.basis, scale * value)
    shaken = exact._replace(y=np.append(scale * band.weigh(plane.residual(band)), exact.y[-1]))
    del band
    found = solve_program(shaken, np.zeros(frame.rank))
    step = exact.through(found.basis, found.theta)
    found.dual[-1] = tau
    r = exact.residual(step)
    gap = exact.gap(r, found.dual) if exact.is_feasible(found.dual) else np.inf
    beta = plane.beta + frame.basis @ step

    def check(block: Block) -> tuple[float, float]:
        """The loss, and the gap from folded rows that changed sign."""
        before, after = plane.residual(block), block.residual(beta)
        negative = after < 0
        rows = ((before < 0) != negative).nonzero()[0]
        flipped = block.take(rows)
        folded = ~limits.holds(flipped, before[rows], 1 - 1e-9)  # in doubt, a row counts as folded
        return float(np.dot(block.weigh(tau - negative), after)), flipped.total(np.abs(after[rows]) * folded)

    objective, missed = (total / frame.weight for total in frame.rows.reduce(check))
    return step, objective, min(gap / frame.n + missed, objective), exact.objective(exact.y) / frame.n
