"""How far a fit can be trusted: functions of a Problem and its Solution.

    axes.py, geometry.py      orthonormal axes for the rows, and each row's leverage
    standard_errors.py        the default errors, and formulas.py R's; both start from fitted.py
    scores.py, secants.py     each loss's score and curvature for a row
    ties.py                   what a discrete target adds
    sandwich.py, freedom.py   their sandwich, and its degrees of freedom
    clustered.py, serial.py   the same for clusters and times, from partition.py's sums
    shift.py                  what an estimated scale, or a quantile's bias, adds to it
    absorbed.py               the same beside absorbed effects, with linearised.py
    errors.py, wald.py        the result, its combinations and its tests, from covariance.py
    intervals.py              the noise, for prediction intervals, from left_out.py's errors
    pattern.py, scale.py      how it differs from row to row, from sample.py's rows in bins.py's bins
    unseen.py                 what a new level adds to it
    units.py                  predictions of a transformed target in its own units
    influence.py, goodness.py, estimability.py

Errors, Goodness, Noise and Estimability are plain data, and outlive the training rows.
"""

from steadfit.inference.errors import Errors
from steadfit.inference.estimability import Estimability, estimability
from steadfit.inference.goodness import Collinearity, collinearity, goodness, with_passes
from steadfit.inference.influence import Influence, influence
from steadfit.inference.intervals import Noise, gaussian_noise, noise
from steadfit.inference.standard_errors import standard_errors
from steadfit.inference.training import aliased_columns, rank_of
from steadfit.inference.uncertainty import (
    SAVED_KINDS,
    SHRUNK,
    Goodness,
    Unavailable,
    check_kind,
    t_quantile,
    tail,
)
from steadfit.inference.units import Units, units

__all__ = [
    "SAVED_KINDS",
    "SHRUNK",
    "Collinearity",
    "Errors",
    "Estimability",
    "Goodness",
    "Influence",
    "Noise",
    "Unavailable",
    "Units",
    "aliased_columns",
    "check_kind",
    "collinearity",
    "estimability",
    "gaussian_noise",
    "goodness",
    "influence",
    "noise",
    "rank_of",
    "standard_errors",
    "t_quantile",
    "tail",
    "units",
    "with_passes",
]
