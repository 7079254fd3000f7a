"""A row with no prediction, or far outside the training range, is never silent; other rows are."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import steadfit as sf
from steadfit.sklearn import LinearRegressor

pytestmark = pytest.mark.filterwarnings("error::steadfit.PredictionWarning")

MAKERS = [sf.fit, sf.quantiles, sf.knn]


def cars(n=120):
    rng = np.random.default_rng(0)
    year, weight, origin = rng.integers(70, 83, n), rng.normal(3000, 500, n), rng.choice(["eu", "us"], n)
    mpg = 0.7 * year - weight / 150 + rng.standard_normal(n)
    return pd.DataFrame({"year": year, "weight": weight, "origin": origin, "mpg": mpg})


def warned(call, *arguments):
    """The result, and the text of its one warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments)
    assert [(warning.category, warning.filename) for warning in caught] == [(sf.PredictionWarning, __file__)]
    return np.asarray(result), str(caught[0].message)


@pytest.fixture(params=["live", "loaded"])
def kept(request, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.json")
        return sf.load(tmp_path / "model.json")

    return through_a_file if request.param == "loaded" else lambda model: model


@pytest.mark.parametrize("make", MAKERS)
def test_one_warning_names_every_kind_of_row(make, kept):
    model = kept(make(cars(), "mpg"))
    new = {"year": [80, 1980, 80, 80], "weight": [3000, 3000, None, 3000], "origin": ["eu", "eu", "eu", "jp"]}
    values, text = warned(model.predict, new)
    assert np.isnan(values).reshape(4, -1).all(axis=1).tolist() == [False, False, True, True]
    assert "Row 2: 'weight' is missing" in text and "Row 3: 'origin' has 'jp'" in text
    assert "Row 1: 'year' is far outside its range in training, 70 to 82" in text
    if make is not sf.quantiles:
        bounds, again = warned(model.predict_interval, new)
        assert again == text and (np.isnan(bounds) == np.isnan(values)).all()


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("form", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_a_model_keeps_what_was_missing(make, form, kept):
    table = cars()[["year", "weight", "mpg"]]
    table.loc[3, "weight"] = -999
    X = form(table[["year", "weight"]])
    values, text = warned(kept(make(X, table.mpg, missing=-999)).predict, X[2:5])
    assert np.isnan(values).reshape(3, -1)[:, 0].tolist() == [False, True, False] and "is missing" in text


@pytest.mark.parametrize("make", [sf.fit, sf.quantiles])
@pytest.mark.parametrize("order", [["x", "site", "machine"], ["machine", "site", "x"]])
def test_a_row_that_aliased_columns_leave_unsettled(make, order, kept):
    x, north = np.random.default_rng(0).standard_normal(40), np.arange(40) < 20
    site, machine = np.where(north, "north", "south"), np.where(north, "old", "new")
    table = {"x": x, "site": site, "machine": machine, "y": x + 5 * north}
    new = {"x": [1, 1, 1], "site": ["north", "north", "south"], "machine": ["old", "new", "new"]}
    values, text = warned(kept(make(table, "y", features=order)).predict, new)
    assert_allclose(values.reshape(3, -1)[:, 0], [6, np.nan, 1])
    assert "Row 1: the training data cannot tell" in text


def test_aliased_arrays():
    X = np.random.default_rng(0).standard_normal((30, 2)) @ [[1, 0, 1], [0, 1, 1]]
    values, _ = warned(sf.fit(X, X[:, 2]).predict, np.array([[1.0, 1, 2], [1, 1, 0]]))
    assert_allclose(values, [2, np.nan])


@pytest.mark.parametrize("make", [sf.fit, sf.quantiles])
@pytest.mark.parametrize("n", [3, 100_000])
@pytest.mark.parametrize("rows", [slice(1, 2), slice(None)])
def test_far_values_in_arrays_of_any_size(make, n, rows):
    rng = np.random.default_rng(0)
    X, new = rng.uniform(1, 2, (200, 3)), rng.uniform(1, 2, (n, 3))
    model = make(X, X.sum(axis=1) + rng.standard_normal(200) / 10)
    model.predict(new)
    new[rows, 2] *= 100
    assert f"for {len(new[rows]):,} of {n:,} rows" in warned(model.predict, new)[1]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("row", [0, 54_321, 199_999])
def test_one_far_cell_that_hardly_moves_its_prediction(row, order, kept):
    rng = np.random.default_rng(0)
    X, new = rng.standard_normal((500, 3)), np.array(rng.standard_normal((200_000, 3)), order=order)
    model = kept(sf.fit(X, X @ [1, 1, 1e-9]))
    assert_allclose(model.predict(new), new @ [1, 1, 1e-9], atol=1e-12)
    new[row, 2] = -1000
    assert f"Row {row}: 'x2' is far" in warned(model.predict, new)[1]
    new[row, 2] = np.nan
    with pytest.raises(sf.DataError, match=f"row {row}, column 2"):
        model.predict(new)


@pytest.mark.parametrize("column", [0, 70])
def test_far_values_in_sparse_columns(column, kept):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (4000, 100)) * (rng.random((4000, 100)) < 0.02)
    X[:, 0] = rng.integers(70, 83, 4000)
    model = kept(sf.fit(csr_array(X[:3000]), rng.standard_normal(3000)))
    model.predict(csr_array(X))
    X[5, column] = 1980
    assert f"Row 5: 'x{column}' is far" in warned(model.predict, csr_array(X))[1]


def test_an_estimator_answers_a_row_that_it_cannot_know_with_a_warning():
    X = np.random.default_rng(0).standard_normal((30, 2)) @ [[1, 0, 1], [0, 1, 1]]
    model = LinearRegressor().fit(X, X[:, 2])
    model.predict(X)
    values, text = warned(model.predict, np.array([[1.0, 1, 2], [1, 1, 0]]))
    assert np.isfinite(values).all() and "1 of 2 rows" in text and "Row 1:" in text


@pytest.mark.parametrize("make", [partial(sf.fit, intercept=False), sf.knn])
def test_another_value_in_a_column_that_was_constant(make, kept):
    X = np.c_[np.full(9, 0.1), np.arange(9)]
    model = kept(make(X, np.arange(9.0) ** 2))
    model.predict(X)
    assert "Row 1: 'x0' is far" in warned(model.predict, np.array([[0.1, 2], [50, 2]]))[1]


def test_far_dates_and_powers():
    days = pd.date_range("2024-01-01", periods=30)
    fit = sf.fit({"day": days, "y": np.sqrt(np.arange(30))}, "y", powers="day:2")
    fit.predict({"day": ["2024-02-20"]})
    assert "2024-01-01 to 2024-01-30" in warned(fit.predict, {"day": ["2042-01-05"]})[1]


@pytest.mark.parametrize("seed", range(10))
def test_skewed_held_out_rows_are_ordinary(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.lognormal(0, 1.5, 600), rng.standard_t(3, 600), rng.random(600) < 0.03]
    assert np.isfinite(sf.fit(X[:450], rng.standard_normal(450)).predict(X[450:])).all()


def test_ordinary_rows_cost_no_pass_over_a_stream(tmp_path):
    cars().to_csv(file := tmp_path / "cars.csv", index=False)
    fit = sf.fit(file, "mpg", stream=True)
    passes = fit.dataset.rows.passes
    fit.predict(cars())
    assert fit.dataset.rows.passes == passes


def test_an_overflow_is_no_prediction():
    values, text = warned(sf.fit([1, 2, 3], [10, 20, 31]).predict, [1e308, 2])
    assert np.isnan(values).tolist() == [True, False] and "too large" in text


@pytest.mark.parametrize("make", MAKERS)
def test_no_rows(make):
    assert len(make(cars(), "mpg").predict(cars()[:0])) == 0


def test_quantiles_take_a_solver_by_name():
    exact, descended = (sf.quantiles(cars(), "mpg", [0.3, 0.7], solver=solver) for solver in (None, "gd"))
    assert_allclose(
        [fit.objective for fit in descended.fits], [fit.objective for fit in exact.fits], rtol=1e-4
    )
