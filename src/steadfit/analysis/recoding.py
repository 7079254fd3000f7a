"""Levels numbered by how common they are, so that no result depends on their names or their order.

In theory a fit is the same whichever level is the baseline. In practice MAE may have many optima, MM
several minima, and descent another path. On recoded rows they all do the same arithmetic.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.data.dataset import Dataset, Encoding
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows, Block, Dense, Rows
from steadfit.terms import Category

Counts = list[tuple[Floats, Ints]]  # for each category: the weight of each level, and its first row's id


@dataclass(frozen=True, eq=False)
class Recoding:
    """The commonest level becomes the baseline. Of two equally common, the first to appear goes first."""

    compact: Compact
    orders: list[Ints]  # for each category, the old code of each new one

    @classmethod
    def of(cls, dataset: Dataset) -> "Recoding":
        compact = Compact.of(dataset.encoding)
        counts = dataset.rows.reduce(partial(_count, compact), _merge) if len(compact.categories) else []
        return cls(compact, [np.lexsort([first, -weights]) for weights, first in counts])

    def block(self, block: Block) -> Block:
        if not self.orders:
            return block
        matrix = self.compact.matrix(block.design).copy()
        for j, order in zip(self.compact.categories, self.orders, strict=True):
            matrix[:, j] = order.argsort()[matrix[:, j].astype(np.intp)]
        return block._replace(design=self.compact.design(matrix, coded=not isinstance(block.design, Dense)))

    def dataset(self, dataset: Dataset) -> Dataset:
        if not self.orders:
            return dataset
        rows: Rows = dataset.rows.map(self.block)
        if rows.in_memory:
            rows = ArrayRows.of(self.block(dataset.rows.collect()))
        return replace(dataset, rows=rows, encoding=self._encoding(dataset.encoding))

    def _encoding(self, encoding: Encoding) -> Encoding:
        orders, terms = iter(self.orders), []
        for term in encoding.columns:
            if isinstance(term, Category) and term.width:
                levels = tuple(term.field.levels[code] for code in next(orders))
                term = replace(term, field=replace(term.field, levels=levels))
            terms.append(term)
        return replace(encoding, columns=tuple(terms), names=tuple(name for t in terms for name in t.names))


def commonest_first(dataset: Dataset) -> Dataset:
    """The same table, recoded. It is the same object if it has no category."""
    return Recoding.of(dataset).dataset(dataset)


def _count(compact: Compact, block: Block) -> Counts:
    matrix, counts = compact.matrix(block.design), []
    for j, weights in zip(compact.categories, compact.totals(matrix, block.w), strict=True):
        first = np.full(len(weights), np.iinfo(np.int64).max)
        np.minimum.at(first, matrix[:, j].astype(np.intp), block.ids)
        counts.append((weights, first))
    return counts


def _merge(left: Counts, right: Counts) -> Counts:
    return [(a[0] + b[0], np.minimum(a[1], b[1])) for a, b in zip(left, right, strict=True)]
