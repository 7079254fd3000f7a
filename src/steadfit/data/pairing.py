"""Rows are paired by position. Inputs that label their rows must agree that this is right."""

from numbers import Real
from typing import Any

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.wording import quote
from steadfit.data.inputs import is_mapping


def check_paired(**inputs: Any) -> None:
    """Refuse inputs whose indexes differ. Each is named by its role; a dict stands for its columns."""
    columns: dict[str, Any] = {}
    for role, values in inputs.items():
        if values is None or type(values) is np.ndarray:  # the common case, and small fits are quick
            continue
        if is_mapping(values):
            columns |= {f"{role}[{quote(str(name))}]": column for name, column in values.items()}
        else:
            columns[role] = values
    indexed = [(name, index) for name, values in columns.items() if (index := index_of(values)) is not None]
    if len(indexed) < 2:
        return
    indexed = [
        (name, index.compute() if hasattr(type(index), "compute") else index) for name, index in indexed
    ]
    # An index that only counts the rows may agree with two that disagree, so it is never the standard.
    indexed.sort(key=lambda item: _counts_rows(item[1]))
    for name, index in indexed[1:]:
        _check_indexes(*indexed[0], name, index)


def index_of(values: Any) -> Any:
    """The index of anything like a pandas frame or series, or None. That of a list is a method."""
    index = getattr(values, "index", None)
    return index if hasattr(type(index), "to_series") else None


def _counts_rows(index: Any) -> bool:
    """Whether it is the index that pandas gives rows with no labels: 0, 1, 2 and so on."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _differ(label: Any, other: Any) -> bool:
    """NaN equals nothing, and comparing pandas' NA gives no truth value."""
    return str(label == other) != "True" and repr(label) != repr(other)


def _check_indexes(first: str, ours: Any, second: str, theirs: Any) -> None:
    if len(ours) != len(theirs) or ours.equals(theirs):
        return  # unequal lengths have their own message
    if not isinstance(ours[0], Real) and _counts_rows(theirs):
        return  # row numbers cannot contradict dates or names
    labels = next((pair for pair in zip(ours, theirs, strict=True) if _differ(*pair)), None)
    if labels is None:
        return  # the same labels in another type
    reordered = set(ours) == set(theirs)
    fault = "the same index in different orders" if reordered else "different indexes"
    by_label = f"Pass {second}.loc[{first}.index]" if reordered else "Join them in one frame"
    raise DataError(
        f"{first} and {second} have {fault}: the row labelled {quote(str(labels[0]))} would be paired with "
        f"{quote(str(labels[1]))}. {by_label} to pair rows by label, or pass {second}.to_numpy() by position."
    )
