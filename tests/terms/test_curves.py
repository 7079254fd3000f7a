"""Curves, against mgcv's stored fits, SciPy's B-splines and simulated truths."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.interpolate import BSpline
from scipy.optimize import minimize
from scipy.signal import lfilter

import steadfit as sf
from steadfit.rows.design import kernels, local, sparse
from steadfit.solvers import lbfgs
from steadfit.terms.curves.margin import Margin, Shape
from steadfit.terms.curves.splines import count_up_to

TABLE = Path(__file__).parents[1] / "data" / "curves" / "table.csv"
FORMULAS = {
    "additive": "s(x) + s(z)",
    "by_level": "g + s(x, by=g)",
    "by_number": "s(x, by=z)",
    "surface": "s(x, z)",
    "shrunk": "z + s(h)",
    "yearly": "yearly(t)",
}
LOSSES = ["mse", "huber", "mae", "mm"]


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def wave(n=500, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, n))
    truth = np.sin(9 * x) + z
    return {"x": x, "z": z, "y": truth + 0.3 * rng.normal(size=n)}, truth


@pytest.fixture(scope="module")
def table():
    return pl.read_csv(TABLE, try_parse_dates=True)


@pytest.mark.parametrize("name", FORMULAS)
def test_fits_are_as_good_as_mgcv(table, name):
    fitted = sf.fit(table, f"{name} ~ {FORMULAS[name]}").predict(table)
    truth, theirs = table[f"{name}_truth"].to_numpy(), table[f"{name}_mgcv"].to_numpy()
    assert rms(fitted - truth) < 1.2 * rms(theirs - truth)
    assert rms(fitted - theirs) < (1e-3 if name == "shrunk" else 0.06)  # that model is the very same


def test_strengths_maximise_the_restricted_likelihood():
    data, _ = wave(150)
    data["y"] += 9 * data["x"]  # a weaker line would be tied to the bends
    fit = sf.fit(data, "y ~ s(x, k=12)")
    (term,), y = fit.encoding.terms, data["y"]
    Z = term.build(data["x"]).dense() @ term.axes
    contrasts = np.linalg.qr(np.ones((len(y), 1)), "complete")[0][:, 1:]
    parts = [(Z[:, d > 0] / d[d > 0]) @ Z[:, d > 0].T for d in term.penalties[1:]]

    def signal(logs):
        return contrasts.T @ (np.exp(logs[0]) * parts[0] + np.exp(logs[1]) * parts[1]) @ contrasts

    def deviance(logs):
        covariance, u = np.eye(len(y) - 1) + signal(logs), contrasts.T @ y
        return np.linalg.slogdet(covariance)[1] + len(u) * np.log(u @ np.linalg.solve(covariance, u))

    best = signal(minimize(deviance, [0.0, 0.0]).x)
    hat = contrasts @ best @ np.linalg.solve(np.eye(len(best)) + best, contrasts.T)
    assert fit.freedom[0] == pytest.approx(hat.trace(), abs=0.05)
    assert fit.predict(data) == pytest.approx(y.mean() + hat @ y, abs=3e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_line_comes_out_straight_and_a_quick_wave_is_followed(loss):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(size=(2, 1500))
    truth = 3 * x + np.sin(50 * z)
    data = {"x": x, "z": z, "y": truth + 0.3 * rng.normal(size=1500)}
    fit = sf.fit(data, "y ~ s(x) + s(z)", loss=loss)
    assert fit.converged
    assert 0.95 < fit.freedom[0] < 2.5
    assert rms(fit.predict(data) - truth) < 0.08


@pytest.mark.parametrize("loss", LOSSES)
def test_units_and_order_do_not_matter(loss):
    data, _ = wave(300)
    moved = {"x": 1e9 - 1e6 * data["x"], "z": 1e-8 * data["z"], "y": 1e7 * data["y"] + 1e9}
    one, other = sf.fit(data, "y ~ s(x) + s(z)", loss=loss), sf.fit(moved, "y ~ s(z) + s(x)", loss=loss)
    assert (other.predict(moved) - 1e9) / 1e7 == pytest.approx(one.predict(data), abs=0.01)


@pytest.mark.parametrize(("loss", "share"), [("huber", 0.05), ("mae", 0.1), ("mm", 0.3)])
@pytest.mark.parametrize("size", [30, 1e12])
def test_wild_targets_do_not_choose_the_flexibility(loss, share, size):
    data, truth = wave()
    data["y"][: int(share * 500)] += size
    fit = sf.fit(data, "y ~ s(x) + s(z)", loss=loss)
    assert np.std(fit.predict(data) - truth) < 0.1


def test_a_target_that_is_mostly_zero_keeps_a_smooth_median():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=800)
    fit = sf.fit(
        {"x": x, "y": np.maximum(8 * (x - 0.6) + 0.3 * rng.normal(size=800), 0)}, "y ~ s(x)", loss="mae"
    )
    assert fit.freedom[0] < 25


def test_a_tail_quantile_that_falls_does_not_rise_again_where_rows_are_few():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = np.exp(1.4 * rng.normal(size=200))
        y = rng.lognormal(size=200, sigma=0.6) / x**0.6
        fit = sf.fit({"x": x, "y": y}, "y ~ s(x)", loss=sf.Quantile(0.97))
        assert fit.predict({"x": [x.max()]})[0] < fit.predict({"x": [x.min()]})[0]


def test_weak_levels_are_kept_under_the_median():
    levels = np.arange(3000) % 400
    y = np.sin(levels) + 1.6 * np.random.default_rng(0).normal(size=3000)
    fit = sf.fit({"g": levels, "y": y}, "y ~ s(C(g))", loss="mae")
    assert rms(fit.predict({"g": levels}) - np.sin(levels)) < 0.55


def test_many_curves_on_few_rows_of_noise_stay_flat():
    rng = np.random.default_rng(0)
    formula = "~ " + " + ".join(f"s(x{j}, k=6)" for j in range(30))
    assert sf.fit(rng.normal(size=(60, 30)), rng.normal(size=60), formula=formula).rank < 10


def test_growth_charts_are_smooth_and_calibrated():
    rng = np.random.default_rng(0)
    age, grid, taus = rng.uniform(0, 18, 3000), np.linspace(0.5, 17.5, 200), (0.03, 0.5, 0.97)
    middle, spread = (lambda a: 50 + 28 * np.sqrt(a)), (lambda a: 2 + 0.35 * a)
    data = {"age": age, "height": middle(age) + spread(age) * rng.normal(size=3000)}
    chart = sf.quantiles(data, "height ~ s(age)", taus).predict({"age": grid})
    shares = stats.norm.cdf((chart.T - middle(grid)) / spread(grid))
    assert shares.mean(axis=1) == pytest.approx(taus, abs=0.012)
    assert np.abs(shares[[0, 2]].T - [0.03, 0.97]).max() < 0.04
    assert (np.diff(chart, axis=0) > 0).all()


@pytest.mark.filterwarnings("ignore:.*outside")
@pytest.mark.parametrize("settings", ["", ", rough=TRUE", ", k=3"])
def test_beyond_the_data_a_curve_goes_on_straight(settings):
    data, _ = wave()
    fit, ends = sf.fit(data, f"y ~ s(x{settings})"), (data["x"].min(), data["x"].max())
    for end, way in zip(ends, (-1, 1), strict=True):
        inside, *beyond = fit.predict({"x": end + way * np.array([-1e-6, 0, 0.2, 0.4])})
        assert beyond[2] - beyond[1] == pytest.approx(beyond[1] - beyond[0])
        if "rough" not in settings:
            assert (beyond[1] - beyond[0]) / 0.2 == pytest.approx((beyond[0] - inside) / 1e-6, rel=1e-3)


@pytest.mark.parametrize(
    "right", ["x + s(x)", "s(x) + s(x, z)", "x + z + s(x, z)", "g + s(g) + s(x, g)", "s(x) - 1"]
)
def test_overlaps_are_not_aliased(table, right):
    fit = sf.fit(table, f"additive ~ {right}")
    assert fit.aliased == ()
    assert abs(np.mean(fit.predict(table) - table["additive"].to_numpy())) < 0.01
    assert sf.fit(table, fit.encoding.formula).encoding == fit.encoding


def test_curves_by_level_do_not_need_the_level_itself(table):
    both = [sf.fit(table, f"by_level ~ {g}s(x, by=g)").predict(table) for g in ("", "g + ")]
    assert rms(both[0] - both[1]) < 0.01


def test_an_unseen_level_gets_the_average_curve(table):
    fit = sf.fit(table, "by_level ~ s(x, g)")
    each = fit.predict({"x": [0.3] * 4, "g": ["a", "b", "c", "new"]})
    assert each[:3].min() < each[3] == pytest.approx(each[:3].mean(), abs=0.03)


@pytest.mark.parametrize("distinct", [1, 2, 3, 4, 7])
def test_few_distinct_values_get_their_means(distinct):
    rng = np.random.default_rng(0)
    x, means = rng.integers(0, distinct, 300), rng.normal(size=distinct)
    data = {"x": x**2, "z": rng.normal(size=300), "y": means[x] + 0.01 * rng.normal(size=300)}
    assert sf.fit(data, "y ~ s(x, z)").predict(data) == pytest.approx(means[x], abs=0.01)


def test_a_skewed_column_with_ties_is_followed():
    rng = np.random.default_rng(0)
    x = np.exp(1.5 * rng.normal(size=2000)) * (rng.uniform(size=2000) < 0.5)
    data = {"x": x, "y": np.log1p(x) + 0.2 * rng.normal(size=2000)}
    assert rms(sf.fit(data, "y ~ s(x)").predict(data) - np.log1p(x)) < 0.025


def test_a_yearly_cycle_repeats(table):
    days = np.array(["2021-03-01", "2421-03-01", "2021-12-31", "2022-01-01"], "M8[D]")
    values = sf.fit(table, "yearly ~ yearly(t)").predict({"t": days})
    assert values[1] == pytest.approx(values[0])
    assert values[3] == pytest.approx(values[2], abs=0.04)


@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
def test_streams_and_saved_models_agree(table, loss, tmp_path):
    formula = "by_level ~ s(x, by=g) + s(h) + s(x, z, k=5, rough=TRUE) + yearly(t, k=6)"
    fit = sf.fit(table, formula, loss=loss)
    fit.save(tmp_path / "model.json")
    assert np.array_equal(sf.load(tmp_path / "model.json").predict(table), fit.predict(table))
    streamed = sf.fit(TABLE, formula, loss=loss, stream=True)
    assert streamed.predict(table) == pytest.approx(fit.predict(table), abs=1e-6)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("s(x, x)", "same column twice"),
        ("s(x, z, g)", "two columns"),
        ("s(x, z, by=g)", "two columns"),
        ("s(g, k=5)", "no curve"),
        ("s(x, k=1)", "at least 2"),
        ("yearly(x)", "dates"),
        ("s(x, z, k=200)", "limit is 4,000"),
    ],
)
def test_mistakes_name_their_cause(table, right, message):
    with pytest.raises((sf.UsageError, sf.DataError), match=message):
        sf.fit(table, f"additive ~ {right}")


def test_the_basis_is_the_cubic_b_splines():
    x = np.random.default_rng(0).lognormal(size=5000)
    margin = Margin.learn(Shape.SMOOTH, x, None, 15)
    knots = np.pad(np.delete(margin.knots, [1, 13]), 3, "edge")
    assert np.abs(local.Local([[margin.at(x)]]).dense() - BSpline.design_matrix(x, knots, 3)).max() < 1e-12
    values = np.concatenate([x, knots, [-np.inf, np.inf]])
    assert np.array_equal(count_up_to(knots, values), knots.searchsorted(values, "right"))


@pytest.mark.parametrize("compiled", [None, kernels])
def test_local_columns_act_as_their_products_written_out(monkeypatch, compiled):
    for module in (local, sparse):
        monkeypatch.setattr(module, "compiled", lambda work: compiled)
    rng = np.random.default_rng(0)
    x, mass = rng.normal(size=200), rng.uniform(size=200)
    shapes = {Shape.YEARLY: 900 * x, Shape.ROUGH: x, Shape.LEVELS: rng.integers(0, 5, 200)}
    cycle, hats, levels = (Margin.learn(shape, v[:50], None, 5).at(v) for shape, v in shapes.items())
    A, B, C = (np.zeros((200, 5)) for _ in range(3))
    for matrix, basis in ((A, cycle), (B, hats), (C, levels)):
        values, columns = basis.entries()
        np.put_along_axis(matrix, columns, values, axis=1)
    X = np.hstack([(B[:, :, None] * A[:, None]).reshape(200, -1), B, C])
    design = local.Local([[hats, cycle], [hats], [levels]])
    design = pickle.loads(
        pickle.dumps(design.join([design.take(slice(70)), design.take(np.arange(70, 200))]))
    )
    sums = [mass @ B, mass @ B**2, (mass * x) @ B]
    assert np.abs(local.Local([[hats]]).column_sums(mass, x) - sums).max() < 1e-10
    assert np.abs(design.dense() - X).max() < 1e-12
    assert np.abs(design.products(mass) - (X.T * mass) @ X).max() < 1e-10


def test_a_vanishing_huber_scale_gives_the_median_fit(monkeypatch):
    monkeypatch.setattr(lbfgs, "is_wide", lambda whitened: True)
    monkeypatch.setattr(lbfgs, "MAX_PASSES", 2)
    data, truth = wave()
    fit = sf.fit(data | {"y": truth + 5 * (np.arange(500) < 50)}, "y ~ s(x) + z", loss="huber")
    assert fit.converged
    assert fit.loss.delta == 0
    assert np.abs(fit.predict(data) - truth).max() < 1e-3


def test_a_huber_curve_that_fits_most_rows_exactly_is_the_median_fit():
    x = np.random.default_rng(2).random(500)
    fit = sf.fit({"x": x, "y": (x > 0.5) * 1.0}, "y ~ s(x)", loss="huber")
    assert fit.converged and fit.loss.delta == 0
    np.testing.assert_allclose(fit.predict({"x": [0.1, 0.9]}), [0, 1], atol=1e-4)


def test_a_wide_mm_fit_is_the_same_without_hessians(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    table = {"x": x, "y": np.sin(6 * x) + 0.2 * rng.standard_t(2, 400)}
    by_newton = sf.fit(table, "y ~ s(x)", loss="mm")
    monkeypatch.setattr("steadfit.solvers.mm.is_wide", lambda whitened: True)
    assert sf.fit(table, "y ~ s(x)", loss="mm").beta == pytest.approx(by_newton.beta, abs=1e-7)


def test_two_large_categories_are_the_same_when_crossed_sparsely(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = rng.integers(150, size=(2, 1500))
    table = {"a": a, "b": b, "y": rng.normal(size=150)[a] + rng.normal(size=150)[b] + rng.normal(size=1500)}
    dense = sf.fit(table, "y ~ s(C(a)) + s(C(b))")
    monkeypatch.setattr("steadfit.rows.design.bordered.LARGE", 0)
    monkeypatch.setattr("steadfit.rows.design.bordered.THIN", 1)
    assert sf.fit(table, "y ~ s(C(a)) + s(C(b))").beta == pytest.approx(dense.beta, abs=1e-8)


def _series(seed, shape, persistence, n=600):
    rng, t = np.random.default_rng(seed), np.arange(n)
    noise = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=n))
    return pl.DataFrame({"t": t, "date": np.datetime64("2020-01-01") + t, "y": shape(t / 500) + noise})


@pytest.mark.parametrize(("formula", "time"), [("y ~ s(t)", "t"), ("y ~ s(date)", None)])
@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_curve_in_time_does_not_carry_drifting_noise_into_a_forecast(formula, time, loss):
    misses = []
    for seed in range(8):
        table = _series(seed, lambda u: 5 * u, 0.9)
        fit = sf.fit(table[:500], formula, time=time, loss=loss)
        misses.append(np.abs(fit.predict(table[500:]) - table["y"][500:].to_numpy()).mean())
    assert np.mean(misses) < 2  # the noise alone gives 0.8, and the tangent 8


def test_a_trend_that_truly_bends_goes_on_along_its_tangent():
    table = _series(0, lambda u: 40 * u * u, 0.0)
    fit = sf.fit(table[:500], "y ~ s(t)", time="t")
    before, end, after = fit.predict({"t": [498.999, 499, 499.001]})
    assert after - end == pytest.approx(end - before, rel=1e-3)


def test_forecasts_are_saved_and_compared_as_they_are_made(tmp_path):
    table = _series(1, lambda u: 5 * u, 0.9)
    fit = sf.fit(table[:500], "y ~ s(date)")
    fit.save(tmp_path / "model.json")
    forecast = fit.predict(table[500:])
    assert sf.load(tmp_path / "model.json").predict(table[500:]) == pytest.approx(forecast, rel=1e-12)
    compared = sf.compare(table.drop("t"), "y ~ s(date)", losses=["mse"], auto=False)
    linear = next(entry for entry in compared.entries if entry.kind == "linear")
    assert linear.forecast_error == pytest.approx(np.abs(forecast - table["y"][500:].to_numpy()).mean())
