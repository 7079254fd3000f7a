"""The contents of a version 1 file, as version 2 writes them. The model predicts what it did.

So its powers stay raw, k-NN measures categories by their 0/1 columns, and a linear fit knows neither
the range of its training rows nor which rows its aliased columns leave unsettled.
"""

from typing import Any

from steadfit.models.codec import to_plain
from steadfit.tables.field import VERSION_1

Plain = dict[str, Any]


def from_version_1(kind: str, model: Plain) -> Plain:
    if kind == "quantiles":
        return {"fits": [_fit(fit) for fit in model["fits"]]}
    return _knn(model) if kind == "knn" else _fit(model)


def _knn(model: Plain) -> Plain:
    encoding = _encoding(model["encoding"])
    metric = {"stretch": model["stretch"], "grain": model["grain"], "n_levels": [0] * len(encoding["names"])}
    errors = {"residuals": model["errors"], "weights": model["error_weights"]}
    return model | {"encoding": encoding, "metric": metric, "errors": errors}


def _fit(fit: Plain) -> Plain:
    goodness, errors, noise = fit["goodness"], fit["errors"], fit["noise"]
    df = fit["n_rows"] - fit["rank"]
    if isinstance(goodness, str):
        goodness = f"No R². {goodness}"
    if isinstance(errors, str):
        errors = f"No standard errors. {errors}"
    else:
        shared = {"beta": [fit["intercept"], *fit["coef"]], "df": df}
        errors = {kind: each | shared for kind, each in errors.items()}
    if isinstance(noise, str):
        noise = f"No prediction intervals. {noise}"
    else:
        noise = noise | {"n": fit["n_rows"], "df": df}
    figures = {"goodness": goodness, "errors": errors, "noise": noise}
    return fit | {"encoding": _encoding(fit["encoding"]), "figures": figures}


def _encoding(encoding: Plain) -> Plain:
    return encoding | {"columns": [_term(column) for column in encoding["columns"]]}


def _term(column: Plain) -> Plain:
    variables = [{"fields": [to_plain(VERSION_1) | column]}]
    if column["powers"] == [1]:
        return {"type": "category" if column["kind"] == "category" else "number", "variables": variables}
    return {"type": "powers", "variables": variables, "powers": column["powers"]}
