"""Under MSE, the products of all pairs of columns of [1 X y] stand in for the rows."""

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows import Block
from steadfit.solvers.lasso.active_set import minimise_quadratic
from steadfit.solvers.lasso.shrinkage import Shrinkage
from steadfit.solvers.problem.moments import Moments

TOLERANCE = 1e-12  # on a pull, relative to the sizes of its column and of the target


def products_of(block: Block) -> Floats:
    """[1 X y]' W [1 X y]."""
    pull, square = block.pull(block.y), block.total(block.y * block.y)
    return np.block([[block.gram(), pull[:, None]], [pull, square]])


def products_from(moments: Moments, shift: Floats) -> Floats:
    """The same, of the rows less `shift`."""
    mean = np.append(1.0, (moments.origin - shift) + moments.offset)
    products = np.outer(moments.weight * mean, mean)
    products[1:, 1:] += moments.scatter
    return products


def as_means(products: Floats, intercept: bool) -> Floats:
    """Without an intercept, the ones become zeros. This and `mean_losses` take a stack of matrices too."""
    means = products / products[..., :1, :1]
    if not intercept:
        means[..., 0, :] = means[..., 0] = 0.0
    return means


def mean_losses(means: Floats, betas: Floats) -> Floats:
    """Half the mean squared residual, for each row of `betas`."""
    residual = np.concatenate([-betas, np.ones((*betas.shape[:-1], 1))], axis=-1)
    return np.asarray(np.vecdot(residual @ means, residual).clip(0) / 2)


def minimise(means: Floats, shrinkage: Shrinkage, beta: Floats) -> tuple[Floats, bool]:
    """The minimum from this start, and whether it meets the conditions of optimality."""
    hessian = shrinkage.added_to(means[:-1, :-1])
    tolerance = TOLERANCE * np.sqrt(means.diagonal()[:-1] * means[-1, -1])
    return minimise_quadratic(hessian, means[-1, :-1] - hessian @ beta, beta, shrinkage.l1, tolerance)
