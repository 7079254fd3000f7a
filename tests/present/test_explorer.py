"""The explorer's logic, driven through its widgets with no browser."""

import re
import socket
import sys

import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit import textbook
from steadfit.analysis.lab import GRID, LOSSES, METHODS, Lab, Sample, Settings
from steadfit.cli import main
from steadfit.data.dataset import as_dataset
from steadfit.simulate import people

Document = pytest.importorskip("bokeh.document").Document

from steadfit.present.explorer import words  # noqa: E402
from steadfit.present.explorer.clipping import clip, within  # noqa: E402
from steadfit.present.explorer.page import Page  # noqa: E402

PEOPLE = people(60, 2)
HEIGHT, WEIGHT = PEOPLE.values()


def open_page(table=PEOPLE, target="weight", **options):
    return Page(Sample.of(as_dataset(table, target, **options)), "test", Document())


def shown(page, name):
    data = page.document.get_model_by_name(name).data
    return np.column_stack([data["x"], data["y"]])


def stable_step(page):
    return float(re.search("stable step is <b>(.*?)</b>", page.ui.status.text)[1])


def slope(page, name):
    return np.polyfit(*shown(page, f"{name} line").T, 1)[0]


@pytest.mark.parametrize("standardise", [True, False])
def test_the_path_is_the_plain_loop(standardise):
    page = open_page()
    page.ui.standardise.active = [0] * standardise
    page.ui.step.value, page.ui.iterations.value = "0.3", 7
    X = np.column_stack([np.ones(60), textbook.standardise(HEIGHT)[0] if standardise else HEIGHT])
    losses, last = textbook.gradient_descent(X, WEIGHT, [0, 0], 0.3 / 60, 7)
    assert_allclose(shown(page, "path")[-1], last)
    assert_allclose(shown(page, "losses")[:, 1], np.divide(losses, 60))
    assert stable_step(page) == pytest.approx(2 / np.linalg.eigvalsh(X.T @ X / 60).max(), rel=0.01)
    page.ui.position.value = 0
    assert_allclose(shown(page, "path"), [[0, 0]], atol=1e-12)


def test_the_status_tells_runs_apart():
    page = open_page()
    verdicts = {
        "1e-3": "Still descending",
        "1": "Converged",
        "2": "Oscillating",
        "2.5": "Diverged",
        "1e100": "Diverged",
    }
    for step, verdict in verdicts.items():
        page.ui.step.value = step
        assert verdict in page.ui.status.text
        assert all(np.isfinite(shown(page, name)).all() for name in ("path", "losses", "current line"))
        assert len(shown(page, "line pointer")) == (verdict != "Converged")


@pytest.mark.parametrize("loss", LOSSES)
def test_each_method_gets_near_the_minimum_with_the_suggested_step(loss):
    page = open_page()
    least = sf.fit(PEOPLE, "weight", loss=loss.lower()).objective
    for method in METHODS:
        page.ui.loss.value, page.ui.method.value = loss, method
        assert least * (1 - 1e-9) <= shown(page, "losses")[:, 1].min() < 1.2 * least, method
        assert len(shown(page, "grid")) == 400 * (method == GRID)


def test_the_suggested_step_reaches_the_floor_of_a_narrow_valley_under_mae():
    page = open_page({"year": 1970 + 10 * HEIGHT, "weight": WEIGHT})
    page.ui.standardise.active, page.ui.loss.value = [], "MAE"
    flat = np.abs(WEIGHT - np.median(WEIGHT)).mean()
    assert shown(page, "losses")[-2:, 1].max() < 1.1 * flat


def test_the_pointer_is_where_the_path_left_the_view():
    page = open_page({"rooms": 1e4 * HEIGHT, "weight": WEIGHT})
    page.ui.standardise.active = []
    (across, up), bounds = shown(page, "pointer")[0], page.contours.bounds
    assert abs(across) < 1e-3 * np.ptp(bounds[0])  # the start's intercept is 0
    assert np.abs(up - bounds[1]).min() < 0.05 * np.ptp(bounds[1])


def test_the_heading_owns_up_to_an_edit_that_keeps_the_count():
    page = open_page()
    assert "edited" not in page.ui.heading.text
    page.data.points.data = dict(page.data.points.data, y=WEIGHT + np.eye(60)[0])
    assert "60 rows, edited from 60 rows" in page.ui.heading.text


def test_a_moved_point_bends_mse_while_the_others_hold():
    page = open_page(table := people(60, 0))
    before = {name: slope(page, name) for name in LOSSES}
    moved = table["weight"] + 150 * (table["height"] == table["height"].max())
    page.data.points.data = dict(page.data.points.data, y=moved.tolist())
    assert slope(page, "MSE") == pytest.approx(np.polyfit(table["height"], moved, 1)[0])
    assert abs(slope(page, "MSE") - before["MSE"]) > 40
    assert all(abs(slope(page, name) - before[name]) < 10 for name in ("MAE", "Huber"))


def test_mistakes_are_shown_in_place_of_results_and_can_be_undone():
    page = open_page()
    for step, cause in ("0", "positive"), ("", "empty"), ("nan", "not &#x27;nan"), ("1,000", "1000 or 1.000"):
        page.ui.step.value = step
        page.ui.position.value = 3
        assert cause in page.ui.status.text
        assert not any(len(shown(page, name)) for name in ("path", "losses", "current line"))
    page.ui.step.value = "0,5"
    assert shown(page, "path")[1, 0] == pytest.approx(WEIGHT.mean() / 2)
    page.data.points.data = {"x": [1.7], "y": [70], "w": [1]}
    page.ui.loss.value = "Huber"
    assert "two different places" in page.ui.status.text
    page.data.points.data = {"x": [1.7, 1.8], "y": [70, 80], "w": [1, 1]}
    assert slope(page, "MAE") == pytest.approx(100)


def test_features_weights_and_samples():
    rng = np.random.default_rng(0)
    table = {"flat": np.ones(60), "noise": rng.normal(size=60), **PEOPLE, "w": rng.integers(1, 9, 60)}
    page = open_page(table, weights="w")
    assert [name for _, name in page.ui.feature.options] == ["noise", "height"]
    page.ui.feature.value = page.ui.feature.options[0][0]
    assert slope(page, "MSE") == pytest.approx(np.polyfit(table["noise"], WEIGHT, 1, w=table["w"] ** 0.5)[0])
    assert "a sample of 10,000 of 12,000 rows" in open_page(people(12_000)).ui.heading.text


def test_powers_are_shown_raw_and_many_levels_stay_coded():
    sample = Sample.of(as_dataset(PEOPLE, "weight", powers={"height": 3}))
    assert_allclose(sample.points(2)[0], HEIGHT**3)
    shop = np.arange(9000) % 3000
    table = {
        "shop": [f"s{k:04}" for k in shop],
        "time": 1e9 + shop % 2,
        "y": 9.0 * (shop == 7) + shop % 5 / 100,
    }
    sample = Sample.of(as_dataset(table, "y"))
    assert len(sample.features) == 3000 and "s0007" in sample.features[sample.strongest]
    assert_allclose(sample.points(sample.strongest)[0], shop == 7)


@pytest.mark.parametrize(
    ("first", "second", "seen"),
    [
        ((0.5, 0.5), (0.5, 1e140), [(0.5, 0.5), (0.5, 1)]),
        ((1e140, 1e140), (0.25, 0.5), [(0.25, 0.5), (0.75, 1)]),
        ((0.1, -1e6), (0.4, 2e6), [(0.2, 0), (0.2, 1)]),
        ((-1, 0), (2, 0), [(0, 0), (1, 0)]),
        ((-1, 0.5), (0.5, 3), []),
        ((2, -5), (2, 5), []),
        ((-1e100, -1e100), (1e100, 1e100), []),  # rounding hides where it passes
    ],
)
def test_segments_are_clipped_where_they_cross(first, second, seen):
    ends = clip(np.array([first], float), np.array([second], float), np.array([[0.0, 1], [0, 1]]))
    assert_allclose(ends.reshape(-1, 2), np.reshape(seen, (-1, 2)), atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("x", [HEIGHT, 2000 + HEIGHT, np.append(HEIGHT[1:], 40)])
def test_unstandardised_contours_are_level_rings_round_one_minimum(x, loss):
    lab = Lab(x, WEIGHT, np.ones(60), standardise=False)
    best, bounds = lab.goal(loss), lab.bounds(Settings(loss))
    rings, levels, pixel = lab.rings(loss, bounds), [], np.ptp(bounds, axis=1) / 300

    def cost(points):
        return best.loss.value(WEIGHT - points[:, :1] - points[:, 1:] * x).mean(axis=1)

    for ring in rings:
        assert Path(ring).contains_point(best.beta)
        corners = ring[within(ring, bounds)]
        levels.append(cost(corners).max())
        # The level is reached within about a pixel of every corner.
        nearby = [cost(corners + pixel * move) for move in ((1, 0), (-1, 0), (0, 1), (0, -1))]
        assert (np.max(nearby, axis=0) >= levels[-1]).all()
    assert len(rings) == 12 and levels == sorted(levels)


@pytest.mark.parametrize("slope", [2, 1 / 3, 0])
def test_huber_descends_when_most_rows_lie_on_a_line(slope):
    x = np.arange(1.0, 11)
    y = np.append(slope * x[:-1] + 1, 60).round(6)
    lab = Lab(x, y, np.ones(10), standardise=True)
    run = lab.search(Settings("Huber", step=lab.suggested_step("Huber", (0, 0))), None)
    assert_allclose(
        np.polyval(lab.line(run.history.parameters[-1])[::-1], x), slope * x + 1, atol=0.03 * y[8]
    )


def status(x=HEIGHT, standardise=True, **options):
    lab, settings = Lab(x, WEIGHT, np.ones(60), standardise), Settings(**options)
    run = lab.search(settings, lab.bounds(settings))
    return words.status(lab, settings, run, len(run.history) - 1)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"step": 0.001}, "Take larger steps, or more of them."),
        ({"step": 0.9, "iterations": 2}, "Take more steps."),
        ({"step": 1.99}, "Each step overshoots. Take a smaller one."),
        (
            {"step": 3, "loss": "Huber", "start": (-1e4, 0)},
            "at or above the largest stable step. Take a smaller",
        ),
        ({"step": 1, "loss": "Huber", "start": (-1e5, 0)}, "Start nearer"),
        ({"step": 50, "loss": "MAE"}, "A smaller step gets closer"),
        ({"step": 0.5, "method": METHODS[3]}, "Each batch pulls its own way"),
        ({"step": 0.4, "standardise": False}, "Standardise the feature."),
    ],
)
def test_the_advice_names_what_helps(options, advice):
    text = status(**options)
    assert advice in text and ("larger" in text) == ("larger" in advice)


def test_the_stable_step_can_be_typed_in():
    for scale in np.geomspace(1e-3, 1e5, 12):
        options = {"x": scale * HEIGHT, "standardise": False}
        limit = float(re.search("stable step is <b>(.*?)</b>", status(**options))[1])
        assert "Diverged" not in status(step=limit, **options)
        assert "Diverged" in status(step=1.011 * limit, **options)
    assert "stable step is <b>2</b>" in status()


@pytest.mark.parametrize("loss", LOSSES)
def test_coarse_grids_on_the_demo_find_a_slope(loss):
    lab = Lab(HEIGHT, WEIGHT, np.ones(60), standardise=True)
    for spacing in 0.1, 0.16, 0.2, 0.25:
        settings = Settings(loss, GRID, spacing=spacing)
        assert lab.search(settings, lab.bounds(settings)).beta[1] > 3
    assert "The line is flat" in status(x=np.abs(HEIGHT - 1.7), method=GRID, spacing=0.25)


def run(monkeypatch, capsys, *options):
    monkeypatch.setattr(sys, "argv", ["steadfit", "explore", "--no-browser", *options])
    with pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code, capsys.readouterr().err


def test_a_busy_port_is_named(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        code, message = run(monkeypatch, capsys, "--port", str(port))
    assert code == 1 and f"port {port}: it is already in use" in message


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    code, message = run(monkeypatch, capsys)
    assert code == 2 and "steadfit[explore]" in message
