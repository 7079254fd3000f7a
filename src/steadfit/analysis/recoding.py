"""Columns sorted by name and levels by how common they are, so that no result depends on their order.

In theory a fit is the same whichever column or level comes first. In practice MAE may have many optima,
MM several minima, and descent another path. On recoded rows they all do the same arithmetic.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.data.dataset import Dataset
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.terms import Category, Variable

Counts = list[tuple[Floats, Ints]]  # for each category: the weight of each level, and its first row's id


class Recoding:
    """The commonest level becomes the baseline. Of two equally common, the first to appear goes first."""

    def __init__(self, dataset: Dataset, sort_columns: bool = True) -> None:
        given, terms = dataset.encoding, list(dataset.encoding.columns)
        self._given = Compact.of(given)
        categories = [k for k, term in enumerate(terms) if isinstance(term, Category) and term.width]
        counts = dataset.rows.reduce(partial(_count, self._given), _merge) if categories else []
        self._new_codes = []
        for k, (weights, first) in zip(categories, counts, strict=True):
            order, field = np.lexsort([first, -weights]), terms[k].field
            terms[k] = Category((Variable((replace(field, levels=tuple(field.levels[k] for k in order)),)),))
            self._new_codes.append(order.argsort())

        self._columns = np.arange(len(self._given))
        if sort_columns and terms:  # an array has no names to sort by
            terms.sort(key=lambda term: term.field.name)
            self._columns = np.take(given.origins, self._given.starts).argsort(kind="stable")
        self.encoding, self.changes = given, tuple(terms) != given.columns
        if self.changes:
            names = tuple(name for term in terms for name in term.names)
            self.encoding = replace(given, columns=tuple(terms), names=names)
        self.compact = Compact.of(self.encoding)

    def compact_block(self, block: Block) -> Block:
        """The recoded rows, with a category as one column of codes."""
        matrix = self._given.matrix(block.design)
        if self.changes:
            matrix = matrix.copy(order="F")
            for j, codes in zip(self._given.categories, self._new_codes, strict=True):
                matrix[:, j] = codes[matrix[:, j].astype(np.intp)]
            matrix = matrix[:, self._columns]
        return block._replace(design=Dense(matrix))

    def block(self, block: Block) -> Block:
        if not self.changes:
            return block
        coded = not isinstance(block.design, Dense)
        return block._replace(design=self.compact.design(self.compact_block(block).X, coded))

    def dataset(self, dataset: Dataset) -> Dataset:
        if not self.changes:
            return dataset
        rows = dataset.rows.map(self.block)
        if rows.in_memory:
            rows = ArrayRows.of(rows.collect())
        return replace(dataset, rows=rows, encoding=self.encoding)


def _count(compact: Compact, block: Block) -> Counts:
    matrix, counts = compact.matrix(block.design), []
    for j, weights in zip(compact.categories, compact.totals(matrix, block.w), strict=True):
        first = np.full(len(weights), np.iinfo(np.int64).max)
        np.minimum.at(first, matrix[:, j].astype(np.intp), block.ids)
        counts.append((weights, first))
    return counts


def _merge(left: Counts, right: Counts) -> Counts:
    return [(a[0] + b[0], np.minimum(a[1], b[1])) for a, b in zip(left, right, strict=True)]
