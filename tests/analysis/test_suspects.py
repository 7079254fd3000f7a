import json
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

import steadfit as sf
from benchmarks.suites.outliers import (
    SLIPS,
    TARGETS,
    awkward_tables,
    measurements,
    planted,
    real_table,
    search,
)
from steadfit.analysis.suspects.columns import Columns
from steadfit.analysis.suspects.layout import Layout, as_table
from steadfit.analysis.suspects.relations import Regressors, Relations
from steadfit.data.dataset import as_dataset
from steadfit.simulate import people
from tests.reference import read_xyw, shared


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n", "p", "count"), [(8, 1, 100), (15, 5, 100), (100, 3, 100), (3000, 8, 20)])
def test_clean_gaussian_tables_seldom_have_a_suspect(n, p, count, rng):
    assert sum(bool(search(measurements(n, p, rng))) for _ in range(count)) <= count / 20


def test_awkward_clean_tables_have_few_suspects(rng):
    rates = {name: len(search(table)) / 2000 for name, table in awkward_tables(2000, rng).items()}
    assert max(rates.values()) < 0.006, rates


@pytest.mark.parametrize(("n", "p"), [(40, 1), (300, 6), (12_000, 2)])
def test_planted_slips_are_found_and_named(n, p, rng):
    trials = [(measurements(n, p, rng), column, slip) for column in (0, p) for slip in SLIPS.values()]
    spoilt, found, named, caused, others = sum(planted(*trial, rng) for trial in trials)
    assert found >= 0.95 * spoilt and named >= 0.95 * spoilt and caused >= 0.85 * spoilt
    assert others <= 0.02 * spoilt + 1


@pytest.mark.parametrize("name", TARGETS)
def test_real_tables(name, rng):
    shared(f"real/{name}")
    table, encoding = real_table(name)
    as_it_is = search(table, encoding)
    assert len(as_it_is) < 0.03 * len(table)
    assert all(suspect.expected >= 0 for suspect in as_it_is if suspect.column != "longitude")
    for column in (1 if "height" in name else 3), table.shape[1] - 1:
        spoilt, found, named, *_ = planted(table, column, 10, rng, encoding)
        assert found >= 0.95 * spoilt and named >= 0.9 * spoilt


def test_a_cluster_in_a_rating(rng):
    table = awkward_tables(3000, rng)["a rating from 1 to 5"]
    table[:, -1] += 2
    spoilt, found, named, caused, _ = planted(table, 5, 0.1, rng)
    assert min(found, named, caused) >= 0.95 * spoilt


def test_small_values_in_a_noisy_column(rng):
    """With a deviation of 0.3 of the mean, even 0 is only about three standard errors out."""
    tables = [rng.gamma(11, 1, (160, 4)) for _ in range(12)]
    spoilt, found, named, _, others = sum(planted(table, 0, 0.1, rng) for table in tables)
    assert min(found, named) >= 0.9 * spoilt and others <= 0.05 * spoilt


def test_columns_that_reach_down_to_zero_have_no_cluster(rng):
    for X in rng.random((1000, 5)), rng.beta(0.5, 0.5, (1000, 5)), rng.gamma(3, 1, (1000, 5)):
        assert len(sf.outliers(X, X.sum(axis=1) + X.std() * rng.normal(size=1000))) <= 3


def test_pounds_are_grouped_and_the_fits_are_those_of_the_rows():
    data, clean = people(), people(in_pounds=0)
    before = data["weight"].copy()
    found, wrong = sf.outliers(data, "weight"), data["weight"] != clean["weight"]
    (group,) = found.groups
    assert (group.column, group.cause) == ("weight", "pounds in a column of kilograms")
    assert group.factor == pytest.approx(2.20462, rel=1e-5)
    assert sorted(suspect.line for suspect in group.suspects) == np.flatnonzero(wrong).tolist()
    assert [s.score for s in found] == sorted((s.score for s in found), reverse=True)
    assert all(s.value == before[s.id] and abs(s.expected - clean["weight"][s.id]) < 17 for s in found)
    np.testing.assert_array_equal(data["weight"], before)
    for fit, rows in (found.with_suspects, slice(None)), (found.without_suspects, ~wrong):
        np.testing.assert_allclose(fit.beta[::-1], np.polyfit(data["height"][rows], before[rows], 1))


def test_no_cause_is_offered_that_leaves_the_row_out_of_line():
    table = np.loadtxt(shared("real/height_weight_genders.csv"), delimiter=",", skiprows=1, usecols=(1, 2))
    table = np.vstack([table[::50] * [0.025, 0.454], [[1.1, 51.5 / 0.454], [1.2, 55.3 / 0.454]]])
    found = sf.outliers({"height": table[:, 0], "weight": table[:, 1]}, "weight")
    assert sorted((s.line, s.cause, s.factor) for s in found) == [(200, None, None), (201, None, None)]
    assert found.without_suspects.beta == pytest.approx([-156.4292, 138.2055], abs=1e-4)


def test_units_are_named_only_where_they_fit():
    height, weight = people().values()
    for name, size, cause in [
        ("massKg", 1, "pounds in a column of kilograms"),
        ("w", 1, "2.2 times too large, like pounds in a column of kilograms"),
        ("income", 500, "2.2 times too large"),
    ]:
        assert {s.cause for s in sf.outliers({"x": height, name: size * weight}, name)} == {cause}


def test_a_fault_that_is_no_known_slip_has_no_cause(rng):
    table = measurements(400, 3, rng)
    table[:8, -1] *= 4.5
    assert [(s.column, s.cause) for s in search(table)] == [("y", None)] * 8


def test_rows_that_mask_one_another():
    found = sf.outliers(*read_xyw(shared("classic/hbk.csv"))[:2])
    assert not found.groups  # the target is near 0, so any divisor would mend it
    assert set(range(10)) <= {suspect.id for suspect in found} <= set(range(14))  # 10 to 13 are far, but fit


def test_a_cell_that_is_odd_only_beside_the_other_features(rng):
    a, b, noise = rng.normal(50, 10, (3, 500))
    total = a + b
    total[7] += 6
    (suspect,) = sf.outliers(np.c_[a, b, total], noise)
    assert suspect.id == 7 and suspect.column != "y"


def test_common_zeros_are_true_beside_another_common_value(rng):
    table = measurements(2000, 3, rng)
    table[:500, 1], table[500:1100, 1] = 0, np.median(table[:, 1])
    assert len(search(table)) <= 10


def test_placeholders_but_not_true_zeros(rng):
    table = measurements(600, 3, rng)
    table[:, 1] = np.where(rng.random(600) < 0.4, 0, table[:, 1])
    table[:30, 0], table[30:33, 3] = 0, 9999
    groups = [(g.column, g.factor, len(g.suspects), "placeholder" in g.cause) for g in search(table).groups]
    assert groups == [("x0", None, 30, True), ("y", None, 3, True)]


@pytest.mark.parametrize("n", [200, 60_000])
def test_a_rare_category_is_judged_by_its_own_rows(n, rng):
    x, kind = rng.normal(50, 5, n), np.where(np.arange(n) < 6, "a rare one", rng.choice(["b", "c"], n))
    y = x + 300 * (kind == "a rare one") + rng.normal(size=n)
    y[2] += 25
    assert [(s.id, s.column) for s in sf.outliers({"kind": kind, "x": x, "y": y}, "y")] == [(2, "y")]


def test_exact_fits_and_wild_cells(rng):
    X = rng.normal(10, 1, (50, 2))
    y = X @ [2, 3]
    assert not sf.outliers(X, y)
    X[4, 1], y[9] = 1e37, 10 * y[9]
    first, second = sf.outliers(X, y)
    assert {(s.id, s.column, s.factor) for s in (first, second)} == {(4, "x1", None), (9, "y", 10)}


def test_powers_are_blamed_on_their_column(rng):
    x = rng.uniform(1, 5, 300)
    y = x**2 + rng.normal(0, 0.2, 300)
    x[5] *= 10
    (suspect,) = sf.outliers({"x": x, "y": y}, "y", powers={"x": 2})
    assert (suspect.id, suspect.column, suspect.factor) == (5, "x", 10)


def test_times_are_shown_as_dates(rng):
    days = [date(2020, 1, 1) + timedelta(k) for k in range(100)]
    days[50] = date(1920, 2, 20)
    found = sf.outliers({"day": days, "y": np.arange(100) + rng.normal(size=100)}, "y")
    assert [(s.id, s.column, s.cause) for s in found] == [(50, "day", None)]
    assert "1920-02-20" in found.summary()


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (3, 4), (5, 0), (10, 30)])
def test_tables_too_small_to_judge(shape, rng):
    found = sf.outliers(rng.normal(size=shape), rng.normal(size=shape[0]))
    assert found.summary().startswith("No suspects")


def test_order_units_and_absent_rows(rng):
    table = measurements(500, 3, rng)
    table[:10, 1] *= 10
    order, weights = rng.permutation(500), np.r_[0, rng.integers(1, 4, 499)]
    assert {order[s.id] for s in search((table * [1e-9, 3, 1e12, 7])[order])} == set(range(10))
    found = sf.outliers(table[:, :3], table[:, 3], weights=weights, loss="mm")
    assert {suspect.id for suspect in found} == set(range(1, 10))
    expected = sf.fit(table[10:, :3], table[10:, 3], weights=weights[10:], loss="mm")
    np.testing.assert_allclose(found.without_suspects.beta, expected.beta, rtol=1e-7)


def test_streamed_files_give_the_same_answers(tmp_path, rng):
    table, path = measurements(30_000, 2, rng).round(3), tmp_path / "simulated.csv"
    table[::100, 0] *= 10
    np.savetxt(path, table, "%.3f", ",", header="a,b,y", comments="")
    held, streamed = (sf.outliers(path, "y", stream=stream, loss="mm") for stream in (False, True))
    assert not streamed.dataset.rows.in_memory
    assert sorted(suspect.line for suspect in streamed) == list(range(2, 30_002, 100))
    assert [(s.line, s.column, s.factor) for s in streamed] == [(s.line, s.column, s.factor) for s in held]
    assert streamed.with_suspects.objective == pytest.approx(held.with_suspects.objective, rel=1e-9)
    json.dumps(streamed.to_dict(), allow_nan=False)


def test_too_many_columns_are_refused():
    with pytest.raises(sf.DataError, match="2,000"):
        sf.outliers(np.zeros((3, 2001)), np.zeros(3))


def priced(n, n_levels, rng):
    """Simulated: very uneven shops, a second category, and 12 prices ten times too large."""
    shop, kind = (n_levels * rng.random(n) ** 2).astype(int), rng.integers(0, 3, n)
    size = 50 + 5 * rng.standard_normal(n) + 3 * kind
    price = 100 + size + 20 * rng.standard_normal(n_levels)[shop] + 4 * kind + rng.standard_normal(n)
    wrong = np.flatnonzero(shop < 10)[:12]
    price[wrong] *= 10
    return shop, kind, size, price, wrong


def test_the_names_of_levels_do_not_matter(rng):
    shop, kind, size, price, wrong = priced(1500, 40, rng)
    found = []
    for names in rng.permutation(40), rng.permutation(40):
        levels = {"shop": [f"s{k}" for k in names[shop]], "kind": [f"k{k}" for k in names[kind]]}
        found.append(sf.outliers(levels | {"size": size, "price": price}, "price").suspects)
    assert found[0] == found[1]
    assert {each.id for each in found[0] if each.factor == 10} == set(wrong)


def test_the_order_of_columns_does_not_matter(rng):
    shop, kind, size, price, _ = priced(1500, 40, rng)
    data = {"shop": [f"s{k}" for k in shop], "kind": [f"k{k}" for k in kind], "size": size}
    data |= {f"flag{k}": rng.random(1500) < 0.3 for k in range(3)}
    first, second = (sf.outliers(dict(columns), price) for columns in (data.items(), reversed(data.items())))
    assert first.suspects and first.suspects == second.suspects


@pytest.mark.parametrize("n_levels", [(20,), (20, 3), (25, 24, 22)])
def test_taking_out_the_categories_is_the_regression_on_their_columns(n_levels, rng):
    codes, x = [rng.integers(0, count, 900) for count in n_levels], rng.standard_normal(900)
    y = x + rng.standard_normal(900) + sum(rng.standard_normal(25)[code] for code in codes)
    data = as_dataset({f"c{j}": [f"l{k}" for k in code] for j, code in enumerate(codes)} | {"x": x}, y)
    layout = Layout.of(data)
    table = as_table(layout.rows.collect())
    columns, trusted = replace(Columns.of(table, layout), logarithms=False), np.arange(900) < 800
    regressors = Regressors.of(columns, table)
    relations = Relations.of(regressors, trusted)
    predicted = relations.predict(regressors)
    X = np.c_[np.ones(900), data.rows.collect().X]
    leverage = np.einsum("ij,jk,ik->i", X, np.linalg.inv(X[trusted].T @ X[trusted]), X)
    np.testing.assert_allclose(predicted.leverage[-1], leverage, rtol=1e-6)
    scores = relations.noises[-1].form(y)
    residuals = scores - X @ np.linalg.lstsq(X[trusted], scores[trusted])[0]
    np.testing.assert_allclose(predicted.residual[-1], residuals, atol=1e-7)


def test_a_second_large_category_is_not_written_out(rng):
    buyer, item, size = (
        rng.integers(0, 4000, 40_000),
        rng.integers(0, 1200, 40_000),
        rng.normal(50, 5, 40_000),
    )
    price = 100 + size + 5 * rng.standard_normal(4000)[buyer] + 5 * rng.standard_normal(1200)[item]
    price += rng.standard_normal(40_000)
    price[7] += 15  # ordinary for the column, and for either category alone
    table = {"buyer": [f"b{k}" for k in buyer], "item": [f"i{k}" for k in item], "size": size}
    assert 7 in {each.id for each in sf.outliers(table, price)}


def test_a_power_without_its_base_helps_to_predict(rng):
    x = rng.uniform(1, 10, 300)
    y = x**2 + 0.1 * rng.standard_normal(300)
    y[x.argmin()] = 90
    found = sf.outliers({"x": x, "y": y}, "y", features=["x^2"])
    assert [each.id for each in found] == [x.argmin()]


@pytest.mark.parametrize("model", ["price", "log(price) ~ s(size) + C(kind) * age"])
def test_rows_with_blanks_are_checked_in_the_tables_own_units(model, rng):
    size, age, kind = rng.normal(50, 5, 400), rng.normal(30, 3, 400), rng.integers(0, 3, 400)
    price = 100 + size + age + 2 * kind + rng.normal(size=400)
    age[:40], size[3] = np.nan, 10 * size[3]
    found = sf.outliers({"size": size, "age": age, "kind": kind, "price": price}, model)
    assert found.n_rows == 400
    assert [(s.id, s.column, s.value, s.factor) for s in found] == [(3, "size", size[3], 10)]


def test_a_row_with_a_blank_is_judged_by_the_regression_without_that_column(rng):
    table = measurements(300, 3, rng)
    layout = Layout.of(as_dataset(table[:, :-1], table[:, -1]))
    columns, gapped = Columns.of(table, layout), table.copy()
    gapped[:, 1] = np.nan
    relations = Relations.of(Regressors.of(columns, table), np.ones(300, bool))
    predicted = relations.predict(Regressors.of(columns, gapped))
    for k, others in (1, [0, 2, 3]), (3, [0, 2]):  # the blank column itself, and the target
        X = np.c_[np.ones(300), table[:, others]]
        fitted = X @ np.linalg.lstsq(X, table[:, k])[0]
        np.testing.assert_allclose(relations.noises[k].form.undo(predicted.expected[k]), fitted, rtol=1e-8)
    assert predicted.z[3].std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("n_blank", [2, 4, 12, 100])
def test_a_blank_category_makes_no_suspect(n_blank, rng):
    shop, _, size, price, wrong = priced(600, 8, rng)
    names = [None if k >= 600 - n_blank else f"s{code}" for k, code in enumerate(shop)]
    found = sf.outliers({"shop": names, "size": size, "price": price}, "price")
    assert {each.id for each in found} == set(wrong)


def test_several_impossible_cells_in_a_row_are_each_named(rng):
    sides = rng.uniform(4, 8, (2000, 1)) + rng.normal(0, 0.03, (2000, 3))
    mass = sides.prod(axis=1) * rng.normal(1, 0.01, 2000)
    true = sides.copy()
    sides[0], sides[1, 1] = 0, 47.7
    found = sf.outliers(dict(zip("xyz", sides.T, strict=True)) | {"mass": mass}, "mass")
    assert sorted((s.id, s.column) for s in found) == [(0, "x"), (0, "y"), (0, "z"), (1, "y")]
    assert all(abs(s.expected - true[s.id, "xyz".index(s.column)]) < 0.2 for s in found)
    assert found.without_suspects.n_rows == 1998


def test_round_amounts_and_flat_rates_are_true(rng):
    miles = rng.lognormal(1, 0.5, 3000)
    fare = np.where(rng.random(3000) < 0.03, 20, 3 + 2.5 * miles + rng.normal(0, 0.3 * miles)).round(1)
    tip = np.where(rng.random(3000) < 0.1, 1, 0.2 * fare * rng.normal(1, 0.08, 3000)).round(2)
    found = sf.outliers({"miles": miles, "fare": fare, "tip": tip}, "tip")
    assert len(found) < 15 and not any(each.factor for each in found)


def test_a_second_kind_of_row_gets_no_factor(rng):
    table, chance = measurements(1500, 3, rng), rng.random(1500)
    old_houses = np.where(chance < 0.05, rng.uniform(30, 200, 1500), rng.gamma(4, 5, 1500))
    short_orbits = np.where(chance < 0.2, rng.lognormal(1.5, 1, 1500), rng.lognormal(6, 0.8, 1500))
    for table[:, 0] in old_houses, short_orbits:
        found = search(table)
        assert len(found) < 15 and not any(each.factor for each in found)


def test_the_end_of_a_run_is_no_placeholder(rng):
    years = rng.normal(12, 4, 3000).round().clip(0, 18)
    wage = 100 + 20 * years + rng.normal(0, 5, 3000)
    wage[np.flatnonzero(years == 0)[:2]] = 400
    found = sf.outliers({"years": years, "wage": wage}, "wage")
    assert len(found) == 2 and not any(each.cause for each in found)


@pytest.mark.parametrize("n", [150, 1500])
@pytest.mark.parametrize(
    "curve", [lambda x: 10 * np.maximum(x - 8, 0), lambda x: 8 * (x > 9), lambda x: (x - 5) ** 2]
)
def test_a_bend_is_true_and_hides_no_fault(curve, n, rng):
    X = rng.uniform(0, 10, (n, 3))
    y = curve(X[:, 0]) + 0.5 * X[:, 1] + rng.normal(0, 0.5, n)
    y[wrong := np.abs(X[:, 0] - 4).argmin()] += 10
    rows = {each.id for each in sf.outliers(X, y)}
    assert wrong in rows and len(rows) <= 3


def test_a_batch_of_slips_is_not_taken_for_a_step_in_time():
    height, weight = people(in_pounds=0).values()
    weight[200:240] *= 2.20462
    found = sf.outliers({"visit": np.arange(300), "height": height, "w": weight}, "w")
    assert sorted(each.id for each in found if each.column == "w") == list(range(200, 240))


def test_a_cluster_in_the_tail_of_a_skewed_column(rng):
    tables = [np.c_[rng.lognormal(3, 0.45, 300), measurements(300, 2, rng)] for _ in range(4)]
    spoilt, _, _, caused, others = sum(planted(table, 0, 10, rng) for table in tables)
    assert caused >= 0.9 * spoilt and others <= 0.1 * spoilt


def test_a_lone_value_that_its_column_can_hold_is_not_undone(rng):
    miles = rng.lognormal(1, 1, 1000)
    fare = 3 * miles * rng.normal(1, 0.02, 1000)
    miles[wrong := miles.argsort()[900]] /= 10
    assert [(each.id, each.repair) for each in sf.outliers({"miles": miles, "fare": fare}, "fare")] == [
        (wrong, None)
    ]


def test_few_years_of_school_are_no_slip_between_units(rng):
    table = measurements(900, 3, rng)
    table[:, 0] = np.where(rng.random(900) < 0.03, rng.integers(3, 6, 900), rng.normal(10, 1.2, 900).round())
    assert not any(each.factor for each in search(table))


def test_rows_with_no_target_may_be_of_another_kind(rng):
    """A panel's first year has no change to explain."""
    year, size = np.tile([1972, 1978], 60), rng.normal(50, 5, 120)
    change = np.where(year == 1978, size + rng.normal(size=120), np.nan)
    size[4] *= 10
    found = sf.outliers({"year": year, "late": year == 1978, "size": size, "change": change}, "change")
    assert [(each.id, each.column) for each in found] == [(4, "size")]


def test_no_pounds_in_money():
    height, weight = people().values()
    assert {s.cause for s in sf.outliers({"x": height, "fare": weight}, "fare")} == {"2.2 times too large"}


def test_the_impossible_cells_of_real_tables():
    found = sf.outliers(shared("tables/diamonds.csv.gz"), "price")
    first = {(each.line, each.column) for each in found.suspects[:60]}
    assert first >= {(49191, "y"), (49191, "z"), (11965, "x"), (11965, "y"), (11965, "z")}
    assert all(0 <= each.expected < 11 for each in found if each.column in ("x", "y", "z", "carat"))
    ames = sf.outliers(shared("tables/ames.csv.gz"), "price")
    assert ("Garage.Yr.Blt", 2207) in {(each.column, each.value) for each in ames}
    assert not any(each.repair for each in sf.outliers(shared("tables/taxis.csv.gz"), "tip"))  # 0.02 is true
    taxis = sf.outliers(shared("tables/taxis.csv.gz"), "tip", exclude="total,pickup_zone,dropoff_zone")
    assert len(taxis) < 0.01 * taxis.n_rows and not any("2.2" in group.cause for group in taxis.groups)
