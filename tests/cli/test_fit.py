import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import steadfit as sf
from steadfit.cli import main
from steadfit.simulate import people
from tests.reference import shared

HEIGHT, WEIGHT = people().values()


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{height},{weight}" for height, weight in zip(HEIGHT, WEIGHT, strict=True)]
    Path("people.csv").write_text("\n".join(["height,weight", *rows, "1.8,"]))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(options="", file="people.csv", target="weight"):
        monkeypatch.setattr(sys, "argv", ["steadfit", "fit", str(file), "--target", target, *options.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_json_holds_the_fit_and_notes_go_to_standard_error(run):
    status, out, err = run("--json --errors classical")
    printed, line = json.loads(out), stats.linregress(HEIGHT, WEIGHT)
    assert (status, printed["converged"], printed["n_rows"], printed["n_dropped"]) == (0, True, 300, 1)
    assert printed["coef"] == {"height": pytest.approx(line.slope)}
    assert printed["stderr"] == {"height": pytest.approx(line.stderr)}
    assert_allclose(
        [printed["intercept"], printed["intercept_stderr"]], [line.intercept, line.intercept_stderr]
    )
    assert printed["objective"] == pytest.approx(np.var(WEIGHT - line.slope * HEIGHT) / 2)
    assert "302" in err


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--loss mae", {"loss": "mae"}),
        ("--loss mm", {"loss": "mm"}),
        ("--tau 0.9", {"loss": sf.Quantile(0.9)}),
        ("--loss huber --delta 2", {"loss": sf.Huber(2)}),
        ("--no-intercept", {"intercept": False}),
        ("--solver gd --loss huber --verbose", {"loss": "huber"}),
        ("--solver sgd --batch-size 300 --seed 1", {}),
        ("--solver grid", {}),
    ],
)
def test_options_choose_the_fit(run, options, settings):
    status, out, _ = run(f"{options} --json --save model.json")
    expected = sf.fit(HEIGHT, WEIGHT, **settings)
    assert status == 0
    assert json.loads(out)["coef"]["height"] == pytest.approx(expected.coef[0], rel=1e-2)
    assert sf.load("model.json").coef[0] == json.loads(out)["coef"]["height"]


def test_several_quantiles(run):
    status, out, _ = run("--tau 0.9,0.1 --tau 0.5 --json --save model.json")
    assert status == 0
    assert [fit["tau"] for fit in json.loads(out)["fits"]] == [0.1, 0.5, 0.9]
    assert sf.load("model.json").predict([[1.7]]).shape == (1, 3)


@pytest.mark.parametrize(
    "options",
    [
        "--solver gd --step 0.01 --iterations 2 --start 0,1",
        "--solver gd --step 1e6 --iterations 500",
        "--solver grid --ranges 0:1,-5:5 --points 11 --zoom 0",
    ],
)
def test_a_fit_that_did_not_converge_has_no_errors_and_is_not_saved(run, options):
    status, out, err = run(f"{options} --json --save model.json")
    printed = json.loads(out)
    assert (status, printed["converged"], printed["stderr"]) == (1, False, {"height": None})
    assert "No converged fit" in err
    assert not Path("model.json").exists()
    assert "did not converge" in run(options)[1]


@pytest.mark.parametrize(
    "options",
    [
        "--loss cubic",
        "--tau 1.5",
        "--tau high",
        "--loss mae --tau 0.2",
        "--loss mse --delta 1",
        "--delta -1",
        "--errors hc9",
        "--level 95",
        "--solver newton",
        "--step 0.1",
        "--solver grid --momentum 0.5",
        "--solver grid --ranges 1,2",
        "--solver gd --loss mm",
    ],
)
def test_wrong_usage_exits_with_2(run, options):
    status, out, err = run(options)
    assert (status, out) == (2, "")
    assert "Error" in err


@pytest.mark.parametrize(
    ("options", "expected"), [("", 0), ("--tau 0.1,0.9", 0), ("--solver grid --zoom 0", 1)]
)
def test_plots_are_written_and_named(run, options, expected):
    status, out, err = run(f"{options} --json --plots pictures")
    written = list(Path("pictures").iterdir())
    assert (status, json.loads(out)["converged"]) == (expected, not expected)
    assert written
    assert all(str(path) in err for path in written)


def test_the_input_is_never_saved_over(run):
    before = Path("people.csv").read_bytes()
    assert run("--save people.csv")[0] == 1
    assert Path("people.csv").read_bytes() == before


def test_aliased_and_leaking_columns_are_named(run):
    columns = np.c_[HEIGHT, 100 * HEIGHT, 2 * WEIGHT, WEIGHT]
    np.savetxt("leak.csv", columns, delimiter=",", header="m,cm,twice\x1b[2J,weight", comments="")
    status, out, err = run("--json", "leak.csv")
    assert (status, json.loads(out)["aliased"], json.loads(out)["stderr"]["cm"]) == (0, ["cm"], None)
    assert "given away by twice" in err
    assert "\x1b" not in out + err + run("", "leak.csv")[1]


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
def test_a_streamed_file_has_the_same_errors(run, loss):
    whole, streamed = (json.loads(run(f"--loss {loss} --json {flag}")[1]) for flag in ("", "--stream"))
    assert streamed["stderr"] == pytest.approx(whole["stderr"], rel=1e-5)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
@pytest.mark.parametrize(
    ("file", "target"), [("housing.csv", "median_house_value"), ("winequality-white.csv", "quality")]
)
def test_real_files_get_errors_under_every_loss(run, file, target, loss):
    status, out, _ = run(f"--loss {loss} --json", shared(f"real/{file}"), target)
    assert status == 0
    assert min(json.loads(out)["stderr"].values()) > 0


def test_the_command_loads_nothing_slow():
    arguments = ["-X", "importtime", "-m", "steadfit", "fit", "people.csv", "--target", "weight"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"matplotlib", "numba", "pandas", "scipy.stats", "sklearn"}
