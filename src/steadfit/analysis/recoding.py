"""Columns sorted by name and levels by how common they are, so that no result depends on their order.

In theory a fit is the same whichever column or level comes first. In practice MAE may have many optima,
MM several minima, and descent another path. On recoded rows they all do the same arithmetic.
"""

from dataclasses import replace

import numpy as np

from steadfit.core.arrays import Ints
from steadfit.data.dataset import Dataset, Encoding
from steadfit.rows import Block, Dense
from steadfit.tables.field import BLANK
from steadfit.terms import Blank, Category, Number, Powers, Term, Variable
from steadfit.terms.variable import BLANK_LEVEL


class Recoding:
    """Of rows in memory. The commonest level becomes the baseline; of equals, the first to appear."""

    def __init__(self, dataset: Dataset, sort_columns: bool = True) -> None:
        """A formula has said its own order, so only columns that stand as they were read are recoded."""
        given, terms = dataset.encoding, list(dataset.encoding.columns)
        self._new_codes: dict[str, Ints] = {}
        if _are_as_read(given):
            for k, term in enumerate(given.columns):
                if isinstance(term, Category) and term.width:
                    terms[k], self._new_codes[term.field.name] = _by_frequency(term, dataset)
            if sort_columns:
                terms.sort(key=lambda term: term.field.name)
        self.encoding = given if tuple(terms) == given.columns else given.with_terms(terms)

    def apply(self, dataset: Dataset) -> Dataset:
        """To any rows of the same table."""
        if dataset.encoding is self.encoding:
            return dataset
        values = dataset.values.collect()
        columns = values.X.copy(order="F")
        for field, x in zip(dataset.encoding.inputs, columns.T, strict=True):
            if field.name in self._new_codes:
                x[x != BLANK] = self._new_codes[field.name][x[x != BLANK].astype(np.intp)]
        return dataset.with_values(values._replace(design=Dense(columns)), self.encoding)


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
        if variable.base or len(rows) <= 2 or (base := commonest(rows)) == variable.levels[0]:
            return variable
        return replace(variable, base=base)

    given = dataset.encoding.columns
    terms = tuple(term if term.absorbed or term.penalties else term.with_variables(rebased) for term in given)
    return dataset if terms == given else dataset.encoded(dataset.encoding.with_terms(terms), learn=False)


def commonest(rows: dict[str, int]) -> str:
    """Of a category's levels. That of blanks would make a poor baseline."""
    return max(rows, key=lambda level: (level != BLANK_LEVEL, rows[level]))


def _are_as_read(encoding: Encoding) -> bool:
    """Whether each column is one term, untouched but for powers and the filling of blanks."""
    terms = [term for term in encoding.columns if not isinstance(term, Blank)]
    return len(terms) in (0, len(encoding.inputs)) and all(map(_is_as_read, terms))


def _is_as_read(term: Term) -> bool:
    variable, has_baseline = term.variables[0], isinstance(term, Category) and not term.all_levels
    return (has_baseline or type(term) in (Number, Powers)) and variable.is_as_read


def _by_frequency(term: Term, dataset: Dataset) -> tuple[Category, Ints]:
    """With each level's new code. The level of blanks stays last."""
    variable, levels, values = term.variables[0], term.field.levels, dataset.values.collect()
    x = variable.evaluate(dataset.encoding.by_name(list(values.X.T)))
    weights, first = np.bincount(x, values.w, len(levels)), np.full(len(levels) + 1, values.n)
    np.minimum.at(first, x, np.arange(values.n))
    order = np.lexsort([first[: len(levels)], -weights[: len(levels)]])
    codes = np.append(order.argsort(), len(levels))
    field = replace(term.field, levels=tuple(levels[k] for k in order))
    fill = None if variable.fill is None else float(codes[int(variable.fill)])
    return Category((replace(variable, fields=(field,), fill=fill),)), codes
