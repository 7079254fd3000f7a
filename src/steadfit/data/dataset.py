"""The one way in: from whatever the user passes to a Dataset."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from steadfit.core.errors import DataError, UsageError
from steadfit.core.forked import with_polars
from steadfit.core.wording import install_hint
from steadfit.data.base import Dataset
from steadfit.data.encoding import Encoding
from steadfit.data.inputs import (
    Outcomes,
    as_design,
    as_vector,
    as_weights,
    check_length,
    is_frame,
    is_table,
    number_columns,
    number_values,
)
from steadfit.data.keywords import check_keywords
from steadfit.data.pairing import check_paired
from steadfit.rows import ArrayRows, Dense
from steadfit.rows.block import check_design, check_finite
from steadfit.rows.streamed import check_size
from steadfit.tables.field import MAX_COLUMNS, Field
from steadfit.tables.kinds import is_file
from steadfit.tables.names import Names, column_names
from steadfit.tables.options import Options, Request
from steadfit.tables.screening import are_plain

__all__ = ["Dataset", "Encoding", "as_dataset"]


def as_dataset(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    caller: Callable[..., Any] | None = None,
    **reading: Any,
) -> Dataset:
    """The one way in for every public function, which passes itself as `caller` to be named in errors.

    `reading` is described in `tables.options.Options`. It may also hold `scheduler`: the address of a
    Dask scheduler, or a `distributed.Client`.
    """
    check_keywords(caller or as_dataset, reading, also=["scheduler"])
    if isinstance(data, Dataset):
        return data
    reading = {name: value for name, value in reading.items() if value is not None}
    if "scheduler" in reading or _is_dask(data):
        return _from_cluster(data, target, features, weights, reading)
    target = target.compute() if _is_dask(target) else target
    weights = weights.compute() if _is_dask(weights) else weights
    check_paired(X=data, y=target, weights=weights)
    if not is_table(data):
        return _from_arrays(data, target, features, weights, reading)
    if is_frame(data) and not reading and (dataset := _from_plain_frame(data, target, features, weights)):
        return dataset
    return with_polars(_from_table, data, target, features, weights, Options.of(reading))


def _is_dask(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(values), "__dask_graph__")


def _from_table(
    data: Any, target: Any, features: Any, weights: Any, options: Options, on_cluster: bool = False
) -> Dataset:
    from steadfit.data.loading import load  # and with it Polars

    return load(data, target, features, weights, options, on_cluster)


def _from_cluster(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    if find_spec("dask") is None:
        raise UsageError(f"A cluster needs Dask: {install_hint('dask')}.")
    from steadfit.data.cluster.arrays import array_rows
    from steadfit.data.cluster.connection import connected

    if not (_is_dask(data) or is_file(data)):
        raise UsageError("A scheduler is for files and Dask collections. This data is already in memory.")
    with connected(reading.pop("scheduler", None)):
        if not hasattr(type(data), "chunks"):
            return _from_table(data, target, features, weights, Options.of(reading), on_cluster=True)
        if features is not None or reading:
            raise UsageError(
                "Options that name columns need a Dask frame: dask.dataframe.from_dask_array makes one."
            )
        check_paired(y=target, weights=weights)
        rows = array_rows(data, target, weights)
        return Dataset(rows, Encoding(_array_names(rows.n_columns)))


@lru_cache(8)
def _array_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _from_arrays(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    """The values of arrays are checked in the first pass."""
    if target is None or isinstance(target, str) or isinstance(weights, str):
        raise UsageError("With an array X, y and the weights are arrays too. Names need a file or a frame.")
    design, y = as_design(data), as_vector(target, "y")
    check_length(len(design), len(y), "y")
    if len(y) == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else as_weights(weights, len(y))
    names = _array_names(design.n_columns)
    if features is not None:
        # One new name for each column names them all; anything else chooses among x0, x1 and so on.
        given = Names(names).split(features)
        are_new = (isinstance(name, str) and name.split("^")[0] not in names for name in given)
        if len(given) == len(names) and all(are_new):
            names, features = column_names(given), None
    if features is None and not reading:
        return Dataset(ArrayRows(design, y, w), Encoding(names))

    if not isinstance(design, Dense):
        check_size(len(y), design.n_columns)  # to choose among sparse columns, they are written out
    check_design(design)
    check_finite(y, "y")
    columns = dict(zip(names, design.dense().T, strict=True))
    dataset = as_dataset(columns, y, features=features, weights=w, **reading)
    return replace(dataset, encoding=replace(dataset.encoding, array_width=len(names)))


def _from_plain_frame(frame: Any, target: Any, features: Any, weights: Any) -> Dataset | None:
    """A frame of plain numbers leaves nothing to decide or report, so it is read as arrays are."""
    names = column_names(frame.columns)
    outcomes = Outcomes.of(names, target, weights, is_own=lambda name, values: False)
    renamed = any(name.endswith("_") for name in outcomes.added)  # it may be the frame's own column
    if renamed or len(names) > MAX_COLUMNS:
        return None
    everything = (*names, *outcomes.added)
    request = Request.of(everything, outcomes.target, features, outcomes.weights, Options())
    if any(powers != (1,) or j >= len(names) for j, powers in request.powers.items()):
        return None
    fields = [Field(names[j], position=j) for j in request.features]
    X = number_columns(frame, request.features)
    if X is None or not len(X) or not are_plain([field.name for field in fields], X):
        return None
    vectors = []
    for j in request.outcomes:
        name, by_position = everything[j], getattr(frame, "iloc", frame)  # of pandas, or of Polars
        values = number_values(by_position[:, j] if j < len(names) else outcomes.added[name])
        if values is None or not values.size == len(values) == len(X) or not are_plain([name], values):
            return None
        vectors.append(values.reshape(-1))
    y, *w = vectors
    if w and w[0].min() <= 0:
        return None
    rows = ArrayRows(X, y, w[0].astype(np.float64) if w else None)
    return Dataset(rows, Encoding.of(fields, {}, everything[request.target], len(everything)))
