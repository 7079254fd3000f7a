"""Ways to split rows into those to train on and those to hold out."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from steadfit.core.arrays import Ints, Mask
from steadfit.core.errors import DataError, UsageError
from steadfit.rows import Block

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

    @property
    def held(self) -> range:
        """The parts that are held out in turn. The first stretch of time never is."""
        first = int(self.scheme == "time")
        return range(first, first + self.count)

    def parts(self) -> Ints:
        """The part of each row."""
        by_time, distinct = self.scheme == "time", int(self.keys.max()) + 1
        order = np.arange(distinct) if by_time else np.random.default_rng(self.seed).permutation(distinct)
        return (order * self.held.stop // distinct)[self.keys]

    def trains(self, parts: Ints, held: int) -> Mask:
        """Which of `parts` to train on while one is held out. By time, only those that came before it."""
        return np.asarray(parts < held if self.scheme == "time" else parts != held)

    def splits(self) -> list[tuple[Ints, Ints]]:
        """Positions to train on and to hold out."""
        parts = self.parts()
        return [(np.flatnonzero(self.trains(parts, i)), np.flatnonzero(parts == i)) for i in self.held]

    def units(self, positions: Ints) -> Ints:
        """Numbers 0, 1, 2... for these rows, such that rows with different numbers err independently."""
        units: Ints = np.unique(self.keys[positions], return_inverse=True)[1]
        distinct = int(units.max()) + 1
        return units * STRETCHES // distinct if self.scheme == "time" and distinct > STRETCHES else units


def scheme_of(groups: Any, time: Any) -> Scheme:
    if groups is not None and time is not None:
        raise UsageError("Folds can be by group or by time, not both.")
    return "group" if groups is not None else "shuffled" if time is None else "time"


def labels_of(rows: Block, scheme: Scheme) -> NDArray[Any]:
    """The group or time of these rows. If they are to be shuffled, their ids."""
    if scheme == "shuffled":
        return rows.ids
    if scheme not in rows.extras:
        raise UsageError(f"The data was read without a {scheme}: give the table itself, or one value a row.")
    return rows.extras[scheme]
