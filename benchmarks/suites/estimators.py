"""The scikit-learn estimators against the functions that they wrap."""

import steadfit as sf
from benchmarks.data import gaussian, size
from benchmarks.harness import Job, close
from steadfit.sklearn import KNNRegressor, LinearRegressor

AT_MOST_A_TENTH_MORE = 1 / 1.1


def jobs():
    for n, p in ((100_000, 10), (100_000, 1)):
        X, y = gaussian(n, p)
        for loss in ("mse", "mae", "huber", "mm"):
            yield Job(
                f"LinearRegressor {loss}, {size(n, p)}",
                lambda X=X, y=y, loss=loss: LinearRegressor(loss).fit(X, y).coef_,
                {"sf.fit": lambda X=X, y=y, loss=loss: sf.fit(X, y, loss=loss).coef},
                close(1e-12),
                AT_MOST_A_TENTH_MORE,
            )
    X, y = gaussian(100_000, 10)
    yield Job(
        f"KNNRegressor, k = 10, {size(*X.shape)}",
        lambda: KNNRegressor(10).fit(X, y).predict(X[:10]),
        {"sf.knn": lambda: sf.knn(X, y, k=10).predict(X[:10])},
        close(1e-12),
        AT_MOST_A_TENTH_MORE,
    )
