"""The user's table as it was given, which has more in it than the rows and columns that were fitted."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from steadfit.data.dataset import Dataset
from steadfit.data.inputs import as_design, is_table
from steadfit.rows import Block, Dense
from steadfit.tables.field import Field
from steadfit.tables.parsing import parse
from steadfit.tables.sources.frames import as_frame, as_series
from steadfit.tables.table import Table, frame_table


def source_table(dataset: Dataset, data: Any, target: Any) -> Table | None:
    """With its target. A Dask collection, or a frame that is no longer at hand, gives None."""
    if dataset.opener:
        return dataset.opener.table()
    if isinstance(data, Dataset) or hasattr(type(data), "__dask_graph__"):
        return None
    encoding = dataset.encoding
    if not is_table(data):
        X = as_design(data).dense()
        data = {field.name: X[:, field.position] for field in encoding.inputs} | {encoding.target: target}
    frame = as_frame(data)
    if encoding.target not in frame:
        frame = frame.with_columns(as_series(target, encoding.target).alias(encoding.target))
    return frame_table(frame)


def rows_without_target(dataset: Dataset, data: Any, target: Any) -> Iterator[Block]:
    """Their values, batch by batch. No fit has them, but their other cells may be wrong."""
    inputs, name = dataset.encoding.inputs, dataset.encoding.target
    if not (inputs and (table := source_table(dataset, data, target)) and name in table.names):
        return
    field = Field(name, missing=inputs[0].missing)
    for read in table.chunks(list(dict.fromkeys([name, *(each.name for each in inputs)]))):
        chunk = read().sound
        if len(rows := np.flatnonzero(chunk.cells(name, field.missing).missing(field))):
            values = np.array(parse(chunk.take(rows), inputs)[0].arrays(inputs), np.float64)
            yield Block(Dense(values.T), np.full(len(rows), np.nan), None, chunk.ids[rows])
