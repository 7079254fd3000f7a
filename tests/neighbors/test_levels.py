"""Categories in k-NN, against brute force on a 0/1 column for every level."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import steadfit as sf
from steadfit.data.dataset import as_dataset
from steadfit.neighbors.points import Points
from tests.neighbors.brute import brute
from tests.neighbors.test_differential import Streamed
from tests.reference import HARD

FAULTS = HARD.parent / "faults"


def one_hot(numbers, codes, n, w, scale):
    """Coordinates, from the first n rows, whose Euclidean distance is the one that the manual states."""
    parts = [x[:, None] / (np.cov(x[:n], aweights=w, ddof=0) ** 0.5 if scale else 1) for x in numbers.T]
    for column in codes:
        indicators = np.eye(column.max() + 1)[column]
        shares = np.average(indicators[:n], 0, w)
        parts.append(indicators / np.sqrt(1 - shares @ shares if scale else 2))
    return np.hstack(parts)


def table(numbers, codes, rows=slice(None)):
    columns = {f"x{j}": values[rows] for j, values in enumerate(numbers.T)}
    return columns | {f"c{j}": [f"level {code}" for code in values[rows]] for j, values in enumerate(codes)}


@pytest.mark.parametrize("seed", range(36))
def test_predictions_and_losses_equal_brute_force(seed, monkeypatch):
    rng, n = np.random.default_rng(seed), 200
    sizes = rng.choice([2, 3, 7, 40], 1 + seed % 4)
    codes = [(size * rng.random(n) ** rng.choice([1, 3])).astype(int) for size in sizes]
    codes = [np.r_[column, rng.choice(column, 30)] for column in codes]
    numbers = rng.standard_normal((n + 30, seed % 3))
    numbers = numbers.round() if rng.random() < 0.5 else numbers
    y, w = (
        rng.standard_normal(n),
        [None, rng.integers(1, 4, n) * 1.0, rng.lognormal(0, 1, n)][rng.integers(3)],
    )
    scale, by_distance = rng.random(2) < 0.6
    k = int(rng.integers(1, 40))
    if seed % 5:  # every category of more than two levels is wide
        monkeypatch.setattr("steadfit.neighbors.metric.AXES", 2)
        monkeypatch.setattr("steadfit.neighbors.levels.FEW_CELLS", 0)
        monkeypatch.setattr("steadfit.neighbors.levels.MOST_SPLITS", rng.choice([0, 2, 3]))
    if method := [None, "tree", "float32"][rng.integers(3)]:
        monkeypatch.setattr(Points, "_quickest", lambda *_: method)
    data = as_dataset(table(numbers, codes, slice(n)), y, weights=w)
    if rng.random() < 0.4:
        data = replace(data, rows=Streamed(data.rows, np.sort(rng.integers(0, n, 2))))
    settings = {"scale": scale, "weighting": "distance" if by_distance else "uniform"}
    X = one_hot(numbers, codes, n, w, scale)

    found = sf.knn(data, k=k, **settings).predict(table(numbers, codes, slice(n, None)))
    np.testing.assert_allclose(found, brute(X[:n], y, X[n:], k, w, False, by_distance, tie=1e-12), atol=1e-9)
    if w is None:
        r = y - brute(X[:n], y, X[:n], k, w, False, by_distance, leave_out=True, tie=1e-12)
        assert sf.knn(data, max_k=k, **settings).tuning.held_out[-1] == pytest.approx(np.mean(r * r / 2))


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("tuning_rows", [None, 60])
def test_neither_the_names_of_levels_nor_the_order_of_columns_matter(scale, tuning_rows):
    rng = np.random.default_rng(0)
    codes, numbers = [rng.integers(0, size, 400) for size in (2, 4, 50)], rng.integers(0, 9, (400, 2)) * 1.0
    y = (codes[1] + numbers[:, 0] + rng.standard_normal(400)).round()
    first = table(numbers, codes)
    second = dict(reversed(table(numbers, [column.max() - column for column in codes]).items()))
    one, other = (sf.knn(each, y, scale=scale, tuning_rows=tuning_rows) for each in (first, second))
    np.testing.assert_allclose(other.tuning.held_out, one.tuning.held_out)
    np.testing.assert_allclose(other.predict(second), one.predict(first))


def test_two_levels_are_a_column_of_zeros_and_ones():
    rng = np.random.default_rng(0)
    x, code, y = rng.standard_normal(200), (rng.random(200) < 0.2) * 1, rng.standard_normal(200)
    named, X = table(x[:, None], [code]), np.c_[x, code]
    for scale in True, False:
        expected = sf.knn(X, y, 5, scale=scale).predict(X)
        np.testing.assert_allclose(sf.knn(named, y, 5, scale=scale).predict(named), expected)


def test_sparse_rows_equal_dense_ones_up_to_a_limit(monkeypatch):
    X = sparse.random_array((3000, 100), density=0.03, format="csr", rng=0)
    y = X.sum(axis=1)
    expected = sf.knn(X.toarray(), y, k=3).predict(X[:50].toarray())
    np.testing.assert_allclose(sf.knn(X, y, k=3).predict(X[:50]), expected)
    monkeypatch.setattr("steadfit.neighbors.compact.MAX_WRITTEN", 1000)
    with pytest.raises(sf.DataError, match="3,000 rows x 100 columns is over the limit"):
        sf.knn(X, y)


def test_many_levels_are_never_written_out():
    rng = np.random.default_rng(0)
    code = rng.permutation(np.arange(40_000) % 1000)
    data = as_dataset(table(np.zeros((40_000, 0)), [code]), code + rng.standard_normal(40_000))
    tracemalloc.start()
    model = sf.knn(data, max_k=60, tuning_rows=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.errors.residuals.std() < 1.2  # the noise alone
    assert peak < 30e6  # rows x levels would take 320 MB


@pytest.mark.parametrize("source", ["memory", "streamed", "dask"])
@pytest.mark.parametrize("scale", [True, False])
def test_renaming_the_baseline_changes_no_prediction(source, scale):
    new, found = {"x": [5.0], "kind": ["cyan"]}, []
    for name in "knn_baseline.csv", "knn_baseline_renamed.csv":
        data = FAULTS / name
        if source == "dask":
            data = pytest.importorskip("dask.dataframe").read_csv(data, blocksize=1000)
        found.append(sf.knn(data, "y", k=10, scale=scale, stream=source == "streamed" or None).predict(new))
    rows = np.genfromtxt(FAULTS / "knn_baseline.csv", None, delimiter=",", skip_header=1)
    x, kind, y = (np.array(column) for column in zip(*rows.tolist(), strict=True))
    codes = np.unique(np.append(kind, "cyan"), return_inverse=True)[1]
    X = one_hot(np.append(x, 5.0)[:, None], [codes], len(y), None, scale)
    np.testing.assert_allclose(found, 2 * [brute(X[:-1], y, X[-1:], 10, tie=1e-12)])
