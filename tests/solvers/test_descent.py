"""Gradient descent, and what it shares with SGD and grid search."""

import numpy as np
import pytest

import steadfit as sf
from tests.oracles import random_problem, table, with_ones
from tests.own_losses import Expectile, Insensitive, LogCosh, Lopsided
from tests.reference import HARD, read_xyw

LOSSES = [
    "mse",
    "huber",
    sf.Huber(0.3),
    "mae",
    sf.Quantile(0.9),
    LogCosh(),
    Expectile(),
    Lopsided(),
    Insensitive(),
]
SOLVERS = [sf.GradientDescent(), sf.SGD(), sf.GridSearch()]


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
@pytest.mark.parametrize(
    "name", ["gd_unscaled", "ols_timestamp", "collinear_dummies", "huber_zero_mad", "weights_with_zeros"]
)
def test_no_settings_converge(name, loss, solver):
    X, y, w = read_xyw(HARD / f"{name}.csv")
    fit, exact = (sf.fit(X, y, weights=w, loss=loss, solver=method) for method in (solver, None))
    assert fit.converged and fit.loss == exact.loss
    assert fit.objective == pytest.approx(exact.objective, rel=1e-6)
    if loss != "mae":
        np.testing.assert_allclose(fit.predict(X), exact.predict(X), atol=1e-5 * y.std())


@pytest.mark.parametrize("solver", SOLVERS[:2], ids=lambda solver: solver.name)
@pytest.mark.parametrize("seed", range(27))
def test_random_problems_reach_the_exact_minimum(seed, solver):
    X, y, w, intercept, _ = random_problem(seed, sizes=(60, 200))
    settings = {"loss": LOSSES[seed % 9], "weights": w, "intercept": intercept}
    fit, exact = sf.fit(X, y, solver=solver, **settings), sf.fit(X, y, **settings)
    assert fit.converged
    assert fit.objective == pytest.approx(exact.objective, rel=2e-6, abs=1e-12 * np.abs(y).mean())


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("momentum", [0, 0.6])
@pytest.mark.parametrize("loss", [sf.MSE(), sf.Huber(1), sf.MAE()])
def test_given_settings_are_the_plain_loop(loss, momentum, scale):
    X, y = table(70, 2, "skewed")
    w, start = np.arange(70) % 3, np.array([1.0, 2, -1])
    repeated = X.repeat(w, axis=0)
    mean, std = (repeated.mean(axis=0), repeated.std(axis=0)) if scale else (np.zeros(2), np.ones(2))
    Z, move = with_ones((X - mean) / std), 0
    at, path, losses, norms = np.r_[start[0] + mean @ start[1:], start[1:] * std], [], [], []
    for _ in range(31):
        gradient = -(w * loss.slope(y - Z @ at)) @ Z / w.sum()
        (
            path.append(at),
            losses.append(w @ loss.value(y - Z @ at) / w.sum()),
            norms.append(np.linalg.norm(gradient)),
        )
        move = momentum * move + 0.02 * gradient
        at = at - move
    solver = sf.GradientDescent(0.02, 30, start, momentum=momentum, scale=scale)
    fit = sf.fit(X, y, weights=w, loss=loss, solver=solver)
    np.testing.assert_allclose(fit.details["path"], path, rtol=1e-9)
    np.testing.assert_allclose(fit.history.loss, losses)
    np.testing.assert_allclose(fit.history.gradient_norm, norms)
    np.testing.assert_allclose(with_ones(X) @ fit.history.parameters.T, Z @ np.transpose(path))
    assert fit.objective == pytest.approx(losses[-1] if loss.smooth else min(losses))


@pytest.mark.parametrize("momentum", [0, 0.5])
@pytest.mark.parametrize("loss", ["mse", "huber", LogCosh()])
def test_the_largest_stable_step_is_the_boundary(loss, momentum):
    X, y = table(400, 3, noise="gaussian")
    near = sf.fit(X, y, loss=loss).beta + 0.01

    def run(step, count=500):
        return sf.fit(X, y, loss=loss, solver=sf.GradientDescent(step, count, near, momentum=momentum))

    limit = run(0.1, 0).details["largest_stable_step"]
    assert run(0.95 * limit).converged
    assert run(1.05 * limit).status == ("diverged" if loss == "mse" else "oscillating")


def test_tiny_steps_on_raw_columns_are_not_convergence():
    X, y, _ = read_xyw(HARD / "gd_unscaled.csv")
    fit = sf.fit(X, y, solver=sf.GradientDescent(step=1e-7, scale=False))
    assert fit.status == "still descending" and "scale=True" in fit.message


def test_overflow_ends_the_run_with_finite_numbers():
    fit = sf.fit(*table(50, 2), solver=sf.GradientDescent(step=1e3, iterations=5000))
    assert fit.status == "diverged" and np.isfinite([*fit.beta, *fit.history.loss]).all()
    assert "diverged" in fit.summary().lower()


def test_line_search_rescues_a_step_that_is_too_large():
    fit = sf.fit(*table(50, 2), solver=sf.GradientDescent(step=100, line_search=True))
    assert fit.converged and (np.diff(fit.history.loss) <= 1e-12).all()


def test_steps_shrink_at_corners_unless_counted():
    X, y = table(300, 1)
    assert sf.fit(X, y, loss="mae", solver=sf.GradientDescent(step=5)).converged
    assert sf.fit(X, y, loss="mae", solver=sf.GradientDescent(step=5, iterations=400)).status == "oscillating"


def test_verbose_prints_every_step(capsys):
    fit = sf.fit(*table(50, 1), solver=sf.GradientDescent(0.1, 3, verbose=True))
    lines = capsys.readouterr().out.splitlines()
    assert [float(line.split()[3]) for line in lines] == pytest.approx(fit.history.loss)


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
@pytest.mark.parametrize("loss", ["mse", "huber", "mae", LogCosh()])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("X", "y"),
    [([[2.0]], [3.0]), ([1, 2, 3, 4], [2, 4, 6, 8]), ([1, 2, 3], [0, 0, 0]), ([0, 0, 0], [1, 2, 4])],
)
def test_degenerate_data(X, y, intercept, loss, solver):
    fit, exact = (sf.fit(X, y, loss=loss, solver=method, intercept=intercept) for method in (solver, None))
    assert fit.converged and fit.objective == pytest.approx(exact.objective, abs=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"step": 0},
        {"step": np.nan},
        {"iterations": 2.5},
        {"iterations": 10**9},
        {"momentum": 1},
        {"start": [0, np.inf]},
        {"start": [0]},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(sf.UsageError, match=next(iter(settings))):
        sf.fit(*table(20, 1), solver=sf.GradientDescent(**settings))


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
@pytest.mark.parametrize("loss", [sf.Huber().with_delta(0.0), sf.Huber(1e-200)])
def test_a_delta_that_is_lost_in_rounding_gives_the_median_fit(loss, solver):
    x, y = np.random.default_rng(0).standard_normal((2, 61))
    fit = sf.fit(x, 3 * x + y, loss=loss, solver=solver)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, sf.fit(x, 3 * x + y, loss="mae").beta, atol=1e-3)


def test_advice_on_steps_keeps_to_the_stable_limit():
    x, y = np.random.default_rng(0).standard_normal((2, 60))

    def descend(step):
        return sf.fit(x, 1000 + y, loss=sf.Huber(1.0), solver=sf.GradientDescent(step, iterations=5))

    limit = descend(0.1).details["largest_stable_step"]
    assert "more or larger" in descend(0.1).message
    assert "Take more steps" in descend(0.9 * limit).message
    assert "smaller step" in descend(1.5 * limit).message
    shown = float(descend(0.1).message.split()[-1].rstrip("."))
    assert (1 - 1e-5) * limit < shown <= limit
