"""Data that looks like something else, and the reverse."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io

import steadfit as sf
from tests.tables.samples import matrix, notes, read
from tests.tables.test_formats import workbook


def lines(pattern, n=30, words=("",)):
    rng = np.random.default_rng(0)
    rows = enumerate(rng.uniform(10, 90, (n, 3)).round(2))
    return "".join(
        pattern.format(x=x, z=z, y=y, k=7 * i % n + 1, g=words[i % len(words)]) + "\n"
        for i, (x, z, y) in rows
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("header", "between", "line"),
    [
        ("x,z,y", "a,b,c\n", 202),
        ("x,z,y", "\nTable 2\nage,y,k\n", 204),
        ("x,y", "\na,b\n", 203),
        ("x,y", "Second,\na,b\n", 203),
        ("x,y", "y,x\n", 202),
        ("x,y", "year,cost\n", 202),
    ],
)
def test_a_second_table_is_refused(write, small_chunks, header, between, line, stream):
    body = lines(",".join(f"{{{name}}}" for name in header.split(",")), 200)
    with pytest.raises(sf.DataError, match=f"second table seems to start at line {line},"):
        read(write(f"{header}\n{body}{between}{body}"), stream=stream)


@pytest.mark.parametrize("between", ["unknown,refused\n" * 2, "\nlost,lost\n", "x,y\ncm,kg\n", "\n X,Y\n"])
def test_remarks_and_repeated_headers_start_no_table(write, between):
    body = lines("{x},{y}")
    assert read(write(f"x,y\n{body}{between}{body}"))[1].n == 60


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("words", [("EU", "NA", "NA"), ("K", "Na"), ("Nat", "Nan", "Bob"), ("None", "Low")])
def test_categories_that_look_missing_are_kept(write, small_chunks, words, stream):
    path = write("g,x,y\n" + lines("{g},{x},{y}", 300, words) + f"{words[0]},NA,1\n")
    dataset, block = read(path, stream=stream)
    assert block.n == 300 and set(dataset.encoding.inputs[0].levels) == set(words)
    new = write(f"x,g\n1,{words[1]}\n2,n/a\n", "new.csv")
    assert list(dataset.encoding.encode(new)[1]) == [1]


def test_a_header_that_starts_with_a_blank_can_repeat(write):
    dataset, block = read(write(",a,y\n0,1,2\n1,3,4\n2,5,7\n,a,y\n3,6,8\n4,7,9\n"))
    assert (dataset.encoding.names, block.n, dataset.n_dropped) == (("a",), 5, 0)


def test_na_is_missing_unless_there_is_a_sign(write):
    colours = write("g,y\n" + lines("{g},{y}", words=("red", "NA", "blue")))
    assert read(colours, blanks="drop")[1].n == 20
    assert read(pd.read_csv(colours, keep_default_na=False, dtype={"g": "category"}))[1].n == 30
    assert (
        read(write("g,y\n" + lines("{g},{y}", words=("EU", "NA", "APAC"))), missing="NA", blanks="drop")[1].n
        == 20
    )


@pytest.mark.parametrize(
    ("row", "kept"),
    [("Average,20,80", True), ("Total,20,80", True), ("Total,50,52", True), ("Total,,80", False)],
)
def test_a_label_is_believed_unless_the_numbers_deny_it(write, row, kept):
    body = lines("{g},{x},{y}", words=("Good", "Poor"))
    for content in (f"{body}{row}\n", f"{row}\n{body}"):
        assert read(write("g,x,y\n" + content))[1].n == 30 + kept


def test_a_row_of_averages_is_skipped(write):
    content = "g,x,y\n" + lines("{g},{x},{y}", words=("Good", "Poor"))
    x, y = read(write(content))[1].X[:, -1].mean(), read(write(content))[1].y.mean()
    assert read(write(f"{content}Average,{x:.0f},{y:.1f}\n"))[1].n == 30


def test_a_known_category_is_predicted_whatever_it_is_called(write):
    dataset, _ = read(write("g,x,y\n" + lines("{g},{x},{y}", words=("Good", "Average", "Total"))))
    for new in ("Good,5\nAverage,5\n", "Good,2\nGood,3\nTotal,5\n", "Total,500\nGood,2\nGood,3\n"):
        X, reasons = dataset.encoding.encode(write("g,x\n" + new, "new.csv"))
        assert len(X) == new.count("\n") and not reasons


@pytest.mark.parametrize("label", ["{} Total", "Total", "Summe {}"])
def test_totals_of_groups_are_skipped(write, small_chunks, label):
    groups = np.random.default_rng(0).integers(1, 99, (40, 5, 2))
    content = "g,x,y\n" + "".join(
        "".join(f"g{k},{x},{y}\n" for x, y in rows) + "{},{},{}\n".format(label.format(f"g{k}"), *rows.sum(0))
        for k, rows in enumerate(groups)
    )
    dataset, block = read(write(content))
    np.testing.assert_array_equal(block.y, groups[..., 1].ravel())
    assert "each holds totals" in notes(dataset)


@pytest.mark.parametrize("pattern", ['"{k}" {x} {y}', "{k}\t{x}\t{y}", "{k},{x},{y}", '"car {k}";{x};{y}'])
def test_row_names_from_r_in_any_order(write, pattern):
    separator = pattern[-4]
    dataset, block = read(write(f'"x"{separator}"y"\n' + lines(pattern)))
    assert dataset.encoding.names == ("x",)
    np.testing.assert_array_equal(block.y, np.array(lines("{y}").split(), float))


def test_lines_wrapped_in_quotes_are_named(write):
    with pytest.raises(sf.DataError, match="wrapped in one pair of quotes"):
        read(write('"x,""g"",y"\n' + lines('"{x},""a"",{y}"')))


@pytest.mark.parametrize(
    ("option", "advice"),
    [("tau", "Quantile"), ("delta", "Huber"), ("fit_intercept", "intercept="), ("sample_weight", "weights=")],
)
def test_a_keyword_from_elsewhere_gets_advice(option, advice):
    with pytest.raises(sf.UsageError, match=f"Write .*{advice}"):
        sf.fit(np.arange(5.0), np.arange(5.0), **{option: 0.3})


def test_true_and_false_in_a_sheet_stay_so(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["b", "y"], *([i % 2 == 0, i] for i in range(9))])
    dataset, block = read(path)
    assert block.X[:2, 0].tolist() == [1, 0]
    assert next(dataset.encoding.batches(path, cells=True)).cells["b"].dtype == pl.Boolean


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x\ntall\n1\n2\n", [np.nan, 1, 2]),
        ("id,x\nq,tall\nr,1\ns,2\n", [np.nan, 1, 2]),
        ("x\ncm\n1\n2\n", [1, 2]),
    ],
)
def test_a_slip_in_the_first_new_row_is_no_row_of_units(write, new, expected):
    encoding = read(write("x,y\n" + lines("{x},{y}")))[0].encoding
    np.testing.assert_array_equal(matrix(encoding, write(new, "new.csv"))[:, 0], expected)


def test_unquoted_thousands_are_not_taken_for_row_names(write):
    with pytest.raises(sf.DataError, match="not a regular table"):
        read(write("id,x,y\n" + lines("{k},{x},{k},500")))


def test_years_can_be_the_header(write):
    dataset, block = read(write("name,2019,2020\n" + lines("n{k},{x},{y}")), "3")
    assert dataset.encoding.names == ("2019",) and block.n == 30


def test_what_spreadsheets_write_for_months_and_errors(write):
    dataset, block = read(
        write("d,x,y\n" + "Jan-70,1,1\nFeb-70,2,2\nJan-71,1,4\nMar-71,#DIV/0!,3\n" * 2), blanks="drop"
    )
    assert block.X[:3].tolist() == [[0, 1], [31, 2], [365, 1]] and dataset.n_dropped == 2


def test_a_matlab_matrix_with_a_row_for_each_variable(tmp_path):
    X = np.random.default_rng(0).normal(size=(3, 20))
    scipy.io.savemat(tmp_path / "a.mat", {"X": X, "y": X[0] ** 2})
    np.testing.assert_array_equal(read(tmp_path / "a.mat")[1].X, X.T)


@pytest.mark.parametrize(("gap", "place"), [("\n", "line 32"), (",\n", "line 32"), ("\n\n", "lines 32, 33")])
def test_a_gap_that_may_part_two_tables_is_named(write, gap, place):
    body = lines("{x},{y}")
    assert f"after a gap at {place}," in notes(read(write(f"x,y\n{body}{gap}{body}\n"))[0])
    assert "gap" not in notes(read(write(f"x,y\n{gap}{body}{gap}"))[0])
    assert "gap" not in notes(read(write("x,y\n" + body.replace("\n", "\n" + gap)))[0])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("early", "late"), [("995", "1.000"), ("1.005", "995"), ("5", "2.000")])
@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_late_thousands_are_doubted_as_early_ones_are(write, request, stream, early, late, separator, mark):
    if stream:
        request.getfixturevalue("small_chunks")
    content = "x|y\n" + "".join(f"{early if i < 400 else late}|{i}.5\n" for i in range(800))
    with pytest.raises(sf.DataError, match="thousands separator"):
        read(write(content.replace(".", mark).replace("|", separator)), stream=stream)
