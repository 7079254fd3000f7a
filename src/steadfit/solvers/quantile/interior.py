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


@np.errstate(all="ignore")  # if no row of a band holds some coefficient, the duals run into their bounds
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
    origin, infeasible, best = theta, 1.0, np.inf

    for _ in range(MAX_ITERATIONS):
        gap = float(np.vdot(x, z))
        if gap < 1e-100 * typical:  # all is settled that rounding allows
            break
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

        q = 1 / (z[0] / x[0] + z[1] / x[1])
        solve, balance = program.normal_solver(q), level + program.penalty_gradient(theta)
        # Predictor: aim at products of zero. Changes are relative, and that of z is -1 - dx.
        step = solve(program.pull(q * r + x[0]) - balance)
        dx = _SIDES * (q * (r - program.fitted(step))) / x
        length_x, length_z = _step_length(_least(dx)), _step_length(-1 - dx.flat[dx.argmax()])
        aim = x * z
        linear = float(np.vdot(aim, dx))
        aim *= dx
        crossed = length_x * length_z * (linear + float(np.vdot(aim, dx)))
        left = (1 - length_z) * gap + (length_x - length_z) * linear - crossed  # the gap after that step
        # Corrector: aim back at the central path, allowing for the predictor's second-order error.
        aim *= (length_x * length_z) ** 0.5 * (1 + dx)
        aim += min(abs(left) / gap, 1.0) ** 3 * gap / (2 * n)
        aim /= x
        pushed = r + aim[0] - aim[1]
        step = solve(program.pull(q * pushed + x[0]) - balance)
        if not np.isfinite(step).all():
            break
        np.divide(_SIDES * (q * (pushed - program.fitted(step))), x, out=dx)
        dz = np.divide(aim, z, out=aim)
        dz -= 1 + dx
        length_x, length_z = 0.9995 * _step_length(_least(dx)), 0.9995 * _step_length(_least(dz))
        if program.penalty is not None:  # it ties the duals to theta, so they must step together
            length_x = length_z = min(length_x, length_z)
        if infeasible > 0.5 and length_x < 0.1:  # jammed against the bounds: start further from them
            # From the origin, or the residuals could grow faster than the product does.
            theta, r, product, infeasible = origin, program.residual(origin), 5 * product, 1.0
            x, z = _central_start(r, product)
            continue
        x *= 1 + length_x * dx
        z *= 1 + length_z * dz
        del dx, dz, aim, pushed, q  # the next step needs their memory
        theta = theta + length_z * step
        r = program.residual(theta)
        infeasible *= 1 - length_x
        if program.has_escaped(r):
            return Optimum(theta, program.slopes(r), np.arange(0))

    return program.finish(theta, np.where(x[0] < x[1], tau - 1 + x[0], tau - x[1]))


def _central_start(r: Floats, product: float) -> tuple[Floats, Floats]:
    """The point with residuals `r` at which every x·z equals `product`."""
    large = (np.hypot(r, 2 * product) + np.abs(r)) / 2
    small = product / large * product
    z = product + np.where(r < 0, [large, small], [small, large])
    return product / z, z


def _least(values: Floats) -> float:
    return float(values.flat[values.argmin()])  # on a few rows, several times as quick as `min`


def _step_length(steepest: float) -> float:
    """The longest step, up to 1, that keeps a value positive if its relative change is this."""
    return 1 / max(-steepest, 1.0)
