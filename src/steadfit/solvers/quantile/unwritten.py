"""The exact last stage for programs that never write their rows out: all the rows, or a band of them."""

from collections.abc import Callable

from steadfit.core.arrays import Floats
from steadfit.rows import Block
from steadfit.solvers.linalg import norm
from steadfit.solvers.quantile.band import Band, IsNear, Plane, solve_in_band, trial_of
from steadfit.solvers.quantile.interior import interior_point
from steadfit.solvers.quantile.program import Program
from steadfit.solvers.quantile.proof import QuantileSearch, Trial

ProgramOf = Callable[[QuantileSearch, Block, Floats], Program]  # for the step from theta


def solve_all(search: QuantileSearch, program_of: ProgramOf, theta: Floats) -> Trial:
    whitened, block = search.whitened, search.whitened.rows.collect()
    for _ in range(3):  # a further try starts where the last one ended, from smaller residuals
        program = program_of(search, block, theta)
        step, dual, _ = interior_point(program, 0 * theta, rough=search.tolerance / 1000)
        theta = theta + step
        objective = program.objective(program.residual(step)) / whitened.n + whitened.penalty_at(theta)[0]
        trial = Trial(theta, objective, min(program.gap_at(step, dual) / whitened.n, objective))
        if search.is_proved(trial):
            break
    return trial


def solve_near(search: QuantileSearch, program_of: ProgramOf, theta: Floats, is_near: IsNear) -> Trial:
    whitened = search.whitened
    scale = whitened.n / whitened.weight
    start, closeness = 0 * theta, 0.5

    def solve(band: Band) -> Trial:
        nonlocal start, closeness
        program = program_of(search, band.rows, theta)
        if band.value > 0:
            program = program.with_folded(scale * band.pull @ whitened.basis, scale * band.value)
        step, dual, _ = interior_point(program, start, closeness, search.tolerance / 1000)
        if program.folded:
            dual[-1] = search.tau
        # A further try starts from here, unless the band was far too narrow.
        is_close = norm(step) < search.spread and not program.has_escaped(program.residual(step))
        start, closeness = (step, 1e-3) if is_close else (0 * theta, 0.5)
        return trial_of(search, band, step, program.gap_at(step, dual))

    return solve_in_band(search, Plane(theta, whitened.basis @ theta), is_near, solve)
