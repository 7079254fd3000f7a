"""How new data becomes X, as the training rows did."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.forked import with_polars
from steadfit.data.inputs import as_design, is_frame, is_record, is_table, number_columns
from steadfit.data.keywords import check_keywords
from steadfit.data.pairing import check_paired
from steadfit.rows.block import check_design
from steadfit.rows.design import Dense, Design
from steadfit.tables.field import Field, positions
from steadfit.tables.names import column_names
from steadfit.tables.places import Places
from steadfit.terms import Number
from steadfit.terms.ranges import far_rows
from steadfit.terms.reasons import unusable_rows
from steadfit.terms.term_list import TermList

if TYPE_CHECKING:
    import polars as pl


class Batch(NamedTuple):
    """Some rows of new data, encoded. A row with a reason holds values that mean nothing."""

    design: Design
    reasons: dict[int, str]  # by row of this batch
    ids: Ints
    places: Places
    cells: "pl.DataFrame"
    remarks: dict[int, str]  # on rows far outside the encoding's `ranges`


class NewRows(NamedTuple):
    design: Design
    reasons: dict[int, str]
    remarks: dict[int, str]


class Encoding(TermList):
    """Terms that can read new data."""

    def encode(self, new: Any, **reading: Any) -> tuple[Floats, dict[int, str]]:
        """X, written out with raw powers, and the reason for each row of NaN, by position."""
        check_keywords(self.encode, reading)
        design, reasons, _ = self.with_powers(centre=0.0).new_rows(new, **reading)
        X = design.dense()
        if reasons:
            X[list(reasons)] = np.nan
        return X, reasons

    def new_rows(self, new: Any, **reading: Any) -> NewRows:
        """The design for new data, and why some rows of a table are of no use. An array must be finite."""
        if is_record(new, [field.name for field in self.inputs]):
            new = [dict(new)]  # one row of a frame
        if not is_table(new):
            return self._read_array(new)
        check_paired(X=new)
        if not reading and (X := self.as_it_stands(new)) is not None and np.isfinite(X).all():
            return NewRows(Dense(X), {}, {})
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

        for chunk in read_new(new, *self._expected, cells, reading, self.fills, self.unseen_ok):
            values = self.by_name(chunk.values)
            unusable = chunk.reasons if self.is_plain else unusable_rows(self.terms, values) | chunk.reasons
            design = self.design(chunk.values, len(chunk.ids), unusable=list(unusable))
            remarks = far_rows(self.terms, self.ranges, values) if self.ranges else {}
            yield Batch(design, unusable, chunk.ids, chunk.places, chunk.cells, remarks)

    @property
    def _expected(self) -> tuple[tuple[Field, ...], int, bool]:
        """What to look for: the fields, the width of a table without names, and whether names count."""
        return self.inputs, self.array_width or self.width, bool(self.columns) and not self.array_width

    @once
    def unseen_ok(self) -> list[int]:
        """The inputs in which a new level does no harm: its effects are shrunk, or it is only compared."""
        variables = (each for term in self.terms if not term.shrunk for each in term.variables)
        strict = {each.fields[0].name for each in variables if not each.expression}
        return [j for j, field in enumerate(self.inputs) if field.levels and field.name not in strict]

    @once
    def _takes_any_number(self) -> bool:
        """Whether finite numbers are X as they stand."""
        numbers = (
            type(t) is Number and t.field.kind == "number" and not t.field.missing for t in self.columns
        )
        return not self.columns or (self.is_plain and all(numbers))

    def _read_table(self, new: Any, reading: dict[str, Any]) -> NewRows:
        designs, start = [], 0
        reasons: dict[int, str] = {}
        remarks: dict[int, str] = {}
        for batch in self.batches(new, **reading):
            designs.append(batch.design)
            reasons |= {start + row: reason for row, reason in batch.reasons.items()}
            remarks |= {start + row: remark for row, remark in batch.remarks.items()}
            start += len(batch.design)
        return NewRows(designs[0].join(designs), reasons, remarks)

    def _read_array(self, new: Any) -> NewRows:
        """An array has the columns of the array that was fitted, of X, or of `inputs`."""
        design = as_design(np.atleast_1d(new) if np.isscalar(new) else new).as_float()
        if not (self.terms or self.array_width):  # a constant model takes any columns
            return NewRows(self.design([], len(design)), {}, {})
        n_inputs = len(self.inputs) if self.columns else 0
        expected = self.array_width or n_inputs or self.n_columns
        if expected != 1 and len(design) in (expected, self.n_columns) and np.ndim(new) == 1:
            design = Dense(design.dense().T)  # one row, given flat
        if not self.fills:
            check_design(design)
        if design.n_columns == self.array_width > 0:
            columns = {field.name: design.select([field.position])[:, 0] for field in self.inputs}
            return self.new_rows(columns) if columns else NewRows(self.design([], len(design)), {}, {})
        is_inputs = design.n_columns == n_inputs > 0
        needs_reading = is_inputs and (not self.is_plain or any(field.missing for field in self.inputs))
        if design.n_columns == self.n_columns and not needs_reading:
            if self.fills:
                check_design(design)
            return NewRows(self._from_raw(design), {}, {})
        if not is_inputs:
            raise DataError(f"The model has {expected} columns, but the new data has {design.n_columns}.")
        return self.new_rows({field.name: x for field, x in zip(self.inputs, design.dense().T, strict=True)})

    def _from_raw(self, design: Design) -> Design:
        if not self.centred:
            return design
        X = design.dense().copy()
        for term, span in self.centred:
            X[:, span] = term.from_raw(X[:, span])
        return Dense(X)
