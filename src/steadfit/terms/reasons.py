"""Why terms can make nothing of some new rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from steadfit.core.wording import joined, quote
from steadfit.terms.arithmetic import Values
from steadfit.terms.base import Term
from steadfit.terms.product import Product
from steadfit.terms.variable import Variable, places


def unusable_rows(terms: Sequence[Term], values: Values) -> dict[int, str]:
    """Each such row's first reason, by position."""
    found: dict[int, str] = {}
    for term in terms:
        faults = [_faults(variable, values, term.shrunk) for variable in term.variables]
        if isinstance(term, Product) and term.seen and not term.shrunk:
            faults.append(_unseen_cells(term, values))
        for row, reason in (each for some in faults for each in some):
            found.setdefault(row, reason)
    return found


def _faults(variable: Variable, values: Values, is_shrunk: bool) -> Iterator[tuple[int, str]]:
    blanks = variable.blanks(values)
    for row in np.flatnonzero(blanks).tolist() if variable.fill is None else ():
        yield row, f"{quote(variable.name)} is missing"
    if variable.expression and not variable.bounds:
        for row in np.flatnonzero(~(np.isfinite(variable.unfilled(values)) | blanks)).tolist():
            yield row, variable.undefined(values, row)
    if variable.kind == "category" and not is_shrunk:
        rows = np.flatnonzero((variable.evaluate(values) < 0) & ~blanks)
        x = variable.unfilled(values) if len(rows) else rows
        for row in rows.tolist():
            is_named = variable.is_factor and np.isfinite(x[row])
            cell = f"has {quote(variable.level(float(x[row])))}, which is" if is_named else "is"
            yield row, f"{quote(variable.name)} {cell} not a category that the model has seen"


def _unseen_cells(term: Product, values: Values) -> Iterator[tuple[int, str]]:
    xs = [variable.evaluate(values) for variable in term.variables]
    is_known = np.min([xs[k] for k in term.categories], axis=0) >= 0
    for row in np.flatnonzero(is_known & (places(np.array(term.seen), term.cells(xs)) < 0)).tolist():
        levels = [(term.variables[k].name, term.variables[k].levels[xs[k][row]]) for k in term.categories]
        cell = joined([quote(f"{name}={level}") for name, level in levels])
        yield row, f"no training row has {cell} together"
