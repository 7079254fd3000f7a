"""Inputs whose indexes disagree are refused, and those that agree give the true coefficients."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit.sklearn import LinearRegressor

X = pd.DataFrame(np.random.default_rng(0).standard_normal((80, 2)), columns=["x", "z"])
Y = (2 * X.x - X.z).rename("y")
ORDER = np.random.default_rng(1).permutation(80)
DAYS = pd.date_range("2024-01-01", periods=80)


class Frame(pd.DataFrame):
    pass


def lazy(values, n=4):
    return dd.from_pandas(values, n)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sf.fit(X, Y[ORDER]),
        lambda: sf.fit(Frame(X), Y[ORDER]),
        lambda: sf.fit(X.x.rename(None), Y[ORDER]),
        lambda: sf.fit(X.drop(5), Y.drop(6)),
        lambda: sf.fit(X.drop(79), Y.drop(0)),
        lambda: sf.fit(X[:40], Y[40:]),
        lambda: sf.fit(X, Y.set_axis(ORDER.astype(object))),
        lambda: sf.fit({"x": lazy(X.x), "z": X.z[ORDER]}, Y.to_numpy()),
        lambda: sf.compare(X, Y, groups=pd.Series(ORDER % 5, ORDER)),
        lambda: sf.fit(X.set_axis(DAYS), Y.set_axis(DAYS[::-1])),
        lambda: sf.fit(X.to_numpy(), Y, weights=Y.abs()[ORDER]),
        lambda: sf.fit(X, Y.set_axis(DAYS), weights=Y.abs().set_axis(DAYS[::-1])),
        lambda: sf.fit(X.assign(y=Y), "y", weights=Y.abs()[ORDER]),
        lambda: sf.fit({"x": X.x, "z": X.z[ORDER], "y": Y}, "y"),
        lambda: sf.fit(X, Y).predict({"x": X.x, "z": X.z[ORDER]}),
        lambda: sf.knn(X, Y[ORDER].to_frame()),
        lambda: LinearRegressor().fit(X, Y[ORDER]),
        lambda: sf.fit(lazy(X.loc[ORDER[:60]]), Y[ORDER[:60]]),
        lambda: sf.fit(lazy(X.loc[ORDER]), Y[ORDER]),
        lambda: sf.fit(X.loc[ORDER], lazy(Y[ORDER])),
        lambda: sf.fit(lazy(X.drop(5)), lazy(Y.drop(70), 3)),
        lambda: sf.fit(lazy(X), dd.from_pandas(Y[ORDER], 3, sort=False)),
    ],
)
def test_indexes_that_disagree(call):
    with pytest.raises(sf.DataError, match=r"would be paired with .*to_numpy"):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: sf.fit(X.loc[ORDER], Y[ORDER]),
        lambda: sf.fit(Frame(X), Y.set_axis(np.arange(80.0))),
        lambda: sf.fit(X.set_axis(ORDER), Y.to_numpy()),
        lambda: sf.fit(X, Y.set_axis(DAYS)),
        lambda: sf.fit(X.set_axis(pd.Categorical(ORDER)), Y.set_axis(ORDER)),
        lambda: sf.fit({"x": X.x[ORDER], "z": X.z[ORDER].tolist()}, Y[ORDER]),
        lambda: sf.fit(lazy(X.loc[ORDER]), lazy(Y[ORDER], 3), weights=Y.abs()),
        lambda: sf.fit(X, lazy(Y)),
        lambda: sf.fit(
            X.set_axis(DAYS.tz_localize("UTC")), Y.set_axis(DAYS.tz_localize("UTC").tz_convert("CET"))
        ),
    ],
)
def test_indexes_that_agree(call):
    assert_allclose(call().coef, [2, -1])


@pytest.fixture
def two_files(tmp_path):
    table = X.assign(y=Y, w=1.0)
    table[:50].to_csv(tmp_path / "a.csv", index=False)
    table[50:][["z", "w", "x", "y"]].to_csv(tmp_path / "b.csv", index=False)
    return dd.read_csv(tmp_path / "*.csv")


def test_a_labelled_row_is_matched_to_the_names_of_an_array():
    fit = sf.fit(X.to_numpy(), Y.to_numpy(), features=["a", "b"])
    np.testing.assert_allclose(fit.predict(pd.Series({"b": 1.0, "a": 0.0})), fit.predict([[0.0, 1.0]]))


def test_partitions_are_matched_by_name(two_files):
    assert_allclose(sf.fit(two_files, "y", weights="w").coef, [2, -1])
    assert_allclose(sf.fit(two_files, "y", features="z,x").coef, [-1, 2])
    assert_allclose(sf.fit(X, Y).predict(two_files), Y)


@pytest.mark.parametrize("y", [Y, lazy(Y, 3)])
def test_partitions_that_each_count_from_zero_pair_by_position(two_files, y):
    assert_allclose(sf.fit(two_files[["x", "z"]], y).coef, [2, -1])


def test_a_partition_with_other_columns():
    parts = [X.assign(y=Y), X.assign(y=Y).rename(columns={"z": "v"})]
    frame = dd.from_map(lambda k: parts[k], [0, 1], meta=parts[0], enforce_metadata=False)
    with pytest.raises(sf.DataError, match=r"'[vz]'"):
        sf.fit(frame, "y")
