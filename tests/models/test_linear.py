import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r)


def table(n=200):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 2))
    return X, 1 + X @ [2, -1] + rng.standard_normal(n)


def through_json(fit):
    return sf.Fit.from_plain(json.loads(json.dumps(fit.to_plain(), allow_nan=False)))


def through_pickle(fit):
    return pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize("trip", [through_json, through_pickle])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm", sf.Quantile(0.2), LogCosh()], ids=type)
def test_a_model_survives_without_its_training_data(loss, trip):
    X, y = table()
    X = np.c_[X, 2 * X[:, 0]]
    fit = sf.fit(X, y, loss=loss)
    back = trip(fit)
    assert back.dataset is None
    assert_array_equal(back.predict(X), fit.predict(X))
    assert_array_equal(back.predict_interval(X, 0.8), fit.predict_interval(X, 0.8))
    assert back.summary("classical") == fit.summary("classical")
    assert trip(back).to_plain() == fit.to_plain()
    with pytest.raises(sf.DataError, match="training data"):
        back.influence()


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
def test_a_pickle_does_not_grow_with_the_rows(loss):
    assert len(pickle.dumps(sf.fit(*table(30_000), loss=loss))) < 12_000


@pytest.mark.parametrize("trip", [through_json, through_pickle])
def test_a_model_whose_data_has_changed_is_kept_without_intervals(trip):
    X, y = table()
    fit = sf.fit(X, y)
    y += 1
    back = trip(fit)
    assert_array_equal(back.predict(X), fit.predict(X))
    with pytest.raises(sf.DataError, match="changed since the fit"):
        back.predict_interval(X)


@pytest.mark.parametrize(
    "damage",
    [
        {"coef": [1.0]},
        {"coef": [1.0, "2"]},
        {"intercept": None},
        {"intercept": float("inf")},
        {"rank": 9},
        {"n_rows": 1.5},
        {"loss": {"kind": "os.system"}},
        {"errors": {}},
        {"noise": {"probabilities": [0.2, 0.8], "quantiles": [1, -1], "n": 200, "df": 197, "axes": None}},
    ],
    ids=str,
)
def test_a_damaged_state_is_refused(damage):
    saved = sf.fit(*table()).to_plain()
    (saved if damage.keys() <= saved.keys() else saved["figures"]).update(damage)
    with pytest.raises((KeyError, ValueError)):
        sf.Fit.from_plain(saved)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32, np.int16, np.ndarray.tolist])
@pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")
def test_predictions_are_the_line_whatever_the_layout(layout):
    fit = sf.fit(*table())
    new = np.random.default_rng(1).integers(-99, 99, (200_000, 2)).astype(float)
    assert_allclose(fit.predict(layout(new)), fit.intercept + new @ fit.coef, rtol=0, atol=1e-12)


@pytest.mark.parametrize("column", [0, 2])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_predict_names_a_value_that_is_not_finite(bad, column):
    X, y = table()
    X = np.c_[X, np.zeros(200)]
    fit = sf.fit(X.copy(), y)
    X[17, column] = bad
    with pytest.raises(sf.DataError, match=f"row 17, column {column}"):
        fit.predict(X)
