import html
import re
import shlex
import sys
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from click.testing import CliRunner

import steadfit as sf
from steadfit.cli import app
from steadfit.simulate import people


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    with mock.patch.object(sys, "argv", ["steadfit", *arguments]):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_the_command_in_the_report_makes_the_same_report():
    pl.DataFrame(people(80, 2) | {"team": [i // 4 for i in range(80)]}).write_csv(
        "my people.csv", separator=";"
    )
    options = "--target weight --groups team --separator ; --no-stream -o out.html --save model.json"
    assert "2 cells look wrong" in run("report", "my people.csv", *options.split()).stdout
    first = Path("out.html").read_text(encoding="utf-8")
    assert "folds of whole groups" in first
    run("compare", "my people.csv", *options.split()[:7], "--save", "compared.json")
    saved, compared = (sf.load(name) for name in ("model.json", "compared.json"))
    assert (saved.n_rows, saved.formula, saved.coef) == (80, compared.formula, compared.coef)
    Path("out.html").unlink()
    program, *arguments = shlex.split(html.unescape(re.search("<code>(.*)</code>", first)[1]))
    assert program == "steadfit"
    run(*arguments)
    assert Path("out.html").read_text(encoding="utf-8") == first


def test_a_wrong_ending_is_refused_before_reading():
    with pytest.raises(sf.UsageError, match="must end in"):
        run("report", "absent.csv", "--target", "y", "-o", "out.docx")


def test_the_demo_says_that_it_is_simulated():
    printed = run("demo").stdout
    assert printed.startswith("Simulated")
    assert "In 6 rows, weight looks like pounds" in printed
    assert "Simulated" in Path("steadfit-demo.html").read_text(encoding="utf-8")
