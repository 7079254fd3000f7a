"""k-nearest neighbours, on unscaled columns."""

from functools import partial

import faiss
import numpy as np
import polars as pl
from pykdtree.kdtree import KDTree
from scipy import sparse
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors

import steadfit as sf
from benchmarks.data import SHARED, awkward, gaussian, size
from benchmarks.harness import Job, best_time, close

K, MAX_K = 10, 200


def _algorithms(n, p):
    """scikit-learn's contenders on all cores, less those that take many seconds here."""
    names = ["brute"] * (p > 3 or n <= 10_000) + ["kd_tree"] * (p <= 12)
    return [(name, jobs) for name in names for jobs in ([-1] if n > 1000 else [None, -1])]


def _label(algorithm, jobs):
    return f"scikit-learn {algorithm}{'' if jobs else ', one job'}"


def _predicting(kind, X, y, queries, target, specialists=True):
    def sklearn(algorithm, jobs):
        return KNeighborsRegressor(K, algorithm=algorithm, n_jobs=jobs).fit(X, y).predict(queries)

    def flat():
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X.astype(np.float32))
        return y[index.search(queries.astype(np.float32), K)[1]].mean(axis=1)

    others = {"faiss (float32)": flat}
    if X.shape[1] <= 12:
        others["pykdtree"] = lambda: y[KDTree(X).query(queries, K)[1]].mean(axis=1)
    return Job(
        f"Fit and {len(queries):,} predictions, {kind}{size(*X.shape)}",
        lambda: sf.knn(X, y, k=K, scale=False).predict(queries),
        {_label(*setting): partial(sklearn, *setting) for setting in _algorithms(*X.shape)} | others,
        close(1e-9),
        target,
        shown_only=() if specialists else tuple(others),
    )


def _tuning(n, p, target):
    X, y = gaussian(n, p)
    largest = min(MAX_K, n - 1)

    def running_sum(algorithm, jobs):
        found = NearestNeighbors(n_neighbors=largest, algorithm=algorithm, n_jobs=jobs).fit(X).kneighbors()[1]
        residuals = y[:, None] - y[found].cumsum(axis=1) / np.arange(1, largest + 1)
        return (residuals**2).mean(axis=0) / 2

    return Job(
        f"Tune k from 1 to {largest}, {size(n, p)}",
        lambda: sf.knn(X, y, max_k=largest, scale=False).tuning.held_out,
        {_label(*setting): partial(running_sum, *setting) for setting in _algorithms(n, p)},
        close(1e-9),
        target,
    )


def _with_levels(n, n_levels):
    """Simulated. The peer gets a sparse 0/1 column for each level, scaled to give the same distances."""
    rng = np.random.default_rng(0)
    x, code = rng.standard_normal(n), rng.integers(0, n_levels, n)
    y = x + rng.standard_normal(n_levels)[code] + rng.standard_normal(n)
    table = pl.DataFrame({"x": x, "level": [f"level {k}" for k in code]})
    indicators = sparse.csr_array((np.full(n, 0.5**0.5), (np.arange(n), code)))
    X = sparse.hstack([x[:, None], indicators], format="csr")
    return Job(
        f"Fit and 2,000 predictions, {n:,} rows, {n_levels:,} levels",
        lambda: sf.knn(table, y, k=K, scale=False).predict(table[:2000]),
        {"scikit-learn brute": lambda: KNeighborsRegressor(K, n_jobs=-1).fit(X, y).predict(X[:2000])},
        close(1e-9),
        2,
    )


def jobs():
    # A process takes up the compiled tree once its searches would repay starting Numba: time it after that.
    best_time(_predicting("", *gaussian(100_000, 3), gaussian(10_000, 3, seed=1)[0], None).ours)
    for n, p in (100_000, 3), (40_000, 9), (20_000, 50):
        yield _predicting("", *gaussian(n, p), gaussian(10_000, p, seed=1)[0], 1.5)
    yield _predicting("awkward ", *awkward(40_000), awkward(10_000, seed=1)[0], 1)
    yield _with_levels(100_000, 1000)
    yield _tuning(10_000, 9, 2)
    for p in 1, 10, 100:
        yield _predicting("", *gaussian(200, p), gaussian(200, p, seed=1)[0], 1, specialists=False)
    for p in 1, 10:
        yield _tuning(200, p, 1)


def report():
    if (diamonds := SHARED / "tables" / "diamonds.csv.gz").exists():
        seconds = best_time(lambda: sf.knn(diamonds, "price")).seconds
        print(f"\nTuning k on diamonds, from its file and with its categories: {seconds:.2f} s (target: 2).")
