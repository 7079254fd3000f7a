"""Pictures of curves and interactions."""

import numpy as np
import polars as pl
import pytest

import steadfit as sf


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    n = 800
    x, z, g = rng.uniform(1, 7, n), rng.uniform(0, 1, n), rng.integers(0, 2, n)
    day = np.datetime64("2020-01-01") + rng.integers(0, 1500, n).astype("timedelta64[D]")
    season = np.cos(2 * np.pi * day.astype(float) / 365.2425)
    y = np.exp(2 + 0.5 * np.sin(x) + (0.6 * g - 0.3) * z + 0.2 * season + rng.normal(0, 0.05, n))
    blanked = np.where(rng.random(n) < 0.05, np.nan, z)
    return pl.DataFrame({"x": x, "z": z, "b": blanked, "g": np.array(["a", "$b$"])[g], "day": day, "y": y})


def traced(ax):
    return [line.get_xydata() for line in ax.lines if line.get_linestyle() != "None"]


def test_a_curve_is_drawn_in_the_targets_units_inside_its_band(table):
    fit = sf.fit(table, "log(y) ~ s(log(x))", loss="huber")
    ax = sf.plots.effect(fit, ax=sf.plots.new_axes())
    ((x, y),) = (points.T for points in traced(ax))
    np.testing.assert_allclose(y, fit.predict({"x": x}))
    lower, upper = fit.mean_interval({"x": x})
    edge = ax.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose([edge.min(), edge.max()], [lower.min(), upper.max()])
    assert np.count_nonzero(ax.patches[0].get_data().values) > 50  # where the rows lie


def test_an_interaction_has_a_line_and_a_band_for_each_level(table):
    fit = sf.fit(table, "y ~ z * g")
    ax = sf.plots.lines(fit, "g:z", ax=sf.plots.new_axes())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["g = $b$", "g = a"]
    assert len(ax.collections) == 2
    for level, points in zip(["$b$", "a"], traced(ax), strict=True):
        np.testing.assert_allclose(points[:, 1], fit.predict({"z": points[:, 0], "g": [level] * len(points)}))


def test_a_yearly_cycle_is_drawn_over_one_year(table):
    fit = sf.fit(table, "log(y) ~ s(x) + day + yearly(day)")
    ((x, y),) = (points.T for points in traced(sf.plots.effect(fit, "yearly(day)", sf.plots.new_axes())))
    assert 350 < np.ptp(x) < 370
    assert x[y.argmin()] == pytest.approx(183, abs=20)


def test_every_effect_gets_a_file(table, tmp_path):
    fit = sf.fit(table, "log(y) ~ s(x, z) + b * g + month(day)", blanks="fill")
    names = [path.name for path in sf.plots.write(fit, tmp_path) if path.name.startswith("effect_")]
    assert names[0] == "effect_01_x.png"
    assert {name[10:-4] for name in names} == {"x", "z", "x_z", "b", "g", "b_g", "month_day"}
