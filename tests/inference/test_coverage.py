"""That default intervals and tests hold their level, on simulated tables. The bounds allow for any seed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import steadfit as sf
from benchmarks.suites.coverage import DESIGNS, LOSSES, coverage


@pytest.mark.parametrize(
    ("design", "loss"),
    [
        ("500 rows, noise abs(x)", "MAE"),
        ("A group of 7 in 400, 3x the noise", "Huber"),
        ("A group of 7 in 400, 3x the noise", "Own (log cosh)"),
        ("10 uneven clusters, 3 treated", "MAE"),
        ("300 times, AR(1) 0.7, a trend", "MSE"),
    ],
)
def test_intervals_cover(design, loss):
    covered, given = coverage(DESIGNS[design], LOSSES[loss], range(100))
    assert covered >= 0.85
    assert given == 1


def test_many_columns_do_not_make_the_median_too_cautious():
    fits = [sf.fit(t[:, 1:], t[:, 0], loss="mae") for t in (noise(100, 21, seed) for seed in range(40))]
    assert 0.92 < np.mean([fit.errors().p_values[1:] > 0.05 for fit in fits]) < 0.98


def test_the_intercept_of_a_far_quantile_allows_for_its_bias():
    tables = [noise(100, 21, seed) for seed in range(60)]
    fits = [sf.fit(t[:, 1:], t[:, 0] - stats.norm.ppf(0.9), loss=sf.Quantile(0.9)) for t in tables]
    assert np.mean([fit.intercept for fit in fits]) < -0.15
    assert np.mean([fit.errors().p_values[0] > 0.05 for fit in fits]) >= 0.9


def noise(n, p, seed):
    return np.random.default_rng(seed).standard_normal((n, p))


def test_a_clipped_row_of_high_leverage_does_not_blow_up_the_errors():
    x, y = noise(2, 300, 0)
    x[:3], y[:3] = [60, 12, 0], [-10, 25, -25]
    X = np.c_[x, np.arange(300) < 3]
    assert (sf.fit(X, y, loss="huber").stderr < sf.fit(X, y).stderr).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_level_that_mm_half_ignores_has_a_reason(seed):
    is_noisy, y = np.arange(400) < 80, noise(1, 400, seed)[0]
    fit = sf.fit(is_noisy, np.where(is_noisy, 12, 1) * y, loss="mm")
    assert fit.errors().reasons == {1: "too few rows"}


class Pinball(sf.Loss):
    smooth = False

    def value(self, r):
        return np.maximum(8 * r, -2 * r)


def test_an_own_loss_that_is_a_quantile_has_its_errors():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 301))
    own, known = (sf.fit(x, y, loss=loss).errors() for loss in (Pinball(), sf.Quantile(0.8)))
    assert_allclose(own.stderr, known.stderr, rtol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_the_median_of_a_discrete_target_may_be_a_whole_step_off(seed):
    y = np.random.default_rng(seed).poisson(2.7, 2001)  # 49.4% are below the median, 3
    lower, upper = sf.fit(np.arange(len(y)) % 2, y, loss="mae").errors().interval()
    assert lower[0] < 3 < upper[0] < lower[0] + 5


@pytest.mark.parametrize("stream", [False, True])
def test_a_discrete_median_that_is_safely_inside_its_step_has_a_small_error(stream, tmp_path):
    dose = np.arange(1500) % 5
    score = dose + np.random.default_rng(0).choice([0, 2, 4], 1500)
    pd.DataFrame({"dose": dose, "score": score}).to_csv(tmp_path / "table.csv", index=False)
    fit = sf.fit(tmp_path / "table.csv", "score", loss="mae", stream=stream)
    assert fit.coef[0] == pytest.approx(1)
    assert 0 < fit.stderr[0] < 0.2


def test_skewed_noise_widens_the_intercept_of_an_estimated_scale_alone():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal(2000), rng.lognormal(size=2000)
    estimated = sf.fit(x, y, loss="huber")
    ratio = estimated.errors().stderr / sf.fit(x, y, loss=estimated.loss).errors().stderr
    assert 1.15 < ratio[0] < 1.6
    assert ratio[1] == pytest.approx(1)


def test_a_quantile_beyond_the_rows_has_a_reason():
    x, y = np.random.default_rng(0).standard_normal((2, 40))
    assert sf.fit(x, y, loss=sf.Quantile(0.99)).errors().reasons == dict.fromkeys([0, 1], "too few rows")


def levels(sizes, seed=0):
    rng = np.random.default_rng(seed)
    level = np.arange(len(sizes)).repeat(sizes)
    x, y = rng.standard_normal((2, len(level)))
    return pd.DataFrame({"x": x, "level": [f"g{k}" for k in level], "y": y})


def test_rare_levels_do_not_decide_a_joint_test():
    sizes = [100, 60, 10, 3, 2, 2, 2, 1]
    X = np.eye(len(sizes))[np.arange(len(sizes)).repeat(sizes), 1:]
    p_values = [sf.fit(X, levels(sizes, seed).y).errors().test(slice(None)).p_value for seed in range(100)]
    assert np.mean(np.array(p_values) < 0.05) <= 0.12  # with plain HC3 it is near a half


def test_the_classical_test_is_that_of_nested_fits():
    data = levels([20, 30, 15, 10])
    whole, nested = sf.fit(data, "y ~ x + level"), sf.fit(data, "y ~ x")
    statistic = (nested.objective / whole.objective - 1) * whole.df / 3
    expected = statistic, 3, whole.df, stats.f.sf(statistic, 3, whole.df)
    assert_allclose(whole.errors("classical").test(slice(1, None)), expected)


def test_large_levels_are_compared_although_the_baseline_has_one_row():
    data = levels([1, 50, 40])
    errors, rebased = sf.fit(data, "y ~ x + level").errors(), sf.fit(data[1:], "y ~ x + level").errors()
    contrast = errors.combine([[0, 0, -1, 1]])
    assert set(errors.reasons) == {0, 2, 3}
    assert contrast.stderr[0] == pytest.approx(rebased.stderr[2])
    assert 10 < contrast.dfs[0] <= errors.df
    assert errors.combine([[1, 0, 0, 0]]).reasons == {0: "too few rows"}
    renamed = sf.fit(data.replace({"g0": "g9"}), "y ~ x + level").errors()
    assert_allclose(renamed.test(slice(1, None)), errors.test(slice(1, None)))


def test_too_many_contrasts_for_the_clusters_are_refused():
    data = levels([30] * 8).assign(firm=lambda data: np.arange(len(data)) % 5)
    with pytest.raises(sf.DataError, match="too few independent"):
        sf.fit(data, "y ~ x + level", cluster="firm").errors().test(slice(1, None))


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_bands_of_a_curve_cover_on_average(loss):
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=300)
        truth = np.sin(6 * x)
        fit = sf.fit({"x": x, "y": truth + (0.2 + x) * rng.standard_normal(300)}, "y ~ s(x)", loss=loss)
        lower, upper = fit.errors().combine(fit.problem.rows.collect().design).interval()
        covered.append(np.mean((lower < truth) & (truth < upper)))
        assert np.mean(upper - lower) < 0.8
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("model", ["y ~ poly(x, 2) + level", "y ~ s(x) + level"])
@pytest.mark.parametrize("loss", ["mse", "huber"])
def test_a_saved_model_keeps_its_covariance(model, loss, tmp_path):
    fit = sf.fit(levels([40, 30, 4, 2]).assign(y=lambda data: data.y + data.x**2), model, loss=loss)
    fit.save(tmp_path / "model.json")
    loaded, design = sf.load(tmp_path / "model.json"), fit.problem.rows.collect().design
    ours, kept = fit.errors(), loaded.errors()
    assert kept.reasons == ours.reasons != {}
    assert_allclose(kept.covariance, ours.covariance, atol=1e-12)
    assert_allclose(kept.combine(design).interval(), ours.combine(design).interval(), atol=1e-3)
    assert_allclose(kept.test(fit.encoding.spans[0], 1.5), ours.test(fit.encoding.spans[0], 1.5), rtol=1e-6)
    with pytest.raises(sf.DataError, match="keeps no errors"):
        loaded.errors("HC1")


@pytest.mark.parametrize("penalty", [sf.Ridge(0.1), sf.Lasso(0.1)], ids=str)
def test_a_penalised_fit_has_no_p_values(penalty):
    with pytest.raises(sf.DataError, match="towards 0"):
        sf.fit(levels([20, 20]), "y", penalty=penalty).errors()


@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
def test_levels_of_one_row_do_not_hide_an_effect(loss):
    data = levels([50] * 4 + [1] * 20)
    data = data.assign(y=np.random.default_rng(1).normal(size=220) + 1.5 * (data.level == "g1"))
    found, alone = (sf.fit(rows, "y ~ level", loss=loss).test("level") for rows in (data, data[:200]))
    assert found.df == alone.df == 3
    assert found.p_value < 1e-4


@pytest.mark.parametrize("tau", [0.2, 0.8])
def test_predictions_are_covered_where_a_quantile_passes_through_half_the_rows(tau):
    rng = np.random.default_rng(0)
    level = np.arange(200).repeat(2)
    old, new = rng.normal(size=200)[level] + rng.normal(size=(2, 400))
    data = {"level": [f"g{k}" for k in level], "y": old}
    lower, upper = sf.fit(data, "y", loss=sf.Quantile(tau)).predict_interval(data, level=0.9)
    assert 0.85 < np.mean((lower < new) & (new < upper)) < 0.98
