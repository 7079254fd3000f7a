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
from steadfit.data.plain import from_plain_table, plain_extras
from steadfit.data.query import DEFAULTS, Query
from steadfit.rows import ArrayRows, Dense, Design
from steadfit.rows.block import Extras, check_finite, weights_of
from steadfit.rows.streamed import check_size
from steadfit.tables.field import MAX_COLUMNS
from steadfit.tables.kinds import is_file
from steadfit.tables.names import Names, column_names
from steadfit.tables.options import Options
from steadfit.tables.roles import Roles, is_column
from steadfit.terms.syntax import is_formula

__all__ = ["Dataset", "Encoding", "as_dataset"]


def as_dataset(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    formula: str | None = None,
    intercept: bool = True,
    caller: Callable[..., Any] | None = None,
    **reading: Any,
) -> Dataset:
    """The one way in for every public function, which passes itself as `caller` to be named in errors.

    The target may be a formula; `formula` is for one beside a target that is given by name or as values.
    `reading` is described in `tables.options` and `.roles`. It may also hold `scheduler`: the address of a
    Dask scheduler, or a `distributed.Client`.
    """
    if features is formula is None and not reading and _are_ready(data, target, weights):
        w = None if weights is None else as_weights(weights, len(target))
        return Dataset(ArrayRows(data, target, w), Encoding(_array_names(data.shape[1])))
    check_keywords(caller or as_dataset, reading, also=["scheduler", "formula"])
    if isinstance(data, Dataset):
        return _again(data, formula or target, reading)
    reading = {name: value for name, value in reading.items() if value is not None}
    roles, scheduler = Roles.take(target, weights, reading), reading.pop("scheduler", None)
    query = Query(roles, features, formula, intercept, Options.of(reading) if reading else DEFAULTS)
    if scheduler is not None or _is_dask(data):
        return _from_cluster(data, query, scheduler)
    if any(_is_dask(choice) for _, choice in roles):
        query = replace(query, roles=roles.map(lambda _, each: each.compute() if _is_dask(each) else each))
    check_paired(X=data, **query.roles.by_word)
    return _from_local_table(data, query) if is_table(data) else _from_arrays(data, query)


def _again(dataset: Dataset, target: Any, reading: dict[str, Any]) -> Dataset:
    """A table that has been read takes another formula, but no more columns."""
    for option, role in {"cluster": "group", "groups": "group", "time": "time", "counts": "count"}.items():
        if reading.get(option) is not None and role not in dataset.roles:
            raise UsageError(f"The data was read without a {role}: give the table itself.")
    return dataset.encoded(target) if is_formula(target, [dataset.encoding.target]) else dataset


def _are_ready(X: Any, y: Any, weights: Any) -> bool:
    """The commonest call needs no preparing, which would show in the time of a small fit."""
    are_floats = type(X) is type(y) is np.ndarray and X.dtype == y.dtype == np.float64
    are_shaped = are_floats and X.ndim == 2 and y.shape == X.shape[:1] != (0,)
    return are_shaped and (weights is None or type(weights) is np.ndarray)


def _from_local_table(data: Any, query: Query) -> Dataset:
    may_be_plain = (is_frame(data) or type(data) is dict) and query.only_chooses
    return (may_be_plain and from_plain_table(data, query)) or with_polars(_from_table, data, query)


def _is_dask(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(values), "__dask_graph__")


def _from_table(data: Any, query: Query, on_cluster: bool = False) -> Dataset:
    from steadfit.data.loading import load  # and with it Polars

    return load(data, query, on_cluster)


def _from_cluster(data: Any, query: Query, scheduler: Any) -> Dataset:
    if find_spec("dask") is None:
        raise UsageError(f"A cluster needs Dask: {install_hint('dask')}.")
    from steadfit.data.cluster.arrays import array_frame, array_rows
    from steadfit.data.cluster.connection import connected

    if not (_is_dask(data) or is_file(data)):
        raise UsageError("A scheduler is for files and Dask collections. This data is already in memory.")
    with connected(scheduler):
        if not hasattr(type(data), "chunks"):
            return _from_table(data, query, on_cluster=True)
        roles = query.roles
        if _takes_all(query) and roles.choices.keys() <= {"y", "weights"} and not query.options.blanks:
            check_paired(**roles.by_word)
            rows = array_rows(data, roles.one("y"), roles.one("weights"))
            return Dataset(rows, Encoding(_array_names(rows.n_columns)))
        names, query = _named(data.shape[1] if data.ndim > 1 else 1, query)
        return _of_array(_from_table(array_frame(data, names), query, on_cluster=True), len(names))


def _takes_all(query: Query) -> bool:
    """Whether an array is X as it stands, but for any blanks."""
    are_beside = not any(role == "absorb" or is_column(choice) for role, choice in query.roles)
    is_whole = query.features is None and query.formula is None and query.options.exclude is None
    return are_beside and is_whole and query.only_chooses


def _of_array(dataset: Dataset, width: int) -> Dataset:
    width = max([width, *(field.position + 1 for field in dataset.encoding.inputs)])  # with absorbed columns
    return replace(dataset, encoding=replace(dataset.encoding, array_width=width))


@lru_cache(8)
def _array_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _named(n_columns: int, query: Query) -> tuple[tuple[str, ...], Query]:
    """The names of an array's columns, and the query in those terms.

    One new name for each column names them all; anything else chooses among x0, x1 and so on.
    """
    names = _array_names(n_columns)
    if query.features is None:
        return names, query
    given = Names(names).split(query.features)
    are_new = (isinstance(name, str) and name.split("^")[0] not in names for name in given)
    if len(given) == len(names) and all(are_new):
        return column_names(given), replace(query, features=None)
    return names, query


def _from_arrays(data: Any, query: Query) -> Dataset:
    """The values of arrays that are X as they stand are checked in the first pass."""
    target, weights, blanks = query.roles.one("y"), query.roles.one("weights"), query.options.blanks
    holds_target = is_formula(query.formula if target is None else target)
    if isinstance(weights, str) or ((target is None or isinstance(target, str)) and not holds_target):
        raise UsageError("With an array X, y and the weights are arrays too. Names need a file or a frame.")
    design = as_design(data)
    y = target if holds_target else as_vector(target, "y")
    n_rows = len(design)
    if not holds_target:
        check_length(n_rows, len(y), "y")
    if n_rows == 0:
        raise DataError("The data is empty: X and y have no rows.")
    w = None if weights is None else as_weights(weights, n_rows)
    names, query = _named(design.n_columns, query)
    is_dense = isinstance(design, Dense)
    # Sparse columns stay sparse, and wide arrays are no tables, unless they do have blanks.
    fits_a_table = is_dense and len(names) <= MAX_COLUMNS
    has_blanks = blanks and (fits_a_table or _has_blanks(design, 0 if holds_target else y))
    if _takes_all(query) and not has_blanks:
        extras, roles = _extras(query.roles, n_rows)
        rows = ArrayRows(design, y, weights_of(w, extras), extras=extras)
        return Dataset(rows, Encoding(names), roles=roles)

    if not is_dense:
        check_size(n_rows, design.n_columns)  # to choose among sparse columns, they are written out
    X = design.dense()
    for values, name in [(X, "X")] if holds_target else [(X, "X"), (y, "y")]:
        if not np.isfinite(values).all():
            check_finite(np.where(np.isnan(values), 0, values) if blanks else values, name)
    query = replace(query, roles=query.roles.map(lambda role, each: {"y": y, "weights": w}.get(role, each)))
    columns = dict(zip(names, X.T, strict=True))
    return _of_array(_from_local_table(columns, query), len(names))


def _has_blanks(design: Design, y: Any) -> bool:
    return bool(np.isnan(design.times(np.zeros(design.n_columns)) + y).any())


def _extras(roles: Roles, n_rows: int) -> tuple[Extras, dict[str, str]]:
    """`Block.extras` and `Dataset.roles` for arrays. Unless plain, they are read as a table of their own."""
    given = {role: choices for role, choices in roles.choices.items() if role not in ("y", "weights")}
    if not given:
        return {}, {}
    table, query = {"y": np.broadcast_to(0.0, n_rows)}, Query(Roles({"y": ["y"], **given}), features=())
    joined = query.joined(["y"], lambda name, values: False)
    request = joined.request(["y"])[0]
    if (extras := plain_extras(table, joined, request)) is None:
        read = with_polars(_from_table, table, query)
        block = read.rows.collect()
        if read.n_dropped:
            raise DataError(f"Beside an array, no value may be missing or unreadable. {read.notes[0]}")
        extras = {role: np.zeros(n_rows, values.dtype) for role, values in block.extras.items()}
        for role, values in block.extras.items():
            extras[role][block.ids] = values  # rows with a count of 0 are absent
    return extras, request.roles
