import pickle
import tracemalloc

import numpy as np
import pytest

import steadfit as sf
from tests.neighbors.brute import brute
from tests.reference import HARD, read_json, read_xyw


def wavy(n, p=2, seed=0, noise=lambda rng, n: rng.standard_normal(n)):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 3 * np.sin(2 * X[:, 0]) + noise(rng, n)


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r) - np.log(2)


def test_ties_match_exact_arithmetic():
    X, y, _ = read_xyw(HARD / "knn_ties.csv")
    (problem,) = read_json(HARD / "expected.json")["knn_ties"]["problems"]
    found = sf.knn(X, y, k=problem["k"], scale=False).predict(problem["queries"])
    np.testing.assert_allclose(found, problem["predictions"], rtol=1e-12)


@pytest.mark.parametrize("unit, origin", [(0.1, 0), (0.0254, 1.7), (1 / 3, -5), (86400, 1.7e9), (1e-9, 0)])
@pytest.mark.parametrize("p", [1, 3, 12])
def test_units_origin_and_row_order_keep_ties(unit, origin, p):
    rng = np.random.default_rng(p)
    X, y, order = rng.integers(0, 60 // p, (400, p)) * 1.0, rng.standard_normal(400), rng.permutation(400)
    for scale in True, False:
        plain, moved = sf.knn(X, y, scale=scale), sf.knn((origin + unit * X)[order], y[order], scale=scale)
        np.testing.assert_allclose(moved.tuning.held_out, plain.tuning.held_out, rtol=1e-10)
        np.testing.assert_allclose(moved.predict(origin + unit * X), plain.predict(X), atol=1e-10)


@pytest.mark.parametrize("weighting", ["uniform", "distance"])
def test_whole_weights_are_repeats(weighting):
    X, y = wavy(200)
    w, new = np.random.default_rng(1).integers(0, 4, 200), wavy(50, seed=1)[0]
    weighted = sf.knn(X, y, weights=w, weighting=weighting)
    repeated = sf.knn(X.repeat(w, axis=0), y.repeat(w), weighting=weighting)
    np.testing.assert_allclose(weighted.tuning.held_out, repeated.tuning.held_out)
    np.testing.assert_allclose(weighted.predict(new), repeated.predict(new))


@pytest.mark.parametrize("weight", [1e-3, 2.5, 5000])
def test_equal_fractional_or_heavy_weights_change_nothing(weight):
    X, y = wavy(300)
    np.testing.assert_allclose(sf.knn(X, y, weights=np.full(300, weight)).predict(X), sf.knn(X, y).predict(X))


@pytest.mark.parametrize("loss", [sf.MSE(), sf.MAE(), sf.Huber(0.5), sf.Quantile(0.9), LogCosh()])
def test_k_has_the_least_leave_one_out_loss(loss):
    X, y = wavy(60)
    expected = [loss.value(y - brute(X, y, X, k, scale=True, leave_out=True)).mean() for k in range(1, 13)]
    model = sf.knn(X, y, max_k=12, loss=loss)
    np.testing.assert_allclose(model.tuning.held_out, expected)
    assert model.k == 1 + np.argmin(expected)
    assert model.tuning.training[0] == 0


@pytest.mark.parametrize("loss", ["huber", "mm"])
def test_losses_with_a_scale_use_one_for_all_k(loss):
    X, y = wavy(300)
    model = sf.knn(X, y, loss=loss)
    r = y - brute(X, y, X, 150, scale=True, leave_out=True)
    assert model.tuning.held_out[149] == pytest.approx(model.tuning.loss.value(r).mean())
    assert 2 < model.k < 30


def test_a_tuning_sample_is_stated():
    assert "a sample of 100 rows" in sf.knn(*wavy(1000), tuning_rows=100).summary()


@pytest.mark.parametrize(
    "noise", [lambda rng, n: rng.standard_normal(n), lambda rng, n: rng.standard_t(2, n)]
)
@pytest.mark.parametrize(
    "n, settings", [(30, {}), (100, {}), (100, {"k": 1}), (300, {"weighting": "distance"})]
)
def test_intervals_cover(noise, n, settings):
    covered = []
    for seed in range(150):
        X, y = wavy(n + 200, seed=seed, noise=noise)
        lower, upper = sf.knn(X[:n], y[:n], max_k=40, **settings).predict_interval(X[n:])
        covered.append((lower <= y[n:]) & (y[n:] <= upper))
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.parametrize("distinct", [1, 20_000])
def test_memory_is_bounded_when_most_rows_are_duplicates(distinct):
    X, y = wavy(100_000, 10)
    X[distinct:] = 0
    tracemalloc.start()
    found = sf.knn(X, y, k=5).predict(np.zeros((5_000, 10)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(found, y[distinct:].mean())
    assert peak < 150e6


def test_saved_and_pickled_models_predict_the_same(tmp_path):
    X, y = wavy(200)
    model = sf.knn(X, y, weights=np.linspace(0, 1, 200), weighting="distance")
    expected = model.predict_interval(X + 0.1)
    model.save(tmp_path / "model.json")
    for copy in sf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_interval(X + 0.1), expected)


def test_later_changes_to_the_arrays_do_not_reach_the_model():
    X, y = wavy(50)
    model, new, expected = sf.knn(X, y, k=1), X.copy(), y.copy()
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(model.predict(new), expected)


def test_one_row_and_no_queries():
    model = sf.knn([[1.0, 2.0]], [3.0])
    with pytest.warns(sf.PredictionWarning, match="far outside"):
        assert model.predict([[5.0, 5.0]]).tolist() == [3.0]
    assert model.predict(np.zeros((0, 2))).shape == (0,)
    with pytest.raises(sf.DataError, match="at least 19 rows"):
        model.predict_interval([[5.0, 5.0]])


@pytest.mark.parametrize(
    "settings, error, words",
    [
        ({"k": 0}, sf.UsageError, "k must be"),
        ({"k": 2.5}, sf.UsageError, "k must be"),
        ({"k": 21}, sf.DataError, "only 20 rows"),
        ({"max_k": -1}, sf.UsageError, "max_k must be"),
        ({"weighting": "gauss"}, sf.UsageError, "weighting must be"),
        ({"weights": "distance"}, sf.UsageError, "use weighting="),
    ],
)
def test_wrong_settings(settings, error, words):
    with pytest.raises(error, match=words):
        sf.knn(*wavy(20), **settings)


def test_bad_values_are_named():
    X, y = wavy(20)
    with pytest.raises(sf.DataError, match="too far away"):
        sf.knn(X, y).predict([[0, 1e200]])
    X[7, 1] = np.nan
    with pytest.raises(sf.DataError, match="row 7, column 1"):
        sf.knn(X, y)


def test_distances_are_between_raw_powers():
    X, y = wavy(100, 1)
    x, new = X[:, 0] + 3, np.linspace(1, 5, 9)
    expected = brute(np.c_[x, x**2], y, np.c_[new, new**2], 4, scale=True)
    np.testing.assert_allclose(sf.knn({"x": x}, y, 4, powers={"x": 2}).predict({"x": new}), expected)


@pytest.mark.parametrize("k", [None, 5])
def test_intervals_hold_for_new_groups(k):
    rng = np.random.default_rng(0)
    group = np.arange(300).repeat(4)
    X = rng.normal(size=(300, 3))[group] + 0.01 * rng.normal(size=(1200, 3))
    y = X[:, 0] + 2 * rng.normal(size=300)[group]
    model = sf.knn(X, y, k=k, groups=group)
    new = rng.normal(size=(2000, 3)).clip(-2, 2)
    lower, upper = model.predict_interval(new, level=0.9)
    truth = new[:, 0] + 2 * rng.normal(size=2000)
    assert 0.83 < np.mean((lower < truth) & (truth < upper)) < 0.96
    assert k or model.k > 20


def test_a_series_is_scored_on_its_future():
    day = np.arange(600.0)
    model = sf.knn(day[:, None], day, time=day)
    assert model.k == 1
    np.testing.assert_allclose(np.sort(model.errors.residuals), np.arange(1, 101).repeat(5))
