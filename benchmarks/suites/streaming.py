"""Streaming files.

`report` fits Parquet files of 5e6 and 5e7 rows, each in a fresh process whose peak memory it reads.
It needs 5 GB of scratch space. `python -m benchmarks.suites.streaming ROWS...` runs it at other sizes.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import steadfit as sf
from benchmarks.data import gaussian, size
from benchmarks.harness import Job, close

COLUMNS = 10
ROW_GROUP = 1 << 20  # PyArrow's default
MEASURE = """
import json, re, sys, time
import polars as pl
import steadfit as sf, steadfit.data.loading

path, loss, fit = *sys.argv[1:], sf.fit
start = time.perf_counter()
if loss == "read":
    passes = bool(pl.scan_parquet(path).sum().collect(engine="streaming").height)
else:
    model = fit(path, "y", loss=loss)
    assert model.converged
    passes = getattr(model.dataset.rows, "passes", 1)
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([seconds, int(passes), peak]))
"""


def write(path, n):
    """Gaussian columns and t(2) noise, a row group at a time."""
    names, writer = [f"x{j}" for j in range(COLUMNS)], None
    for start in range(0, n, ROW_GROUP):
        rng = np.random.default_rng(start)
        X = rng.standard_normal((COLUMNS, min(ROW_GROUP, n - start)))
        y = 1 + np.linspace(-1, 1, COLUMNS) @ X + rng.standard_t(2, X.shape[1])
        group = pl.DataFrame(dict(zip(names, X, strict=True), y=y)).to_arrow()
        writer = writer or pq.ParquetWriter(path, group.schema, use_dictionary=False)
        writer.write_table(group)
    writer.close()


def measure(path, loss):
    done = subprocess.run([sys.executable, "-c", MEASURE, path, loss], capture_output=True, check=True)
    return json.loads(done.stdout)


def jobs():
    X, y = gaussian(1_000_000, COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pl.DataFrame(X).with_columns(y=y).write_csv(path, float_precision=6)
        for loss in ("mse", "mae"):
            yield Job(
                f"{loss.upper()} from a streamed CSV, {size(*X.shape)}",
                lambda loss=loss: sf.fit(path, "y", loss=loss, stream=True).objective,
                {"Steadfit in memory": lambda loss=loss: sf.fit(path, "y", loss=loss).objective},
                close(1e-9),
            )


def report(sizes=(5_000_000, 50_000_000)):
    print("\n| Parquet | Job | Time | Over one bare read | Passes | Peak memory |\n|---|---|--:|--:|--:|--:|")
    for n in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.parquet")
            write(path, n)
            bare = min(measure(path, "read") for _ in range(2))
            fits = ((name, measure(path, name.lower())) for name in ("MSE", "Huber", "MAE"))
            for name, (seconds, passes, peak) in [("Bare read (Polars, summing each column)", bare), *fits]:
                cells = f"{seconds:.2f} s | {seconds / bare[0]:.1f}x | {passes} | {peak / 1e6:,.0f} MB"
                print(f"| {size(n, COLUMNS)} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    report([int(float(rows)) for rows in sys.argv[1:]])
