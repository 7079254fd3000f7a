"""Answers worked out without Steadfit, and seeded problems of the kinds that break solvers."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

RATIONAL = np.frompyfunc(Fraction, 1, 1)


def with_ones(X, intercept=True):
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


def quantile_objective(X, y, tau, w=None, intercept=True):
    """The least mean check loss, from HiGHS on the dual program over orthonormal columns."""
    w = np.ones(len(y)) if w is None else w / w.mean()
    A = with_ones(X - X[0], True) if intercept else X
    U, sizes, _ = np.linalg.svd(A / np.maximum(np.linalg.norm(A, axis=0), 1e-300), full_matrices=False)
    U = U[:, sizes > 1e-11 * sizes.max()] * np.sqrt(len(y))
    y = y - np.median(y) * intercept
    scale = np.median(np.abs(y[y != 0])) if y.any() else 1.0
    if U.shape[1] == 0:
        return np.average(y * (tau - (y < 0)), weights=w)
    bounds = np.column_stack([(tau - 1) * w, tau * w])
    tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    tight["time_limit"] = 20  # beside wild targets HiGHS can cycle for ever
    result = linprog(-y / scale, A_eq=U.T, b_eq=np.zeros(U.shape[1]), bounds=bounds, options=tight)
    return -result.fun * scale / len(y) if result.success else np.nan


def exact_least_squares(X, y, w=None, intercept=True):
    """Coefficients of a full-rank problem, by elimination in rational arithmetic."""
    A = RATIONAL(with_ones(X, intercept))
    weighted = A.T * (1 if w is None else RATIONAL(w))
    return solve_exactly(weighted @ A, weighted @ RATIONAL(y)).astype(float)


def solve_exactly(matrix, right):
    """For a positive definite matrix of fractions."""
    system = np.column_stack([matrix, right])
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1]


def huber_violation(X, y, fit, w=None, intercept=True):
    """The largest cosine between the clipped residuals and a column: zero at the optimum."""
    w = np.ones(len(y)) if w is None else w
    slopes = np.clip(y - (fit.intercept + X @ fit.coef), -fit.loss.delta, fit.loss.delta)
    A = with_ones(X - X[0], True) if intercept else X
    return np.max(np.abs((w * slopes) @ A) / (np.sqrt((w @ A**2) * (w @ slopes**2)) + 1e-300))


COLUMNS = ["gaussian", "skewed", "correlated", "discrete", "dummies", "rare", "units", "collinear", "time"]
NOISES = ["gaussian", "heavy", "uneven", "skewed", "rounded", "zeros", "mostly exact", "wild", "tiny"]


def table(n, p, columns="gaussian", noise="heavy", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if columns == "skewed":
        X = np.exp(1.5 * X)
    elif columns == "correlated":
        X = X[:, :1] + 0.01 * X
    elif columns == "discrete":
        X = rng.integers(0, 4, (n, p)).astype(float)
    elif columns == "dummies":
        X = 1.0 * (rng.zipf(1.6, n)[:, None] == np.arange(1, p + 1))
    elif columns == "rare":
        X[:, -1] = 0
        X[rng.choice(n, min(30, 1 + n // 10), replace=False), -1] = 1
    elif columns == "collinear":
        X[:, -1] = X[:, 0] - 2 * X[:, p // 2]
    signal = 1 + X @ rng.standard_normal(p)
    e = rng.standard_normal(n)
    y = {
        "gaussian": lambda: signal + e,
        "heavy": lambda: signal + rng.standard_cauchy(n),
        "uneven": lambda: signal + e * np.exp(np.clip(X[:, 0], -3, 3)),
        "skewed": lambda: signal + np.exp(1.5 * e),
        "rounded": lambda: np.clip(signal / 2 + e, -3, 3).round(),
        "zeros": lambda: np.where(rng.random(n) < 0.65, 0.0, np.abs(signal + e)),
        "mostly exact": lambda: signal + 5 * e * (rng.random(n) < 0.3),
        "wild": lambda: signal + e + 1e9 * (rng.random(n) < max(0.002, 2 / n)),
        "tiny": lambda: 1e-9 * (signal + e),
    }[noise]()
    if columns == "units":
        X *= 10.0 ** rng.integers(-9, 10, p)
    elif columns == "time":
        X[:, 0] = 1.79e12 + (X[:, 0] * 1e6).round()
    order = y.argsort() if seed % 2 else np.arange(n)
    return X[order], y[order]


def random_problem(seed, sizes=(3, 8, 20, 60, 200, 900, 2500)):
    """(X, y, weights, intercept, tau) drawn from every kind above."""
    rng = np.random.default_rng([seed, 1])
    n, p = int(rng.choice(sizes)), int(rng.choice([1, 2, 3, 6, 12, 30]))
    columns = rng.choice(COLUMNS)
    X, y = table(n, p, columns, rng.choice(NOISES), seed)
    w = [None, None, rng.integers(0, 4, n) + np.eye(1, n)[0], np.exp(2 * rng.standard_normal(n))]
    intercept = bool(rng.random() < 0.8 or columns == "time")
    return X, y, w[rng.integers(4)], intercept, float(rng.choice([0.5, 0.5, 0.01, 0.1, 0.25, 0.7, 0.99]))
