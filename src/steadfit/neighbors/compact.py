"""Rows as a plain matrix in which a category is one column of codes, however many levels it has."""

from dataclasses import dataclass, replace

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.data.encoding import Encoding
from steadfit.rows import Block, Dense, Design
from steadfit.rows.design import Levels, side_by_side
from steadfit.terms import Category

MAX_WRITTEN = 100_000_000  # cells of a sparse matrix that may be written out


@dataclass(frozen=True, eq=False)
class Compact:
    """The way from a design to that matrix and back. The code of a baseline is 0."""

    n_levels: Ints  # for each column of the matrix; 0 for a number

    @classmethod
    def of(cls, encoding: Encoding) -> "Compact":
        n_levels = []
        for term in encoding.columns:
            n_levels += [term.width + 1] if isinstance(term, Category) and term.width else [0] * term.width
        return cls(np.array(n_levels or [0] * len(encoding.names), np.int64))

    def __len__(self) -> int:
        return len(self.n_levels)

    @property
    def widths(self) -> Ints:
        """How many columns of the design each column stands for."""
        return np.maximum(self.n_levels - 1, 1)

    @property
    def n_columns(self) -> int:
        return int(self.widths.sum())

    @property
    def starts(self) -> Ints:
        """The first of those columns."""
        starts: Ints = self.widths.cumsum() - self.widths
        return starts

    @once
    def categories(self) -> Ints:
        return np.flatnonzero(self.n_levels)

    @property
    def spans(self) -> list[slice]:
        """The columns of the design that each category stands for."""
        starts, widths = self.starts, self.widths
        return [slice(starts[j], starts[j] + widths[j]) for j in self.categories]

    def matrix(self, design: Design) -> Floats:
        if design.n_stored < len(self) and len(design) * len(self) > MAX_WRITTEN:
            raise DataError(
                f"This method writes a sparse X out. {len(design):,} rows x {len(self):,} columns is over "
                f"the limit of {MAX_WRITTEN:,} values."
            )
        if design.n_columns == len(self):  # a category of two levels is its own code
            return design.dense()
        columns, owner = np.arange(design.n_columns), np.arange(len(self)).repeat(self.widths)
        numbering = np.zeros((design.n_columns, len(self)))
        numbering[columns, owner] = 1 + columns - self.starts[owner]
        return design.times(numbering)

    def coordinates(self, encoding: Encoding, design: Design) -> Floats:
        """That matrix with raw powers, as distances between centred ones would depend on the centre."""
        matrix = self.matrix(design).copy() if encoding.centred else self.matrix(design)
        for term, span in encoding.centred:
            first, raw = self.starts.searchsorted(span.start), replace(term, centre=0.0)
            matrix[:, first : first + term.width] = raw.build(term.values(design, span)).dense()
        return matrix

    def block(self, block: Block) -> Block:
        return block._replace(design=Dense(self.matrix(block.design)))

    def design(self, matrix: Floats, coded: bool) -> Design:
        if not coded and self.n_levels.max(initial=0) <= 2:
            return Dense(matrix)
        parts = [
            Levels(values.astype(np.intp), n_levels) if n_levels else Dense(values[:, None])
            for values, n_levels in zip(matrix.T, self.n_levels.tolist(), strict=True)
        ]
        return side_by_side(parts, len(matrix), coded)

    def totals(self, matrix: Floats, values: Floats | None) -> tuple[Floats, ...]:
        """For each category, the sum of `values` over the rows of each level; or their count."""
        return tuple(
            Levels(matrix[:, j].astype(np.intp), self.n_levels[j]).totals(values) for j in self.categories
        )
