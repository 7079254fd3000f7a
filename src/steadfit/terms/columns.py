"""A model's terms side by side: the columns of X, and how they come from the table's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.rows.design import Design, is_worth_coding, side_by_side
from steadfit.tables.field import Field
from steadfit.terms import AnyTerm, Blank, Category, Number, Powers, Term, Variable
from steadfit.terms.arithmetic import Values
from steadfit.terms.ranges import Range
from steadfit.terms.syntax import ticked
from steadfit.terms.transform import Transform

MANY_ROWS = 1 << 30  # new rows are stored alike however few there are, so a row gets the same bits alone


@dataclass(frozen=True)
class TermColumns:
    names: tuple[str, ...]  # one for each column of X, but for absorbed ones
    target: str = "y"
    columns: tuple[AnyTerm, ...] = ()  # the terms; none for arrays
    width: int = 0  # how many columns the table had
    array_width: int = 0  # the same, if they were chosen from an array
    transform: Transform = Transform.NONE
    intercept: bool = True
    fills: bool = False  # whether a row with blanks is filled, or is of no use
    ranges: tuple[Range, ...] = ()  # in training, unless the terms are plain

    @property
    def response(self) -> str:
        """What is fitted, such as log(price)."""
        return self.transform.around(self.target)

    @property
    def formula(self) -> str:
        """Text that gives the same terms again. Absorbed effects and the filling of blanks are settings."""
        labels = [term.label for term in self.terms if not (isinstance(term, Blank) or term.absorbed)]
        right = " + ".join(dict.fromkeys(labels)) or "1"
        unmarked = (x for term in self.terms for x in term.variables if x.has_blanks and not x.is_marked)
        right += "".join(dict.fromkeys(f" - blank({ticked(f.name)})" for x in unmarked for f in x.fields))
        return f"{self.transform.around(ticked(self.target))} ~ {right}{'' if self.intercept else ' - 1'}"

    @once
    def is_plain(self) -> bool:
        """Whether each term is one column of the table, as it stands or with its powers."""
        kinds = (Number, Category, Powers)
        plain = {t.field.name for t in self.columns if type(t) in kinds and t.variables[0].is_as_read}
        return not self.fills and len(plain) == len(self.columns)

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
    def has_penalties(self) -> bool:
        """Whether there are curves or shrunk levels."""
        return any(term.penalties for term in self.columns)

    @once
    def penalised_columns(self) -> list[int]:
        """Those of curves and shrunk levels."""
        return [j for term, span in self._placed if term.penalties for j in range(span.start, span.stop)]

    @once
    def n_columns(self) -> int:
        return len(self.names) + sum(term.width for term in self.absorbed)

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
        return np.array([span.start for t, span in self._placed if self.is_plain and not t.is_category], int)

    @once
    def n_stored(self) -> int:
        """How many numbers a row takes while its levels stay codes."""
        return sum(term.n_stored for term in self.terms)

    @once
    def crossed_work(self) -> float:
        """The multiplications in one Gram matrix's factor that the largest category and the others share."""
        levels = max(
            (term.width for term in self.columns if term.is_category and not term.absorbed), default=0
        )
        return float(levels * (len(self.names) - levels) ** 2)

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
        by_name = self.by_name(values)
        parts = [term.design(by_name, unusable) for term in self.terms if term.width]
        coded = self.is_coded(MANY_ROWS) if coded is None else coded
        return side_by_side(parts, n_rows, coded or bool(self.absorbed))

    def values(self, design: Design) -> list[NDArray[Any]]:
        """The way back from `design`, if the terms are plain."""
        return [term.values(design, span) for term, span in zip(self.terms, self.spans, strict=True)]

    @once
    def centred(self) -> list[tuple[Powers, slice]]:
        """The terms whose columns are not the raw powers that their names say."""
        return [(term, span) for term, span in self._placed if isinstance(term, Powers) and term.centre]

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

    @once
    def _placed(self) -> list[tuple[AnyTerm, slice]]:
        """An array has none, which spares a small fit the making of its terms."""
        return list(zip(self.columns, self.spans, strict=True)) if self.columns else []

    def by_name(self, values: Sequence[NDArray[Any]]) -> Values:
        return {field.name: x for field, x in zip(self.inputs, values, strict=True)}
