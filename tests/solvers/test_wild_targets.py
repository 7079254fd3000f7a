"""A loss that is linear in its tails cannot tell a target of 1e20 from one of 1e4."""

import numpy as np
import pytest
from scipy.optimize import brentq, linprog, minimize

import steadfit as sf
from steadfit.rows.design import Dense, Levels
from tests.coded import fit_coded, written_out
from tests.oracles import quantile_objective, with_ones
from tests.own_losses import Expectile, LogCosh, LogCoshWithSlope, Lopsided, LopsidedWithSlope
from tests.penalised import deviations, imbalance

SOLVERS = [None, "gd", "sgd", "grid"]
CORNERED = [(sf.MAE(), 0.5), (sf.Quantile(0.2), 0.2), (Lopsided(), 0.75), (LopsidedWithSlope(), 0.75)]
SMOOTH = [sf.Huber(1.0), LogCosh(), LogCoshWithSlope()]
# The wild targets, whether there is an intercept, and whether there are weights.
CASES = [
    ([1e15], True, False),
    ([-1e20], True, True),
    ([1e20, -1e17, 1e12], False, False),
    ([1e100] * 40, False, True),
]


def line(wild, weighted=False):
    rng = np.random.default_rng(len(wild))
    x = rng.standard_normal(400)
    y = 2 + 3 * x + rng.standard_normal(400)
    y[: len(wild)] = wild
    return x, y, rng.uniform(0.2, 3, 400) if weighted else np.ones(400)


def quantile_fit(A, y, tau, w):
    """The multipliers of the dual program, with wild targets pulled in."""
    bounds = np.column_stack([(tau - 1) * w, tau * w])
    return -linprog(-y.clip(-1e4, 1e4), A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=bounds).eqlin.marginals


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("wild, intercept, weighted", CASES)
def test_losses_with_corners(wild, intercept, weighted, solver):
    x, y, w = line(wild, weighted)
    for loss, tau in CORNERED:
        fit = sf.fit(x, y, loss=loss, solver=solver, intercept=intercept, weights=w if weighted else None)
        assert fit.converged, loss
        best = quantile_fit(with_ones(x[:, None], intercept), y, tau, w)
        np.testing.assert_allclose(fit.beta[1 - intercept :], best, atol=1e-3)
        assert fit.objective == pytest.approx(np.average(loss.value(y - fit.predict(x)), weights=w))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("wild, intercept, weighted", CASES)
def test_smooth_losses(wild, intercept, weighted, solver):
    x, y, w = line(wild, weighted)
    A, tame = with_ones(x[:, None], intercept), y.clip(-100, 100)
    for loss in SMOOTH:
        fit = sf.fit(x, y, loss=loss, solver=solver, intercept=intercept, weights=w if weighted else None)
        assert fit.converged, loss
        best = minimize(lambda beta, rho: w @ rho(tame - A @ beta), np.zeros(A.shape[1]), (loss.value,)).x
        np.testing.assert_allclose(fit.beta[1 - intercept :], best, atol=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_most_targets_wild_above_a_low_quantile(solver):
    x, y, w = line([1e17] * 230)
    fit = sf.fit(x, y, loss=sf.Quantile(0.2), solver=solver)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, quantile_fit(with_ones(x), y, 0.2, w), atol=1e-4)


def test_a_given_grid_finds_its_best_cell_and_keeps_the_true_costs():
    x, y, _ = line([1e20])
    solver = sf.GridSearch([(-5, 5), (-5, 5)], spacing=0.25)
    for loss in ("mae", sf.Huber(1.0), Lopsided()):
        wild, tame = (sf.fit(x, target, loss=loss, solver=solver) for target in (y, y.clip(max=100)))
        np.testing.assert_array_equal(wild.beta, tame.beta)
        np.testing.assert_allclose(wild.details["grid"].cost, wild.loss.value(y).mean())


@pytest.mark.parametrize("loss", ["mae", sf.Huber(1.0), Lopsided(), LogCosh()])
def test_a_run_cut_short_is_not_converged(loss):
    x, y, _ = line([1e20])
    fit = sf.fit(x, y, loss=loss, solver=sf.GradientDescent(step=0.01, iterations=20))
    assert fit.status == "still descending"
    assert fit.history.loss[0] == pytest.approx(fit.loss.value(y).mean())


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_wild_row_keeps_the_pull_that_the_loss_gives_it(solver):
    class Power(sf.Loss):
        def value(self, r):
            return np.abs(r) ** 1.1

    x, y, _ = line([1e20])
    best = brentq(lambda b: x @ (np.sign(y - b * x) * np.abs(y - b * x) ** 0.1), -100, 100)
    fit = sf.fit(x, y, loss=Power(), solver=solver, intercept=False)
    assert fit.coef[0] == pytest.approx(best, abs=1e-3)

    followed = sf.fit(x, y, loss=Expectile(), solver=solver)
    scaled = sf.fit(x, y / 1e20, loss=Expectile())
    assert followed.converged
    np.testing.assert_allclose(followed.beta / 1e20, scaled.beta, rtol=1e-3)


@pytest.mark.parametrize("wild", [1e15, -1e20, 1e100])
@pytest.mark.parametrize("loss", ["mse", "mae", sf.Huber(1.0), LogCosh(), sf.Bisquare(1.0)])
def test_a_wild_target_alone_in_its_level_leaves_the_other_coefficients(loss, wild):
    x, y, _ = line([wild])
    X = np.column_stack([x, np.arange(400) == 0])
    fit = sf.fit(X, y, loss=loss)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, [*sf.fit(x[1:], y[1:], loss=loss).beta, wild], rtol=1e-7)


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
def test_a_wild_target_alone_in_its_level_leaves_the_errors_and_intervals(loss, coded):
    x, y, _ = line([1e20])
    parts = [Dense(x[:, None]), Levels(np.append(3, np.arange(399) % 3), 4)]
    X = written_out(parts)
    wild, tame = (
        fit_coded(parts, target, loss=loss) if coded else sf.fit(X, target, loss=loss)
        for target in (y, y.clip(max=50))
    )
    np.testing.assert_allclose(wild.stderr, tame.stderr, rtol=1e-2)
    np.testing.assert_allclose(wild.predict_interval(X[1:]), tame.predict_interval(X[1:]), atol=1e-3)
    assert wild.goodness.rmse == pytest.approx(tame.goodness.rmse, rel=1e-5)


def test_a_chosen_solver_owns_up_to_digits_that_it_lost():
    x, y, _ = line([1e20])
    fit = sf.fit(np.column_stack([x, np.arange(400) == 0]), y, loss="mae", solver="gd")
    assert fit.status == "stalled" and "rounding hides the others" in fit.message


@pytest.mark.parametrize("wild", [1e20, -1e100])
@pytest.mark.parametrize("loss", ["mse", "mae", sf.Huber(1.0)])
def test_a_wild_baseline_keeps_the_slope_and_is_named(loss, wild):
    x, y, _ = line([wild])
    fit = sf.fit(np.column_stack([x, np.arange(400) > 0]), y, loss=loss)
    assert fit.coef[0] == pytest.approx(sf.fit(x[1:], y[1:], loss=loss).coef[0], rel=1e-7)
    assert fit.status == "stalled" and "baseline" in fit.message
    assert sf.fit(1.0 * (np.arange(400) > 0), y, loss=loss).status == "stalled"


@pytest.mark.parametrize(
    "loss, n_levels", [("mse", 300), ("mae", 300), ("huber", 3), ("mm", 3), ("quantiles", 3)]
)
def test_a_wild_level_predicts_the_same_however_it_is_spelt(loss, n_levels):
    rng = np.random.default_rng(0)
    x, level = rng.standard_normal(2101), np.arange(2101) % n_levels
    y = np.append(1e20, (2 * x + np.sin(level) + rng.standard_normal(2101))[1:])
    predictions = []
    for wild in "az":
        table = {"x": x, "g": [wild, *(f"m{k}" for k in level[1:])], "h": np.where(x > 1, "p", "q"), "y": y}
        model = sf.quantiles(table, "y", [0.3, 0.6]) if loss == "quantiles" else sf.fit(table, "y", loss=loss)
        assert model.converged
        predictions.append(model.predict(table))
    if loss == "mae":  # its optimum is not unique here
        summaries = [(each[0], np.abs(y - each)[1:].mean()) for each in predictions]
        np.testing.assert_allclose(*summaries, rtol=1e-10)
    else:
        np.testing.assert_allclose(*predictions, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("l1_share", [0, 0.5])
@pytest.mark.parametrize("seed", range(12))
def test_a_wide_penalised_fit_under_an_own_loss_keeps_its_digits(seed, l1_share):
    """Such a fit passes through most rows, so no residual shows how wide a corner should be."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((20, 60))
    y = 5 * X[:, :3].sum(axis=1) + rng.standard_normal(20)
    y[:2], strength = rng.choice([-1e9, 1e9, 1e15]), 10 ** rng.uniform(-2, 0)
    own = sf.fit(X, y, loss=LopsidedWithSlope(), penalty=sf.ElasticNet(strength, l1_share))
    pulled_in = sf.fit(
        X, y.clip(-1e5, 1e5), loss=sf.Quantile(0.75), penalty=sf.ElasticNet(strength / 4, l1_share)
    )
    assert own.converged
    np.testing.assert_allclose(own.coef, pulled_in.coef, atol=1e-6 * np.abs(pulled_in.coef).max())


@pytest.mark.parametrize("solver", [None, "gd"])
@pytest.mark.parametrize("placed", ["in every other row", "in light rows"])
def test_a_far_quantile_resists_wild_targets_that_a_sample_overrates(placed, solver):
    rng = np.random.default_rng(0)
    X, w = rng.standard_normal((900, 3)), np.ones(900)
    y = X.sum(axis=1) + rng.standard_normal(900)
    wild = np.arange(0, 120, 2) if placed == "in every other row" else np.arange(120)
    w[wild] = 0.02 if placed == "in light rows" else 1
    y[wild], loss = 1e3, sf.Quantile(0.9)
    least, pulled_in = quantile_objective(X, y, 0.9, w), y.copy()
    y[wild] = 1e15
    fit = sf.fit(X, y, weights=w, loss=loss, solver=solver)
    assert fit.converged
    reached = np.average(loss.value(pulled_in - fit.predict(X)), weights=w)
    assert reached == pytest.approx(least, abs=1e-3 if solver else 1e-8)


@pytest.mark.parametrize("wild", [999_999_999, 1e15])
@pytest.mark.parametrize("delta", [None, 0.1, 0.5])
@pytest.mark.parametrize("seed", range(5))
def test_huber_resists_a_wild_target_in_a_level_of_three_rows(seed, delta, wild):
    rng = np.random.default_rng(seed)
    level = np.append([-1, -1, -1], rng.zipf(1.5, 197))
    X = (level[:, None] == np.append(-1, np.arange(2, 30))) * 1.0
    y = X.sum(axis=1) + rng.standard_normal(200)
    tame, fit = (sf.fit(X, np.append(first, y[1:]), loss=sf.Huber(delta)) for first in (100, wild))
    assert fit.converged
    reached, least = (tame.loss.value(np.append(100, y[1:]) - each.predict(X)).mean() for each in (fit, tame))
    assert reached == pytest.approx(least, rel=1e-7)


@pytest.mark.parametrize(
    "options", [{"loss": "mae"}, {"loss": "huber"}, {"loss": "mae", "penalty": sf.Lasso(1e-3)}]
)
@pytest.mark.parametrize(("n", "period"), [(1900, 4), (3300, 7), (7000, 4), (11_700, 24)])
def test_wild_targets_at_a_fixed_period(n, period, options):
    rng = np.random.default_rng(n)
    X, is_wild = rng.standard_normal((n, 3)), np.arange(n) % period == 0
    y = X.sum(axis=1) + rng.standard_normal(n)
    tame, fit = (sf.fit(X, np.where(is_wild, value, y), **options) for value in (1e4, 1e15))
    assert fit.converged
    np.testing.assert_allclose(fit.beta, tame.beta, atol=1e-5)


@pytest.mark.parametrize("wild", [999_999, 1e20])
@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
@pytest.mark.parametrize("loss", ["mae", "huber", LogCoshWithSlope()])
def test_a_wild_target_does_not_make_every_strength_tie(loss, penalty, wild):
    rng = np.random.default_rng(0)
    X, coef = rng.standard_normal((200, 6)), np.array([1, 1, 1, 0, 0, 0])
    y = X @ coef + 0.3 * rng.standard_normal(200)
    y[5] = wild
    np.testing.assert_allclose(sf.fit(X, y, loss=loss, penalty=penalty).coef, coef, atol=0.25)


@pytest.mark.parametrize("tau", [0.25, 0.75, 0.9])
@pytest.mark.parametrize("seed", range(20))
def test_a_weak_lasso_on_a_wide_table_follows_wild_targets_to_the_optimum(seed, tau):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((8, 30))
    y = np.append([999_999, -999_999], X[2:].sum(axis=1))
    fit = sf.fit(X, y, loss=sf.Quantile(tau), penalty=sf.Lasso(2.5e-4))
    assert fit.converged
    assert imbalance(fit, X, y, deviations(X), blur=1e-5) < 1e-8


@pytest.mark.parametrize("seed", [321, 577, 716, 1020])  # the rare tables where a wide rounding misses it
def test_an_own_loss_reaches_its_corner_when_a_quarter_of_the_targets_are_wild(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((8, 1))
    y = np.append([-1e12, 1e12], X[2:, 0] + rng.standard_normal(6))
    own = sf.fit(X, y, loss=LopsidedWithSlope(), penalty=sf.Lasso(0.01))
    exact = sf.fit(X, y, loss=sf.Quantile(0.75), penalty=sf.Lasso(0.01 / 4))
    assert own.converged
    np.testing.assert_allclose(own.coef, exact.coef, rtol=1e-6, atol=1e-6)
