import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest

import steadfit as sf
from steadfit.simulate import people
from steadfit.text import latex
from steadfit.text.document import Section


def run(program, *arguments, folder=None):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    done = subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def pdflatex(path):
    return run("pdflatex", "-halt-on-error", "-no-shell-escape", path.name, folder=path.parent)


def text_of(pdf):
    return " ".join(run("pdftotext", "-raw", pdf, "-").split())


def opened(browser, report, folder, width=1200):
    report.save(path := folder / "report.html")
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))  # such as a blocked request
    page.goto(path.as_uri())
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
    return page


def test_html_stands_alone_and_shows_every_picture(browser, demo, tmp_path):
    page = opened(browser, demo, tmp_path)
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(demo.pictures) >= 6
    assert min(widths) > 600
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert (tmp_path / "report.html").stat().st_size < 3e6


def test_html_fits_a_phone_and_keeps_names_as_text(browser, odd, odd_names, tmp_path):
    page = opened(browser, odd, tmp_path, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.title() == "Predicting </title>$y$"
    assert page.locator("b, i, script").count() == 0
    text = page.inner_text("body")
    assert [name for name in [*odd_names, "\U00013000"] if name not in text] == []


BROKEN_NUMBERS = r"""() => {
    const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (texts.nextNode())
        for (const found of texts.currentNode.data.matchAll(/[−+]?\d[\d,.-]*\d/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, found.index);
            range.setEnd(texts.currentNode, found.index + found[0].length);
            if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(found[0]);
        }
    return broken;
}"""
ASTRAY_HEADINGS = """() => [...document.querySelectorAll('th')].filter(heading => {
    const own = heading.getBoundingClientRect();
    const below = heading.closest('table').rows[1].cells[heading.cellIndex].getBoundingClientRect();
    return !own.width || Math.abs(own.left - below.left) > 1;
}).map(heading => heading.innerText)"""


def test_a_phone_breaks_no_number_and_keeps_each_heading_over_its_column(browser, odd, tmp_path):
    page = opened(browser, odd, tmp_path, width=390)
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.evaluate(ASTRAY_HEADINGS) == []
    assert "<span" not in page.inner_text("body")


def test_five_columns_of_long_intervals_fit_a_laptop(browser, tmp_path):
    table = people(80, 0)
    table["height"] = table["height"] * -1e7
    page = opened(browser, sf.report(table, "weight", None, groups=[*range(20)] * 4), tmp_path, width=900)
    assert "MSE with CR1" in page.inner_text("body")
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth + 1)"
    )


@pytest.mark.parametrize("height", ["245mm", "297mm"])
def test_no_printed_page_ends_in_a_heading(browser, demo, tmp_path, height):
    opened(browser, demo, tmp_path).pdf(path=(path := tmp_path / "printed.pdf"), width="210mm", height=height)
    pages = run("pdftotext", "-layout", path, "-").split("\f")[:-1]
    last_lines = {" ".join(page.strip().splitlines()[-1].split()) for page in pages}
    headings = {"Findings", *(part.title for part in (*demo.findings, *demo.sections))}
    headings |= {" ".join(table.heading) for part in demo.sections for table in part.tables}
    assert len(pages) > 2 and not last_lines & headings


def test_html_prints_whole(browser, odd, tmp_path):
    page = opened(browser, odd, tmp_path, width=673)  # A4 less the margins
    page.emulate_media(media="print")
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth + 1)"
    )
    page.pdf(path=tmp_path / "printed.pdf", format="A4")
    text = text_of(tmp_path / "printed.pdf")
    assert all(section.title in text for section in odd.sections)


def test_tex_compiles_with_its_figures_and_keeps_names_as_text(odd, odd_names, tmp_path):
    odd.save(path := tmp_path / "report.tex")
    assert (tmp_path / "report_figures" / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    log = pdflatex(path)
    assert not [width for width in re.findall(r"Overfull \\hbox \(([\d.]+)pt", log) if float(width) > 4]
    assert "Missing character" not in path.with_suffix(".log").read_text(errors="replace")
    text = text_of(path.with_suffix(".pdf"))
    assert [name for name in [*odd_names, "<U+13000>", "the font lacks"] if name not in text] == []


def test_pdflatex_prints_every_character_that_is_let_through(tmp_path):
    characters = " ".join(latex.escape(c) for c in map(chr, range(33, 0x2300)) if latex.can_print(c))
    path = tmp_path / "all.tex"
    start = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern}\begin{document}"
    path.write_text(start + characters + r"\end{document}", encoding="utf-8")
    pdflatex(path)
    assert "Missing character" not in path.with_suffix(".log").read_text(errors="replace")


def test_two_tex_reports_in_one_folder_keep_their_own_figures(demo, odd, tmp_path):
    demo.save(tmp_path / "a b.tex")
    odd.save(tmp_path / "a_b.tex")
    assert len({path.read_bytes() for path in tmp_path.glob("*/learning_curve.png")}) == 2
    pdflatex(tmp_path / "a b.tex")


def test_pdf_keeps_names_as_text(odd, odd_names, tmp_path):
    pytest.importorskip("typst")
    odd.save(path := tmp_path / "report.pdf")
    text = text_of(path)
    assert [name for name in odd_names if name not in text] == []
    assert "\U00013000" in text or ("<U+13000>" in text and "the font lacks" in text)
    assert len(re.findall(r"(?m)^ *\d+ +\d+ image ", run("pdfimages", "-list", path))) == len(odd.pictures)


@pytest.mark.parametrize("suffix", ["pdf", "tex"])
def test_a_long_command_can_be_copied_from_the_page(demo, suffix, tmp_path):
    pytest.importorskip("typst")
    words = ["steadfit", "report", "my rows.csv", "--formula", "y ~ s(x)", *["--exclude", "a_column"] * 9]
    report = replace(demo, sections=[Section("Again", code=shlex.join(words))])
    report.save(path := tmp_path / f"report.{suffix}")
    if suffix == "tex":
        pdflatex(path)
    text = run("pdftotext", "-layout", path.with_suffix(".pdf"), "-")
    command = re.search(r"steadfit report(.*\\\n)+.*", text)[0]
    assert shlex.split(command.replace("\\\n", "")) == words


def test_a_bad_path_is_refused_before_the_table_is_read(tmp_path):
    with pytest.raises(sf.UsageError, match=r"\.html, \.tex or \.pdf"):
        sf.report("absent.csv", "y", tmp_path / "report.docx")
    with pytest.raises(sf.DataError, match="folder"):
        sf.report("absent.csv", "y", tmp_path / "no" / "report.html")


def test_the_input_is_never_replaced(tmp_path):
    source = tmp_path / "table.csv"
    source.write_text(text := "x,y\n1,2\n2,3\n3,5\n")
    (link := tmp_path / "report.html").symlink_to(source)
    with pytest.raises(sf.DataError, match="input"):
        sf.report(source, "y", link)
    assert source.read_text() == text


def test_pdf_without_typst_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr("steadfit.present.reporting.formats.find_spec", lambda name: None)
    with pytest.raises(sf.UsageError, match=r"steadfit\[pdf\]"):
        sf.report(people(), "weight", tmp_path / "report.pdf")
