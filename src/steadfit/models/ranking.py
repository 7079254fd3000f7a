"""A fit's terms in the order of how much they matter."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError
from steadfit.data.encoding import Encoding
from steadfit.inference import Errors
from steadfit.models.hypotheses import test_terms
from steadfit.models.parts import Parts
from steadfit.text.terms import MOST_LINES, TermLine


def ranked_terms(
    encoding: Encoding,
    beta: Floats,
    parts: Parts,
    errors: Errors | str,
    freedom: Sequence[float],
    is_penalised: bool,
) -> list[TermLine]:
    """Only those that a summary shows are tested."""
    sizes, lines = parts.sizes_in_units(beta, encoding.transform), list[TermLine]()
    for k in np.argsort(-np.nan_to_num(sizes), kind="stable").tolist():
        term, df, p_value = encoding.terms[k], np.nan, np.nan
        if not (is_penalised or term.absorbed):
            df = freedom[k] if freedom else term.width
            if len(lines) < MOST_LINES and not isinstance(errors, str):
                with suppress(DataError):
                    p_value = test_terms([k], errors, encoding, freedom).p_value
        lines.append(TermLine(term, beta[1:][encoding.spans[k]], sizes[k], df, p_value))
    return lines
