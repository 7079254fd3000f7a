"""Dask arrays held by a cluster of two worker processes."""

import pickle
import time
from contextlib import contextmanager

import dask
import dask.array as da
import numpy as np
from distributed import LocalCluster, wait

import steadfit as sf
from benchmarks.data import size
from benchmarks.harness import Job, close
from steadfit.data.dataset import as_dataset


@contextmanager
def two_workers():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, cluster.get_client():
        yield


def persisted(n, p, height):
    """Gaussian columns and t(2) noise, made on the workers."""
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n, p), chunks=(height, p))
    X, y = dask.persist(X, 1 + X @ np.linspace(-1, 1, p) + rng.standard_t(2, n, chunks=height))
    wait([X, y])
    return X, y


def peers(X, y):
    """`lstsq` gets its column of ones ready made."""
    from dask_ml.linear_model import LinearRegression

    with_ones = da.hstack([da.ones((len(X), 1), chunks=(X.chunks[0], 1)), X]).rechunk({1: -1}).persist()
    wait(with_ones)

    def dask_ml():
        model = LinearRegression(solver="newton").fit(X, y)  # its quickest solver, and one without a penalty
        return np.append(model.intercept_, model.coef_)

    return {"dask lstsq": lambda: da.linalg.lstsq(with_ones, y)[0].compute(), "dask-ml": dask_ml}


def jobs():
    with two_workers():
        for n, p, height in ((10_000, 10, 2_500), (4_000_000, 10, 500_000), (200_000, 100, 25_000)):
            X, y = persisted(n, p, height)
            name = f"MSE, {size(n, p)} in {X.npartitions} partitions"
            yield Job(name, lambda X=X, y=y: sf.fit(X, y).beta, peers(X, y), close(1e-6), 2)


def traffic(X, y, loss):
    """Seconds for the fit, and the bytes that the client received in each pass."""
    dataset, received = as_dataset(X, y), []
    reduce = dataset.rows.reduce

    def measured(*arguments):
        result = reduce(*arguments)
        received.append(len(pickle.dumps(result)))
        return result

    dataset.rows.reduce = measured
    start = time.perf_counter()
    assert sf.fit(dataset, loss=loss).converged
    return time.perf_counter() - start, received


def report():
    """The figures behind the estimate in docs/large-data.md. Tiny partitions show the scheduler's cost."""
    print(
        "\n| Rows x 10 | Partitions | Loss | Passes | Seconds | MB to the client |\n|--:|--:|---|--:|--:|--:|"
    )
    losses = ("mse", "huber", "mae", "mm")
    with two_workers():
        for n, count, tried in ((2_000_000, 2, losses), (20_000_000, 20, losses), (50_000, 500, ["mse"])):
            X, y = persisted(n, 10, n // count)
            sf.fit(X, y)  # the workers import Steadfit
            for loss in tried:
                seconds, sizes = traffic(X, y, loss)
                print(
                    f"| {n:,} | {count:,} | {loss} | {len(sizes)} | {seconds:.2f} | {sum(sizes) / 1e6:.3g} |"
                )
