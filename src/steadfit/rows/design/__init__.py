"""The columns of X behind a few operations, so that nothing else needs to know how they are stored.

dense.py     numbers
levels.py    a category, as one code a row
sparse.py    a SciPy sparse matrix
local.py     the same, worked out from where each row lies among a curve's knots
stacked.py   several of those side by side, with their products from pairs.py
grouped.py   the form that solvers work on when X is not dense
bordered.py  its Gram matrices
"""

from steadfit.rows.design.base import Design
from steadfit.rows.design.bordered import Bordered, Matrix, restated
from steadfit.rows.design.dense import Dense
from steadfit.rows.design.grouped import Grouped
from steadfit.rows.design.levels import Levels
from steadfit.rows.design.stacked import Stacked, is_worth_coding, side_by_side

__all__ = [
    "Bordered",
    "Dense",
    "Design",
    "Grouped",
    "Levels",
    "Matrix",
    "Stacked",
    "is_worth_coding",
    "restated",
    "side_by_side",
]
