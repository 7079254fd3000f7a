"""The evidence on what a column holds, which adds up over chunks.

Each cell that is not missing has a unit, which may be "", and one of these forms:

    "0"     zero, which needs no unit               "time"   a date, the same in either order
    ""      the same under either decimal mark      "dmy"    31/01/2020
    "."     1.5: only a decimal point fits          "mdy"    01/31/2020
    ","     1,5: only a decimal comma fits          "time?"  03/04/2020
    ".?"    1.234, and ",?" for 1,234               "h:m:s"  1:02:10 or 9:30 pm, and "m:s" for 2:10.5
    "bound" <0.1, 5+ or 5-9                         "a:b"    12:30, and "a:b+" for 59:10
    "word"  anything else
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadfit.core.caching import once
from steadfit.tables.field import MAX_LEVELS

MANY_NUMBERS = 10  # more distinct numbers than this are measurements, not codes
MANY_WORDS = 20
NUMBERS = ("0", "", ".", ",", ".?", ",?")
TIMES = ("time", "time?", "dmy", "mdy")
CLOCKS = ("h:m:s", "m:s", "a:b", "a:b+")
UNSETTLED = (".?", ",?", "time?", "a:b", "a:b+")
FAR_YEAR = ("far year", "")  # an example only: two digits that would put a date far in the future

Form = tuple[str, str]  # and its unit


def sketch(cells: pl.Series) -> NDArray[np.uint64]:
    """The least distinct hashes. They count exactly up to the limit on levels, and then estimate."""
    return _least(cells.hash().to_numpy())


def _least(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes = np.sort(hashes)
    return np.append(hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]][:MAX_LEVELS])


@dataclass(frozen=True, eq=False)
class Survey:
    n: int = 0
    forms: Counter[Form] = field(default_factory=Counter)
    examples: Mapping[Form, tuple[int, str]] = field(default_factory=dict)  # the first id and cell of each
    numbers: frozenset[float] = frozenset()  # some of the distinct values
    fractions: bool = False
    words: frozenset[str] = frozenset()  # some of the distinct cells that are neither numbers nor times
    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))  # a `sketch`
    padded: int = 0  # the width of whole numbers that are written with leading zeros
    keeps_na: bool = False  # whether NA is a category here, and not a missing value
    declared: pl.DataType | None = None  # the type, if a frame calls the column categorical
    n_na: int = 0  # cells of text that say NA

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.n + other.n,
            self.forms + other.forms,
            {**other.examples, **self.examples},
            self.numbers if self.measured else self.numbers | other.numbers,
            self.fractions or other.fractions,
            self.words if len(self.words) > MANY_WORDS else self.words | other.words,
            _least(np.append(self.hashes, other.hashes)) if len(other.hashes) else self.hashes,
            max(self.padded, other.padded),
            self.keeps_na or other.keeps_na,
            self.declared or other.declared,
            self.n_na + other.n_na,
        )

    def count(self, *forms: str) -> int:
        return sum([n for (form, _), n in self.forms.items() if form in forms])

    def favours(self, first: str, second: str) -> str:
        """Which of two rival forms more cells have, if either."""
        lead = self.count(first) - self.count(second)
        return first if lead > 0 else second if lead < 0 else ""

    @once
    def is_plain(self) -> bool:
        """Whether it has only bare numbers with no comma, which leave nothing to settle."""
        return self.forms.keys() <= {("0", ""), ("", ""), (".", "")}

    @once
    def filled(self) -> int:
        return self.forms.total()

    @once
    def n_values(self) -> int:
        return self.filled - self.count("word", "bound")

    @property
    def kind(self) -> str:
        """What most of its values are."""
        return "time" if 2 * self.count(*TIMES) > self.n_values else "number"

    @property
    def measured(self) -> bool:
        return len(self.numbers) > MANY_NUMBERS

    @property
    def distinct(self) -> float:
        if len(self.hashes) <= MAX_LEVELS:
            return len(self.hashes)
        return max(len(self.hashes), MAX_LEVELS * 2.0**64 / float(self.hashes[-1]))

    @property
    def mostly_distinct(self) -> bool:
        """Whether its values occur less than twice on average. A small table must show more."""
        threshold = min(max(0.8 * self.filled, 8), max(self.filled / 2, 20))
        return self.distinct == self.filled > 2 or self.distinct > threshold
