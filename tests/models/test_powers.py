"""Powers are built about a centre, and reported as raw powers."""

from fractions import Fraction
from itertools import combinations

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit.tables.field import Field
from steadfit.terms import Powers, Variable


def curve(origin=0.0, n=60):
    rng = np.random.default_rng(0)
    t = np.arange(n, dtype=float)
    return pd.DataFrame({"t": origin + t, "y": np.sin(t / 7) + 0.2 * rng.standard_normal(n)})


def exact_least_squares(x, y, powers):
    """Coefficients and fitted values, from the normal equations in rational arithmetic."""
    X = np.array([[Fraction(value) ** k for k in powers] for value in x])
    system = X.T @ np.column_stack([X, list(map(Fraction, y))])
    for j in range(len(powers)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float), (X @ system[:, -1]).astype(float)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
@pytest.mark.parametrize("origin", [1990.0, 19_700.0, 1.7e9])
def test_the_origin_does_not_matter(origin, loss, tmp_path):
    near, far = (sf.fit(curve(at), "y", powers={"t": 6}, loss=loss) for at in (0.0, origin))
    far.save(tmp_path / "far.json")
    assert far.converged and not far.aliased
    assert far.objective == pytest.approx(near.objective, rel=1e-6)
    assert far.stderr[-1] == pytest.approx(near.stderr[-1], rel=1e-4)
    expected = near.predict_interval(curve())
    for model in (far, sf.load(tmp_path / "far.json")):
        assert_allclose(model.predict(curve(origin)), near.predict(curve()), atol=1e-6)
        assert_allclose(model.predict_interval(curve(origin)), expected, atol=1e-6)


@pytest.mark.parametrize("way", ["memory", "streamed", "Dask", "descent", "grid"])
def test_a_cubic_in_hours(way, tmp_path):
    table = curve()
    table["t"] = pd.date_range("2024-03-01", periods=60, freq="min")
    table.to_csv(file := tmp_path / "t.csv", index=False)
    data = dd.from_pandas(table, 3) if way == "Dask" else file
    options = {"streamed": {"stream": True}, "descent": {"solver": "gd"}, "grid": {"solver": "grid"}}.get(
        way, {}
    )
    expected = Polynomial.fit(np.arange(60), table.y, 3)(np.arange(60))
    assert_allclose(sf.fit(data, "y", powers="t:3", **options).predict(table), expected, atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("powers", [(1, 2, 3, 4), (2, 3, 4), (1, 3), (2,), (1, 2, 4), (3, 4)])
def test_any_set_of_powers_is_the_model_that_it_names(powers, intercept):
    table = curve(2000.0)
    fit = sf.fit(table, "y", features=[f"t^{k}" for k in powers], intercept=intercept)
    beta, fitted = exact_least_squares(table.t, table.y, (0,) * intercept + powers)
    assert_allclose(fit.beta[1 - intercept :], beta, rtol=1e-7)
    assert_allclose(fit.predict(table), fitted, atol=1e-8)
    assert intercept or fit.intercept == 0


def test_errors_are_those_of_the_raw_powers():
    table = curve(3.0)
    X, reasons = sf.fit(table, "y", powers="t:3").encoding.encode(table)
    assert_allclose(X, table[["t"]].to_numpy() ** [1, 2, 3])
    ours, raw = sf.fit(table, "y", powers="t:3"), sf.fit(X, table.y)
    assert not reasons
    assert_allclose(ours.errors().interval(), raw.errors().interval(), rtol=1e-8)
    assert_allclose(ours.errors().covariance, raw.errors().covariance, rtol=1e-8)
    assert_allclose(ours.predict(X + 1), raw.predict(X + 1), atol=1e-9)  # no longer powers of one number


def test_encoded_rows_predict_as_the_table_does():
    fit = sf.fit(table := curve(1e6), "y", powers="t:4")
    assert_allclose(fit.predict(fit.encoding.encode(table)[0]), fit.predict(table), atol=1e-12)


@pytest.mark.parametrize("start", [(1.0, 0.5, -0.01), (0.5, -0.01)])
def test_descent_starts_and_reports_in_raw_units(start):
    table, intercept = curve(5.0), len(start) == 3
    fit = sf.fit(table, "y", powers="t:2", solver=sf.GradientDescent(0.1, 5, start), intercept=intercept)
    beta = (0.0, *start)[-3:]
    assert_allclose(fit.history.parameters[[0, -1]], [beta, fit.beta], atol=1e-12)
    assert fit.history.loss[0] == pytest.approx(((table.y - Polynomial(beta)(table.t)) ** 2).mean() / 2)


def test_a_grid_is_laid_on_raw_coefficients():
    t = np.arange(1.0, 9)
    grid = sf.GridSearch([(-3, 3)] * 3, spacing=1)
    assert_allclose(sf.fit({"t": t, "y": 1 - 2 * t + t**2}, "y", powers="t:2", solver=grid).beta, [1, -2, 1])
    with pytest.raises(sf.DataError, match="raw powers of 't'"):
        sf.fit(curve(1e9), "y", powers="t:2", solver=grid)


def test_weights_place_the_centre_as_repeats_do():
    table, repeats = curve(50.0), 1 + np.arange(60) // 20
    weighted = sf.knn(table, "y", 5, powers="t:2", weights=repeats)
    repeated = sf.knn(table.loc[table.index.repeat(repeats)], "y", 5, powers="t:2")
    assert_allclose(weighted.predict(table + 0.3), repeated.predict(table + 0.3))


def test_an_aliased_power_has_the_coefficient_0():
    table = curve(3.0).assign(square=lambda table: table.t**2)
    fit = sf.fit(table, "y", features="square,t", powers="t:3")
    assert fit.aliased == ("t^2",) and fit.coef[2] == 0
    assert_allclose(fit.predict(table), sf.fit(table, "y", features="t", powers="t:3").predict(table))


def test_a_wild_row_does_not_move_the_centre():
    table = curve(1e6)
    expected = sf.fit(table[1:], "y", powers="t:3", loss="mm").predict(table[1:])
    table.loc[0, "t"] = 1e7
    assert_allclose(sf.fit(table, "y", powers="t:3", loss="mm").predict(table[1:]), expected, atol=0.1)


@pytest.mark.parametrize("has_intercept", [True, False])
def test_columns_expand_to_raw_powers_and_give_their_number_back(has_intercept):
    x = np.linspace(-3, 4, 15)
    for powers in (powers for size in (1, 2, 3) for powers in combinations(range(1, 6), size)):
        term = Powers((Variable((Field("x"),)),), powers, 1.25, has_intercept)
        design = term.build(x)
        assert_allclose(x[:, None] ** [0, *powers] @ term.expansion(), design.dense(), atol=1e-10)
        assert_allclose(
            term.build(term.values(design, slice(0, term.width))).dense(), design.dense(), atol=1e-10
        )
