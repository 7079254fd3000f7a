import json

import pytest
from click.testing import CliRunner

from steadfit.cli import app
from steadfit.simulate import people


@pytest.fixture
def run(tmp_path):
    """Simulated people: a blank on line 4, pounds on lines 12 and 42, a tenfold height on line 22."""
    height, weight = people(100, in_pounds=0).values()
    weight[[10, 40]] *= 2.20462
    height[20] *= 10
    lines = [f"{h:.3f},{w:.1f}" for h, w in zip(height, weight, strict=True)]
    lines[2] = "1.700,"
    path = tmp_path / "people.csv"
    path.write_text("\n".join(["height\x1b[31m,weight", *lines]))

    def run(*options):
        result = CliRunner().invoke(app, ["outliers", str(path), "--target", "weight", *options])
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_json(run):
    found = json.loads(run("--json"))
    suspects = [(each["line"], each["column"][:6], round(each["factor"], 1)) for each in found["suspects"]]
    assert suspects[0] == (22, "height", 10)
    assert sorted(suspects[1:]) == [(12, "weight", 2.2), (42, "weight", 2.2)]
    assert (found["n_rows"], found["n_dropped"]) == (99, 1)


def test_text(run):
    text = run("--top", "1")
    assert "In 2 rows, weight looks like pounds in a column of kilograms: line 12, line 42." in text
    assert "10 times too large" in text and "... and 2 more." in text
    assert "\x1b" not in text


def test_a_cleaned_copy_has_no_suspects_even_from_standard_input(run, tmp_path):
    given, out = (tmp_path / "people.csv").read_text(), tmp_path / "clean.csv"
    arguments = ["outliers", "-", "--target", "weight", "--write-clean", str(out)]
    assert "3 slips undone" in CliRunner().invoke(app, arguments, input=given).output
    pairs = zip(given.splitlines(), out.read_text().splitlines(), strict=True)
    assert [line for line, (old, new) in enumerate(pairs, 1) if old != new] == [12, 22, 42]
    again = CliRunner().invoke(app, ["outliers", str(out), "--target", "weight"])
    assert "No suspects in 99 rows" in again.stdout
