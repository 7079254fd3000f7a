"""Dask arrays as Rows. As with arrays in memory, their values are checked in the first pass."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np

from steadfit.core.errors import DataError, UsageError
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.data.inputs import as_matrix, as_vector, checked_weights
from steadfit.rows import ArrayRows, Block
from steadfit.rows.cluster import ClusterRows, Partitions
from steadfit.rows.memory import BLOCK_CELLS


def array_dataset(data: Any, target: Any, weights: Any) -> Dataset:
    X = _measured(data, "X")
    pieces = [row_chunks(X, X.chunks[0], "X"), row_chunks(target, X.chunks[0], "y")]
    if weights is not None:
        pieces.append(row_chunks(weights, X.chunks[0], "weights"))
    encoding = as_dataset(np.ones((1, *X.shape[1:]), X.dtype), [1]).encoding  # checks X's shape and type
    partitions = Partitions.zipped(accumulate(X.chunks[0], initial=0), pieces, [data, target, weights])
    return Dataset(ClusterRows(partitions, _blocks, len(encoding.names)), encoding)


def row_chunks(values: Any, heights: Sequence[int], name: str) -> list[Any]:
    """`values` as delayed arrays of whole rows, with these numbers of rows."""
    array = _measured(values, name)
    if len(array) != sum(heights):
        raise DataError(f"X has {sum(heights)} rows but {name} has {len(array)}.")
    return list(array.rechunk((tuple(heights), *array.shape[1:])).to_delayed().ravel())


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
    start, *arrays = part
    height, *width = arrays[0].shape
    size = max(BLOCK_CELLS // (sum(width) + 3), 4 * sum(width))
    for first in range(0, height, size):
        X, y, *w = (array[first : first + size] for array in arrays)
        weights = checked_weights(w[0], start + first) if w else None
        block = ArrayRows(as_matrix(X), as_vector(y, "y"), weights).collect()
        yield block._replace(ids=block.ids + (start + first))
