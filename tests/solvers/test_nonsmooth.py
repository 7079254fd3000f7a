import numpy as np
import pytest
from scipy.optimize import linprog

import steadfit as sf
from tests.oracles import COLUMNS, NOISES, quantile_objective, table, with_ones
from tests.own_losses import Insensitive, Lopsided, LopsidedWithSlope


@pytest.mark.parametrize("loss", [Lopsided(), LopsidedWithSlope()])
@pytest.mark.parametrize("seed", range(18))
def test_an_undeclared_corner_reaches_the_linear_program(loss, seed):
    X, y = table([25, 300][seed // 9], 4, COLUMNS[seed % 9], NOISES[2 * seed % 9], seed)
    w = np.random.default_rng(seed).integers(1, 4, len(y)) if seed % 2 else None
    fit = sf.fit(X, y, loss=loss, weights=w)
    assert fit.converged
    assert fit.objective == pytest.approx(4 * quantile_objective(X, y, 0.75, w), rel=1e-6)


@pytest.mark.parametrize("noise", ["heavy", "rounded", "tiny"])
def test_epsilon_insensitive(noise):
    X, y = table(120, 3, noise=noise)
    A, slack = with_ones(X), -np.eye(120)
    program = linprog(
        np.r_[np.zeros(4), np.ones(120) / 120],
        np.block([[A, slack], [-A, slack]]),
        np.r_[y, -y] + 0.5,
        bounds=[(None, None)] * 4 + [(0, None)] * 120,
    )
    fit = sf.fit(X, y, loss=Insensitive())
    assert fit.converged and fit.objective == pytest.approx(program.fun, rel=1e-7)


def test_a_table_large_enough_to_start_on_a_sample():
    X, y = table(30_000, 3, "rare")
    exact = sf.fit(X, y, loss=sf.Quantile(0.75))
    assert sf.fit(X, y, loss=LopsidedWithSlope()).objective == pytest.approx(4 * exact.objective, rel=1e-9)


def test_a_loss_with_no_minimum_is_not_converged():
    class Downhill(sf.Loss):
        def value(self, r):
            return np.maximum(r, 2 * r)

    assert not sf.fit(*table(30, 1), loss=Downhill()).converged
