"""The report, as a whole process from a CSV file."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import awkward, gaussian, size

CASES = [
    (gaussian, 10_000, 1, "html", 5),
    (gaussian, 10_000, 10, "html", 5),
    (awkward, 10_000, 12, "html", 5),
    (gaussian, 10_000, 10, "pdf", 5),
    (gaussian, 1_000_000, 10, "html", 30),
]


def jobs():
    """No library writes such a report, so there is no peer."""
    return []


def report():
    print("\n| Table | Format | Seconds | Limit | Size |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for make, n, p, suffix, limit in CASES:
            source, output = Path(folder, "table.csv"), Path(folder, f"report.{suffix}")
            names = [*(f"x{j}" for j in range(p)), "y"]
            pl.DataFrame(np.column_stack(make(n, p)), names, orient="row").write_csv(
                source, float_precision=6
            )
            start = time.perf_counter()
            command = [sys.executable, "-m", "steadfit", "report", source, "--target", "y", "-o", output]
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            cells = [f"{make.__name__} {size(n, p)}", suffix, f"{seconds:.1f}"]
            cells += [f"{limit}{' **missed**' * (seconds > limit)}", f"{output.stat().st_size / 1e6:.2f} MB"]
            print(f"| {' | '.join(cells)} |", flush=True)
