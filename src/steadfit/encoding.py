"""How new data becomes the columns of X that a model was fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from steadfit.arrays import Floats
from steadfit.errors import DataError
from steadfit.inputs import as_matrix, is_table
from steadfit.rows.block import check_finite
from steadfit.tables.column import Column

if TYPE_CHECKING:
    from steadfit.tables.new_rows import Batch


@dataclass(frozen=True)
class Encoding:
    names: tuple[str, ...]  # one for each column of X
    target: str = "y"
    columns: tuple[Column, ...] = ()  # the table's columns behind them; none for arrays
    width: int = 0  # how many columns that table had

    @classmethod
    def of(cls, columns: tuple[Column, ...], target: str, width: int) -> "Encoding":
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
    def inputs(self) -> tuple[Column, ...]:
        """The columns that new data must have."""
        return self.columns or tuple(Column(name, position=j) for j, name in enumerate(self.names))

    def matrix(self, new: Any, **reading: Any) -> Floats:
        """X. A table's row that cannot be encoded is all NaN; NaN in an array is an error."""
        return self.encode(new, **reading)[0]

    def encode(self, new: Any, **reading: Any) -> tuple[Floats, dict[int, str]]:
        """X, and the reason for each row of NaN, by position."""
        if not is_table(new):
            return self._from_array(new), {}
        blocks, reasons, start = [np.empty((0, len(self.names)))], {}, 0
        for batch in self.batches(new, **reading):
            blocks.append(batch.X)
            reasons |= {start + row: reason for row, reason in batch.reasons.items()}
            start += len(batch.X)
        return np.concatenate(blocks), reasons

    def batches(self, new: Any, *, cells: bool = False, **reading: Any) -> Iterator["Batch"]:
        """Encode a table of any size piece by piece, one row of X for each row, in order.

        With `cells`, each batch also holds all the table's own columns; text is kept as it was written.
        """
        from steadfit.tables.new_rows import batches

        return batches(new, self.inputs, self.width, bool(self.columns), cells, reading)

    def _from_array(self, new: Any) -> Floats:
        """An array holds the columns of X, or the numeric columns that they are powers of."""
        X = as_matrix(np.atleast_1d(new) if np.isscalar(new) else new).astype(np.float64, copy=False)
        plain = all(column.kind != "category" for column in self.columns)
        inputs = len(self.columns) if self.columns and plain else len(self.names)
        if np.ndim(new) == 1 and inputs != 1 and len(X) in (inputs, len(self.names)):
            X = X.T  # one row, given flat
        check_finite(X, "X")
        if X.shape[1] == inputs and any(column.powers != (1,) for column in self.columns) and plain:
            return np.column_stack([x**k for x, c in zip(X.T, self.columns, strict=True) for k in c.powers])
        if X.shape[1] != len(self.names):
            raise DataError(f"The model has {inputs} columns, but the new data has {X.shape[1]}.")
        return X

    def to_state(self) -> dict[str, Any]:
        columns = [column.to_state() for column in self.columns]
        return {"names": list(self.names), "target": self.target, "columns": columns, "width": self.width}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoding":
        """Raises ValueError, TypeError or KeyError if the state is damaged."""
        columns = tuple(map(Column.from_state, state["columns"]))
        encoding = cls(tuple(state["names"]), state["target"], columns, state["width"])
        if not all(isinstance(name, str) for name in (*encoding.names, encoding.target)):
            raise TypeError("the names of columns must be text")
        if type(encoding.width) is not int or (
            columns and encoding != cls.of(columns, encoding.target, encoding.width)
        ):
            raise ValueError("the names of the columns do not match their descriptions")
        return encoding
