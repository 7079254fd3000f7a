"""The explorer's logic, driven through its widgets with no browser."""

import re
import socket
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadfit as sf
from steadfit import textbook
from steadfit.cli import main
from steadfit.data.dataset import as_dataset
from steadfit.data.simulate import people

Document = pytest.importorskip("bokeh.document").Document

from steadfit.analysis.lab import GRID, LOSSES, METHODS, Sample  # noqa: E402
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


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (1e-3, "Still descending"),
        (1, "Converged"),
        (2, "Oscillating"),
        (2.5, "Diverged"),
        (1e100, "Diverged"),
    ],
)
def test_the_status_tells_runs_apart(step, status):
    page = open_page()
    page.ui.step.value = str(step)
    assert status in page.ui.status.text
    assert all(np.isfinite(shown(page, name)).all() for name in ("path", "losses", "current line"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_method_gets_near_the_minimum_with_the_suggested_step(loss, method):
    page = open_page()
    page.ui.loss.value, page.ui.method.value = loss, method
    least = sf.fit(PEOPLE, "weight", loss=loss.lower()).objective
    assert least * (1 - 1e-9) <= shown(page, "losses")[:, 1].min() < 1.2 * least
    assert len(shown(page, "grid")) == 400 * (method == GRID)


def test_a_moved_point_bends_mse_while_the_others_hold():
    page = open_page(table := people(60, 0))
    before = {name: slope(page, name) for name in LOSSES}
    moved = table["weight"] + 150 * (table["height"] == table["height"].max())
    page.data.points.data = dict(page.data.points.data, y=moved.tolist())
    assert slope(page, "MSE") == pytest.approx(np.polyfit(table["height"], moved, 1)[0])
    assert abs(slope(page, "MSE") - before["MSE"]) > 40
    assert all(abs(slope(page, name) - before[name]) < 10 for name in ("MAE", "Huber"))


def test_mistakes_are_shown_and_can_be_undone():
    page = open_page()
    for step in "0", "-1":
        page.ui.step.value = step
        assert "positive number" in page.ui.status.text
    page.ui.step.value = "0.5"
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
