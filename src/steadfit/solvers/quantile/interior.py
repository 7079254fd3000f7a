"""Mehrotra's predictor-corrector method.

`x` holds each dual's distances to its two bounds and `z` the negative and positive parts of each
residual. The method drives the products x·z to zero together, from a start that need not be feasible.
A quadratic penalty adds its Hessian to each step's matrix, and its gradient to what the duals must balance.
"""

import numpy as np

from steadfit.core.arrays import EPS, Floats
from steadfit.solvers.quantile.program import Optimum, Program
from steadfit.solvers.start import typical_size_near

MAX_ITERATIONS = 150
_SIDES = np.array([[1.0], [-1.0]])


def interior_point(program: Program, theta: Floats, closeness: float = 1.0) -> Optimum:
    """`closeness` is the expected change in the fitted values over the typical residual at `theta`."""
    y, tau, rank, n = program.y, program.tau, program.rank, len(program.y)
    typical = typical_size_near(y, tau) or float(program.penalty is not None)
    if typical == 0 or rank == 0:
        return Optimum(0 * theta, program.slopes(y) * (rank == 0), np.arange(0))
    r = program.residual(theta)
    spread = min(float(np.abs(r).mean()), 1e3 * typical) if closeness == 1 else typical
    product = closeness * max(spread, EPS * typical) * min(tau, 1 - tau) ** 0.5 * 0.7
    x, z = _central_start(r, product)
    level = (1 - tau) * program.pull(np.ones(n))
    infeasible, best = 1.0, np.inf

    for _ in range(MAX_ITERATIONS):
        gap = float(np.vdot(x, z))
        if gap < 1e-100 * typical:  # all is settled that rounding allows
            break
        ratios = z / x
        q = 1 / (ratios[0] + ratios[1])
        undecided = np.count_nonzero(x[0] * x[1] > 0.03 * tau * (1 - tau)) if infeasible < 1e-2 else np.inf
        if undecided <= rank + 1 and rank <= n and program.penalty is None:
            basis = np.argpartition(np.abs(r) / (x[0] * x[1]), rank - 1)[:rank]
            if vertex := program.optimal_vertex(basis):
                return vertex
        if infeasible < 1e-12:
            enough = program.aim * min(program.objective(r), n * typical) + 0.01 * EPS * n * typical
            if gap <= enough or gap > 1e3 * best:
                break
            best = min(best, gap)

        solve, balance = program.normal_solver(q), level + program.penalty_gradient(theta)
        # Predictor: aim at products of zero.
        step = solve(program.pull(q * r + x[0]) - balance)
        dx = _SIDES * (q * (r - program.fitted(step)))
        dz = -z - ratios * dx
        reach_x, reach_z = _reach(x, dx), _reach(z, dz)
        shrink = float(np.vdot(x + reach_x * dx, z + reach_z * dz)) / gap
        # Corrector: aim back at the central path, allowing for the predictor's second-order error.
        aim = (min(shrink, 1.0) ** 3 * gap / (2 * n) - (reach_x * reach_z) ** 0.5 * dx * dz) / x
        pushed = r + aim[0] - aim[1]
        step = solve(program.pull(q * pushed + x[0]) - balance)
        dx = _SIDES * (q * (pushed - program.fitted(step)))
        dz = aim - z - ratios * dx
        reach_x, reach_z = 0.9995 * _reach(x, dx), 0.9995 * _reach(z, dz)
        if program.penalty is not None:  # it ties the duals to theta, so they must step together
            reach_x = reach_z = min(reach_x, reach_z)
        if infeasible > 0.5 and reach_x < 0.1:  # jammed against the bounds: start further from them
            product *= 5
            x, z = _central_start(r, product)
            infeasible = 1.0
            continue
        x += reach_x * dx
        z += reach_z * dz
        theta = theta + reach_z * step
        r = program.residual(theta)
        infeasible *= 1 - reach_x
        if program.has_escaped(r):
            return Optimum(theta, program.slopes(r), np.arange(0))

    return program.finish(theta, np.where(x[0] < x[1], tau - 1 + x[0], tau - x[1]))


def _central_start(r: Floats, product: float) -> tuple[Floats, Floats]:
    """The point with residuals `r` at which every x·z equals `product`."""
    large = (np.hypot(r, 2 * product) + np.abs(r)) / 2
    small = product / large * product
    z = product + np.where(r < 0, [large, small], [small, large])
    return product / z, z


def _reach(values: Floats, change: Floats) -> float:
    """The longest step, up to 1, that keeps `values` positive."""
    return 1 / max(-float((change / values).min()), 1.0)
