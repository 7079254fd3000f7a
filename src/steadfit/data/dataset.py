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
from steadfit.data.inputs import as_design, as_vector, as_weights, check_length, is_frame, is_table
from steadfit.data.keywords import check_keywords
from steadfit.data.pairing import check_paired
from steadfit.data.plain import from_plain_frame, plain_extras
from steadfit.rows import ArrayRows, Dense
from steadfit.rows.block import Extras, check_design, check_finite, weights_of
from steadfit.rows.streamed import check_size
from steadfit.tables.kinds import is_file
from steadfit.tables.names import Names, column_names
from steadfit.tables.options import Options, Request
from steadfit.tables.roles import Roles, is_column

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

    `reading` is described in `tables.options` and `.roles`. It may also hold `scheduler`: the address of a
    Dask scheduler, or a `distributed.Client`.
    """
    for role, name in reading.pop("extras", {}).items():
        reading["groups" if role == "group" else role] = name
    check_keywords(caller or as_dataset, reading, also=["scheduler"])
    if isinstance(data, Dataset):
        return data
    reading = {name: value for name, value in reading.items() if value is not None}
    roles = Roles.take(target, weights, reading)
    if "scheduler" in reading or _is_dask(data):
        return _from_cluster(data, roles, features, reading)
    roles = roles.map(lambda _, values: values.compute() if _is_dask(values) else values)
    return _from_local(data, roles, features, reading)


def _from_local(data: Any, roles: Roles, features: Any, reading: dict[str, Any]) -> Dataset:
    check_paired(X=data, **roles.by_word)
    if not is_table(data):
        return _from_arrays(data, roles, features, reading)
    if is_frame(data) and not reading and (dataset := from_plain_frame(data, roles, features)):
        return dataset
    return with_polars(_from_table, data, roles, features, Options.of(reading))


def _is_dask(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(values), "__dask_graph__")


def _from_table(
    data: Any, roles: Roles, features: Any, options: Options, on_cluster: bool = False
) -> Dataset:
    from steadfit.data.loading import load  # and with it Polars

    return load(data, roles, features, options, on_cluster)


def _from_cluster(data: Any, roles: Roles, features: Any, reading: dict[str, Any]) -> Dataset:
    if find_spec("dask") is None:
        raise UsageError(f"A cluster needs Dask: {install_hint('dask')}.")
    from steadfit.data.cluster.arrays import array_frame, array_rows
    from steadfit.data.cluster.connection import connected

    if not (_is_dask(data) or is_file(data)):
        raise UsageError("A scheduler is for files and Dask collections. This data is already in memory.")
    with connected(reading.pop("scheduler", None)):
        if not hasattr(type(data), "chunks"):
            return _from_table(data, roles, features, Options.of(reading), on_cluster=True)
        if features is None and not reading and roles.choices.keys() <= {"y", "weights"}:
            check_paired(**roles.by_word)
            rows = array_rows(data, roles.one("y"), roles.one("weights"))
            return Dataset(rows, Encoding(_array_names(rows.n_columns)))
        names, features = _named(data.shape[1] if data.ndim > 1 else 1, features)
        dataset = _from_table(array_frame(data, names), roles, features, Options.of(reading), on_cluster=True)
        return replace(dataset, encoding=replace(dataset.encoding, array_width=len(names)))


@lru_cache(8)
def _array_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _named(n_columns: int, features: Any) -> tuple[tuple[str, ...], Any]:
    """The names of an array's columns, and the features among them.

    One new name for each column names them all; anything else chooses among x0, x1 and so on.
    """
    names = _array_names(n_columns)
    if features is None:
        return names, None
    given = Names(names).split(features)
    are_new = (isinstance(name, str) and name.split("^")[0] not in names for name in given)
    return (column_names(given), None) if len(given) == len(names) and all(are_new) else (names, features)


def _from_arrays(data: Any, roles: Roles, features: Any, reading: dict[str, Any]) -> Dataset:
    """The values of arrays are checked in the first pass."""
    target, weights = roles.one("y"), roles.one("weights")
    if target is None or isinstance(target, str) or isinstance(weights, str):
        raise UsageError("With an array X, y and the weights are arrays too. Names need a file or a frame.")
    design, y = as_design(data), as_vector(target, "y")
    check_length(len(design), len(y), "y")
    if len(y) == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else as_weights(weights, len(y))
    names, features = _named(design.n_columns, features)
    are_beside = not any(role == "absorb" or is_column(choice) for role, choice in roles)
    if features is None and not reading and are_beside:
        extras, role_names = _extras(roles, len(y))
        return Dataset(
            ArrayRows(design, y, weights_of(w, extras), extras=extras), Encoding(names), roles=role_names
        )

    if not isinstance(design, Dense):
        check_size(len(y), design.n_columns)  # to choose among sparse columns, they are written out
    check_design(design)
    check_finite(y, "y")
    columns = dict(zip(names, design.dense().T, strict=True))
    roles = roles.map(lambda role, choice: {"y": y, "weights": w}.get(role, choice))
    dataset = _from_local(columns, roles, features, reading)
    return replace(dataset, encoding=replace(dataset.encoding, array_width=len(names)))


def _extras(roles: Roles, n_rows: int) -> tuple[Extras, dict[str, str]]:
    """`Block.extras` and `Dataset.roles` for arrays. Unless plain, they are read as a table of their own."""
    given = {role: choices for role, choices in roles.choices.items() if role not in ("y", "weights")}
    if not given:
        return {}, {}
    beside = Roles({"y": ["y"], **given}).joined(["y"], lambda name, values: False)
    request = Request.of(("y", *beside.added), beside, (), Options())
    extras = plain_extras({role: beside.added[name] for role, name in request.roles.items()}, n_rows)
    if extras is None:
        table = with_polars(_from_table, {"y": np.zeros(n_rows)}, Roles({"y": ["y"], **given}), (), Options())
        block = table.rows.collect()
        if table.n_dropped:
            raise DataError(f"Beside an array, no value may be missing or unreadable. {table.notes[0]}")
        extras = {role: np.zeros(n_rows, values.dtype) for role, values in block.extras.items()}
        for role, values in block.extras.items():
            extras[role][block.ids] = values  # rows with a count of 0 are absent
    return extras, request.roles
