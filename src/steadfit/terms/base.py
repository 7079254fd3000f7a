"""What every term provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from steadfit.rows import Design
from steadfit.tables.field import Field


@dataclass(frozen=True)
class Term(ABC):
    field: Field

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each of its columns in X."""

    @property
    def kinds(self) -> list[str]:
        """For each of those: "number", "time", "power" or "category"."""
        return [self.field.kind] * self.width

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def n_stored(self) -> int:
        """How many numbers `build` keeps for each row."""
        return self.width

    @abstractmethod
    def build(self, values: NDArray[Any]) -> Design:
        """Its columns, from the field's numbers or level codes."""

    @abstractmethod
    def values(self, design: Design, span: slice) -> NDArray[Any]:
        """The way back, from a design that has its columns at `span`."""
