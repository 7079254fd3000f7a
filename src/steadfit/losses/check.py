"""Numerical checks of a user's loss, on residuals of the size that the data gives."""

import numpy as np

from steadfit.core.arrays import EPS, Floats, typical_size
from steadfit.core.errors import UsageError
from steadfit.losses.base import Loss
from steadfit.losses.numerical import coarseness, grain, lowest_point, rounded

TOLERANCE = 1e-4  # on a derivative, relative to its size
CORNER_WIDTH = 1e-4  # a bend narrower than this share of a typical residual counts as a corner


def check_loss(loss: Loss, residuals: Floats) -> None:
    """Raise UsageError if a derivative disagrees with `value`, or a loss declared convex is not."""
    if loss.exact_form:
        return
    r = _probes(residuals)
    with np.errstate(all="ignore"):
        _check_finite(loss, r)
        for method, of in (("slope", "value"), ("curvature", "slope")):
            if getattr(type(loss), method) is not getattr(Loss, method):
                _check_derivative(loss, method, of, r)
                if r[-1] < 0.1:  # a formula may round such residuals away
                    _check_derivative(loss, method, of, _probes(np.ones(1)))
        if loss.convex:
            _check_convex(loss, r)


def has_corner(loss: Loss, residuals: Floats) -> bool:
    """Whether the slope jumps, declared or not. Halving an interval halves a smooth rise, but not a jump."""
    if not loss.smooth or loss.exact_form:
        return not loss.smooth
    if not is_least_at_zero(loss):  # the fit moves the residuals to the minimum
        residuals = np.append(residuals, 4 * lowest_point(loss))
    r = _probes(residuals)
    typical = typical_size(r)
    with np.errstate(all="ignore"):
        if coarseness(loss, grain(loss.value), typical) > 1e-6:
            return False  # rounding makes steps of any formula here
        loss, low, high = rounded(loss), r[:-1], r[1:]
        narrowest = CORNER_WIDTH * np.maximum(typical, np.abs(low))
        for _ in range(40):
            middle = (low + high) / 2
            left, centre, right = loss.slope(np.concatenate([low, middle, high])).reshape(3, -1)
            wide, upper = high - low > narrowest, right - centre > centre - left
            low, high = np.where(wide & upper, middle, low), np.where(wide & ~upper, middle, high)
            if not wide.any():
                break
        size = np.maximum(np.abs(left) + np.abs(right), typical_size(loss.slope(r)))
        return bool((right - left > 30 * CORNER_WIDTH * size).any())


def typical_loss(loss: Loss, residuals: Floats, weights: Floats | None) -> float:
    """The size of the loss on ordinary rows, which a few wild ones cannot inflate."""
    sizes = np.abs(residuals)
    reach = max(float(np.quantile(sizes, 0.75)) / 2, 1e-6 * float(sizes.mean()))
    values = loss.value(np.append(residuals, 0.0))
    rise = values[:-1] - values.min()
    return min(reach * float(np.abs(loss.slope(residuals)).mean()), float(np.average(rise, weights=weights)))


def is_least_at_zero(loss: Loss) -> bool:
    """Whether a perfect fit is a minimum of this convex loss."""
    values = loss.value(np.array([0.0, -1e-6, 1e-6, -1e-100, 1e-100]))
    return bool(values[0] <= values.min())


def _probes(residuals: Floats) -> Floats:
    """Increasing points of both signs, from well below a typical residual to the largest."""
    typical = typical_size(residuals) or 1.0
    largest = max(1.003 * typical, float(np.abs(residuals).max()))
    sizes = np.geomspace(typical / 997, min(largest, 1e4 * typical), 60)
    if largest > 1e4 * typical:  # wild residuals must not thin out the probes among ordinary ones
        sizes = np.append(sizes, np.geomspace(sizes[-1], 1.3 * largest, 12)[1:])
    return np.concatenate([-sizes[::-1], sizes])


def _call(loss: Loss, method: str, r: Floats) -> Floats:
    given = r.copy()
    try:
        result = getattr(loss, method)(given)
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{loss.name}.{method} failed on an array of residuals: {error} "
            "Write it with NumPy, using np.where in place of `if`."
        ) from error
    if not isinstance(result, np.ndarray) or result.shape != r.shape:
        raise UsageError(f"{loss.name}.{method} must return an array with one number for each residual.")
    if not np.array_equal(given, r):
        raise UsageError(f"{loss.name}.{method} must not change the residuals that it is given.")
    return result.astype(np.float64)


def _check_finite(loss: Loss, r: Floats) -> None:
    for method in ("value", "slope"):
        result = _call(loss, method, r)
        if not np.isfinite(result).all():
            at = np.where(np.isfinite(result), np.inf, np.abs(r)).argmin()
            raise UsageError(
                f"{loss.name}.{method} gives {result[at]} at r = {r[at]:.6g}, a size of residual that this "
                "data has. If it overflows, rewrite it: log(cosh(r)) is np.logaddexp(r, -r) - np.log(2)."
            )


def _check_derivative(loss: Loss, method: str, of: str, r: Floats) -> None:
    """A derivative lies between the two one-sided differences, also at a corner."""
    claimed, here = _call(loss, method, r), _call(loss, of, r)
    numerical = of == "slope" and type(loss).slope is Loss.slope
    step = 1e-3 * np.abs(r)
    far_left, left, right, far_right = (
        (_call(loss, of, r + k * step) - here) / (k * step) for k in (-7, -1, 1, 7)
    )
    estimate = (left + right) / 2
    noise = 2 * np.abs((far_left + far_right) / 2 - estimate)
    noise += (grain(getattr(loss, of)) + (1e-8 if numerical else 16 * EPS) * np.abs(here)) / step
    slack = np.abs(right - left) / 2 + noise + TOLERANCE * (np.abs(estimate) + typical_size(estimate))
    wrong = np.abs(claimed - estimate) > slack
    wrong[1:] &= wrong[:-1]  # a mistake spans neighbouring points; noise seldom does
    wrong[0] = False
    if wrong.any():
        unusual = np.abs(np.log(np.abs(r) / typical_size(r)))
        at = np.where(wrong, unusual, np.inf).argmin()
        raise UsageError(
            f"{loss.name}.{method} is not the derivative of {loss.name}.{of}: at r = {r[at]:.6g} it gives "
            f"{claimed[at]:.6g}, but the numerical derivative is {estimate[at]:.6g}. "
            f"Remember that r = y - prediction. Correct `{method}`, or leave it out."
        )


def _check_convex(loss: Loss, r: Floats) -> None:
    value = loss.value(r)
    chords = np.diff(value) / np.diff(r)
    size = np.maximum(np.abs(chords[1:]), typical_size(chords))
    terms = np.abs(r * np.ptp(loss.value(np.array([0.0, 1.0]))))  # as in |r| - log(1 + |r|), which cancel
    rounding = grain(loss.value) + 16 * EPS * (np.abs(value) + terms)[1:-1]
    rounding /= np.minimum(np.diff(r)[1:], np.diff(r)[:-1])
    falls = chords[:-1] - chords[1:] > 1e-3 * size + rounding
    if falls.any():
        at = np.where(falls, np.abs(r[1:-1]), np.inf).argmin() + 1
        raise UsageError(
            f"{loss.name} is not convex: its slope falls near r = {r[at]:.6g}, so a minimum may be only "
            "local. Set `convex = False` on it to accept that, or use loss='mm'."
        )
