"""Seeded, simulated tables, and where the real ones are."""

from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def gaussian(n, p, seed=0, freedom=2):
    """Gaussian columns, and t noise with these degrees of freedom."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 1 + X @ rng.standard_normal(p) + rng.standard_t(freedom, n)


def awkward(n, p=12, seed=0):
    """Correlated, skewed and tied columns, a dummy that is 1 in 30 rows, uneven noise, sorted by y."""
    rng = np.random.default_rng(seed)
    X = 0.9 * rng.standard_normal((n, 1)) + 0.44 * rng.standard_normal((n, p))
    X[:, 1::4] = np.exp(1.2 * X[:, 1::4])
    X[:, 2::4] = X[:, 2::4].round()
    if p > 3:
        X[:, -1] = 0
        X[rng.choice(n, 30, replace=False), -1] = 1
    y = 1 + X @ rng.standard_normal(p) + np.exp(0.6 * X[:, 0]) * rng.standard_t(3, n)
    order = y.argsort()
    return X[order], y[order]


def size(n, p):
    return f"{n:,} x {p}"
