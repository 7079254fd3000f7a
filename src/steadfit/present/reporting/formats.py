"""One Document as HTML, LaTeX or, through Typst, PDF. Every value that a template prints is escaped."""

import json
import re
import shlex
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import PackageLoader
from matplotlib.font_manager import findfont

from steadfit.core.errors import UsageError
from steadfit.core.files import StrPath, check_output, make_folder, write_file
from steadfit.core.wording import install_hint, printable
from steadfit.present.fonts import font_with
from steadfit.text import latex
from steadfit.text.document import Document, TextTable
from steadfit.text.html import templates

RESPELT = (
    "A character that the font lacks is shown as <U+…>, with its Unicode number. The HTML report shows it."
)
LONG_WORD = re.compile(r"\S{25,}")
LINE, CODE_LINE = 100, 80  # characters across a printed table, and of a command


def check_path(path: StrPath, inputs: Iterable[StrPath] = ()) -> Path:
    """Refuse a path that cannot take a report. Call it before long work."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".tex", ".pdf"):
        raise UsageError(f"The report's name must end in .html, .tex or .pdf, and {path} does not.")
    if suffix == ".pdf" and find_spec("typst") is None:
        raise UsageError(f"A PDF report needs Typst: {install_hint('pdf')}. Or write .html or .tex.")
    return check_output(path, inputs)


def write(report: Document, path: StrPath) -> None:
    path = check_path(path, report.sources)
    match path.suffix.lower():
        case ".tex":
            content = _tex(report, path)
        case ".pdf":
            content = _pdf(report)
        case _:
            content = templates().get_template("report.html").render(report=report).encode()
    write_file(path, content, report.sources)


def _tex(report: Document, path: Path) -> bytes:
    """Also writes the pictures, into a folder of each report's own, under a name that TeX can read."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", path.stem)
    mark = f"_{zlib.crc32(bytes(path.name, 'utf-8', 'replace')):08x}" if stem != path.stem else ""
    folder = path.with_name(f"{stem}{mark}_figures")
    make_folder(folder)
    for picture in report.pictures:
        write_file(folder / f"{picture.name}.png", picture.png, report.sources)
    return _typeset("report.tex", report, latex.can_print, _tex_text, folder=folder.name).encode()


def _pdf(report: Document) -> bytes:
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
        return typst.compile(str(main), font_paths=[folder], ignore_system_fonts=True)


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
    template = environment.get_template(name)
    values |= {"widths": _widths, "lines": _lines, "lacking": lacking, "respelt": RESPELT}
    return template.render(report=report, **values)


def _tex_text(text: str) -> str:
    """A word that is too long for a narrow column may be broken."""
    cuts = [0, *(at for word in LONG_WORD.finditer(text) for at in range(word.start() + 8, word.end(), 8))]
    pieces = (text[start:stop] for start, stop in zip(cuts, [*cuts[1:], None], strict=True))
    return r"\allowbreak{}".join(map(latex.escape, pieces))


def _typst_string(text: str) -> str:
    """A string literal, in which nothing is markup."""
    return json.dumps(text, ensure_ascii=False)


def _lines(code: str) -> list[str]:
    """A shell command in lines that fit the page, and still run when they are copied."""
    if not code.startswith("steadfit "):
        return [code]
    lines = [""]
    for word in map(shlex.quote, shlex.split(code)):
        if len(lines[-1] + word) > CODE_LINE:
            lines[-1:] = lines[-1] + "\\", ""
        lines[-1] += f"{word} "
    return [line.rstrip() for line in lines]


def _widths(table: TextTable) -> list[float]:
    """Each column's share of the line. Numbers get the room that they need, and words share the rest."""
    needs = []
    for j, (heading, side) in enumerate(zip(table.heading, table.align, strict=True)):
        longest = max(max(len(row[j].text), 0.85 * len(row[j].detail)) for row in table.rows)
        bold_word = 1.2 * max(map(len, heading.split()))
        needs.append(3 + max(min(longest, 40 if side == "l" else 24), bold_word))
    numbers = sum(need for need, side in zip(needs, table.align, strict=True) if side == "r")
    squeeze = min(1.0, max(LINE - numbers, 27) / (sum(needs) - numbers))
    needs = [need * (squeeze if side == "l" else 1) for need, side in zip(needs, table.align, strict=True)]
    return [round(need / sum(needs) - 5e-4, 3) for need in needs]
