"""A transformed target is predicted in its own units. The tables are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from steadfit.inference.prediction import sample
from tests.reference import read_xyw, shared


def table(n=2000, deviation=lambda x: 0.5):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, n))
    return pd.DataFrame({"x": x, "z": z, "y": np.exp(2 + z + deviation(x) * rng.normal(size=n))})


def line(rows, y):
    X = np.c_[np.ones(len(rows)), rows.x, rows.z]
    return X @ np.linalg.lstsq(X, y, rcond=None)[0]


@pytest.mark.parametrize("word", ["log", "log2", "log10"])
def test_even_noise_gets_duans_smearing_from_all_rows(word, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE", 300)
    rows = table()
    median = np.exp(line(rows, np.log(rows.y)))
    assert_allclose(sf.fit(rows, f"{word}(y) ~ x + z").predict(rows), median * (rows.y / median).mean())


def test_log1p_and_roots_are_smeared():
    rows = table()
    median = np.exp(line(rows, np.log(rows.y)))
    shifted = sf.fit(rows.assign(y=rows.y - 1), "log1p(y) ~ x + z")
    assert_allclose(shifted.predict(rows), median * (rows.y / median).mean() - 1)
    root = 10 + np.log(rows.y)
    fitted = line(rows, root)
    expected = fitted**2 + ((root - fitted) ** 2).mean()
    assert_allclose(sf.fit(rows.assign(y=root**2), "sqrt(y) ~ x + z").predict(rows), expected)


def test_the_mean_follows_uneven_noise():
    rows = table(20_000, lambda x: np.where(x > 0, 1.0, 0.2))
    predictions = sf.fit(rows, "log(y) ~ x + z").predict({"x": [-0.5, 0.5], "z": [0, 0]})
    assert_allclose(predictions, np.exp(2 + np.array([0.2, 1.0]) ** 2 / 2), rtol=0.04)


@pytest.mark.parametrize("loss", ["mae", "huber", "mm", sf.Quantile(0.9)], ids=str)
def test_other_losses_and_all_intervals_are_only_turned_back(loss):
    rows = table()
    fit, by_hand = (
        sf.fit(rows, "log(y) ~ .", loss=loss),
        sf.fit(rows.assign(y=np.log(rows.y)), "y", loss=loss),
    )
    assert_allclose(np.log(fit.predict(rows)), by_hand.predict(rows))
    assert_allclose(np.log(fit.predict_interval(rows)), by_hand.predict_interval(rows))


def test_quantiles():
    rows = table()
    below = rows.y.to_numpy()[:, None] < sf.quantiles(rows, "log(y) ~ .", [0.1, 0.9]).predict(rows)
    assert_allclose(below.mean(axis=0), [0.1, 0.9], atol=0.002)


@pytest.mark.parametrize("make", [sf.fit, sf.knn])
def test_means_and_intervals_are_saved(make, tmp_path):
    rows = table(2000, lambda x: 0.3 + np.abs(x) / 2)
    model = make(rows, "log(y) ~ x + z")
    assert model.predict(rows).mean() == pytest.approx(rows.y.mean(), rel=0.03)
    model.save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    found = loaded.predict_batch(next(loaded.encoding.batches(rows)), loaded.intervals(0.9))
    assert_array_equal(
        [found.values, *found.bounds], [model.predict(rows), *model.predict_interval(rows, 0.9)]
    )
    assert np.mean((found.bounds[0] < rows.y) & (rows.y < found.bounds[1])) == pytest.approx(0.9, abs=0.02)


def test_limits_hold_predictions_and_intervals_reach_them():
    fit, new = sf.fit(table(), "log(y) ~ z"), {"z": [-3, 0, 3]}
    limited = replace(fit, units=replace(fit.units, limits=(2.0, 20.0)))
    assert_array_equal(limited.predict(new), [2, fit.predict(new)[1], 20])
    lower, upper = limited.predict_interval(new)
    assert (upper[0], lower[2]) == (2, 20)


def test_the_typical_error_is_in_the_targets_units():
    fit = sf.fit(rows := table(), "log(y) ~ .")
    assert fit.goodness.mae_in_units == pytest.approx((rows.y - fit.predict(rows)).abs().mean())
    assert fit.goodness.pseudo_r2 is None


@pytest.mark.parametrize(("loss", "pseudo_r2"), [("mae", 0.6205560), (sf.Quantile(0.9), 0.7647146)], ids=str)
def test_a_quantile_fit_has_a_pseudo_r2(loss, pseudo_r2):
    """As 1 - rq(foodexp ~ income)$rho / rq(foodexp ~ 1)$rho in R."""
    X, y, _ = read_xyw(shared("classic/engel.csv"))
    fit = sf.fit(X, y, loss=loss)
    assert fit.goodness.pseudo_r2 == pytest.approx(pseudo_r2, abs=1e-6)
    assert fit.goodness.share_below == pytest.approx(np.mean(y < fit.predict(X) - 1e-6))


def test_knn_takes_transforms_and_filled_blanks():
    rows = table(300).assign(size=lambda t: np.exp(t.z))
    by_formula, by_hand = sf.knn(rows, "y ~ x + log(size)", k=5), sf.knn(rows, "y", features=["x", "z"], k=5)
    assert_allclose(by_formula.predict(rows), by_hand.predict(rows))

    gaps = rows.assign(x=rows.x.where(rows.index % 7 > 0))[["x", "z", "y"]]
    filled = gaps.assign(blank=gaps.x.isna() * 1.0, x=gaps.x.fillna(gaps.x.median()))
    expected = sf.knn(filled, "y", k=5, powers="z:2").predict(filled)
    assert_allclose(sf.knn(gaps, "y", k=5, powers="z:2", blanks="fill").predict(gaps), expected)


@pytest.mark.parametrize("formula", ["y ~ s(x)", "y ~ x * z"])
def test_knn_refuses_curves_and_interactions(formula):
    with pytest.raises(sf.UsageError, match="k-NN cannot measure distances along"):
        sf.knn(table(100), formula)
