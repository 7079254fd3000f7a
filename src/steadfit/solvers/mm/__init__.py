"""The MM estimator (Yohai 1987), with the constants of R's `lmrob`.

First the S-estimate: the fit whose residuals have the least M-scale, which up to half of the rows
cannot move far. It is sought on a sample and refined on all rows. Then, at that scale, the nearest
minimum of a wider bisquare, which wins back the efficiency.
"""

from dataclasses import dataclass

import numpy as np

from steadfit.losses import Loss
from steadfit.losses.bisquare import SCALE_TUNING, TUNING, Bisquare
from steadfit.rows import ArrayRows
from steadfit.solvers.base import Solution, Solver, Status
from steadfit.solvers.mm.fast_s import Search
from steadfit.solvers.mm.redescend import Descent, Point
from steadfit.solvers.mm.tame import Tamed, tame
from steadfit.solvers.problem import Problem

SAMPLE = 2000  # rows, or 20 a column if that is more
RIVAL = 1.1  # a fit whose scale on the sample is within this factor of the best may win on all rows


@dataclass(frozen=True)
class MM(Solver):
    def accepts(self, loss: Loss) -> bool:
        return type(loss) is Bisquare

    def solve(self, problem: Problem, loss: Loss) -> Solution:
        assert isinstance(loss, Bisquare)
        tamed = tame(problem, max(SAMPLE, 20 * problem.rows.n_columns))
        whitened = tamed.whitened
        # The residual degrees of freedom, as in lmrob. Weights count as repeats unless they are small.
        count = max(whitened.weight, whitened.n)
        level = 0.5 * max(count - whitened.rank, 0.5) / count + 1e-13
        rivals = _search(tamed, level)

        floor, rounding = tamed.rounding(rivals[0].theta)
        descent = Descent(whitened.rows, whitened.basis, whitened.weight, floor, rounding)
        refined = (descent.run(rival.theta, max(rival.cutoff, floor), 1e-7, level) for rival in rivals)
        start = min(refined, key=_merit)
        scale = loss.scale
        if scale is None:
            scale = start.cutoff / SCALE_TUNING if start.cutoff > 2 * floor else 0.0
        end = descent.run(start.theta, max(TUNING * scale, 4 * floor), 1e-11)

        status, message = Status.CONVERGED, f"The gradient is {end.gradient:.1e} of the bisquare's cutoff."
        if not (start.converged and end.converged):
            status, message = Status.STALLED, 'The MM fit did not settle. Try loss="huber".'
        elif scale == 0:
            message = "Most rows lie exactly on this fit, so the scale is 0 and the other rows have no say."
        beta, s_beta = (whitened.to_user(whitened.basis @ point.theta) for point in (end, start))
        objective = (TUNING * scale) ** 2 / 6 * end.cost
        return Solution(beta, objective, Bisquare(scale), status, message, details={"s_beta": s_beta})


def _merit(point: Point) -> tuple[bool, float]:
    return not point.converged, point.cutoff


def _search(tamed: Tamed, level: float) -> list[Point]:
    """The best fit on the sample, then any distinct fit that comes close to it."""
    Z, y, shares = tamed.sample.X, tamed.sample.y, tamed.sample.w
    assert shares is not None
    rank = Z.shape[1]
    floor, rounding = tamed.rounding(np.zeros(rank))
    search = Search(Z, y, shares, level, floor / SCALE_TUNING)
    if rank == 0:
        return [Point(np.zeros(0), SCALE_TUNING * float(search.scales(np.zeros((1, 0)))[0]))]
    descent = Descent(ArrayRows(Z, y, shares), np.eye(rank + 1, rank, -1), 1.0, floor, rounding)

    minima: list[Point] = []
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
    for point in others if len(y) < tamed.whitened.n else []:
        distinct = all(np.linalg.norm(point.theta - rival.theta) > rival.cutoff / 2 for rival in rivals)
        if distinct and point.cutoff < RIVAL * best.cutoff:
            rivals.append(point)
    return rivals
