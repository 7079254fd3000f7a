"""Standard errors and goodness of fit as plain data, and what every kind of interval shares."""

from dataclasses import dataclass, field

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.settings import one_of, share
from steadfit.inference.covariance import Covariance

ERROR_KINDS = ("robust", "classical")


class Unavailable(DataError):
    """This fit cannot offer the figure asked for. The message says why."""


@dataclass(frozen=True, eq=False)
class Errors:
    """Standard errors. Arrays list the intercept first, with NaN for what was not estimated."""

    beta: Floats
    stderr: Floats
    df: int
    method: str
    source: Covariance | None = field(default=None, repr=False, metadata={"saved": False})

    @once
    def covariance(self) -> Floats | None:
        """None in a model that was saved to a file."""
        return self.source.matrix() if self.source else None

    @property
    def t(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.beta / self.stderr

    @property
    def p_values(self) -> Floats:
        """Two-sided, against a coefficient of 0. NaN where there is no noise to test against."""
        from scipy.special import stdtr

        return np.where(self.stderr > 0, 2 * stdtr(self.df, -np.abs(self.t)), np.nan)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        reach = -t_quantile(self.df, tail(level)) * self.stderr
        return self.beta - reach, self.beta + reach


@dataclass(frozen=True)
class Goodness:
    r2: float  # about the mean, or about zero without an intercept; NaN for a constant target
    adjusted_r2: float
    rmse: float
    caution: str = ""  # why a perfect fit may be too good to be true
    pseudo_r2: float | None = None  # of a quantile fit: the share of a constant's loss that it saves
    share_below: float | None = None  # of the rows, under a quantile fit
    mae_in_units: float | None = None  # of a transformed target's predictions, in its own units


def check_kind(kind: str) -> str:
    return one_of("errors", kind, ERROR_KINDS)


def tail(level: float) -> float:
    """The probability left on each side of an interval."""
    return (1 - share("level", level, 0.95)) / 2


def t_quantile(df: int, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, probability))
