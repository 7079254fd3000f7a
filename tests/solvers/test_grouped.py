"""Levels and sparse columns give the answers of the same table written out, and of independent methods."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

import steadfit as sf
from steadfit.rows import Dense, memory
from steadfit.rows.design import Levels, side_by_side
from steadfit.rows.design.sparse import Sparse
from steadfit.solvers.quantile import design_program
from tests.coded import fit_coded, layouts, levels, written_out

# The columns of levels pass for numbers here, so their 1s look far out of range.
pytestmark = pytest.mark.filterwarnings("ignore:A doubtful prediction")

Y, LAYOUTS = layouts()
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, len(Y))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_CELLS", 3000)


def least_check_loss(parts, y, tau):
    """By HiGHS, from the dual program."""
    X = sparse.hstack([np.ones((len(y), 1)), *(part.sparse() for part in parts)])
    return -linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(tau - 1, tau)).fun / len(y)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", LAYOUTS)
def test_least_squares_and_its_inference(name, intercept, small_blocks):
    X, y = written_out(LAYOUTS[name]), Y + 1000 * intercept
    fit = fit_coded(LAYOUTS[name], y, WEIGHTS, intercept=intercept)
    dense = sf.fit(X, y, weights=WEIGHTS, intercept=intercept)
    assert fit.problem.grouped and fit.converged
    assert fit.aliased == dense.aliased
    for figure in (
        lambda fit: fit.beta,
        lambda fit: [fit.objective, fit.r2, fit.goodness.rmse],
        lambda fit: fit.errors().stderr,
        lambda fit: fit.errors("classical").covariance,
        lambda fit: fit.predict_interval(X),
        lambda fit: fit.influence().cooks,
        lambda fit: [*fit.collinearity().vif, fit.collinearity().condition],
    ):
        assert_allclose(figure(fit), figure(dense), rtol=1e-5, atol=1e-9)
    assert_allclose(np.c_[np.ones(len(y)), X] @ fit.problem.null_space, 0, atol=1e-8)


@pytest.mark.parametrize("loss", ["huber", sf.Huber(0.5), "mm", sf.Quantile(0.31)], ids=str)
@pytest.mark.parametrize("name", LAYOUTS)
def test_robust_fits_and_their_errors(name, loss, monkeypatch):
    monkeypatch.setattr(memory, "BLOCK_CELLS", 12_000 if name == "everything" else memory.BLOCK_CELLS)
    y, kinds = layouts(1500)
    w = np.random.default_rng(2).uniform(0.5, 2, len(y))
    fit, dense = (
        fit_coded(kinds[name], y, w, loss=loss),
        sf.fit(written_out(kinds[name]), y, weights=w, loss=loss),
    )
    assert fit.converged
    assert fit.objective == pytest.approx(dense.objective, rel=1e-6)
    assert_allclose(fit.beta, dense.beta, rtol=1e-4, atol=1e-5)
    for kind in ("robust", "classical"):
        assert_allclose(fit.errors(kind).stderr, dense.errors(kind).stderr, rtol=1e-3)


@pytest.mark.parametrize("tau", [0.03, 0.5])
@pytest.mark.parametrize("noise", ["heavy", "uneven", "ties"])
@pytest.mark.parametrize("other", ["nothing", "category", "sparse"])
def test_quantiles_in_bands_match_a_linear_program(other, noise, tau, monkeypatch):
    rng, n = np.random.default_rng(3), 6000
    x, g, h = rng.lognormal(size=(n, 1)), levels(rng, n, 40, 1.5), levels(rng, n, 12, 2.0)
    parts = [Dense(x), Levels(g, 40)]
    parts += {
        "category": [Levels(h, 12)],
        "sparse": [Sparse(sparse.random_array((n, 9), density=0.02, rng=rng).tocsr())],
    }.get(other, [])
    y = x[:, 0] + 50 * rng.standard_normal(40)[g] + h * (other == "category")
    y += rng.standard_t(1.5, n) * (np.exp(2 * rng.standard_normal(40))[g] if noise == "uneven" else 1)
    y = y.round() if noise == "ties" else y
    sizes, solve = [], design_program.interior_point
    monkeypatch.setattr(
        design_program, "interior_point", lambda p, *a, **k: sizes.append(len(p.y)) or solve(p, *a, **k)
    )
    fit = fit_coded(parts, y, loss=sf.Quantile(tau))
    assert fit.converged and max(sizes) < n
    assert fit.objective == pytest.approx(least_check_loss(parts, y, tau), rel=1e-8)
    assert fit.objective == pytest.approx(
        fit.loss.value(y - fit.predict(written_out(parts))).mean(), rel=1e-10
    )


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
def test_twenty_thousand_levels_stay_codes(loss):
    rng, n, count = np.random.default_rng(4), 100_000, 20_000
    x, g = rng.standard_normal((n, 1)), np.append(np.arange(count), levels(rng, n - count, count, 1.0))
    y = 2 * x[:, 0] + 5 * rng.standard_normal(count)[g] + rng.standard_normal(n)
    tracemalloc.start()
    fit = fit_coded([Dense(x), Levels(g, count)], y, loss=loss)
    error = fit.stderr[0] if loss in ("mse", "huber") else 0.005
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.converged and fit.rank == count + 1
    assert abs(fit.coef[0] - 2) < 4 * error < 0.03
    assert peak < 100e6  # one levels x levels matrix would take 3,200 MB


def test_a_category_alone_gets_each_levels_median():
    rng = np.random.default_rng(5)
    g = rng.permutation(np.arange(300).repeat(101))
    y = 100 * rng.standard_normal(300)[g] + rng.standard_cauchy(len(g))
    fit = fit_coded([Levels(g, 300)], y, loss="mae")
    assert_allclose(
        fit.intercept + np.append(0, fit.coef), [np.median(y[g == k]) for k in range(300)], atol=1e-7
    )


@pytest.mark.parametrize("loss", ["mae", "huber", "mm"])
def test_wild_targets_count_as_any_other_far_ones(loss):
    y, kinds = layouts(5200)  # enough for a band
    w = np.random.default_rng(6).uniform(0.5, 2, len(y))
    wild = np.array([1e6, 1e6, -1e20, -1e20, 1e12])
    far, wilder = (
        fit_coded(kinds["everything"], np.append(values, y[5:]), w, loss=loss)
        for values in (1000 * np.sign(wild), wild)
    )
    assert wilder.converged
    assert_allclose(wilder.beta, far.beta, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("second_category", [False, True])
@pytest.mark.parametrize("shift", [25, 1e12])
@pytest.mark.parametrize("rows_a_level", [6, 200])
def test_mm_resists_wrong_features_among_levels(rows_a_level, shift, second_category):
    rng, n = np.random.default_rng(7), 12_000
    count = n // rows_a_level
    g, h = levels(rng, n, count), levels(rng, n, 10)
    x = rng.standard_normal((n, 2)) + 3 * rng.standard_normal((count, 2))[g]
    y = x.sum(axis=1) + 20 * rng.standard_normal(count)[g] + 5 * h * second_category + rng.normal(0, 0.1, n)
    x[: n // 8, 0] += shift
    fit = fit_coded([Dense(x), Levels(g, count)] + [Levels(h, 10)] * second_category, y, loss="mm")
    assert fit.converged
    assert_allclose(fit.coef[:2], 1, atol=0.01)


def test_mm_resists_wrong_cells_in_sparse_columns():
    rng = np.random.default_rng(8)
    X = sparse.random_array((10_000, 60), density=0.05, rng=rng, format="csr")
    y = X.sum(axis=1) + rng.normal(0, 0.05, 10_000)
    X.data[rng.random(X.nnz) < 0.03] *= 1000
    assert_allclose(sf.fit(X, y, loss="mm").coef, 1, atol=0.03)


def test_mm_believes_the_ordinary_row_of_a_level_of_two():
    rng = np.random.default_rng(9)
    g = np.append(levels(rng, 3000, 50), np.arange(50, 70).repeat(2))
    y = rng.standard_normal(len(g))
    y[3000::2] += rng.choice([-200, 200], 20)
    assert np.abs(fit_coded([Levels(g, 70)], y, loss="mm").coef).max() < 5


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "mm"])
@pytest.mark.parametrize("size", [0, 1])
def test_perfect_fits(loss, size):
    _, kinds = layouts(7000)
    X = written_out(kinds["one category"])
    coef = size * np.random.default_rng(10).standard_normal(X.shape[1])
    fit = fit_coded(kinds["one category"], X @ coef, loss=loss)
    assert fit.converged
    assert_allclose(fit.coef, coef, atol=1e-9)


@pytest.mark.parametrize("coded", [False, True])
def test_a_full_set_of_dummies_is_always_noticed(coded):
    """Sums of a few repeated values have rounding errors that grow with the rows."""
    for seed in range(24):
        rng = np.random.default_rng(seed)
        n, count = int(10 ** rng.uniform(3, 5)), int(rng.choice([2, 3, 6]))
        g = np.append(np.arange(count), levels(rng, n - count, count, rng.choice([0, 6])))
        X = np.eye(count)[g] * (rng.uniform(0.1, 3, count) if seed % 2 else 1)
        y, w = rng.standard_normal(n), np.full(n, 0.3) if seed % 3 == 0 else None
        fit = fit_coded([Sparse(sparse.csr_array(X))], y, w) if coded else sf.fit(X, y, weights=w)
        assert fit.converged and fit.aliased == (f"x{count - 1}",)


def test_bad_cells_and_too_many_columns_are_named():
    X = sparse.random_array((5000, 100), density=0.01, rng=0).tolil()
    for value, message in ((np.nan, "NaN .* row 7, column 42"), (1e200, "Column 42 .* limit")):
        X[7, 42] = value
        with pytest.raises(sf.DataError, match=message):
            sf.fit(X.tocsr(), np.ones(5000))
    with pytest.raises(sf.DataError, match="20,000 columns; the limit is 10,000"):
        sf.fit(sparse.random_array((5000, 20_000), density=1e-4, rng=0), np.ones(5000))


def test_changed_rows_are_noticed():
    g, y = levels(np.random.default_rng(0), 600, 30), Y.copy()
    design = side_by_side([Levels(g, 30)], 600, coded=True)
    fit = fit_coded(design.parts[1:], y)
    g[:] = g[::-1].copy()
    with pytest.raises(sf.DataError, match="changed since the fit"):
        fit.errors()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("flaw", ["none", "empty", "copy", "near copy", "sum of many"])
def test_wide_sparse_columns_skip_the_factor_only_if_they_are_independent(flaw, intercept):
    rng = np.random.default_rng(11)
    cells = sparse.random_array((20_000, 520), density=0.01, rng=rng, format="csc")
    last = {
        "none": sparse.random_array((20_000, 1), density=0.01, rng=rng),
        "empty": 0 * cells[:, [0]],
        "copy": 3 * cells[:, [0]],
        "near copy": cells[:, [0]] + 1e-6 * sparse.random_array((20_000, 1), density=0.01, rng=rng),
        "sum of many": sparse.csc_array(cells[:, :40].sum(axis=1)[:, None]),
    }[flaw]
    X, w = sparse.hstack([cells, last], format="csr"), rng.uniform(0.5, 2, 20_000)
    y = 5 + X @ rng.standard_normal(521) + rng.standard_normal(20_000)
    fit = sf.fit(X, y, weights=w, intercept=intercept)
    assert (fit.problem.iterated is not None) == (flaw in ("none", "empty"))
    assert fit.converged and fit.aliased == (() if flaw in ("none", "near copy") else ("x520",))
    assert (
        np.abs((sparse.hstack([np.ones((20_000, 1)), X]) @ fit.problem.null_space).data).max(initial=0) < 1e-9
    )
    r, ones = y - fit.predict(X), np.ones((20_000, int(intercept)))
    assert np.abs((w * r) @ sparse.hstack([ones, X])).max() < 1e-7
    assert fit.objective == pytest.approx(np.average(r * r, weights=w) / 2, rel=1e-10)


def test_quantiles_are_proved_where_sparse_dummies_leave_the_optimum_flat():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        g, x = np.append(np.arange(50), levels(rng, 250, 50, 1.0)), rng.standard_normal(300)
        parts = [Sparse(sparse.csr_array(np.c_[x, np.eye(50)[g][:, 1:]]))]
        y = x + np.sin(g) + rng.standard_normal(300)
        fit = fit_coded(parts, y, loss=sf.Quantile(0.5))
        assert fit.converged and fit.objective == pytest.approx(least_check_loss(parts, y, 0.5), rel=1e-8)
