"""Columns sorted by name and levels by how common they are, so that no result depends on their order.

In theory a fit is the same whichever column or level comes first. In practice MAE may have many optima,
MM several minima, and descent another path. On recoded rows they all do the same arithmetic.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.data.dataset import Dataset, Encoding
from steadfit.neighbors import Compact
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.tables.field import BLANK
from steadfit.terms import Blank, Category, Number, Powers, Term, Variable

Counts = list[tuple[Floats, Ints]]  # for each category: the weight of each level, and its first row's id


class Recoding:
    """The commonest level becomes the baseline. Of two equally common, the first to appear goes first."""

    def __init__(self, dataset: Dataset, sort_columns: bool = True) -> None:
        """A formula has said its own order, so only columns that stand as they were read are recoded."""
        given, terms = dataset.encoding, list(dataset.encoding.columns)
        self._given, self._inputs = Compact.of(given), [field.name for field in given.inputs]
        self._new_codes: dict[str, Ints] = {}
        self._columns = np.arange(len(self._given))
        if _are_as_read(given):
            categories = [k for k, term in enumerate(terms) if isinstance(term, Category) and term.width]
            counts = dataset.rows.reduce(partial(_count, self._given), _merge) if categories else []
            for k, (weights, first) in zip(categories, counts, strict=True):
                terms[k], self._new_codes[terms[k].field.name] = _by_frequency(terms[k], weights, first)
            if sort_columns and terms:  # an array has no names to sort by
                terms.sort(key=lambda term: term.field.name)
                self._columns = np.take(given.origins, self._given.starts).argsort(kind="stable")
        self.changes = tuple(terms) != given.columns
        self.encoding = given.with_terms(terms) if self.changes else given
        self.compact = Compact.of(self.encoding)

    def compact_block(self, block: Block) -> Block:
        """The recoded rows, with a category as one column of codes."""
        matrix = self._given.matrix(block.design)
        if self.changes:
            matrix = matrix.copy(order="F")
            for j, codes in zip(self._given.categories, self._new_codes.values(), strict=True):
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
        origin = dataset.origin and (dataset.values.map(self._values), rows)
        return replace(dataset, rows=rows, encoding=self.encoding, origin=origin)

    def _values(self, block: Block) -> Block:
        columns = dict(zip(self._inputs, block.X.T, strict=True))
        for name, codes in self._new_codes.items():
            columns[name] = np.where(columns[name] == BLANK, BLANK, codes[columns[name].astype(np.intp)])
        return block._replace(
            design=Dense(np.array([columns[f.name] for f in self.encoding.inputs], float).T)
        )


def level_counts(dataset: Dataset) -> dict[str, dict[str, int]]:
    """For each category among the terms, by its name, the rows in each level."""
    encoding = dataset.encoding
    variables = {v.name: v for term in encoding.terms for v in term.variables if v.kind == "category"}
    if not variables:
        return {}

    def count(block: Block) -> Ints:
        values = dict(zip((field.name for field in encoding.inputs), block.X.T, strict=True))
        codes = ((each.evaluate(values), len(each.levels)) for each in variables.values())
        return np.concatenate([np.bincount(x[x >= 0], minlength=size) for x, size in codes])

    totals = iter(dataset.values.reduce(count).tolist())
    return {name: {level: next(totals) for level in each.levels} for name, each in variables.items()}


def with_common_baselines(dataset: Dataset, counts: dict[str, dict[str, int]]) -> Dataset:
    """For reading, and with any formula. Of two levels the baseline only picks the sign, so it stays."""

    def rebased(variable: Variable) -> Variable:
        rows = counts.get(variable.name, {})
        if variable.base or len(rows) <= 2 or rows[variable.levels[0]] == max(rows.values()):
            return variable
        return replace(variable, base=max(rows, key=rows.__getitem__))

    given = dataset.encoding.columns
    terms = tuple(term if term.absorbed or term.penalties else term.with_variables(rebased) for term in given)
    return dataset if terms == given else dataset.encoded(dataset.encoding.with_terms(terms), learn=False)


def _are_as_read(encoding: Encoding) -> bool:
    """Whether each column is one term, untouched but for powers and the filling of blanks."""
    terms = [term for term in encoding.columns if not isinstance(term, Blank)]
    return len(terms) in (0, len(encoding.inputs)) and all(map(_is_as_read, terms))


def _is_as_read(term: Term) -> bool:
    variable, has_baseline = term.variables[0], isinstance(term, Category) and not term.all_levels
    return (has_baseline or type(term) in (Number, Powers)) and variable.is_as_read


def _by_frequency(term: Term, weights: Floats, first: Ints) -> tuple[Category, Ints]:
    """With each level's new code. The level of blanks stays last."""
    variable, known = term.variables[0], len(term.field.levels)
    order = np.append(np.lexsort([first[:known], -weights[:known]]), np.arange(known, len(weights)))
    field, codes = (
        replace(term.field, levels=tuple(term.field.levels[k] for k in order[:known])),
        order.argsort(),
    )
    fill = None if variable.fill is None else float(codes[int(variable.fill)])
    return Category((replace(variable, fields=(field,), fill=fill),)), codes


def _count(compact: Compact, block: Block) -> Counts:
    matrix, counts = compact.matrix(block.design), []
    for j, weights in zip(compact.categories, compact.totals(matrix, block.w), strict=True):
        first = np.full(len(weights), np.iinfo(np.int64).max)
        np.minimum.at(first, matrix[:, j].astype(np.intp), block.ids)
        counts.append((weights, first))
    return counts


def _merge(left: Counts, right: Counts) -> Counts:
    return [(a[0] + b[0], np.minimum(a[1], b[1])) for a, b in zip(left, right, strict=True)]
