"""A table reads back the same, however it is written."""

import csv
import gzip
import io

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import examples
from tests.tables.samples import HEADER, assert_reads, expected, read, records

COMMA = str.maketrans(",.", ".,")
AMOUNTS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    "{:.6e}".format,
    lambda x: f"{x:,.2f}".replace(",", " "),
    lambda x: f"{x:,.2f}".replace(",", "'"),
    lambda x: f"${x:,.2f}" if x >= 0 else f"$({-x:,.2f})",
    lambda x: f"{abs(x):.2f}" + "-" * (x < 0),
    "{:.2f} €".format,
]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT00:00:00Z"]


@examples(60)
@given(
    seed=st.integers(0, 10_000),
    separator=st.sampled_from(",;\t|"),
    has_comma=st.booleans(),
    amount=st.sampled_from(AMOUNTS),
    unit=st.sampled_from(["", " cm"]),
    date=st.sampled_from(DATES),
    city=st.sampled_from([str, str.upper, " {} ".format]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Prices by city\n\n", "# exported\n"]),
    stream=st.booleans(),
)
def test_text(
    tmp_path, seed, separator, has_comma, amount, unit, date, city, quoting, newline, encoding, title, stream
):
    rows, text = records(seed=seed), io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerow(HEADER)
    for name, day, height, price, y in rows:
        numbers = [cell.translate(COMMA if has_comma else {}) for cell in (f"{height}{unit}", amount(price))]
        writer.writerow([city(name), day.strftime(date), *numbers, y])
    path = tmp_path / "table.csv"
    path.write_bytes((title.replace("\n", newline) + text.getvalue()).encode(encoding))

    dataset, block = read(path, stream=stream)
    X, y = expected(rows)
    np.testing.assert_allclose(block.X, X, rtol=1e-15)
    np.testing.assert_array_equal(block.y, y)
    np.testing.assert_array_equal(dataset.encoding.encode(path)[0], block.X)


def compressed(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode()))


FILES = {
    "table.parquet": pl.DataFrame.write_parquet,
    "table.xlsx": pl.DataFrame.write_excel,
    "table.csv.gz": compressed,
}
OBJECTS = {
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
    "records": pl.DataFrame.to_dicts,
    "lists": lambda frame: frame.to_dict(as_series=False),
}


@examples(25)
@given(
    seed=st.integers(0, 10_000),
    form=st.sampled_from([*FILES, *OBJECTS]),
    city=st.sampled_from([pl.String, pl.Categorical]),
    day=st.sampled_from([pl.Date, pl.Datetime, pl.String]),
    price=st.sampled_from([pl.Float64, pl.String]),
    y=st.sampled_from([pl.Int8, pl.UInt64, pl.Float32, pl.String]),
)
def test_formats_and_types(tmp_path, seed, form, city, day, price, y):
    rows = records(seed=seed)
    frame = pl.DataFrame(rows, HEADER, orient="row").cast({"city": city, "day": day, "price": price, "y": y})
    if form in FILES:
        FILES[form](frame, tmp_path / form)
    assert_reads(tmp_path / form if form in FILES else OBJECTS[form](frame), rows)
