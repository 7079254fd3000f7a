import numpy as np
import pytest

import steadfit as sf
from steadfit.neighbors.copies import NO_COPY, originals
from steadfit.rows import ArrayRows


def judged(X, y):
    first = originals(ArrayRows(X, y).collect(), np.ones(len(y)))
    return None if (first == NO_COPY).all() else first


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_equal_by_chance_are_not_copies(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6, (1000, 4)) * 1.0
    assert judged(X, rng.integers(1, 6, 1000)) is None  # ratings
    assert judged(X, X.sum(axis=1)) is None  # a formula
    assert judged(X[:, :1], X[:, 0] ** 2) is None  # of a few levels
    assert judged(rng.integers(0, 900, (1000, 1)), rng.random(1000) < 0.03) is None  # mostly zeros


@pytest.mark.parametrize("columns", [1, 8])
def test_copies_point_to_the_first(columns):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, columns)), rng.integers(1, 6, 300)
    source = np.r_[np.arange(300), rng.integers(0, 300, 80)]
    assert np.array_equal(judged(X[source], y[source]), source)


def test_a_row_that_makes_up_most_of_the_table_is_a_level():
    rng = np.random.default_rng(0)
    X, y = np.r_[rng.standard_normal((300, 3)), np.zeros((5000, 3))], np.r_[rng.random(300), np.zeros(5000)]
    assert np.array_equal(judged(X, y), np.r_[np.arange(300), np.full(5000, NO_COPY)])
    lower, upper = sf.knn(X, y).predict_interval(X[-1:])
    assert lower <= 0 <= upper


def test_copies_among_replicates_of_a_continuous_target():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 5)).repeat(2, axis=0), rng.standard_normal(400)
    assert judged(X, y) is None
    source = np.r_[np.arange(400), np.arange(30)]
    assert np.array_equal(judged(X[source], y[source]), source)


def test_a_doubled_table_doubles_k_and_keeps_its_intervals():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 2))
    y = X[:, 0] + rng.standard_normal(500)
    once, twice = sf.knn(X, y, max_k=60), sf.knn(np.r_[X, X], np.r_[y, y], max_k=120)
    np.testing.assert_allclose(twice.tuning.held_out[1::2], once.tuning.held_out)
    lower, upper = sf.knn(np.r_[X, X], np.r_[y, y], k=1).predict_interval(X[:1])
    assert upper - lower > 4


@pytest.mark.parametrize("rounded", [False, True])
def test_a_sample_of_scored_rows_does_not_depend_on_order_or_units(rounded):
    rng = np.random.default_rng(0)
    X, order = rng.standard_normal((3000, 3)), rng.permutation(3000)
    y = X[:, 0] + rng.standard_normal(3000)
    X, y = (X.round(), y.round()) if rounded else (X, y)
    first = sf.knn(X, y, tuning_rows=200)
    second = sf.knn(X[order] * [1, 1024, 0.5] + 64, y[order], tuning_rows=200)
    np.testing.assert_allclose(second.tuning.held_out, first.tuning.held_out)


@pytest.mark.parametrize("scale", [True, False])
def test_a_query_a_billion_deviations_away_still_finds_the_edge(scale):
    x = np.arange(100) / 10
    with pytest.warns(sf.PredictionWarning):
        assert sf.knn(x, x, k=1, scale=scale).predict([-3e9, 3e9]).tolist() == [0, 9.9]
