"""Eight smooth curves on a million simulated rows: the whole `sf.fit` call, from a pandas frame."""

import tracemalloc

import numpy as np
import pandas as pd

import steadfit as sf
from benchmarks.harness import Job
from benchmarks.rlang import r_peer

ROWS, HELD_OUT, CURVES = 1_000_000, 50_000, 8
NAMES = [f"x{j}" for j in range(1, CURVES + 1)]

# The held-out rows come last. Each side predicts them within its own time.
SETUP = f"""
all <- data.frame(X, y); names(all) <- c(paste0("x", 1:{CURVES}), "y")
train <- all[1:{ROWS}, ]; test <- all[-(1:{ROWS}), ]
model <- y ~ {" + ".join(f"s({name}, bs = 'cr', k = 20)" for name in NAMES)}
"""
BAM = "sqrt(mean((test$y - predict(bam(model, data = train, discrete = TRUE, nthreads = 2), test))^2))"


def table(n):
    """From a quarter of a sine's period to two, each in a uniform column, with Gaussian noise."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(n, CURVES))
    y = np.sin(X * np.arange(1, CURVES + 1) * np.pi / 2).sum(axis=1) + rng.standard_normal(n)
    return X, y


def formula(settings=""):
    return "y ~ " + " + ".join(f"s({name}{settings})" for name in NAMES)


def jobs():
    X, y = table(ROWS + HELD_OUT)
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y)
    train, test = frame[:ROWS].copy(), frame[ROWS:].copy()
    for settings, knots in ((", k=20", "20 knots"), ("", "its own 60 knots")):
        yield Job(
            f"{CURVES} curves, {ROWS:,} rows, {knots}",
            lambda settings=settings: (
                np.mean((test.y - sf.fit(train, formula(settings)).predict(test)) ** 2) ** 0.5
            ),
            r_peer("R bam, 20 knots", "mgcv", BAM, X, y, SETUP),
            lambda ours, theirs: ours <= 1.001 * theirs[0],
            4,
        )


def report():
    X, y = table(ROWS)
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y)
    tracemalloc.start()
    sf.fit(frame, formula())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"\nPeak memory beyond the data, {CURVES} curves on {ROWS:,} rows: {peak / 1e6:.0f} MB (target: 300)."
    )
