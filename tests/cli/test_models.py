"""Formulas, penalties, panels and the automatic model from the command line."""

import io
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import steadfit as sf
from steadfit.cli import app


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x, z, firm = rng.uniform(1, 7, 240), rng.normal(size=240), np.arange(240) % 20
    y = np.exp(np.sin(x) + 0.2 * z + firm / 40 + rng.normal(0, 0.1, 240))
    frame = pl.DataFrame({"x": x, "z": z, "firm": firm, "day": np.arange(240), "n": 1 + firm % 3, "y": y})
    frame.write_csv("t.csv")
    return frame


def run(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--penalty lasso", {"penalty": "lasso"}),
        ("--penalty elasticnet --strength 0.1 --l1-share 0.2", {"penalty": sf.ElasticNet(0.1, 0.2)}),
        ("--cluster firm", {"cluster": "firm"}),
        ("--time day --counts n", {"time": "day", "counts": "n"}),
        ("--absorb firm --cluster firm", {"absorb": "firm", "cluster": "firm"}),
        ("--no-intercept --blanks fill", {"intercept": False}),
    ],
)
def test_each_option_reaches_the_fit(table, options, keywords):
    printed = json.loads(run("fit", "t.csv", "--formula", "log(y) ~ x * z", "--json", *options.split()))
    fit = sf.fit(table, "log(y) ~ x * z", **keywords)
    assert printed["coef"] == pytest.approx(dict(zip(fit.names, fit.coef, strict=True)))
    if not fit.penalty:
        assert list(printed["stderr"].values()) == pytest.approx(fit.stderr)


@pytest.mark.parametrize("options", ["--strength 1", "--penalty ridge --l1-share 0.5", "--penalty rope"])
def test_settings_of_a_penalty_are_never_ignored(options):
    with pytest.raises(sf.UsageError):
        run("fit", "t.csv", "--target", "y", *options.split())


def test_the_automatic_model_is_saved_and_predicts_from_a_raw_file(table):
    printed = json.loads(run("auto", "t.csv", "--target", "y", "--save", "model.json", "--json"))
    model = sf.auto(table, "y")
    assert printed["formula"] == model.formula
    assert printed["terms"][0]["term"].startswith("s(x")
    predicted = pl.read_csv(io.StringIO(run("predict", "model.json", "t.csv", "--interval", "--mean")))
    expected = [model.predict(table), *model.mean_interval(table)]
    np.testing.assert_allclose(predicted["prediction", "lower", "upper"].to_numpy().T, expected, rtol=1e-6)
