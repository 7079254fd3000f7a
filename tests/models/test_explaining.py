"""What a fit says of its terms: explanations, rankings, tables and tests."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import steadfit as sf

ZONES = np.array(["east", "north", "south", "west"])


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    n = 600
    area, age, zone = rng.uniform(40, 200, n), rng.uniform(0, 80, n), rng.integers(0, 4, n)
    street = np.char.add("street ", rng.integers(0, 30, n).astype(str))
    log_price = 4 + np.sin(area / 40) - 0.004 * age + 0.1 * zone + rng.normal(0, 0.1, n)
    return pl.DataFrame(
        {"area": area, "age": age, "zone": ZONES[zone], "street": street, "price": np.exp(log_price)}
    )


@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize(
    "formula", ["price ~ .", "log(price) ~ s(area) + age * zone", "sqrt(price) ~ area - 1"]
)
def test_the_parts_add_up_to_the_prediction(houses, formula, loss, tmp_path):
    fit = sf.fit(houses, formula, loss=loss)
    parts = fit.explain(houses)
    np.testing.assert_allclose(parts.sum_horizontal(), fit.predict(houses), rtol=1e-12)
    fit.save(tmp_path / "model.json")
    assert sf.load(tmp_path / "model.json").explain(houses).equals(parts)


def test_a_part_is_the_coefficient_times_the_distance_from_the_mean(houses):
    fit = sf.fit(houses, "price ~ area + age")
    parts = fit.explain(houses)
    assert parts.columns == ["(baseline)", "area", "age"]
    np.testing.assert_allclose(parts["age"], fit.coef[1] * (houses["age"] - houses["age"].mean()), atol=1e-8)
    np.testing.assert_allclose(parts["(baseline)"], houses["price"].mean())


def test_under_a_logarithm_the_baseline_is_one_figure_and_parts_keep_their_signs(houses):
    parts = sf.fit(houses, "log(price) ~ s(area) + age", loss="mae").explain(houses)
    assert np.ptp(parts["(baseline)"].to_numpy()) < 1e-6
    assert ((parts["age"] < 0) == (houses["age"] > houses["age"].mean())).all()


def test_a_row_with_no_prediction_has_no_parts(houses):
    new = {"area": [90, 90], "zone": ["east", "moon"]}
    with pytest.warns(sf.PredictionWarning, match="moon"):
        parts = sf.fit(houses, "price ~ area + zone").explain(new).to_numpy()
    assert np.isfinite(parts[0]).all()
    assert np.isnan(parts[1]).all()


def test_a_summary_gives_a_curve_and_a_long_category_one_line_each(houses):
    lines = sf.fit(houses, "log(price) ~ age + street + s(area)").summary().splitlines()
    heading = next(k for k, line in enumerate(lines) if line.startswith("term"))
    ranked = [line.split() for line in lines[heading + 1 : heading + 4]]
    assert [row[0] for row in ranked] == ["s(area)", "age", "street"]
    assert float(ranked[1][3].rstrip("%")) == pytest.approx(100 * np.expm1(0.004 * 20), abs=1.5)
    assert ranked[2][1:3] == ["30", "levels"]
    assert len(lines) < 22


def test_a_quantile_fit_shows_its_own_figures(houses):
    summary = sf.fit(houses, "price ~ area", loss=sf.Quantile(0.9)).summary()
    assert "pseudo-R²" in summary
    assert "share of rows below the fit 0.9" in summary or "share of rows below the fit 0.89" in summary
    assert " R²" not in summary


def test_the_table_holds_what_the_errors_do(houses):
    fit = sf.fit(houses, "price ~ area + zone")
    table, errors = fit.table("classical", 0.9), fit.errors("classical")
    assert table["term"].to_list() == ["(intercept)", *fit.names]
    expected = [fit.beta, errors.stderr, *errors.interval(0.9), errors.p_values]
    np.testing.assert_array_equal(
        table["coefficient", "std_error", "lower", "upper", "p_value"].to_numpy().T, expected
    )


def f_test(full, small):
    """From the residuals of two nested fits."""
    df = small.df - full.df
    statistic = (small.objective - full.objective) / df / (full.objective / full.df)
    return statistic, stats.f.sf(statistic, df, full.df)


@pytest.mark.parametrize(
    ("what", "without"),
    [
        ("street", "area + age + zone"),
        ("C(zone)", "area + age + street"),
        (["age", "street"], "area + zone"),
        (["zone=north", "zone=south", "zone=west"], "area + age + street"),
        ("area - 2 * age", "I(2 * area + age) + zone + street"),
        ("area = 2*age", "I(2 * area + age) + zone + street"),
        ({"area": 1, "age": -2}, "I(2 * area + age) + zone + street"),
        (np.append([1, -2], np.zeros(32)), "I(2 * area + age) + zone + street"),
    ],
)
def test_a_classical_test_is_the_f_test_of_nested_fits(houses, what, without):
    full = sf.fit(houses, "price ~ area + age + zone + street")
    found = full.test(what, "classical")
    expected = f_test(full, sf.fit(houses, f"price ~ {without}"))
    np.testing.assert_allclose([found.statistic, found.p_value], expected, rtol=1e-7)


def test_a_contrast_of_levels_is_the_coefficient_under_another_baseline(houses):
    fit, rebased = (sf.fit(houses, f"price ~ area + {zone}") for zone in ("zone", "C(zone, base='south')"))
    for other in "west", "east":
        found, j = fit.test(f"zone={other} - zone=south", "HC3"), rebased.names.index(f"zone={other}")
        assert found.estimate == pytest.approx(rebased.coef[j])
        assert found.stderr == pytest.approx(rebased.stderr[j])
    assert fit.test(f"area = {fit.coef[0]}").p_value == pytest.approx(1)


@pytest.mark.parametrize("what", ["zoen", "area +", "area age", "", [1, 2], None, []])
def test_what_cannot_be_tested_is_refused(houses, what):
    with pytest.raises(sf.UsageError):
        sf.fit(houses, "price ~ area + age + zone").test(what)


def test_the_interval_of_the_mean_is_the_textbook_one(houses):
    fit, x = sf.fit(houses, "price ~ area"), houses["area"].to_numpy()
    new = np.array([50.0, 120.0])
    variance = 2 * fit.objective * len(x) / fit.df
    margin = stats.t.ppf(0.95, fit.df) * np.sqrt(variance / len(x) * (1 + (new - x.mean()) ** 2 / x.var()))
    middle = fit.predict({"area": new})
    bounds = fit.mean_interval({"area": new}, 0.9, "classical")
    np.testing.assert_allclose(bounds, [middle - margin, middle + margin])


def test_under_a_logarithm_it_goes_round_the_prediction(houses):
    fit = sf.fit(houses, "log(price) ~ age")
    lower, upper = fit.mean_interval(houses)
    np.testing.assert_allclose(np.sqrt(lower * upper), fit.predict(houses), rtol=0.01)


def test_a_wide_automatic_model_works_out_errors_only_on_request(tmp_path):
    rng = np.random.default_rng(0)
    level = np.arange(1600) % 400
    y = rng.normal(size=400)[level] + rng.normal(0, 0.3, 1600)
    model = sf.auto({"shop": np.char.add("s", level.astype(str)), "y": y}, "y", loss="mse")
    model.save(tmp_path / "model.json")
    assert "No p-values" in model.summary()
    assert sf.load(tmp_path / "model.json").summary() == model.summary()
    assert model.table()["std_error"].is_finite().all()


def test_levels_of_one_row_do_not_drown_the_test_of_their_category():
    level = np.append(np.repeat([0, 1], 100), 2 + np.arange(50))
    y = 2.0 * (level == 1) + np.random.default_rng(0).normal(size=len(level))
    fit = sf.fit({"g": level, "y": y}, "y ~ C(g)")
    without = sf.fit({"g": level[:200], "y": y[:200]}, "y ~ C(g)")
    assert fit.test("g").statistic == pytest.approx(without.test("g").statistic, rel=0.02)
    assert fit.test("g").p_value < 1e-10


def test_the_summary_of_an_automatic_constant_gives_its_value():
    model = sf.auto({"x": np.arange(40) % 2, "y": np.repeat([4.0, 6.0], 20)}, "y")
    assert model.summary().split("(intercept)")[1].split()[0] == "5"


@pytest.mark.parametrize("formula", ["y ~ x * g + z", "y ~ x * g * z", "y ~ x + I(x^2) + g + x:g + z"])
def test_parts_of_terms_that_overlap_do_not_depend_on_where_zero_is(formula, tmp_path):
    rng = np.random.default_rng(0)  # simulated
    table = {"x": rng.normal(size=500), "g": rng.choice(list("ab"), 500), "z": rng.normal(size=500)}
    table["y"] = table["x"] * (table["g"] == "b") + 3 * table["z"] + 0.3 * rng.normal(size=500)
    far = table | {"x": table["x"] + 2000}
    sf.fit(far, formula).save(tmp_path / "model.json")
    loaded = sf.load(tmp_path / "model.json")
    parts = loaded.explain(far)
    assert parts.to_numpy() == pytest.approx(sf.fit(table, formula).explain(table).to_numpy(), abs=1e-3)
    assert parts.to_numpy().sum(axis=1) == pytest.approx(loaded.predict(far))
    assert parts["x"].to_numpy() == pytest.approx(table["x"] / 2, abs=0.25)
