import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit.inference import axes
from steadfit.inference.prediction import sample
from tests.reference import read_json, read_xyw, shared

NOISES = {
    "gaussian": lambda rng, n: rng.standard_normal(n),
    "heavy": lambda rng, n: rng.standard_t(2, n),
    "skewed": lambda rng, n: rng.lognormal(0, 1, n),
}


def draw(rng, n, noise="gaussian", p=3):
    X = rng.standard_normal((n, p))
    return X, X.sum(axis=1) + NOISES[noise](rng, n)


def coverage(fit, X, y, level=0.95):
    lower, upper = fit.predict_interval(X, level)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm", sf.Quantile(0.9)], ids=str)
def test_intervals_cover_what_they_claim(loss, noise):
    rng = np.random.default_rng(0)
    shares = [coverage(sf.fit(*draw(rng, 150, noise), loss=loss), *draw(rng, 1000, noise)) for _ in range(25)]
    assert 0.93 < np.mean(shares) < 0.97


@pytest.mark.parametrize(("n", "p"), [(15, 1), (60, 25)])
@pytest.mark.parametrize("max_rank", [0, 1000])
def test_few_rows_for_each_coefficient_still_cover(n, p, max_rank, monkeypatch):
    monkeypatch.setattr(axes, "MAX_KEPT", max_rank**2)
    rng = np.random.default_rng(1)
    shares = [coverage(sf.fit(*draw(rng, n, p=p)), *draw(rng, 200, p=p)) for _ in range(200)]
    assert 0.93 < np.mean(shares) < 0.97


def test_a_large_weighted_table_is_thinned_by_weight(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE", 5000)
    rng = np.random.default_rng(2)
    X, y = draw(rng, 50_000)
    y[4000:] += 30 * rng.standard_normal(46_000)
    fit = sf.fit(X, y, weights=np.where(np.arange(50_000) < 4000, 1.0, 1e-4))
    assert coverage(fit, *draw(rng, 20_000), level=0.8) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("name", ["stackloss", "engel", "hbk", "phones"])
def test_classical_intervals_match_r(name):
    X, y, _ = read_xyw(shared(f"classic/{name}.csv"))
    expected = read_json(shared("classic/expected.json"))["sets"][name]["lm"]["prediction_95"]
    bounds = sf.fit(X, y).predict_interval(X[:2], errors="classical")
    assert_allclose(bounds, [expected["lower"], expected["upper"]], rtol=1e-10)


def test_intervals_widen_with_the_level_and_away_from_the_data():
    fit = sf.fit(*draw(np.random.default_rng(3), 30))
    new = np.outer([0, 3, 30], [1, 1, 1])
    widths = np.array([np.ptp(fit.predict_interval(new, level), axis=0) for level in (0.5, 0.95, 0.9999)])
    assert (np.diff(widths, axis=0) > 0).all()
    assert (np.diff(widths, axis=1) > 0).all()


def test_a_perfect_fit_covers_its_own_line():
    X = np.random.default_rng(4).standard_normal((200, 2))
    y = 0.1 + X @ [0.3, 0.7]
    assert coverage(sf.fit(X[:100], y[:100]), X, y) == 1


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "high"])
def test_a_level_that_is_no_probability_is_refused(level):
    X, y = draw(np.random.default_rng(5), 30)
    with pytest.raises(sf.UsageError, match="level"):
        sf.fit(X, y).predict_interval(X, level)
