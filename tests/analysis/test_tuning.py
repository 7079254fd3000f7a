import numpy as np
import pytest

import steadfit as sf
from tests.oracles import table
from tests.own_losses import LogCosh, Lopsided


def test_one_standardised_column_takes_one_step_of_1():
    tuning = sf.tune_descent(*table(100, 1))
    assert (tuning.step, tuning.iterations, tuning.fit.converged) == (1, 1, True)
    assert {1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1} <= {trial.step for trial in tuning.trials}
    assert "step 1, 1 iteration," in tuning.summary()


def test_the_step_is_near_the_best_in_theory():
    X, y = table(300, 4)
    X[:, 0] += 1.5 * X[:, 1]
    curvatures = np.linalg.eigvalsh(np.corrcoef(X.T))
    assert sf.tune_descent(X, y).step == pytest.approx(2 / (curvatures[0] + curvatures[-1]), rel=0.1)


@pytest.mark.parametrize("units", [1e-9, 1, 1e9])
@pytest.mark.parametrize("loss", ["mse", "huber", "mae", Lopsided()])
def test_any_units_and_the_solver_repeats_the_fit(loss, units):
    X, y = table(200, 2, noise="gaussian")
    tuning = sf.tune_descent(X, units * y, loss=loss)
    assert tuning.fit.objective == pytest.approx(sf.fit(X, units * y, loss=loss).objective, rel=1e-5)
    assert len(tuning.fit.history) == tuning.iterations + 1
    assert np.array_equal(sf.fit(X, units * y, loss=loss, solver=tuning.solver).beta, tuning.fit.beta)


def test_a_large_table_is_tuned_on_a_sample():
    tuning = sf.tune_descent(*table(50_000, 2, noise="gaussian"), loss=LogCosh())
    assert tuning.fit.converged and tuning.trial_rows < tuning.fit.n_rows


def test_given_steps_are_the_only_ones_tried():
    tuning = sf.tune_descent(*table(100, 1), steps=[0.001, 0.01, 3], max_iterations=20)
    assert [trial.status for trial in tuning.trials] == ["still descending"] * 2 + ["diverged"]
    assert (tuning.step, tuning.iterations) == (0.01, 20)


def test_sweeps():
    X, y = table(100, 1)
    result = sf.sweep(X, y, steps=[0.01, 2], starts=[(0, 0), (50, -5)], iterations=10)
    assert result.steps == (0.01, 0.01, 2, 2)
    np.testing.assert_allclose([fit.history.parameters[0] for fit in result.fits], result.starts, atol=1e-12)
    assert "oscillating" in result.summary()
    statuses = {fit.status for fit in sf.sweep(X, y).fits}
    assert statuses == {"still descending", "converged", "oscillating", "diverged"}


@pytest.mark.parametrize("intercept", [True, False])
def test_a_start_is_on_the_raw_powers(intercept):
    x = np.linspace(2, 5, 50)
    data, options = {"x": x, "y": np.sin(x)}, {"powers": {"x": 2}, "intercept": intercept}
    best = sf.fit(data, "y", **options).beta[not intercept :]
    assert sf.tune_descent(data, "y", start=best, **options).iterations == 0
