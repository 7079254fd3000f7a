"""Proximal Newton steps (Lee, Sun and Saunders 2014): each minimises a quadratic plus the penalty exactly.

A step moves only a working set: the coefficients that are not zero, and those pulled hardest. The next
gradient then checks every column. Under MSE the quadratic is the loss, so one step is usually all.
"""

from dataclasses import replace

import numpy as np

from steadfit.core.arrays import EPS, Floats, Ints, typical_size
from steadfit.solvers.lasso.active_set import loosened, minimise_quadratic, with_newcomers
from steadfit.solvers.lasso.mean_loss import MeanLoss, Probe
from steadfit.solvers.lasso.shrinkage import Shrinkage, unbalanced
from steadfit.solvers.linalg import line_search
from steadfit.solvers.newton import MAX_STEPS, TOLERANCE

NEAR = 0.9  # a coefficient at zero is worth watching from this share of the pull that would move it


def descend(
    mean: MeanLoss, shrinkage: Shrinkage, here: Probe, tolerance: float = TOLERANCE, most: int = MAX_STEPS
) -> tuple[Probe, bool]:
    """The last point, and whether it meets the conditions of optimality."""
    for _ in range(most):
        is_balanced = is_optimal(mean, shrinkage, here, tolerance)
        # Rounding can hide a weak L1 penalty's pull along a move that changes no residual. A step shows it.
        is_hidden = (_blur(mean, here) > 1e3 * tolerance * shrinkage.l1)[shrinkage.l1 > 0].any()
        if is_balanced and not is_hidden:
            return here, True
        there = advance(mean, shrinkage, here, tolerance)
        if is_balanced and not there.objective(shrinkage) < (1 - 1e-12) * here.objective(shrinkage):
            return here, True
        if np.array_equal(there.beta, here.beta):
            break
        here = there
    return here, False


def is_optimal(mean: MeanLoss, shrinkage: Shrinkage, here: Probe, tolerance: float = TOLERANCE) -> bool:
    """Karush, Kuhn and Tucker's conditions: the penalty balances the pull on every coefficient."""
    left = unbalanced(_pull(mean, shrinkage, here), here.beta, shrinkage.l1)
    allowed = _allowance(mean, shrinkage, here, tolerance) + _blur(mean, here)
    return bool((np.abs(left) <= allowed).all()) and here.slope < np.inf


def rounding(mean: MeanLoss, beta: Floats) -> float:
    """The size of the rounding error in a residual."""
    return 4 * EPS * float(mean.sizes @ np.abs(beta))


def advance(mean: MeanLoss, shrinkage: Shrinkage, here: Probe, tolerance: float) -> Probe:
    """One step, with a line search unless the loss is a quadratic."""
    target = newton_target(mean, shrinkage, here, tolerance=tolerance)
    if mean.is_quadratic:
        return mean.probe(target)
    step, seen = target - here.beta, {0.0: here}

    def slope_at(share: float) -> float:
        there = seen[share] = mean.probe(target if share == 1 else here.beta + share * step)
        smooth = float((shrinkage.l1 * np.sign(there.beta) - _pull(mean, shrinkage, there)) @ step)
        # At a coefficient of zero, the slope is any within `crease` of that.
        crease = float(shrinkage.l1 @ np.abs(step * (there.beta == 0)))
        return np.inf if np.isnan(smooth) else smooth - min(max(smooth, -crease), crease)

    gain = _pull(mean, shrinkage, here) @ step - shrinkage.l1 @ (np.abs(target) - np.abs(here.beta))
    share = line_search(slope_at, -float(gain)) if gain > 0 else 0.0
    # Damping fades while whole steps succeed (Levenberg and Marquardt), or a wide fit would crawl.
    return seen[share]._replace(damping=here.damping / 4 if share >= 1 else min(4 * here.damping, 1.0))


def newton_target(
    mean: MeanLoss,
    shrinkage: Shrinkage,
    here: Probe,
    push: Floats | float = 0.0,
    tolerance: float = TOLERANCE,
) -> Floats:
    """The minimum of the loss's quadratic at `here` plus the penalty. `push` is added to its descent."""
    beta, sizes, l1 = here.beta, mean.sizes, shrinkage.l1
    pull = _pull(mean, shrinkage, here)
    chosen = working_set(mean, shrinkage, here)
    if not len(chosen):
        return beta
    squares, left = shrinkage.on(chosen), np.abs(unbalanced(pull, beta, l1))[chosen]
    if not mean.is_quadratic:
        # Damped in proportion to the gradient, so that flat directions stay finite.
        gradient, reach = (left / sizes[chosen]).max(), typical_size(here.residuals) or 1.0
        damping = (0.05 * here.damping * gradient + 1e-9 * here.slope) / reach * sizes[chosen] ** 2
        squares = replace(squares, l2=squares.l2 + damping)
    hessian = mean.hessian(beta, chosen, squares)
    if isinstance(hessian, np.ndarray):  # digits cost little
        allowed = _allowance(mean, shrinkage, here, max(tolerance / 1e3, TOLERANCE))[chosen] / 4
    else:
        allowed = (_allowance(mean, shrinkage, here, tolerance) + _blur(mean, here))[chosen] / 4
        allowed = allowed if mean.is_quadratic else loosened(allowed, left)  # the next quadratic will differ
    target = beta.copy()
    target[chosen] = minimise_quadratic(hessian, (pull + push)[chosen], beta[chosen], l1[chosen], allowed)[0]
    return target


def _pull(mean: MeanLoss, shrinkage: Shrinkage, here: Probe) -> Floats:
    return (here.descent - shrinkage.gradient(here.beta)) * (mean.sizes > 0)


def _allowance(mean: MeanLoss, shrinkage: Shrinkage, here: Probe, tolerance: float) -> Floats:
    """For each coefficient, a share of the most that the rows' slopes could add up to."""
    allowance = mean.sizes * here.slope * tolerance
    # A weak L1 penalty must still be met to several digits.
    allowance = np.minimum(
        allowance, 1e-4 * allowance + 100 * tolerance * shrinkage.l1, where=shrinkage.l1 > 0, out=allowance
    )
    if shrinkage.curves is not None:
        allowance += 16 * EPS * (abs(shrinkage.curves) @ np.abs(here.beta))
    return allowance


def _blur(mean: MeanLoss, here: Probe) -> Floats:
    """What the rounding of the residuals may add to each pull."""
    return mean.sizes * (4 * rounding(mean, here.beta) * here.curvature)


def working_set(mean: MeanLoss, shrinkage: Shrinkage, here: Probe) -> Ints:
    pull = _pull(mean, shrinkage, here)
    chosen = with_newcomers(here.beta, pull, shrinkage.l1, np.abs(pull) > NEAR * shrinkage.l1)
    return chosen[mean.sizes[chosen] > 0]
