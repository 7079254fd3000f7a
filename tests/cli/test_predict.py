import csv
import datetime
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import steadfit as sf
from steadfit.cli import app


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """price = 1 + 2 size + 10 if the shop is b, with a little noise."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    size, shop = rng.uniform(0, 5, 200), np.resize(["a", "b"], 200)
    price = 1 + 2 * size + 10 * (shop == "b") + rng.normal(0, 0.01, 200)
    pl.DataFrame({"size": size, "shop": shop, "price": price}).write_csv("train.csv")
    fit = sf.fit("train.csv", "price")
    fit.save("model.json")
    return fit


def predict(*arguments, text=None, model="model.json"):
    if text is not None:
        with open("new.csv", "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
            file.write(text)
        arguments = ("new.csv", *arguments)
    result = CliRunner().invoke(app, ["predict", model, *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode(), newline=""))), result.stderr


def column(rows, name="prediction"):
    return np.array([float(row[name] or "nan") for row in rows])


def test_columns_are_matched_by_name_and_kept_as_written():
    rows, notes = predict(text="id,shop,size\n007,b,1.50\n008,a,-2\n")
    assert [(row["id"], row["size"], row["reason"]) for row in rows] == [
        ("007", "1.50", ""),
        ("008", "-2", ""),
    ]
    np.testing.assert_allclose(column(rows), [14, -3], atol=0.02)
    assert notes == ""


def test_unusable_rows_stay_in_place_with_a_reason():
    rows, notes = predict(text="size,shop\n1,a\n,a\n1,zebra\nlarge,b\n1e308,a\n2,b\n")
    np.testing.assert_allclose(column(rows), [3, np.nan, np.nan, np.nan, np.nan, 15], atol=0.02)
    assert [bool(row["reason"]) for row in rows] == [False, True, True, True, True, False]
    assert "zebra" in rows[2]["reason"]
    assert all(f"line {line}" in notes for line in (3, 4, 5, 6))


def test_notes_stay_brief():
    rows, notes = predict(text="size,shop\n" + "".join(f"1,shop {i // 9}\n" for i in range(900)))
    assert all(row["reason"] and not row["prediction"] for row in rows)
    assert "900 of 900" in notes
    assert len(notes.splitlines()) <= 12


@pytest.mark.parametrize("make", [sf.fit, sf.knn])
def test_intervals_keep_every_digit(make):
    model = make("train.csv", "price", powers={"size": 2})
    model.save("model.json")
    for options, level in ((["--interval"], 0.95), (["--level", "0.5"], 0.5)):
        rows, _ = predict("train.csv", *options)
        found = [column(rows, name) for name in ("prediction", "lower", "upper")]
        expected = [model.predict("train.csv"), *model.predict_interval("train.csv", level)]
        np.testing.assert_allclose(found, expected, rtol=2e-15)


def test_a_column_for_each_quantile():
    sf.quantiles("train.csv", "price", [0.1, 0.9]).save("model.json")
    rows, _ = predict("train.csv")
    assert np.mean(column(rows, "price") < column(rows, "quantile_0.1")) == pytest.approx(0.1, abs=0.02)
    assert np.mean(column(rows, "price") < column(rows, "quantile_0.9")) == pytest.approx(0.9, abs=0.02)
    with pytest.raises(sf.UsageError, match="--interval"):
        predict("train.csv", "--interval")


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\xa0=1", "\t=1", "-1e1+A1", "-1\n+A1"]


@pytest.mark.parametrize("file", ["new.csv", "new.parquet"])
def test_text_never_becomes_a_formula(file):
    texts = [*FORMULAS, "-1.5", "-1e-05", "+3", "-$1,200.50", "a=b"]
    frame = pl.DataFrame({"=name": texts, "size": 1.0, "shop": "a"})
    frame.write_csv("new.csv")
    frame.with_columns(pl.col("=name").cast(pl.Categorical)).write_parquet("new.parquet")
    rows, _ = predict(file)
    assert [row["'=name"] for row in rows] == ["'" * (text in FORMULAS) + text for text in texts]


def test_every_parquet_type_is_written():
    extras = {"l": [[1, 2]], "s": [{"a": 1}], "b": [b"\xff"], "t": [datetime.timedelta(1)], "^n.*$": [None]}
    pl.DataFrame({"size": [1], "shop": ["a"], "d": [datetime.date(2020, 1, 2)], **extras}).write_parquet(
        "n.parquet"
    )
    (row,), _ = predict("n.parquet")
    assert (row["l"], row["d"], row["^n.*$"]) == ("[1, 2]", "2020-01-02", "")


def test_an_earlier_prediction_is_kept():
    (row,), notes = predict(text="size,shop,prediction\n1,a,99\n")
    assert (row["prediction"], round(float(row["prediction_2"]))) == ("99", 3)
    assert "prediction_2" in notes


def test_no_rows_give_a_header(tmp_path):
    predict("-o", "out.tsv", text="size,shop\n")
    assert (tmp_path / "out.tsv").read_text() == "size\tshop\tprediction\treason\n"


def test_a_folder_comes_out_in_order(tmp_path, model):
    (tmp_path / "parts").mkdir()
    frame = pl.DataFrame({"size": np.arange(300_000) / 70_001, "shop": "b"})
    frame[:250_000].write_csv("parts/1.csv")
    frame[250_000:].write_csv("parts/2.csv")
    predict("parts", "-o", "out.csv")
    np.testing.assert_allclose(pl.read_csv("out.csv")["prediction"], model.predict(frame), rtol=1e-14)


@pytest.mark.parametrize("output", ["train.csv", "link.csv", "model.txt"])
def test_inputs_are_never_replaced(output, tmp_path):
    (tmp_path / "link.csv").symlink_to("train.csv")
    (tmp_path / "model.json").rename("model.txt")
    before = (tmp_path / output).read_bytes()
    with pytest.raises(sf.DataError, match="input"):
        predict("train.csv", "-o", output, model="model.txt")
    assert (tmp_path / output).read_bytes() == before


def test_a_missing_column_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(sf.DataError, match="shop"):
        predict("-o", "out.csv", text="size,colour\n1,red\n")
    assert {path.name for path in tmp_path.iterdir()} == {"train.csv", "model.json", "new.csv"}


def test_through_pipes():
    command = [sys.executable, "-m", "steadfit", "predict", "model.json", "-"]
    done = subprocess.run(command, input="size;shop\n1,5;B\n", capture_output=True, text=True, check=True)
    assert column(csv.DictReader(io.StringIO(done.stdout))) == pytest.approx([14], abs=0.02)


def test_whole_numbers_stored_as_floats_come_back_whole():
    cells = {"id": [1001.0, None], "huge": [1e300, 1.0], "size": [1.0, 2.5], "shop": ["a", "b"]}
    pl.DataFrame(cells).write_parquet("new.parquet")
    rows, _ = predict("new.parquet")
    assert [row["id"] for row in rows] == ["1001", ""]
    assert all(list(column(rows, name)) == cells[name] for name in ("huge", "size"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_is_named():
    with pytest.raises(sf.DataError, match="No space left"):
        predict("train.csv", "-o", "/dev/full")


def test_unbuffered_output_is_not_cut_short_in_silence(monkeypatch):
    class Narrow(io.BytesIO):
        def write(self, text):
            return super().write(text[:1000])

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out := Narrow()))
    app(["predict", "model.json", "train.csv"], standalone_mode=False)
    assert out.getvalue().count(b"\n") == 201


@pytest.mark.parametrize("output", ["out.pq", "out.XLSX", "out.csv.zst"])
def test_csv_is_never_written_under_another_formats_name(output):
    with pytest.raises(sf.UsageError, match="written as CSV"):
        predict("train.csv", "-o", output)


def test_a_row_far_outside_the_training_range_is_predicted_with_a_remark():
    rows, notes = predict(text="size,shop\n2,a\n1980,a\n,a\n")
    np.testing.assert_allclose(column(rows), [5, 3961, np.nan], rtol=0.01)
    assert [bool(row["reason"]) for row in rows] == [False, True, True]
    assert "A doubtful prediction for 1 of 3 rows" in notes
    assert f"line 3: {rows[1]['reason']}" in notes
    assert "size" in rows[1]["reason"]
