"""What cells mean: the same in every format, at any size, and for new rows."""

import datetime as dt
import io
import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pyreadstat
import pytest
import scipy.io
import scipy.sparse

import steadfit as sf
from steadfit.tables.field import VERSION_1, Field
from steadfit.tables.new_rows import read_new
from steadfit.tables.sources import files
from tests.tables.samples import notes, read
from tests.tables.test_formats import workbook


def day(year, month, date):
    return (dt.date(year, month, date) - dt.date(1970, 1, 1)).days


def values(field, new, **reading):
    return np.concatenate([chunk.values[0] for chunk in read_new(new, [field], 2, True, False, reading)])


@pytest.fixture(params=["csv", "streamed", "xlsx", "parquet", "pandas"])
def table(request, tmp_path):
    """Cells as the column x beside a target, in one of the formats."""

    def table(cells):
        frame = pl.DataFrame({"x": cells, "y": np.arange(len(cells)) % 7})
        path = tmp_path / "table"
        if request.param == "xlsx":
            return workbook(path, Data=[frame.columns, *frame.rows()])
        if request.param == "pandas":
            return frame.to_pandas()
        (frame.write_parquet if request.param == "parquet" else frame.write_csv)(path)
        return path

    if request.param == "streamed":
        request.getfixturevalue("small_chunks")
    return table


MEANINGS = {
    "accounts": {
        " $-   ": 0,
        "$(1,200.50)": -1200.5,
        "($3.00)": -3,
        "$ 7.25": 7.25,
        "12.-": 12,
        "5.8-": -5.8,
        "-$2.00": -2,
        "4.50-": -4.5,
    },
    "euros": {"- €": 0, "(1.200,50) €": -1200.5, "€ –": 0, "3,25 €": 3.25},
    "magnitudes": {"$916K": 916e3, "$2.5M": 2.5e6, "$1.5 billion": 1.5e9, "$800": 800, "$2bn": 2e9},
    "bare magnitudes": {"830": 830, "1.5K": 1500, "12k": 12e3, "2.25M": 2.25e6},
    "trillions": {"$1.5T": 1.5e12, "$250B": 250e9, "$2 tn": 2e12},
    "rupees": {"Rs. 1,200.50": 1200.5, "Rs. 3": 3},
    "pesos": {"MXN 12.50": 12.5, "MXN -": 0},
    "yen": {"1200円": 1200, "35円": 35},
    "metres": {"5 m": 5, "7.5 m": 7.5, "0": 0},
    "percent": {"12%": 0.12, "0": 0, "(5%)": -0.05, "150 %": 1.5},
    "flags": {"1.5": 1.5, "2.5*": 2.5, "3.5#": 3.5, "7 **": 7, "4.5[1]": 4.5},
    "minutes": {"59:10": 3550 / 86400, "1:02:10": 3730 / 86400, "6:00.5": 360.5 / 86400},
    "long hours": {"25:30:00": 25.5 / 24, "120:00:00": 5, "1 day, 6:00:00": 1.25, "0 days 12:00:00": 0.5},
    "gaps": {"-0:45:00": -1 / 32, "+1:30:00": 1 / 16},
    "times of day": {"06:00": 0.25, "18:00": 0.75, "24:00": 1},
    "dates": {
        "3rd Sept 2020": day(2020, 9, 3),
        "2021Q3": day(2021, 7, 1),
        "2/2020": day(2020, 2, 1),
        "May 5, 1850": day(1850, 5, 5),
        "29.02.00": day(2000, 2, 29),
    },
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_cell_means_the_same_everywhere(table, name):
    cells, right = (np.repeat(list(part), 70).tolist() for part in (MEANINGS[name], MEANINGS[name].values()))
    dataset, block = read(data := table(cells))
    np.testing.assert_allclose(block.X[:, 0], right, rtol=1e-14)
    np.testing.assert_array_equal(dataset.encoding.encode(data)[0], block.X)
    for cell, value in MEANINGS[name].items():
        np.testing.assert_allclose(dataset.encoding.encode({"x": [cell]})[0], [[value]], rtol=1e-14)


@pytest.mark.parametrize(
    ("cells", "message", "option", "last"),
    [
        ([*(f"{k}.5" for k in range(300)), "<0.1"], "'<0.1'.*--numbers 'x'", {"numbers": "x"}, 0.1),
        ([*map(str, range(300)), "300+"], r"'300\+'.*--numbers 'x'", {"numbers": "x"}, 300),
        ([*(f"{k}.5" for k in range(300)), "7.5E"], "'7.5E'.*--numbers 'x'", {"numbers": "x"}, 7.5),
        (["995"] * 300 + ["1.005"], "'1.005'.*--decimal", {"decimal": "comma"}, 1005),
        (["1.000"] * 300 + ["500"], "'1.000'.*--decimal", {"decimal": "comma"}, 500),
        (["1:02:10"] * 300 + ["18:00"], "'18:00'.*--clock", {"clock": "m:s"}, 1080 / 86400),
        (["12:00"] * 300 + ["36:00"], "'36:00'.*--clock", {"clock": "h:m"}, 1.5),
        (
            ["13-Jan-85"] * 300 + ["13-Jan-65"],
            "'13-Jan-65'.*--first-year",
            {"first_year": 1925},
            day(1965, 1, 13),
        ),
    ],
    ids=range(8),
)
def test_a_stop_names_an_option_that_the_model_keeps(table, cells, message, option, last):
    with pytest.raises(sf.DataError, match=message):
        read(data := table(cells))
    dataset, block = read(data, **option)
    assert block.n == len(cells) and block.X[-1, 0] == pytest.approx(last)
    assert dataset.encoding.encode(table(cells[-1:]))[0][0, 0] == pytest.approx(last)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["1", "2", "3"] * 100 + ["5+"], ("1", "2", "3", "5+")),
        (["90210", "10001"] * 150 + ["02871"], ("02871", "10001", "90210")),
        (["3.1", "3.10"] * 200 + ["beta", "rc"] * 20, ("3.1", "3.10", "beta", "rc")),
        (["AaBb", "AABB", "aabb"] * 5, ("AABB", "AaBb", "aabb")),
        (["MW", "mW"] * 5, ("MW", "mW")),
        (["Male", "Male", "male", "MALE", "No", "No", "no"] * 5, ("Male", "No")),
        (["1B", "2B", "3B"] * 5, ("1B", "2B", "3B")),
        (["1B", "2K", "3B"] * 5, ("1B", "2K", "3B")),
    ],
    ids=range(8),
)
def test_codes_are_categories_by_their_text(table, cells, levels):
    dataset, block = read(data := table(cells))
    assert dataset.encoding.inputs[0].levels == levels and block.n == len(cells)
    np.testing.assert_array_equal(dataset.encoding.encode(data)[0], block.X)


@pytest.mark.parametrize("cell", ["<LOD", "3.5 ± 0.2", "3 1/2"])
def test_an_inexact_value_is_no_slip(table, cell):
    data = table([*(f"{k}.5" for k in range(99)), cell])
    with pytest.raises(sf.DataError, match=f"{cell!r}.*--missing"):
        read(data)
    assert read(data, missing=cell)[0].n_dropped == 1


def test_a_ditto_mark_means_the_same_everywhere(table):
    assert read(table(["a", '"', "b", '"', '"', "a"]))[1].X[:, 0].tolist() == [0, 0, 1, 1, 1, 0]


@pytest.mark.parametrize("first", [700, 990])
@pytest.mark.parametrize(("mark", "separator", "other"), [(".", ",", "comma"), (",", ";", "point")])
def test_thousands_are_doubted_whatever_other_columns_show(write, first, mark, separator, other):
    x = np.arange(first, 1020)
    lines = [f"{k:,}".replace(",", mark) + f"{separator}{k % 7}{mark}25\n" for k in x]
    path = write(f"x{separator}y\n" + "".join(lines))
    with pytest.raises(sf.DataError, match=f"'1{mark}000'.*--decimal"):
        read(path)
    np.testing.assert_array_equal(read(path, "x", features=[], decimal=other)[1].y, x)


def test_a_fixed_zone_is_read_without_changing_the_environment(tmp_path):
    zone = dt.timezone(dt.timedelta(hours=5, minutes=45))
    frame = pd.DataFrame({"x": pd.date_range("1970-01-02 05:45", periods=3, tz=zone), "y": [1, 2, 4]})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (tmp_path / "a.parquet", pyarrow.table(frame), frame.convert_dtypes(dtype_backend="pyarrow")):
        assert read(data)[1].X[:, 0].tolist() == [1, 2, 3]
    assert "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ


def test_only_a_stored_number_finds_its_level_by_value(write):
    field = Field("x", "category", levels=("01234", "3.1", "7"))
    assert values(field, {"x": np.array([1234, 3.1, 7])}).tolist() == [0, 1, 2]
    assert values(field, write("x,z\n3.10,1.5\n3.1,2\n7.0,2\n,3\n")).tolist() == [-2, 1, 2, -1]


def test_long_codes_in_a_frame_stay_apart():
    codes = pd.array([10**18 + 1, 10**18 + 2, None] * 3, "Int64")
    assert read(pd.DataFrame({"c": codes, "y": range(9)}), categories="c", blanks="drop")[
        0
    ].encoding.names == (f"c={codes[1]}",)


def test_a_declared_first_level_is_the_baseline():
    cells, order = ["low", "high", "mid"] * 3, ["unused", "mid", "low", "high"]
    for column in (pd.Categorical(cells, order), pl.Series(cells, dtype=pl.Enum(order))):
        assert read({"x": column, "y": range(9)})[0].encoding.names == ("x=low", "x=high")


def test_fields_of_version_1_read_as_they_did(write):
    old = Field("x", **VERSION_1)
    assert values(replace(old, unit="%"), {"x": ["12%"]}) == 12
    assert values(replace(old, unit="bn"), {"x": ["2.5bn"]}) == 2.5
    assert values(replace(old, decimal=","), write("x,z\n2.500,1\n")) == 2.5
    assert values(replace(old, kind="category", levels=("1", "3.1")), {"x": ["3.10", "01"]}).tolist() == [
        1,
        0,
    ]
    assert values(replace(old, kind="time"), {"x": ["36:00", "1:30:00"]}).tolist() == [1.5, 0.0625]
    assert values(replace(old, kind="time"), {"x": ["13/01/48"]}) == day(2048, 1, 13)
    assert values(replace(old, kind="category", levels=("1e+18",)), {"x": [10**18 + 1]}) == 0
    assert values(old, {"x": [dt.timedelta(hours=6)]}) == 0.25


def test_percentages_are_fractions_only_for_a_model_of_fractions():
    for x, right in (([0.1, 0.2, 0.4], 0.12), ([10, 20, 40], np.nan)):
        encoding = read({"x": x, "y": [1, 2, 3]})[0].encoding
        np.testing.assert_array_equal(encoding.encode({"x": ["12%"]})[0], [[right]])


def test_a_stored_duration_is_days_as_a_feature_and_seconds_as_a_target():
    spans = pd.to_timedelta([6, 12, 36], "h")
    clocks = [dt.time(6), dt.time(12), dt.time(18)]
    block = read({"x": spans, "at": pl.Series(clocks), "y": spans})[1]
    assert block.X.T.tolist() == [[0.25, 0.5, 1.5], [0.25, 0.5, 0.75]] and block.y[0] == 21_600


@pytest.mark.parametrize("frequency", ["Q", "M", "W", "W-WED", "D", "h", "min"])
def test_a_period_is_its_start(tmp_path, frequency):
    frame = pd.DataFrame({"x": pd.period_range("1969-12-20", periods=9, freq=frequency), "y": range(9)})
    frame.loc[4, "x"] = pd.NaT
    frame.to_parquet(tmp_path / "a.parquet")
    right = (frame["x"].dropna().dt.start_time - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for data in (frame, tmp_path / "a.parquet"):
        np.testing.assert_allclose(read(data)[1].X[:, 0], right, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "x", "kept"),
    [
        *(
            (name, np.arange(30), False)
            for name in ("id", "order_id", "PassengerId", "Invoice No", "rownames")
        ),
        *((name, np.arange(30), True) for name in ("x", "paid", "humid")),
        ("store_id", np.arange(30) % 5, True),
    ],
)
def test_unique_numbers_under_the_name_of_an_identifier(name, x, kept):
    frame = pd.DataFrame({name: x, "z": np.arange(30) ** 2, "y": np.arange(30) % 4})
    for data in (frame, io.StringIO(frame.to_csv(index=False))):
        assert (name in read(data)[0].encoding.names) == kept
    assert name in read(frame, features=[name])[0].encoding.names


@pytest.mark.parametrize(
    ("odd", "named"), [([-999], "-999"), ([9999], "9999"), ([-99.9] * 2, "-99.9"), ([-200], ""), ([99], "")]
)
def test_placeholders_are_named_in_any_chunk(write, small_chunks, odd, named):
    frame = pd.DataFrame({"x": [*np.linspace(20, 80, 500), *odd], "y": np.arange(500 + len(odd)) % 9})
    for data in (frame, frame.astype("float32"), write(frame.to_csv(index=False))):
        assert notes(read(data)[0]).partition("--missing ")[2].split(" ")[0] == named
        assert not named or read(data, missing=named)[1].n == 500


def test_many_levels_that_repeat_are_no_identifiers(write, monkeypatch):
    monkeypatch.setattr("steadfit.tables.text.decoding.BLOCK_BYTES", 50_000)
    codes = np.arange(60_000) % 20_000
    frame = pl.DataFrame(
        {"firm": [f"f{k:05}" for k in codes], "name": [f"n{k}" for k in range(60_000)], "y": codes}
    )
    dataset, block = read(write(frame.write_csv()))
    assert [len(field.levels) for field in dataset.encoding.inputs] == [20_000]
    np.testing.assert_array_equal(dataset.encoding.values(block.design)[0], codes)


@pytest.mark.parametrize("n", [20, 20_000])
@pytest.mark.parametrize(
    ("label", "figures", "skipped"),
    [
        ("Total", lambda rows: rows.sum(0), True),
        ("Total", lambda rows: [rows[:, 0].sum(), 50], True),
        ("Grand total", lambda rows: 3 * rows.sum(0), True),
        ("Average", lambda rows: rows.mean(0).round(1), True),
        ("a", lambda rows: rows.sum(0), True),
        ("a", lambda rows: rows.sum(0) + 1, False),
        ("Total", lambda rows: [20, 80], False),
        ("Average", lambda rows: rows.mean(0).round() + 1, False),
        ("Total Recall", lambda rows: [50, 50], False),
    ],
    ids=range(9),
)
def test_totals_go_by_one_rule_at_any_size(write, monkeypatch, n, label, figures, skipped):
    monkeypatch.setattr("steadfit.tables.text.decoding.BLOCK_BYTES", 60_000)
    rows = np.random.default_rng(0).integers(1, 99, (n, 2))
    lines = [f"{'ab'[i % 2]},{x},{y}\n" for i, (x, y) in enumerate(rows.tolist())]
    dataset, block = read(write("".join(["g,x,y\n", *lines, "{},{},{}\n".format(label, *figures(rows))])))
    assert block.n == n + (not skipped) and ("holds totals" in notes(dataset)) == skipped


@pytest.mark.parametrize("n", [20, 20_000])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("label", ["Total", "World", None])
def test_totals_are_found_in_every_format(tmp_path, n, first, label):
    rows = pl.DataFrame(np.random.default_rng(0).integers(1, 99, (n, 2)), ["x", "y"])
    parts = [rows, rows.sum()]
    if label:
        parts = [
            rows.with_columns(g=pl.Series(["a", "b"] * (n // 2))),
            rows.sum().with_columns(g=pl.lit(label)),
        ]
    frame = pl.concat(parts[::-1] if first else parts)
    frame.write_parquet(tmp_path / "a.parquet")
    for data in (io.StringIO(frame.write_csv()), tmp_path / "a.parquet", frame, frame.to_pandas()):
        dataset, block = read(data)
        assert block.y.tolist() == rows["y"].to_list() and "holds totals" in notes(dataset)


@pytest.mark.parametrize(("x", "reasons"), [(4950, {100: "the row holds totals"}), (7, {})])
def test_totals_among_new_rows_get_no_values(write, small_chunks, x, reasons):
    encoding = read({"x": [1, 2, 4], "y": [1, 2, 3]})[0].encoding
    path = write("name,x\n" + "".join(f"branch number {k},{k}\n" for k in range(100)) + f"Total,{x}\n")
    assert encoding.encode(path)[1] == reasons


def test_a_row_that_equals_the_only_other_nonzero_row_is_kept():
    rare = [1, *[0] * 20, 1]
    assert read(pd.DataFrame({"x": rare, "y": rare}))[1].n == 22


def test_a_series_in_which_each_row_sums_those_above_is_kept(write):
    assert read(write("x,y\n1,3\n" + "".join(f"{2**k},{3 * 2**k}\n" for k in range(40))))[1].n == 41


@pytest.mark.parametrize("header", ["g,x,y", "x,g,y", "x,y,g"])
def test_a_ditto_mark_repeats_the_cell_above(write, header):
    marks = ["a", '"', '"', "b", '"', "a", "a", "a", '"', "b", '"']
    lines = (
        ",".join({"g": g, "x": str(i * i), "y": str(i)}[c] for c in header[::2]) for i, g in enumerate(marks)
    )
    block = read(write("\n".join([header, *lines, ""])), features="g")[1]
    assert block.X[:, 0].tolist() == [0, 0, 0, 1, 1, 0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(("kind", "suffix"), [("dta", "dta"), ("sav", "sav"), ("xport", "xpt")])
def test_files_from_statistical_programs(tmp_path, kind, suffix):
    frame = pd.DataFrame({"x": [1.5, None, 3, 4], "sex": [2, 1, 1, 2], "y": [1, 2, 1, 2]})
    labels = {"sex": {1: "male", 2: "female"}, "y": {1: "no", 2: "yes"}}
    path = tmp_path / f"a.{suffix}"
    getattr(pyreadstat, f"write_{kind}")(
        frame, path, **{} if kind == "xport" else {"variable_value_labels": labels}
    )
    dataset, block = read(path, blanks="drop")
    assert dataset.encoding.names == ("x", "sex" if kind == "xport" else "sex=female")
    assert block.y.tolist() == [1, 1, 2] and dataset.n_dropped == 1
    np.testing.assert_array_equal(dataset.encoding.encode(path)[0][[0, 2, 3]], block.X)


def test_matlab_in_its_other_shapes(tmp_path):
    path, (X, Y) = tmp_path / "a.mat", np.random.default_rng(0).normal(size=(2, 2, 40))
    scipy.io.savemat(path, {"X": X, "Y": Y})
    np.testing.assert_array_equal(read(path, "Y1")[1].X, np.c_[X.T, Y[1]])
    scipy.io.savemat(path, {"X": scipy.sparse.csc_array(X.T), "y": Y[0]})
    np.testing.assert_array_equal(read(path)[1].X, X.T)
    kinds = np.array(["a", "", "b", "a"], object)
    rows = np.rec.fromarrays([kinds, np.arange(4.0).astype(object)], names="g,y")
    for content in ({"g": kinds, "y": np.arange(4.0)}, {"rows": rows}, {"study": {"rows": rows}}):
        scipy.io.savemat(path, content)
        dataset, block = read(path, blanks="drop")
        assert dataset.encoding.names == ("g=b",) and block.y.tolist() == [0, 2, 3]


def test_other_formats_are_named(write):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as inside:
        inside.writestr("a.csv", "x,y\n1,2\n")
    for content, name in (
        (archive.getvalue(), "a ZIP archive of 'a.csv'"),
        (pickle.dumps([1]), "a Python pickle"),
        ('[{"x": 1, "y": 2}]', "JSON"),
        (b"X\n\0\0\0\3", "R data"),
        (b"\x89HDF\r\n", "HDF5"),
    ):
        with pytest.raises(sf.DataError, match=f"it is {name}"):
            read(write(content))


def test_a_long_stream_is_copied_to_a_closed_file_that_goes_with_it(monkeypatch):
    monkeypatch.setattr(files, "PIPE_MEMORY", 4)
    [source] = files.find_sources(io.BytesIO(b"x,y\n1,2\n3,4\n"))
    path = source.content
    assert path.read_bytes() == b"x,y\n1,2\n3,4\n"
    del source
    assert not path.parent.exists()
