"""The automatic model, on simulated data unless a file is named."""

import numpy as np
import pandas as pd
import pytest

import steadfit as sf
from tests.reference import shared

pytestmark = pytest.mark.filterwarnings("ignore::steadfit.PredictionWarning")


def shop(n=800, seed=0, noise=0.3):
    """A line, a curve, levels, a pair and an idle column."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.uniform(1, 5, n) for name in ("size", "age", "dose", "idle")})
    table["zone"] = rng.choice(list("nesw"), n)
    slope = table.zone.map({"n": 1.0, "e": -1.0, "s": 0.5, "w": 0.0})
    signal = 2 * table["size"] + np.sin(2 * table.age) + slope * table.dose
    return table.assign(y=signal + noise * rng.normal(size=n))


def error(model, new):
    return np.abs(model.predict(new) - new.y).mean()


@pytest.fixture(scope="module")
def model():
    return sf.auto(shop(), "y")


def test_it_finds_the_terms_and_no_others(model):
    labels = {term.label.split(", k=")[0].removesuffix(", rough=TRUE)") for term in model.encoding.terms}
    assert labels == {"size", "s(age", "dose", "s(zone)", "s(dose, zone"}
    assert error(model, shop(seed=1)) < 1.08 * 0.3 * np.sqrt(2 / np.pi)
    assert any("'idle'" in note for note in model.choices)
    assert not model.giveaways


def test_its_formula_gives_the_same_model_and_it_saves(model, tmp_path):
    new = shop(50, seed=1)
    again = sf.fit(shop(), model.formula, loss=model.loss, blanks="fill")
    assert again.predict(new) == pytest.approx(model.predict(new), abs=0.01)
    model.save(tmp_path / "model.json")
    loaded, far = sf.load(tmp_path / "model.json"), new.assign(size=1e6)
    assert (loaded.predict(far) == model.predict(far)).all()
    assert loaded.choices == model.choices


@pytest.mark.parametrize(("n", "p", "n_lines"), [(300, 8, 0), (64, 40, 0), (200, 1, 1), (300, 5, 2)])
def test_a_line_gives_the_line_and_noise_the_constant(n, p, n_lines):
    wanted, found = "y ~ " + (" + ".join(f"x{j}" for j in range(n_lines)) or "1"), 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, p))
        found += sf.auto(X, 50 + 2 * X[:, :n_lines].sum(axis=1) + rng.normal(size=n)).formula == wanted
    assert found >= 3


@pytest.mark.parametrize("noise", [0, 1e-5])
def test_a_line_with_next_to_no_noise_in_a_long_tail_is_still_a_line(noise):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=300)
    found = sf.auto(x, 1 + 2 * x + noise * rng.normal(size=300))
    assert found.formula == "y ~ x0"
    assert found.beta == pytest.approx([1, 2], abs=1e-4)


def test_effects_that_multiply_get_a_logarithm():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    assert sf.auto(X, np.exp(X.sum(axis=1) + 0.2 * rng.normal(size=400))).formula == "log(y) ~ x0 + x1"


@pytest.mark.parametrize("factor", [10, 1000])
@pytest.mark.parametrize("columns", [["y"], ["size", "age", "dose", "idle"]])
def test_wild_cells_cost_little(model, columns, factor):
    table, new = shop(), shop(2000, seed=1)
    table[columns] *= np.where(np.random.default_rng(2).random((800, len(columns))) < 0.02, factor, 1)
    assert error(sf.auto(table, "y"), new) < 1.1 * error(model, new)


def test_every_new_row_gets_a_sober_prediction(model):
    new = shop(6, seed=1).assign(
        size=[None, 1e9, -1e9, 3, 3, 1e9], age=[2, 2, 2, None, 1e9, -1e9], zone=["n", "new", None, *"nes"]
    )
    y = shop().y
    assert (np.abs(model.predict(new) - y.median()) < 1.2 * np.ptp(y)).all()


def test_blanks_that_say_something_are_used_and_twins_cost_no_prediction():
    table = shop(400)
    table.loc[:79, "y"] += 5
    table.loc[:79, ["size", "age"]] = np.nan
    table["twin"] = 2 * table.dose
    found, new = sf.auto(table, "y"), table[100:200]
    assert found.n_rows == 400
    assert (found.predict(table[:80]) - table.y[:80]).mean() == pytest.approx(0, abs=0.5)
    assert np.isfinite(found.predict(new.assign(age=np.nan, twin=1.0))).all()


def test_spelling_and_the_order_of_columns_do_not_matter(model):
    def respelt(table):
        return table.assign(zone=table.zone.map({"n": "z", "e": "y", "s": "b", "w": "a"})).iloc[:, ::-1]

    new = shop(100, seed=1)
    assert sf.auto(respelt(shop()), "y").predict(respelt(new)) == pytest.approx(model.predict(new), abs=5e-3)


def test_the_loss_says_what_is_aimed_at():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(6000, 2))
    y = np.exp(X[:, 0] + (0.2 + X[:, 1]) * rng.normal(size=6000))
    mean, high = (sf.auto(X[:2000], y[:2000], loss=loss).predict(X) for loss in ("mse", sf.Quantile(0.9)))
    for rows in X[:, 1] < 0.5, X[:, 1] > 0.5:
        assert mean[rows].mean() == pytest.approx(y[rows].mean(), rel=0.08)
        assert (y < high)[rows].mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_target_that_is_mostly_zero_gets_its_mean(is_binary):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    y = (rng.random(2000) < 0.5 * x) * (1.0 if is_binary else rng.exponential(size=2000))
    found = sf.auto(x, y)
    assert found.loss == sf.MSE()
    assert found.predict([0.2, 0.8]) == pytest.approx([0.1, 0.4], abs=0.06)
    assert found.predict([-5.0]) >= 0


def test_weights_decide_whose_slope_counts():
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=400), np.arange(400) < 200
    y = np.where(is_heavy, 2 * x, -2 * x) + 0.1 * rng.normal(size=400)
    found = sf.auto(x, y, weights=np.where(is_heavy, 1e3, 1e-3))
    assert found.predict([-1.0, 1.0]) == pytest.approx([-2, 2], abs=0.1)


def test_columns_that_only_tell_groups_apart_are_left_out():
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(40), 20)
    table = {name: rng.normal(size=40)[group] for name in ("real", "idle", "other")}
    table["x"] = rng.normal(size=800)
    table["y"] = table["x"] + 2 * table["real"] + rng.normal(size=40)[group] + 0.5 * rng.normal(size=800)
    assert sf.auto(table, "y", groups=group).formula == "y ~ real + x"
    assert sf.auto(table, "y").formula != "y ~ real + x"


def test_a_column_that_only_drifts_is_left_out_in_time():
    rng = np.random.default_rng(0)
    table = {"t": np.arange(600), "x": rng.normal(size=600), "walk": rng.normal(size=600).cumsum()}
    table["y"] = table["x"] + 0.3 * rng.normal(size=600).cumsum() + 0.3 * rng.normal(size=600)
    assert [field.name for field in sf.auto(table, "y", time="t").encoding.inputs] == ["t", "x"]


def test_a_trend_and_the_calendar_go_on():
    when = pd.date_range("2020-01-01", periods=1500)
    days = np.arange(1500)
    y = 0.01 * days + np.sin(2 * np.pi * days / 365.25) + (when.day_of_week == 6)
    table = pd.DataFrame({"when": when, "y": y + 0.2 * np.random.default_rng(0).normal(size=1500)})
    assert error(sf.auto(table[:900], "y", time="when"), table[900:]) < 0.2


def test_two_years_of_co2_are_forecast():
    table = pd.read_csv(shared("tables/co2.csv.gz")).dropna().rename(columns={"co2": "y"})
    assert error(sf.auto(table[table.date < "2000"], "y", time="date"), table[table.date >= "2000"]) < 0.6


@pytest.mark.parametrize(
    "leak",
    [
        lambda table: np.exp(table.y / 5),
        lambda table: pd.cut(table.y, 4, labels=list("dbca")),
        lambda table: table.y + table.idle + 0.4 * (table.zone == "n"),
        lambda table: table.y * table.idle,
    ],
)
def test_a_column_that_gives_the_target_away_is_named(leak):
    table = shop(200)
    table["y"] += 10
    table["idle"] *= 5
    found = sf.auto(table.assign(leak=leak(table)), "y")
    assert "'leak'" in found.giveaways[0]
    assert found.giveaways[0] in " ".join(found.summary().split())


@pytest.mark.parametrize("n", [1, 2, 5, 12])
def test_tiny_tables_with_constants_and_identifiers(n):
    x = np.arange(n)
    table = {"x": x, "one": np.ones(n), "id": [f"row{j}" for j in x], "y": 2 * x + 0.1 * np.cos(9 * x)}
    assert sf.auto(table, "y").formula == ("y ~ x" if n > 2 else "y ~ 1")


def test_a_stream_chooses_on_a_sample_and_fits_all_rows(tmp_path, monkeypatch):
    monkeypatch.setitem(sf.auto.__globals__, "SAMPLE_ROWS", 500)
    shop(1500).to_csv(tmp_path / "shop.csv", index=False)
    held, streamed = (sf.auto(tmp_path / "shop.csv", "y", stream=stream) for stream in (False, True))
    assert (streamed.n_rows, streamed.formula) == (1500, held.formula)
    assert "500 rows" in streamed.choices[-1]
    assert streamed.predict(shop(20)) == pytest.approx(held.predict(shop(20)), abs=1e-3)


def test_a_rare_and_huge_effect_is_not_taken_for_wild_rows():
    table = shop(600)
    table.loc[:11, "zone"] = "gold"
    table.loc[:11, "y"] += 500
    assert error(sf.auto(table, "y"), table[:12]) < 2


def test_copies_of_a_row_are_no_new_evidence_but_counted_outcomes_are():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 3)), rng.normal(size=150)
    assert sf.auto(X.repeat(4, axis=0), y.repeat(4)).formula == "y ~ 1"
    assert sf.auto(X, y, counts=np.full(150, 4)).formula == "y ~ 1"
    trial = {"dose": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [900, 100, 600, 400]}
    assert sf.auto(trial, "y", counts="n").predict({"dose": [0, 1]}) == pytest.approx([0.1, 0.4])


def test_the_total_of_a_taxi_ride_contains_its_tip():
    found = sf.auto(shared("tables/taxis.csv.gz"), "tip", features=["distance", "fare", "tolls", "total"])
    assert [each.split(". ")[0] for each in found.giveaways] == ["'total' seems to contain 'tip'"]


def test_a_power_law_is_written_in_logarithms_and_a_ratio_is_named():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sales": rng.lognormal(5, 1, 300), "idle": rng.lognormal(size=300)})
    table["y"] = rng.lognormal(3, 0.5, 300)
    table["volume"] = table.sales * table.y * rng.lognormal(0, 0.1, 300)
    found = sf.auto(table, "y")
    assert found.formula == "log(y) ~ log(sales) + log(volume)"
    assert found.giveaways[0].startswith("'volume' over 'sales' nearly gives 'y'.")
    with pytest.warns(sf.PredictionWarning, match="Rows 0, 1: 'log.sales.' is far outside"):
        assert np.isfinite(found.predict(table[:3].assign(sales=[0, -1, 100]))).all()


def test_a_number_that_is_held_at_its_bound_is_never_silent():
    year = np.arange(2000, 2020, 0.1)
    found = sf.auto({"year": year, "y": 5 * year + np.random.default_rng(0).normal(size=200)}, "y")
    with pytest.warns(sf.PredictionWarning, match="Row 1: 'year' is far outside"):
        assert found.predict({"year": [2025, 2035]})[0] == pytest.approx(5 * 2025, abs=1)


def test_slips_in_long_tails_cost_little():
    rng = np.random.default_rng(1)
    X, slopes = rng.lognormal(size=(4500, 4)), [2, 1, -1, 0.5]
    y = X @ slopes + 0.5 * rng.normal(size=4500)
    found = sf.auto(X[:500] * np.where(rng.random((500, 4)) < 0.02, 10, 1), y[:500])
    assert np.abs(found.predict(X[500:]) - y[500:]).mean() < 1.1 * np.abs(X @ slopes - y).mean()


def test_its_formula_gives_the_same_model_on_rows_with_blanks():
    table = shop(400).assign(extra=np.random.default_rng(5).normal(size=400))
    table.loc[100:102, "extra"] = 0
    table["y"] += 0.3 * table.extra
    table.loc[:39, "y"] += 5
    table.loc[:39, "size"] = table.loc[100:102, "extra"] = np.nan
    found = sf.auto(table, "y")
    assert found.formula.endswith(") - blank(extra)")
    again = sf.fit(table, found.formula, loss=found.loss, blanks="fill")
    assert (again.names, again.formula) == (found.names, found.formula)
    assert again.predict(table) == pytest.approx(found.predict(table), abs=1e-6)
    with pytest.raises(sf.UsageError, match="leaves it out"):
        sf.fit(table, "y ~ size + blank(size)")


def test_a_column_that_acts_only_between_groups_is_kept():
    rng = np.random.default_rng(0)
    group, level = np.repeat(np.arange(40), 8), rng.normal(size=40)
    x = level[group] + 0.5 * rng.normal(size=320)
    y = (2 * level + 0.5 * rng.normal(size=40))[group] + 0.1 * rng.normal(size=320)
    assert sf.auto(x, y, groups=group).formula == "y ~ x0"


def test_a_part_of_a_date_that_the_table_has_already_is_not_used_twice():
    when = pd.date_range("2020-01-01", periods=600, freq="h")
    rng = np.random.default_rng(0)
    y = rng.normal(size=24)[when.hour] + 0.1 * rng.normal(size=600)
    found = sf.auto(pd.DataFrame({"when": when, "hr": when.hour, "y": y}), "y")
    assert [field.name for field in found.encoding.inputs] == ["hr"]


def test_a_prediction_that_is_held_back_says_so_but_a_floor_does_not():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 10, (2, 2000))
    model = sf.auto({"x": x, "z": z, "y": np.maximum(x**3 + z - 20 + rng.normal(size=2000), 0)}, "y")
    with pytest.warns(sf.PredictionWarning, match=r"1 of 2 rows.* Row 1: .* held at 1,4"):
        low, high = model.predict({"x": [0.0, 14.0], "z": [0.0, 5.0]})
    assert low < 1
    assert high == model.units.limits[1]
