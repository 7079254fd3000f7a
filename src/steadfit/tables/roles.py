"""The columns that have a job other than being a feature, given by name or as values beside the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from steadfit.core.errors import UsageError
from steadfit.tables.names import tidy

ROLE_OPTIONS = ("cluster", "groups", "time", "counts", "absorb")
GROUPS = ("group", "group2")  # the keys of `Block.extras` for the columns of `cluster`
MOST_NAMES = 10  # a longer list holds a value for each row


@dataclass(frozen=True)
class Roles:
    choices: Mapping[str, list[Any]]  # for "y", "weights", "cluster", "time", "counts" and "absorb"
    added: Mapping[str, Any] = field(default_factory=dict)  # values that have joined the table, by name

    @classmethod
    def take(cls, target: Any, weights: Any, keywords: dict[str, Any]) -> "Roles":
        """Takes the options that give roles out of `keywords`."""
        cluster, groups, time, counts, absorb = (keywords.pop(name, None) for name in ROLE_OPTIONS)
        if cluster is not None and groups is not None and cluster is not groups:
            raise UsageError("cluster and groups mean the same. Give one of them.")
        single = {"y": target, "weights": weights, "time": time, "counts": counts}
        # Absorbed values join first, so that a model of an array expects them right after its columns.
        several = {"absorb": absorb, "cluster": groups if cluster is None else cluster}
        choices = {role: _columns(each) for role, each in several.items() if each is not None}
        return cls(choices | {role: [choice] for role, choice in single.items() if choice is not None})

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((role, choice) for role, choices in self.choices.items() for choice in choices)

    @property
    def by_word(self) -> dict[str, Any]:
        """Each choice, under the words that messages use for it."""
        several = {role for role, choices in self.choices.items() if len(choices) > 1}
        return {
            f"{role}[{k}]" if role in several else role: choice
            for role, choices in self.choices.items()
            for k, choice in enumerate(choices)
        }

    def one(self, role: str) -> Any:
        return self.choices.get(role, [None])[0]

    def map(self, function: Callable[[str, Any], Any]) -> "Roles":
        choices = {role: [function(role, each) for each in given] for role, given in self.choices.items()}
        return replace(self, choices=choices)

    def joined(
        self, names: Sequence[str], is_own: Callable[[str, Any], bool], target: str | None = None
    ) -> "Roles":
        """With a name for each role. `is_own(name, values)` says if values are the table's column.

        Values of the target are called `target`, if that is given.
        """
        added: dict[str, Any] = {}

        def named(role: str, values: Any) -> Any:
            if is_column(values):
                return values
            name = target if target and role == "y" else name_of(values, role)
            if not (name in names and is_own(name, values)):
                while name in names or name in added:
                    name += "_"
                added[name] = values
            return name

        return replace(self.map(named), added=added)


def is_column(choice: Any) -> bool:
    """Whether a choice names a column, as opposed to holding its values."""
    return isinstance(choice, str | Integral)


def name_of(values: Any, default: str) -> str:
    # The name of a Dask array is only the key of its task.
    name = None if hasattr(type(values), "chunks") else getattr(values, "name", None)
    return (tidy(name) if isinstance(name, str) else "") or default


def _columns(given: Any) -> list[Any]:
    """The columns in a name, a vector, a matrix, a frame, or a list of names and vectors."""
    if isinstance(given, list | tuple):
        are_few = len(given) <= MOST_NAMES
        are_columns = are_few and all(isinstance(each, str) or hasattr(each, "__len__") for each in given)
        names = [each for each in given if isinstance(each, str)] if are_columns else []
        return list(given) if are_columns and len(set(names)) in (1, len(names)) else [given]
    if hasattr(type(given), "columns"):
        return [given[name] for name in given.columns]
    return list(given.T) if np.ndim(given) == 2 else [given]
