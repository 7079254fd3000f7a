import json
import sys
from pathlib import Path

import numpy as np
import pytest

import steadfit as sf
from steadfit.cli import main
from steadfit.simulate import people

HEIGHT, WEIGHT = people().values()
TOWN = [f"town {i % 40}" for i in range(len(HEIGHT))]
DAY = np.datetime64("2020-01-01") + np.random.default_rng(0).integers(0, 90, len(HEIGHT))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [",".join(map(str, row)) for row in zip(HEIGHT, WEIGHT, TOWN, DAY, strict=True)]
    Path("people.csv").write_text("\n".join(["height,weight,town,day", "1.8,,town 1,2020-01-01", *rows]))

    def run(options):
        monkeypatch.setattr(sys, "argv", f"steadfit compare people.csv --target weight {options}".split())
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "options, settings",
    [
        ("--features height", {}),
        ("--features height --stream --loss huber --folds 3", {"loss": "huber", "folds": 3}),
        ("--exclude town,day --time day", {"time": DAY}),
    ],
)
def test_json_equals_the_library_on_arrays(run, options, settings):
    status, out, err = run(f"{options} --json")
    printed, expected = json.loads(out), sf.compare(HEIGHT, WEIGHT, **settings)
    assert (status, printed["n_rows"], printed["n_dropped"], printed["best"]) == (0, 300, 1, expected.best)
    assert [model["mae"] for model in printed["models"]] == pytest.approx([e.mae for e in expected.entries])
    assert "line 2" in err


def test_groups_from_a_column_and_latex(run):
    status, out, _ = run("--exclude day --groups town --latex table.tex")
    assert status == 0 and "5 folds of whole groups" in out
    assert Path("table.tex").read_text().count(r"\\") == 10


@pytest.mark.parametrize(
    "options, status, words",
    [
        ("--latex people.csv", 1, "Will not write over"),
        ("--folds 1", 2, "folds must be"),
        ("--groups town --time day", 2, "not both"),
        ("--time town", 1, "town"),
    ],
)
def test_mistakes(run, options, status, words):
    code, out, err = run(options)
    assert (code, out) == (status, "") and words in err.splitlines()[-1]


def test_plots(run):
    assert run("--features height --plots pictures")[0] == 0
    assert Path("pictures/learning_curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")
def test_k_nn_on_a_streamed_file_equals_k_nn_in_memory(run):
    new = {"height": [1.6, None, 1.8]}
    held, streamed = (sf.knn("people.csv", "weight", features=["height"], stream=s) for s in (False, True))
    assert not streamed.search.rows.in_memory and streamed.k == held.k
    np.testing.assert_allclose(streamed.predict_interval(new), held.predict_interval(new))
    assert np.isnan(streamed.predict(new)).tolist() == [False, True, False]
