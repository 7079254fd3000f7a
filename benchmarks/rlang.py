"""Peers written in R, timed inside R so that its start-up and the transfer of data are left out."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import BUDGET, Timed

SCRIPT = """
suppressMessages(library({package}))
X <- matrix(readBin("X", "double", {n} * {p}), {n}); y <- readBin("y", "double", {n}); X1 <- cbind(1, X)
{setup}
times <- c(); runs <- 0; failures <- 0
while (failures < 3 && length(times) < 50 && sum(times) < {budget} * (if (length(times) >= 3) 1 else 4)) {{
  set.seed(runs); runs <- runs + 1; start <- Sys.time()
  result <- try(suppressWarnings({expression}), silent = TRUE)
  if (inherits(result, "try-error")) {{ failures <- failures + 1; next }}
  times <- c(times, as.numeric(Sys.time() - start, units = "secs")); answer <- result
}}
stopifnot(length(times) > 0)
writeBin(c(min(times), as.numeric(answer)), "out")
"""


@cache
def _installed(package, rscript):
    check = [rscript, "-e", f"library({package})"]
    return bool(shutil.which(rscript)) and subprocess.run(check, capture_output=True).returncode == 0


def r_peer(name, package, expression, X, y, setup="", rscript="Rscript"):
    """`{name: contender}`, or nothing without R. `expression` sees X, y, X1 (ones, then X) and `setup`."""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            X.T.astype(np.float64).tofile(Path(folder, "X"))
            y.astype(np.float64).tofile(Path(folder, "y"))
            n, p = X.shape
            script = SCRIPT.format(
                package=package, n=n, p=p, expression=expression, setup=setup, budget=BUDGET
            )
            Path(folder, "run.R").write_text(script)
            subprocess.run([rscript, "run.R"], cwd=folder, check=True, capture_output=True, timeout=120)
            out = np.fromfile(Path(folder, "out"))
        return Timed(out[1:], out[0])

    return {name: run} if _installed(package, rscript) else {}
