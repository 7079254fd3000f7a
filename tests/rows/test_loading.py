"""Levels and sparse columns stay compact on the way in, and give the answers of X written out."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import steadfit as sf
from steadfit.data.dataset import as_dataset
from steadfit.sklearn import KNNRegressor, LinearRegressor


def shops(n, n_levels):
    rng = np.random.default_rng(0)
    shop, x = rng.permutation(n) % n_levels, rng.standard_normal(n)
    names = [f"s{k:05}" for k in range(n_levels)]
    y = 2 * x + np.sin(shop) + rng.standard_normal(n)
    return pd.DataFrame({"shop": pd.Categorical.from_codes(shop, names), "x": x, "y": y})


@pytest.mark.parametrize("way", ["memory", "streamed", "Dask"])
@pytest.mark.parametrize("intercept", [True, False])
def test_levels_stay_codes(way, intercept, tmp_path):
    table = shops(3000, 100)
    table.to_csv(file := tmp_path / "shops.csv", index=False)
    data, options = (dd.from_pandas(table, 3), {}) if way == "Dask" else (file, {"stream": way == "streamed"})
    fit = sf.fit(data, "y", powers="x:2", intercept=intercept, **options)
    X = np.c_[pd.get_dummies(table.shop, drop_first=intercept), table.x, table.x**2]
    expected = sf.fit(X, table.y, intercept=intercept)
    assert fit.dataset.rows.sample(10).design.n_stored == 3
    assert_allclose(fit.encoding.encode(table)[0], X)
    assert_allclose([fit.coef, fit.stderr], [expected.coef, expected.stderr], atol=1e-9)
    assert_allclose(fit.predict_interval(table), expected.predict_interval(X), atol=1e-9)


def test_thousands_of_levels_are_never_written_out(tmp_path):
    table = shops(12_000, 3_000)
    tracemalloc.start()
    try:
        sf.fit(table, "y").save(tmp_path / "model.json")
        model = sf.load(tmp_path / "model.json")
        values, (lower, upper) = model.predict(table), model.predict_interval(table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    rest = table.y - model.coef[-1] * table.x
    assert_allclose(values, rest.groupby(table.shop).transform("mean") + model.coef[-1] * table.x, atol=1e-9)
    assert (lower < values).all() and (values < upper).all()
    assert peak < 50e6  # X would take 288 MB


def test_a_table_that_was_parsed_no_longer_depends_on_its_arrays():
    table = {"x": np.arange(9.0), "g": list("abcabcabc"), "y": np.arange(9.0) ** 2}
    fit, expected = sf.fit(table, "y"), sf.fit(table, "y").stderr
    table["x"][:] = table["y"][:] = 0
    assert_allclose(fit.stderr, expected)


def sparse_problem():
    X = sparse.random_array((3000, 100), density=0.05, rng=0, format="csr")
    return X, X @ np.arange(100.0) + np.random.default_rng(0).standard_normal(3000)


@pytest.mark.parametrize(
    "form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix, sparse.dok_array]
)
def test_a_sparse_matrix_is_taken_as_it_is(form):
    X, y = sparse_problem()
    fit, expected = sf.fit(form(X), y), sf.fit(X.toarray(), y)
    assert fit.dataset.rows.sample(10).design.n_stored < 10
    assert_allclose(fit.beta, expected.beta, atol=1e-9)
    assert_allclose(fit.predict_interval(form(X)), expected.predict_interval(X.toarray()), atol=1e-8)


@pytest.mark.parametrize("estimator", [LinearRegressor(), KNNRegressor(3)])
def test_the_estimators_take_a_sparse_matrix(estimator):
    X, y = sparse_problem()
    expected = estimator.fit(X.toarray(), y).predict(X[:20].toarray())
    assert_allclose(estimator.fit(X, y).predict(X[:20]), expected)


def test_a_sparse_matrix_takes_names_and_options():
    X, y = sparse_problem()
    names = [f"word{j}" for j in range(100)]
    assert sf.fit(X, y, features=names).names == names
    assert_allclose(sf.fit(X, y, features="x3,x7").beta, sf.fit(X[:, [3, 7]], y).beta)


@pytest.mark.parametrize("target", ["x", "y"])
def test_integers_that_numpy_has_no_type_for(target):
    frame = pl.DataFrame({"x": [1, 2, 4], "y": [1, 2, 4]}, schema={"x": pl.Int128, "y": pl.Int64})
    assert_allclose(sf.fit(frame, target).predict(frame), [1, 2, 4])


def test_a_sparse_target():
    X, y = sparse_problem()
    assert_allclose(sf.fit(X, sparse.csr_array(y[:, None])).beta, sf.fit(X, y).beta)
    with pytest.raises(sf.DataError, match=r"y cannot be a sparse matrix .*3000, 100"):
        sf.fit(y, X)


def test_nan_in_a_sparse_matrix_is_named():
    X, y = sparse_problem()
    spoilt = X.tolil()
    spoilt[1234, 56] = np.nan
    for call in (lambda: sf.fit(spoilt, y), lambda: sf.fit(X, y).predict(spoilt)):
        with pytest.raises(sf.DataError, match=r"NaN .* row 1234, column 56"):
            call()


@pytest.mark.parametrize(
    ("function", "keyword", "advice"),
    [
        (sf.fit, "los", " Did you mean loss?"),
        (sf.fit, "tau", " Write loss=sf.Quantile(tau)."),
        (sf.fit, "n_neighbors", ""),
        (sf.knn, "n_neighbors", " Write k=."),
        (sf.quantiles, "tau", " Did you mean taus?"),
        (sf.compare, "sep", " Write separator=."),
    ],
)
def test_an_unknown_keyword_is_an_error_of_the_function_called(function, keyword, advice):
    table = shops(20, 2)
    for data in ((table, "y"), (table.x.to_numpy(), table.y), (as_dataset(table, "y"),)):
        with pytest.raises(sf.UsageError) as error:
            function(*data, **{keyword: None})
        assert str(error.value) == f"{function.__name__}() has no option {keyword}.{advice}"
