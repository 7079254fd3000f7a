import gzip
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter

import steadfit as sf
from tests.reference import shared
from tests.tables.samples import HEADER, assert_reads, expected, notes, read, records, text

ROWS = records()
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i + 1, 1, row)
    return path


def test_parquet(tmp_path):
    FRAME.write_parquet(tmp_path / "a [1].parquet")
    assert assert_reads(tmp_path / "a [1].parquet", ROWS).place(3) == "row 3"
    (tmp_path / "a.gz").write_bytes(gzip.compress((tmp_path / "a [1].parquet").read_bytes()))
    assert_reads(tmp_path / "a.gz", ROWS)


def test_sheets(tmp_path):
    other = records(seed=1)
    page = [["Survey"], [], HEADER, ["", "", "cm", "$", "kg"], *ROWS, [], ["Total", "", 1, 2, 3]]
    path = workbook(tmp_path / "book.xlsx", About=[["Read me"]], First=page, Second=[HEADER, *other])
    dataset = assert_reads(path, ROWS)
    assert dataset.rows.collect().ids[0] == 6 and dataset.n_dropped == 0 and "'First'" in notes(dataset)
    assert_reads(path, other, sheet="second")
    assert_reads(path, other, sheet="3")
    with pytest.raises(sf.DataError, match=r"no sheet 'Secnd'. Did you mean 'Second'"):
        read(path, sheet="Secnd")


def test_text_among_the_numbers_of_a_sheet(tmp_path):
    rows = [["x", "y"], *([1.234, i] for i in range(300)), ["2.5", 1], ["tall", 2]]
    dataset, block = read(workbook(tmp_path / "book.xlsx", Data=rows))
    assert block.X[:, 0].tolist() == [1.234] * 300 + [2.5] and "row 304 ('tall')" in notes(dataset)


def test_matlab(tmp_path):
    X, y = expected(ROWS)
    scipy.io.savemat(
        tmp_path / "a.mat", {"X": X[:, :4], "price": X[:, 4:], "y": y, "k": 3, "title": "Survey"}
    )
    dataset = assert_reads(tmp_path / "a.mat", ROWS)
    assert dataset.encoding.names == ("X1", "X2", "X3", "X4", "price") and "'k', 'title'" in notes(dataset)
    scipy.io.savemat(tmp_path / "b.mat", {"data": {"city": np.array(FRAME["city"], object), "y": y}})
    assert read(tmp_path / "b.mat")[0].encoding.names == ("city=Köln", "city=New York")


def test_matlab_in_hdf5_says_how_to_save_it(write):
    with pytest.raises(sf.DataError, match=r"version 7.3.*-v7"):
        read(write(b"MATLAB 7.3 MAT-file".ljust(600), "a.mat"))


def test_folders_and_globs(write, tmp_path):
    write(text(ROWS[:10]), "all/a.csv")
    write(text([]), "all/b.csv")
    write("", "all/_SUCCESS")
    FRAME[10:].select(HEADER[::-1]).rename(str.upper).write_csv(tmp_path / "all/c.csv")
    for data in (tmp_path / "all", str(tmp_path / "all/*.csv"), sorted(tmp_path.glob("all/*.csv"))):
        dataset = assert_reads(data, ROWS)
        label = dataset.rows.collect().ids[10]
        assert dataset.line(label) == 2 and dataset.place(label) == f"line 2 of {tmp_path / 'all/c.csv'}"


def test_folder_names_can_hold_a_column(tmp_path):
    rows = sorted(ROWS, key=lambda row: row[0])
    for (city,), part in FRAME.group_by("city"):
        (tmp_path / f"city={city}").mkdir()
        part.drop("city").write_parquet(tmp_path / f"city={city}" / "0.parquet")
    assert_reads(tmp_path, rows, features=HEADER[:4])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("x,z\n1.5,2\n", "b.csv lacks 'y' and adds 'z'"),
        ("x;y\n1,5;2\n", "b.csv decimal commas"),
        ("x,y\nlow,2\n", "b.csv"),
        ("", "b.csv is empty"),
    ],
)
def test_files_that_do_not_match(write, tmp_path, second, message):
    write("x,y\n" + "".join(f"{i}.5,{i}\n" for i in range(40)), "a.csv")
    write(second + "high,3\n" * 20 * ("low" in second), "b.csv")
    with pytest.raises(sf.DataError, match=message):
        read(tmp_path)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "mat"])
def test_damaged_files_give_a_result_or_a_clear_error(tmp_path, suffix):
    path, rng = tmp_path / f"a.{suffix}", random.Random(0)
    writers = {"parquet": FRAME.write_parquet, "xlsx": FRAME.write_excel}
    writers.get(suffix, lambda path: scipy.io.savemat(path, {"x": np.arange(99), "y": np.ones(99)}))(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-40])
    with pytest.raises(sf.DataError, match="truncated or damaged"):
        read(path)
    for _ in range(3 if suffix == "mat" else 20):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        try:
            assert np.isfinite(read(path)[1].X).all()
        except sf.DataError as error:
            assert str(error).endswith(".")


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
@pytest.mark.parametrize(
    ("name", "target", "shape"),
    [
        ("height_weight_genders.csv", "Weight", (10_000, 2)),
        ("housing.csv", "median_house_value", (20_433, 12)),
        ("winequality-white.csv", "quality", (4898, 11)),
        ("Concrete_Data.xls", "Concrete compressive strength(MPa, megapascals)", (1030, 8)),
    ],
)
def test_real_files_fit_with_only_a_target(name, target, shape, loss):
    fit = sf.fit(shared(f"real/{name}"), target, loss=loss)
    assert fit.converged and (fit.n_rows, len(fit.coef)) == shape


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["kind", "y"])
        sheet.write_column(1, 1, range(6))
        sheet.merge_range("A2:A4", "a")
        sheet.merge_range("A5:A7", "b")
    assert read(tmp_path / "book.xlsx")[1].X[:, 0].tolist() == [0, 0, 0, 1, 1, 1]


def test_parquet_keeps_the_order_of_a_pandas_categorical(tmp_path, small_chunks, monkeypatch):
    pytest.importorskip("pyarrow")
    sizes = pd.Categorical(["high"] * 300 + ["mid", "low", None] * 100, ["low", "unused", "mid", "high"])
    pd.DataFrame({" size": sizes, "y": sizes.codes}).to_parquet(
        path := tmp_path / "a.parquet", row_group_size=200
    )
    dataset, block = read(path)
    assert dataset.encoding.names == ("size=mid", "size=high")
    assert (block.y == block.X @ [2, 3]).all()
    monkeypatch.setattr("steadfit.tables.sources.formats.find_spec", lambda name: None)
    assert "pip install pyarrow" in read(path)[0].notes[-2]
