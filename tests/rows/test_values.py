"""Formulas, blanks and absorbed columns give the same rows from every source, and the right ones."""

import datetime

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadfit as sf
from steadfit.data import values
from steadfit.data.dataset import as_dataset
from steadfit.rows import ArrayRows
from steadfit.rows.draw import sample_by_content
from tests.reference import shared

rng = np.random.default_rng(1)
N = 200
FRAME = pd.DataFrame(
    {
        "a": rng.uniform(1, 5, N),
        "b": rng.normal(size=N),
        "g": rng.choice(list("pqr"), N),
        "y": rng.uniform(1, 9, N),
    }
)
HOLED = FRAME.assign(b=FRAME.b.mask(np.arange(N) % 5 == 0), g=FRAME.g.mask(np.arange(N) % 20 == 1))
SOURCES = ["frame", "file", "streamed", "dask", "not held"]


@pytest.fixture(params=SOURCES)
def read(request, tmp_path, monkeypatch):
    def read(frame, target, **options):
        if request.param == "not held":
            monkeypatch.setattr("steadfit.data.base.built", values.BuiltRows)
            monkeypatch.setattr(values, "block_rows", lambda design: 37)
        if request.param in ("file", "streamed"):
            frame.to_csv(tmp_path / "t.csv", index=False)
            return as_dataset(tmp_path / "t.csv", target, stream=request.param == "streamed", **options)
        return as_dataset(dd.from_pandas(frame, 3) if request.param == "dask" else frame, target, **options)

    return read


def test_a_formula_reads_only_its_columns(read):
    dataset = read(HOLED.assign(note=["1", "?!"] * 100), "log(y) ~ sqrt(a) + I(a^2)")
    block = dataset.rows.collect()
    assert_allclose(block.X, np.c_[FRAME.a**0.5, FRAME.a**2])
    assert_allclose(block.y, np.log(FRAME.y))
    assert_allclose(dataset.values.collect().y, FRAME.y)
    assert dataset.notes == () and dataset.rows.reduce(lambda block: block.n) == N


def test_blanks_are_filled_beyond_a_fifth(read):
    dataset = read(HOLED, "y")
    block, names = dataset.rows.collect(), dataset.encoding.names
    assert names == ("a", "b", "b=(blank)", "g=q", "g=r", "g=(blank)") and dataset.n_dropped == 0
    expected = [
        HOLED.b.fillna(HOLED.b.median()),
        HOLED.b.isna(),
        HOLED.g == "q",
        HOLED.g == "r",
        HOLED.g.isna(),
    ]
    assert_allclose(block.X[:, 1:], np.array(expected, float).T)
    assert "Filled blanks in 50 of 200 rows" in dataset.notes[0] and "--blanks drop" in dataset.notes[0]
    assert read(HOLED, "y", blanks="drop").n_dropped == 50


def test_just_a_fifth_is_left_out(read):
    dataset = read(HOLED, "y", exclude="g")
    assert dataset.n_dropped == 40 and "--blanks fill" in dataset.notes[1]
    assert read(HOLED, "y", exclude="g", blanks="fill").n_dropped == 0


def test_rows_with_no_target_take_no_part_in_the_choice(read):
    dataset = read(HOLED.assign(y=HOLED.y.mask(HOLED.b.isna())), "y")
    assert not dataset.encoding.fills and dataset.n_dropped == 50


def test_a_row_of_rounded_sums_is_not_filled():
    sums = FRAME[["a", "y"]].sum().round(1)
    dataset = as_dataset(pd.concat([HOLED, sums.to_frame().T]), "y")
    assert dataset.encoding.fills and dataset.rows.collect().n == N


def test_counts_take_part_as_repeats():
    counted = HOLED.assign(n=np.where(HOLED.isna().any(axis=1), 1, 2))
    assert not as_dataset(counted, "y", counts="n").encoding.fills


def test_another_model_of_the_same_rows(read):
    dataset, formula = read(FRAME, "y"), "sqrt(y) ~ g * log(a) + poly(b, 2)"
    ours, theirs = dataset.encoded(formula).rows.collect(), as_dataset(FRAME, formula).rows.collect()
    assert_allclose(np.c_[ours.X, ours.y], np.c_[theirs.X, theirs.y], atol=1e-12)


def test_terms_learn_from_the_rows_given(read):
    dataset = read(HOLED, "y")
    half = dataset.values.collect().take(slice(100))
    filled = dataset.encoded("y ~ b", learn_from=half).rows.collect().X[:, 0]
    assert_allclose(filled, HOLED.b.fillna(HOLED.b[:100].median()))


@pytest.mark.parametrize("formula", ["log(y) ~ a", "b ~ log(y)"])
def test_the_log_of_zero_names_its_line(formula, tmp_path):
    FRAME.assign(y=FRAME.y.mask(FRAME.index == 7, 0)).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(sf.DataError, match=r"line 9.*'y' is 0"):
        as_dataset(tmp_path / "t.csv", formula, stream=True)


def test_a_tilde_in_a_name():
    assert as_dataset(FRAME.rename(columns={"y": "y ~ a"}), "y ~ a").encoding.names == (
        "a",
        "b",
        "g=q",
        "g=r",
    )


@pytest.mark.parametrize("options", [{"features": "a"}, {"powers": "a:2"}, {"exclude": "a"}])
def test_a_formula_alone_chooses_its_terms(options):
    with pytest.raises(sf.UsageError, match="formula"):
        as_dataset(FRAME, "y ~ a", **options)


def test_formulas_over_arrays():
    X, y = FRAME[["a", "b"]].to_numpy(), FRAME.y.to_numpy()
    for dataset in (
        as_dataset(X, y, formula="log(y) ~ x0:x1"),
        as_dataset(X, FRAME.y.rename("price"), formula="log(y) ~ u:v", features=["u", "v"]),
        as_dataset(np.c_[X, y], "log(x2) ~ x0:x1"),
        as_dataset(da.from_array(X, 60), y, formula="log(y) ~ x0:x1"),
        as_dataset(FRAME[["a", "b"]], np.log(y), formula="a:b"),
    ):
        block = dataset.rows.collect()
        assert_allclose(np.c_[block.X, block.y], np.c_[X.prod(axis=1), np.log(y)])


def test_nan_in_an_array_is_filled_on_request():
    X = HOLED[["a", "b"]].to_numpy()
    fit, known = sf.fit(X, FRAME.y, blanks="fill"), np.nan_to_num(X, nan=np.nanmedian(X[:, 1]))
    written = np.c_[known, np.isnan(X[:, 1])]
    assert_allclose(fit.predict(X), sf.fit(written, FRAME.y).predict(written))
    with pytest.raises(sf.DataError, match="NaN"):
        sf.fit(X, FRAME.y)


@pytest.mark.parametrize(
    "ids", [np.arange(N) // 2, 10**18 + np.arange(N) // 2 * 999, np.arange(N) // 2 + 0.5]
)
def test_absorbed_columns_are_categories_whatever_they_hold(read, ids):
    dataset = read(FRAME[["a", "y"]].assign(id=ids), "y", absorb="id", cluster="id")
    block = dataset.rows.collect()
    assert dataset.encoding.names == ("a",) and dataset.notes == ()
    assert_array_equal(dataset.values.collect().X[:, 1], block.extras["group"])
    assert_array_equal(np.flatnonzero(np.diff(block.extras["group"])), np.arange(1, N - 1, 2))


def test_absorbed_values_follow_the_columns_of_an_array(tmp_path):
    X, ids = FRAME[["a", "b"]].to_numpy(), np.arange(N) % 7
    sf.fit(X, FRAME.y, absorb=ids, cluster=ids // 2).save(tmp_path / "model.json")
    model, written = sf.load(tmp_path / "model.json"), np.c_[X, np.eye(7)[ids, 1:]]
    assert_allclose(model.predict(np.c_[X, ids]), sf.fit(written, FRAME.y).predict(written))
    with pytest.raises(sf.DataError, match="3 columns"):
        model.predict(X)


def test_a_dataset_takes_a_formula_but_no_roles():
    dataset = as_dataset(FRAME, "y")
    assert as_dataset(dataset, "y ~ a").encoding.names == ("a",)
    with pytest.raises(sf.UsageError, match="read without a group"):
        as_dataset(dataset, cluster="g")


@pytest.mark.parametrize("n_distinct", [3, 40, 10**9])
def test_a_sample_by_content(n_distinct):
    table = np.random.default_rng(0).integers(0, n_distinct, (20_000, 3)).astype(float)
    distinct, counts = np.unique(table, axis=0, return_counts=True)
    shuffled = rng.permutation(table)
    first, *others = (
        sample_by_content(rows, 1000, columns)
        for rows, columns in (
            (ArrayRows(table[:, 1:], table[:, 0]), {"u": 0, "v": 1}),
            (ArrayRows(shuffled[:, :0:-1], shuffled[:, 0]), {"v": 0, "u": 1}),
            (
                ArrayRows(distinct[:, 1:], distinct[:, 0], counts + 0.0, None, {"count": counts}),
                {"u": 0, "v": 1},
            ),
        )
    )
    for other in others:
        assert_array_equal(np.c_[other.y, other.w], np.c_[first.y, first.w])
    assert first.n < 1200 and np.average(first.y, weights=first.w) == pytest.approx(
        table[:, 0].mean(), rel=0.1
    )


@pytest.mark.parametrize(
    "zone", ["America/New_York", datetime.timedelta(hours=-3), datetime.timedelta(hours=5.5)]
)
def test_hours_are_those_of_the_local_clock(read, zone):
    zone = zone if isinstance(zone, str) else datetime.timezone(zone)
    times = pd.Series(pd.date_range("2021-03-10", periods=N, freq="h", tz=zone))
    frame = pd.DataFrame({"t": times, "y": times.dt.hour})
    fit = sf.fit(read(frame, "y ~ hour(t)"))
    assert_allclose(fit.coef, np.arange(1, 24), atol=1e-9)
    assert_allclose(fit.predict(frame), frame.y, atol=1e-9)
    assert_allclose(
        read(frame, "y").rows.collect().X[:, 0], [t.timestamp() / 86400 for t in times], rtol=1e-14
    )


@pytest.mark.parametrize("n_na", [60, 150])
def test_a_common_na_among_words_is_a_level(n_na, tmp_path):
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.index < n_na, "NA"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert_allclose(
        sf.fit(tmp_path / "t.csv", "y").coef[:2], sf.fit(frame.replace("NA", "none"), "y").coef[:2]
    )


def test_a_column_with_values_only_where_the_target_is_missing():
    frame = HOLED.assign(y=HOLED.y.mask(HOLED.g.notna()))
    dataset = as_dataset(frame, "y", blanks="fill")
    assert dataset.encoding.names == ("a", "b") and "Left out column 'g'" in dataset.notes[1]


def test_ridge_on_ames_predicts_every_later_sale():
    ames = pl.read_csv(shared("tables/ames.csv.gz"), infer_schema_length=None)
    earlier, later = (ames.filter((pl.col("Yr.Sold") == 2010) == is_last) for is_last in (False, True))
    dataset = as_dataset(earlier, "price")
    errors = sf.fit(dataset, penalty="ridge").predict(later) - later["price"].to_numpy()
    assert np.isfinite(errors).all() and np.abs(errors).mean() < 20_000 and len(dataset.notes) < 5
