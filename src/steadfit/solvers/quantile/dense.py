"""Quantile regression on dense rows: all at once if they are few, and otherwise in ever thinner bands.

The fit to a sample says where the plane lies, how far off that may be, and what the Hessian is. One pass
gathers the band that should hold the optimum. The folded rows and the band give the exact gradient, so a
Newton step places a thinner band within it, and so on. Only if the first band would be too wide to
hold are such steps taken on all the rows.
"""

from dataclasses import dataclass
from functools import partial
from math import inf, sqrt

import numpy as np

from steadfit.core.arrays import Floats, Mask
from steadfit.rows import Block
from steadfit.solvers.linalg import norm
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.band import Band, Plane, noise, solve_in_band, trial_of
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import DenseProgram, lengths
from steadfit.solvers.quantile.proof import SHORT, QuantileSearch, Trial
from steadfit.solvers.quantile.repeats import merge_repeats
from steadfit.solvers.quantile.smoothing import SKETCH, approach, solve_program

FEW_ROWS = 700  # the interior point takes these directly, ties and all
BAND_CELLS = 2_000_000  # a band larger than this is worth another pass to narrow it
WIDEST = 0.2  # and so is one with more than this share of the rows
THIN = 8000  # rows; a band of no more is solved as it is
MARGIN = 6.0  # the half-width of a band, over the likely move of a fitted value


def search_dense(search: QuantileSearch) -> Trial:
    whitened = search.whitened
    size = _sample_size(whitened, search.tau)
    if whitened.n > FEW_ROWS and (distinct := merge_repeats(whitened, search.block, size)):
        search = QuantileSearch(distinct, search.tau)
        whitened, size = distinct, _sample_size(distinct, search.tau)
    if whitened.n < max(4 * size, SHORT) or whitened.rank == 0:
        return _solve_all(search, search.start)
    if trial := search.perfect_fit():
        return trial
    pilot = Pilot(search, whitened.rows.sample(size))
    trial = pilot.solve()
    return trial if search.is_proved(trial) or not search.can_hold(1.0) else _solve_all(search, pilot.theta)


def _sample_size(whitened: Whitened, tau: float) -> int:
    """Balances the work on the sample against the band that it leaves; a far tail needs more."""
    rank = max(whitened.rank, 1)
    balanced = whitened.n ** (2 / 3) * rank ** (1 / 3)
    size = max(balanced, min(25 * rank / min(tau, 1 - tau), whitened.n / 5))
    return int(max(min(size, 200_000, BAND_CELLS / rank), 30 * rank))


def _jitter(search: QuantileSearch) -> float:
    return min(1e-9 * search.spread, 1e-7 * sqrt(search.whitened.variance))


def _program(search: QuantileSearch, block: Block, y: Floats) -> DenseProgram:
    """Weights are scaled to a mean of 1, so means divide by `whitened.n`."""
    whitened = search.whitened
    Z = block.project(whitened.basis).T
    if block.w is None:
        return DenseProgram(y, search.tau, False, Z)
    w = block.w * (whitened.n / whitened.weight)
    return DenseProgram(y * w, search.tau, False, np.multiply(Z, w, out=Z))


def _shaken(search: QuantileSearch, program: DenseProgram, block: Block) -> DenseProgram:
    """With the jitter on the block's rows."""
    y, whitened = program.y.copy(), search.whitened
    y[: block.n] += block.weigh(noise(block.ids, _jitter(search) * whitened.n / whitened.weight))
    return DenseProgram(y, program.tau, program.folded, program.Z)


def _solve_all(search: QuantileSearch, theta: Floats) -> Trial:
    n = search.whitened.n
    block = search.block if search.block.n == n else search.whitened.rows.collect()
    program = _program(search, block, block.y)
    for attempt in range(3):  # a further try starts where the last one ended
        if attempt == 0 and block.n > FEW_ROWS:
            theta, dual, basis = solve_program(_shaken(search, program, block), theta)
            theta = program.through(basis, theta)
        else:
            theta, dual, _ = interior_point(program, theta)
        r = program.residual(theta)
        trial = Trial(theta, program.objective(r) / n, program.gap(r, dual) / n)
        if search.is_proved(trial):
            break
    return trial


def _solve_band(search: QuantileSearch, band: Band) -> Trial:
    whitened, rows = search.whitened, band.rows
    scale = whitened.n / whitened.weight
    program = _program(search, rows, rows.residual(band.plane.beta))
    program = program.with_folded(scale * band.pull @ whitened.basis, scale * band.value)
    step, dual, basis = solve_program(_shaken(search, program, rows), np.zeros(whitened.rank))
    step, dual[-1] = program.through(basis, step), search.tau
    return trial_of(search, band, step, program.gap_at(step, dual))


@dataclass(frozen=True)
class Window:
    """The rows whose residual is within `limit` times their reach (see smoothing.py)."""

    limit: float
    metric: Floats | None  # None where all rows reach about as far, which saves working that out
    rare: float  # rows of greater reach always belong: the sample has too few to say anything about them

    def __call__(self, block: Block, r: Floats) -> Mask:
        if self.metric is None:
            return np.abs(r) <= self.limit
        reach = lengths(block.project(self.metric).T)
        return (np.abs(r) <= self.limit * reach) | (reach > self.rare)


class Pilot:
    """What the fit to a sample says about all the rows. Errors are those of the gradient's coordinates."""

    def __init__(self, search: QuantileSearch, sample: Block) -> None:
        self.search, self.size = search, sample.n
        whitened, tau, rank = search.whitened, search.tau, search.whitened.rank
        program = _program(search, sample, sample.y)
        self.window = int(min(max(0.3 * min(tau, 1 - tau) * sample.n, 8 * rank), sample.n / 3))
        fit = approach(_shaken(search, program, sample), search.start, self.window)
        self.theta, self.metric = fit.theta, fit.metric
        self.contraction = min(0.03 + 1.5 * sqrt(rank / self.window), 0.7)  # of the error, by a Newton step

        w = 1.0 if sample.w is None else sample.w * (whitened.n / whitened.weight)
        Z = program.Z if sample.w is None else sample.project(whitened.basis).T
        lone = Z[:, lengths(Z) > sqrt(sample.n / 10)]  # rows that all but own a direction
        self.gram, self.inverse = (np.dot(Z, Z.T) - lone @ lone.T) / sample.n, sample.n * fit.inverse
        effective = sample.n if sample.w is None else sample.weight**2 / np.dot(sample.w, sample.w)
        self.error = sqrt(tau * (1 - tau) / effective)

        reach = np.sort(1 / (fit.per_reach * w))
        self.rare = 1.01 * reach[-min(2 * rank + 20, sample.n // 50)]
        sees_all = np.linalg.eigvalsh(self.gram)[0] > 0.5
        self.is_even = reach[-1] < 3 * reach[sample.n // 2] and sees_all and whitened.rows.in_memory
        sizes = np.abs(fit.r) / w
        self.distances = np.sort(sizes if self.is_even else np.abs(fit.r) * fit.per_reach)
        has_ties = np.count_nonzero(sizes < 1e3 * _jitter(search)) > 2 * rank
        self.jitter = _jitter(search) * has_ties

    def solve(self) -> Trial:
        """Newton steps on all the rows come first, if the band would be too wide to hold."""
        whitened, theta, error, last = self.search.whitened, self.theta, self.error, inf
        widest = WIDEST if whitened.rows.in_memory else WIDEST / 3  # rows from elsewhere cost more to hold
        most = min(widest * whitened.n, max(BAND_CELLS / whitened.rank, 50 * whitened.rank))
        while self._share(error) * whitened.n > most:
            step, error = self._newton(
                whitened.rows.reduce(partial(_pull, self._plane(theta), self.search.tau))
            )
            if error > 0.7 * last:
                break
            theta, last, error = theta + step, error, self.contraction * error
        return self._solve_near(theta, error)

    def _solve_near(self, theta: Floats, error: float, wider: Band | None = None) -> Trial:
        window = self._window(self._share(error))
        solve = partial(self._solve_within, wider.rows.n if wider else inf)
        return solve_in_band(
            self.search, self._plane(theta), window, solve, wider, partial(self._is_safe, window)
        )

    def _solve_within(self, before: float, band: Band) -> Trial:
        """From a thinner band, if a Newton step promises one and this is thinner than the one `before`."""
        step, error = self._newton(band.pull + band.own_pull)
        error, whitened = self.contraction * error, self.search.whitened
        if max(THIN, 100 * whitened.rank, 2 * self._share(error) * whitened.n) < band.rows.n < before / 2:
            return self._solve_near(band.plane.theta + step, error, band)
        return _solve_band(self.search, band)

    def _newton(self, pull: Floats) -> tuple[Floats, float]:
        """The step, and the error before it. Directions that the sample lacks are left alone."""
        descent = self.search.whitened.mean(pull) @ self.gram
        return self.inverse @ descent, norm(descent) / sqrt(len(descent))

    def _plane(self, theta: Floats) -> Plane:
        return Plane(theta, self.search.whitened.basis @ theta, self.jitter)

    def _share(self, error: float) -> float:
        """Of the rows, in a band. This error carries the plane past error·sqrt(rank) of them."""
        whitened = self.search.whitened
        return 2 * max(MARGIN * sqrt(whitened.rank) * error, (6 * whitened.rank + 20) / whitened.n)

    def _window(self, share: float) -> Window:
        """It holds this share of the rows, and would if they all lay as thickly as those at the plane."""
        count = share * self.size
        counted = self.distances[min(int(count), self.size - 1)]
        limit = max(counted, self.distances[self.window] * count / self.window)
        return Window(limit, None if self.is_even else self.search.whitened.basis @ self.metric.T, self.rare)

    def _is_safe(self, window: Window, step: Floats) -> bool:
        """By Cauchy and Schwarz, no fitted value moves further than its reach times the length below."""
        if window.metric is None or self.jitter or len(step) > SKETCH:
            return False
        singular = np.linalg.svd(self.metric, compute_uv=False)
        is_sound = singular[-1] > 1e-8 * singular[0]  # so that rounding is well within the last hundredth
        return bool(is_sound and np.linalg.norm(np.linalg.solve(self.metric.T, step)) < 0.99 * window.limit)


def _pull(plane: Plane, tau: float, block: Block) -> Floats:
    return block.pull(plane.slopes(block, tau))
