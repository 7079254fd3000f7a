"""The Gram matrix of grouped rows, and a quadratic penalty on the same columns."""

from functools import partial
from typing import NamedTuple

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows import Block, Rows
from steadfit.rows.design import Bordered
from steadfit.solvers.problem.grouping import Grouping
from steadfit.solvers.problem.quadratic import Quadratic


class Products(NamedTuple):
    """The mean products of the grouped columns and y."""

    grouping: Grouping
    gram: Bordered
    pull: Floats
    target_square: float


def mean_products(rows: Rows, grouping: Grouping, weight: float) -> Products:
    return Products(grouping, *rows.reduce(partial(_mean_products, grouping, weight)))


def with_penalty(products: Products, penalty: Quadratic | None) -> tuple[Bordered, Bordered | None]:
    """The Gram matrix plus any penalty, and the penalty's part of that."""
    added = _grouped_penalty(products, penalty) if penalty else None
    return products.gram + added if added else products.gram, added


def _grouped_penalty(products: Products, penalty: Quadratic) -> Bordered:
    """The penalty on the grouped columns. A level with neither rows nor a penalty is held at 0 by one."""
    grouping = products.grouping
    levels = penalty.diagonal[grouping.level_columns]
    levels[levels + products.gram.levels == 0] = 1.0
    corner = np.pad(penalty.matrix(grouping.rest_columns), (0, int(grouping.has_ones)))
    if grouping.derived is None:
        return Bordered(levels, None, None, corner)
    coef = user_coef(grouping, grouping.derived)
    mixed, roots = grouped_pull(grouping, penalty.times(coef)), penalty.root_times(coef)
    border = np.hstack([np.zeros((len(levels), len(corner))), mixed[: len(levels)]])
    corner = np.block([[corner, mixed[len(levels) :]], [mixed[len(levels) :].T, roots.T @ roots]])
    return Bordered.symmetric(levels, border, corner)


def user_coef(grouping: Grouping, mixtures: Floats) -> Floats:
    """From mixtures of the columns of a grouping `for_penalty`, to the same on X."""
    columns = np.append(grouping.level_columns, grouping.rest_columns)
    return mixtures[columns.argsort()]


def grouped_pull(grouping: Grouping, pull: Floats) -> Floats:
    """The transpose of `user_coef`."""
    columns = np.append(grouping.level_columns, grouping.rest_columns)
    return np.pad(pull[columns], ((0, int(grouping.has_ones)), (0, 0)))


def _mean_products(grouping: Grouping, weight: float, block: Block) -> tuple[Bordered, Floats, float]:
    """The block's share in the mean products of the grouped columns and y."""
    block = grouping.on_block(block)
    return block.gram() / weight, block.pull(block.y) / weight, block.total(block.y**2) / weight
