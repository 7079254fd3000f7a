"""The manual is true: its examples run and print what it shows, its links work, and it omits no name.

Each page runs in a scratch folder that holds a copy of examples/, its `sh` and `python` blocks in order.
A `text` block straight after one is its output, in which `...` stands for anything and spacing is free.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import steadfit as sf
from steadfit.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]

# The only shell lines that do not run.
INSTALLS = r"^(uv|pip) "
SERVES = r"^dask |^steadfit explore|--scheduler"
BENCHMARKS = r"-m benchmarks"

FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def read(page):
    return page.read_text(encoding="utf-8")


def run_shell(script):
    lines = [line for line in script.splitlines() if not re.search(f"{INSTALLS}|{SERVES}|{BENCHMARKS}", line)]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", "\n".join(lines)],
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},  # notes and results in a terminal's order
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"{script}\nfailed with:\n{done.stdout}"
    return done.stdout


def run_python(code, variables):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    plt.close("all")
    return printed.getvalue()


def matches(shown, printed):
    parts = [re.escape(" ".join(part.split())) for part in shown.split("...")]
    return re.fullmatch(".*".join(parts), " ".join(printed.split())) is not None


@pytest.mark.parametrize("page", [page for page in PAGES if FENCED.search(read(page))], ids=name_of)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    variables, outdated = {"__name__": __name__}, []
    for language, code, shown in FENCED.findall(read(page)):
        assert language in {"sh", "python", "json"}, f"Nothing would check this block:\n{code}"
        if language == "json":
            continue
        printed = run_shell(code) if language == "sh" else run_python(code, variables)
        if shown and not matches(shown, printed):
            outdated.append(f"{code}\nis shown to print:\n{shown}\nbut prints:\n{printed}")
    if outdated:
        pytest.fail("\n".join(outdated), pytrace=False)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, base):
    path, _, anchor = link.partition("#")
    target = base.parent / path if path else base
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", read(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_pages_that_the_code_names_exist():
    files = [file for folder in ("src", "benchmarks", "examples") for file in (ROOT / folder).rglob("*.py")]
    links = {link for file in files for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", read(file))}
    assert [link for link in links if not leads_somewhere(link, ROOT / "README.md")] == []


def test_every_public_name_and_option_is_in_the_manual():
    manual = "\n".join(read(page) for page in PAGES if page.name != "CHANGELOG.md")
    words = set(re.findall(r"--[\w-]+|\w+", manual))
    assert {*sf.__all__, *sf.plots.__all__, *app.commands} - words == set()
    options = [each for command in app.commands.values() for each in command.params]
    spellings = [{*each.opts, *each.secondary_opts} for each in options if each.param_type_name == "option"]
    assert [flags for flags in spellings if not flags & words] == []
