"""Joint tests of several combinations of the coefficients."""

from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular

from steadfit.core.arrays import Floats
from steadfit.inference.covariance import Covariance
from steadfit.inference.uncertainty import Unavailable

REDUNDANT = 1e-12  # a direction with less than this share of the largest variance repeats the others
TOO_MANY = "No test: there are too few independent rows or clusters for so many coefficients at once."


class JointTest(NamedTuple):
    """An F test that several combinations of the coefficients are all zero."""

    statistic: float
    df: int
    denominator_df: float
    p_value: float


def wald_statistic(
    values: Floats,
    covariance: Covariance,
    cautious: Covariance | None,
    rank: float | None,
    measure: Floats | None,
) -> tuple[float, int]:
    """values' covariance⁻¹ values, and the number of directions that it spans.

    A `cautious` covariance is used in its place, and the directions which that mutes are not counted.
    With a `rank`, it spans only those of the largest variance, where lengths are v' `measure` v. Only the
    lower triangle of that is read.
    """
    plain, covariance = covariance, cautious or covariance
    known = np.isfinite(covariance.size)
    size = covariance.size[known]
    values, matrix = values[known] / size, covariance.in_sizes()[np.ix_(known, known)]
    if not (matrix.any() and np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise Unavailable("No test: there is no estimate, or no noise to test it against.")
    if rank is None:
        deviation = np.sqrt(matrix.diagonal().clip(1e-300))
        triangle, order, count, _ = lapack.dpstrf(matrix / deviation / deviation[:, None], tol=REDUNDANT)
        if count < len(values) and count < np.linalg.matrix_rank(covariance.back.dense(known)):
            raise Unavailable(TOO_MANY)
        whiten, used = partial(solve_triangular, triangle[:count, :count], trans="T"), order[:count] - 1
        along = whiten((values / deviation)[used])
        if cautious:
            units = plain.size[known] / size / deviation
            unmuted = plain.in_sizes()[np.ix_(known, known)] * units * units[:, None]
            heard = np.linalg.eigvalsh(whiten(whiten(unmuted[np.ix_(used, used)]).T))
            if not (count := np.count_nonzero(heard > 1e-5)):
                raise Unavailable("No test: too few rows.")
        return float(along @ along), int(count)

    lengths = np.eye(len(size)) if measure is None else measure[np.ix_(known, known)]
    squares, directions = np.linalg.eigh(lengths * size * size[:, None])
    scale = (directions * np.sqrt(squares.clip(0))).T
    variances, directions = np.linalg.eigh(scale @ matrix @ scale.T)
    count = min(int(np.count_nonzero(variances > REDUNDANT * variances[-1])), max(ceil(rank - 0.05), 1))
    along = (scale @ values) @ directions[:, -count:]
    return float(np.sum(along * along / variances[-count:])), count


def f_test(wald: float, df: int, denominator_df: float) -> JointTest:
    from scipy.special import fdtrc

    return JointTest(wald / df, df, denominator_df, float(fdtrc(df, denominator_df, wald / df)))


def hotelling_test(wald: float, df: int, covariance_df: float, residual_df: float) -> JointTest:
    """A sandwich is a noisy estimate in every direction, and so its inverse is too large on average."""
    left = covariance_df - df + 1
    if not left >= 1:
        raise Unavailable(TOO_MANY)
    return f_test(wald * left / covariance_df, df, min(left, residual_df))
