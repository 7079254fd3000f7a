"""Ways to split rows into those to train on and those to hold out."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Ints
from steadfit.core.errors import DataError, UsageError
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.data.inputs import is_mapping
from steadfit.data.pairing import check_paired
from steadfit.rows import Block
from steadfit.tables.kinds import is_file

Scheme = Literal["shuffled", "group", "time"]

STRETCHES = 20  # errors close in time may be alike, so time offers only this many independent units


@dataclass(frozen=True, eq=False)
class Folds:
    """Rows with equal `keys` stay together. Shuffled rows have a key each, shared by their copies."""

    scheme: Scheme
    keys: Ints  # 0, 1, 2... in order of time, if there is one
    count: int
    seed: int

    @classmethod
    def of(cls, scheme: Scheme, labels: NDArray[Any], count: int, seed: int) -> "Folds":
        _, first, keys = np.unique(labels, return_index=True, return_inverse=True)
        if scheme == "group":  # in order of appearance, so that their names do not matter
            keys = first.argsort().argsort()[keys]
        return cls(scheme, keys, count, seed)

    @property
    def possible(self) -> int:
        """The most folds that these keys allow. The first stretch of time is only trained on."""
        return int(self.keys.max()) + (self.scheme != "time")

    def check(self) -> None:
        if self.possible < self.count:
            unit = {"shuffled": "rows", "group": "groups", "time": "distinct times"}[self.scheme]
            have = int(self.keys.max()) + 1
            raise DataError(
                f"{self.count} folds need at least {self.count + have - self.possible} {unit}, "
                f"but the data has {have}."
            )

    def within(self, positions: Ints) -> "Folds":
        """The same scheme on some of the rows, with fewer folds if it must be."""
        inner = Folds.of(self.scheme, self.keys[positions], self.count, self.seed)
        return Folds(self.scheme, inner.keys, min(self.count, inner.possible), self.seed)

    def splits(self) -> list[tuple[Ints, Ints]]:
        """Positions to train on and to hold out. By time, a fold trains only on what came before it."""
        by_time, distinct = self.scheme == "time", int(self.keys.max()) + 1
        order = np.arange(distinct) if by_time else np.random.default_rng(self.seed).permutation(distinct)
        first = 1 if by_time else 0  # the first part that is held out
        part = (order * (first + self.count) // distinct)[self.keys]
        return [
            (np.flatnonzero(part < i if by_time else part != i), np.flatnonzero(part == i))
            for i in range(first, first + self.count)
        ]

    def units(self, positions: Ints) -> Ints:
        """Numbers 0, 1, 2... for these rows, such that rows with different numbers err independently."""
        units: Ints = np.unique(self.keys[positions], return_inverse=True)[1]
        distinct = int(units.max()) + 1
        return units * STRETCHES // distinct if self.scheme == "time" and distinct > STRETCHES else units


def scheme_of(groups: Any, time: Any) -> Scheme:
    if groups is not None and time is not None:
        raise UsageError("Folds can be by group or by time, not both.")
    return "group" if groups is not None else "shuffled" if time is None else "time"


def read_with_labels(data: Any, target: Any, groups: Any, time: Any, **options: Any) -> Dataset:
    """`as_dataset`, with each row's group or time among its extras. A Dataset must have them already."""
    scheme, given = scheme_of(groups, time), time if groups is None else groups
    if isinstance(given, str):
        options["extras"] = {scheme: given}
    if isinstance(given, str | None) or isinstance(data, Dataset):
        return as_dataset(data, target, **options)
    labels, dataset = _as_labels(given, data, scheme), as_dataset(data, target, **options)
    rows = dataset.rows.map(lambda block: block._replace(extras={scheme: labels[block.ids]}))
    return replace(dataset, rows=rows)


def _as_labels(given: Any, data: Any, scheme: Scheme) -> NDArray[Any]:
    """A group or time for each row of arrays or a frame."""
    labels, name = np.asarray(given), "time" if scheme == "time" else "groups"
    if is_file(data):
        raise UsageError(f"With a file, give {name} as the name of a column.")
    check_paired(X=data, **{name: given})
    first = next(iter(data.values())) if is_mapping(data) else data
    n = first.shape[0] if hasattr(first, "nnz") else len(first)  # a sparse matrix has no length
    if labels.shape != (n,):
        raise DataError(f"{name} must have one value for each of the {n:,} rows, not shape {labels.shape}.")
    if scheme == "time" and isinstance(labels[0], str):
        raise DataError("time must hold numbers or dates, not text.")
    return labels


def labels_of(dataset: Dataset, rows: Block, scheme: Scheme) -> NDArray[Any]:
    """The group or time of these rows. If they are to be shuffled, their ids."""
    if scheme == "shuffled":
        return rows.ids
    if scheme not in rows.extras:
        raise UsageError(f"The data was read without a {scheme}: give the table itself, or one value a row.")
    labels = rows.extras[scheme]
    for position in np.flatnonzero([_is_missing(label) for label in labels])[:1]:
        raise DataError(f"The group or time is missing or unreadable at {dataset.place(rows.ids[position])}.")
    return labels


def _is_missing(label: Any) -> bool:
    """None, or anything that does not equal itself: NaN, NaT, pandas' NA."""
    return label is None or str(label == label) != "True"
