import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

from steadfit import plots
from steadfit.simulate import people
from tests.reference import shared

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *map(str, options), "--out", "out"])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_heights_and_weights_on_simulated_people(run):
    printed = run("heights_and_weights")
    assert "simulated" in printed and set(re.findall(r"^row (\d+)", printed, re.M)) == {"200", "201"}
    assert {"grid_50.png", "descent.gif", "losses.png"} <= {path.name for path in Path("out").iterdir()}


@pytest.fixture
def undrawn(monkeypatch):
    """Rendering takes most of the time, and the runs on simulated data test it."""
    monkeypatch.setattr(plots, "save", lambda picture, path, inputs: path)
    monkeypatch.setattr(plots, "animate", lambda fit, **options: None)


def test_heights_in_centimetres_are_not_taken_for_metres(run, undrawn):
    height, weight = people(200, 0).values()
    pl.DataFrame({"height": 100 * height, "weight": weight}).write_csv("people.csv")
    with pytest.raises(SystemExit, match="--cm or --imperial"):
        run("heights_and_weights", "people.csv")
    assert f"slope {np.polyfit(height, weight, 1)[0]:9.4f}" in run(
        "heights_and_weights", "people.csv", "--cm"
    )


def test_heights_and_weights_gives_the_textbooks_numbers(run, undrawn):
    printed = run("heights_and_weights", shared("real/height_weight_genders.csv"), "--imperial")
    for figure in "15.385888", "377.5406", "26.8650", "2527.8587", "after 135 steps", "138.2055", "137.5200":
        assert figure in printed


def test_descent_against_knn_writes_the_table_and_the_curve(run):
    assert "k-NN wins" in run("descent_against_knn")
    table = Path("out/table.tex").read_text()
    assert table.startswith(r"\begin{tabular}") and "step = " in table and "k = " in table
    with Image.open("out/learning_curve.png") as image:
        red, _, blue = np.array(image.convert("RGB"), int).T
    assert (blue - red > 150).sum() > 1000 and (red - blue > 150).sum() > 1000


@pytest.mark.parametrize(("loss", "name"), [("log-cosh", "LogCosh"), ("asymmetric", "Asymmetric")])
def test_descent_against_knn_takes_a_file_and_an_own_loss(run, undrawn, loss, name):
    pl.DataFrame(people()).write_csv("people.csv")
    assert f"Gradient descent ({name})" in run(
        "descent_against_knn", "people.csv", "--target=weight", "--loss", loss
    )


@pytest.mark.parametrize("name", ["heights_and_weights", "descent_against_knn"])
def test_a_missing_file_is_an_error_and_no_traceback(run, name):
    with pytest.raises(SystemExit, match=r"Error: .*absent\.csv"):
        run(name, "absent.csv", *["--target=y"] * name.endswith("knn"))


def test_the_manuals_tables_are_those_that_the_script_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "make_tables.py"), run_name="__main__")
    written, kept = (
        {path.name: path.read_text() for path in folder.glob("*.csv")} for folder in (tmp_path, EXAMPLES)
    )
    assert written == kept
