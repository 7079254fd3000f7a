"""Reading tables.

The peers only parse. Steadfit also types every column, checks every row and lays out X, and may take
1.5 times as long as bare Polars on a clean file.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression

import steadfit as sf
from benchmarks.data import gaussian, size
from benchmarks.harness import Job, close
from steadfit.data.dataset import as_dataset


def table(n, p, seed=0):
    X, y = gaussian(n, p, seed)
    return pl.DataFrame(X, [f"x{j}" for j in range(p)]).with_columns(y=y)


def mixed(n):
    """Eight numbers, one with blanks, a category and a date."""
    rng = np.random.default_rng(1)
    return table(n, 8).with_columns(
        x0=pl.when(pl.Series(rng.random(n) > 0.01)).then("x0"),
        city=rng.choice(["Bonn", "New York", "Paris", "Rome"], n),
        day=rng.integers(15_000, 20_000, n).astype("datetime64[D]"),
    )


def reading(name, path, target=None, **dialect):
    def same_rows(dataset, frame):
        return np.array_equal(dataset.rows.collect().y, frame.drop_nulls()["y"].to_numpy())

    peers = {"polars.read_csv": lambda: pl.read_csv(path, **dialect)}
    return Job(name, lambda: as_dataset(path, "y"), peers, same_rows, target)


def fitting(n, p):
    frame = table(n, p).to_pandas()
    X, y = frame.drop(columns="y"), frame["y"]
    peers = {"scikit-learn": lambda: LinearRegression().fit(X, y).coef_}
    return Job(f"MSE from a pandas frame, {size(n, p)}", lambda: sf.fit(X, y).coef, peers, close(1e-8), 1)


def fitting_categories(n):
    frame = mixed(n).drop("day").to_pandas()

    def peer():
        X = pd.get_dummies(frame.dropna(), drop_first=True)
        return LinearRegression().fit(X.drop(columns="y"), X["y"]).coef_

    name = f"MSE from a pandas frame with blanks and a category, {n:,} rows"
    return Job(name, lambda: sf.fit(frame, "y").coef, {"get_dummies and scikit-learn": peer}, close(1e-8), 1)


def formula(n):
    frame, text = mixed(n).drop_nulls().to_pandas(), "y ~ x1 + np.log(x2 + 10) * city + I(x3**2)"
    peers = {"statsmodels": lambda: smf.ols(text, frame).fit().rsquared}
    return Job(f"MSE from a formula, {n:,} rows", lambda: sf.fit(frame, text).r2, peers, close(1e-8), 1)


def one_row():
    frame, text = mixed(200).drop_nulls().to_pandas(), "y ~ x1 + x2 + city"
    ours, theirs, row = sf.fit(frame, text), smf.ols(text, frame).fit(), frame.iloc[:1]
    peers = {"statsmodels": lambda: theirs.predict(row).to_numpy()}
    return Job("Predict one row of a frame with a category", lambda: ours.predict(row), peers, close(1e-8), 1)


def jobs():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        clean = table(1_000_000, 10)
        clean.write_csv(path)
        yield reading("Read a clean CSV, 1,000,000 x 11", path, 1 / 1.5)
        clean.write_csv(path, float_precision=4)
        yield reading("Read the same with four decimals", path, 1 / 1.5)
        dialect = {"separator": ";", "decimal_comma": True}
        clean.write_csv(path, float_precision=4, line_terminator="\r\n", **dialect)
        yield reading("Read the same with semicolons and decimal commas", path, **dialect)
        mixed(1_000_000).write_csv(path, float_precision=4)
        yield reading(
            "Read a CSV with blanks, a category and dates, 1,000,000 x 11", path, try_parse_dates=True
        )
        remarks = pl.format('Order {}:\n"fine", and on time', pl.int_range(pl.len()))
        table(200_000, 4).with_columns(remarks=remarks).write_csv(path, float_precision=4)
        yield reading("Read a CSV with two lines of text in each row, 200,000 x 6", path)
        table(10_000, 10).write_csv(path)
        yield reading("Read a clean CSV, 10,000 x 11", path)
    yield from (fitting(n, p) for n, p in ((200, 10), (1000, 500), (1_000_000, 10)))
    yield from map(fitting_categories, (200, 1_000_000))
    yield from map(formula, (200, 200_000))
    yield one_row()
