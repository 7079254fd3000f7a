"""A fit's results as Polars frames. Polars is imported only when one is asked for."""

from typing import TYPE_CHECKING

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.data.encoding import Encoding
from steadfit.text.fit import INTERCEPT, FitText

if TYPE_CHECKING:
    import polars as pl

BASELINE = "(baseline)"


def coefficients(text: FitText, level: float) -> "pl.DataFrame":
    """What is not known is NaN, and `note` says why."""
    import polars as pl

    stderr, lower, upper, p_values = text.uncertainty(level)
    columns = {
        "term": [INTERCEPT, *text.encoding.names],
        "coefficient": text.beta,
        "std_error": stderr,
        "lower": lower,
        "upper": upper,
        "p_value": p_values,
        "note": [text.errors] * len(stderr) if isinstance(text.errors, str) else text.gaps,
    }
    return pl.DataFrame(columns)[int(not text.has_intercept) :]


def explanation(encoding: Encoding, parts: Floats) -> "pl.DataFrame":
    import polars as pl

    names = [BASELINE, *(term.name for term in encoding.terms)]
    if len(set(names)) < len(names):  # such as x beside C(x)
        names = [BASELINE, *(term.label for term in encoding.terms)]
    return pl.DataFrame(np.asfortranarray(parts), names, orient="row")
