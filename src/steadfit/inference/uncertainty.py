"""What analysis learns about a fit, in forms that outlive the training data."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError

ERROR_KINDS = ("robust", "classical")
TAIL_DF = 5  # tails that were not seen are taken to be fairly heavy


def check_kind(kind: str) -> str:
    if kind not in ERROR_KINDS:
        raise UsageError(f"errors must be 'robust' or 'classical', not {kind!r}.")
    return kind


def tail(level: float) -> float:
    """The probability left on each side of an interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise UsageError(f"level must lie strictly between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - float(level)) / 2


def t_quantile(df: int, probability: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(df, probability))


@dataclass(frozen=True, eq=False)
class Errors:
    """Standard errors. Arrays list the intercept first, with NaN for what was not estimated."""

    beta: Floats
    stderr: Floats
    df: int
    method: str
    covariance: Floats | None = None  # not kept in a saved model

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


@dataclass(frozen=True, eq=False)
class Axes:
    """Coordinates z = [1, x - centre] basis, in which the training rows' mean of z z' is the identity."""

    centre: Floats
    basis: Floats

    def z(self, X: Floats) -> Floats:
        columns: Floats = np.dot(self.basis[1:].T, (X - self.centre).T)
        columns += self.basis[0][:, None]
        return columns.T

    def to_user(self) -> Floats:
        """The matrix that takes coefficients on z to the user's intercept and coefficients."""
        return np.vstack([self.basis[0] - self.centre @ self.basis[1:], self.basis[1:]])


def squared_length(z: Floats) -> Floats:
    length: Floats = np.einsum("ij,ij->i", z, z)
    return length


@dataclass(frozen=True, eq=False)
class Noise:
    """How far new targets fall from their predictions: quantiles of scaled leave-one-out residuals."""

    probabilities: Floats
    quantiles: Floats
    n: int
    df: int
    axes: Axes | None  # None for a model so wide that all rows get one width

    def widening(self, X: Floats) -> Floats:
        """The further a row is from the training rows, the more the coefficients' errors tell."""
        if self.axes is None:
            return np.ones(len(X))
        step = max(1, 200_000 // (X.shape[1] + 1))
        parts = [squared_length(self.axes.z(X[at : at + step])) for at in range(0, len(X) or 1, step)]
        return np.sqrt(1 + np.concatenate(parts) / self.n)

    def quantile(self, probability: float) -> float:
        """Beyond the residuals seen, the tail carries on as Student's t does."""
        seen = float(np.clip(probability, self.probabilities[0], self.probabilities[-1]))
        middle, value = np.interp([0.5, seen], self.probabilities, self.quantiles)
        if seen != probability:
            df = min(self.df, TAIL_DF)
            value = middle + (value - middle) * t_quantile(df, probability) / t_quantile(df, seen)
        return float(value)


class Unavailable(DataError):
    """This fit cannot offer the figure asked for. The message says why."""
