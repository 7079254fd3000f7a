"""A small simulated table, and the matrix that every way of writing it must give."""

import datetime

import numpy as np

from steadfit.data.dataset import as_dataset

HEADER = ["city", "day", "height", "price", "y"]
CITIES = ["Bonn", "Köln", "New York"]


def records(n=30, seed=0):
    rng = np.random.default_rng(seed)
    return [
        [
            CITIES[i % 3],
            datetime.date(2021, 1, 1) + datetime.timedelta(int(rng.integers(700))),
            round(rng.uniform(150, 200), 1),
            round(rng.uniform(-500, 9000), 2),
            int(rng.integers(50, 99)),
        ]
        for i in range(n)
    ]


def expected(rows):
    days = [(row[1] - datetime.date(1970, 1, 1)).days for row in rows]
    X = [
        [row[0] == "Köln", row[0] == "New York", day, *row[2:4]] for row, day in zip(rows, days, strict=True)
    ]
    return np.array(X, float), np.array([row[4] for row in rows], float)


def text(rows, separator=",", header=HEADER, day=str, number=str, price=None):
    lines = [[r[0], day(r[1]), number(r[2]), (price or number)(r[3]), str(r[4])] for r in rows]
    lines = [header, *lines] if header else lines
    return "".join(separator.join(f'"{c}"' if separator in c else c for c in line) + "\n" for line in lines)


def read(data, target="y", **options):
    dataset = as_dataset(data, target, **options)
    return dataset, dataset.rows.collect()


def assert_reads(data, rows, target="y", **options):
    dataset, block = read(data, target, **options)
    X, y = expected(rows)
    np.testing.assert_array_equal(block.X, X)
    np.testing.assert_array_equal(block.y, y)
    return dataset


def matrix(encoding, new):
    return encoding.encode(new)[0]


def notes(dataset):
    return "\n".join(dataset.notes)
