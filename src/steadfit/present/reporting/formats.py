"""One Document as HTML, LaTeX or, through Typst, PDF. Every value that a template prints is escaped."""

import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import PackageLoader
from matplotlib.font_manager import findfont

from steadfit.core.errors import UsageError
from steadfit.core.files import StrPath, atomic_write, check_output, make_folder
from steadfit.core.wording import install_hint, printable
from steadfit.present.fonts import font_with
from steadfit.text import latex
from steadfit.text.document import Document, TextTable
from steadfit.text.html import templates

RESPELT = (
    "A character that the font lacks is shown as <U+…>, with its Unicode number. The HTML report shows it."
)
LONG_WORD = re.compile(r"\S{25,}")
LINE = 100  # characters across a printed table


def writer(path: StrPath, inputs: Iterable[StrPath] = ()) -> Callable[[Document], None]:
    """What writes a report to `path`. A path that cannot take one is refused now, before the work."""
    path, writers = Path(path), {".html": _html, ".htm": _html, ".tex": _tex, ".pdf": _pdf}
    if (write := writers.get(path.suffix.lower())) is None:
        raise UsageError(f"The report's name must end in .html, .tex or .pdf, and {path} does not.")
    if write is _pdf and find_spec("typst") is None:
        raise UsageError(f"A PDF report needs Typst: {install_hint('pdf')}. Or write .html or .tex.")
    return partial(write, check_output(path, inputs))


def figure_folder(path: Path) -> Path:
    """A folder of each report's own, under a name that TeX can read."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", path.stem)
    mark = f"_{zlib.crc32(bytes(path.name, 'utf-8', 'replace')):08x}" if stem != path.stem else ""
    return path.with_name(f"{stem}{mark}_figures")


def _html(path: Path, report: Document) -> None:
    _write(path, templates().get_template("report.html").render(report=report).encode(), report)


def _tex(path: Path, report: Document) -> None:
    folder = figure_folder(path)
    source = _typeset("report.tex", report, latex.can_print, _tex_text, folder=folder.name)
    make_folder(folder)
    for picture in report.pictures:
        _write(folder / f"{picture.name}.png", picture.png, report)
    _write(path, source.encode(), report)


def _pdf(path: Path, report: Document) -> None:
    import typst

    # DejaVu comes with Matplotlib, and backs up Typst's own fonts. Others are added as characters need them.
    fonts: set[str] = {findfont("DejaVu Sans"), findfont("DejaVu Sans:bold")}

    def can_print(character: str) -> bool:
        if font := font_with(character):
            fonts.add(font.fname)
        return font is not None

    source = _typeset("report.typ", report, can_print, _typst_string)
    with tempfile.TemporaryDirectory(prefix="steadfit-") as folder:
        for font in fonts:
            shutil.copyfile(font, Path(folder, Path(font).name))
        for picture in report.pictures:
            Path(folder, f"{picture.name}.png").write_bytes(picture.png)
        (main := Path(folder, "report.typ")).write_text(source, encoding="utf-8")
        pdf = typst.compile(str(main), font_paths=[folder], ignore_system_fonts=True)
    _write(path, pdf, report)


def _write(path: Path, content: bytes, report: Document) -> None:
    with atomic_write(path, report.sources) as scratch:
        scratch.write_bytes(content)


class _Source(str):
    """The template's own markup, or text that is escaped already."""


def _typeset(
    name: str, report: Document, can_print: Callable[[str], bool], escape: Callable[[str], str], **values: Any
) -> str:
    """Jinja's braces are TeX's and Typst's too, so these templates use <% %> and << >>."""
    lacking = set()

    def spell(character: str) -> str:
        if can_print(character):
            return character
        lacking.add(character)
        return latex.spelt(character)

    def finalize(value: Any) -> Any:
        return escape("".join(map(spell, printable(value)))) if type(value) is str else value

    environment = templates().overlay(
        *("<%", "%>", "<<", ">>", "<#", "#>"),  # what starts and ends a block, a variable and a comment
        loader=PackageLoader(__package__),
        autoescape=False,
        finalize=finalize,
        keep_trailing_newline=True,
    )
    environment.filters["source"] = _Source
    return environment.get_template(name).render(
        report=report, widths=_widths, lacking=lacking, respelt=RESPELT, **values
    )


def _tex_text(text: str) -> str:
    """A word that is too long for a narrow column may be broken."""
    cuts = [0, *(at for word in LONG_WORD.finditer(text) for at in range(word.start() + 8, word.end(), 8))]
    pieces = (text[start:stop] for start, stop in zip(cuts, [*cuts[1:], None], strict=True))
    return r"\allowbreak{}".join(map(latex.escape, pieces))


def _typst_string(text: str) -> str:
    """A string literal, in which nothing is markup."""
    return json.dumps(text, ensure_ascii=False)


def _widths(table: TextTable) -> list[float]:
    """Each column's share of the line. Numbers get the room that they need, and words share the rest."""
    needs = []
    for j, (heading, side) in enumerate(zip(table.heading, table.align, strict=True)):
        longest = max(max(len(row[j].text), 0.85 * len(row[j].detail)) for row in table.rows)
        needs.append(
            3 + max(min(longest, 40 if side == "l" else 24), *(1.2 * len(word) for word in heading.split()))
        )
    numbers = sum(need for need, side in zip(needs, table.align, strict=True) if side == "r")
    squeeze = min(1.0, max(LINE - numbers, 27) / (sum(needs) - numbers))
    needs = [need * (squeeze if side == "l" else 1) for need, side in zip(needs, table.align, strict=True)]
    return [round(need / sum(needs) - 5e-4, 3) for need in needs]
