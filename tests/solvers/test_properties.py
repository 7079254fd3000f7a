"""What must hold for every exact solver."""

import numpy as np
import pytest

import steadfit as sf
from tests.oracles import table

pytestmark = pytest.mark.parametrize("loss", ["mse", "mae", "huber", sf.Quantile(0.83)], ids=str)
sizes = pytest.mark.parametrize("n", [61, 3001, 60_001])


@sizes
def test_units_and_origin_change_only_the_units_of_the_answer(loss, n):
    X, y = table(n, 3)
    scale, origin = np.array([1e-9, 1.0, 1e12]), np.array([0, 1e5, -3e14])
    plain, moved = sf.fit(X, y, loss=loss), sf.fit(X * scale + origin, 1e-8 * (y + 1e4), loss=loss)
    np.testing.assert_allclose(moved.coef * scale / 1e-8, plain.coef, rtol=1e-7)
    np.testing.assert_allclose(moved.predict(X * scale + origin) / 1e-8 - 1e4, plain.predict(X), atol=1e-7)


@sizes
def test_row_order_does_not_matter(loss, n):
    X, y = table(n, 3, "skewed")
    order = y.argsort()
    np.testing.assert_allclose(
        sf.fit(X[order], y[order], loss=loss).beta, sf.fit(X, y, loss=loss).beta, rtol=1e-8
    )


@sizes
@pytest.mark.parametrize("intercept", [True, False])
def test_weights_are_repeats(loss, n, intercept):
    X, y = table(n, 3)
    w = np.random.default_rng(n).integers(0, 4, n)
    weighted = sf.fit(X, np.where(w, y, 1e50), loss=loss, weights=w, intercept=intercept)
    repeated = sf.fit(X.repeat(w, axis=0), y.repeat(w), loss=loss, intercept=intercept)
    np.testing.assert_allclose(weighted.beta, repeated.beta, rtol=1e-8)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-9)
    assert weighted.n_rows == np.count_nonzero(w)


@pytest.mark.parametrize("n", [61, 150_001])
def test_type_and_layout_do_not_matter(loss, n):
    X, y = table(n, 3)
    X, y = (1000 * X).round(), y.astype(np.float32)
    expected = sf.fit(X, y.astype(float), loss=loss).beta
    for variant in (
        X.astype(np.float32),
        X.astype(np.int16),
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
    ):
        variant.setflags(write=False)
        np.testing.assert_allclose(sf.fit(variant, y, loss=loss).beta, expected, rtol=1e-8)


@pytest.mark.parametrize(("n", "p"), [(1, 1), (2, 5), (12, 40)])
def test_more_columns_than_rows_fits_exactly(loss, n, p):
    X, y = table(n, p)
    fit = sf.fit(X, y, loss=loss)
    assert fit.converged and len(fit.aliased) == p + 1 - n
    np.testing.assert_allclose(fit.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("n", [20, 50_000])
@pytest.mark.parametrize("level", [0.0, 0.1])
def test_a_constant_target(loss, n, level):
    fit = sf.fit(table(n, 2)[0], np.full(n, level), loss=loss)
    assert fit.converged
    np.testing.assert_allclose(fit.beta, [level, 0, 0], atol=1e-15)


@sizes
def test_nothing_to_fit(loss, n):
    y = table(n, 1)[1]
    fit = sf.fit(np.zeros(n), y, loss=loss, intercept=False)
    assert fit.converged and not fit.beta.any()
    assert fit.objective == pytest.approx(fit.loss.value(y).mean())


@sizes
@pytest.mark.parametrize("wild", [1e12, 1e18, 1e38])
def test_how_wild_an_outlier_is_matters_only_to_mse(loss, n, wild):
    X, y = table(n, 3, noise="gaussian")
    far, further = (sf.fit(X, np.append(value, y[1:]), loss=loss) for value in (1e3, wild))
    assert further.converged
    assert np.allclose(further.beta, far.beta, rtol=1e-7) == (loss != "mse")
