"""Standard errors, influence, prediction and the `fit` command."""

import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import steadfit as sf
from benchmarks.data import gaussian, size
from benchmarks.harness import Job, close
from benchmarks.rlang import r_peer

SCRIPT = """
import json, sys
import pandas as pd
import statsmodels.api as sm
table = pd.get_dummies(pd.read_csv(sys.argv[1]), drop_first=True, dtype=float)
fit = sm.OLS(table["y"], sm.add_constant(table.drop(columns="y"))).fit(cov_type="HC3")
print(json.dumps({"stderr": fit.bse.drop("const").to_dict()}))
"""


def diagnosis(n, p, target):
    X, y = gaussian(n, p)

    def ours():
        fit = sf.fit(X, y)
        influence = fit.influence()
        return fit.beta, fit.errors().stderr, influence.leverage, influence.cooks

    def theirs():
        fit = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC3")
        influence = fit.get_influence()
        return fit.params, fit.bse, influence.hat_matrix_diag, influence.cooks_distance[0]

    def agree(a, b):
        return all(map(close(1e-8), a, b))

    return Job(f"Fit, HC3 errors and influence, {size(n, p)}", ours, {"statsmodels": theirs}, agree, target)


def median_errors(n, p):
    X, y = gaussian(n, p)
    nid = 'summary(rq(y ~ X, method = "pfn"), se = "nid")$coefficients[, 2]'
    return Job(
        f"MAE fit and errors, {size(n, p)}",
        lambda: sf.fit(X, y, loss="mae").errors("nid").stderr,
        r_peer("quantreg", "quantreg", nid, X, y),
        close(1e-3),
        2,
    )


def prediction(n, p):
    X, y = gaussian(n, p)
    ours, theirs = sf.fit(X[:5000], y[:5000]), LinearRegression().fit(X[:5000], y[:5000])
    peers = {"scikit-learn": lambda: theirs.predict(X)}
    return Job(f"Predict, {size(n, p)}", lambda: ours.predict(X), peers, close(1e-9), 2)


def prediction_intervals(n, p):
    X, y = gaussian(n, p)

    def theirs():
        design = sm.add_constant(X)
        return sm.OLS(y, design).fit().get_prediction(design).conf_int(obs=True).T

    return Job(
        f"Fit and classical prediction intervals, {size(n, p)}",
        lambda: sf.fit(X, y).predict_interval(X, errors="classical"),
        {"statsmodels": theirs},
        close(1e-9),
        2,
    )


def command(folder):
    path = Path(folder, "table.csv")
    X, y = gaussian(10_000, 10)
    regions = np.random.default_rng(0).choice(["centre", "east", "north", "south", "west"], len(y))
    table = pl.DataFrame(X, [f"x{j}" for j in range(10)]).with_columns(region=regions, y=y)
    table.write_csv(path, float_precision=6)

    compileall.compile_dir(Path(sf.__file__).parent, quiet=1)  # as installing does, and has for the peer

    def run(*arguments):
        printed = subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
        return list(json.loads(printed)["stderr"].values())

    return Job(
        "`steadfit fit`, whole process, 10,000 x 10 and a category",
        lambda: run("-m", "steadfit", "fit", path, "--target", "y", "--json"),
        {"pandas and statsmodels": lambda: run("-c", SCRIPT, path)},
        close(1e-9),
        2.5,
    )


def jobs():
    yield diagnosis(1_000_000, 10, 5)
    yield diagnosis(100_000, 100, 2)
    yield diagnosis(10_000, 10, 2)
    yield diagnosis(200, 3, 1)
    yield median_errors(100_000, 10)
    yield prediction(1_000_000, 10)
    yield prediction(200, 3)
    yield prediction_intervals(1_000_000, 10)
    with tempfile.TemporaryDirectory() as folder:
        yield command(folder)


def report():
    """The share of new rows inside 95% prediction intervals, over seeded, simulated tables."""
    losses = {"MSE": "mse", "MAE": "mae", "Huber": "huber", "MM": "mm", "Quantile 0.9": sf.Quantile(0.9)}
    print(f"\n| Rows x columns | Noise | {' | '.join(losses)} |\n|---|---|{'--:|' * len(losses)}")
    for n, p, tables in [(20, 2, 200), (100, 5, 80), (100, 25, 30), (1000, 5, 20)]:
        for noise, df in {"Gaussian": 1e9, "t(2)": 2}.items():
            shares = [
                np.mean([covered(loss, n, p, df, seed) for seed in range(tables)]) for loss in losses.values()
            ]
            print(
                f"| {size(n, p)} | {noise} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True
            )


def covered(loss, n, p, df, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n + 1000, p))
    y = X.sum(axis=1) + rng.standard_t(df, len(X))
    lower, upper = sf.fit(X[:n], y[:n], loss=loss).predict_interval(X[n:])
    return np.mean((lower <= y[n:]) & (y[n:] <= upper))
