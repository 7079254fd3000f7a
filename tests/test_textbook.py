"""The textbook workflow, with the answers that courses give."""

import numpy as np
import pytest

import steadfit as sf
from steadfit import textbook
from steadfit.solvers.iterative.surface import cost_surface
from tests.oracles import table, with_ones
from tests.own_losses import LogCosh
from tests.reference import shared

OPTIMUM = (73.293922, 13.479712)


@pytest.fixture(scope="module")
def people():
    path = shared("real/height_weight_genders.csv")
    inches, pounds = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2)).T
    return inches * 0.025, pounds * 0.454


@pytest.fixture(scope="module")
def standard(people):
    return textbook.standardise(people[0])[0], people[1]


@pytest.fixture(scope="module")
def in_pounds(people):
    height, weight = people
    return np.append(height[::50], [1.1, 1.2]), np.append(weight[::50], [51.5 / 0.454, 55.3 / 0.454])


def test_three_people():
    tX, y = [[1, 1.7]] * 3, [80, 79, 60]
    assert textbook.compute_cost(y, tX, [0, 0]) == pytest.approx(2706.8333, abs=1e-4)
    assert textbook.compute_cost(y, tX, [1, 2]) == pytest.approx(2395.3133, abs=1e-4)


def test_optimum_and_gradients(standard):
    x, y = standard
    fit = sf.fit(x, y)
    assert [*fit.beta, fit.objective] == pytest.approx([*OPTIMUM, 15.385888], abs=1e-6)
    for beta, gradient in [((0, 0), (-73.293922, -13.479712)), ((50, 10), (-23.293922, -3.479712))]:
        assert textbook.compute_gradient(y, with_ones(x), beta) == pytest.approx(gradient, abs=1e-6)


@pytest.mark.parametrize(("spacing", "best", "cost"), [(50, (50, 0), 377.5406), (10, (70, 10), 26.8650)])
def test_grids(standard, spacing, best, cost):
    x, y = standard
    fit = sf.fit(x, y, solver=sf.GridSearch([(-100, 200), (-150, 150)], spacing))
    assert tuple(fit.beta) == best
    assert fit.objective == pytest.approx(cost, abs=1e-4)
    costs, beta = textbook.grid_search(y, with_ones(x), range(-100, 201, spacing), range(-150, 151, spacing))
    assert tuple(beta) == best
    np.testing.assert_allclose(costs, fit.details["grid"].cost)


@pytest.mark.parametrize(
    ("step", "status", "cost"),
    [
        (0.001, "still descending", 2527.8587),
        (0.01, "still descending", 1031.8031),
        (0.5, "converged", 15.3859),
        (1, "converged", 15.3859),
        (2, "oscillating", 2792.2367),
        (2.5, "diverged", 15.385888 + (2792.236713 - 15.385888) * 1.5**100),
    ],
)
def test_fifty_steps(standard, step, status, cost):
    fit = sf.fit(*standard, solver=sf.GradientDescent(step=step, iterations=50, start=(0, 0)))
    assert (fit.status, len(fit.history)) == (status, 51)
    assert fit.objective == pytest.approx(cost, abs=1e-4, rel=1e-7)
    assert fit.details["largest_stable_step"] == pytest.approx(2)
    assert (fit.details["converged_at"] == 1) == (step == 1)


@pytest.mark.parametrize(("start", "count"), [((0, 0), 107), ((100, 10), 97), ((-1000, 1000), 135)])
def test_starting_points(standard, start, count):
    fit = sf.fit(*standard, solver=sf.GradientDescent(step=0.1, iterations=200, start=start))
    assert (np.linalg.norm(fit.history.parameters - OPTIMUM, axis=1) < 0.001).argmax() == count


def test_two_weights_in_pounds(in_pounds):
    x, y = in_pounds
    assert sf.fit(x[:200], y[:200]).beta == pytest.approx((-156.4292, 138.2055), abs=1e-4)
    assert sf.fit(x, y).beta == pytest.approx((-83.6433, 95.0331), abs=1e-4)
    for solver in (None, sf.GridSearch()):
        mae = sf.fit(x, y, loss="mae", solver=solver)
        assert mae.beta == pytest.approx((-155.5897, 137.5200), abs=1e-4 if solver is None else 1e-3)
        assert mae.objective == pytest.approx(5.310566, abs=1e-6)
    for solver in (None, sf.GradientDescent()):
        huber = sf.fit(x, y, loss="huber", solver=solver)
        assert huber.beta == pytest.approx((-149.2829, 133.9472), abs=1e-4)
        assert huber.loss.delta / 1.345 == pytest.approx(5.4425, abs=1e-4)


def test_mae_contours_have_corners(in_pounds):
    """Along the intercept the cost is straight between the points, and flat at the bottom."""
    fit = sf.fit(*in_pounds, loss="mae")
    intercepts = fit.intercept + np.linspace(-0.01, 0.01, 201)
    cost = cost_surface(fit.problem, fit.loss, fit.beta, (0, 1), intercepts, fit.coef)[:, 0]
    assert 1 <= (np.abs(np.diff(cost, 2)) > 1e-10).sum() <= 4


def test_the_two_rows_head_the_suspects(in_pounds):
    suspects = sf.outliers(*in_pounds).suspects
    assert {suspect.id for suspect in suspects[:2]} == {200, 201}


def plain_descent(X, Y, w, alpha, count):
    losses = []
    with np.errstate(all="ignore"):
        for _ in range(count):
            e = Y - X @ w
            losses.append(e @ e / 2)
            w = w + alpha * X.T @ e
        return [*losses, (Y - X @ w) @ (Y - X @ w) / 2], w


@pytest.mark.parametrize("columns", ["gaussian", "correlated", "dummies", "collinear", "units", "time"])
@pytest.mark.parametrize("n", [3, 80])
@pytest.mark.parametrize("share", [0.01, 0.9, 1.3])
def test_gradient_descent_is_the_plain_loop(columns, n, share):
    X, Y = table(n, 4, columns, seed=2)
    X, w0 = with_ones(X), np.arange(5.0)
    alpha = share * 2 / np.linalg.norm(X, 2) ** 2
    before = X.copy(), Y.copy(), w0.copy()
    losses, w = textbook.gradient_descent(X, Y, w0, alpha, 40)
    expected, expected_w = plain_descent(X, Y, w0, alpha, 40)
    assert type(losses) is list
    np.testing.assert_allclose(losses, expected, rtol=1e-7)
    np.testing.assert_allclose(w, expected_w, rtol=1e-8, atol=1e-10 * np.abs(expected_w).max())
    assert all(map(np.array_equal, before, (X, Y, w0)))


def test_gradient_descent_overflows_like_the_plain_loop():
    X, Y = table(50, 2)
    losses, w = textbook.gradient_descent(X, Y, [0, 0], 1.0, 500)
    expected = np.array(plain_descent(X, Y, np.zeros(2), 1.0, 500)[0])
    finite = np.isfinite(expected)
    np.testing.assert_allclose(np.array(losses)[finite], expected[finite], rtol=1e-9)
    assert len(losses) == 501 and not np.isfinite([losses[-1], *w]).any()


def test_losses_near_a_perfect_fit_keep_their_digits():
    X, noise = with_ones(table(500, 2)[0]), np.random.default_rng(1).normal(0, 1e-7, 500)
    Y = X @ [30, 2, -1] + noise
    losses = textbook.gradient_descent(X, Y, np.zeros(3), 1e-3, 100)[0]
    np.testing.assert_allclose(losses, plain_descent(X, Y, np.zeros(3), 1e-3, 100)[0], rtol=1e-6)


def test_costs_and_gradients():
    (X, y), w = table(30, 3), np.array([1.0, -2, 0.5])
    e = y - X @ w
    loss, gradient = textbook.loss_gradient(X, y[:, None], w[:, None])
    assert loss == textbook.loss_function(X, y, w) == pytest.approx(e @ e / 2)
    np.testing.assert_allclose(gradient, (-X.T @ e)[:, None])
    assert textbook.compute_cost(y, X, w, "mae") == pytest.approx(np.abs(e).mean())
    np.testing.assert_allclose(textbook.compute_gradient(y, X, w, "mae"), -X.T @ np.sign(e) / 30)
    np.testing.assert_allclose(textbook.compute_gradient(y, X, w, LogCosh()), -X.T @ np.tanh(e) / 30, 1e-7)


@pytest.mark.parametrize("k", [1, 4, 60])
def test_knn_loss(k):
    X, Y = table(60, 3, "units")
    nearest = np.linalg.norm(X[:, None] - X, axis=2).argsort(axis=1)[:, :k]
    assert textbook.knn_loss(X, Y, k) == pytest.approx(((Y - Y[nearest].mean(axis=1)) ** 2).sum() / 2)


def test_standardise():
    X = np.column_stack([table(40, 2, "time")[0], np.full(40, 0.1)])
    Z, mean, std = textbook.standardise(X)
    np.testing.assert_allclose(Z.std(axis=0), [1, 1, 0])
    np.testing.assert_allclose(Z.mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(Z * std + mean, X)


def test_mistakes_are_named():
    with pytest.raises(sf.DataError, match="No column of ones"):
        textbook.compute_cost([1, 2], [1, 2], [0, 0])
    with pytest.raises(sf.DataError, match="row 1"):
        textbook.loss_function([[1], [np.nan]], [1, 2], [0])
    with pytest.raises(sf.UsageError, match="num_iterations"):
        textbook.gradient_descent([[1]], [1], [0], 0.1, -1)
