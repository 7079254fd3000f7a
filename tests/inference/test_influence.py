import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from tests.reference import read_json, read_xyw, shared


def table(n=40):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3)) @ [[1, 0.8, 0], [0, 1, 0.5], [0, 0, 1]]
    return X, 5 + X.sum(axis=1) + rng.standard_normal(n), rng.uniform(0.2, 2, n)


@pytest.mark.parametrize("name", ["stackloss", "engel", "hbk", "phones"])
def test_cooks_distance_matches_r(name):
    X, y, _ = read_xyw(shared(f"classic/{name}.csv"))
    expected = read_json(shared("classic/expected.json"))["sets"][name]["lm"]
    influence = sf.fit(X, y).influence()
    assert_array_equal(influence.ids[influence.worst()] + 1, expected["cooks_top5_rows"])
    assert_allclose(influence.cooks[influence.worst()], expected["cooks_top5"], rtol=1e-10)


def test_weighted_figures_equal_their_definitions():
    X, y, w = table()
    fit = sf.fit(X, y, weights=w)
    influence = fit.influence()
    q = np.linalg.qr(np.c_[np.ones(40), X] * np.sqrt(w)[:, None]).Q
    assert_allclose(influence.leverage, (q * q).sum(axis=1))
    moves = [sf.fit(X, y, weights=w * (np.arange(40) != i)).predict(X) - fit.predict(X) for i in range(40)]
    variance = w @ (y - fit.predict(X)) ** 2 / 36
    assert_allclose(influence.cooks, np.square(moves) @ w / (4 * variance), rtol=1e-7)


def test_a_row_that_mm_ignores_has_no_influence_on_it():
    X, y, _ = table()
    y[3] += 100
    assert sf.fit(X, y).influence().worst(1) == [3]
    assert sf.fit(X, y, loss="mm").influence().cooks[3] == 0


def test_a_category_of_one_row_has_full_leverage_and_no_distance():
    X, y, _ = table()
    influence = sf.fit(np.c_[X, np.arange(40) == 9], y).influence()
    assert influence.leverage[9] == pytest.approx(1)
    assert np.flatnonzero(np.isnan(influence.cooks)) == [9]
    assert 9 not in influence.worst()


def test_a_sample_has_the_figures_of_the_whole():
    X, y, w = table(5000)
    fit = sf.fit(X, y, weights=w)
    some = fit.influence(sample=500)
    assert 400 < len(some.ids) < 600
    assert_allclose(some.cooks, fit.influence().cooks[some.ids])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_r2_is_the_share_explained(loss, intercept):
    X, y, w = table()
    fit = sf.fit(X, y, loss=loss, weights=w, intercept=intercept)
    total = w @ (y - intercept * np.average(y, weights=w)) ** 2
    assert fit.r2 == pytest.approx(1 - w @ (y - fit.predict(X)) ** 2 / total)


def test_variance_inflation_is_the_diagonal_of_the_inverse_correlation():
    X, y, _ = table()
    found = sf.fit(np.c_[X * [1e6, 1, 1e-6], X[:, 1] + 1], y).collinearity()
    assert_allclose(found.vif, [*np.linalg.inv(np.corrcoef(X.T)).diagonal(), np.inf])
    assert found.condition == pytest.approx(np.linalg.cond(np.corrcoef(X.T)) ** 0.5)
