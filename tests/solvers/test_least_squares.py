import numpy as np
import pytest

import steadfit as sf
from tests.oracles import exact_least_squares, table
from tests.reference import read_json, read_xyw, shared

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


@pytest.mark.parametrize("repeats", [1, 5000])
@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(name, repeats):
    case = read_json(shared("nist/certified.json"))[name]
    X, y, _ = read_xyw(shared(f"nist/{case['file']}"))
    if case["design"] == "polynomial":
        X = X ** np.arange(1, case["degree"] + 1)
    fit = sf.fit(np.tile(X, (repeats, 1)), np.tile(y, repeats), intercept=case["intercept"])
    digits = 7 if name == "Filip" else 12 if repeats == 1 else 8
    assert fit.converged and not fit.aliased
    expected = np.array(case["coef"], dtype=float)
    np.testing.assert_allclose(fit.beta if case["intercept"] else fit.coef, expected, rtol=10.0**-digits)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("degree", [1, 2, 5, 8, 11])
def test_polynomials_match_rational_arithmetic(degree, weighted):
    rng = np.random.default_rng(degree)
    X = rng.uniform(2, 9, (40, 1)) ** np.arange(1, degree + 1)
    y, w = 1e4 * rng.standard_normal(40), rng.uniform(0.1, 3, 40) if weighted else None
    np.testing.assert_allclose(sf.fit(X, y, weights=w).beta, exact_least_squares(X, y, w), rtol=1e-11)


def test_a_year_beside_its_square_and_cube():
    year = np.arange(1990.0, 2025)
    X, y = year[:, None] ** [1, 2, 3], np.sin(year)
    np.testing.assert_allclose(sf.fit(X, y).beta, exact_least_squares(X, y), rtol=1e-12)


def test_the_objective_of_a_nearly_perfect_fit_does_not_cancel():
    X, noise = table(5000, 3, noise="gaussian")
    y = X @ [1.0, 2, 3] + 1e-9 * noise
    fit = sf.fit(X, y)
    assert fit.objective == pytest.approx(np.mean((y - fit.predict(X)) ** 2) / 2, rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [50, 200_000])
def test_later_collinear_and_constant_columns_are_aliased(n):
    X, y = table(n, 2, noise="gaussian")
    wide = np.column_stack([X[:, 0], np.full(n, 0.1), X[:, 1], 1e6 + X[:, 0] - X[:, 1] / 3, 2.54 * X[:, 0]])
    fit = sf.fit(wide, y)
    assert fit.aliased == ("x1", "x3", "x4")
    assert not fit.coef[[1, 3, 4]].any()
    np.testing.assert_allclose(fit.beta[[0, 1, 3]], sf.fit(X, y).beta, rtol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_a_perfect_fit_on_nearly_collinear_columns_has_converged(seed):
    """Differences that were stored in single precision are nearly, but not quite, redundant."""
    levels = np.random.default_rng(seed).normal(10, 0.3, (30, 8))
    X = np.column_stack([levels, np.diff(levels)]).astype(np.float32).astype(np.float64)
    fit = sf.fit(X, (X[:, 1] - X[:, 0]) / 3)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, [0, -1 / 3, 1 / 3, *[0] * 13], atol=1e-8)
