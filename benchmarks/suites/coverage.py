"""How often the default 95% confidence intervals hold the true coefficient, over seeded, simulated tables."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import signal, stats

import steadfit as sf

GAUSSIAN, HEAVY, SKEWED = stats.norm(), stats.t(2), stats.lognorm(1)


class LogCosh(sf.Loss):
    def value(self, r):
        return np.logaddexp(r, -r) - np.log(2)

    def slope(self, r):
        return np.tanh(r)


LOSSES = {
    "MSE": "mse",
    "MAE": "mae",
    "Quantile 0.9": sf.Quantile(0.9),
    "Huber": "huber",
    "MM": "mm",
    "Own (log cosh)": LogCosh(),
}


class Table(NamedTuple):
    """The target is `size` x `noise`, centred for the loss. The last column's true coefficient is 0."""

    X: np.ndarray
    noise: np.ndarray
    size: np.ndarray | float = 1.0
    law: object = GAUSSIAN
    options: dict | None = None


def plain(n, p, law, rng):
    return Table(rng.standard_normal((n, p)), law.rvs(n, random_state=rng), law=law)


def fan(n, least, rng):
    x = rng.standard_normal((n, 1))
    return Table(x, rng.standard_normal(n), least + np.abs(x[:, 0]))


def noisy_group(n, members, times, rng):
    member = np.arange(n) < members
    return Table(np.c_[rng.standard_normal(n), member], rng.standard_normal(n), np.where(member, times, 1.0))


def lognormal(n, power, rng):
    x = rng.lognormal(size=(n, 1))
    return Table(x, rng.standard_normal(n), x[:, 0] ** power)


def weighted(n, rng):
    return plain(n, 2, GAUSSIAN, rng)._replace(options={"weights": rng.lognormal(size=n)})


def small_levels(count, size, rng):
    levels = np.eye(count)[np.arange(count).repeat(size), 1:]
    return Table(np.c_[levels, rng.standard_normal(len(levels))], rng.standard_normal(len(levels)))


def shared(labels, rng):
    """Standard Gaussian values, half of whose variance rows with the same labels share."""
    effects = sum(rng.standard_normal(each.max() + 1)[each] for each in labels) / np.sqrt(len(labels))
    return (effects + rng.standard_normal(len(effects))) / np.sqrt(2)


def clusters(count, treated, rng):
    """Their sizes run from 5 to 150 rows."""
    group = np.arange(count).repeat(rng.permutation(np.geomspace(5, 150, count).astype(int)))
    last = group < treated if treated else shared([group], rng)
    return Table(np.c_[shared([group], rng), last], shared([group], rng), options={"cluster": group})


def two_way(firms, years, rng):
    labels = list(np.divmod(np.arange(firms * years), years))
    return Table(shared(labels, rng)[:, None], shared(labels, rng), options={"cluster": labels})


def series(n, persistence, is_trend, rng):
    shocks = rng.standard_normal((2, n + 100)) * np.sqrt(1 - persistence**2)
    x, noise = signal.lfilter([1], [1, -persistence], shocks)[:, 100:]
    time = np.arange(n)
    return Table(np.c_[time, x] if not is_trend else np.c_[x, time], noise, options={"time": time})


DESIGNS = {
    "30 rows": partial(plain, 30, 2, GAUSSIAN),
    "30 rows, t(2) noise": partial(plain, 30, 2, HEAVY),
    "60 rows, lognormal noise": partial(plain, 60, 2, SKEWED),
    "100 rows, 20 columns": partial(plain, 100, 20, GAUSSIAN),
    "5,000 rows": partial(plain, 5000, 2, GAUSSIAN),
    "200 rows, lognormal weights": partial(weighted, 200),
    "500 rows, noise 0.3 + abs(x)": partial(fan, 500, 0.3),
    "500 rows, noise abs(x)": partial(fan, 500, 0.0),
    "A group of 25 in 5,000, 3x the noise": partial(noisy_group, 5000, 25, 3),
    "A group of 7 in 400, 3x the noise": partial(noisy_group, 400, 7, 3),
    "A group of 12 in 200, 10x the noise": partial(noisy_group, 200, 12, 10),
    "A group of 4 in 200": partial(noisy_group, 200, 4, 1),
    "300 rows, lognormal x, noise in proportion": partial(lognormal, 300, 1),
    "50 rows, lognormal x, noise in proportion": partial(lognormal, 50, 1),
    "50 rows, lognormal x": partial(lognormal, 50, 0),
    "A slope beside 30 levels of 4 rows": partial(small_levels, 30, 4),
    "10 uneven clusters": partial(clusters, 10, 0),
    "10 uneven clusters, 3 treated": partial(clusters, 10, 3),
    "50 uneven clusters": partial(clusters, 50, 0),
    "Two ways: 30 firms, 10 years": partial(two_way, 30, 10),
    "300 times, AR(1) 0.7": partial(series, 300, 0.7, False),
    "300 times, AR(1) 0.7, a trend": partial(series, 300, 0.7, True),
}


def interval(design, loss, seed):
    table = design(np.random.default_rng(seed))
    tau = 0.5 if loss == "mae" else getattr(loss, "tau", None)
    y = table.size * (table.noise - (table.law.ppf(tau) if tau else 0.0))
    try:
        lower, upper = sf.fit(table.X, y, loss=loss, **table.options or {}).errors().interval()
    except sf.DataError:
        return np.nan, np.nan
    return lower[-1], upper[-1]


def coverage(design, loss, seeds):
    """The share of the intervals that hold 0, and the share of the tables that got one."""
    lower, upper = np.array([interval(design, loss, seed) for seed in seeds]).T
    given = np.isfinite(lower)
    return ((lower <= 0) & (upper >= 0)).sum() / max(given.sum(), 1), given.mean()


def cell(covered, given):
    return "none given" if given < 0.1 else f"{covered:.0%}" + f" of {given:.0%}" * bool(given < 0.98)


def jobs():
    return ()


def report(tables=200):
    print(f"\n| Design | {' | '.join(LOSSES)} |\n|---|{'--:|' * len(LOSSES)}")
    for name, design in DESIGNS.items():
        cells = [cell(*coverage(design, loss, range(tables))) for loss in LOSSES.values()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
