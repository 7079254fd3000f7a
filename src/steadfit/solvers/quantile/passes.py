"""Choose between solving all rows at once and solving a band, and widen the band until there is proof."""

from functools import partial
from math import sqrt

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import Quantile
from steadfit.rows import Block
from steadfit.solvers.base import Solution, Status
from steadfit.solvers.linalg import norm
from steadfit.solvers.problem import Whitened
from steadfit.solvers.quantile.band import Band, JitteredFit, noise, programs, solve_band
from steadfit.solvers.quantile.grouped import search_grouped
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.penalised import search_penalised
from steadfit.solvers.quantile.program import check_slopes, lengths
from steadfit.solvers.quantile.proof import QuantileSearch, Trial
from steadfit.solvers.quantile.repeats import merge_repeats
from steadfit.solvers.quantile.smoothing import SKETCH, approach, solve_program

FEW_ROWS = 700  # the interior point takes these directly, ties and all
BAND_CELLS = 1_500_000  # a band larger than this is worth another pass to narrow it


def minimise_quantile(whitened: Whitened, loss: Quantile) -> tuple[Floats, Solution]:
    """The optimum's theta, and the solution."""
    search: QuantileSearch
    if whitened.quadratic:
        search = QuantileSearch(
            whitened.with_penalty_times(1 / loss.gain), whitened.rows.sample(2000), loss.tau
        )
        trial = search_penalised(search)
    elif whitened.grouped:
        search = QuantileSearch(whitened, whitened.rows.sample(2000), loss.tau)
        trial = search_grouped(search)
    else:
        size = _sample_size(whitened, loss.tau)
        whole = whitened.n < max(4 * size, 25_000) or whitened.rank == 0
        block = whitened.rows.collect() if whole else whitened.rows.sample(size)
        if block.n > FEW_ROWS and (distinct := merge_repeats(whitened, block)):
            return minimise_quantile(distinct, loss)
        search = _DenseSearch(whitened, block, loss.tau)
        trial = search.all_rows(block) if whole else search.in_bands(block)

    objective, gap = loss.gain * trial.objective, loss.gain * trial.gap
    status, message = Status.CONVERGED, f"The duality gap is {gap:.1g}: this is the exact optimum."
    if not search.is_proved(trial):
        status, message = Status.STALLED, f"The optimum could not be proved: the duality gap is {gap:.2g}."
    beta = whitened.to_user(trial.theta)
    return trial.theta, Solution(beta, objective, loss, status, message, details={"duality_gap": gap})


def _sample_size(whitened: Whitened, tau: float) -> int:
    """Balances the work on the sample against the band that it leaves; a far tail needs more."""
    rank = max(whitened.rank, 1)
    balanced = 0.8 * whitened.n ** (2 / 3) * rank ** (1 / 3)
    size = max(balanced, min(25 * rank / min(tau, 1 - tau), whitened.n / 5))
    return int(max(min(size, 200_000, BAND_CELLS / rank), 30 * rank))


class _DenseSearch(QuantileSearch):
    @property
    def jitter(self) -> float:
        return min(1e-9 * self.spread, 1e-7 * sqrt(self.whitened.variance))

    def all_rows(self, block: Block) -> Trial:
        shaken = [block.y + noise(block.ids, self.jitter)] if block.n > FEW_ROWS else []
        exact, *others = programs(self.whitened, block, self.tau, block.y, *shaken)
        theta = self.start
        for program in [*others, exact, exact]:  # a second try from where the first one ended
            solve = interior_point if program is exact else solve_program
            theta, dual, basis = solve(program, theta)
            theta = theta if program is exact else exact.through(basis, theta)
            trial = self.trial(exact, theta, exact.residual(theta), dual)
            if self.is_proved(trial):
                break
        return trial

    def in_bands(self, block: Block) -> Trial:
        whitened, tau, rank, size = self.whitened, self.tau, self.whitened.rank, block.n
        (sample,) = programs(whitened, block, tau, block.y + noise(block.ids, self.jitter))
        Z = sample.Z if block.w is None else block.project(whitened.basis).T
        gram = np.dot(Z, Z.T) / size
        window = int(min(max(0.3 * min(tau, 1 - tau) * size, 8 * rank), size / 3))
        theta, inverse, _, metric, distance = approach(sample, self.start, window)

        # A gradient of `error` in each coordinate carries the plane past error·sqrt(rank) of the rows.
        effective = size if block.w is None else block.w.sum() ** 2 / np.dot(block.w, block.w)
        error, last = sqrt(tau * (1 - tau) / effective), np.inf
        margin = (4.6 if rank <= SKETCH else 5.5) * sqrt(rank)
        while 2 * margin * error > min(0.07, max(BAND_CELLS / rank, 50 * rank) / whitened.n):
            descent = whitened.rows.reduce(
                partial(_pull, JitteredFit(whitened.basis @ theta, self.jitter), tau)
            )
            # Directions that the sample lacks are left alone: their rows all join the band.
            descent = descent @ whitened.basis @ gram / whitened.weight
            error = norm(descent) / sqrt(rank)
            if error > 0.7 * last:
                break
            theta, last = theta + size * inverse @ descent, error
            error *= min(0.03 + 1.5 * sqrt(rank / window), 0.7)  # the error of the sample's Hessian

        share = max(margin * error, (6 * rank + 50) / whitened.n)  # of the rows, on each side of the plane
        below, above = np.sort(-distance[distance < 0]), np.sort(distance[distance >= 0])
        reach = np.sort(lengths(np.dot(metric, Z)))
        rare = 1.01 * reach[-min(8 * rank + 20, size // 50)]
        even = reach[-1] < 3 * reach[size // 2] and np.linalg.eigvalsh(gram)[0] > 0.5  # and nothing unseen
        del sample, Z
        for attempt in range(12):
            limits = -_extent(below, share * size), _extent(above, share * size)
            greatest = reach[-1] if even and not attempt else np.inf
            band = Band(whitened.basis @ metric.T, *limits, rare, greatest)
            trial, before = solve_band(whitened, theta, self.jitter, band, tau)
            if self.is_proved(trial):
                return trial
            theta = trial.theta if trial.objective <= before else theta
            nearly = attempt == 0 and trial.gap < 0.01 * (before - trial.objective)  # few rows changed sign
            share *= 0.3 if nearly else 3.0
            if share > 0.4 or not self.can_hold(2 * share):
                break
        self.start = theta
        return self.all_rows(whitened.rows.collect()) if self.can_hold(1.0) else trial


def _extent(distances: Floats, count: float) -> float:
    """How far out the first `count` of the sorted distances go; in proportion, if they are very few."""
    rank = max(int(count), 30)
    return float(distances[rank]) * min(count / rank, 1.0) if rank < len(distances) else 1e100


def _pull(plane: JitteredFit, tau: float, block: Block) -> Floats:
    return block.pull(check_slopes(plane.residual(block), tau))
