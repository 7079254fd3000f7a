"""Absorbed effects: the whole `sf.fit` call from a pandas frame, with its clustered errors."""

import os
import warnings

import numpy as np
import pandas as pd

import steadfit as sf
from benchmarks.harness import Job, close
from benchmarks.rlang import r_peer

ROWS, PEOPLE, FIRMS = 2_000_000, 100_000, 1000
NUMBERS = [f"x{j}" for j in range(5)]
FORMULA = f"y ~ {' + '.join(NUMBERS)} | person + firm"
RSCRIPT = os.environ.get("FIXEST_RSCRIPT", "Rscript")

FRAME = f"""
d <- data.frame(X[, 1:5], as.integer(X[, 6]), as.integer(X[, 7]), y)
names(d) <- c({", ".join(f'"{name}"' for name in NUMBERS)}, "person", "firm", "y")
"""
FEOLS = f"{{m <- feols({FORMULA}, d, cluster = ~person, nthreads = 2, notes = FALSE); se(m)}}"


def table(connected, n=ROWS):
    """Simulated. Where it is poorly connected, 1 row in 50 is at the next firm, so the firms form a chain."""
    rng = np.random.default_rng(0)
    person = rng.integers(0, PEOPLE, n)
    firm = rng.integers(0, FIRMS, n) if connected else person % (FIRMS - 1) + (rng.random(n) < 0.02)
    effects = rng.standard_normal(PEOPLE)[person] + rng.standard_normal(FIRMS)[firm]
    X = rng.standard_normal((n, len(NUMBERS))) + 0.5 * effects[:, None]
    y = X @ np.arange(1, 6) + effects + rng.standard_normal(n)
    return pd.DataFrame({**dict(zip(NUMBERS, X.T, strict=True)), "person": person, "firm": firm, "y": y})


def ours(frame):
    return sf.fit(frame, "y", absorb=["person", "firm"], cluster="person").stderr


def pyfixest(frame):
    from pyfixest import feols

    with warnings.catch_warnings(action="ignore"):
        return feols(FORMULA, frame, vcov={"CRV1": "person"}).se().to_numpy()


def jobs():
    for connected in (True, False):
        frame = table(connected)
        X, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
        # On the chain it runs for minutes, and unlike R's process it cannot be stopped.
        in_python = {"pyfixest": lambda frame=frame: pyfixest(frame)} if connected else {}
        yield Job(
            f"MSE, {ROWS:,} rows, {PEOPLE:,} and {FIRMS:,} absorbed levels, clustered"
            + ("" if connected else ", poorly connected"),
            lambda frame=frame: ours(frame),
            r_peer("R fixest", "fixest", FEOLS, X, y, FRAME, RSCRIPT) | in_python,
            close(1e-4),
            2 if connected else None,
        )


LOSSES = {"MSE": "mse", "Huber": "huber", "MAE": "mae", "Quantile 0.8": sf.Quantile(0.8)}
DESIGNS = {
    "200 people, 2 rows each": {"people": 200, "rows": 2},
    "150 people, 3 rows each, and years": {"people": 150, "rows": 3, "years": True},
    "100 people, 5 rows each, noise 0.3 + abs(x)": {"people": 100, "rows": 5, "uneven": True},
    "10 people, 50 rows each": {"people": 10, "rows": 50},
    "40 people, 10 rows each, and years; serial correlation, clustered": {
        "people": 40,
        "rows": 10,
        "years": True,
        "clustered": True,
    },
}


def covers(seed, loss, people, rows, years=False, uneven=False, clustered=False):
    """Whether the default 95% interval holds the true slope. The noise is t(5)."""
    rng = np.random.default_rng(seed)
    x, u, noise = *rng.standard_normal((2, people, rows)), rng.standard_t(5, (people, rows))
    if clustered:
        x, noise = x.cumsum(axis=1), noise.cumsum(axis=1)
    noise *= 0.3 + np.abs(x) if uneven else 1
    effect, (person, year) = rng.standard_normal((people, 1)), np.indices((people, rows))
    y = x + u + 3 * effect + years * np.sin(year) + noise
    columns = {"y": y, "x": x + effect, "u": u, "person": person, "year": year}
    data = {name: values.ravel() for name, values in columns.items()}
    absorb, cluster = ["person", "year"][: 1 + years], "person" if clustered else None
    lower, upper = sf.fit(data, "y ~ x + u", loss=loss, absorb=absorb, cluster=cluster).errors().interval()
    return lower[1] <= 1 <= upper[1]


def coverage(trials=300):
    """Markdown rows: a design, then the share covered under each of LOSSES."""
    for name, design in DESIGNS.items():
        shares = (np.mean([covers(k, loss, **design) for k in range(trials)]) for loss in LOSSES.values())
        yield f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |"


def report():
    print(f"\n| Absorbed effects, simulated | {' | '.join(LOSSES)} |\n|---|{'--:|' * len(LOSSES)}")
    print("\n".join(coverage()))
