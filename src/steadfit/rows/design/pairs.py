"""Products between two designs of the same rows, each pair of kinds by its quickest route."""

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.rows.design.base import Design
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.levels import Levels


def cross_products(left: Design, right: Design, mass: Floats | None) -> Floats:
    """left' diag(mass) right."""
    if not (left.n_columns and right.n_columns):
        return np.zeros((left.n_columns, right.n_columns))
    if isinstance(left, Dense):
        return right.transposed_times(left.values if mass is None else left.values * mass[:, None]).T
    if not isinstance(left, Levels) and not isinstance(right, Dense | Levels):
        weighted = right.sparse() if mass is None else right.sparse().multiply(mass[:, None]).tocsr()
        return np.asarray((left.sparse().T @ weighted).toarray())
    if isinstance(right, Dense) or not isinstance(left, Levels):
        return cross_products(right, left, mass).T
    if isinstance(right, Levels):
        cell = left.level * np.int64(right.n_levels) + right.level
        table = Levels(cell, left.n_levels * right.n_levels).totals(mass)
        return table.reshape(left.n_levels, right.n_levels)[1:, 1:]
    if left.n_columns == 1:
        return right.transposed_times(left.level * (1.0 if mass is None else mass))[None]
    sums: Floats = (left.indicators(mass).T.tocsr() @ right.sparse()).toarray()[1:]
    return sums


def paired(left: Design, matrix: Floats, right: Design) -> Floats:
    """For each row: its cells in `left`, times `matrix`, times its cells in `right`."""
    if not matrix.size:
        return np.zeros(len(left))
    if isinstance(left, Dense):
        products: Floats = np.einsum("ij,ij->i", left.values, right.times(matrix.T))
        return products
    if isinstance(right, Dense) or not isinstance(left, Levels):
        return paired(right, matrix.T, left)
    if isinstance(right, Levels):
        present = (left.level > 0) & (right.level > 0)
        return matrix[left.level - 1, right.level - 1] * present
    cells = right.sparse().tocoo()
    level = left.level[cells.row]
    terms = cells.data * matrix[level - 1, cells.col] * (level > 0)
    return np.bincount(cells.row, terms, len(left)).astype(float)
