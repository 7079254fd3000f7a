import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import steadfit as sf
from steadfit.sklearn import KNNRegressor, LinearRegressor

LOSSES = ["mse", "mae", "huber", "mm", sf.Quantile(0.4)]


def table(n=300):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    return X, 1 + X @ [2, -1, 0.5] + 0.3 * rng.standard_t(3, n)


@pytest.mark.parametrize(
    "estimator",
    [
        *(LinearRegressor(loss) for loss in LOSSES),
        LinearRegressor(solver=sf.GradientDescent()),
        KNNRegressor(),
        KNNRegressor(k=3),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_least_squares_equals_scikit_learn(intercept):
    X, y = table()
    w = np.random.default_rng(1).integers(0, 4, len(y))
    ours = LinearRegressor(fit_intercept=intercept).fit(X, y, sample_weight=w)
    theirs = LinearRegression(fit_intercept=intercept).fit(X, y, sample_weight=w)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-10)


def test_neighbours_equal_scikit_learn():
    X, y = table()
    theirs = make_pipeline(StandardScaler(), KNeighborsRegressor(7)).fit(X, y)
    np.testing.assert_allclose(KNNRegressor(7).fit(X, y).predict(X + 0.1), theirs.predict(X + 0.1))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_pickle_holds_the_answer_and_no_rows(loss):
    X, y = table(3000)
    stored = pickle.dumps(LinearRegressor(loss).fit(X, y))
    assert len(stored) < 1000
    np.testing.assert_allclose(
        pickle.loads(stored).predict(X), sf.fit(X, y, loss=loss).predict(X), atol=1e-12
    )


def test_grid_search_in_two_processes_prefers_the_robust_loss():
    X, y = table()
    y[::10] += 50
    search = GridSearchCV(
        make_pipeline(StandardScaler(), LinearRegressor()),
        {"linearregressor__loss": ["mse", sf.Huber(delta=0.5)]},
        scoring="neg_median_absolute_error",
        n_jobs=2,
        error_score="raise",
    )
    assert search.fit(X, y).best_params_ == {"linearregressor__loss": sf.Huber(delta=0.5)}


def test_sparse_dummies_from_a_pipeline():
    frame = pd.DataFrame({"shop": list("abcdefgh") * 5})
    y = np.tile(np.arange(8.0), 5)
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), LinearRegressor("mae"))
    np.testing.assert_allclose(pipeline.fit(frame, y).predict(frame), y, atol=1e-9)


def test_a_huge_sparse_matrix_is_refused():
    with pytest.raises(sf.DataError, match="limit"):
        LinearRegressor().fit(sparse.eye_array(100_000, format="csr"), np.ones(100_000))


def test_a_fit_that_did_not_converge_warns():
    with pytest.warns(ConvergenceWarning, match="still descending"):
        model = LinearRegressor(solver=sf.GradientDescent(step=0.01, iterations=2)).fit(*table())
    assert not model.converged_


@pytest.mark.parametrize("estimator", [LinearRegressor(), KNNRegressor(3)], ids=repr)
def test_later_changes_to_the_arrays_do_not_reach_the_model(estimator):
    X, y = table()
    new = X[:5] + 0.1
    before = estimator.fit(X, y).predict(new)
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(estimator.predict(new), before)


def test_a_search_reaches_the_settings_of_losses_and_solvers():
    X, y = table()
    grid = {"loss": ["huber", sf.Huber()], "loss__delta": [0.1, 5.0]}
    scores = GridSearchCV(LinearRegressor(), grid, cv=2).fit(X, y).cv_results_["mean_test_score"]
    direct = GridSearchCV(LinearRegressor(), {"loss": [sf.Huber(0.1), sf.Huber(5.0)]}, cv=2).fit(X, y)
    assert list(scores) == 2 * list(direct.cv_results_["mean_test_score"]) and scores[0] != scores[1]
    assert LinearRegressor(solver="gd").set_params(solver__step=0.5).solver == sf.GradientDescent(0.5)
    with pytest.raises(ValueError, match="the settings delta"):
        LinearRegressor("huber").set_params(loss__epsilon=1)


def test_neighbours_weighted_by_distance_equal_scikit_learn():
    X, y = table()
    ours = KNNRegressor(4, scale=False, weighting="distance").fit(X, y)
    theirs = KNeighborsRegressor(4, weights="distance").fit(X, y)
    np.testing.assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1))


def test_estimators_for_tables_take_text_and_blanks():
    import pandas as pd
    from sklearn.model_selection import cross_val_score

    from steadfit.sklearn import AutoRegressor, FormulaRegressor

    rng = np.random.default_rng(0)
    x, kind = rng.uniform(0, 6, 200), rng.integers(0, 2, 200)
    y = pd.Series(np.exp(np.sin(x) + kind + rng.normal(0, 0.05, 200)))
    X = pd.DataFrame({"x": np.where(np.arange(200) == 7, np.nan, x), "kind": np.array(["a", "b"])[kind]})
    formula = FormulaRegressor("log(y) ~ s(x) + kind")
    for estimator in formula, AutoRegressor():
        assert np.median(cross_val_score(estimator, X, y, cv=3, error_score="raise")) > 0.95
    expected = sf.fit(X.assign(y=y), formula.formula, blanks="fill").predict(X)
    np.testing.assert_allclose(formula.fit(X, y).predict(X), expected)


def test_the_strength_of_a_penalty_can_be_searched():
    from sklearn.linear_model import Lasso

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    ours = LinearRegressor(penalty="lasso").set_params(penalty__strength=0.05, penalty__scale=False)
    np.testing.assert_allclose(ours.fit(X, y).coef_, Lasso(0.05, tol=1e-12).fit(X, y).coef_, atol=1e-8)
