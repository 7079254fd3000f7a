"""Dask arrays as Rows. As with arrays in memory, their values are checked in the first pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np

from steadfit.core.errors import DataError, UsageError
from steadfit.data.inputs import as_design, as_vector, check_length, checked_weights
from steadfit.rows import ArrayRows, Block, Dense
from steadfit.rows.cluster import ClusterRows, Partitions
from steadfit.rows.memory import block_rows


def array_rows(data: Any, target: Any, weights: Any) -> ClusterRows:
    X = _measured(data, "X")
    heights = X.chunks[0]
    given = {"X": X, "y": target} if weights is None else {"X": X, "y": target, "weights": weights}
    partitions = Partitions.zipped(
        [row_chunks(values, heights, name) for name, values in given.items()], heights
    )
    width = as_design(np.ones((1, *X.shape[1:]), X.dtype)).n_columns  # checks X's shape and type
    return ClusterRows(partitions, _blocks, width, width)


def array_frame(data: Any, names: Sequence[str]) -> Any:
    """The array as a Dask frame, for options that need a table."""
    import dask.dataframe as dd

    X = _measured(data, "X")
    return dd.from_dask_array(X.reshape(len(X), -1).rechunk({1: -1}), columns=list(names))


def row_chunks(values: Any, heights: Sequence[int], name: str) -> Partitions:
    """`values` as arrays of whole rows, with these numbers of rows."""
    array = _measured(values, name)
    check_length(sum(heights), len(array), name)
    return Partitions.of(array.rechunk((tuple(heights), *array.shape[1:])))


def _measured(values: Any, name: str) -> Any:
    """A Dask array that knows its shape."""
    if values is None or np.isscalar(values):
        raise UsageError(f"With an array X, {name} must be an array of one value a row.")
    array = (
        values.to_dask_array(lengths=True) if hasattr(type(values), "to_dask_array") else da.asarray(values)
    )
    if array.ndim == 0:
        raise DataError(f"{name} must have one value a row, not a single value.")
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _blocks(part: list[Any]) -> Iterator[Block]:
    start, X, y, *w = part
    design = as_design(X)
    size = block_rows(Dense(np.empty((0, design.n_columns))))  # sparse chunks too are written out
    for first in range(0, len(design), size):
        rows = slice(first, first + size)
        weights = checked_weights(w[0][rows], start + first) if w else None
        block = ArrayRows(design.take(rows).dense(), as_vector(y[rows], "y"), weights).collect()
        yield block._replace(ids=block.ids + (start + first))
