import tracemalloc

import numpy as np
import pytest
from scipy.optimize import linprog

import steadfit as sf
from steadfit.rows import ArrayRows
from steadfit.solvers.problem import ahead
from steadfit.solvers.quantile import dense
from steadfit.solvers.quantile.program import DenseProgram
from tests.oracles import quantile_objective, table, with_ones


def assert_optimal(X, y, tau, fit, w=None):
    """The optimality conditions: some slopes for the rows on the plane balance those of all the others."""
    w = np.ones(len(y)) if w is None else w
    A, r = with_ones((X - X.mean(axis=0)) / X.std(axis=0)), y - fit.predict(X)
    on = np.abs(r) < 1e-10 * (1 + np.abs(y))
    rest = (w * (tau - (r < 0)))[~on] @ A[~on]
    rows, group = np.unique(A[on], axis=0, return_inverse=True)
    bounds = np.outer(np.bincount(group, w[on]), [tau - 1 - 1e-9, tau + 1e-9])
    assert linprog(np.zeros(len(rows)), A_eq=rows.T, b_eq=-rest, bounds=bounds).success
    assert fit.converged
    assert fit.objective == pytest.approx(np.average(r * (tau - (r < 0)), weights=w), rel=1e-10)


@pytest.mark.parametrize("tau", [0.01, 0.5, 0.99])
@pytest.mark.parametrize(
    ("columns", "noise"),
    [
        ("gaussian", "heavy"),
        ("skewed", "uneven"),
        ("correlated", "skewed"),
        ("rare", "uneven"),
        ("dummies", "gaussian"),
        ("discrete", "rounded"),
    ],
)
def test_large_sorted_tables_are_exact_without_gathering_all_rows(columns, noise, tau, monkeypatch):
    X, y = table(150_000, 5, columns, noise, seed=1)
    gather = dense._solve_all

    def only_few(search, theta):
        assert search.whitened.n < 25_000
        return gather(search, theta)

    monkeypatch.setattr(dense, "_solve_all", only_few)
    assert_optimal(X, y, tau, sf.fit(X, y, loss=sf.Quantile(tau)))


def test_large_weighted_table():
    X, y = table(120_000, 4, "skewed", "heavy")
    w = np.random.default_rng(0).integers(0, 5, len(y))
    assert_optimal(X, y, 0.3, sf.fit(X, y, loss=sf.Quantile(0.3), weights=w), w)


def test_most_of_a_large_table_on_one_plane():
    X, _ = table(100_000, 3)
    rng = np.random.default_rng(1)
    y = 1 + X @ [2.0, 0, -3] + rng.standard_normal(len(X)) * (rng.random(len(X)) < 0.3)
    fit = sf.fit(X, y, loss="mae")
    assert fit.converged
    np.testing.assert_allclose(fit.beta, [1, 2, 0, -3], atol=1e-12)


def test_a_misleading_sample_only_costs_time(monkeypatch):
    X, y = table(100_000, 3, seed=1)
    monkeypatch.setattr(ArrayRows, "sample", lambda self, size, seed=0: self.collect().take(np.arange(size)))
    assert_optimal(X, y, 0.5, sf.fit(X, y, loss=sf.Quantile(0.5)))


@pytest.mark.parametrize("unseen", ["nothing", "wild cell", "wild target", "missing cells"])
def test_starting_before_the_first_pass_changes_nothing(unseen, monkeypatch):
    """Whatever the sample missed."""
    X, y = table(50_000, 3, seed=2)
    seen = ArrayRows(X, y).sample(2000).ids
    row = np.setdiff1d(np.arange(100), seen)[0]
    monkeypatch.setattr(ahead, "LONG", 0)
    if unseen == "missing cells":
        X[[row, seen[500]], 1] = np.nan
        with pytest.raises(sf.DataError, match=f"row {row}, column 1"):
            sf.fit(X, y, loss="mae")
        return
    X[row, 1] += 1e12 * (unseen == "wild cell")
    y[row] += 1e20 * (unseen == "wild target")
    early = sf.fit(X, y, loss="mae")
    monkeypatch.setattr(ahead, "LONG", np.inf)
    late = sf.fit(X, y, loss="mae")
    assert early.converged and early.objective == pytest.approx(late.objective, rel=1e-12)
    np.testing.assert_allclose(early.beta, late.beta, rtol=1e-9)
    np.testing.assert_allclose(early.stderr, late.stderr, rtol=1e-6)


def test_the_answer_is_a_vertex_even_when_it_is_not_unique():
    X, y = np.repeat([0.0, 1.0], 4), np.array([1.0, 2, 4, 9, 0, 3, 7, 8])
    fit = sf.fit(X, y, loss="mae")
    assert np.isclose(y, fit.predict(X)).sum() == 2
    assert fit.objective == pytest.approx(2 * quantile_objective(X[:, None], y, 0.5))


def test_an_infeasible_dual_proves_nothing():
    program = DenseProgram(np.array([1.0, 2, 3]), 0.5, False, np.ones((1, 3)))
    r = program.residual(np.zeros(1))
    assert program.gap(r, program.slopes(r)) == program.objective(r)
    assert program.gap(r, np.array([-0.5, 0, 0.5])) == 2.0


@pytest.fixture(scope="module")
def large_table():
    return table(2_000_000, 10)


@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
def test_x_is_never_copied(loss, large_table):
    X, y = large_table
    tracemalloc.start()
    sf.fit(X, y, loss=loss)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes
