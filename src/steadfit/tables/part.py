"""The rows of a chunk as numbers, and from those the columns of X."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Floats, Ints
from steadfit.tables.field import Field
from steadfit.tables.names import key, quote
from steadfit.tables.table import Chunk
from steadfit.tables.typed import TypedChunk

Part = TypedChunk


class Flaw(NamedTuple):
    """The rows that one cause makes unusable."""

    column: str
    cause: str  # "missing", or what the cell is not
    rows: Ints

    def reason(self, cell: Any = None) -> str:
        if self.cause == "missing":
            return f"{quote(self.column)} is missing"
        verb = "is" if cell is None else f"has {quote(str(cell))}, which is"
        return f"{quote(self.column)} {verb} {self.cause}"


def parse(chunk: Chunk, columns: Sequence[Field], missing: tuple[str, ...]) -> tuple[Part, list[Flaw]]:
    """Every row of a sound chunk, and the flaws that rule some of them out."""
    part, flaws = Part(chunk.ids, [], []), []
    for column in columns:
        cells = chunk.cells(column.name, missing)
        labels, values = cells.labels() if column.kind == "category" else ([], cells.values(column))
        part.values.append(values)
        part.labels.append(labels)
        if cells.complete and (column.kind == "category" or np.isfinite(values[:1]).all()):
            continue
        absent = cells.missing(column)
        flaws.append(Flaw(column.name, "missing", np.flatnonzero(absent)))
        if column.kind != "category":
            what = (
                "a date"
                if column.kind == "time"
                else f"a number in {column.unit}"
                if column.unit
                else "a number"
            )
            flaws.append(Flaw(column.name, f"not {what}", np.flatnonzero(np.isnan(values) & ~absent)))
            flaws.append(Flaw(column.name, "infinite", np.flatnonzero(np.isinf(values))))
    return part, [flaw for flaw in flaws if len(flaw.rows)]


def by_level(part: Part, columns: Sequence[Field]) -> Part:
    """The part with each category as its place among the column's levels, or -1 if it has none."""
    values = list(part.values)
    for j, column in enumerate(columns):
        if column.kind == "category":
            levels = {key(level, column.cased): k for k, level in enumerate(column.levels)}
            places = [levels.get(key(label, column.cased), -1) for label in part.labels[j]]
            values[j] = np.array(places, np.int16)[values[j]]
    return part._replace(values=values)


def design(values: Sequence[NDArray[Any]], columns: Sequence[Field], n_rows: int) -> Floats:
    """X, stored column by column, from values whose categories went through `by_level`."""
    widths = [len(column.levels) - 1 if column.levels else len(column.powers) for column in columns]
    out, at = np.empty((sum(widths), n_rows)), 0
    for x, column, width in zip(values, columns, widths, strict=True):
        if column.levels:
            out[at : at + width] = x == np.arange(1, width + 1, dtype=np.int16)[:, None]
        else:
            for row, power in enumerate(column.powers, at):
                with np.errstate(over="ignore"):
                    out[row] = x if power == 1 else x**power
        at += width
    return out.T
