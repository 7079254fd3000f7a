"""Each proof of optimality must refuse a wrong point. The search is spoilt; the verdict is left alone."""

from dataclasses import replace

import numpy as np
import pytest

import steadfit as sf
from steadfit.solvers import huber, newton, nonsmooth, problem
from steadfit.solvers.mm import redescend
from steadfit.solvers.quantile import band, dense, design_program, proof
from tests.oracles import table
from tests.own_losses import LogCosh, LogCoshWithSlope, Lopsided, LopsidedWithSlope

X, Y = table(300, 3, noise="skewed")


class Cauchy(sf.Loss):
    convex = False

    def value(self, r):
        return np.log1p(r * r)


def error(fit, right):
    return np.abs(fit.beta - right.beta).max()


def assert_refused(fit, right):
    assert right.converged and error(fit, right) > 1e-6, "the search was not spoilt"
    assert not fit.converged


def assert_only_right_answers_pass(fits, right, tolerance=1e-6):
    """`fits` had ever more steps: the first too few, and the last enough."""
    assert_refused(fits[0], right)
    assert fits[-1].converged
    assert max(error(fit, right) for fit in fits if fit.converged) <= tolerance


def with_limits(monkeypatch, module, name, limits, **options):
    fits = []
    for limit in limits:
        monkeypatch.setattr(module, name, limit)
        fits.append(sf.fit(X, Y, **options))
    return fits


def with_levels(n, noise=1.0):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 300, n)
    y = np.sin(level) + noise * rng.standard_normal(n)
    return {"x": rng.random(n), "level": [f"level {code}" for code in level], "y": y}


def nudge(monkeypatch, module, name, by):
    """Make a solver of linear programs return the right dual with a point beside the optimum."""
    solve = getattr(module, name)

    def nudged(*arguments, **options):
        found = solve(*arguments, **options)
        return found._replace(theta=found.theta + by, basis=np.arange(0))

    monkeypatch.setattr(module, name, nudged)


@pytest.mark.parametrize("by", [1.0, 1e-3])
@pytest.mark.parametrize("wild", [0.0, 1e20])
def test_the_duality_gap_of_all_rows(monkeypatch, by, wild):
    y = Y + wild * (np.arange(len(Y)) == 7)
    right = sf.fit(X, y, loss=sf.Quantile(0.3))
    nudge(monkeypatch, dense, "interior_point", by)
    assert_refused(sf.fit(X, y, loss=sf.Quantile(0.3)), right)


@pytest.fixture(scope="module")
def long_table():
    X, y = table(40_000, 2, noise="skewed")
    return X, y, sf.fit(X, y, loss="mae")


def test_the_duality_gap_within_a_band(monkeypatch, long_table):
    X, y, right = long_table
    nudge(monkeypatch, dense, "solve_program", 1e-4)
    monkeypatch.setattr(proof.QuantileSearch, "can_hold", lambda self, share: False)  # no second chance
    assert_refused(sf.fit(X, y, loss="mae"), right)


@pytest.mark.parametrize("skewed", [False, True])  # rows are checked one by one, or by a bound on their moves
@pytest.mark.parametrize("thin", [200, 10_000])  # a band within a band, and a single one
def test_rows_outside_a_band_that_change_sign(monkeypatch, skewed, thin):
    """A band that is too narrow is solved exactly, yet is not the answer."""
    X, y = table(40_000, 2, "skewed" if skewed else "gaussian", "skewed")
    right, fits = sf.fit(X, y, loss="mae"), []
    monkeypatch.setattr(proof.QuantileSearch, "can_hold", lambda self, share: False)
    monkeypatch.setattr(band, "MAX_TRIES", 1)
    monkeypatch.setattr(dense, "THIN", thin)
    window = dense.Window
    for share in (0.01, 0.03, 0.1, 0.2, 0.3, 2):
        monkeypatch.setattr(dense, "Window", lambda limit, *rest, share=share: window(share * limit, *rest))
        fits.append(sf.fit(X, y, loss="mae"))
    assert_only_right_answers_pass(fits, right, 1e-9)


@pytest.mark.parametrize("n", [3000, 20_000])  # all rows at once, and a band
def test_the_duality_gap_on_levels(monkeypatch, n):
    data = with_levels(n)
    right = sf.fit(data, "y", loss="mae")
    nudge(monkeypatch, design_program, "interior_point", 1e-4)
    monkeypatch.setattr(proof.QuantileSearch, "can_hold", lambda self, share: n == 3000)
    assert_refused(sf.fit(data, "y", loss="mae"), right)


@pytest.mark.parametrize("loss", [sf.Huber(0.5), Cauchy(), LogCoshWithSlope()], ids=lambda loss: loss.name)
def test_newtons_gradient(monkeypatch, loss):
    right = sf.fit(X, Y, loss=loss)
    np.testing.assert_allclose(loss.slope(Y - right.predict(X)) @ X, 0, atol=1e-6)
    fits = with_limits(monkeypatch, newton, "MAX_STEPS", [0, 1, 2, 3, 4, 6, 50], loss=loss)
    assert_only_right_answers_pass(fits, right)


def test_hubers_rule(monkeypatch):
    right = sf.fit(X, Y, loss="huber")
    fits = with_limits(monkeypatch, huber, "MAX_STEPS", [1, 2, 3, 4, 50], loss="huber")
    assert_only_right_answers_pass(fits, right)


def test_hubers_rule_refuses_the_minimum_at_another_delta(monkeypatch):
    right = sf.fit(X, Y, loss="huber")
    other = sf.fit(X, Y, loss=sf.Huber(2 * right.loss.delta))
    follow = huber._follow_rule

    def from_the_other_minimum(passes, theta, delta, *rest):
        return follow(passes, passes.minimise(theta, other.loss.delta)[0].theta, other.loss.delta, *rest)

    monkeypatch.setattr(huber, "_follow_rule", from_the_other_minimum)
    fits = with_limits(monkeypatch, huber, "MAX_STEPS", [1, 50], loss="huber")
    assert_only_right_answers_pass(fits, right)


def test_mm(monkeypatch):
    right = sf.fit(X, Y, loss="mm")
    fits = with_limits(monkeypatch, redescend, "MAX_PASSES", [1, 2, 3, 4, 6, 100], loss="mm")
    assert_only_right_answers_pass(fits, right)


@pytest.mark.parametrize("spoilt", ["scale", "coefficients"])
def test_mm_needs_both_of_its_stages(monkeypatch, spoilt):
    right, run = sf.fit(X, Y, loss="mm"), redescend.Reweighting.run

    def cut_short(self, theta, cutoff, tolerance, level=None):
        short = (level is None) == (spoilt == "coefficients")
        monkeypatch.setattr(redescend, "MAX_PASSES", 1 if short else 100)
        return run(self, theta, cutoff, tolerance, level)

    monkeypatch.setattr(redescend.Reweighting, "run", cut_short)
    assert_refused(sf.fit(X, Y, loss="mm"), right)


def test_least_squares(monkeypatch):
    """With a factor that is far off, refinement crawls."""
    close = X[:, :1] + 1e-6 * X
    right, factorise = sf.fit(close, Y), problem.factorise

    def spoilt(*arguments):
        factor = factorise(*arguments)
        return replace(factor, inverse=0.2 * factor.inverse)

    monkeypatch.setattr(problem, "factorise", spoilt)
    assert_refused(sf.fit(close, Y), right)


def test_least_squares_on_levels(monkeypatch):
    data = with_levels(3000, noise=1e-4)  # so close a fit is refined
    right, factorise = sf.fit(data, "y"), problem.factorise_grouped

    def spoilt(*arguments):
        factor = factorise(*arguments)
        return replace(factor, basis=0.2 * factor.basis)

    monkeypatch.setattr(problem, "factorise_grouped", spoilt)
    assert_refused(sf.fit(data, "y"), right)


@pytest.mark.parametrize("loss", [Lopsided(), LopsidedWithSlope()], ids=lambda loss: loss.name)
def test_smoothing(monkeypatch, loss):
    right = sf.fit(X, Y, loss=sf.Quantile(0.75))
    fits = with_limits(monkeypatch, nonsmooth, "MAX_STAGES", [1, 2, 3, 5, 20], loss=loss)
    assert_only_right_answers_pass(fits, right, 1e-5)


@pytest.mark.parametrize("wild", [0.0, 1e20])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", LogCosh(), Lopsided()])
def test_descent(loss, wild):
    y = Y + wild * (np.arange(len(Y)) == 7)
    right = sf.fit(X, y, loss=loss)
    fits = [sf.fit(X, y, loss=loss, solver=sf.GradientDescent(iterations=k)) for k in (1, 3, 10, 30, 150)]
    assert_only_right_answers_pass(fits, right, 1e-4 * np.abs(right.beta).max())


@pytest.mark.parametrize("loss", ["mse", "mae", LogCosh()])
def test_a_grid_whose_ranges_miss_the_minimum(loss):
    right = sf.fit(X[:, 0], Y, loss=loss)
    ranges = [(b + 0.05, b + 1) for b in right.beta]
    assert_refused(sf.fit(X[:, 0], Y, loss=loss, solver=sf.GridSearch(ranges, zoom=True)), right)


def test_descent_trusts_no_minimum_that_was_not_proved(monkeypatch):
    nudge(monkeypatch, dense, "interior_point", 1.0)
    assert not sf.fit(X, Y, loss="mae", solver="gd").converged
