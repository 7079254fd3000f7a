"""Goodness of fit as plain data, and what every kind of interval shares."""

from dataclasses import dataclass

from steadfit.core.errors import DataError
from steadfit.core.settings import one_of, share

SAVED_KINDS = ("robust", "classical")
ERROR_KINDS = (*SAVED_KINDS, "HC0", "HC1", "HC2", "HC3", "nid", "lmrob", "CR0", "CR1", "CR2", "CR3", "HAC")
SHRUNK = "A penalty pulls the coefficients towards 0, so intervals about them would not cover the truth."


class Unavailable(DataError):
    """This fit cannot offer the figure asked for. The message says why."""


@dataclass(frozen=True)
class Goodness:
    r2: float  # about the mean, or about zero without an intercept; NaN for a constant target
    adjusted_r2: float
    rmse: float
    caution: str = ""  # why a perfect fit may be too good to be true
    pseudo_r2: float | None = None  # of a quantile fit: the share of a constant's loss that it saves
    share_below: float | None = None  # of the rows, under a quantile fit
    mae_in_units: float | None = None  # of a transformed target's predictions, in its own units
    within_r2: float | None = None  # the share explained of what absorbed effects alone would leave


def check_kind(kind: str) -> str:
    return one_of("errors", kind, ERROR_KINDS)


def tail(level: float) -> float:
    """The probability left on each side of an interval."""
    return (1 - share("level", level, 0.95)) / 2


def t_quantile(df: int, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, probability))
