"""One cell that looks wrong, and those that look wrong in the same way."""

from typing import NamedTuple

from steadfit.core.wording import counted, listing, printable, trimmed

MOST_PLACES = 6


class Suspect(NamedTuple):
    id: int  # the row's label in `Block.ids`
    line: int  # the line of a file, from 1; the position in an array or frame, from 0
    place: str  # the same in words
    column: str  # a row may have suspects in several
    value: float
    expected: float  # from the rest of the row
    score: float  # how far the row is out, in standard errors
    cause: str | None  # only if undoing it brings the row back in line
    factor: float | None  # the value over what was meant, for a cause that has one
    repair: float | None  # what was meant, if the cause is sure

    @property
    def advice(self) -> str:
        """The cause, and any repair."""
        return (self.cause or "") + (
            "" if self.repair is None else f" ({trimmed(self.repair, 10)} was meant)"
        )


class Group(NamedTuple):
    """The suspects that share a column and a cause."""

    column: str
    cause: str
    factor: float | None
    suspects: tuple[Suspect, ...]

    @property
    def sentence(self) -> str:
        """Such as "In 2 rows, weight looks like pounds in a column of kilograms: line 7, line 9."."""
        places = listing([suspect.place for suspect in sorted(self.suspects)], limit=MOST_PLACES)
        rows, looks = counted(len(self.suspects), "row"), "looks" if self.cause[0].isdigit() else "looks like"
        return printable(f"In {rows}, {self.column} {looks} {self.cause}: {places}.")
