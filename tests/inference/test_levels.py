"""Standard errors beside levels that are small, wild or without curvature. The tables are simulated."""

import numpy as np
import pytest

import steadfit as sf
from steadfit.rows.design import Dense, Levels
from tests.coded import fit_coded, written_out


def panel(count, size, seed=0):
    rng = np.random.default_rng(seed)
    level, x = np.arange(count).repeat(size), rng.standard_normal(count * size)
    return x, level, 2 * x + rng.standard_normal(count)[level] + rng.standard_normal(len(x))


def fit_levels(x, level, y, loss, coded=True):
    parts = [Dense(x[:, None]), Levels(level, level.max() + 1)]
    return fit_coded(parts, y, loss=loss) if coded else sf.fit(written_out(parts), y, loss=loss)


@pytest.mark.parametrize("coded", [False, True])
@pytest.mark.parametrize("loss", ["mae", "huber"])
def test_a_level_without_curvature_leaves_the_others_their_robust_errors(loss, coded):
    x, level, y = panel(12, 100)
    y += 2 * x * np.random.default_rng(1).standard_normal(len(x))  # classical errors are then too small
    odd = level == 5
    x[odd], y[odd] = 0.0, 1.0 if loss == "mae" else np.tile([100.0, -100.0], 50)
    fit = fit_levels(x, level, y, loss, coded)
    without = fit_levels(x[~odd], level[~odd] - (level[~odd] > 5), y[~odd], fit.loss, coded)
    assert fit.errors().method.startswith("robust")
    assert fit.stderr[0] == pytest.approx(without.stderr[0], rel=0.1)
    assert loss == "mae" or fit.stderr[0] > 1.2 * fit.errors("classical").stderr[1]


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_the_median_on_small_levels_has_errors_of_the_size_of_its_spread(size):
    # With Gaussian noise, the median's error is sqrt(pi / 2) times that of least squares.
    x, level, y = panel(6000 // size, size)
    expected = np.sqrt(np.pi / 2 / (len(y) - 6000 // size))
    assert 0.85 < fit_levels(x, level, y, "mae").stderr[0] / expected < 1.3


def test_a_wild_target_in_a_level_of_two_does_not_widen_the_errors_of_the_median():
    x, level, y = panel(20, 100)
    level[:2], tame = 20, y.copy()
    y[0] = 1e6
    wild, tame = (fit_levels(x, level, target, "mae").errors("classical").stderr[1] for target in (y, tame))
    assert wild == pytest.approx(tame, rel=0.1)
