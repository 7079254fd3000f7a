"""Rows are paired by position. Inputs that label their rows must agree that this is right."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.wording import quote


def check_paired(**inputs: Any) -> None:
    """Refuse inputs whose indexes differ. Each is named by its role; a dict stands for its columns."""
    indexed = []
    for role, values in inputs.items():
        if isinstance(values, Mapping):
            indexed += [(f"{role}[{quote(str(name))}]", index_of(column)) for name, column in values.items()]
        else:
            indexed.append((role, index_of(values)))
    indexed = [(name, index) for name, index in indexed if index is not None]
    # An index that only counts the rows may agree with two that disagree, so it is never the standard.
    indexed.sort(key=lambda item: _is_integer(item[1]))
    for name, index in indexed[1:]:
        _check_indexes(*indexed[0], name, index)


def index_of(values: Any) -> Any:
    """The index of anything like a pandas frame or series, or None. That of a list is a method."""
    index = getattr(values, "index", None)
    if hasattr(type(index), "__dask_graph__"):
        return index.compute()  # type: ignore[union-attr]
    return index if hasattr(type(index), "equals") and hasattr(type(index), "nlevels") else None


def _counts_rows(index: Any) -> bool:
    """Whether it is the index that pandas gives rows with no labels: 0, 1, 2 and so on."""
    return _is_integer(index) and np.array_equal(index, np.arange(len(index)))


def _is_integer(index: Any) -> bool:
    return bool(index.dtype.kind in "iu")


def _check_indexes(first: str, ours: Any, second: str, theirs: Any) -> None:
    if len(ours) != len(theirs) or ours.equals(theirs):
        return  # unequal lengths have their own message
    if ours.dtype.kind not in "iuf" and _counts_rows(theirs):
        return  # row numbers cannot contradict dates or names
    labels = next(((a, b) for a, b in zip(ours, theirs, strict=True) if repr(a) != repr(b)), None)
    if labels is None:
        return  # the same labels in another type
    reordered = set(ours) == set(theirs)
    fault = "the same index in different orders" if reordered else "different indexes"
    by_label = f"Pass {second}.loc[{first}.index]" if reordered else "Join them in one frame"
    raise DataError(
        f"{first} and {second} have {fault}: the row labelled {quote(str(labels[0]))} would be paired with "
        f"{quote(str(labels[1]))}. {by_label} to pair rows by label, or pass {second}.to_numpy() by position."
    )
