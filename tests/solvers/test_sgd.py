import numpy as np
import pytest

import steadfit as sf
from steadfit.rows import ArrayRows
from steadfit.solvers import Problem, solve
from steadfit.solvers.iterative import sgd
from tests.oracles import table, with_ones


def test_given_settings_are_the_plain_loop():
    X, y = table(50, 2)
    A, beta, random, path = with_ones(X), np.zeros(3), np.random.default_rng(7), []
    for _ in range(3):
        for rows in np.split(random.permutation(50), range(8, 50, 8)):
            path.append(beta := beta + 0.05 * (y[rows] - A[rows] @ beta) @ A[rows] / len(rows))
    for count, expected in (({"iterations": 21}, path), ({"epochs": 3}, path[6::7])):
        fit = sf.fit(X, y, solver=sf.SGD(0.05, batch_size=8, seed=7, scale=False, **count))
        np.testing.assert_allclose(fit.history.parameters[1:], expected)


def test_one_batch_of_all_rows_is_gradient_descent():
    (X, y), w = table(60, 2), 1 + np.arange(60) % 4
    solvers = sf.SGD(0.3, 20, batch_size=60, momentum=0.2), sf.GradientDescent(0.3, 20, momentum=0.2)
    batched, whole = (sf.fit(X, y, weights=w, loss="huber", solver=solver) for solver in solvers)
    np.testing.assert_allclose(batched.history.parameters, whole.history.parameters)


def test_a_fixed_step_never_settles_but_a_chosen_one_does():
    X, y = table(1000, 3, noise="gaussian", seed=1)
    assert sf.fit(X, y, solver=sf.SGD(step=0.1)).status == "oscillating"
    fit = sf.fit(X, y, solver=sf.SGD(batch_size=16))
    assert fit.converged
    np.testing.assert_allclose(fit.beta, sf.fit(X, y).beta, atol=1e-7)


def test_the_seed_decides():
    X, y = table(200, 2)
    first, again, other = (sf.fit(X, y, solver=sf.SGD(0.01, 5, seed=seed)).beta for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("size", [7, 90])
def test_an_epoch_of_a_streamed_table_visits_every_row_once(monkeypatch, size):
    monkeypatch.setattr(sgd, "STREAMED", 300)
    rows = ArrayRows(*table(500, 2))
    rows.in_memory = False
    problem = Problem(rows)
    batches = list(sgd._epoch(problem.whitened, size, np.random.default_rng(0)))
    sizes = np.array([batch.n for batch in batches])
    assert sizes.max() <= size and (sizes < size).sum() <= 9  # the last of each part
    assert sorted(np.concatenate([batch.ids for batch in batches])) == list(range(500))
    assert solve(problem, sf.MSE(), sf.SGD(batch_size=size)).status == "converged"
