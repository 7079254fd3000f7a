"""The report as data. All its text is plain: each format escapes it in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from steadfit.core.files import StrPath
from steadfit.present.text import printable


class Cell(NamedTuple):
    text: str
    detail: str = ""  # in small print below it


@dataclass(frozen=True)
class Table:
    heading: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    align: str  # "l" for each column of words, "r" for each column of numbers
    note: str = ""
    marked: int | None = None  # the row that stands out

    @classmethod
    def of(
        cls, rows: Sequence[Sequence[str | Cell]], align: str, note: str = "", marked: int | None = None
    ) -> "Table":
        """The first row is the heading. A column with nothing in it is left out."""
        cells = [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        used = [j for j in range(len(align)) if any(any(row[j]) for row in cells[1:])]
        heading, *body = (tuple(row[j] for j in used) for row in cells)
        return cls(
            tuple(cell.text for cell in heading), tuple(body), "".join(align[j] for j in used), note, marked
        )


class Picture(NamedTuple):
    name: str  # the stem of its file
    caption: str
    png: bytes


@dataclass(frozen=True)
class Section:
    """Its parts are shown in this order."""

    title: str
    paragraphs: Sequence[str] = ()
    points: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    code: str = ""


@dataclass(frozen=True, repr=False)
class Report:
    title: str
    subtitle: str
    findings: Sequence[Section]
    sections: Sequence[Section]
    sources: tuple[str, ...] = ()  # the files read, which saving never replaces

    @property
    def pictures(self) -> list[Picture]:
        return [picture for section in self.sections for picture in section.pictures]

    def save(self, path: StrPath) -> None:
        """Write the report as .html, .tex or .pdf, without working it out again."""
        from steadfit.present.reporting.formats import writer

        writer(path, self.sources)(self)

    def summary(self) -> str:
        """The findings as plain text."""
        blocks = ([f.title, *f.paragraphs, *(f"- {point}" for point in f.points)] for f in self.findings)
        return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from steadfit.present.reporting.formats import html_fragment

        return html_fragment(self.findings)
