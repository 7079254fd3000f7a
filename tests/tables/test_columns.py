"""What columns become, for fitting and for new data."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadfit as sf
from steadfit.data.dataset import as_dataset
from tests.tables.samples import HEADER, assert_reads, expected, matrix, notes, read, records, text

ROWS = records()
PANDAS = pd.DataFrame(ROWS, columns=HEADER)
POLARS = pl.DataFrame(ROWS, HEADER, orient="row")
FRAMES = {
    "pandas": PANDAS,
    "pandas objects": PANDAS.astype(object),
    "pandas extensions": PANDAS.astype({"city": "category", "height": "Float64", "y": "Int64"}),
    "pandas sparse": PANDAS.astype({"height": pd.SparseDtype(float), "y": pd.SparseDtype(int)}),
    "pandas times": PANDAS.assign(day=pd.to_datetime(PANDAS.day, utc=True).dt.tz_convert("Asia/Tokyo")),
    "pandas text": PANDAS.astype(str),
    "polars": POLARS,
    "polars types": POLARS.cast({"city": pl.Categorical, "day": pl.Datetime("ns"), "y": pl.Decimal(9, 2)}),
    "lazy": POLARS.lazy(),
    "arrow": POLARS.to_arrow(),
    "dict": POLARS.to_dict(as_series=False),
    "records": POLARS.to_dicts(),
    "record array": PANDAS.to_records(index=False),
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames_of_every_kind(name):
    dataset = assert_reads(FRAMES[name], ROWS)
    assert dataset.encoding.names == ("city=Köln", "city=New York", "day", "height", "price")
    assert dataset.encoding.kinds == ("category", "category", "time", "number", "number")
    assert dataset.encoding.origins == ("city", "city", "day", "height", "price")
    np.testing.assert_array_equal(matrix(dataset.encoding, FRAMES[name]), expected(ROWS)[0])


@pytest.mark.parametrize("columns", [HEADER[:4], ["height", "price"]])
@pytest.mark.parametrize("frame", [PANDAS, POLARS], ids=["pandas", "polars"])
def test_targets_and_weights_by_name_or_beside_the_frame(frame, columns):
    w = np.arange(30) % 3 + 1
    both = frame.assign(w=w) if frame is PANDAS else frame.with_columns(w=w)
    X, y = expected(ROWS)
    for data, target, weights in (
        (both[[*columns, "y", "w"]], "y", "w"),
        (both[[*columns, "y", "w"]], both["y"], both["w"]),
        (frame[columns], frame["y"], w),
        (frame[columns], list(y), list(w)),
        (both[["w", *columns]], y[:, None], "w"),
    ):
        block = read(data, target, weights=weights)[1]
        np.testing.assert_array_equal(block.X, X if len(columns) == 4 else X[:, 3:])
        assert block.y.tolist() == y.tolist() and block.w.tolist() == w.tolist()


def test_a_reordered_index_is_refused():
    with pytest.raises(sf.DataError, match="different orders"):
        as_dataset(PANDAS[["height"]], PANDAS["y"][::-1])


def test_features_choose_or_name_the_columns_of_an_array():
    X, y = expected(ROWS)
    for features, names, columns in (
        ([4, 2], ("x4", "x2"), X[:, [4, 2]]),
        (["x3", "x3^2"], ("x3", "x3^2"), np.c_[X[:, 3], X[:, 3] ** 2]),
        (list("abcde"), tuple("abcde"), X),
    ):
        dataset, block = read(X, y, features=features)
        assert dataset.encoding.names == names
        np.testing.assert_array_equal(block.X[:, 0], columns[:, 0])
        np.testing.assert_array_equal(matrix(dataset.encoding, X), columns)


def test_powers():
    height = PANDAS.height.to_numpy()
    dataset, _ = read(PANDAS, features="height", powers="height:3")
    np.testing.assert_allclose(dataset.encoding.encode(PANDAS)[0], np.c_[height, height**2, height**3])
    assert dataset.encoding.kinds == ("number", "power", "power")
    assert dataset.encoding.encode([2, 3])[0].tolist() == [[2, 4, 8], [3, 9, 27]]


def test_columns_that_cannot_help_are_left_out_and_named():
    frame = PANDAS.assign(name=[f"P{i}" for i in range(30)], blank=None, remark=["odd"] + [None] * 29)
    said = notes(assert_reads(frame, ROWS))
    assert "'name': text that differs" in said and "'blank': no values" in said and "'remark': empty" in said


def test_codes_and_words_are_categories_but_remarks_among_measurements_are_not():
    frame = pd.DataFrame({"rooms": ["1", "2", "3+"] * 20, "age": [*map(str, range(45)), *["unknown"] * 15]})
    dataset, block = read(frame, np.arange(60))
    assert dataset.encoding.names == ("rooms=2", "rooms=3+", "age") and block.n == 45


def test_one_word_among_few_numbers_is_a_stray():
    dataset, block = read({"x": ["1", "1", "two", "0"], "y": [1, 2, 3, 4]})
    assert dataset.encoding.names == ("x",) and block.ids.tolist() == [0, 1, 3]


def test_categories_on_request_keep_case_and_order_numbers():
    frame = {"gene": ["AA", "Aa", "aa"] * 2, "zone": [10, 9, 2] * 2, "y": range(6)}
    names = read(frame, categories="gene,zone")[0].encoding.names
    assert names == ("gene=Aa", "gene=aa", "zone=9", "zone=10")


def test_a_code_for_missing(write):
    for content in ("x,y\n1,1\n-999,2\n3,3\n", "x,y\n$1,1\n-999.0,2\n$3,3\n"):
        assert read(write(content), missing="-999", blanks="drop")[1].y.tolist() == [1, 3]


def test_only_fitted_rows_give_categories():
    frame = {"k": list("ababcd"), "w": [1, 1, 1, 1, 0, 1], "y": [1, 2, 3, 4, 5, None]}
    dataset, _ = read(frame, weights="w")
    X, reasons = dataset.encoding.encode({"k": ["B ", "c", "d", None]})
    assert dataset.n_dropped == 1 and X[0].tolist() == [1] and np.isnan(X[1:]).all()
    assert "'c', which is not a category" in reasons[1] and reasons[3] == "'k' is missing"


def test_new_files_give_one_row_for_each_row(write, small_chunks):
    encoding = read(PANDAS)[0].encoding
    rows = records(200, seed=1)
    lines = text(rows, ";", number=lambda x: str(x).replace(".", ",")).splitlines()
    lines[50], lines[100], lines[150] = "Bonn;2021-01-01;tall;1;1", "Bonn;1", ";;;;"
    X, reasons = encoding.encode(write("\n".join(lines)))
    assert sorted(reasons) == [49, 99, 149] and np.isnan(X[[49, 99, 149]]).all()
    np.testing.assert_array_equal(
        np.delete(X, [49, 99, 149], 0), np.delete(expected(rows)[0], [49, 99, 149], 0)
    )


def test_new_data_is_matched_by_name(write):
    encoding = read(PANDAS, features="height,price")[0].encoding
    assert matrix(encoding, pd.DataFrame({"PRICE": [2], "other": [0], "height": [1]})).tolist() == [[1, 2]]
    assert matrix(encoding, write("price,height\n$2,1\n")).tolist() == [[1, 2]]
    assert np.isnan(matrix(encoding, write("price,height\n2%,1\n"))).all()
    with pytest.raises(sf.DataError, match=r"no column 'price'. Did you mean 'prize'"):
        matrix(encoding, {"height": [1], "prize": [2]})


def test_a_blank_line_in_a_single_column_is_a_row(write):
    encoding = read(PANDAS, features="height")[0].encoding
    np.testing.assert_array_equal(matrix(encoding, write("height\n1,5\n\n2\n"))[:, 0], [1.5, np.nan, 2])


def test_the_fitted_notation_settles_new_data(write):
    encoding = read(write("x,y\n13/01/1970,1\n14/01/1970,2\n"))[0].encoding
    assert matrix(encoding, {"x": ["02/01/1970"]}).tolist() == [[1]]
    encoding = read(write("x;y\n1.200;1,5\n950;2\n"))[0].encoding
    assert matrix(encoding, write("x\n2.500\n")).tolist() == [[2500]]
    assert matrix(encoding, write("x,z\n2.500,1.5\n")).tolist() == [[2.5]]


def test_one_row_of_a_frame_is_matched_by_name():
    X = matrix(read(PANDAS)[0].encoding, PANDAS.iloc[4, ::-1])
    np.testing.assert_array_equal(X, expected(ROWS)[0][4:5])


@pytest.mark.parametrize("name", ["*", "^c.*$"])
def test_names_are_never_patterns(write, name):
    assert_reads(write(text(ROWS, header=[name, "^d$", *HEADER[2:]]) + "\n"), ROWS)


def test_a_dash_is_missing_only_among_numbers():
    dataset, block = read({"rhesus": list("+-+-+"), "x": ["1", "2", "3", "4", "-"], "y": range(5)})
    assert dataset.encoding.names == ("rhesus=-", "x") and block.n == 4


def test_groups_and_times_beside_the_rows():
    dataset, block = read(PANDAS, groups="city", time="day")
    codes = block.extras["group"]
    assert {"city", "day"} & set(dataset.encoding.origins) == {"day"} and codes[0] == codes[3] != codes[1]
    assert block.extras["time"].tolist() == expected(ROWS)[0][:, 2].tolist()
    with pytest.raises(sf.DataError, match="'Bonn' at row 0"):
        read(PANDAS, time="city")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"features": "hieght"}, sf.DataError, "Did you mean 'height'"),
        ({"features": "height,y"}, sf.UsageError, "both the target and a feature"),
        ({"weights": "price"}, sf.DataError, "negative at row"),
        ({"powers": {"city": 2}}, sf.DataError, "no powers"),
        ({"powers": {"height": 99}}, sf.UsageError, "from 1 to 20"),
        ({"seperator": ";"}, sf.UsageError, "Did you mean separator"),
        ({"encoding": "hex"}, sf.UsageError, "no text encoding"),
    ],
)
def test_wrong_choices(options, error, message):
    with pytest.raises(error, match=message):
        read(PANDAS.assign(price=PANDAS.price - 3000), **options)


def test_limits():
    codes = pl.int_range(300_003, eager=True) % 100_001
    with pytest.raises(sf.DataError, match="more than 100,000 categories"):
        read({"k": "c" + codes.cast(pl.String)}, np.ones(len(codes)))
    with pytest.raises(sf.DataError, match="more than 5,000 columns"):
        read({name: [f"c{i % 900}" for i in range(2700)] for name in "abcdefg"}, np.ones(2700))


def run(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)


def test_arrays_and_frames_of_numbers_need_no_polars():
    done = run(
        "import sys, pandas, steadfit as sf\n"
        "sf.fit([1, 2, 4], [1, 2, 3]).predict([5])\n"
        "frame = pandas.DataFrame({'x': [1, 2, 4], 'y': [1, 2, 3]})\n"
        "sf.fit(frame, 'y').predict(frame)\n"
        "print('polars' in sys.modules)"
    )
    assert done.stdout == "False\n", done.stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_files_can_be_read_after_fork(write):
    done = run(
        "import multiprocessing, steadfit as sf\n"
        "def job(path): return sf.fit(path, 'y').predict(path).tolist()\n"
        f"paths = [{str(write(text(ROWS)))!r}]\n"
        "here = job(*paths)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    print(pool.map_async(job, paths).get(40) == [here])"
    )
    assert done.stdout == "True\n", done.stderr
