"""Seeded problems across losses, penalties, solvers and kinds of Rows, judged without Steadfit.

The test suite runs a few. For many: `uv run python -m tests.differential 10000`.
"""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import polars as pl
from scipy.sparse import csr_array

import steadfit as sf
from tests.formulas import columns_of, kept_rows, random_table, random_terms
from tests.neighbors.brute import brute
from tests.oracles import exact_least_squares, huber_violation, quantile_objective, random_problem, with_ones
from tests.own_losses import Lopsided, LopsidedWithSlope
from tests.penalised import deviations, imbalance, objective, quantile_lasso_objective

SOLVERS = {"exact": None, "descent": sf.GradientDescent(), "sgd": sf.SGD(), "grid": sf.GridSearch()}


def run(seed):
    """The problem's description, and "right", "wrong", "not converged" or "no oracle"."""
    rng = np.random.default_rng([seed, 2])
    loss = rng.choice(["mse", "quantile", "quantile", "huber", "fixed huber", "own", "knn"])
    method = "exact" if loss == "knn" else rng.choice(list(SOLVERS), p=[0.85, 0.08, 0.03, 0.04])
    kind = rng.choice(
        ["arrays", "streamed", "dask"], p=[0.7, 0.2, 0.1] if method == "exact" else [0.9, 0.1, 0]
    )
    X, y, w, intercept, tau = random_problem(seed, (3, 8, 20, 60, 200, 900) + (2500,) * (method == "exact"))
    X = X[:, :2] if method == "grid" else X
    level = None
    if loss != "knn" and len(y) == 900 and (method == "exact" or loss in ("mse", "fixed huber")):
        level = _levels(len(y), rng) if method != "grid" and rng.random() < 0.3 else None
    if level is not None:
        kind, intercept = rng.choice(["levels", "streamed levels", "sparse"]), True
        w = None if w is None else w + (w == 0)  # so that every level keeps a row
        y = y + np.median(np.abs(y - np.median(y))) * np.sin(level)
        X = np.column_stack([X[:, :6], level[:, None] == np.arange(1, level.max() + 1)])
    delta = 0.05 * np.quantile(np.abs(y), 0.9) or 1.0
    wild = np.zeros(len(y), dtype=bool)
    if loss not in ("knn", "mse") and len(y) >= 60 and rng.random() < 0.3:
        wild[rng.choice(len(y), rng.integers(1, 4))] = True
        y = np.where(wild, rng.choice([-1, 1], len(y)) * 10.0 ** rng.choice([15, 17, 20, 38]), y)
    label = f"seed {seed}: {loss}, {method}, {kind}, {X.shape}" + ", wild" * bool(wild.any())
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        data = _present(X, y, w, level, kind, Path(folder), rng)
        if loss == "knn":
            k = 1 if len(y) < 60 else int(rng.integers(1, 4))
            found = sf.knn(**data, k=k, scale=False).predict(X[:20])
            right = np.allclose(found, brute(X, y, X[:20], k, w), rtol=1e-9, atol=1e-12 * np.abs(y).max())
            return label, "right" if right else "wrong"
        losses = {"quantile": sf.Quantile(tau), "fixed huber": sf.Huber(delta), "own": Lopsided()}
        loss = losses.get(loss, str(loss))
        fit = sf.fit(**data, loss=loss, solver=SOLVERS[method], intercept=intercept)
    assert level is None or fit.problem.grouped, "the rows were written out"
    if not fit.converged:
        return label, "not converged"
    exact = method == "exact" and not isinstance(loss, Lopsided)
    return label, _judge(fit, X, _pulled_in(fit, X, y, wild), w, intercept, exact)


def run_penalised(seed):
    """The same for a ridge, a lasso or an elastic net, also on more columns than rows."""
    rng = np.random.default_rng([seed, 3])
    name = rng.choice(["mse", "mse", "quantile", "quantile", "huber", "own"])
    kind = rng.choice(["arrays", "streamed", "dask", "sparse"], p=[0.7, 0.1, 0.1, 0.1])
    X, y, w, intercept, tau = random_problem(seed, (8, 20, 60, 200, 900, 4000))
    if len(y) <= 60 and rng.random() < 0.5:
        X = np.column_stack([X, rng.standard_normal((len(y), rng.choice([30, 400])))])
        X *= rng.random(X.shape) < (0.1 if kind == "sparse" else 1)
    loss = {"quantile": sf.Quantile(tau), "own": LopsidedWithSlope()}.get(name, str(name))
    size = np.median(np.abs(y - np.median(y))) or 1.0
    l1_share = rng.choice([0, 0.5, 1, 1])
    strength = 10 ** rng.uniform(-4, 0.3) * size ** (int(name in ("mse", "huber")) - int(l1_share < 1))
    strength = None if rng.random() < 0.15 else strength
    label = f"seed {seed}: {name}, l1_share {l1_share}, strength {strength}, {kind}, {X.shape}"
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        data = _present(X, y, w, None, kind, Path(folder), rng)
        fit = sf.fit(**data, loss=loss, penalty=sf.ElasticNet(strength, l1_share), intercept=intercept)
    if not fit.converged:
        return label, "not converged"
    if getattr(fit.loss, "delta", None) == 0:
        return label, "no oracle"
    scales = deviations(X, w)
    reached = objective(fit, X, y, scales, w)
    rounding = 1e-12 * (np.abs(y).max() + (np.abs(X) @ np.abs(fit.coef)).max())
    rounding *= np.abs(fit.loss.slope(y - fit.intercept - X @ fit.coef)).max() + rounding + (name == "own")
    is_right = abs(fit.objective - reached) <= 1e-8 * reached + rounding
    if name == "quantile" and l1_share == 1:
        least = quantile_lasso_objective(X, y, tau, fit.penalty.strength * scales, w, intercept)
        if np.isnan(least):
            return label, "no oracle"
        is_right &= reached <= least * (1 + 1e-8) + rounding
    else:
        is_right &= imbalance(fit, X, y, scales, w, 1e-5 if name in ("own", "quantile") else 1e-9) < 1e-5
    return label, "right" if is_right else "wrong"


def run_absorbed(seed):
    """The same with one to three absorbed columns, which the oracles get as 0/1 columns."""
    rng = np.random.default_rng([seed, 4])
    n, loss = rng.choice([30, 200, 600]), sf.Quantile(rng.choice([0.2, 0.5])) if seed % 2 else sf.MSE()
    sizes = rng.integers(2, [n // 2, n // 8, 5])[: rng.integers(1, 4)]
    effects = {f"g{k}": (size * rng.random(n) ** 2).astype(int) for k, size in enumerate(sizes)}
    if len(sizes) > 1 and rng.random() < 0.4:  # nested, or in unconnected parts
        effects["g1"] = effects["g0"] // 5 * 2 + rng.integers(0, rng.integers(1, 3), n)
    X = rng.standard_normal((n, 3)) + np.sin(effects["g0"])[:, None]
    X[:, 2] = [X[:, 2], np.cos(effects["g0"]), X[:, 0] + effects["g0"] % 3][rng.integers(3)]
    y = X.sum(axis=1) + sum(map(np.sin, effects.values())) + rng.standard_t(2, n)
    w = rng.lognormal(size=n) if rng.random() < 0.5 else np.ones(n)
    numbers = (X + 10.0 ** rng.integers(0, 4, 3)) * 10.0 ** rng.integers(-8, 9, 3)
    table = {"a": numbers[:, 0], "b": numbers[:, 1], "c": numbers[:, 2], "y": y, **effects}
    fit = sf.fit(table, "y ~ a + b + c", loss=loss, weights=w, absorb=list(effects))
    label = f"seed {seed}: {loss}, {n} rows, absorbing {sizes}"
    if not fit.converged:
        return label, "not converged"
    A = np.column_stack([X, *(codes[:, None] == np.unique(codes) for codes in effects.values())])
    return label, _judge_columns(fit, A, y, fit.predict(table), w)


def run_formula(seed):
    """The same for a formula, whose columns the oracles get from tests/formulas.py."""
    rng = np.random.default_rng([seed, 5])
    table, (right, terms, intercept) = random_table(rng, rng.choice([150, 400, 1200])), random_terms(rng)
    blanks = str(rng.choice(["drop", "fill"]))
    target = "log(y)" if seed % 4 == 1 else "y"  # a quantile comes back from its logarithm unchanged
    loss = sf.Quantile(rng.choice([0.3, 0.5])) if seed % 2 else sf.MSE()
    label = f"seed {seed}: {target} ~ {right}, {loss}, {blanks}, {len(table)} rows"
    fit = sf.fit(table, f"{target} ~ {right}", loss=loss, blanks=blanks)
    if not fit.converged:
        return label, "not converged"
    table, scale = kept_rows(table, terms, blanks), np.asarray if target == "y" else np.log
    A, y = columns_of(table, terms, intercept), scale(table.y.to_numpy())
    return label, _judge_columns(fit, A, y, scale(fit.predict(table)), np.ones(len(y)))


def _judge_columns(fit, A, y, predicted, w):
    """Whether the fit is the best in the span of A, has its rank, and predicts what it has fitted."""
    A = A / np.maximum(np.linalg.norm(A, axis=0), 1e-300)
    if isinstance(fit.loss, sf.Quantile):
        least = quantile_objective(A, y, fit.loss.tau, w, intercept=False)
    else:
        left = y - A @ np.linalg.lstsq(A * w[:, None] ** 0.5, y * w**0.5, rcond=1e-11)[0]
        least = np.average(fit.loss.value(left), weights=w)
    if np.isnan(least):
        return "no oracle"
    reached = np.average(fit.loss.value(y - predicted), weights=w)
    is_least = np.allclose([reached, fit.objective], least, 1e-8)
    return "right" if is_least and (fit.n_rows, fit.rank) == (len(y), np.linalg.matrix_rank(A)) else "wrong"


def _levels(n, rng):
    """160 levels: a few large, and many with a row or two."""
    return rng.permutation(np.append(np.arange(160), (160 * rng.random(n - 160) ** 4).astype(int)))


def _pulled_in(fit, X, y, wild):
    """Targets that an oracle can take. Moving one along a straight tail of the loss moves no optimum."""
    predicted = fit.intercept + X @ fit.coef
    reach = 2 * max(np.abs(y - predicted)[~wild].max(), getattr(fit.loss, "delta", 0.0))
    return np.where(wild, predicted + (y - predicted).clip(-reach, reach), y)


def _present(X, y, w, level, kind, folder, rng):
    if kind == "sparse":
        return {"data": csr_array(X), "target": y, "weights": w}
    if "streamed" in kind or "levels" in kind:
        numbers = X if level is None else X[:, : -level.max()]
        columns = {f"x{j}": column for j, column in enumerate(numbers.T)} | {"y": y}
        if level is not None:
            columns["level"] = [f"level {code:03}" for code in level]
        table = pl.DataFrame(columns if w is None else columns | {"w": w})
        options = {"target": "y", "weights": None if w is None else "w"}
        if kind == "levels":
            return {"data": table, **options}
        table.write_parquet(path := folder / "table.parquet", row_group_size=1 + len(y) // 3)
        return {"data": path, "stream": True, **options}
    if kind == "dask":
        chunks = tuple(np.diff([0, *np.sort(rng.integers(0, len(y), 3)), len(y)]).tolist())
        X, y, w = (a if a is None else da.from_array(a, (chunks, *a.shape[1:])) for a in (X, y, w))
    return {"data": X, "target": y, "weights": w}


def _judge(fit, X, y, w, intercept, exact):
    tolerance = 1e-8 if exact else 1e-3
    r = y - (fit.intercept + X @ fit.coef)
    rounding = (
        1e-13 * (np.median(np.abs(y)) + (np.abs(X) @ np.abs(fit.coef)).mean()) + 1e-16 * np.abs(y).max()
    )
    if isinstance(fit.loss, sf.Huber) and fit.loss.delta > 0:
        size = min(fit.loss.delta, np.sqrt(np.average(r * r, weights=w)))
        if size <= rounding or huber_violation(X, y, fit, w, intercept) <= 10 * tolerance + rounding / size:
            return "right"
        return "wrong"
    if isinstance(fit.loss, sf.MSE):
        kept = np.flatnonzero([name not in fit.aliased for name in fit.names])
        if X.size <= 400:
            best = y - with_ones(X[:, kept], intercept) @ exact_least_squares(X[:, kept], y, w, intercept)
        else:
            A, root = with_ones(X - X[0] * intercept, intercept), np.sqrt(1 + 0 * y if w is None else w)
            A = A / np.maximum(np.linalg.norm(A, axis=0), 1e-300)
            best = y - A @ np.linalg.lstsq(A * root[:, None], y * root, rcond=1e-11)[0]
        ours, least = (np.sqrt(np.average(values**2, weights=w)) for values in (r, best))
    else:  # Huber with a zero scale is the fit of MAE
        loss = sf.Quantile(0.75 if isinstance(fit.loss, Lopsided) else getattr(fit.loss, "tau", 0.5))
        ours, least = np.average(loss.value(r), weights=w), quantile_objective(X, y, loss.tau, w, intercept)
    if np.isnan(least):
        return "no oracle"
    return "right" if ours <= least * (1 + tolerance) + rounding * (1 if exact else 1e4) else "wrong"


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.PredictionWarning)  # rows of weight 0 may lie far from the others
    outcomes = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        for label, outcome in run(seed), run_penalised(seed), run_absorbed(seed), run_formula(seed):
            outcomes[outcome] += 1
            if outcome != "right":
                print(outcome, label, flush=True)
    print(dict(outcomes))
    sys.exit(outcomes["wrong"] + outcomes["not converged"] > 0)
