import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from numpy.testing import assert_allclose
from PIL import Image
from scipy import stats

import steadfit as sf
from steadfit import plots, textbook
from steadfit.analysis.plane import Plane
from steadfit.rows.design import Levels
from steadfit.simulate import people
from tests.own_losses import LogCosh

# A missing glyph or a collapsed layout is a warning. Unclosed sockets come from the cluster tests.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

PEOPLE = people()
HEIGHT, WEIGHT = PEOPLE.values()
DESIGN = np.column_stack([np.ones(300), textbook.standardise(HEIGHT)[0]])


def drawn(plot, *arguments, **options):
    ax = plots.new_axes()
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label().startswith(label))
    return found


def words(picture):
    return " ".join(text.get_text().replace("\n", " ") for text in picture.figure.findobj(Text))


def shop(n=400):
    rng = np.random.default_rng(1)
    size, day, kind = rng.normal(5, 1, n), rng.integers(0, 900, n), rng.integers(0, 3, n)
    sales = 3 * size**2 + 0.01 * day + np.array([0, 4, -2])[kind] + rng.normal(0, 0.1, n)
    when = np.datetime64("2020-01-01") + day
    return {"size": size, "when": when, "kind": np.array(["a", "b", "c"])[kind], "sales": sales}


def test_lines_are_the_fits_and_suspects_are_their_rows():
    fits, found = (
        [sf.fit(PEOPLE, "weight", loss=loss) for loss in ("mse", "mae")],
        sf.outliers(PEOPLE, "weight"),
    )
    ax = drawn(plots.lines, fits, suspects=found)
    for fit in fits:
        x, y = line(ax, fit.loss.name).get_data()
        assert_allclose(y, fit.predict(x))
    assert sorted(line(ax, "suspect").get_ydata()) == sorted(WEIGHT)[-6:]
    assert found.suspects[0].place in words(drawn(plots.suspects, found))


def test_effects_follow_powers_categories_and_dates():
    fit = sf.fit(shop(), "sales", powers={"size": 2})
    size, kind, when = plots.effects(fit, ["size", "kind", "when"], figure=plots.new_figure())
    size.figure.draw_without_rendering()
    x, y = line(size, "MSE").get_data()
    assert np.polyfit(x, y, 2)[0] == pytest.approx(3, abs=0.02)
    dots = size.lines[0]
    assert_allclose(dots.get_ydata(), np.interp(dots.get_xdata(), x, y), atol=0.5)
    levels = line(kind, "MSE").get_ydata()[::3]
    assert_allclose(levels - levels[0], [0, 4, -2], atol=0.05)
    assert [text.get_text() for text in kind.get_xticklabels()] == ["a", "b", "c"]
    assert "2021" in [text.get_text() for text in when.get_xticklabels()]


def test_a_suspect_among_several_features_is_joined_to_its_expected_value():
    rng = np.random.default_rng(0)
    a, other = rng.normal(50, 5, (2, 300))
    b = 2 * a + rng.normal(0, 1, 300)
    table = {"other": other, "a": a, "b": b.copy(), "y": a + b + other + rng.normal(0, 1, 300)}
    table["b"][7] *= 10
    ax = drawn(plots.suspects, sf.outliers(table, "y"))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert_allclose(line(ax, "expected").get_xydata(), [[a[7], b[7]]], atol=3)


@pytest.mark.parametrize(
    "loss", ["mse", "mae", sf.Huber(5.0), LogCosh()], ids=lambda loss: getattr(loss, "name", loss)
)
def test_contours_hold_the_cost_and_the_path(loss):
    fit = sf.fit(PEOPLE, "weight", loss=loss, solver=sf.GradientDescent(0.5, 10))
    plane = Plane.of(fit)
    for i, j in (0, 0), (30, 70), (100, 9):
        beta = plane.axes[0][i], plane.axes[1][j]
        assert plane.cost[i, j] == pytest.approx(textbook.compute_cost(WEIGHT, DESIGN, beta, loss))
    path = line(drawn(plots.contours, fit), "gradient descent").get_xydata()
    assert_allclose(path[1], -0.5 * textbook.compute_gradient(WEIGHT, DESIGN, (0, 0), loss), atol=1e-6)
    assert textbook.compute_cost(WEIGHT, DESIGN, plane.minimum, loss) <= plane.cost.min() + 1e-9


def test_contours_of_a_grid_show_its_points():
    fit = sf.fit(DESIGN[:, 1], WEIGHT, solver=sf.GridSearch([(-100, 200), (-150, 150)], 50))
    ax = drawn(plots.contours, fit)
    assert ax.get_title("left") == "Contours of the mean loss (MSE/2)"
    assert len(line(ax, "points tried").get_xydata()) == 49
    assert_allclose(line(ax, "best found").get_xydata(), [[50, 0]])


def test_the_learning_curve_is_the_textbooks():
    fit = sf.fit(PEOPLE, "weight", solver=sf.GradientDescent(0.1, 40))
    ax = drawn(plots.learning_curve, fit, sf.knn(PEOPLE, "weight", k=7))
    curve, level = line(ax, "gradient descent"), line(ax, "k-NN, k = 7")
    assert_allclose(curve.get_ydata(), textbook.gradient_descent(DESIGN, WEIGHT, [0, 0], 0.1 / 300, 40)[0])
    assert_allclose(level.get_ydata(), textbook.knn_loss(HEIGHT[:, None], WEIGHT, 7))
    assert (curve.get_linestyle(), np.argmax(to_rgb(curve.get_color()))) == ("-", 2)
    assert (level.get_linestyle(), np.argmax(to_rgb(level.get_color()))) == ("--", 0)


def test_a_knn_level_of_zero_stays_in_view():
    fit = sf.fit(DESIGN[:, 1] + np.arange(300) * 1e-6, WEIGHT, solver=sf.GradientDescent(0.1, 40))
    low, high = drawn(plots.learning_curve, fit, 0.0).get_ylim()
    assert low < 0 < 300 * fit.history.loss[0] < high


def test_sweeps_and_tuning_name_each_run():
    result = sf.sweep(PEOPLE, "weight", steps=[0.01, 1, 2, 2.5])
    ax = drawn(plots.sweep, result)
    assert_allclose(line(ax, "step 2: oscillating").get_ydata(), result.fits[2].history.loss)
    assert "step 2.5: diverged" in words(ax)
    starts = sf.sweep(DESIGN[:, 1], WEIGHT, starts=[(0, 0), (-1000, 1000)])
    assert_allclose(line(drawn(plots.sweep_paths, starts), "from (-1000").get_xydata()[0], [-1000, 1000])
    assert "step 1: chosen" in words(drawn(plots.step_trials, sf.tune_descent(PEOPLE, "weight")))
    model = sf.knn(PEOPLE, "weight")
    held_out = line(drawn(plots.loss_by_k, model), "held-out")
    assert held_out.get_xdata()[held_out.get_ydata().argmin()] == model.k


def test_diagnostics_match_the_plain_formulas():
    fit = sf.fit(PEOPLE, "weight")
    hat = DESIGN @ np.linalg.pinv(DESIGN)
    residual, leverage = WEIGHT - hat @ WEIGHT, np.diag(hat)
    standardised = residual / np.sqrt(residual @ residual / 298 * (1 - leverage))
    assert_allclose(drawn(plots.residuals, fit).lines[0].get_xydata(), np.c_[hat @ WEIGHT, residual])
    quantiles = stats.norm.ppf((np.arange(300) + 0.5) / 300)
    assert_allclose(drawn(plots.qq, fit).lines[0].get_xydata(), np.c_[quantiles, np.sort(standardised)])
    worst = (standardised**2 * leverage / (1 - leverage)).argmax()
    ax = drawn(plots.influence, fit)
    assert_allclose(line(ax, "largest").get_xydata()[0], [leverage[worst], standardised[worst]])
    assert f"row {worst}" in words(ax)


def test_quantile_bands_are_the_predictions():
    model = sf.quantiles(PEOPLE, "weight", taus=[0.1, 0.5, 0.9])
    ax = drawn(plots.quantile_band, model)
    for label, column in ("0.1 and 0.9", 0), ("0.5", 1):
        x, y = line(ax, label).get_data()
        assert_allclose(y, model.predict(x)[:, column])


@pytest.mark.parametrize("name", ["$a$", "5% $_#", "größe", r"$\input{x}$", "_x", "<b>x</b>"])
def test_names_stay_text(name):
    table = {name: HEIGHT, f"{name} y": WEIGHT, "kind": np.where(HEIGHT > 1.7, name, "other")}
    fits = {name: sf.fit(table, f"{name} y")}
    ax = drawn(plots.lines, fits, "kind")
    texts = [text for text in ax.figure.findobj(Text) if name in text.get_text()]
    assert {name, f"{name} y", f"Effect of kind on {name} y"} == {text.get_text() for text in texts}
    assert len(texts) >= 4 and not any(text.get_parse_math() for text in texts)


def test_a_character_that_the_font_lacks_is_borrowed_or_spelt_out():
    borrowed, unknown = "\N{MATHEMATICAL SCRIPT CAPITAL A}", "\N{TANGUT COMPONENT-001}"
    ax = drawn(plots.lines, sf.fit({borrowed: HEIGHT, unknown: WEIGHT}, unknown))
    assert ax.get_xlabel() == borrowed
    assert ax.get_ylabel() == unknown or (
        ax.get_ylabel() == r"\U00018800" and "no installed font" in words(ax)
    )


def test_a_font_without_bold_is_borrowed_for_the_title_in_silence(caplog):
    name = "\N{APL FUNCTIONAL SYMBOL I-BEAM}\N{TOP CURLY BRACKET}\N{CJK UNIFIED IDEOGRAPH-8EAB}"
    drawn(plots.lines, sf.fit({name: HEIGHT, "y": WEIGHT}, "y"))
    assert not caplog.records


def test_a_wild_cell_does_not_flatten_the_rest():
    ax = drawn(plots.lines, sf.fit(HEIGHT, np.r_[1e30, WEIGHT[1:]], loss="mae"))
    assert ax.get_ylim()[1] < 250 and "off the scale" in words(ax)


def test_a_streamed_file_is_sampled_and_keeps_its_worst_row(tmp_path):
    table = people(30_000, 0)
    table["weight"][12_345] = 150
    pl.DataFrame(table).write_csv(tmp_path / "people.csv")
    fit = sf.fit(tmp_path / "people.csv", "weight", loss="mae", stream=True)
    for plot in plots.lines, plots.residuals, plots.influence, plots.contours:
        ax = drawn(plot, fit)
        assert "sample of 10,000 of the 30,000 rows" in words(ax)
        assert sum(len(each.get_xdata()) for each in ax.lines) < 10_500
    residuals = np.concatenate([each.get_ydata() for each in drawn(plots.residuals, fit).lines])
    assert residuals.max() == pytest.approx(150 - fit.predict(table["height"][12_345])[0])


def test_a_run_that_overflows_is_written_with_its_animation(tmp_path):
    fit = sf.fit(PEOPLE, "weight", solver=sf.GradientDescent(1e40, 50))
    paths = plots.write(fit, tmp_path / "new" / "folder")
    assert {path.name for path in paths} == {"fit.png", "contours.png", "learning_curve.png", "descent.gif"}
    assert sorted(paths) == sorted(paths[0].parent.iterdir())
    with Image.open(paths[-1]) as gif:
        assert gif.n_frames == len(fit.history)


def test_a_perfect_fit_has_no_qq_plot(tmp_path):
    names = {path.name for path in plots.write(sf.fit(HEIGHT, 2 * HEIGHT), tmp_path)}
    assert names == {"fit.png", "residuals.png"}


def test_mistakes_are_named(tmp_path):
    fit = sf.fit(PEOPLE, "weight")
    fit.save(tmp_path / "model.json")
    with pytest.raises(sf.DataError, match="no steps"):
        drawn(plots.learning_curve, fit)
    with pytest.raises(sf.DataError, match="training data"):
        drawn(plots.lines, sf.load(tmp_path / "model.json"))
    with pytest.raises(sf.UsageError, match="no feature 'age'"):
        drawn(plots.lines, fit, "age")
    with pytest.raises(sf.DataError, match="not a folder"):
        plots.write(fit, tmp_path / "model.json" / "plots")
    with pytest.raises(sf.UsageError, match="format"):
        plots.save(plots.new_axes(), tmp_path / "plot.doc")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


def test_an_input_is_never_written_over(tmp_path):
    pl.DataFrame(PEOPLE).write_csv(table := tmp_path / "people.csv")
    (tmp_path / "fit.png").symlink_to(table)
    with pytest.raises(sf.DataError, match="over the input"):
        plots.write(sf.fit(table, "weight"), tmp_path)
    assert table.read_text().startswith("height,weight")


def test_given_axes_pyplot_is_never_loaded():
    code = (
        "import sys, steadfit as sf; ax = sf.plots.new_axes();"
        "sf.plots.lines(sf.fit([1, 2, 3], [1, 3, 4]), ax=ax);"
        "assert sf.plots.render(ax).startswith(b'\\x89PNG') and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "name", sorted({*plots.__all__} - {"check_folder", "new_axes", "new_figure", "render", "save", "write"})
)
def test_each_plot_says_which_result_it_draws(name):
    with pytest.raises(sf.UsageError, match=r"Pass a result of sf\."):
        getattr(plots, name)(HEIGHT)


def test_a_minimum_beyond_the_grid_is_said_to_be_out_of_view():
    x = np.arange(5.0)
    fit = sf.fit(x, 1 + 2 * x, solver=sf.GridSearch([(50, 60), (7, 9)], 1))
    assert (
        drawn(plots.contours, fit).get_legend().get_texts()[0].get_text() == "minimum, out of view at (1, 2)"
    )


def test_powers_far_from_zero_are_drawn_as_they_predict():
    year = np.linspace(2000, 2020, 200)
    y = (year - 2010) ** 3 + np.sin(year * 50)
    fits = {
        "all": sf.fit({"year": year, "y": y}, "y", powers={"year": 4}),
        "early": sf.fit({"year": year[:120], "y": y[:120]}, "y", powers={"year": 4}),
    }
    ax = drawn(plots.lines, fits)
    for label, fit in fits.items():
        x, height = line(ax, label).get_data()
        assert_allclose(height[5:100], fit.predict({"year": x[5:100]}), atol=1e-6)
    assert_allclose(line(ax, "all").get_ydata(), (x - 2010) ** 3, atol=0.5)


def test_thousands_of_levels_are_never_written_out_and_the_commonest_show_all_their_rows(monkeypatch):
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(40_000) % 2_000, np.arange(240) % 12 * 100]  # 20 rows each, but 40 in twelve
    x = rng.normal(size=len(codes))
    y = 2 * x + codes / 100 + rng.normal(0, 0.01, len(codes))
    fit = sf.fit({"x": x, "shop": np.char.add("s", codes.astype(str)), "y": y}, "y")
    monkeypatch.setattr(Levels, "dense", lambda self: pytest.fail("The levels were written out."))
    ax = drawn(plots.lines, fit, "shop")
    shown = [int(text.get_text()[1:]) for text in ax.get_xticklabels()]
    assert sorted(shown) == list(range(0, 1200, 100))
    assert len(ax.lines[0].get_xdata()) == 480
    assert np.ptp(line(ax, "MSE").get_ydata()[::3] - np.divide(shown, 100)) < 0.02
    assert np.polyfit(*line(drawn(plots.lines, fit, "x"), "MSE").get_data(), 1)[0] == pytest.approx(
        2, abs=0.01
    )


@pytest.mark.parametrize("loss", [sf.MSE(), sf.Huber(1.0)], ids=str)
def test_contours_on_coded_levels_hold_the_cost_of_the_columns_that_they_name(loss):
    rng = np.random.default_rng(0)
    codes, (x, z, noise) = np.arange(3_000) % 150, rng.normal(size=(3, 3_000))
    table = {
        "x": x,
        "shop": np.char.add("s", codes.astype(str)),
        "z": z,
        "y": 5 * x - 3 * z + codes / 99 + noise,
    }
    fit = sf.fit(table, "y", loss=loss, solver="gd")
    plane = Plane.of(fit)
    assert plane.labels == ("slope of standardised x", "slope of standardised z")
    assert_allclose(plane.minimum, [5, -3], atol=0.2)
    a, b = plane.axes[0][20] - plane.minimum[0], plane.axes[1][70] - plane.minimum[1]
    moved = fit.predict(table) + a * stats.zscore(x) + b * stats.zscore(z)
    assert plane.cost[20, 70] == pytest.approx(loss.value(table["y"] - moved).mean())


def test_a_suspect_in_a_level_too_rare_for_the_axis_is_still_drawn():
    codes = np.r_[np.arange(600) % 30, np.arange(120) % 12]
    y = codes + np.random.default_rng(0).normal(0, 0.1, 720)
    y[29] = 40
    ax = drawn(plots.suspects, sf.outliers({"shop": np.char.add("s", codes.astype(str)), "y": y}, "y"))
    assert_allclose(line(ax, "suspect value").get_xydata(), [[29, 40]], atol=0.1)
