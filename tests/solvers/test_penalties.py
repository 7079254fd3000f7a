"""Ridge, lasso and elastic net on simulated tables, against scikit-learn, HiGHS, R and their definition."""

from pathlib import Path

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet, Ridge

import steadfit as sf
from steadfit.analysis.plane import Plane
from steadfit.rows import Dense
from steadfit.solvers.lasso import exact, quantile
from steadfit.solvers.lasso.active_set import Implicit, minimise_quadratic
from steadfit.solvers.lasso.mean_loss import MeanLoss
from steadfit.solvers.lasso.newton import is_optimal
from steadfit.solvers.tuning.folds import Folds
from tests.differential import run_penalised
from tests.own_losses import Insensitive, LogCoshWithSlope
from tests.penalised import deviations, exact_lasso_gap, imbalance, objective, quantile_lasso_objective

STORED = Path(__file__).parents[1] / "data" / "penalties"


def simulated(n=120, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return X * rng.uniform(0.1, 10, p) + 3, 1 + X[:, :3] @ [2, -1, 0.5] + rng.standard_t(4, n)


def with_levels(n=200, count=4):
    rng = np.random.default_rng(1)
    x, level = rng.normal(5, 3, n), rng.permutation(np.arange(n) % count)
    y = x + rng.standard_normal(count)[level] + rng.standard_normal(n)
    table = {"x": x, "g": [f"level {code:03}" for code in level], "y": y}
    return table, np.column_stack([x, np.eye(count)[level]]), np.append(x.std(), np.ones(count))


def from_sklearn(X, y, strength, l1_share, scales, w=None):
    if l1_share:
        peer = ElasticNet(strength, l1_ratio=l1_share, tol=1e-13, max_iter=10**6)
    else:
        peer = Ridge(strength * (len(y) if w is None else w.sum()))
    peer.fit(X / scales, y, sample_weight=w)
    return np.append(peer.intercept_, peer.coef_ / scales)


@pytest.mark.parametrize("shape", [(120, 6), (30, 400)])
@pytest.mark.parametrize("l1_share", [0, 0.4, 1])
@pytest.mark.parametrize("scale", [True, False])
def test_mse_is_scikit_learns_elastic_net(shape, l1_share, scale):
    X, y = simulated(*shape)
    w = 1.0 + np.arange(len(y)) % 3
    fit = sf.fit(X, y, weights=w, penalty=sf.ElasticNet(0.3, l1_share, scale))
    scales = deviations(X, w) if scale else np.ones(X.shape[1])
    expected = from_sklearn(X, y, 0.3, l1_share, scales, w)
    assert fit.converged
    assert fit.beta == pytest.approx(expected, abs=1e-7)
    assert ((fit.beta == 0) == (expected == 0)).all()
    assert fit.objective == pytest.approx(objective(fit, X, y, scales, w))


def test_stored_answers_of_glmnet_and_quantreg():
    table = np.loadtxt(STORED / "table.csv", delimiter=",", skiprows=1)
    X, w, y = table[:, :-2], table[:, -2], table[:, -1]
    glmnet, median = np.loadtxt(STORED / "answers.csv", delimiter=",")
    assert sf.fit(X, y, weights=w, penalty=sf.Lasso(0.2)).beta == pytest.approx(glmnet, abs=1e-7)
    assert sf.fit(X, y, loss=sf.Quantile(0.5), penalty=sf.Lasso(0.05)).beta == pytest.approx(median, abs=1e-6)


@pytest.mark.parametrize(("n", "p", "tau"), [(120, 6, 0.5), (40, 100, 0.8), (4000, 6, 0.1)])
def test_quantile_lasso_reaches_the_optimum_of_highs(n, p, tau):
    X, y = simulated(n, p)
    fit, scales = sf.fit(X, y, loss=sf.Quantile(tau), penalty=sf.Lasso(0.04)), deviations(X)
    assert fit.converged and (fit.coef == 0).any()
    least = quantile_lasso_objective(X, y, tau, 0.04 * scales)
    assert objective(fit, X, y, scales) == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("loss", [sf.Huber(), sf.Huber(0.5), sf.MAE(), LogCoshWithSlope(), Insensitive()])
@pytest.mark.parametrize("penalty", [sf.Lasso(0.1), sf.ElasticNet(0.2)])
def test_every_convex_loss_meets_the_conditions_of_optimality(loss, penalty):
    X, y = simulated()
    fit = sf.fit(X, y, loss=loss, penalty=penalty)
    assert fit.converged and (fit.coef == 0).any()
    assert imbalance(fit, X, y, deviations(X), blur=1e-5) < 1e-6
    if loss.has_open_scale:
        assert fit.loss.delta == pytest.approx(1.345 * np.median(np.abs(y - fit.predict(X))) / 0.6745)


def test_seeded_problems():
    for seed in [*range(3, 21), 313, 436, 1050, 7353]:
        label, outcome = run_penalised(seed)
        assert outcome == "right", label


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_lasso_on_a_huge_target_is_the_minimum_in_exact_arithmetic(seed):
    X, y = simulated(8, 200, seed)
    fit = sf.fit(X, 1e8 * y, penalty=sf.Lasso(1e-4))
    assert fit.converged and exact_lasso_gap(fit, X, 1e8 * y, deviations(X)) < 1e-8


def test_the_check_of_optimality_refuses_any_other_point():
    X, y = simulated()
    fit = sf.fit(X, y, penalty=sf.Lasso(0.2))
    columns, shrinkage = fit.problem.columns, fit.problem.shrinkage
    mean = MeanLoss(columns.rows, sf.MSE(), columns.n, columns.weight, columns.sizes, X.shape[1])
    best = columns.from_user(fit.beta)
    assert is_optimal(mean, shrinkage, mean.probe(best))
    assert not any(is_optimal(mean, shrinkage, mean.probe(best + move)) for move in 1e-6 * np.eye(len(best)))


def test_the_duality_gap_refuses_a_spoilt_answer(monkeypatch):
    solve = quantile.interior_point

    def spoilt(*arguments):
        found = solve(*arguments)
        return found._replace(theta=found.theta + 1e-5)

    monkeypatch.setattr(quantile, "interior_point", spoilt)
    monkeypatch.setattr(exact, "follow", lambda *_: [])
    assert sf.fit(*simulated(), loss="mae", penalty=sf.Lasso(0.05)).status == "stalled"


@pytest.mark.parametrize(("n", "count"), [(200, 4), (900, 300)])
@pytest.mark.parametrize("l1_share", [0, 0.5])
def test_a_category_keeps_every_level_unscaled(n, count, l1_share):
    table, X, scales = with_levels(n, count)
    fit = sf.fit(table, "y", penalty=sf.ElasticNet(0.002, l1_share))
    assert fit.beta == pytest.approx(from_sklearn(X, table["y"], 0.002, l1_share, scales), abs=1e-6)
    assert fit.predict({"x": [0.0], "g": ["new"]}) == pytest.approx(fit.intercept)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_lasso_does_not_depend_on_the_order_of_levels(loss):
    table, *_ = with_levels()
    renamed = table | {"g": [f"level {9 - int(name[-1])}" for name in table["g"]]}
    one, other = (sf.fit(each, "y", loss=loss, penalty=sf.Lasso(0.01)) for each in (table, renamed))
    assert one.beta == pytest.approx(other.beta[[0, 1, 5, 4, 3, 2]], abs=1e-6)


def test_powers_are_penalised_as_they_are_reported():
    table, *_ = with_levels()
    X = table["x"][:, None] ** [1, 2]
    fit = sf.fit(table, "y ~ poly(x, 2, raw=TRUE)", penalty=sf.Lasso(0.1))
    assert fit.beta == pytest.approx(from_sklearn(X, table["y"], 0.1, 1, deviations(X)), abs=1e-7)


def test_a_curve_keeps_its_own_penalty():
    x, z, noise = np.random.default_rng(0).standard_normal((3, 400))
    table = {"x": x, "z": z, "y": np.sin(2 * x) + 0.1 * noise}
    fit = sf.fit(table, "y ~ s(x) + z", penalty=sf.Lasso(100.0))
    assert fit.converged and fit.coef[-1] == 0
    assert np.abs(fit.predict(table) - np.sin(2 * x)).mean() < 0.04


def test_counts_are_repeats():
    X, y = simulated()
    counts = 1 + np.arange(len(y)) % 3
    options = {"loss": "huber", "penalty": sf.Lasso(0.1)}
    repeated = sf.fit(X.repeat(counts, axis=0), y.repeat(counts), **options)
    assert sf.fit(X, y, counts=counts, **options).beta == pytest.approx(repeated.beta, abs=1e-6)


@pytest.mark.parametrize("scheme", ["shuffled", "group", "time"])
def test_held_out_losses_are_those_of_fits_to_the_folds(scheme):
    X, y = simulated()
    labels = np.arange(len(y)) if scheme == "shuffled" else np.arange(len(y)) * 7 % 24
    roles = {"shuffled": {}, "group": {"groups": labels}, "time": {"time": labels}}[scheme]
    fit = sf.fit(X, y, penalty="lasso", **roles)
    path, errors = fit.path, []
    ranks = (np.bincount(labels, y) / np.bincount(labels)).argsort().argsort()[labels]
    for train, test in Folds(scheme, labels if scheme == "time" else ranks, 5, 0).splits():
        assert scheme != "time" or labels[train].max() < labels[test].min()
        assert not set(labels[train]) & set(labels[test])
        beta = from_sklearn(X[train], y[train], fit.penalty.strength, 1, deviations(X))
        errors += list(y[test] - beta[0] - X[test] @ beta[1:])
    assert path.scheme == scheme and path.strengths[path.best] == fit.penalty.strength
    assert path.held_out[path.best] == pytest.approx(np.mean(np.square(errors)) / 2)
    assert path.held_out[path.best] == pytest.approx(path.held_out.min(), rel=1e-4)
    assert not path.coef[0].any() and (path.coef[path.best] == fit.coef).all()


@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
def test_tuning_finds_the_columns_that_matter_among_many(loss):
    X, y = simulated(80, 120)
    fit = sf.fit(X, y, loss=loss, penalty="lasso")
    assert fit.converged and 0 < fit.path.best < len(fit.path.strengths) - 1
    assert fit.coef[0] > 0 > fit.coef[1] and np.count_nonzero(fit.coef) < 50
    assert sf.fit(X, y, loss=loss, penalty=fit.penalty).objective == pytest.approx(fit.objective)


@pytest.mark.parametrize("kind", [sf.Lasso, sf.Ridge])
def test_the_grid_reaches_a_column_of_tiny_units(kind):
    X, y = simulated()
    X[:, 1] *= 1e-6
    assert sf.fit(X, y, penalty=kind(scale=False)).coef[1] == pytest.approx(sf.fit(X, y).coef[1], rel=0.2)


def test_tuning_is_the_same_however_the_rows_are_stored(tmp_path):
    X, y = simulated(300)
    expected = sf.fit(X, y, penalty="elasticnet").beta
    pl.DataFrame(X).with_columns(y=y).write_csv(file := tmp_path / "table.csv")
    with dask.config.set(scheduler="synchronous"):
        spread = sf.fit(da.from_array(X, (70, 6)), da.from_array(y, 70), penalty="elasticnet")
    assert spread.beta == pytest.approx(expected)
    assert sf.fit(X[::-1], y[::-1], penalty="elasticnet").beta == pytest.approx(expected)
    assert sf.fit(file, "y", stream=True, penalty="elasticnet").beta == pytest.approx(expected)


@pytest.mark.parametrize("penalty", [sf.Lasso(0.2), sf.Ridge(1.0)])
def test_sparse_columns_beyond_the_limit_of_a_plain_fit(penalty):
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((40, 11_000)) < 0.03), rng.standard_normal(40)
    fit = sf.fit(csr_array(X), y, penalty=penalty)
    b, pull = fit.coef * X.std(axis=0), (y - fit.predict(X)) @ X / 40 / np.maximum(X.std(axis=0), 1e-9)
    assert fit.converged and b.any()
    assert pull[b != 0] == pytest.approx(0.2 * np.sign(b[b != 0]) if penalty.l1_share else b[b != 0])
    assert np.abs(pull).max() < 0.2 + 1e-8


def test_a_lasso_has_intervals_but_no_p_values_and_saves_its_path(tmp_path):
    X, y = simulated(600)
    sf.fit(X[:300], y[:300], penalty="lasso").save(tmp_path / "model.json")
    fit = sf.load(tmp_path / "model.json")
    low, high = fit.predict_interval(X[300:], 0.9)
    assert 0.84 < np.mean((low < y[300:]) & (y[300:] < high)) < 0.96
    assert fit.penalty == sf.Lasso(fit.path.strengths[fit.path.best])
    with pytest.raises(ValueError, match="No standard errors"):
        fit.errors()
    for plot in sf.plots.path, sf.plots.loss_by_strength:
        assert plot(fit, ax=sf.plots.new_axes()).lines[-1].get_xdata()[0] == fit.penalty.strength


@pytest.mark.parametrize("solver", ["gd", "sgd", "grid"])
@pytest.mark.parametrize(
    ("loss", "penalty"), [("mse", sf.Lasso(0.6)), ("huber", sf.Ridge(0.3)), ("mae", sf.ElasticNet(0.6))]
)
def test_searches_and_contours_follow_the_penalised_objective(solver, loss, penalty):
    X, y = simulated(p=3)
    best, fit = (sf.fit(X, y, loss=loss, penalty=penalty, solver=each) for each in (None, solver))
    assert fit.converged and ((fit.coef == 0) == (best.coef == 0)).all()
    assert objective(fit, X, y, deviations(X)) == pytest.approx(best.objective, rel=1e-5)
    assert fit.history.loss.min() == pytest.approx(best.objective, rel=1e-5)
    assert Plane.of(fit).cost.min() == pytest.approx(best.objective, rel=0.02)


def test_one_step_of_descent_is_a_proximal_step():
    X, y = simulated()
    fit = sf.fit(X, y, penalty=sf.Lasso(0.5), solver=sf.GradientDescent(0.1, 1))
    moved = 0.1 * y @ ((X - X.mean(axis=0)) / X.std(axis=0)) / len(y)
    assert fit.coef * X.std(axis=0) == pytest.approx(np.sign(moved) * np.maximum(np.abs(moved) - 0.05, 0))


def test_mistakes_are_named():
    X, y = simulated()
    for make, words in [
        (lambda: sf.fit(X, y, loss="mm", penalty="lasso"), "convex"),
        (lambda: sf.fit(X, y, penalty="l1"), "Unknown penalty"),
        (lambda: sf.Lasso(-1), "strength must be"),
        (lambda: sf.ElasticNet(1, 2), "l1_share must be"),
        (lambda: sf.fit(with_levels()[0], "y", absorb="g", penalty="ridge"), "absorbed"),
        (lambda: sf.fit(X, y, groups=np.zeros(len(y)), penalty="ridge"), "group"),
        (lambda: sf.fit(np.where(X[7, 2] == X, np.nan, X), y, penalty="lasso"), "row 7, column 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            make()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_huber_is_tuned_on_a_target_that_is_mostly_zero(penalty):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 10))
    y = np.maximum(X[:, :3].sum(axis=1) + rng.standard_normal(1000) - 1, 0)
    tuned, plain = (sf.fit(X, y, loss="huber", penalty=each) for each in (penalty, None))
    assert tuned.converged and tuned.penalty.strength > 1e-4
    np.testing.assert_allclose(tuned.coef[:3], plain.coef[:3], rtol=0.3)


def test_conjugate_gradients_balance_every_pull_however_uneven_the_tolerances():
    rng = np.random.default_rng(0)
    X, mass, ridge = rng.standard_normal((20, 5)), rng.random(20), np.array([0, 1e8, 1, 1, 1, 1])
    hessian = Implicit.of(Dense(X), mass, ridge)
    descent, tolerance = np.array([1.0, 1e-3, 0, 0, 0, 0]), np.array([2.0, *[1e-9] * 5])
    beta, _ = minimise_quadratic(hessian, descent, np.zeros(6), np.zeros(6), tolerance)
    left = descent - (Dense(X).gram(mass) + np.diag(ridge)) @ beta
    assert (np.abs(left) <= tolerance).all()


def test_a_median_lasso_on_wide_sparse_rows_needs_no_smoothing(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 900)) * (rng.random((120, 900)) < 0.03)
    y = X[:, :30].sum(axis=1) + rng.standard_normal(120)
    monkeypatch.setattr(quantile, "MAX_WORKING", 240)
    fit = sf.fit(csr_array(X), y, loss="mae", penalty=sf.Lasso(0.05))
    assert "exact optimum" in fit.message
    assert imbalance(fit, X, y, deviations(X), blur=1e-7) < 1e-6


@pytest.mark.parametrize(("loss", "target"), [("mse", np.asarray), ("mse", np.sign), ("huber", np.round)])
def test_tuning_on_many_rows_depends_neither_on_their_order_nor_on_units(loss, target):
    X, y = simulated(24_000, 4)
    y, order = target(y - np.median(y)), np.random.default_rng(1).permutation(len(y))
    one = sf.fit(X, y, loss=loss, penalty="lasso")
    other = sf.fit(X[order, ::-1] * [1e3, 1, 1e-4, 7], 100 * y[order], loss=loss, penalty="lasso")
    assert other.penalty.strength == pytest.approx(100 * one.penalty.strength)
    assert other.path.held_out == pytest.approx(1e4 * one.path.held_out)


def test_rows_that_repeat_are_spread_over_the_folds():
    x, noise = np.random.default_rng(0).random((2, 30_000, 1))
    X, y = 1.0 * (x < 0.5), 1.0 * (noise < 0.2 + 0.2 * x)[:, 0]
    assert sf.fit(X, y, penalty="ridge").coef == pytest.approx(sf.fit(X, y).coef, rel=0.05)


@pytest.mark.parametrize("shape", [(120, 6), (30, 400)])
@pytest.mark.parametrize("scale", [True, False])
def test_every_ridge_on_the_path_is_scikit_learns(shape, scale):
    X, y = simulated(*shape)
    X[:, 1] *= 1e-5
    path = sf.fit(X, y, penalty=sf.Ridge(scale=scale)).path
    scales = deviations(X) if scale else np.ones(X.shape[1])
    for strength, coef in list(zip(path.strengths, path.coef, strict=True))[::7]:
        expected = from_sklearn(X, y, strength, 0, scales)[1:][path.columns]
        assert coef * path.deviations == pytest.approx(expected * path.deviations, abs=1e-6)


def test_groups_with_equal_targets_are_dealt_alike_under_any_names():
    X, y = simulated()
    y, groups = np.sign(y - np.median(y)), np.arange(len(y)) // 3
    one, other = (sf.fit(X[::k], y[::k], groups=k * groups[::k], penalty="lasso") for k in (1, -1))
    assert one.path.held_out == pytest.approx(other.path.held_out)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(10))
def test_a_quantile_lasso_of_a_mostly_zero_target_on_dummies(seed):
    """Most rows lie on every fit, as their columns and their target are all zero."""
    rng = np.random.default_rng(seed)
    X = (rng.random((3500, 3)) < [0.002, 0.02, 0.2]) * 1.0
    y = (X.sum(axis=1) + rng.exponential(1, 3500)) * (rng.random(3500) < 0.35)
    fit = sf.fit(X, y, loss=sf.Quantile(0.7), penalty=sf.Lasso(0.01), intercept=False)
    assert fit.converged
    least = quantile_lasso_objective(X, y, 0.7, 0.01 * deviations(X), intercept=False)
    assert objective(fit, X, y, deviations(X)) == pytest.approx(least, rel=1e-8)
