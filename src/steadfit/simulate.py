"""Simulated data for the demo and the examples."""

import numpy as np

from steadfit.core.arrays import Floats

KG_PER_POUND = 0.45359237


def people(n: int = 300, in_pounds: int = 6, seed: int = 0) -> dict[str, Floats]:
    """Simulated heights (m) and weights (kg), with a few of the weights typed in pounds."""
    rng = np.random.default_rng(seed)
    height = rng.normal(1.70, 0.095, n)
    weight = 72 + 95 * (height - 1.70) + rng.normal(0, 5.5, n)
    weight[rng.choice(n, in_pounds, replace=False)] /= KG_PER_POUND
    return {"height": height.round(3), "weight": weight.round(1)}
