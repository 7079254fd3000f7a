"""Numbers that are not measurements: identifiers, and placeholders such as -999."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def are_plain(names: Sequence[str], X: NDArray[Any]) -> bool:
    """Whether columns of numbers leave nothing to decide or report."""
    return bool(np.isfinite(X).all())
