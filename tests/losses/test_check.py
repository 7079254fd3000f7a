import numpy as np
import pytest

import steadfit as sf
from steadfit.losses.check import check_loss, has_corner
from tests.oracles import table
from tests.own_losses import Expectile, Insensitive, LogCosh, LogCoshWithSlope, Lopsided, LopsidedWithSlope

RESIDUALS = np.random.default_rng(0).standard_t(3, 300)
SIZES = [0, 1e-15, 1e-7, 1e-4, 1, 1e5, 1e12]


def own(base, **methods):
    return type("Mine", (base,), {name: lambda _, r, f=f: f(r) for name, f in methods.items()})()


def pseudo_huber(c):
    return own(
        sf.Loss, value=lambda r: c * c * (np.hypot(1, r / c) - 1), slope=lambda r: r / np.hypot(1, r / c)
    )


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "loss", [LogCoshWithSlope(), LopsidedWithSlope(), pseudo_huber(1), pseudo_huber(3e3)]
)
def test_a_right_slope_passes_and_one_that_is_off_does_not(loss, size):
    check_loss(loss, size * RESIDUALS)
    for factor in (-1, 1.02):
        wrong = own(sf.Loss, value=loss.value, slope=lambda r, factor=factor: factor * loss.slope(r))
        with pytest.raises(sf.UsageError, match=r"Mine\.slope is not the derivative"):
            check_loss(wrong, size * RESIDUALS)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (own(LogCoshWithSlope, curvature=lambda r: 1 - np.tanh(r)), "curvature is not the derivative"),
        (own(Insensitive, slope=np.sign), "slope is not the derivative"),
        (own(sf.Loss, value=lambda r: np.log1p(r * r)), "not convex"),
        (own(sf.Loss, value=lambda r: np.log(np.cosh(1000 * r))), "overflows"),
        (own(sf.Loss, value=lambda r: np.mean(r * r)), "one number for each residual"),
        (own(sf.Loss, value=lambda r: r if r > 0 else -r), "np.where"),
        (own(sf.Loss, value=lambda r: np.abs(r, out=r)), "must not change"),
    ],
)
def test_mistakes_are_named(loss, message):
    with pytest.raises(sf.UsageError, match=message):
        check_loss(loss, RESIDUALS)


@pytest.mark.parametrize("solver", [None, sf.GradientDescent(), sf.SGD(), sf.GridSearch()])
def test_every_fit_checks(solver):
    with pytest.raises(sf.UsageError, match="not the derivative"):
        sf.fit(*table(50, 1), loss=own(LogCosh, slope=lambda r: -np.tanh(r)), solver=solver)


def test_corners_are_found_without_being_declared():
    assert all(has_corner(loss, RESIDUALS) for loss in (Lopsided(), LopsidedWithSlope(), Insensitive()))
    assert not any(has_corner(loss, RESIDUALS) for loss in (LogCosh(), Expectile(), sf.Huber(1)))
