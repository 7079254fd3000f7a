"""Near the optimum of a quantile lasso that uses nearly as many columns as there are rows.

A smoothed loss says little about such a fit, which passes through most rows. The alternating direction
method of multipliers (ADMM) takes turns: it shrinks the coefficients and the residuals, each by itself, and
then finds the nearest coefficients and fitted values that agree. That needs one inverse, of rows x rows.
"""

from typing import cast

import numpy as np

from steadfit.core.arrays import Floats, typical_size
from steadfit.losses import Quantile
from steadfit.solvers.columns import row_products
from steadfit.solvers.lasso.mean_loss import MeanLoss, Probe
from steadfit.solvers.lasso.shrinkage import Shrinkage

TURNS = 200
RELAXATION = 1.6


def approach_wide(mean: MeanLoss, shrinkage: Shrinkage, beta: Floats) -> Probe:
    """With the duals for slopes, so that its pulls show which columns the optimum uses."""
    loss, block = cast(Quantile, mean.loss), mean.rows.collect()
    # A coefficient moves by `mobility` for a unit of pull. So does a residual by 1, and both by `step`.
    mobility = np.divide(1 / block.n, mean.sizes**2, out=np.zeros(len(beta)), where=mean.sizes > 0)
    products = row_products(block.design, np.sqrt(mobility[1:])) + mobility[0]
    inverse = np.linalg.inv(products + np.eye(block.n)).astype(np.float32)  # half as much to read
    step = typical_size(block.residual(beta)) or 1.0
    reach, per_unit = step * block.weigh(np.full(block.n, block.n / block.weight)), step * block.n / loss.gain
    l1, l2 = per_unit * mobility * shrinkage.l1, per_unit * mobility * shrinkage.l2

    coef, fitted = beta.copy(), block.design.fitted(beta)
    for _ in range(TURNS):
        beta = (coef - coef.clip(-l1, l1)) / (1 + l2)
        push = (block.y - fitted).clip((loss.tau - 1) * reach, loss.tau * reach)
        mismatch = (fitted + 2 * push - block.design.fitted(2 * beta - coef)) / step
        correction = step * (inverse @ mismatch.astype(np.float32)).astype(np.float64)
        coef += RELAXATION * (beta - coef + mobility * block.design.pull(correction))
        fitted += RELAXATION * (push - correction)
    return mean.probe(beta)._replace(descent=block.design.pull(push) / per_unit)
