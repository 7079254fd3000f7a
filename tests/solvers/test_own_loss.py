import numpy as np
import pytest

import steadfit as sf
from steadfit.solvers import newton
from tests.oracles import table
from tests.own_losses import LogCosh, Lopsided

SOLVERS = [None, sf.GradientDescent(), sf.SGD()]


class OneSided(sf.Loss):
    def value(self, r):
        return np.where(r > 0, r * r, -r)


class Linex(sf.Loss):
    def value(self, r):
        return np.exp(r) - r - 1


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", [LogCosh(), Linex()])
@pytest.mark.parametrize("units", [1e-4, 1e-6])
def test_a_formula_that_cancels_is_least_squares_on_small_targets(units, loss, solver):
    X, y = table(200, 3, noise="gaussian")
    fit = sf.fit(X, units * y, loss=loss, solver=solver)
    assert fit.converged
    np.testing.assert_allclose(fit.beta / units, sf.fit(X, y).beta, atol=1e-7 / units + units)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", [LogCosh(), Linex(), OneSided(), Lopsided()])
@pytest.mark.parametrize("slopes", [[0.0, 0.0], [0.7, -0.3]])
def test_perfect_fits(slopes, loss, solver):
    X, _ = table(100, 2)
    fit = sf.fit(X, 2 + X @ slopes, loss=loss, solver=solver)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, [2, *slopes], atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_sides_whose_slopes_differ_a_billionfold(solver):
    """The line then lies just below every row, whatever the exact ratio."""
    X, y = table(200, 3, noise="gaussian")
    tiny, small = (sf.fit(X, units * y, loss=OneSided(), solver=solver) for units in (1e-9, 1e-5))
    assert tiny.converged
    np.testing.assert_allclose(tiny.beta * 1e9, small.beta * 1e5, atol=1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", [LogCosh(), OneSided()])
def test_wild_targets(loss, solver):
    X, y = table(200, 3, noise="gaussian")
    y[:3] += 1e9
    fit = sf.fit(X, y, loss=loss, solver=solver)
    assert fit.converged and fit.objective == pytest.approx(sf.fit(X, y, loss=loss).objective)


def written_as(formula):
    return type("Own", (sf.Loss,), {"value": lambda self, r: formula(r)})()


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-9])
@pytest.mark.parametrize(
    "formula, best",
    [
        (lambda r: (r - 1) ** 2, 1),
        (lambda r: np.abs(r + 2), -2),
        (lambda r: np.logaddexp(0, r) + 3 * np.logaddexp(0, -r), np.log(3)),
        (lambda r: np.abs(r) - np.log1p(np.abs(r)), 0),
    ],
)
def test_rows_on_a_plane_leave_the_residual_that_costs_least(formula, best, noise, monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 30)  # where the formula's rounding rules, more gain nothing
    X, y = table(60, 2, noise="gaussian")
    fit = sf.fit(X, X @ [1e-3, 0] + noise * y, loss=written_as(formula))
    np.testing.assert_allclose(fit.beta, [-best, 1e-3, 0], atol=1e-7)


def test_descent_judges_a_shifted_corner_by_its_own_size():
    X, y = table(60, 3)
    fit = sf.fit(X, 1e-4 * y, loss=written_as(lambda r: np.abs(r - 1)), solver=sf.GradientDescent())
    assert fit.objective == pytest.approx(sf.fit(X, 1e-4 * y, loss="mae").objective, rel=1e-5)


@pytest.mark.parametrize("units", [1, 1e-3, 1e-4])
def test_a_constant_added_to_a_corner(units):
    X, y = table(60, 6)
    fit = sf.fit(X, units * y, loss=written_as(lambda r: np.abs(r) + 1))
    assert fit.converged
    assert fit.objective - 1 == pytest.approx(sf.fit(X, units * y, loss="mae").objective, rel=1e-6)
