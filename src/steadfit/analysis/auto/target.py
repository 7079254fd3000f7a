"""What is chosen about the target: the loss, and the limits of predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.core.arrays import Floats, weighted_median
from steadfit.inference import Units
from steadfit.losses import MSE, Bisquare, Huber, Loss
from steadfit.rows import Block

TAINTED = 0.006  # the share of a column's cells that are wild
REACH = 0.5  # how far predictions may go beyond the targets, in spans of the targets
TREND_REACH = 20.0  # the same for a forecast
PILED = 0.02  # the share of rows at an end, from which it is taken for a floor or a ceiling


def is_lumped(sample: Block) -> bool:
    """Whether the target is mostly one value or has only two, so that its median says next to nothing."""
    is_middle = sample.y == weighted_median(sample.y, sample.w)
    return sample.total(1.0 * is_middle) >= sample.weight / 2 or len(np.unique(sample.y)) <= 2


def default_loss(sample: Block, features: Sequence[Feature]) -> Loss:
    """Where several columns have wild cells, more went unseen, and those have leverage even under Huber's."""
    if is_lumped(sample):
        return MSE()
    n_tainted = sum(each.n_wild > TAINTED * sample.n + 1 for each in features)
    return Bisquare() if n_tainted > 1 else Huber()


def with_limits(units: Units, y: Floats, has_trend: bool) -> Units:
    ends = limits(y, has_trend)
    guessed = tuple(end for end in ends if end not in (0, y.min(), y.max()))
    return replace(units, limits=ends, guessed_limits=guessed)


def limits(y: Floats, has_trend: bool = False) -> tuple[float, float]:
    """No prediction passes these. Nor does it change sign if the target never does."""
    reach = TREND_REACH if has_trend else REACH

    def highest(y: Floats) -> float:
        top = float(y.max())
        if (y == top).sum() >= max(PILED * len(y), 5) or len(np.unique(y)) == 2:
            return top
        beyond = top + reach * float(np.ptp(y))
        return min(beyond, 0.0) if top <= 0 else beyond

    return -highest(-y), highest(y)
