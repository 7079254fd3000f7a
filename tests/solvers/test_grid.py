import numpy as np
import pytest

import steadfit as sf
from steadfit.solvers.iterative.surface import cost_surface
from tests.oracles import quantile_objective, table, with_ones
from tests.own_losses import LogCosh, Lopsided

LOSSES = [sf.MSE(), sf.MAE(), sf.Quantile(0.2), sf.Huber(0.7), sf.Huber(1e-7), LogCosh(), Lopsided()]


def plain_costs(A, y, w, loss, axes):
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return np.average(loss.value(y - points @ A.T), axis=-1, weights=w)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.name)
@pytest.mark.parametrize(
    ("columns", "noise"), [("gaussian", "heavy"), ("discrete", "rounded"), ("skewed", "wild")]
)
@pytest.mark.parametrize(
    ("p", "intercept", "weighted"), [(1, True, False), (2, True, True), (2, False, False)]
)
def test_the_surface_is_the_plain_loop(p, intercept, weighted, columns, noise, loss):
    X, y = table(90, p, columns, noise)
    w = np.arange(90) % 4 if weighted else None
    fit = sf.fit(X, y, loss=loss, weights=w, intercept=intercept, solver=sf.GridSearch((-3, 3.2), 0.5))
    grid = fit.details["grid"]
    assert grid.axes[0].tolist() == np.arange(-3, 3.1, 0.5).tolist()
    expected = plain_costs(with_ones(X, intercept), y, w, loss, grid.axes)
    np.testing.assert_allclose(grid.cost, expected, rtol=1e-10)
    assert fit.objective == pytest.approx(expected.min(), rel=1e-10) and not fit.converged


@pytest.mark.parametrize("loss", LOSSES[:4], ids=lambda loss: loss.name)
@pytest.mark.parametrize("which", [(0, 2), (3, 1)])
def test_a_slice_through_many_coefficients(which, loss):
    X, y = table(80_000, 3, "correlated")
    fit = sf.fit(X + 500, y)
    first, second = fit.beta[which[0]] + np.linspace(1, -1, 6), fit.beta[which[1]] + np.array([0, 1e-3])
    cost = cost_surface(fit.problem, loss, fit.beta, which, first, second)
    beta = fit.beta.copy()
    beta[list(which)] = first[4], second[1]
    assert cost[4, 1] == pytest.approx(loss.value(y - with_ones(X + 500) @ beta).mean(), rel=1e-9)


@pytest.mark.parametrize("zoom", [None, 3, True])
def test_the_edge_is_reported(zoom):
    x = np.linspace(-1, 1, 30)
    fit = sf.fit(x, 1 + 8 * x, solver=sf.GridSearch([(-5, 5), (0, 4)], 1, zoom=zoom))
    assert fit.status == "on the edge of the grid" and "coefficient 1" in fit.message
    assert fit.beta == pytest.approx([1, 4])


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", LogCosh()])
def test_zooming_follows_a_thin_slanting_valley(loss):
    X, y = table(200, 1)
    X = 1.7 + 0.1 * X
    fit = sf.fit(X, y, loss=loss, solver=sf.GridSearch((-200, 200), 25, zoom=True))
    assert fit.converged and fit.objective == pytest.approx(sf.fit(X, y, loss=loss).objective, rel=1e-8)


@pytest.mark.parametrize("p", [3, 8, 20])
@pytest.mark.parametrize("noise", ["heavy", "rounded"])
def test_no_settings_converge_with_corners_and_many_columns(p, noise):
    X, y = table(60, p, noise=noise)
    fit = sf.fit(X, y, loss=sf.Quantile(0.9), solver=sf.GridSearch())
    assert fit.converged and fit.objective == pytest.approx(quantile_objective(X, y, 0.9), rel=2e-6)


def test_a_range_of_one_value_holds_a_coefficient_still():
    X, y = table(100, 2)
    fit = sf.fit(X, y, solver=sf.GridSearch([(-9, 9), (2, 2), (-9, 9)], 1, zoom=25))
    np.testing.assert_allclose(fit.beta[[0, 2]], sf.fit(X[:, 1], y - 2 * X[:, 0]).beta, atol=1e-6)
    assert fit.coef[0] == 2 and fit.status == "best on the grid"


def test_a_loss_that_is_not_convex():
    class Cauchy(sf.Loss):
        convex = False

        def value(self, r):
            return np.log1p(r * r)

    x = np.linspace(-1, 1, 50)
    y = 1 + 2 * x + 40 * (x > 0.6)
    fit = sf.fit(x, y, loss=Cauchy(), solver=sf.GridSearch((-50, 50), 2, zoom=10))
    assert fit.beta == pytest.approx([1, 2], abs=0.05) and not fit.converged


@pytest.mark.parametrize(
    "solver", [sf.GridSearch((-100, 100), 0.1), sf.GridSearch((0, 1e300), 1e-300), sf.GridSearch((0, 1))]
)
def test_an_impossible_grid_is_refused(solver):
    with pytest.raises(sf.UsageError, match="too large"):
        sf.fit(*table(100, 25), solver=solver)


@pytest.mark.parametrize(
    "settings",
    [
        {"ranges": (3, 1)},
        {"ranges": [(0, 1)] * 3},
        {"spacing": 1},
        {"spacing": 0, "ranges": (0, 1)},
        {"zoom": -1},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(sf.UsageError, match=next(iter(settings))):
        sf.fit(*table(20, 1), solver=sf.GridSearch(**settings))
