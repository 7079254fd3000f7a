import datetime
import re

import numpy as np
import polars as pl
import pytest

import steadfit as sf
from steadfit.analysis.recoding import level_counts
from steadfit.analysis.study import Study
from steadfit.analysis.training import read_with_blanks
from steadfit.core import wording
from steadfit.present.plots.linked import links_of
from steadfit.present.plots.scene import Scene
from steadfit.present.reporting.effects import Effects
from steadfit.present.reporting.findings import findings
from steadfit.present.reporting.sentences import sentence
from steadfit.present.reporting.tables import coefficients
from steadfit.simulate import people
from tests.reference import shared

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 300))
KINDS = np.resize(["a", "b", "c"], 300)


def found(table, target="y", **reading):
    study = Study.of(read_with_blanks(table, target, **reading))
    return findings(study, Effects(study))


def numbers(text):
    return [float(x.replace(",", "").replace("−", "-")) for x in re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)]


def test_the_demo_finds_what_was_planted(demo):
    model, feature, cells = demo.findings
    assert "resists wild values" in model.title
    change, step, _, low, high = numbers(feature.points[0])
    assert step == 0.1
    assert low < 9.5 < high  # the simulated slope is 95
    assert low < change < high
    assert cells.title == "6 cells look wrong"
    planted = np.flatnonzero(people()["weight"] != people(in_pounds=0)["weight"])
    assert numbers(cells.points[0])[1:] == planted.tolist()
    assert "pounds" in cells.points[0]


def test_the_table_of_coefficients_holds_least_squares(demo):
    (table,) = next(section.tables for section in demo.sections if section.title == "Coefficients")
    assert table.heading == ("Term", "MSE", "MAE", "Huber", "MM")
    slope, intercept = np.polyfit(*people().values(), 1)
    assert [numbers(row[1].text)[0] for row in table.rows] == pytest.approx([intercept, slope], abs=0.5)


@pytest.mark.parametrize(
    ("y", "title"),
    [
        (3 * X + NOISE, "Use least squares"),
        (np.abs(X) + 0.05 * NOISE, "Use the automatic model"),
        (NOISE, "No model"),
        (np.exp(2 * NOISE), "No model"),  # the median beats the mean here, but the feature does not help
    ],
)
def test_the_model_fits_the_shape_of_the_data(y, title):
    assert found({"x": X, "y": y})[0].title.startswith(title)


@pytest.mark.parametrize("unit", [1, 1e-3, 1e4])
def test_features_are_ranked_by_effect_whatever_their_units(unit):
    idle = np.random.default_rng(1).normal(size=300)
    features = found({"weak": Z, "idle": idle, "strong": X * unit, "y": 5 * X + Z + NOISE})[1]
    assert features.title == "strong matters most"
    change, step = numbers(features.points[0])[:2]
    assert change / step == pytest.approx(5 / unit, rel=0.05)
    assert features.points[1].startswith("weak")
    assert re.match("Chance.*idle", features.points[2])


def test_categories_and_dates_are_in_their_own_terms():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(10 * i) for i in range(300)]
    y = np.arange(300) * 10 / 365.25 * 8 + 4 * (KINDS == "c") + 0.01 * NOISE
    day, kind = found({"day": days, "kind": KINDS, "y": y})[1].points
    assert "each year later" in day
    assert "for c against a" in kind
    assert [numbers(day)[0], numbers(kind)[0]] == pytest.approx([8, 4], abs=0.01)


@pytest.mark.parametrize("column", ["x", "y"])
def test_one_wild_cell_does_not_hide_the_effect(column):
    table = {"x": X.copy(), "y": 3 * X + NOISE}
    table[column][0] = 1e9
    model, feature, cells = found(table)[:3]
    assert numbers(feature.points[0])[0] == pytest.approx(3, abs=0.2)
    assert min(numbers(model.paragraphs[0])) == pytest.approx(np.abs(NOISE).mean(), rel=0.1)
    assert f"row 0: {column} is 1,000,000,000" in cells.points[0]


def test_rounding_is_no_effect_in_a_perfect_fit():
    model, features, *_, care = found({"x": X, "z": Z, "y": 2 * X + 1})
    assert "exactly" in model.paragraphs[0]
    assert features.title == "x matters"
    assert "given away by x" in care.points[0]


def test_copies_do_not_make_nearest_neighbours_win():
    assert found({"x": np.tile(X, 3), "y": np.tile(3 * X + NOISE, 3)})[0].title == "Use least squares"


@pytest.mark.parametrize(("option", "folds"), [("groups", "of whole groups"), ("time", "forward in time")])
def test_a_column_and_an_array_give_the_same_folds(option, folds):
    table, labels = people(80, 2), np.arange(80) // 4
    by_array = sf.report(table, "weight", None, **{option: labels})
    by_name = sf.report(table | {"k": labels}, "weight", None, features="height", **{option: "k"})
    assert by_array.findings == by_name.findings
    assert any(f"folds {folds}" in text for part in by_name.sections for text in part.paragraphs)


def test_own_loss_and_one_group_a_row():
    report = sf.report(people(), "weight", None, loss=sf.Quantile(0.9), groups=np.arange(300) // 5)
    assert report.findings[0].title == "Use the Quantile 0.9 fit"
    assert any("folds of whole groups" in text for part in report.sections for text in part.paragraphs)


@pytest.mark.parametrize(
    ("table", "explanation"),
    [
        ({"x": [1.0, 2.0], "y": [2.0, 5.0]}, "5 folds need at least 5 rows"),
        ({"x": X[:30], "y": np.full(30, 3.0)}, "y is 3 in every row"),
        ({"x": [1.7] * 3, "y": [80.0, 79.0, 60.0]}, "No feature varies"),
        ({"kind": KINDS, "y": 5 * (KINDS == "b") + NOISE}, "for b against a"),
        ({f"x{j}": x for j, x in enumerate(X.reshape(50, 6)[:9])} | {"y": Z[:6]}, "as many coefficients as"),
    ],
)
def test_what_cannot_be_worked_out_is_explained(table, explanation, tmp_path):
    sf.report(table, "y", path := tmp_path / "report.html")
    assert explanation in path.read_text(encoding="utf-8")


def test_a_table_at_fault_is_an_error_and_writes_nothing(tmp_path):
    with pytest.raises(sf.DataError, match="NaN"):
        sf.report(np.r_[np.nan, X[1:]], NOISE, tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_streamed_rows_give_the_same_coefficients_and_state_their_sample(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 52_000))
    pl.DataFrame({"x": x, "y": 2 * x + noise}).write_parquet(path := tmp_path / "rows.parquet")
    report = sf.report(path, "y", None, stream=True)
    assert "sample of 50,000 rows" in report.findings[0].paragraphs[0]
    assert numbers(report.findings[1].points[0])[0] == pytest.approx(
        np.polyfit(x, 2 * x + noise, 1)[0], abs=1e-4
    )
    assert (
        report.sections[-1].code == f"import steadfit; steadfit.report({str(path)!r}, 'y', None, stream=True)"
    )


def test_the_call_never_quotes_the_data(demo):
    assert demo.sections[-1].code == "import steadfit; steadfit.report(data, 'weight', None)"


def test_heights_and_weights():
    model, features, cells = found(shared("real/height_weight_genders.csv"), "Weight")
    assert (model.title, features.title) == ("Use least squares", "Height matters most")
    assert cells.title == "No cell looks wrong"


def test_numbers_are_rounded_for_reading():
    cases = {1234.5: "1,230", 0.09996: "0.100", -2.5e13: "−2.50e13", 0.0: "0", np.nan: "undefined"}
    assert {value: wording.significant(value) for value in cases} == cases
    assert wording.interval(1000.123456, 0.002) == "1,000.1215 to 1,000.1255"


@pytest.mark.parametrize("noise", [NOISE, np.round(np.exp(NOISE))], ids=["least squares", "robust"])
def test_no_finding_depends_on_which_level_is_the_baseline(noise):
    kinds = np.where(np.arange(300) < 3, "rare", np.resize(["low", "low", "high"], 300))
    y = X + 0.9 * (kinds == "high") + noise

    def texts(*levels):
        return found(pl.DataFrame({"x": X, "kind": pl.Series(kinds, dtype=pl.Enum(levels)), "y": y}))

    first = texts("rare", "high", "low")
    assert any("for high against low" in point for point in first[1].points)
    assert first == texts("high", "low", "rare")


def test_of_two_levels_the_second_is_set_against_the_baseline_however_rare_that_is():
    treated = np.arange(300) >= 60
    (point,) = found({"arm": np.where(treated, "treated", "control"), "y": NOISE - 4 * treated})[1].points
    assert "for treated against control" in point
    assert numbers(point)[0] == pytest.approx(NOISE[60:].mean() - NOISE[:60].mean() - 4, abs=0.01)


def section(report, title):
    return next(each for each in report.sections if each.title == title)


def test_a_formula_with_blanks_is_told_in_percent_and_every_column_is_accounted_for():
    year = 1990 + np.arange(300) % 20
    table = {"x": np.where(Z > 2, np.nan, X), "year": year, "spare": Z, "w": np.ones(300)}
    table["y"] = np.exp(0.1 * np.nan_to_num(table["x"]) + 0.001 * NOISE)
    report = sf.report(pl.DataFrame(table), "log(y) ~ x + poly(year, 2)", None, weights="w")
    assert "300 rows" in report.subtitle
    assert report.findings[1].points[0].startswith("x: +10.5")
    rows = {
        row[0].text: [cell.text for cell in row[1:]]
        for row in section(report, "What was read").tables[0].rows
    }
    assert list(rows) == list(table)
    assert (rows["spare"][0], rows["w"][0], rows["year"][1::2]) == ("not used", "weights", ["1990", "2009"])


def test_columns_that_determine_each_other_are_judged_together():
    table = {"first": X, "second": 0.5 * Z, "area": X + 0.5 * Z + 0.01 * np.roll(NOISE, 1)}
    features = found(table | {"y": 2 * table["area"] + NOISE})[1]
    assert features.title == "area, first and second matter"
    assert len(features.points) == 1


def test_two_nearly_equal_columns_have_the_effect_that_they_have_together():
    start = 1000 * X
    (point,) = found({"start": start, "end": start + Z, "y": 0.002 * start + Z + 0.1 * NOISE})[1].points
    change, low, high = numbers(point)[:3]
    assert change / (high - low) == pytest.approx(0.002, rel=0.25)


def told(table, formula):
    """The sentences on a linear fit, with no comparison or search for suspects."""
    fit = sf.fit(table, formula)
    scene = Scene.of([fit])
    features = scene.linked_features(links_of(scene.profile))
    return [sentence(scene.profile, feature, level_counts(fit.dataset)).text for feature in features]


def test_the_interval_of_linked_columns_allows_for_how_loosely_they_follow_each_other():
    """The fit is exact, so all the doubt is in the path. Along b the mean of y has the slope 1 / 1.04."""
    covered = []
    for seed in range(30):
        a, gap = np.random.default_rng(seed).normal(size=(2, 200))
        (text,) = told({"a": a, "b": a + 0.2 * gap, "y": 5 * gap + 1e-3 * NOISE[:200]}, "y ~ a + b")
        _, start, end, _, low, high = numbers(text)
        covered.append(low < (end - start) / 1.04 * text.startswith("b") < high)
    assert np.mean(covered) >= 0.8
    assert "how they differ" in text


def test_a_region_follows_its_towns():
    town = np.arange(300) % 6
    table = {"town": np.array(list("abcdef"))[town], "region": np.where(town < 3, "n", "s")}
    y = 4.0 * (town == 5) + (town >= 3) + 0.01 * NOISE
    for formula in "y ~ town + region", "y ~ region + town":
        (text,) = told(table | {"y": y}, formula)
        assert text.startswith("town and region") and "for f against a" in text
        assert numbers(text)[0] == pytest.approx(5, abs=0.01)


def test_an_interaction_is_told_by_its_two_slopes_and_sized_apart_from_its_terms():
    year, is_b = 2000.0 + np.arange(300) % 21, np.arange(300) // 21 % 2
    y = 9 * X + (year - 2010) * np.where(is_b, 0.5, 0.1) + 0.001 * NOISE
    first, *rest = told({"x": X, "year": year, "g": np.where(is_b, "b", "a"), "y": y}, "y ~ x + year * g")
    assert first.startswith("x:")  # though the terms g and year:g are each in the hundreds
    (pair,) = (text for text in rest if "depends on" in text)
    start, end, in_a, *_, in_b, _, _, _ = numbers(pair)
    assert [in_a, in_b] == pytest.approx([0.1 * (end - start), 0.5 * (end - start)], abs=0.01)


def test_a_target_of_0_and_1_is_told_as_a_chance_and_only_by_fits_of_its_mean():
    study = Study.of(read_with_blanks({"x": X, "y": 1.0 * (X + NOISE > 0)}, "y"))
    assert "chance of a 1" in findings(study, Effects(study))[1].paragraphs[0]
    assert coefficients(study).heading == ("Term", "MSE")
    assert study.comparison.text_table().heading[1] == "Held-out RMSE"


def test_an_effect_is_told_where_its_partner_gives_it_about_its_average_size():
    hour, is_open = np.arange(300.0) % 25, np.arange(300) // 25 % 2
    bump = np.cos((hour - 12) * 2 * np.pi / 25)  # 1 at noon, and 0 on average
    table = {"hour": hour, "open": is_open, "y": hour + 4 * is_open * bump + 0.1 * NOISE}
    points = found(table, "y ~ poly(hour, 4) * open")[1].points
    assert [point.split()[0] for point in points] == ["hour:", "The", "open:"]
    assert abs(numbers(points[2])[0]) < 1.5  # at noon it is 4


def test_rare_levels_are_neither_headlines_nor_rows_of_the_table():
    zone = np.where(np.arange(300) < 30, [f"a{k}" for k in range(300)], np.resize(["n", "s", "s"], 300))
    study = Study.of(
        read_with_blanks({"zone": zone, "y": NOISE + 2 * (zone == "n") + 5 * (zone == "a0")}, "y")
    )
    (point,) = findings(study, Effects(study))[1].points
    assert "for n against s" in point and "90 and 180 rows" in point
    table = coefficients(study)
    assert [row[0] for row in table.rows[1:]] == [("zone = n", "90 rows, against s")]
    assert "30 rarer levels of zone" in table.note


def test_a_column_that_gives_the_target_away_is_named_first():
    tip, fare = np.exp(0.5 * X), 10 * np.exp(0.5 * Z)
    model = found({"fare": fare, "total": fare + tip + 0.05 * NOISE, "y": tip})[0]
    assert "give y away" in model.title and "total" in model.points[0]


def test_groups_reach_the_intervals():
    options = {"features": "beertax,unemp,spirits,income", "groups": "state"}
    study = Study.of(read_with_blanks(shared("tables/fatalities.csv.gz"), "rate", **options))
    (spirits,) = (row for row in coefficients(study).rows if row[0].text == "spirits")
    assert numbers(spirits[-1].detail) == pytest.approx([-0.05, 0.38], abs=0.02)  # as sandwich's vcovCL
    assert numbers(spirits[1].detail)[0] < -0.05
