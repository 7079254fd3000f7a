"""How a table's columns become X, for the training rows and for new ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.forked import with_polars
from steadfit.core.wording import listing, quote
from steadfit.data.inputs import as_design, is_frame, is_record, is_table, number_columns
from steadfit.data.keywords import check_keywords
from steadfit.data.pairing import check_paired
from steadfit.rows.block import check_design
from steadfit.rows.design import Dense, Design, is_worth_coding, side_by_side
from steadfit.tables.field import MAX_COLUMNS, Field, positions
from steadfit.tables.names import column_names
from steadfit.tables.places import Places
from steadfit.terms import AnyTerm, Category, Number, Powers

if TYPE_CHECKING:
    import polars as pl

MANY_ROWS = 1 << 30  # new rows are stored alike however few there are, so a row gets the same bits alone


class Batch(NamedTuple):
    """Some rows of new data, encoded. A row with a reason holds values that mean nothing."""

    design: Design
    reasons: dict[int, str]  # by row of this batch
    ids: Ints
    places: Places
    cells: "pl.DataFrame"


@dataclass(frozen=True)
class Encoding:
    names: tuple[str, ...]  # one for each column of X
    target: str = "y"
    columns: tuple[AnyTerm, ...] = ()  # what each of the table's columns becomes; none for arrays
    width: int = 0  # how many columns that table had
    array_width: int = 0  # the same, if they were chosen from an array

    @classmethod
    def of(
        cls, fields: Sequence[Field], powers: Mapping[int, tuple[int, ...]], target: str, width: int
    ) -> "Encoding":
        """The terms for a table's features, which have yet to learn. `powers` go by position."""
        terms = tuple(_term(field, powers.get(field.position, (1,))) for field in fields)
        largest = max((term.width for term in terms if isinstance(term, Category)), default=0)
        if sum(term.width for term in terms) - largest > MAX_COLUMNS:
            raise DataError(
                f"Beside the largest category, categories and powers give more than {MAX_COLUMNS:,} columns, "
                "which is the limit. Choose some with --features or --exclude."
            )
        names = _names(terms)
        if len(set(names)) < len(names):
            repeated = listing([quote(name) for name, n in Counter(names).items() if n > 1])
            raise DataError(f"A category or power would share the name {repeated} with a column. Rename it.")
        return cls(names, target, terms, width)

    def check_loaded(self) -> None:
        for term in self.columns:
            field, is_category = term.field, isinstance(term, Category)
            inside = field.position < (self.array_width or self.width)
            if not (field.is_valid and inside and is_category == (field.kind == "category")):
                raise ValueError(f"the description of column {field.name!r} is not valid")
        if self.columns and self.names != _names(self.columns):
            raise ValueError("the names of the columns do not match their descriptions")

    @once
    def terms(self) -> tuple[AnyTerm, ...]:
        return self.columns or tuple(Number(Field(name, position=j)) for j, name in enumerate(self.names))

    @once
    def spans(self) -> tuple[slice, ...]:
        """Where each term's columns are in X."""
        edges = accumulate((term.width for term in self.terms), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @property
    def inputs(self) -> tuple[Field, ...]:
        """The columns that new data must have."""
        return tuple(term.field for term in self.terms)

    @once
    def kinds(self) -> tuple[str, ...]:
        """For each column of X: "number", "time", "power" or "category"."""
        return tuple(kind for term in self.terms for kind in term.kinds)

    @property
    def origins(self) -> tuple[str, ...]:
        """For each column of X, the name of the column that it comes from."""
        return tuple(term.field.name for term in self.terms for _ in range(term.width))

    @once
    def number_columns(self) -> Ints:
        """In X, the first column of each term that is no category."""
        if not self.columns:
            return np.arange(len(self.names))
        placed = zip(self.terms, self.spans, strict=True)
        return np.array([span.start for term, span in placed if not isinstance(term, Category)], np.int64)

    @once
    def n_stored(self) -> int:
        """How many numbers a row takes while its levels stay codes."""
        return sum(term.n_stored for term in self.terms)

    def is_coded(self, n_rows: int) -> bool:
        return is_worth_coding(n_rows, len(self.names), self.n_stored)

    def design(self, values: Sequence[NDArray[Any]], n_rows: int, coded: bool | None = None) -> Design:
        """X from one array for each term. Unless `coded` says, it is stored as suits a large table."""
        parts = [term.build(x) for term, x in zip(self.terms, values, strict=True) if term.width]
        return side_by_side(parts, n_rows, self.is_coded(MANY_ROWS) if coded is None else coded)

    def values(self, design: Design) -> list[NDArray[Any]]:
        """The way back from `design`."""
        return [term.values(design, span) for term, span in zip(self.terms, self.spans, strict=True)]

    def with_powers(self, **changes: Any) -> "Encoding":
        """The same columns, with the powers built another way."""
        terms = tuple(replace(term, **changes) if isinstance(term, Powers) else term for term in self.columns)
        return self if terms == self.columns else replace(self, columns=terms)

    @once
    def centred(self) -> list[tuple[Powers, slice]]:
        """The terms whose columns are not the raw powers that their names say."""
        placed = zip(self.columns, self.spans, strict=True) if self.columns else ()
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

    def encode(self, new: Any, **reading: Any) -> tuple[Floats, dict[int, str]]:
        """X, written out with raw powers, and the reason for each row of NaN, by position."""
        check_keywords(self.encode, reading)
        design, reasons = self.with_powers(centre=0.0).read(new, **reading)
        X = design.dense()
        if reasons:
            X[list(reasons)] = np.nan
        return X, reasons

    def read(self, new: Any, **reading: Any) -> tuple[Design, dict[int, str]]:
        """The design for new data, and why some rows of a table are of no use. An array must be finite."""
        if is_record(new, [term.field.name for term in self.columns] or self.names):
            new = [dict(new)]  # one row of a frame
        if not is_table(new):
            return self._read_array(new)
        check_paired(X=new)
        if not reading and (X := self.as_it_stands(new)) is not None and np.isfinite(X).all():
            return Dense(X), {}
        return with_polars(self._read_table, new, reading)

    def as_it_stands(self, new: Any) -> Floats | None:
        """X, if new data is an array or a frame of numbers that need no encoding. They are not checked."""
        if not self._takes_any_number:
            return None
        if is_frame(new):
            new = number_columns(new, positions(column_names(new.columns), True, *self._expected))
        elif self.array_width:
            return None
        is_X = type(new) is np.ndarray and new.dtype.kind in "fiu" and new.shape[1:] == (len(self.names),)
        return new.astype(np.float64, copy=False) if is_X and new.size else None

    def batches(self, new: Any, *, cells: bool = False, **reading: Any) -> Iterator[Batch]:
        """Encode a table of any size batch by batch, one row of X for each row, in order.

        With `cells`, each batch also holds all the table's own columns; text is kept as it was written.
        """
        from steadfit.tables.new_rows import read_new

        for chunk in read_new(new, *self._expected, cells, reading):
            values = chunk.values
            if chunk.reasons:
                usable = np.ones(len(chunk.ids), bool)
                usable[list(chunk.reasons)] = False
                values = [np.where(usable, x, 0) for x in values]
            design = self.design(values, len(chunk.ids))
            yield Batch(design, chunk.reasons, chunk.ids, chunk.places, chunk.cells)

    @property
    def _expected(self) -> tuple[tuple[Field, ...], int, bool]:
        """What to look for: the fields, the width of a table without names, and whether names count."""
        return self.inputs, self.array_width or self.width, bool(self.columns) and not self.array_width

    @once
    def _takes_any_number(self) -> bool:
        """Whether finite numbers are X as they stand."""
        return all(
            isinstance(term, Number) and term.field.kind == "number" and not term.field.missing
            for term in self.columns
        )

    def _read_table(self, new: Any, reading: dict[str, Any]) -> tuple[Design, dict[int, str]]:
        designs, start = [], 0
        reasons: dict[int, str] = {}
        for batch in self.batches(new, **reading):
            designs.append(batch.design)
            reasons |= {start + row: reason for row, reason in batch.reasons.items()}
            start += len(batch.design)
        return designs[0].join(designs), reasons

    def _read_array(self, new: Any) -> tuple[Design, dict[int, str]]:
        """An array has the columns of the array that was fitted, of X, or of `inputs`."""
        design = as_design(np.atleast_1d(new) if np.isscalar(new) else new).as_float()
        expected = self.array_width or len(self.columns or self.names)
        if expected != 1 and len(design) in (expected, len(self.names)) and np.ndim(new) == 1:
            design = Dense(design.dense().T)  # one row, given flat
        check_design(design)
        if design.n_columns == self.array_width > 0:
            return self.read({field.name: design.select([field.position])[:, 0] for field in self.inputs})
        has_missing = any(term.field.missing for term in self.columns)
        one_each = design.n_columns == len(self.columns) > 0
        if design.n_columns == len(self.names) and not (one_each and has_missing):
            return self._from_raw(design), {}
        if not one_each:
            raise DataError(f"The model has {expected} columns, but the new data has {design.n_columns}.")
        return self.read({field.name: x for field, x in zip(self.inputs, design.dense().T, strict=True)})

    def _from_raw(self, design: Design) -> Design:
        if not self.centred:
            return design
        X = design.dense().copy()
        for term, span in self.centred:
            X[:, span] = term.from_raw(X[:, span])
        return Dense(X)


def _names(terms: Sequence[AnyTerm]) -> tuple[str, ...]:
    return tuple(chain.from_iterable(term.names for term in terms))


def _term(field: Field, powers: tuple[int, ...]) -> AnyTerm:
    if powers == (1,):
        return Category(field) if field.kind == "category" else Number(field)
    if field.kind == "category":
        raise DataError(f"Column {quote(field.name)} holds categories, which have no powers.")
    return Powers(field, powers)
