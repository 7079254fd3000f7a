"""The report as data. All its text is plain: each format escapes it in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from steadfit.core.files import StrPath
from steadfit.core.wording import printable
from steadfit.text.document import Picture, Section
from steadfit.text.html import html_fragment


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
        return html_fragment(*self.findings)
