"""Descent, SGD, grids and users' own losses on coded rows, against the same columns written out."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import steadfit as sf
from steadfit import textbook
from steadfit.rows.design import Levels
from tests.own_losses import Expectile, LogCoshWithSlope, LopsidedWithSlope


def table(n, n_levels):
    rng = np.random.default_rng(n_levels)
    level = np.append(np.arange(n_levels), rng.integers(0, n_levels, n - n_levels))
    x = 50 + rng.standard_normal(n) + np.cos(level)
    y = 1000 + 3 * x + np.sin(level) + rng.standard_t(4, n)
    return {"x": x, "level": [f"level {code:05}" for code in level], "y": y}, level


DATA, LEVEL = table(1500, 130)
X, Y = np.column_stack([DATA["x"], LEVEL[:, None] == np.arange(1, 130)]), DATA["y"]


@pytest.fixture(autouse=True)
def levels_are_never_written_out(monkeypatch):
    monkeypatch.setattr(Levels, "dense", None)


@pytest.mark.parametrize("solver", [None, "gd", "sgd"])
@pytest.mark.parametrize("loss", ["mse", sf.Huber(1.0), LogCoshWithSlope(), Expectile(), LopsidedWithSlope()])
def test_the_minimum_is_that_of_the_written_columns(loss, solver):
    fit = sf.fit(DATA, "y", loss=loss, solver=solver)
    assert fit.converged and fit.problem.grouped
    best = sf.fit(X, Y, loss=sf.Quantile(0.75) if isinstance(loss, LopsidedWithSlope) else loss)
    assert fit.loss.value(Y - fit.intercept - X @ fit.coef).mean() == pytest.approx(fit.objective)
    assert fit.objective == pytest.approx(fit.loss.value(Y - best.predict(X)).mean())


@pytest.mark.parametrize("loss", ["mse", sf.Huber(1.0)])
@pytest.mark.parametrize(
    "solver",
    [
        sf.GradientDescent(0.3, 10, momentum=0.5),
        sf.GradientDescent(1e-4, 10, scale=False),
        sf.SGD(0.01, epochs=1),
    ],
)
def test_given_steps_take_the_same_path(loss, solver):
    coded, written = sf.fit(DATA, "y", loss=loss, solver=solver), sf.fit(X, Y, loss=loss, solver=solver)
    np.testing.assert_allclose(coded.history.parameters, written.history.parameters, rtol=1e-7, atol=1e-7)
    assert coded.details["largest_stable_step"] == pytest.approx(written.details["largest_stable_step"], 1e-4)


def test_the_textbook_loop_takes_sparse_columns():
    coded, written = (textbook.gradient_descent(A, Y, np.zeros(130), 1e-7, 5) for A in (csr_array(X), X))
    np.testing.assert_allclose(coded[1], written[1])


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_grid_over_two_coefficients(loss):
    ranges = [(b - (j < 2), b + 2 * (j < 2)) for j, b in enumerate(sf.fit(X, Y, loss=loss).beta)]
    solver = sf.GridSearch(ranges, points=8, zoom=2)
    coded, written = sf.fit(DATA, "y", loss=loss, solver=solver), sf.fit(X, Y, loss=loss, solver=solver)
    np.testing.assert_allclose(coded.details["grid"].cost, written.details["grid"].cost, rtol=1e-7)
    assert coded.objective == pytest.approx(written.objective, rel=1e-3)


def test_twenty_thousand_levels_are_fitted_or_refused_by_name():
    data, _ = table(45_000, 20_000)
    fit = sf.fit(data, "y", solver="gd")
    assert fit.converged
    np.testing.assert_allclose(fit.beta, sf.fit(data, "y").beta, atol=1e-6)
    for solver, message in [("gd", "up to 1,200 coefficients"), ("grid", "20,001 coefficients")]:
        with pytest.raises(sf.DataError, match=message):
            sf.fit(data, "y", loss="mae", solver=solver)
