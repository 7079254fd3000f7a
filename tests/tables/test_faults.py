"""Simulated files that are easy to misread, with what least squares gives on the numbers they mean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import steadfit as sf
from tests.tables.samples import notes

FAULTS = Path(__file__).parents[1] / "data" / "faults"


def slope(fit, name):
    return fit.coef[list(fit.names).index(name)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("file", "target", "options", "n_rows", "name", "right"),
    [
        ("accounting_zero.csv", "sales", {}, 36, "rebate", 0.32436946),
        ("accounting_negative.csv", "score", {}, 30, "cash_flow", 0.0099452302),
        ("magnitude_suffix.csv", "revenue", {}, 30, "funding", 5.0240306e-05),
        ("flagged_values.txt", "warm", {"features": "sun", "blanks": "drop"}, 31, "sun", 0.070174871),
        ("point_thousands.csv", "y", {"decimal": "comma"}, 100, "x", 5),
        ("duration_mixed.csv", "half_minutes", {}, 30, "ten_k", 3188.6825),
        ("duration_target.csv", "finish", {}, 25, "weekly_km", -19.264676),
        ("past_midnight.xlsx", "y", {}, 40, "z", 48),
        ("two_digit_year.csv", "premium", {"first_year": 1925}, 36, "born", -0.03339881),
        ("numeric_codes.csv", "price", {}, 50, "area", 2.0118903),
        ("sentinel.csv", "gas", {"missing": "-200"}, 56, "temp", -0.092604658),
        ("comment_header.txt", "4", {"features": "3", "header": False}, 36, "column3", 2.0065038),
        ("comment_header.txt", "4", {"features": "3"}, 36, "column3", 2.0065038),
        ("repeated_header.txt", "Jan", {"features": "1"}, 30, "Year (column1)", 2.0905451),
        ("doubling.csv", "y", {}, 13, "x", 3),
        ("stat_file.dta", "wage", {}, 25, "school", 0.6249661),
    ],
)
def test_right_values(request, file, target, options, n_rows, name, right, stream):
    if stream:
        request.getfixturevalue("small_chunks")
    fit = sf.fit(FAULTS / file, target, stream=stream, **options)
    assert fit.n_rows == n_rows and slope(fit, name) == pytest.approx(right, rel=1e-7)


@pytest.mark.parametrize(
    ("file", "target", "message"),
    [
        ("point_thousands.csv", "y", r"'1\.000' at line 22.*--decimal comma"),
        ("two_digit_year.csv", "premium", "'12/04/67' at line 3.*--first-year 19"),
        ("comment_header.txt", "level", "date .* at line 4.*--no-header"),
    ],
)
def test_a_doubt_names_the_cell_and_the_option(file, target, message):
    with pytest.raises(sf.DataError, match=message):
        sf.fit(FAULTS / file, target)


def test_a_percentage_is_the_same_in_text_and_in_a_workbook():
    fit = sf.fit(FAULTS / "percent_scale.csv", "units")
    for new in (FAULTS / "percent_scale_new.xlsx", {"discount": ["10%", "30 %"]}):
        np.testing.assert_allclose(fit.predict(new), [130.152236, 189.793468], rtol=1e-8)


@pytest.mark.parametrize(
    ("file", "options", "means"),
    [
        ("codes_merged.csv", {"categories": "c"}, [10, 50, 20]),
        ("codes_long.csv", {"categories": "c"}, [10, 50, 90]),
        ("letter_case.csv", {}, [0, 5, 10]),
    ],
)
def test_a_category_is_its_text(file, options, means):
    for data in (FAULTS / file, pd.read_csv(FAULTS / file, dtype={"c": str})):
        fit = sf.fit(data, "y", **options)
        assert len(fit.names) == 2
        np.testing.assert_allclose(fit.predict(data)[:3], means, atol=1e-9)


def test_a_placeholder_is_named_for_files_and_frames():
    for data in (FAULTS / "sentinel.csv", pd.read_csv(FAULTS / "sentinel.csv")):
        said = notes(sf.fit(data, "gas").dataset)
        assert "'gas', 'temp', 'humidity', -200" in said and "--missing -200" in said


def test_ditto_marks_swallow_no_rows():
    fit = sf.fit(FAULTS / "ditto_marks.csv", "y")
    assert fit.n_rows == 1000 and fit.dataset.n_dropped == 0


def test_a_hidden_sheet_is_read_only_on_request():
    assert slope(sf.fit(FAULTS / "hidden_sheet.xlsx", "y"), "x") == pytest.approx(2.02, abs=0.01)
    assert slope(sf.fit(FAULTS / "hidden_sheet.xlsx", "y", sheet="Old"), "x") == pytest.approx(201.7, abs=0.1)


@pytest.mark.parametrize("file", ["half_hour_zone.parquet", "period.parquet"])
def test_times_in_parquet_are_those_of_the_frame(file):
    frame = pd.read_parquet(FAULTS / file)
    when = frame["when"].dt.start_time if "period" in file else frame["when"].dt.tz_convert(None)
    days = (when - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for data in (FAULTS / file, frame):
        encoding = sf.fit(data, "y").encoding
        for new in (FAULTS / file, frame):
            np.testing.assert_allclose(encoding.encode(new)[0][:, 0], days, rtol=1e-15)
    assert "\n" in next(encoding.batches(FAULTS / file, cells=True)).cells.write_csv()
