"""Other shapes and real tables, against scikit-learn and statsmodels."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import HuberRegressor, LinearRegression, Ridge

import steadfit as sf
from benchmarks.data import SHARED, awkward, gaussian, size
from benchmarks.harness import Job, close
from steadfit.data.dataset import as_dataset

SHAPES = [(200, 1), (200, 10), (200, 100), (200, 500), (10_000, 1), (10_000, 100), (10_000, 500)]
SHAPES += [(1_000_000, 1), (1_000_000, 100), (10_000_000, 1), (10_000_000, 10)]
REAL = SHARED / "real"
TARGETS = {
    "height_weight_genders.csv": "Weight",
    "housing.csv": "median_house_value",
    "winequality-white.csv": "quality",
    "Concrete_Data.xls": -1,
}
AFFORDABLE = 5e6  # cells: on more, the peers' robust fits take minutes


def jobs():
    for n, p in SHAPES:
        yield from _jobs(size(n, p), *gaussian(n, p))
    for n, p in [(200, 10), (10_000, 10), (10_000, 100)]:
        yield from _jobs(f"awkward {size(n, p)}", *awkward(n, p))
    rng = np.random.default_rng(0)
    dummies = 1.0 * (rng.zipf(1.3, 30_000)[:, None] == np.arange(1, 101))
    yield from _jobs(
        "100 dummies, 30,000 rows", dummies, dummies @ rng.normal(size=100) + rng.normal(size=30_000)
    )
    for name, target in TARGETS.items():
        if (REAL / name).exists():
            rows = as_dataset(REAL / name, target).rows.collect()
            yield from _jobs(name, np.ascontiguousarray(rows.X), rows.y)


def _residuals(model, X, y):
    return y - model.predict(X)


def _jobs(label, X, y):
    def from_sklearn(model):
        return lambda: partial(_residuals, model.fit(X, y), X, y)

    def from_statsmodels(model):
        return lambda: partial(_residuals, model(y, X1).fit(), X1, y)

    def job(loss, peers, tolerance, **others):
        """Answers are functions that give the residuals, so that computing those is not timed."""

        def ours():
            return partial(_residuals, sf.fit(X, y, loss=loss), X, y)

        def agree(a, b):
            sizes = [np.abs(residual()).mean() + 1e-6 * y.std() for residual in (a, b)]
            return close(tolerance)(*sizes)

        return Job(
            f"{loss.upper()}, {label}",
            ours,
            peers,
            agree,
            2 if len(y) == 200 and loss != "mse" else 1,
            **others,
        )

    linear = {"Ridge": from_sklearn(Ridge(alpha=0, solver="cholesky"))}
    if X.size > AFFORDABLE:
        yield job("mse", linear, 1e-5)
        return
    X1 = sm.add_constant(X)
    linear |= {"LinearRegression": from_sklearn(LinearRegression()), "statsmodels": from_statsmodels(sm.OLS)}
    yield job("mse", linear, 1e-5)
    if X.shape[1] < len(y):
        huber = {
            "scikit-learn": from_sklearn(HuberRegressor(alpha=0)),
            "statsmodels": from_statsmodels(sm.RLM),
        }
        yield job("huber", huber, 1e-3, other_answer=("scikit-learn",))
        yield job("mae", {"statsmodels": from_statsmodels(sm.QuantReg)}, 1e-4, other_answer=("statsmodels",))
