"""Every loss and solver gives the in-memory answer on streamed files and on a cluster."""

from functools import cache
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import steadfit as sf
from benchmarks.data import awkward
from steadfit.data.dataset import as_dataset

N = 6000
CUTS = (0, 0, 1, 2500, 2500, 2540, 5990, N)  # empty, tiny and large partitions
# Once every way of reading gives the same rows, solvers need only each kind of Rows.
KINDS = ["streamed csv", "Dask arrays", "cluster parquet"]
each_kind = pytest.mark.parametrize("pair", KINDS, indirect=True)


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r)

    def slope(self, r):
        return np.tanh(r)


@cache
def table():
    """Sorted by the target, with gaps, weights of 0, and a shop that lives in one small partition."""
    rng = np.random.default_rng(0)
    size, age = np.exp(rng.standard_normal(N)), 1e6 + rng.integers(0, 9, N)
    shop = rng.choice(["north", "south"], N)
    price = 2 * size - (age - 1e6) + 3 * (shop == "south") + (1 + size / 2) * rng.standard_t(3, N)
    frame = pd.DataFrame({"size": size, "age": age, "shop": shop, "w": rng.integers(0, 4, N), "price": price})
    frame = frame.sort_values("price", ignore_index=True)
    frame.loc[2505:2530, "shop"] = "kiosk"
    frame.loc[[0, 77, 5995], "size"] = np.nan
    return frame


def pieces():
    return [table()[start:stop] for start, stop in pairwise(CUTS)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("tables")
    (root / "csv").mkdir()
    (root / "parquet").mkdir()
    for i, piece in enumerate(pieces()):
        piece.to_csv(root / "csv" / f"{i}.csv", index=False)
        piece.to_parquet(root / "parquet" / f"{i}.parquet", index=False)
    return root


@pytest.fixture(scope="module")
def pair(request, folders, cluster):
    """The same table read in this way and into memory."""
    way, form = request.param.split()
    columns = {"target": "price", "weights": "w"}
    if way != "Dask":
        option = {"stream": True} if way == "streamed" else {"scheduler": cluster.scheduler_address}
        yield as_dataset(folders / form, **columns, **option), as_dataset(folders / form, **columns)
        return
    with cluster.get_client():
        memory = as_dataset(table(), **columns)
        if form == "frame":
            yield as_dataset(dd.from_map(lambda i: pieces()[i], range(len(CUTS) - 1)), **columns), memory
        else:
            block = memory.rows.collect()
            arrays, ids = (block.X, block.y, block.w), block.ids
            heights = tuple(np.diff(ids.searchsorted(CUTS)).tolist())
            X, y, w = (da.from_array(array, (heights, *array.shape[1:])).persist() for array in arrays)
            yield as_dataset(X, y, weights=w), as_dataset(*arrays[:2], weights=arrays[2])


@pytest.mark.parametrize("pair", [*KINDS, "streamed parquet", "Dask frame", "cluster csv"], indirect=True)
def test_the_same_rows_names_and_notes(pair):
    other, memory = pair
    assert not other.rows.in_memory
    assert (other.encoding, other.n_dropped, other.notes) == (memory.encoding, memory.n_dropped, memory.notes)
    found, expected = other.rows.collect(), memory.rows.collect()
    for name in ("X", "y", "w"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert list(map(other.place, found.ids)) == list(map(memory.place, expected.ids))


@pytest.mark.parametrize(
    "loss",
    ["mse", "huber", sf.Huber(2), "mae", sf.Quantile(0.95), "mm", LogCosh()],
    ids=lambda loss: getattr(loss, "name", loss),
)
@each_kind
def test_exact_fits_and_their_errors(pair, loss):
    other, memory = (sf.fit(dataset, loss=loss) for dataset in pair)
    assert other.converged
    assert other.n_rows == memory.n_rows
    assert other.objective == pytest.approx(memory.objective, rel=1e-9)
    if not isinstance(loss, LogCosh):
        np.testing.assert_allclose(other.stderr, memory.stderr, rtol=1e-6)


@pytest.mark.parametrize(
    ("solver", "loss"),
    [
        (sf.GradientDescent(), "mse"),
        (sf.GradientDescent(step=0.5, iterations=5), sf.Huber(2)),
        (sf.GradientDescent(step=0.5, iterations=5), "mae"),
        (sf.GridSearch(), "mse"),
        (sf.GridSearch(points=3, zoom=1), "mae"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
@each_kind
def test_visible_solvers(pair, solver, loss):
    other, memory = (sf.fit(dataset, loss=loss, solver=solver) for dataset in pair)
    assert other.status == memory.status
    assert other.objective == pytest.approx(memory.objective, rel=1e-9)


@each_kind
def test_stochastic_descent_comes_near(pair):
    fit = sf.fit(pair[0], solver=sf.SGD(epochs=5))
    assert fit.objective == pytest.approx(sf.fit(pair[1]).objective, rel=0.05)


@each_kind
def test_neighbours(pair):
    new = pair[1].rows.sample(20).X + 0.01
    other, memory = (sf.knn(dataset, k=7).predict(new) for dataset in pair)
    np.testing.assert_allclose(other, memory, rtol=1e-9)


@each_kind
def test_suspects(pair):
    other, memory = ([suspect.line for suspect in sf.outliers(dataset).suspects] for dataset in pair)
    assert other == memory


@pytest.mark.parametrize("loss", ["huber", "mae", sf.Quantile(0.98), "mm"], ids=str)
@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_table_large_enough_for_samples_and_bands(loss, client, tmp_path):
    X, y = awkward(300_000, 5)
    X[X[:, -1].argmax(), -1] = 0  # the median of an even number of rows is not unique
    columns = {**{f"x{j}": x for j, x in enumerate(X.T)}, "y": y}
    pd.DataFrame(columns).to_parquet(file := tmp_path / "sorted.parquet")
    heights = (7, 0, 199_993, 100_000)
    on_workers = da.from_array(X, (heights, 5)).persist(), da.from_array(y, (heights,)).persist()
    memory = sf.fit(X, y, loss=loss)
    for other in (sf.fit(file, "y", loss=loss, stream=True), sf.fit(*on_workers, loss=loss)):
        assert other.converged
        assert other.objective == pytest.approx(memory.objective, rel=1e-9)
        np.testing.assert_allclose(other.stderr, memory.stderr, rtol=1e-5)
