from functools import reduce

import numpy as np
import pytest
from scipy.optimize import brentq

import steadfit as sf
from steadfit.data.dataset import as_dataset
from steadfit.losses import Bisquare
from steadfit.rows import Rows, add
from steadfit.solvers import Problem, solve
from tests.reference import read_json, read_xyw, shared


def mm(X, y, **options):
    fit = sf.fit(X, y, loss="mm", **options)
    assert fit.converged
    return fit


def spoilt(n, p, share=0.1, seed=0, noise=1.0):
    """Every slope is 1, and the first rows have a wrong feature."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = 3 + X.sum(axis=1) + rng.normal(0, noise, n)
    X[: int(share * n), 0] += 25
    return X, y


def with_categories(n, levels, each, seed=0):
    """Small categories whose effects are 30, 60, ...; the first row of each is far off."""
    X, y = spoilt(n, 3, seed=seed)
    dummies = np.zeros((n, levels))
    members = np.random.default_rng(seed).choice(np.arange(n // 2, n), (levels, each), replace=False)
    dummies[members, np.arange(levels)[:, None]] = 1
    y += dummies @ (30.0 * np.arange(1, levels + 1))
    y[members[:, 0]] += 200
    return np.hstack([X, dummies]), y


class Chopped(Rows):
    """The same rows in small blocks and under other labels, as a file would give them."""

    def __init__(self, rows):
        self.block, self.n_columns = rows.collect(), rows.n_columns

    def reduce(self, function, merge=add):
        block = self.block._replace(ids=3 * self.block.ids + 2)
        return reduce(merge, (function(block.take(at)) for at in np.array_split(np.arange(block.n), 13)))


@pytest.mark.parametrize("name", ["stackloss", "engel", "hbk", "phones"])
def test_agrees_with_lmrob(name):
    expected = read_json(shared("classic/expected.json"))["sets"][name]["lmrob"]
    fit = mm(*read_xyw(shared(f"classic/{name}.csv"))[:2])
    np.testing.assert_allclose(fit.beta, expected["coef"], rtol=2e-6)
    np.testing.assert_allclose(fit.details["s_beta"], expected["init_S_coef"], rtol=1e-4)
    assert fit.loss.scale == pytest.approx(expected["scale"], rel=1e-5)  # where lmrob stops


@pytest.mark.parametrize("n", [60, 9000])
def test_solves_its_equations(n):
    X, y = spoilt(n, 4)
    fit, design = mm(X, y), np.c_[np.ones(n), X]
    r = y - design @ fit.details["s_beta"]

    def excess(s):
        return (1 - (1 - np.minimum((r / (1.54764 * s)) ** 2, 1)) ** 3).sum() - (n - 5) / 2

    assert fit.loss.scale == pytest.approx(brentq(excess, 0.1, 10), rel=1e-9)
    r = y - fit.predict(X)
    assert np.abs(fit.loss.slope(r) @ design).max() < 1e-8 * n
    assert fit.objective == pytest.approx(fit.loss.value(r).mean(), rel=1e-10)


@pytest.mark.parametrize(
    ("n", "p", "share"), [(200, 1, 0.4), (300, 5, 0.3), (20_000, 10, 0.2), (3000, 60, 0.1)]
)
def test_resists_wrong_features(n, p, share):
    assert np.abs(mm(*spoilt(n, p, share, noise=0.1)).coef - 1).max() < 0.03


@pytest.mark.parametrize("n", [100, 6000])
@pytest.mark.parametrize("wild", [1e6, 1e15, 1e37])
def test_wild_cells_count_as_any_other_rejected_row(n, wild):
    X, y = spoilt(n, 3, 0)
    X[:, 2] += 1e7
    expected = mm(X, y + 1000 * (np.arange(n) < 4))
    X[0, 0], X[1, 2], X[2], y[3] = wild, -wild, wild, wild
    fit = mm(X, y)
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-6)
    assert fit.objective == pytest.approx(expected.objective, rel=1e-7)


@pytest.mark.parametrize("wild", [999_999, 1e12, 1e30])
def test_a_wild_cell_in_a_useless_column(wild):
    for seed in range(5):
        X, y = spoilt(150, 3, 0, seed)
        y -= X[:, 1]
        X[0, 1] = wild
        assert mm(X, y).coef == pytest.approx([1, 0, 1], abs=0.3)


@pytest.mark.parametrize(("n", "levels"), [(300, 20), (30_000, 25)])
def test_many_small_categories_each_with_an_outlier(n, levels):
    fit = mm(*with_categories(n, levels, 5))
    assert np.abs(fit.coef[3:] - 30 * np.arange(1, levels + 1)).max() < 3


def test_a_category_of_one_row_is_fitted_and_a_copy_is_aliased():
    X, y = spoilt(5000, 2)
    X, y[-1] = np.c_[X, np.arange(5000) == 4999, 2 * X[:, 1]], 500
    fit = mm(X, y)
    assert fit.predict(X)[-1] == pytest.approx(500)
    assert fit.aliased == ("x3",) and fit.coef[3] == 0


@pytest.mark.parametrize("n", [12, 400, 20_000])
@pytest.mark.parametrize("slope", [0.0, 0.3])
def test_exact_fit(n, slope):
    rng = np.random.default_rng(1)
    X = rng.normal(1000, 1, (n, 2))
    y = 7 + slope * X.sum(axis=1)
    y[: n // 3] += rng.normal(0, 5, n // 3)
    fit = mm(X, y)
    np.testing.assert_allclose(fit.beta, [7, slope, slope], atol=1e-8)
    assert fit.loss.scale == fit.objective == 0


@pytest.mark.parametrize(("n", "p"), [(1, 1), (2, 1), (3, 2), (3, 8)])
def test_no_more_rows_than_coefficients(n, p):
    X, y = spoilt(n, p, 0)
    np.testing.assert_allclose(mm(X, y).predict(X), y, atol=1e-9)


def test_without_intercept_or_without_columns():
    X, y = spoilt(300, 2)
    assert mm(X, y - 3, intercept=False).beta == pytest.approx([0, 1, 1], abs=0.2)
    assert mm(0 * X, y, intercept=False).beta == pytest.approx([0, 0, 0])
    assert mm(0 * X, y).intercept == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("n", [80, 5000])
def test_units_order_and_weights(n):
    X, y = spoilt(n, 3)
    rng = np.random.default_rng(2)
    w, order, units = rng.integers(0, 4, n), rng.permutation(n), np.array([1e-8, 1, 1e9])
    fit = mm(X, y, weights=w)
    for size in (1e-3, 2, 100):
        np.testing.assert_allclose(mm(X, y, weights=size * w).beta, fit.beta, rtol=1e-8)
        np.testing.assert_allclose(mm(X, y, weights=np.full(n, size)).beta, mm(X, y).beta, rtol=1e-8)
    np.testing.assert_allclose(mm(X.repeat(w, axis=0), y.repeat(w)).beta, fit.beta, rtol=2 / n)
    moved = mm(((X + 500) * units)[order], 1e-20 * y[order], weights=w[order])
    np.testing.assert_allclose(moved.coef * units * 1e20, fit.coef, rtol=1e-8)


def test_the_kind_of_rows_does_not_matter():
    X, y = with_categories(12_000, 10, 4)
    rows = as_dataset(X, y.round()).rows
    whole, chopped = (solve(Problem(each), Bisquare()) for each in (rows, Chopped(rows)))
    assert chopped.objective == pytest.approx(whole.objective, rel=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_nor_does_it_with_many_small_levels(seed):
    rng = np.random.default_rng(seed)
    x, g = rng.standard_normal(8000), rng.integers(0, 300, 8000)
    y = 2 * x + 3 * rng.standard_normal(300)[g] + rng.standard_normal(8000)
    rows = as_dataset({"x": x, "g": [f"level {k}" for k in g], "y": y}, "y").rows
    whole, chopped = (solve(Problem(each), Bisquare()) for each in (rows, Chopped(rows)))
    np.testing.assert_allclose(chopped.beta, whole.beta, atol=1e-6)


def test_a_given_scale_is_kept():
    X, y = spoilt(200, 2)
    fit = sf.fit(X, y, loss=Bisquare(2.0))
    assert fit.loss.scale == 2.0
    assert np.abs(fit.loss.slope(y - fit.predict(X)) @ X).max() < 1e-7


def test_derivatives_and_default_scale():
    r, loss = np.linspace(-12, 12, 101), Bisquare(2.0)
    np.testing.assert_allclose(loss.slope(r), sf.Loss.slope(loss, r), atol=1e-6)
    np.testing.assert_allclose(loss.curvature(r), sf.Loss.curvature(loss, r), atol=1e-4)
    noise = np.random.default_rng(0).normal(0, 2, 100_000)
    assert Bisquare().value(noise).mean() == pytest.approx(loss.value(noise).mean(), rel=0.01)
    with pytest.raises(sf.UsageError, match="scale"):
        Bisquare(-1.0)
