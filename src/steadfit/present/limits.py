"""The range of an axis, which a few wild values must not decide."""

import numpy as np

from steadfit.arrays import Floats

REACH = 8.0  # values are shown up to this many widths of the central 80% beyond it


def limits(values: Floats, margin: float = 0.05) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not len(values):
        return 0.0, 1.0
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    if high > low:
        values = values[(values >= low - REACH * (high - low)) & (values <= high + REACH * (high - low))]
    low, high = float(values.min()), float(values.max())
    pad = max(margin * (high - low), 1e-11 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
    return low - pad, high + pad
