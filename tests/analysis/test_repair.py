"""Repaired frames and arrays, and cleaned files. All the tables are simulated."""

import csv

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import steadfit as sf
from steadfit.present.cleaned import write_clean


@pytest.fixture
def parcels():
    """Row 3 is ten times too heavy, row 5 has a placeholder, and row 7 has a fault with no name."""
    rng = np.random.default_rng(0)
    size = rng.normal(500, 50, 200).round()
    load = (0.1 * size + rng.normal(0, 1, 200)).round(1)
    meant = load[3]
    load[3], size[5], load[7] = round(10 * meant), -999, 222.2
    return size, load, meant


def test_frames_keep_their_other_cells_and_types(parcels):
    size, load, meant = parcels
    given = pd.DataFrame({"note": [f"n{k}" for k in range(200)], "size": size.astype(int), "load": load})
    given.loc[9, "load"] = np.nan
    before, found = given.copy(), sf.outliers(given, "load", features=["size"])
    listed = found.to_frame().sort("line").select("line", "column", "repair").rows()
    assert listed == [(3, "load", meant), (5, "size", None), (7, "load", None)]
    new = found.repaired()
    assert new.schema == {"note": pl.String, "size": pl.Int64, "load": pl.Float64}
    load[3], size[5], load[[7, 9]] = meant, np.nan, np.nan
    np.testing.assert_array_equal(new.select("size", "load").to_numpy(), np.c_[size, load])
    assert given.equals(before)


@pytest.mark.parametrize("form", [np.asarray, lambda x: x[:, None], lambda x: sparse.csr_array(x[:, None])])
def test_arrays_come_back_as_arrays(parcels, form):
    size, load, meant = parcels
    X, y = sf.outliers(given := form(size), load).repaired()
    assert type(X) is type(given) and X.shape == given.shape
    assert np.flatnonzero(np.isnan(X.toarray() if sparse.issparse(X) else X)).tolist() == [5]
    assert y[3] == meant and np.flatnonzero(y != load).tolist() == [3, 7]


def test_a_clean_table_comes_back_as_it_was():
    table = pl.DataFrame({"x": [1, 2, 3, 4], "y": [2.0, 4.1, 5.9, 8.2]})
    found = sf.outliers(table, "y")
    assert found.repaired().equals(table) and found.to_frame().shape == (0, 9)


@pytest.mark.parametrize("stream", [False, True])
def test_a_cleaned_file_differs_only_in_the_changes(parcels, tmp_path, stream):
    size, load, meant = parcels
    rows = [f"0{k:03};{size[k]:.0f};{load[k]:.1f} kg;3.4.2020;plain".replace(".", ",", 1) for k in range(200)]
    rows[20], rows[21], rows[22] = (
        "0020;1;2;3;4;5;6",
        "0021;510;-;3.4.2020;-3 °C",
        "0022;510;51 kg;3.4.2020;=1+1",
    )
    lines = ["Simulated parcels", "code;size;load;day;note", *rows]
    (path := tmp_path / "in.csv").write_text("\n".join(lines) + "\n")
    found = sf.outliers(path, "load", features=["size"], stream=stream)
    assert "1 slip undone and 2 cells left blank" in write_clean(found, str(out := tmp_path / "out.csv"))
    was, now = (f"{value:.1f} kg".replace(".", ",") for value in (load[3], meant))
    lines[5], lines[7] = lines[5].replace(was, now), lines[7].replace("-999", "")
    lines[9], lines[24] = lines[9].replace("222,2 kg", ""), lines[24].replace("=", "'=")
    assert out.read_text().splitlines() == lines
    log = list(csv.reader((tmp_path / "out.changes.csv").read_text().splitlines()))
    changes = [["6", "load", was, now], ["8", "size", "-999", ""], ["10", "load", "222,2 kg", ""]]
    assert [row[:4] for row in log[1:]] == [*changes, ["25", "note", "'=1+1", "'=1+1"]]
    assert not sf.outliers(out, "load", features=["size"])
    with pytest.warns(UserWarning, match="line 23"):
        assert found.repaired().row(3) == ("0003", size[3], meant, "3.4.2020", "plain")


def test_several_files_become_one(parcels, tmp_path):
    size, load, meant = parcels
    table = pl.DataFrame({"size": size, "load": load, "note": "@x"})
    (folder := tmp_path / "parts").mkdir()
    table[100:].write_parquet(folder / "a.parquet")
    table[:100].write_parquet(folder / "b.parquet")
    found = sf.outliers(folder, "load")
    write_clean(found, str(tmp_path / "out.tsv"))
    new = pl.read_csv(tmp_path / "out.tsv", separator="\t")
    assert new.height == 200 and new.row(103) == (size[3], meant, "'@x")
    assert new.drop("note").equals(found.repaired().drop("note"))
    log = (tmp_path / "out.changes.csv").read_text()
    assert "b.parquet" in log and log.count("a spreadsheet would run") == 200


def test_other_lines_keep_their_bytes_and_a_repair_its_marks(parcels, tmp_path):
    size, load, _ = parcels
    load[7] = 0.1 * size[7]
    lines = [
        '"code","size","load"',
        *(f'"{k:03}",{size[k]:.0f},"${100.1 * load[k]:,.2f}"' for k in range(200)),
    ]
    (path := tmp_path / "in.csv").write_bytes("\r\n".join([*lines, ""]).encode())
    write_clean(sf.outliers(path, "load", features=["size"]), str(out := tmp_path / "out.csv"))
    new = out.read_bytes().decode().split("\r\n")
    assert [k for k, line in enumerate(lines) if new[k] != line] == [4, 6]
    assert new[4].endswith(f'"${round(100.1 * load[3], 2) / 10:,.3f}'.rstrip("0") + '"')


def test_a_qualified_number_is_kept_as_it_was_written(parcels, tmp_path):
    table = pl.DataFrame({"size": [f"{each:.0f}" for each in parcels[0]], "load": parcels[1]})
    table[20, "size"] = "about 500"
    table.write_csv(path := tmp_path / "in.csv")
    assert sf.outliers(path, "load", numbers="size").repaired()[20, "size"] == "about 500"


@pytest.mark.parametrize("given", ["frame", "arrays", "file"])
def test_a_row_with_no_target_is_checked_and_repaired(parcels, tmp_path, given):
    size, load, _ = parcels
    meant, size[11], load[[11, 12]] = size[11], 100 * size[11], np.nan
    frame = pl.DataFrame({"kind": ["a", "b"] * 100, "size": size, "load": load}, nan_to_null=True)
    frame.write_csv(path := tmp_path / "in.csv")
    data = {"frame": (frame, "load"), "arrays": (size[:, None], load), "file": (path, "load")}[given]
    found = sf.outliers(*data, blanks="fill")
    assert [each.place for each in found if each not in found.in_fit] in (["row 11"], ["line 13"])
    assert found.n_rows == 198 == found.without_suspects.n_rows + len(found.in_fit)
    assert (found.repaired()[0][11, 0] if given == "arrays" else found.repaired()[11, "size"]) == meant


def test_neither_output_replaces_an_input_and_a_changed_input_is_refused(parcels, tmp_path):
    path = tmp_path / "a.changes.csv"
    pl.DataFrame({"size": parcels[0], "load": parcels[1]}).write_csv(path)
    found = sf.outliers(path, "load")
    for output in path, tmp_path / "a.csv":
        with pytest.raises(sf.DataError, match="over the input"):
            write_clean(found, str(output))
    path.write_text(path.read_text() + "500,50\n")
    with pytest.raises(sf.DataError, match="changed"):
        write_clean(found, str(tmp_path / "b.csv"))
    assert list(tmp_path.iterdir()) == [path]
