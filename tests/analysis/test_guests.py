"""Formulas and estimators in the comparison."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import steadfit as sf


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(2)
    x, g = rng.uniform(0, 6, 300), rng.integers(0, 3, 300)
    y = np.exp(np.sin(x) + 0.3 * g + rng.normal(0, 0.1, 300))
    return pd.DataFrame({"x": x, "g": np.array(["a", "b", "c"])[g], "y": y})


def compare(table, target="y", **options):
    return sf.compare(table, target, losses=(), auto=False, **options)


def test_the_same_model_scores_alike_however_it_is_given(table):
    by_name = make_column_transformer((OneHotEncoder(), ["g"]), remainder="passthrough")
    models = {
        "text": "y ~ x + g",
        "bare": LinearRegression(),
        "pipeline": make_pipeline(by_name, LinearRegression()),
    }
    result = compare(table, models=models)
    for name in models:
        assert result[name].mae == pytest.approx(result["Linear (MSE)"].mae)


def test_a_transformed_formula_is_judged_in_the_targets_units(table):
    formula = "log(y) ~ s(x) + g"
    as_guest, as_target = compare(table, models=formula), compare(table, formula)
    assert as_guest.best == formula
    assert as_guest[formula].mae == pytest.approx(as_target["Linear (MSE)"].mae, rel=1e-3)
    assert as_guest[formula].mae == pytest.approx(0.08 * table.y.mean(), rel=0.2)
    for name in "Mean", "k-NN":
        assert as_guest[name].mae == pytest.approx(as_target[name].mae)


def test_rows_with_blanks_are_kept(table):
    holed = table.assign(x=table.x.mask(table.index % 10 == 0), g=table.g.mask(table.index % 7 == 0))
    result = compare(holed, models=[LinearRegression()])
    assert result.n_rows == 300
    assert result["LinearRegression"].mae == pytest.approx(result["Linear (MSE)"].mae)
    assert np.isfinite(result["descent"].model.predict(holed)).all()
    np.testing.assert_allclose(
        result["descent"].model.predict(holed), result["linear"].model.predict(holed), atol=1e-3
    )


@pytest.mark.parametrize(
    ("models", "words"),
    [("x ~ g", "does not predict|target"), ("y ~ s(z)", "no column"), ([LinearRegression], "estimator")],
)
def test_a_wrong_contender_is_refused(table, models, words):
    with pytest.raises(ValueError, match=words):
        compare(table, models=models)


def test_auto_wins_on_a_curve_and_gains_nothing_from_the_rows_that_it_is_scored_on(table):
    assert sf.compare(table, "y", losses=()).best == "Auto"
    rng = np.random.default_rng(0)
    noise = sf.compare(rng.normal(size=(80, 40)), rng.normal(size=80), losses=())
    assert noise["auto"].mae > 0.95 * noise["mean"].mae
