"""The parts of a report or of a notebook's output. All their text is plain: each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Cell(NamedTuple):
    text: str
    detail: str = ""  # in small print below it

    @property
    def has_long_word(self) -> bool:
        """Whether it may have to be broken inside a word. No number is so long."""
        return any(len(word) > 24 for word in f"{self.text} {self.detail}".split())


@dataclass(frozen=True)
class TextTable:
    heading: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    align: str  # "l" for each column of words, "r" for each column of numbers
    note: str = ""
    marked: int | None = None  # the row that stands out

    @classmethod
    def of(
        cls, rows: Sequence[Sequence[str | Cell]], align: str, *notes: str, marked: int | None = None
    ) -> "TextTable":
        """The first row is the heading. A column with nothing in it is left out, and so is an empty note."""
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        used = [j for j in range(len(align)) if any(any(row[j]) for row in cells[1:])]
        heading, *body = (tuple(row[j] for j in used) for row in cells)
        titles, sides = tuple(cell.text for cell in heading), "".join(align[j] for j in used)
        return cls(titles, tuple(body), sides, " ".join(filter(None, notes)), marked)


class Picture(NamedTuple):
    name: str  # the stem of its file
    caption: str
    png: bytes


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order."""

    title: str
    paragraphs: Sequence[str] = ()
    points: list[str] = field(default_factory=list)
    tables: Sequence[TextTable] = ()
    pictures: list[Picture] = field(default_factory=list)
    code: str = ""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    findings: Sequence[Section]
    sections: Sequence[Section]
    sources: tuple[str, ...] = ()  # the files read, which saving never replaces

    @property
    def pictures(self) -> list[Picture]:
        return [picture for section in self.sections for picture in section.pictures]


def cut_note(shown: int, total: int, which: str, noun: str) -> str:
    """Such as "These are the 20 worst of 31 suspects.", or nothing if all are shown."""
    return f"These are the {shown:,} {which} of {total:,} {noun}." if total > shown else ""
