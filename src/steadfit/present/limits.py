"""The range of an axis, which a few wild values must not decide."""

import numpy as np

from steadfit.core.arrays import Floats

# (tail, reach): values are shown up to `reach` widths beyond what lies between the two tails.
WILD, STRAY = (0.1, 8.0), (0.002, 0.4)


def limits(values: Floats, margin: float = 0.05, tight: bool = False) -> tuple[float, float]:
    """Wild values are left out. With `tight`, so are the few strays that thousands of rows will have."""
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    for tail, reach in (WILD, STRAY)[: 1 + (tight and len(values) > 2000)]:
        low, high = np.quantile(values, [tail, 1 - tail], method="nearest")
        if high > low:
            values = values[(values >= low - reach * (high - low)) & (values <= high + reach * (high - low))]
    low, high = float(values.min()), float(values.max())
    pad = max(margin * (high - low), 1e-11 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    return low - pad, high + pad
