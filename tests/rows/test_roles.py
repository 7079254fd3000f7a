"""Groups, times and counts reach the rows alike, however they are given and wherever the rows are kept."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import steadfit as sf
from steadfit.data.dataset import as_dataset

rng = np.random.default_rng(0)
N = 300
FRAME = pd.DataFrame(
    {
        "x": rng.normal(size=N),
        "firm": rng.integers(5, 40, N) * 3,
        "town": rng.choice(["Ulm", "Bonn", "Kiel"], N),
        "day": rng.uniform(0, 9, N),
        "n": rng.integers(0, 4, N),
        "w": rng.uniform(1, 2, N),
        "y": rng.normal(size=N),
    }
)
NAMED = {"cluster": "firm,town", "time": "day", "counts": "n", "weights": "w"}
GIVEN = {"groups": [FRAME.firm, FRAME.town], "time": FRAME.day, "counts": FRAME.n, "weights": FRAME.w}
X = FRAME[["x", "day"]].to_numpy()


def csv(folder):
    FRAME.to_csv(folder / "panel.csv", index=False)
    return folder / "panel.csv"


WAYS = {
    "pandas": lambda folder: as_dataset(FRAME, "y", **NAMED),
    "polars": lambda folder: as_dataset(pl.DataFrame(FRAME.to_dict("list")), "y", **NAMED),
    "own series": lambda folder: as_dataset(FRAME, FRAME.y, **GIVEN),
    "beside a frame": lambda folder: as_dataset(FRAME[["x", "day"]], FRAME.y, **GIVEN),
    "arrays": lambda folder: as_dataset(X, FRAME.y, **GIVEN),
    "sparse": lambda folder: as_dataset(sparse.csr_array(X), FRAME.y, **GIVEN),
    "file": lambda folder: as_dataset(csv(folder), "y", **NAMED),
    "streamed": lambda folder: as_dataset(csv(folder), "y", stream=True, **NAMED),
    "dask frame": lambda folder: as_dataset(dd.from_pandas(FRAME, 3), "y", **NAMED),
    "dask arrays": lambda folder: as_dataset(da.from_array(X, (70, 1)), FRAME.y, **GIVEN),
}


@pytest.mark.parametrize("way", WAYS)
def test_roles_reach_the_rows(way, tmp_path):
    dataset, kept = WAYS[way](tmp_path), FRAME[FRAME.n > 0]
    block = dataset.rows.collect()
    assert_allclose(block.X, kept[["x", "day"]])
    assert_array_equal(block.extras["group"], np.unique(kept.firm, return_inverse=True)[1])
    assert_array_equal(block.extras["group2"], np.unique(kept.town, return_inverse=True)[1])
    assert_allclose(block.extras["time"], kept.day)
    assert_array_equal(block.extras["count"], kept.n)
    assert_allclose(block.w, kept.n * kept.w)
    assert list(dataset.roles) == ["group", "group2", "time", "count"] and dataset.n_dropped == 0


def test_long_codes_stay_apart():
    codes = 10**18 + np.arange(N) % 7
    for data in (FRAME[["x", "y"]], FRAME[["x", "town", "y"]]):
        assert_array_equal(
            as_dataset(data, "y", cluster=codes).rows.collect().extras["group"], codes - 10**18
        )


@pytest.mark.parametrize("spelt", ["{}", "Id-{}", "firm {}"])
@pytest.mark.parametrize("stream", [False, True])
def test_many_groups(spelt, stream, tmp_path, monkeypatch):
    monkeypatch.setattr("steadfit.tables.text.decoding.BLOCK_BYTES", 100_000)
    numbers = rng.integers(0, 20_000, 40_000)
    firms = np.array([spelt.format(k) for k in numbers])
    pl.DataFrame({"firm": firms, "x": 1.5, "y": numbers}).write_csv(tmp_path / "t.csv")
    block = as_dataset(tmp_path / "t.csv", "y", cluster="firm", stream=stream).rows.collect()
    order = numbers if spelt == "{}" else firms
    assert_array_equal(block.extras["group"], np.unique(order, return_inverse=True)[1])


@pytest.mark.parametrize(
    "options, words",
    [
        ({"counts": "w"}, "counts in 'w' must be whole numbers from 0, but are not at lines 2 "),
        ({"counts": "town"}, "counts must be numbers"),
        ({"counts": "y"}, "both the target and the counts"),
        ({"cluster": ["firm", "town", "n"]}, "one or two columns"),
        ({"cluster": "firm", "groups": "town"}, "mean the same"),
        ({"cluster": FRAME.firm}, "must be names"),
    ],
)
def test_mistakes(options, words, tmp_path):
    with pytest.raises((sf.DataError, sf.UsageError), match=words):
        as_dataset(csv(tmp_path), "y", **options)
