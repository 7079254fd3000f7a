"""How new data becomes the columns of X that a model was fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.core.forked import with_polars
from steadfit.data.inputs import as_matrix, finite_columns, is_frame, is_record, is_table
from steadfit.rows.block import check_finite
from steadfit.tables.batch import Batch
from steadfit.tables.field import Field, positions
from steadfit.tables.names import column_names


@dataclass(frozen=True)
class Encoding:
    names: tuple[str, ...]  # one for each column of X
    target: str = "y"
    columns: tuple[Field, ...] = ()  # the table's columns behind them; none for arrays
    width: int = 0  # how many columns that table had
    array_width: int = 0  # the same, if they were chosen from an array

    @classmethod
    def of(cls, columns: tuple[Field, ...], target: str, width: int) -> "Encoding":
        return cls(tuple(name for column in columns for name, _ in column.terms), target, columns, width)

    @property
    def kinds(self) -> tuple[str, ...]:
        """For each column of X: "number", "time", "power" or "category"."""
        return tuple(kind for column in self.inputs for _, kind in column.terms)

    @property
    def origins(self) -> tuple[str, ...]:
        """For each column of X, the name of the column that it comes from."""
        return tuple(column.name for column in self.inputs for _ in column.terms)

    @property
    def inputs(self) -> tuple[Field, ...]:
        """The columns that new data must have."""
        return self.columns or tuple(Field(name, position=j) for j, name in enumerate(self.names))

    def matrix(self, new: Any, **reading: Any) -> Floats:
        """X. A table's row that cannot be encoded is all NaN; NaN in an array is an error."""
        return self.encode(new, **reading)[0]

    def encode(self, new: Any, **reading: Any) -> tuple[Floats, dict[int, str]]:
        """X, and the reason for each row of NaN, by position."""
        if isinstance(new, Batch):
            return new.X, new.reasons
        if self.columns and is_record(new, [column.name for column in self.columns]):
            new = [dict(new)]  # one row of a frame
        if not is_table(new):
            return self._from_array(new)
        if is_frame(new) and not reading and set(self.kinds) == {"number"}:
            where = positions(
                column_names(new.columns), True, self.inputs, self.array_width or self.width, self._by_name
            )
            if (X := finite_columns(new, where)) is not None:
                return X.astype(np.float64, copy=False), {}
        return with_polars(self._from_table, new, reading)

    def _from_table(self, new: Any, reading: dict[str, Any]) -> tuple[Floats, dict[int, str]]:
        blocks, start = [], 0
        reasons: dict[int, str] = {}
        for batch in self.batches(new, **reading):
            blocks.append(batch.X)
            reasons |= {start + row: reason for row, reason in batch.reasons.items()}
            start += len(batch.X)
        return np.concatenate(blocks), reasons

    def batches(self, new: Any, *, cells: bool = False, **reading: Any) -> Iterator[Batch]:
        """Encode a table of any size piece by piece, one row of X for each row, in order.

        With `cells`, each batch also holds all the table's own columns; text is kept as it was written.
        """
        from steadfit.tables.new_rows import batches

        return batches(new, self.inputs, self.array_width or self.width, self._by_name, cells, reading)

    @property
    def _by_name(self) -> bool:
        return bool(self.columns) and not self.array_width

    def _from_array(self, new: Any) -> tuple[Floats, dict[int, str]]:
        """An array has the columns of the array that was fitted, of X, or of `inputs`."""
        X = as_matrix(np.atleast_1d(new) if np.isscalar(new) else new).astype(np.float64, copy=False)
        expected = self.array_width or len(self.columns or self.names)
        if np.ndim(new) == 1 and expected != 1 and len(X) in (expected, len(self.names)):
            X = X.T  # one row, given flat
        check_finite(X, "X")
        if X.shape[1] == self.array_width > 0:
            return self.encode({column.name: X[:, column.position] for column in self.columns})
        if X.shape[1] == len(self.names):
            return X, {}
        if X.shape[1] != len(self.columns) or not self.columns:
            raise DataError(f"The model has {expected} columns, but the new data has {X.shape[1]}.")
        return self.encode({column.name: x for column, x in zip(self.columns, X.T, strict=True)})

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {
            "names": list(self.names),
            "columns": [column.to_state() for column in self.columns],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoding":
        """Raises ValueError, TypeError or KeyError if the state is damaged."""
        columns = tuple(map(Field.from_state, state["columns"]))
        encoding = cls(tuple(state["names"]), state["target"], columns, state["width"], state["array_width"])
        if not all(isinstance(name, str) for name in (*encoding.names, encoding.target)):
            raise TypeError("the names of columns must be text")
        if type(encoding.width) is not int or type(encoding.array_width) is not int:
            raise TypeError("the width of the table must be a whole number")
        inside = all(column.position < (encoding.array_width or encoding.width) for column in columns)
        if columns and not (inside and encoding.names == cls.of(columns, "", 0).names):
            raise ValueError("the names of the columns do not match their descriptions")
        return encoding
