"""Categories with many levels, and sparse columns: the whole `sf.fit` call, from a pandas frame or SciPy."""

import tracemalloc

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from scipy import sparse
from sklearn.linear_model import LinearRegression, Ridge

import steadfit as sf
from benchmarks.harness import Job, close
from benchmarks.rlang import r_peer

ROWS = 400_000
CASES = [(300, False), (1000, False), (300, True), (1000, True)]

# One row holds the intercept, x and a 1 for its level. The matrix is built before the clock starts.
SFN_DESIGN = """
cell <- rbind(1, 2, ifelse(X[, 2] > 0, X[, 2] + 2, NA)); held <- !is.na(cell)
A <- new("matrix.csr", ra = rbind(1, X[, 1], 1)[held], ja = as.integer(cell[held]),
  ia = as.integer(c(1, 1 + cumsum(colSums(held)))), dimension = c(nrow(X), as.integer(max(X[, 2])) + 2L))
"""
SFN = "mean(abs(rq.fit.sfn(A, y, control = list(tmpmax = 1e6))$residuals))"


def table(count, uneven, n=ROWS):
    """One number and one category, with t(3) noise. Uneven level sizes fall as 1 / rank^1.3."""
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, count + 1) ** (-1.3 * uneven)
    level = rng.permutation(
        np.append(np.arange(count), rng.choice(count, n - count, p=shares / shares.sum()))
    )
    x = rng.standard_normal(n)
    y = 2 * x + 3 * rng.standard_normal(count)[level] + rng.standard_t(3, n)
    names = [f"level {k}" for k in range(count)]
    return pd.DataFrame({"x": x, "group": pd.Categorical.from_codes(level, names), "y": y})


def sparse_table(uneven, n=1_000_000, p=2000, each=10):
    """Uneven columns are filled in proportion to 1 / rank."""
    rng = np.random.default_rng(0)
    shares = np.arange(1.0, p + 1) ** -float(uneven)
    columns = rng.choice(p, n * each, p=shares / shares.sum()).astype(np.int32)
    X = sparse.csr_array((rng.standard_normal(n * each), columns, np.arange(0, n * each + 1, each, np.int32)))
    X.sum_duplicates()
    return X, 1 + X @ rng.standard_normal(p) + rng.standard_normal(n)


def label(count, uneven):
    return f"{ROWS:,} rows, {count:,} {'uneven' if uneven else 'even'} levels"


def glum_model(**options):
    return GeneralizedLinearRegressor(family="normal", alpha=0, **options)


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def jobs():
    for count, uneven in CASES:
        frame, few, name = table(count, uneven), table(10, uneven), label(count, uneven)
        features = frame[["x", "group"]]
        yield Job(
            f"MSE, {name}",
            lambda frame=frame: sf.fit(frame, "y").beta,
            {"glum": lambda X=features, y=frame.y: coefficients(glum_model(drop_first=True).fit(X, y))},
            close(1e-6),
            3,
        )
        X = np.column_stack([frame.x, frame.group.cat.codes])
        yield Job(
            f"MAE, {name}",
            lambda frame=frame: sf.fit(frame, "y", loss="mae").objective,
            r_peer("R sfn", "quantreg", SFN, X, frame.y.to_numpy(), setup=SFN_DESIGN),
            close(1e-8),
            5,
        )
        for loss in ("huber", "mm"):
            yield Job(
                f"{'Huber' if loss == 'huber' else 'MM'}, {name}",
                lambda frame=frame, loss=loss: sf.fit(frame, "y", loss=loss).coef[0],
                {"itself on 10 levels": lambda few=few, loss=loss: sf.fit(few, "y", loss=loss).coef[0]},
                close(0.01),
                1 / 3,
            )
    for uneven in (False, True):
        X, y = sparse_table(uneven)
        peers = {
            "glum": glum_model(),
            "LinearRegression": LinearRegression(tol=1e-10),
            "Ridge by CG": Ridge(alpha=0, solver="sparse_cg", tol=1e-10),
        }
        yield Job(
            f"MSE, sparse 1,000,000 x 2,000, {'uneven' if uneven else 'even'} columns",
            lambda X=X, y=y: sf.fit(X, y).beta,
            {
                name: lambda model=model, X=X, y=y: coefficients(model.fit(X, y))
                for name, model in peers.items()
            },
            close(1e-8),
            2,
        )


def peak_bytes(*data, **options):
    tracemalloc.start()
    sf.fit(*data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report():
    losses = ("mse", "mae", "huber", "mm")
    print(f"\n| Peak memory over the data's (target: 5x) | {' | '.join(losses)} |\n|---|--:|--:|--:|--:|")
    for count, uneven in [*CASES, (20_000, False)]:
        frame = table(count, uneven)
        ratios = (peak_bytes(frame, "y", loss=loss) / frame.memory_usage().sum() for loss in losses)
        print(f"| {label(count, uneven)} | {' | '.join(f'{ratio:.1f}x' for ratio in ratios)} |")
    X, y = sparse_table(False)
    stored = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes + y.nbytes
    print(f"| sparse 1,000,000 x 2,000, with its p x p matrices | {peak_bytes(X, y) / stored:.1f}x | | | |")
