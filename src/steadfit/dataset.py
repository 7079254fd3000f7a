"""From whatever the user passes to Rows, with the names and notes that go with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from steadfit.arrays import Floats
from steadfit.encoding import Encoding
from steadfit.errors import DataError, UsageError
from steadfit.inputs import (
    as_matrix,
    as_vector,
    as_weights,
    check_aligned,
    finite_columns,
    finite_values,
    is_column,
    is_frame,
    is_table,
)
from steadfit.rows import ArrayRows, Rows
from steadfit.rows.block import check_finite
from steadfit.tables.column import MAX_COLUMNS, Column
from steadfit.tables.forked import call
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
    if not reading and (dataset := _from_clean_frame(data, target, features, weights)):
        return dataset
    from steadfit.loading import load

    return call(load, data, target, features, weights, Options.of(reading))


def _from_cluster(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    if find_spec("dask") is None:
        raise UsageError("A cluster needs Dask: pip install 'steadfit[dask]'.")
    from steadfit.cluster import dask_dataset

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


def _from_clean_frame(data: Any, target: Any, features: Any, weights: Any) -> Dataset | None:
    """A frame of finite numbers leaves nothing to decide or report, so it is read as arrays are."""
    if not is_frame(data):
        return None
    names = column_names(data.columns)
    beside = [values for values in (target, weights) if values is not None and not is_column(values)]
    labels = [
        label if isinstance(label := getattr(values, "name", 0), str) and label else role
        for values, role in ((target, "y"), (weights, "weights"))
        if values is not None and not is_column(values)
    ]
    if len(names) > MAX_COLUMNS or column_names([*names, *labels]) != (*names, *labels):
        return None
    extra = iter(labels)
    y, w = (choice if choice is None or is_column(choice) else next(extra) for choice in (target, weights))
    request = Request.of((*names, *labels), y, features, w, Options())
    if any(powers != (1,) for powers in request.powers.values()) or max(
        request.features, default=len(names)
    ) >= len(names):
        return None
    X = finite_columns(data, request.features)
    outcomes = [
        finite_columns(data, [j]) if j < len(names) else finite_values(beside[j - len(names)])
        for j in request.outcomes
    ]
    vectors = [
        v.reshape(-1) for v in outcomes if v is not None and X is not None and v.size == len(v) == len(X) > 0
    ]
    if X is None or len(vectors) < len(outcomes) or (len(vectors) > 1 and vectors[1].min() <= 0):
        return None
    columns = tuple(Column(names[j], position=j) for j in request.features)
    rows = ArrayRows(X, vectors[0], as_weights(vectors[1], len(X)) if len(vectors) > 1 else None)
    return Dataset(rows, Encoding.of(columns, request.names[request.target], len(request.names)))
