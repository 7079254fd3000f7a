"""From Dask collections to a Dataset whose rows stay on the workers."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np

from steadfit.arrays import Floats
from steadfit.dataset import Dataset, as_dataset
from steadfit.errors import DataError, UsageError
from steadfit.inputs import as_matrix, as_vector
from steadfit.rows import ArrayRows, Block
from steadfit.rows.block import check_finite
from steadfit.rows.cluster import ClusterRows, Partitions
from steadfit.rows.memory import BLOCK_CELLS


def dask_dataset(
    data: Any, target: Any = None, *, features: Any = None, weights: Any = None, **reading: Any
) -> Dataset:
    return _array_dataset(data, target, weights, features=features, **reading)


def _array_dataset(data: Any, target: Any, weights: Any, **options: Any) -> Dataset:
    if target is None or isinstance(target, str):
        raise UsageError("With an array X, the target must be an array y of one value a row.")
    arrays = {"X": _as_array(data, "X"), "y": _as_array(target, "y")}
    if weights is not None:
        arrays["weights"] = _as_array(weights, "weights")
    for name, array in arrays.items():
        if len(array) != len(arrays["X"]):
            raise DataError(f"X has {len(arrays['X'])} rows but {name} has {len(array)}.")
    # One stand-in row gets the checks of shape and type, and the names, that arrays in memory get.
    X, y, *w = (np.ones((1, *array.shape[1:]), array.dtype) for array in arrays.values())
    encoding = as_dataset(X, y, weights=w[0] if w else None, **options).encoding

    heights = max((array.chunks[0] for array in arrays.values()), key=len)
    pieces = [array.rechunk((heights, *array.shape[1:])).to_delayed().ravel() for array in arrays.values()]
    starts = accumulate(heights, initial=0)
    parts = [dask.delayed(_pack)(*part) for part in zip(starts, *pieces, strict=False)]
    return Dataset(
        ClusterRows(Partitions(parts, list(arrays.values())), _array_blocks, len(encoding.names)), encoding
    )


def _as_array(values: Any, name: str) -> Any:
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    array = da.asarray(values)
    if array.ndim == 0:
        raise DataError(f"{name} must have one value a row, not a single value.")
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _pack(*values: Any) -> tuple[Any, ...]:
    return values


def _array_blocks(part: tuple[Any, ...]) -> Iterator[Block]:
    start, *arrays = part
    size = max(BLOCK_CELLS // (arrays[0][:1].size + 3), 4 * arrays[0][:1].size)
    for first in range(0, len(arrays[0]), size):
        X, y, *w = (array[first : first + size] for array in arrays)
        weights = _as_weights(w[0], start + first) if w else None
        block = ArrayRows(as_matrix(X), as_vector(y, "y"), weights).collect()
        yield block._replace(ids=block.ids + (start + first))


def _as_weights(values: Any, start: int) -> Floats:
    weights = np.ascontiguousarray(as_vector(values, "weights"), np.float64)
    check_finite(weights, "weights", np.arange(start, start + len(weights)))
    if weights.min() < 0:
        row = int((weights < 0).argmax())
        raise DataError(
            f"weights has a negative value, {weights[row]:g}, at row {start + row} (counting from 0)."
        )
    return weights
