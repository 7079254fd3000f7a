"""A model's terms side by side: the columns of X, and how they come from the table's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.wording import listing, quote
from steadfit.rows import Rows
from steadfit.rows.design import Design, is_worth_coding, side_by_side
from steadfit.tables.field import MAX_COLUMNS, Field
from steadfit.terms import AnyTerm, Blank, Category, Number, Powers, Product, Term, Variable, learning
from steadfit.terms.building import formula_terms, plain_term, without_intercept
from steadfit.terms.formula import Formula
from steadfit.terms.ranges import Range, far_rows
from steadfit.terms.reasons import reasons
from steadfit.terms.syntax import ticked
from steadfit.terms.transform import Transform

MANY_ROWS = 1 << 30  # new rows are stored alike however few there are, so a row gets the same bits alone


@dataclass(frozen=True)
class TermList:
    names: tuple[str, ...]  # one for each column of X, but for absorbed ones
    target: str = "y"
    columns: tuple[AnyTerm, ...] = ()  # the terms; none for arrays
    width: int = 0  # how many columns the table had
    array_width: int = 0  # the same, if they were chosen from an array
    transform: Transform = Transform.NONE
    intercept: bool = True
    fills: bool = False  # whether a row with blanks is filled, or is of no use
    ranges: tuple[Range, ...] = ()  # in training, unless the terms are plain

    @classmethod
    def of(
        cls,
        fields: Sequence[Field],
        powers: Mapping[int, tuple[int, ...]],
        target: str,
        width: int,
        formula: Formula | None = None,
        intercept: bool = True,
        fills: bool = False,
        absorb: Sequence[str] = (),
    ) -> Self:
        """The terms for a table's features, which have yet to learn. `powers` go by position."""
        if formula:
            terms = formula_terms(formula, fields, absorb)
        else:
            terms = [plain_term(f, powers.get(f.position, (1,))) for f in fields if f.name not in absorb]
        absorbed = [field for name in absorb for field in fields if field.name == name]
        terms += [
            Category((Variable((f,), is_factor=not f.levels),), all_levels=True, absorbed=True)
            for f in absorbed
        ]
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

    def with_formula(self, formula: str | Formula, fields: Sequence[Field] | None = None) -> Self:
        """Another model of the same table, which has yet to learn."""
        fields = self.inputs if fields is None else fields
        if isinstance(formula, str):
            formula = Formula.parse(formula, [self.target, *(field.name for field in fields)])
        absorb = [term.field.name for term in self.columns if term.absorbed]
        made = self.of(fields, {}, formula.target, self.width, formula, fills=self.fills, absorb=absorb)
        return replace(made, array_width=self.array_width)

    def with_all_levels(self) -> Self:
        """For a penalty: every level has a column, and one that training never saw has no effect."""
        terms = tuple(term.with_all_levels() for term in self.columns)
        return self if terms == self.columns else self.with_terms(terms)

    def without_intercept(self) -> Self:
        changed = replace(self, intercept=False)
        if not self.columns or any(term.absorbed for term in self.columns):
            return changed
        return changed.with_terms(without_intercept(self.columns))

    def with_powers(self, **changes: Any) -> Self:
        """The same columns, with the powers built another way."""
        terms = tuple(replace(term, **changes) if isinstance(term, Powers) else term for term in self.columns)
        return self if terms == self.columns else replace(self, columns=terms)

    @property
    def needs_learning(self) -> bool:
        return bool(self.transform) or not self.is_plain or Powers in map(type, self.columns)

    def learn(self, values: Rows, names: Sequence[str] | None = None, place: learning.Place = str) -> Self:
        """With the terms' state. `values` has the columns `names`, or `inputs`, and the target as it was."""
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

    @property
    def response(self) -> str:
        """What is fitted, such as log(price)."""
        return self.transform.around(self.target)

    @property
    def formula(self) -> str:
        """Text that gives the same terms again. Absorbed effects and the filling of blanks are settings."""
        labels = [term.label for term in self.terms if not (isinstance(term, Blank) or term.absorbed)]
        right = " + ".join(dict.fromkeys(labels)) or "1"
        return f"{self.transform.around(ticked(self.target))} ~ {right}{'' if self.intercept else ' - 1'}"

    @once
    def is_plain(self) -> bool:
        """Whether each term is one column of the table, as it stands or with its powers."""
        if self.fills or not all(map(_is_plain, self.columns)):
            return False
        return len({term.field.name for term in self.columns}) == len(self.columns)

    @once
    def terms(self) -> tuple[AnyTerm, ...]:
        if self.columns:
            return self.columns
        return tuple(Number((Variable((Field(name, position=j),)),)) for j, name in enumerate(self.names))

    @once
    def spans(self) -> tuple[slice, ...]:
        """Where each term's columns are in X."""
        edges = accumulate((term.width for term in self.terms), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @once
    def absorbed(self) -> tuple[Term, ...]:
        return tuple(term for term in self.columns if term.absorbed)

    @once
    def penalised_columns(self) -> list[int]:
        """Those of curves and shrunk levels."""
        placed = zip(self.columns, self.spans if self.columns else (), strict=True)
        return [j for term, span in placed if term.penalties for j in range(span.start, span.stop)]

    @once
    def n_columns(self) -> int:
        return len(self.names) + sum(term.width for term in self.columns if term.absorbed)

    @once
    def inputs(self) -> tuple[Field, ...]:
        """The columns that new data must have."""
        each = (field for term in self.terms for variable in term.variables for field in variable.fields)
        return tuple({field.name: field for field in each}.values())

    @once
    def kinds(self) -> tuple[str, ...]:
        """For each of `names`, as `Term.kinds` says."""
        return tuple(kind for term in self.terms if not term.absorbed for kind in term.kinds)

    @property
    def origins(self) -> tuple[str, ...]:
        """For each column of X, the name of the first column that it comes from."""
        return tuple(term.field.name for term in self.terms for _ in range(term.width))

    @once
    def number_columns(self) -> Ints:
        """If the terms are plain, the first column in X of each that is no category."""
        if not self.columns:
            return np.arange(len(self.names))
        placed = zip(self.terms, self.spans, strict=True) if self.is_plain else ()
        return np.array([span.start for term, span in placed if not isinstance(term, Category)], np.int64)

    @once
    def n_stored(self) -> int:
        """How many numbers a row takes while its levels stay codes."""
        return sum(term.n_stored for term in self.terms)

    def is_coded(self, n_rows: int) -> bool:
        return is_worth_coding(n_rows, self.n_columns, self.n_stored)

    def design(
        self,
        values: Sequence[NDArray[Any]],
        n_rows: int,
        coded: bool | None = None,
        unusable: Sequence[int] = (),
    ) -> Design:
        """X from one array for each of `inputs`. Unless `coded` says, it is stored as suits a large table."""
        by_name = self._by_name(values)
        parts = [term.design(by_name, unusable) for term in self.terms if term.width]
        coded = self.is_coded(MANY_ROWS) if coded is None else coded
        return side_by_side(parts, n_rows, coded or bool(self.absorbed))

    def reasons(self, values: Sequence[NDArray[Any]]) -> dict[int, str]:
        """By position, why some of those rows can have no prediction."""
        return reasons(self.terms, self._by_name(values))

    def remarks(self, values: Sequence[NDArray[Any]]) -> dict[int, str]:
        """On those that lie far outside `ranges`."""
        return far_rows(self.terms, self.ranges, self._by_name(values)) if self.ranges else {}

    def values(self, design: Design) -> list[NDArray[Any]]:
        """The way back from `design`, if the terms are plain."""
        return [term.values(design, span) for term, span in zip(self.terms, self.spans, strict=True)]

    @once
    def centred(self) -> list[tuple[Powers, slice]]:
        """The terms whose columns are not the raw powers that their names say."""
        placed = zip(self.columns, self.spans, strict=True) if Powers in map(type, self.columns) else ()
        return [(term, span) for term, span in placed if isinstance(term, Powers) and term.centre]

    @once
    def restatement(self) -> tuple[Ints, Floats] | None:
        """Which coefficients differ on raw powers, the intercept first, and the matrix that gives those."""
        if not self.centred:
            return None
        indices = np.concatenate([[0], *(np.arange(span.start, span.stop) + 1 for _, span in self.centred)])
        matrix = np.eye(len(indices))
        for term, span in self.centred:
            own = np.flatnonzero((span.start < indices) & (indices <= span.stop))
            matrix[np.ix_(np.append(0, own), own)] = term.expansion()
        return indices, matrix

    def to_raw(self, beta: Floats) -> Floats:
        """Coefficients on the design, as coefficients on raw powers. Of a matrix, each column is such."""
        if self.restatement is None:
            return beta
        (indices, matrix), raw = self.restatement, beta.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            raw[indices] = matrix @ beta[indices]
        return raw

    def _by_name(self, values: Sequence[NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {field.name: x for field, x in zip(self.inputs, values, strict=True)}


def _is_plain(term: Term) -> bool:
    variable = term.variables[0]
    is_as_read = not (variable.expression or variable.is_factor or variable.base or variable.bounds)
    return type(term) in (Number, Category, Powers) and is_as_read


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
