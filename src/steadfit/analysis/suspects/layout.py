"""The table that is searched: a Dataset's values as one matrix, with the target last and NaN for a blank.

Columns are sorted by name and levels by how common they are, so that no result depends on their order.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.data.dataset import Dataset
from steadfit.neighbors import Compact
from steadfit.rows import Block, Dense, Rows
from steadfit.tables.field import BLANK, Field
from steadfit.terms import Category

CUBIC = 3
Tally = tuple[Floats, Floats, Ints]  # a category's distinct values, their counts, and the first row of each


@dataclass(frozen=True)
class Layout:
    fields: tuple[Field, ...]  # the target last
    compact: Compact  # of all but the target
    degrees: tuple[int, ...]  # over 1 where the model gives a column powers or a curve
    blank_codes: dict[int, int]  # of the categories that have blanks
    rows: Rows
    kept: list[int]  # the inputs behind its columns
    codes: dict[int, tuple[Floats, Ints]]  # the values of each category among the inputs, and their new codes

    @classmethod
    def of(cls, dataset: Dataset) -> "Layout":
        encoding = dataset.encoding
        inputs, order = encoding.inputs, list(range(len(encoding.inputs)))
        if encoding.columns:
            order.sort(key=lambda j: inputs[j].name)
        factors, degrees = set(), {}
        for term in encoding.columns:
            factors |= {each.fields[0].name for each in term.variables if each.is_factor}
            if len(term.variables) == 1 and not isinstance(term, Category) and term.width > 1:
                degrees[term.field.name] = CUBIC if term.penalties else term.width
        categories = [j for j in order if inputs[j].levels or inputs[j].name in factors]

        # An array is its own values, and a sparse one is written out only block by block.
        values = dataset.values if encoding.columns else dataset.rows.map(Compact.of(encoding).block)
        tallies = values.reduce(partial(_tally, categories), _merge) if categories else []
        codes = {
            j: (distinct, np.lexsort([first, -counts]).argsort())
            for j, (distinct, counts, first) in zip(categories, tallies, strict=True)
        }
        n_levels = np.array([len(codes[j][0]) if j in codes else 0 for j in order], np.int64)
        kept = [j for j, count in zip(order, n_levels, strict=True) if count != 1]
        fields = (*(inputs[j] for j in kept), Field(encoding.target))
        rows = values.map(partial(_recoded, kept, codes), len(kept)) if encoding.columns else values
        compact = Compact(n_levels[n_levels != 1])
        blank_codes = {}
        for position, j in enumerate(kept):
            if j in codes:
                distinct, new = codes[j]
                is_blank = distinct == BLANK if inputs[j].levels else np.isnan(distinct)
                if is_blank.any():
                    blank_codes[position] = int(new[is_blank][0])
        by_field = tuple(degrees.get(each.name, 1) for each in fields)
        return cls(fields, compact, by_field, blank_codes, rows, kept, codes)

    def recoded(self, values: Block) -> Block:
        """Further rows of the table, less those with a level that the others lack."""
        is_known = np.ones(values.n, bool)
        for j, (distinct, _) in self.codes.items():
            is_known &= np.isin(values.X[:, j], distinct)
        return _recoded(self.kept, self.codes, values.take(np.flatnonzero(is_known)))


def as_table(block: Block) -> Floats:
    """[X y], stored column by column."""
    table = np.empty((block.n, block.X.shape[1] + 1), order="F")
    table[:, :-1], table[:, -1] = block.X, block.y
    return table


def _recoded(kept: list[int], codes: dict[int, tuple[Floats, Ints]], block: Block) -> Block:
    X = np.asfortranarray(block.X[:, kept])
    for column, j in zip(X.T, kept, strict=True):
        if j in codes:
            distinct, new = codes[j]
            column[:] = new[distinct.searchsorted(column)]
    return block._replace(design=Dense(X))


def _tally(categories: list[int], block: Block) -> list[Tally]:
    return [_distinct(values, np.ones(block.n), block.ids) for values in block.X[:, categories].T]


def _merge(left: list[Tally], right: list[Tally]) -> list[Tally]:
    pairs = zip(left, right, strict=True)
    return [_distinct(np.append(a[0], b[0]), np.append(a[1], b[1]), np.append(a[2], b[2])) for a, b in pairs]


def _distinct(values: Floats, counts: Floats, ids: Ints) -> Tally:
    distinct, first, place = np.unique(values, return_index=True, return_inverse=True)
    return distinct, np.bincount(place, counts).astype(np.float64), ids[first]
