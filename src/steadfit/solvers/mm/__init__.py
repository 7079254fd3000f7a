"""The MM estimator (Yohai 1987), with the constants of R's `lmrob`.

First the S-estimate: the fit whose residuals have the least M-scale, which up to half of the rows
cannot move far. It is sought on a sample and refined on all rows. Then, at that scale, the nearest
minimum of a wider bisquare, which wins back the efficiency.

No small subset of rows settles a penalised fit, so that starts from a median fit and takes its M-scale.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.losses import Loss
from steadfit.losses.bisquare import SCALE_TUNING, TUNING, Bisquare
from steadfit.rows import ArrayRows, Block
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.lbfgs import descend, is_wide
from steadfit.solvers.mm.fast_s import SubsetSearch
from steadfit.solvers.mm.grouped_start import grouped_start, median_start, scale_at
from steadfit.solvers.mm.redescend import Candidate, Reweighting
from steadfit.solvers.mm.tame import Bulk, dense_sample, rounding_of, tame
from steadfit.solvers.problem import Problem, Whitened

SAMPLE = 2000  # rows, or 20 a column if that is more
RIVAL = 1.1  # a fit whose scale on the sample is within this factor of the best may win on all rows


@dataclass(frozen=True)
class MM(Solver):
    def accepts(self, loss: Loss) -> bool:
        return loss.exact_form == "bisquare"

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        whitened, descent, start = _penalised_start(problem) if problem.penalty else _s_estimate(problem)
        scale, floor = cast(Bisquare, loss).scale, descent.floor
        if scale is None:
            scale = start.cutoff / SCALE_TUNING if start.cutoff > 2 * floor else 0.0
        theta = start.theta
        if problem.penalty and scale > 1e6 * floor and is_wide(whitened):
            theta, _ = descend(whitened, theta, lambda *_: Bisquare(scale), 1e-11)
        end = descent.run(theta, max(TUNING * scale, 4 * floor), 1e-11)

        status, message = Status.CONVERGED, f"The gradient is {end.gradient:.1e} of the bisquare's cutoff."
        if not (start.converged and end.converged):
            status, message = Status.STALLED, 'The MM fit did not settle. Try loss="huber".'
        elif scale == 0:
            message = "Most rows lie exactly on this fit, so the scale is 0 and the other rows have no say."
        beta, s_beta = (whitened.to_user(point.theta) for point in (end, start))
        objective = float((TUNING * scale) ** 2 / 6 * end.cost)
        settled = loss.with_noise_scale(scale) if loss.has_open_scale else loss
        return Solution(beta, objective, settled, status, message, details={"s_beta": s_beta})


def _s_estimate(problem: Problem) -> tuple[Whitened, Reweighting, Candidate]:
    whitened, bulk, is_restrained = tame(problem)
    # The residual degrees of freedom, as in lmrob. Only the ratios of weights matter.
    level = 0.5 * max(problem.moments.count - whitened.rank, 0.5) / problem.moments.count + 1e-13
    if whitened.grouped:
        floor, _ = rounding_of(whitened, bulk, np.zeros(whitened.rank))
        beta, scale = grouped_start(problem, bulk, level, floor, _s_coefficients)
        rivals = [Candidate(whitened.grouped.theta_of(beta), SCALE_TUNING * scale)]
    else:
        size = max(SAMPLE, 20 * problem.rows.n_columns)
        whitened, sample = dense_sample(problem, whitened, bulk if is_restrained else None, size)
        rivals = _search(whitened, bulk, sample, level)
    floor, rounding = rounding_of(whitened, bulk, rivals[0].theta)
    descent = Reweighting(whitened.rows, whitened.basis, whitened.weight, floor, rounding)
    refined = (descent.run(rival.theta, max(rival.cutoff, floor), 1e-7, level) for rival in rivals)
    return whitened, descent, min(refined, key=_merit)


def _penalised_start(problem: Problem) -> tuple[Whitened, Reweighting, Candidate]:
    whitened, bulk, _ = tame(problem)
    beta = median_start(problem, bulk) if problem.start is None else problem.start
    theta = whitened.theta_of(beta)
    floor, rounding = rounding_of(whitened, bulk, theta)
    level = 0.5 * max(problem.moments.count - whitened.freedom, 0.5) / problem.moments.count
    descent = Reweighting(whitened.rows, whitened.basis, whitened.weight, floor, rounding, whitened)
    return (
        whitened,
        descent,
        Candidate(theta, SCALE_TUNING * scale_at(problem, beta, level, floor), converged=True),
    )


def _s_coefficients(problem: Problem) -> Floats:
    whitened, _, point = _s_estimate(problem)
    return whitened.to_user(point.theta)


def _merit(point: Candidate) -> tuple[bool, float]:
    return not point.converged, point.cutoff


def _search(whitened: Whitened, bulk: Bulk, sample: Block, level: float) -> list[Candidate]:
    """The best fit on the sample, then any distinct fit that comes close to it."""
    Z, y, shares = sample.X, sample.y, sample.w
    assert shares is not None
    rank = Z.shape[1]
    floor, rounding = rounding_of(whitened, bulk, np.zeros(rank))
    search = SubsetSearch(Z, y, shares, level, floor / SCALE_TUNING)
    if rank == 0:
        return [Candidate(np.zeros(0), SCALE_TUNING * float(search.scales(np.zeros((1, 0)))[0]))]
    descent = Reweighting(ArrayRows(Z, y, shares), np.eye(rank + 1, rank, -1), 1.0, floor, rounding)

    minima: list[Candidate] = []
    for theta, scale in zip(*search.finalists(), strict=True):
        if all(np.linalg.norm(theta - point.theta) > 0.05 * point.cutoff for point in minima):
            minima.append(descent.run(theta, SCALE_TUNING * scale, 1e-4, level))
    best, *others = sorted(minima, key=_merit)
    for _ in range(20):
        if (theta := search.exchanged(best.theta, best.cutoff / SCALE_TUNING)) is None:
            break
        best, before = min(best, descent.run(theta, best.cutoff, 1e-4, level), key=_merit), best
        if best is before:
            break

    rivals = [best]
    for point in others if len(y) < whitened.n else []:
        distinct = all(np.linalg.norm(point.theta - rival.theta) > rival.cutoff / 2 for rival in rivals)
        if distinct and point.cutoff < RIVAL * best.cutoff:
            rivals.append(point)
    return rivals
