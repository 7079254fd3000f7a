"""`sf.load`. It builds arrays and strings, and runs nothing from the file."""

from typing import Any

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.files import StrPath
from steadfit.models.base import Model
from steadfit.models.linear import Fit
from steadfit.models.migration import from_version_1
from steadfit.models.quantiles import Quantiles
from steadfit.models.storage import check_intact, read_model

# What building a model from values of the wrong type, shape or size raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def load(path: StrPath) -> Any:
    """Read a Fit, Quantiles or KNN written by `save` or `--save`. It predicts exactly as the original did."""
    saved, content = read_model(path)
    try:
        check_intact(saved, content)
        kind, plain = saved["kind"], saved["model"]
        with np.errstate(all="ignore"):
            return _class_of(kind).from_plain(from_version_1(kind, plain) if saved["version"] == 1 else plain)
    except MALFORMED as error:
        cause = f"the entry {error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"The model in {path} is damaged: {cause[:200]}. Save it again.") from error


def _class_of(kind: str) -> type[Model]:
    if kind == "knn":
        from steadfit.models.knn import KNN  # its search is slow to import

        return KNN
    if kind not in (Fit.kind, Quantiles.kind):
        raise ValueError("its kind is none of linear, quantiles and knn")
    return Fit if kind == Fit.kind else Quantiles
