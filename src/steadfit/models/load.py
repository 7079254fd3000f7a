"""`sf.load`. It builds arrays and strings, and runs nothing from the file."""

from typing import Any

import numpy as np

from steadfit.core.errors import DataError
from steadfit.core.files import StrPath
from steadfit.models.base import Model
from steadfit.models.codec import from_plain
from steadfit.models.linear import Fit
from steadfit.models.migration import from_version_1
from steadfit.models.quantiles import Quantiles, SavedQuantiles
from steadfit.models.saved_fit import SavedFit
from steadfit.models.storage import check_intact, read_model

# What building a model from values of the wrong type, shape or size raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def load(path: StrPath) -> Any:
    """Read a Fit, Quantiles or KNN written by `save` or `--save`. It predicts exactly as the original did."""
    saved = read_model(path)
    try:
        check_intact(saved)
        kind, plain = saved["kind"], saved["model"]
        with np.errstate(all="ignore"):
            return _model(kind, from_version_1(kind, plain) if saved["version"] == 1 else plain)
    except MALFORMED as error:
        cause = f"the entry {error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"The model in {path} is damaged: {cause[:200]}. Save it again.") from error


def _model(kind: str, plain: Any) -> Model:
    if kind == Fit.kind:
        return Fit.from_saved(from_plain(SavedFit, plain))
    if kind == Quantiles.kind:
        return Quantiles.from_saved(from_plain(SavedQuantiles, plain))
    from steadfit.models.knn import KNN, SavedKNN  # its search is slow to import

    if kind == KNN.kind:
        return KNN.from_saved(from_plain(SavedKNN, plain))
    raise ValueError(f"its kind is none of {Fit.kind}, {Quantiles.kind} and {KNN.kind}")
