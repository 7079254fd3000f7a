"""Re-readable blocks of (X, y, weight): the only way a solver sees data."""

from steadfit.rows.base import Rows, add
from steadfit.rows.block import Block
from steadfit.rows.design import Dense, Design
from steadfit.rows.memory import ArrayRows

__all__ = ["ArrayRows", "Block", "Dense", "Design", "Rows", "add"]
