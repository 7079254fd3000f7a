"""Terms learn their state from the training rows, in up to three steps.

1. A sample, which is the same whatever the order of the rows, gives medians, centres and knots.
2. A pass finds what must be exact: which variables have blanks, their ranges, and a factor's levels.
3. If there are such terms, a pass makes polynomials orthonormal and finds the cells of products.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Mask, weighted_median
from steadfit.core.errors import DataError
from steadfit.core.wording import counted, general, quote
from steadfit.rows import Block, Rows
from steadfit.rows.draw import sample_by_content
from steadfit.tables.field import MAX_LEVELS
from steadfit.tables.names import Names
from steadfit.tables.places import Place
from steadfit.terms.arithmetic import Values
from steadfit.terms.base import Term
from steadfit.terms.number import Blank
from steadfit.terms.polynomial import Polynomial
from steadfit.terms.product import Product
from steadfit.terms.ranges import Range, margin_of, watched
from steadfit.terms.transform import Transform
from steadfit.terms.variable import Variable, is_test

SAMPLE_ROWS = 10_000
FILLING_ROWS, FILLING_CELLS = 100_000, 10_000_000  # for medians


class Undefined(NamedTuple):
    """The rows where some arithmetic gives no number."""

    n_rows: int = 0
    first: int = 0  # its id
    why: str = ""

    @classmethod
    def among(cls, block: Block, is_undefined: Mask, why: Callable[[int], str]) -> "Undefined":
        rows = np.flatnonzero(is_undefined)
        return cls(len(rows), int(block.ids[rows[0]]), why(rows[0])) if len(rows) else cls()

    def merged(self, other: "Undefined") -> "Undefined":
        return (self if self.n_rows else other)._replace(n_rows=self.n_rows + other.n_rows)

    def refuse(self, place: Place) -> None:
        if self.n_rows:
            others = f" The same goes for {counted(self.n_rows - 1, 'more row')}." if self.n_rows > 1 else ""
            hint = " log1p() allows for zeros." if "log(" in self.why and self.why.endswith(" 0") else ""
            raise DataError(f"At {place(self.first)}, {self.why}.{others}{hint}")


class LevelSums(NamedTuple):
    """Of a category's codes, or a factor's numbers."""

    distinct: Floats
    weights: Floats
    targets: Floats  # their weighted sum

    @classmethod
    def of(cls, x: Floats, weights: Floats, targets: Floats) -> "LevelSums":
        distinct, codes = np.unique(x, return_inverse=True)
        return cls(distinct, *(np.bincount(codes, each).astype(float) for each in (weights, targets)))


class Census(NamedTuple):
    """What some rows show of a variable."""

    has_blanks: bool
    low: float
    high: float
    sums: LevelSums | None
    undefined: Undefined

    def merged(self, other: "Census") -> "Census":
        sums = self.sums
        if sums and other.sums and len(sums.distinct) <= MAX_LEVELS:
            sums = LevelSums.of(*map(np.concatenate, zip(sums, other.sums, strict=True)))
        low, high = min(self.low, other.low), max(self.high, other.high)
        undefined = self.undefined.merged(other.undefined)
        return Census(self.has_blanks or other.has_blanks, low, high, sums, undefined)


def check_target(rows: Rows, transform: Transform, name: str, place: Place) -> None:
    rows.reduce(partial(_undefined_targets, transform, name), Undefined.merged).refuse(place)


def learn(
    terms: Sequence[Term], rows: Rows, names: Sequence[str], place: Place, fills: bool, are_plain: bool
) -> tuple[list[Term], tuple[Range, ...]]:
    """`rows` have one column for each of `names`: numbers with NaN for blanks, or level codes."""
    terms = [term for term in terms if not isinstance(term, Blank)]
    sample = _sample(terms, rows, names, fills, are_plain)
    values, ranges = _values(names, sample), []
    if not are_plain:
        numbers, used = watched(terms), [each for term in terms for each in term.variables]
        variables = {each.label: each for each in (*numbers, *used)}
        found = rows.reduce(partial(_census, variables, names, fills), _merged_census)
        for label, census in found.items():
            census.undefined.refuse(place)
            variable = _counted(variables[label], census)
            variables[label] = _filled(variable, census, values, sample.w) if fills else variable
        terms = [term.with_variables(lambda each: variables[each.label]) for term in terms]
        known = (each for each in numbers if found[each.label].low <= found[each.label].high)
        ranges = [_range(each, found[each.label], values) for each in known]
    terms = [term.learn([each.evaluate(values) for each in term.variables], sample.w) for term in terms]
    return _with_indicators(_settled(terms, rows, names)), tuple(ranges)


def _sample(terms: list[Term], rows: Rows, names: Sequence[str], fills: bool, are_plain: bool) -> Block:
    if are_plain:  # a centre changes no result, so it may come from the sample that a stream already holds
        return Rows.sample(rows, SAMPLE_ROWS) if rows.in_memory else rows.sample(SAMPLE_ROWS)
    size = max(SAMPLE_ROWS, min(FILLING_ROWS, FILLING_CELLS // len(names))) if fills else SAMPLE_ROWS
    numbers = (field.name for term in terms for field in term.fields if not field.levels)
    return sample_by_content(rows, size, {name: names.index(name) for name in numbers})


def _values(names: Sequence[str], block: Block) -> Values:
    return dict(zip(names, np.ascontiguousarray(block.X.T), strict=True))


def _undefined_targets(transform: Transform, name: str, block: Block) -> Undefined:
    why = f"{transform.around(name)} is undefined, as {quote(name)} is "
    is_undefined = ~np.isfinite(transform.forward(block.y))
    return Undefined.among(block, is_undefined, lambda row: why + general(block.y[row]))


def _census(
    variables: dict[str, Variable], names: Sequence[str], fills: bool, block: Block
) -> dict[str, Census]:
    values, found = _values(names, block), {}
    for label, variable in variables.items():
        x, blanks, undefined = variable.unfilled(values), variable.blanks(values), Undefined()
        has_blanks = fills and bool(blanks.any())
        if variable.expression:
            is_defined = np.isfinite(x) | (blanks & fills)
            undefined = Undefined.among(block, ~is_defined, partial(variable.undefined, values))
        known, sums = ~blanks if has_blanks else slice(None), None
        x = x[known]
        if variable.is_factor or (fills and variable.kind == "category"):
            sums = LevelSums.of(x, block.weigh(np.ones(block.n))[known], block.weigh(block.y)[known])
        found[label] = Census(has_blanks, x.min(initial=np.inf), x.max(initial=-np.inf), sums, undefined)
    return found


def _merged_census(left: dict[str, Census], right: dict[str, Census]) -> dict[str, Census]:
    return {label: census.merged(right[label]) for label, census in left.items()}


def _range(variable: Variable, census: Census, values: Values) -> Range:
    x = variable.unfilled(values)[~variable.blanks(values)]
    with np.errstate(all="ignore"):
        margin = margin_of(census.high - census.low, x.std() if len(x) else 0.0)
    return Range(variable.name, float(census.low), float(census.high), float(margin))


def _counted(variable: Variable, census: Census) -> Variable:
    distinct = tuple(census.sums.distinct.tolist()) if census.sums and variable.is_factor else ()
    if is_test(variable.expression):  # so one that is never true is reported as aliased, and does not vanish
        distinct = (0.0, 1.0)
    if len(distinct) > MAX_LEVELS:
        raise DataError(f"{variable.label} has more than {MAX_LEVELS:,} levels, which is the limit.")
    variable = replace(variable, distinct=distinct, has_blanks=census.has_blanks, fill=None)
    if variable.base_code < 0:
        advice = Names(variable.own_levels, "level").advice(variable.base)
        raise DataError(f"{quote(variable.name)} has no level {quote(variable.base)}.{advice}")
    return variable


def _filled(variable: Variable, census: Census, values: Values, weights: Floats | None) -> Variable:
    """Each variable learns a fill, as new rows may have blanks where the training rows had none."""
    fill, is_known = census.low, ~variable.blanks(values)
    if not np.isfinite(fill):  # it is all blanks
        fill = 0.0
    elif sums := census.sums:
        commonest = sums.distinct[np.lexsort([sums.targets, sums.weights])[-1]]  # no tie goes by spelling
        fill = variable.distinct.index(commonest) if variable.is_factor else commonest
    elif is_known.any():
        known_weights = None if weights is None else weights[is_known]
        fill = weighted_median(variable.evaluate(values)[is_known], known_weights)
    return replace(variable, fill=float(fill))


def _settled(terms: list[Term], rows: Rows, names: Sequence[str]) -> list[Term]:
    parts = [part for term in terms for part in (term.parts if isinstance(term, Product) else [term])]
    polynomials = {part.label: part for part in parts if isinstance(part, Polynomial)}
    products = {term.label: term for term in terms if isinstance(term, Product) and len(term.categories) > 1}
    unsettled: dict[str, Polynomial | Product] = {**polynomials, **products}
    if not unsettled:
        return terms
    found = rows.reduce(partial(_shapes, unsettled, names), _merged_shapes)

    def settle(term: Any) -> Any:
        if isinstance(term, Product):
            seen = tuple(found[term.label].tolist()) if term.label in products else ()
            return replace(term, parts=tuple(map(settle, term.parts)), seen=seen)
        return term.orthonormal(found[term.label]) if isinstance(term, Polynomial) else term

    return list(map(settle, terms))


def _shapes(terms: dict[str, Polynomial | Product], names: Sequence[str], block: Block) -> dict[str, Any]:
    """A product's cells, or a polynomial's triangle."""
    values, found = _values(names, block), {}
    repeats = np.sqrt(block.extras["count"])[:, None] if "count" in block.extras else 1.0
    for label, term in terms.items():
        xs = [variable.evaluate(values) for variable in term.variables]
        if isinstance(term, Product):
            found[label] = np.unique(term.cells(xs))
        else:
            found[label] = _triangle(term.powers(xs[0]) * repeats)
    return found


def _merged_shapes(left: dict[str, Any], right: dict[str, Any]) -> dict[str, Any]:
    both = {label: np.concatenate([left[label], right[label]]) for label in left}
    return {label: np.unique(each) if each.ndim == 1 else _triangle(each) for label, each in both.items()}


def _triangle(matrix: Floats) -> Any:
    return np.linalg.qr(matrix, mode="r")


def _with_indicators(terms: list[Term]) -> list[Term]:
    """Numbers made from the same columns share one, which follows the first term that needs it."""
    found: list[Term] = []
    marked = set()
    for term in terms:
        found.append(term)
        for variable in term.variables:
            columns = frozenset(variable.blank_sources)
            needs_one = variable.has_blanks and variable.is_marked and variable.kind != "category"
            if needs_one and columns not in marked:
                marked.add(columns)
                found.append(Blank((variable,)))
    return found
