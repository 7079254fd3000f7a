"""From whatever the user passes to Rows, with the names and notes that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.forked import with_polars
from steadfit.data.encoding import Encoding
from steadfit.data.inputs import (
    as_matrix,
    as_vector,
    as_weights,
    check_aligned,
    finite_columns,
    finite_values,
    is_column,
    is_frame,
    is_table,
    name_of,
)
from steadfit.rows import ArrayRows, Rows
from steadfit.rows.block import check_finite
from steadfit.tables.field import MAX_COLUMNS, Field
from steadfit.tables.names import Names, column_names
from steadfit.tables.options import Options, Request
from steadfit.tables.places import Places

__all__ = ["Dataset", "Encoding", "as_dataset"]


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    encoding: Encoding
    n_dropped: int = 0
    notes: tuple[str, ...] = ()  # what was decided or left out while reading
    sources: tuple[str, ...] = ()  # the files read, which no output may replace
    places: Places = field(default_factory=Places)
    labels: Callable[..., Floats] | None = None  # the column named by `label=`, for some of `Block.ids`

    def place(self, label: int) -> str:
        """Words for one of `Block.ids`: "line 203", "line 7 of b.csv" or "row 5"."""
        return self.places(label)

    def line(self, label: int) -> int:
        """The number in `place`. It is the label itself unless several files were read."""
        return self.places.line(label)


def as_dataset(
    data: Any, target: Any = None, *, features: Any = None, weights: Any = None, **reading: Any
) -> Dataset:
    """The one way in for every public function. `reading` is described in `tables.options.Options`."""
    if isinstance(data, Dataset):
        return data
    reading = {name: value for name, value in reading.items() if value is not None}
    if "scheduler" in reading or any(
        hasattr(type(item), "__dask_graph__") for item in (data, target, weights)
    ):
        return _from_cluster(data, target, features, weights, reading)
    if not is_table(data):
        return _from_arrays(data, target, features, weights, reading)
    for values, role in ((target, "y"), (weights, "weights")):
        check_aligned(data, values, role)
    if is_frame(data) and not reading and (dataset := _from_clean_frame(data, target, features, weights)):
        return dataset
    from steadfit.data.loading import load

    return with_polars(load, data, target, features, weights, Options.of(reading))


def _from_cluster(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    if find_spec("dask") is None:
        raise UsageError("A cluster needs Dask: pip install 'steadfit[dask]'.")
    from steadfit.data.cluster import dask_dataset

    return dask_dataset(data, target, features=features, weights=weights, **reading)


def _from_arrays(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    """The values of arrays are checked in the first pass."""
    if target is None or isinstance(target, str) or isinstance(weights, str):
        raise UsageError("With an array X, y and the weights are arrays too. Names need a file or a frame.")
    X, y = as_matrix(data), as_vector(target, "y")
    if len(X) != len(y):
        raise DataError(f"X has {len(X)} rows but y has {len(y)}.")
    if len(y) == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else as_weights(weights, len(y))
    names = tuple(f"x{j}" for j in range(X.shape[1]))
    if features is None and not reading:
        return Dataset(ArrayRows(X, y, w), Encoding(names))

    # One new name for each column names them all; anything else chooses among x0, x1 and so on.
    finder = Names(names)
    given = finder.split(features)
    if len(given) == len(names) and all(
        isinstance(name, str) and name.split("^")[0] not in names for name in given
    ):
        names, features = column_names(given), None
    check_finite(X, "X")
    check_finite(y, "y")
    dataset = as_dataset(dict(zip(names, X.T, strict=True)), y, features=features, weights=w, **reading)
    return replace(dataset, encoding=replace(dataset.encoding, array_width=len(names)))


def _from_clean_frame(frame: Any, target: Any, features: Any, weights: Any) -> Dataset | None:
    """A frame of finite numbers leaves nothing to decide or report, so it is read as arrays are."""
    names = column_names(frame.columns)
    choices, beside = [target, weights], {}
    for k, role in enumerate(("y", "weights")):
        if choices[k] is not None and not is_column(choices[k]):
            name = name_of(choices[k], role)
            beside[name], choices[k] = choices[k], name
    everything = (*names, *beside)
    if len(names) > MAX_COLUMNS or len(set(everything)) < len(everything) or choices[0] == choices[1]:
        return None
    request = Request.of(everything, choices[0], features, choices[1], Options())
    if any(powers != (1,) or j >= len(names) for j, powers in request.powers.items()):
        return None
    if (X := finite_columns(frame, request.features)) is None:
        return None
    vectors = []
    for j in request.outcomes:
        values = finite_columns(frame, [j]) if j < len(names) else finite_values(beside[everything[j]])
        if values is None or not values.size == len(values) == len(X) > 0:
            return None
        vectors.append(values.reshape(-1))
    y, *w = vectors
    if w and w[0].min() <= 0:
        return None
    columns = tuple(Field(names[j], position=j) for j in request.features)
    rows = ArrayRows(X, y, w[0].astype(float) if w else None)
    return Dataset(rows, Encoding.of(columns, everything[request.target], len(everything)))
