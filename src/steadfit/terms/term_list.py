"""Making a model's list of terms from a table's Fields, changing it, and having it learn."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.wording import listing, quote
from steadfit.rows import Rows
from steadfit.tables.field import MAX_COLUMNS, Field
from steadfit.tables.places import Place
from steadfit.terms import Category, Number, Powers, Product, Term, Variable
from steadfit.terms.columns import TermColumns
from steadfit.terms.transform import Transform

if TYPE_CHECKING:
    from steadfit.terms.formula import Formula


class TermList(TermColumns):
    @classmethod
    def of(
        cls,
        fields: Sequence[Field],
        powers: Mapping[int, tuple[int, ...]],
        target: str,
        width: int,
        formula: "Formula | None" = None,
        intercept: bool = True,
        fills: bool = False,
        absorb: Sequence[str] = (),
    ) -> Self:
        """The terms for a table's features, which have yet to learn. `powers` go by position."""
        if formula:
            terms = formula.terms(fields, absorb)
        else:
            terms = [_plain_term(f, powers.get(f.position, (1,))) for f in fields if f.name not in absorb]
        for field in (field for name in absorb for field in fields if field.name == name):
            variable = Variable((field,), is_factor=not field.levels)
            terms.append(Category((variable,), all_levels=True, absorbed=True))
        transform = formula.transform if formula else Transform.NONE
        made = cls((), target, (), width, transform=transform, fills=fills).with_terms(terms)
        return made if intercept and (not formula or formula.intercept) else made.without_intercept()

    def with_terms(self, terms: Sequence[Any]) -> Self:
        _check_width(terms)
        names = _names(terms)
        if len(set(names)) < len(names):
            repeated = listing([quote(name) for name, n in Counter(names).items() if n > 1])
            raise DataError(
                f"Two columns of the model would share the name {repeated}. Rename one, or leave it out."
            )
        return replace(self, names=names, columns=tuple(terms))

    def with_formula(self, text: str) -> Self:
        """Another model of the same table, which has yet to learn."""
        from steadfit.terms.formula import Formula

        formula = Formula.parse(text, [self.target, *(field.name for field in self.inputs)])
        absorb = [term.field.name for term in self.absorbed]
        made = self.of(self.inputs, {}, formula.target, self.width, formula, fills=self.fills, absorb=absorb)
        return replace(made, array_width=self.array_width)

    def with_all_levels(self) -> Self:
        """For a penalty: every level has a column, and one that training never saw has no effect."""
        terms = tuple(term.with_all_levels() for term in self.columns)
        return self if terms == self.columns else self.with_terms(terms)

    def without_intercept(self) -> Self:
        """The first category keeps every level in its place, unless absorbed effects have taken that."""
        terms, changed = list(self.columns), replace(self, intercept=False)
        for j, term in enumerate(() if self.absorbed else terms):
            if (term.is_category and not term.shrunk) or (isinstance(term, Product) and term.categories):
                return changed.with_terms([*terms[:j], term.without_baseline(), *terms[j + 1 :]])
        return changed

    def with_powers(self, **changes: Any) -> Self:
        """The same columns, with the powers built another way."""
        terms = tuple(replace(term, **changes) if isinstance(term, Powers) else term for term in self.columns)
        return self if terms == self.columns else replace(self, columns=terms)

    def for_forecasts(self, coef: Floats, is_series: bool) -> Self:
        """Once it is fitted. The columns change only beyond the training rows."""
        each = zip(self.columns, self.spans, strict=True)
        return replace(self, columns=tuple(term.for_forecasts(coef[span], is_series) for term, span in each))

    @property
    def needs_learning(self) -> bool:
        return bool(self.transform) or not self.is_plain or Powers in map(type, self.columns)

    def learn(self, values: Rows, names: Sequence[str] | None = None, place: Place = str) -> Self:
        """With the terms' state. `values` has the columns `names`, or `inputs`, and the target as it was."""
        if not self.needs_learning:
            return self
        from steadfit.terms import learning

        if self.transform:
            learning.check_target(values, self.transform, self.target, place)
        if not self.columns:
            return self
        names = [field.name for field in self.inputs] if names is None else names
        terms, ranges = learning.learn(self.columns, values, names, place, self.fills, self.is_plain)
        return replace(self, ranges=ranges).with_terms(terms)

    def check_loaded(self) -> None:
        inputs = {field.name: field for field in self.inputs}
        for field in (field for term in self.columns for field in term.fields):
            inside = field.position < (self.array_width or self.width)
            if not (field.is_valid and inside and field == inputs[field.name]):
                raise ValueError(f"the description of column {field.name!r} is not valid")
        if self.columns:
            _check_width(self.columns)
            is_last = sorted(self.columns, key=lambda term: term.absorbed) == list(self.columns)
            if self.names != _names(self.columns) or not is_last:
                raise ValueError("the names of the columns do not match their descriptions")


def _plain_term(field: Field, powers: tuple[int, ...]) -> Term:
    """For a column that is chosen without a formula."""
    variables = (Variable((field,)),)
    if powers == (1,):
        return Category(variables) if field.kind == "category" else Number(variables)
    if field.kind == "category":
        raise DataError(f"Column {quote(field.name)} holds categories, which have no powers.")
    return Powers(variables, powers)


def _names(terms: Sequence[Term]) -> tuple[str, ...]:
    return tuple(chain.from_iterable(term.names for term in terms if not term.absorbed))


def _check_width(terms: Sequence[Term]) -> None:
    """Solvers give the levels of one category intercepts of their own, at little cost."""
    shown = [term for term in terms if not (term.absorbed or isinstance(term, Number))]
    total = sum([term.width for term in shown])
    coded = (t.width for t in shown if t.n_stored == 1 and all(v.kind == "category" for v in t.variables))
    if total > MAX_COLUMNS and total - max(coded, default=0) > MAX_COLUMNS:
        has_products = any(isinstance(term, Product) for term in terms)
        advice = "Leave out an interaction." if has_products else "Choose some with --features or --exclude."
        raise DataError(
            f"Beside the largest category, the terms give more than {MAX_COLUMNS:,} columns, "
            f"which is the limit. {advice}"
        )
