"""Telling a user who hands a plot the wrong result which one it draws."""

from steadfit.core.errors import UsageError

MAKERS = {
    "Comparison": "sf.compare",
    "DescentTuning": "sf.tune_descent",
    "Fit": "sf.fit",
    "KNN": "sf.knn",
    "Outliers": "sf.outliers",
    "Quantiles": "sf.quantiles",
    "Sweep": "sf.sweep",
}


def check_result(result: object, *kinds: type) -> None:
    if not isinstance(result, kinds):
        makers = " or ".join(MAKERS[kind.__name__] for kind in kinds)
        raise UsageError(f"Pass a result of {makers}, not {type(result).__name__}.")
