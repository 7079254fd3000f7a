import os
import pickle
import signal

import dask
import dask.array as da
import numpy as np
import pytest

import steadfit as sf
from steadfit.data.dataset import as_dataset

HEIGHTS = (0, 1, 700, 0, 3, *[10] * 20, 96, 0)


def table(n=1000):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 3))
    return X, 1 + X @ [2, -1, 0.5] + rng.standard_t(3, n)


def split(values, heights=HEIGHTS):
    return da.from_array(values, (heights, *values.shape[1:]))


def test_rows_come_once_each_and_in_order():
    X, y = table()
    w = np.arange(1000) % 3
    block = as_dataset(split(X), split(y), weights=split(w)).rows.collect()
    for found, expected in zip(
        (block.X, block.y, block.w, block.ids), (X, y, w, np.arange(1000)), strict=True
    ):
        np.testing.assert_array_equal(found, expected[w > 0])


def test_a_sample_does_not_depend_on_the_partitions():
    X, y = table()
    first, second = (as_dataset(split(X, heights), y).rows.sample(50) for heights in (HEIGHTS, (1000,)))
    assert first.n == 50
    np.testing.assert_array_equal(first.ids, second.ids)
    np.testing.assert_array_equal(first.X, X[first.ids])


@pytest.mark.parametrize(
    "arrange",
    [
        lambda X, y: (da.from_array(X, (333, 2)), da.from_array(y, 90)),
        lambda X, y: (split(X.astype("f4")), y.round().astype(int).tolist()),
        lambda X, y: (split(X[:, 0]), split(y[:, None])),
        lambda X, y: (split(X)[split(y) > 0], split(y)[split(y) > 0]),
    ],
    ids=["other chunks", "other types", "other shapes", "unknown lengths"],
)
def test_any_arrangement_of_arrays(arrange):
    X, y = arrange(*table())
    expected = sf.fit(*dask.compute(X, y))
    fit = sf.fit(X, y)
    np.testing.assert_allclose(fit.beta, expected.beta, rtol=1e-12)
    np.testing.assert_allclose(fit.predict(X), expected.predict(X.compute()), rtol=1e-9)


def spoil(values, rows, value):
    values = values.copy()
    values[rows] = value
    return split(values)


@pytest.mark.parametrize(
    ("arrange", "message"),
    [
        (lambda X, y: (spoil(X, ([810, 990], 2), np.nan), y, None), "NaN.* row 810, column 2"),
        (lambda X, y: (split(X), np.ma.masked_array(y, np.arange(1000) == 702), None), "y has NaN.* row 702"),
        (lambda X, y: (split(X), y, spoil(y * y, 705, -1)), "negative value, -1, at row 705"),
        (lambda X, y: (split(X), y, spoil(y * y, 705, np.inf)), "weights has infinity at row 705"),
        (lambda X, y: (split(X), y, 0 * y), "weights are zero"),
        (lambda X, y: (split(X), y[1:], None), "1000 rows but y has 999"),
        (lambda X, y: (split(X), X, None), "one value a row"),
        (lambda X, y: (split(X)[:0], y[:0], None), "empty"),
        (lambda X, y: (split(X * 1j), y, None), "real numbers"),
        (lambda X, y: (split(np.full(1000, "tall")), y, None), "numbers"),
    ],
)
def test_mistakes_are_named_as_in_memory(arrange, message):
    X, y, w = arrange(*table())
    with pytest.raises(sf.DataError, match=message):
        sf.fit(X, y, weights=w)


def test_data_that_changes_between_passes_is_refused():
    X, y = table()
    shaky = split(y).map_blocks(lambda part: part + np.random.default_rng().random(len(part)))
    with pytest.raises(sf.DataError, match="changed between two passes"):
        sf.fit(split(X), shaky, loss="huber")


@pytest.mark.parametrize(("loss", "n"), [("mse", 100_000), ("huber", 10**6), ("mae", 10**6), ("mm", 10**6)])
def test_most_rows_never_reach_the_client(client, loss, n):
    rng = da.random.default_rng(0)
    X = rng.standard_normal((n, 3), chunks=(n // 4, 3))
    dataset = as_dataset(*dask.persist(X, X.sum(axis=1) + rng.standard_t(3, len(X), chunks=n // 4)))
    reduce, received = dataset.rows.reduce, []

    def measured(*arguments):
        result = reduce(*arguments)
        received.append(len(pickle.dumps(result)))
        return result

    dataset.rows.reduce = measured
    fit = sf.fit(dataset, loss=loss)
    assert fit.converged
    assert 0 < sum(received) < 0.15 * X.nbytes
    assert (np.abs(fit.coef - 1) < 5 * fit.stderr).all()
    assert max(received) < 0.15 * X.nbytes


@pytest.mark.parametrize("loss", ["huber", "mae"])
def test_a_worker_killed_in_mid_fit(client, loss, tmp_path):
    n, mark = 300_000, tmp_path / "killed"
    X, y = table(n)
    dataset = as_dataset(*dask.persist(da.from_array(X, (n // 6, 3)), da.from_array(y, n // 6)))
    reduce, passes, here = dataset.rows.reduce, [], os.getpid()

    def deadly(function, *merge):
        passes.append(function)
        armed = len(passes) == 2

        def run(block):
            if armed and block.ids[0] == 0 and os.getpid() != here and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return function(block)

        return reduce(run, *merge)

    dataset.rows.reduce = deadly
    fit = sf.fit(dataset, loss=loss)
    assert mark.exists()
    assert fit.converged
    assert fit.objective == pytest.approx(sf.fit(X, y, loss=loss).objective, rel=1e-9)


def test_a_fit_outlives_its_cluster(cluster, tmp_path):
    X, y = table()
    with cluster.get_client():
        fit = sf.fit(*dask.persist(split(X), split(y)))
    with pytest.raises(sf.DataError, match="cluster"):
        fit.errors()
    fit.save(tmp_path / "model.json")
    np.testing.assert_array_equal(sf.load(tmp_path / "model.json").predict(X), fit.predict(X))
