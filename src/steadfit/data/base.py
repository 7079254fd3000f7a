"""Rows, with the names and notes that go with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from steadfit.data.encoding import Encoding
from steadfit.rows import Rows
from steadfit.tables.places import Places


@dataclass(frozen=True)
class Dataset:
    rows: Rows
    encoding: Encoding
    n_dropped: int = 0
    notes: tuple[str, ...] = ()  # what was decided or left out while reading
    places: Places = field(default_factory=Places)
    roles: Mapping[str, str] = field(default_factory=dict)  # the column behind each of `Block.extras`

    @property
    def sources(self) -> tuple[str, ...]:
        """The files read, which no output may replace."""
        return self.places.files

    def place(self, label: int) -> str:
        """Words for one of `Block.ids`: "line 203", "line 7 of b.csv" or "row 5"."""
        return self.places(label)

    def line(self, label: int) -> int:
        """The number in `place`. It is the label itself unless several files were read."""
        return self.places.line(label)
