"""What the property tests share. `EFFORT=50 pytest tests/soundness` tries 50 times the examples, afresh."""

import os

import numpy as np
import polars as pl
from hypothesis import HealthCheck, Phase, settings

import steadfit as sf

EFFORT = int(os.environ.get("EFFORT", "1"))
LEVELS = ["north", "south", "east", "west"]


def examples(count):
    return settings(
        max_examples=count * EFFORT,
        derandomize=EFFORT == 1,
        phases=[Phase.generate],  # shrinking would take minutes of fits
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def table(seed=0, n=120):
    """Simulated, with a fifth of `gap` blank and no ties among its numbers."""
    rng = np.random.default_rng(seed)
    x, z, gap = rng.uniform(1, 9, n), rng.normal(size=n), rng.uniform(0, 1, n)
    g, firm = rng.permutation(np.arange(n) % 4), rng.permutation(np.arange(n) % 10)
    y = np.exp(1 + np.sin(x) / 2 + z * (1 + g) / 10 + gap / 2 + firm / 30 + rng.normal(0, 0.1, n))
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "gap": pl.Series(np.where(rng.random(n) < 0.2, np.nan, gap), nan_to_null=True),
            "g": np.array(LEVELS)[g],
            "firm": [f"firm {k}" for k in firm],
            "t": np.datetime64("2020-01-01") + rng.permutation(n) * 9,
            "n": rng.integers(1, 4, n),
            "y": y,
        }
    )


def _fit(formula, **options):
    return lambda data: sf.fit(data, formula, **options)


MODELS = {
    "plain": _fit("y", features="x,z,g"),
    "huber": _fit("y", features="x,z,g", loss="huber", weights="n"),
    "median": _fit("y ~ x + z", loss="mae"),
    "formula": _fit("log(y) ~ log(x) * g + poly(z, 2) + weekday(t)"),
    "cells": _fit("y ~ g:C(n) + poly(x, 2, raw=TRUE) - 1"),
    "blanks": _fit("sqrt(y) ~ gap * g + x", blanks="fill"),
    "constant": _fit("log(y) ~ 1"),
    "curves": _fit("log(y) ~ s(x, k=8) + s(z, by=g, k=4) + s(firm)"),
    "surface": _fit("y ~ s(x, k=5) + s(z, k=4) + s(x, z, k=4) + yearly(t, k=5)"),
    "ridge": _fit("y ~ x + z * g", penalty=sf.Ridge(0.1)),
    "lasso": _fit("y ~ x + z + g + firm", penalty="lasso"),
    "tuned by groups": _fit("y ~ x + z + g", loss="huber", penalty="ridge", groups="firm"),
    "absorbed": _fit("y ~ x + z", absorb=["firm", "g"], cluster="firm"),
    "clustered": _fit("y ~ x + g", cluster="firm", counts="n"),
    "serial": _fit("y ~ x + t", time="t"),
    "quantiles": lambda data: sf.quantiles(data, "log(y) ~ poly(x, 3) + z", [0.23, 0.77]),
    "knn": lambda data: sf.knn(data, "y", features="x,z,g", k=5),
    "auto": lambda data: sf.auto(data, "y", features="x,z,gap,g"),
}
