"""From whatever the user passes to Rows, with the names and notes that go with them."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from steadfit.encoding import Encoding
from steadfit.errors import DataError, UsageError
from steadfit.inputs import as_matrix, as_vector, as_weights, is_table, library
from steadfit.rows import ArrayRows, Rows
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
    if "scheduler" in reading or library(data) in ("dask", "dask_expr"):
        from steadfit.cluster import dask_dataset

        return dask_dataset(data, target, features=features, weights=weights, **reading)
    if is_table(data):
        return _from_table(data, target, features, weights, reading)
    return _from_arrays(data, target, features, weights, reading)


def _from_arrays(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    """The values of arrays are checked in the first pass."""
    if target is None or isinstance(target, str):
        raise UsageError(
            "With an array X, pass the target as an array y. Column names need a file or a frame."
        )
    X, y = as_matrix(data), as_vector(target, "y")
    if len(X) != len(y):
        raise DataError(f"X has {len(X)} rows but y has {len(y)}.")
    if len(y) == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else as_weights(weights, len(y))
    return Dataset(ArrayRows(X, y, w), Encoding(tuple(f"x{j}" for j in range(X.shape[1]))))


def _from_table(data: Any, target: Any, features: Any, weights: Any, reading: dict[str, Any]) -> Dataset:
    import numpy as np
    import polars as pl

    from steadfit.inputs import is_file
    from steadfit.tables.column import Column

    file = is_file(data)
    frame = pl.read_csv(data, infer_schema_length=None) if file else pl.DataFrame(data)
    frame = frame.with_row_index("#", 2 if file else 0)
    features = features.split(",") if isinstance(features, str) else features
    names = features or [n for n in frame.columns[1:] if n not in (target, weights)]
    kept = frame.drop_nulls([*names, target])
    columns, X = [], []
    for name in names:
        if kept[name].dtype.is_numeric():
            columns.append(Column(name))
            X.append(kept[name].to_numpy())
        else:
            columns.append(Column(name, "category", levels=tuple(kept[name].unique().sort())))
            X += [(kept[name] == level).to_numpy() for level in columns[-1].levels[1:]]
    w = None if weights is None else kept[weights].cast(float).to_numpy()
    ids = kept["#"].cast(int).to_numpy()
    rows = ArrayRows(np.column_stack(X), kept[target].to_numpy(), w).map(lambda b: b._replace(ids=ids[b.ids]))
    files = (str(data),) if file else ()
    encoding = Encoding.of(tuple(columns), target, frame.width - 1)
    return Dataset(
        rows, encoding, len(frame) - len(kept), (), files, Places(files, "line" if file else "row")
    )
