"""How far a fit can be trusted: functions of a Problem and its Solution.

    variance/                 standard errors of each kind
    errors.py, wald.py        their combinations and tests, from covariance.py
    prediction/               prediction intervals, and predictions in the target's own units
    influence.py, goodness.py, estimability.py
    axes.py, geometry.py      orthonormal axes for the rows, and each row's leverage
    scores.py                 each loss's score and curvature for a row
    absorbed.py               all of this beside absorbed effects, with linearised.py

Errors, Goodness, Noise and Estimability are plain data, and outlive the training rows.
"""

from steadfit.inference.errors import Errors
from steadfit.inference.estimability import Estimability, estimability
from steadfit.inference.goodness import Collinearity, collinearity, goodness, with_passes
from steadfit.inference.influence import Influence, influence
from steadfit.inference.prediction.noise import Noise, gaussian_noise, noise
from steadfit.inference.prediction.units import Units, units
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
from steadfit.inference.variance import standard_errors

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
