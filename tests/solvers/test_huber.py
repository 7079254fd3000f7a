import numpy as np
import pytest

import steadfit as sf
from tests.oracles import huber_violation, table


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("columns", "noise"),
    [
        ("gaussian", "heavy"),
        ("skewed", "skewed"),
        ("rare", "uneven"),
        ("discrete", "rounded"),
        ("time", "wild"),
    ],
)
def test_large_tables_meet_the_rule_and_the_gradient(columns, noise, weighted):
    X, y = table(150_000, 5, columns, noise, seed=1)
    w = np.random.default_rng(0).integers(0, 4, len(y)) if weighted else np.ones(len(y), dtype=int)
    fit = sf.fit(X, y, loss="huber", weights=w if weighted else None)
    r = np.repeat(y - fit.predict(X), w)
    assert fit.converged
    assert fit.loss.delta == pytest.approx(1.345 * np.median(np.abs(r)) / 0.6745, rel=1e-8)
    assert fit.objective == pytest.approx(fit.loss.value(r).mean(), rel=1e-9)
    assert huber_violation(X, y, fit, w) < 1e-8


def test_extreme_deltas_give_mse_and_mae():
    X, y = table(301, 3)
    np.testing.assert_allclose(sf.fit(X, y, loss=sf.Huber(1e9)).beta, sf.fit(X, y).beta, rtol=1e-9)
    np.testing.assert_allclose(
        sf.fit(X, y, loss=sf.Huber(1e-8)).beta, sf.fit(X, y, loss="mae").beta, atol=1e-6
    )


def test_a_zero_scale_on_a_large_table():
    X, y = table(100_000, 2, noise="zeros")
    fit = sf.fit(X, y * (np.arange(len(y)) % 3 == 0), loss="huber")
    assert fit.converged and fit.loss.delta == 0
    np.testing.assert_allclose(fit.beta, 0, atol=1e-12)
