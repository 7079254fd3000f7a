"""`steadfit explore` as a user meets it: a real server, and a mouse in headless Chromium.

Opening a page is slow, so the tests of each table share one.
"""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from steadfit.simulate import people

pytest.importorskip("bokeh")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

HEIGHT, WEIGHT = people(40, 0).values()
ON_A_LINE = np.append((WEIGHT[:-1] - 1) / 2, 10)  # weight = 2x + 1, but for the last row
FEATURE, TARGET = "$$a$$ größe", "<b>x</b>"
SMALL = {FEATURE: HEIGHT, "rooms": (2000 * HEIGHT - 2500).round(), "line": ON_A_LINE, TARGET: WEIGHT}
CROWD = np.append(np.tile(HEIGHT, 15), 2.1), np.append(np.tile(WEIGHT, 15), 130)
MODEL = "Bokeh.documents[0].get_model_by_name"
TO_PIXELS = f"""([name, x, y]) => {{
    const view = Bokeh.index.find_one({MODEL}(name)), box = view.el.getBoundingClientRect()
    return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)]
}}"""
# Each widget, plot, caption and key, with whatever spills out of it.
BOXES = """() => [...document.querySelectorAll("[data-root-id] > *, figcaption, .key")].map(element => {
    const {x, y, width, height} = element.getBoundingClientRect(), {scrollWidth, scrollHeight} = element
    return [x, y, x + Math.max(width, scrollWidth), y + Math.max(height, scrollHeight)]
})"""


@contextmanager
def explored(browser, folder, table):
    """The page and its server. The page must raise no error, and ask no other server for anything."""
    pl.DataFrame(table).write_csv(file := folder / "<i>people.csv")
    command = [sys.executable, "-m", "steadfit", "explore", file, "--target", TARGET]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--port=0", "--no-browser"], **pipes) as server:
        try:
            page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            own = address, f"blob:{address}", "data:"
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
            page.goto(address)
            page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
            yield page
            assert faults == []
            expect(page.get_by_text("reload the page")).to_be_hidden()
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=60)[1], server.returncode) == ("", 0)
            expect(page.get_by_text("reload the page")).to_be_visible()
            page.close()
        finally:
            server.kill()


@pytest.fixture(scope="module")
def shared_page(browser, tmp_path_factory):
    with explored(browser, tmp_path_factory.mktemp("explorer"), SMALL) as page:
        yield page


@pytest.fixture
def page(shared_page):
    """Descent on MSE from (0, 0), on standardised heights, with a step of 0.25."""
    page = shared_page
    page.evaluate(f"""() => {{
        {MODEL}("standardise").active = [0]
        const values = {{feature: "0", loss: "MSE", method: "Gradient descent", iterations: 200, step: ""}}
        for (const [name, value] of Object.entries(values)) {MODEL}(name).value = value
    }}""")
    press(page, "Reset the points")
    says(page, "Not run.")
    enter(page, "Step", "0.25")
    says(page, "Converged")
    return page


def press(page, label):
    page.get_by_role("button", name=label).click()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def choose(page, label, option):
    page.get_by_label(label, exact=True).select_option(label=option)


def says(page, text):
    expect(page.get_by_text(text)).to_be_visible()


def data(page, name):
    return np.array(page.evaluate(f"[...'xy'].map(key => Array.from({MODEL}('{name}').data[key]))"), float).T


def figures(page):
    """The loss, the intercept and the slope in the status."""
    found = re.search(
        r"is (\S+) at intercept (\S+) and slope ([^ ;]+)", page.get_by_text("Here the").inner_text()
    )
    return [float(number.replace(",", "")) for number in found.groups()]


def pixels(page, plot, x, y):
    return page.evaluate(TO_PIXELS, [plot, x, y])


def drag(page, start, end):
    page.mouse.move(*pixels(page, "data", *start))
    page.mouse.down()
    page.mouse.move(*pixels(page, "data", *end), steps=2)
    page.mouse.up()


def expect_mse_slope(page, x, y, within=1.0):
    """By default, to within what a pixel can say."""
    page.wait_for_function(
        f"""slope => {{
            const {{x, y}} = {MODEL}("MSE line").data
            return Math.abs((y[1] - y[0]) / (x[1] - x[0]) - slope) < {within}
        }}""",
        arg=np.polyfit(x, y, 1)[0],
    )


def test_names_stay_text_and_typed_steps_drive_the_search(page):
    says(page, "<i>people.csv: 40 rows.")
    says(page, "half the MSE")
    labels = page.evaluate(f"{MODEL}('data').left.map(axis => [axis.axis_label.type, axis.axis_label.text])")
    assert labels == [["PlainText", TARGET]]
    expect(page.get_by_label("Feature", exact=True)).to_contain_text(FEATURE)
    for step, status in ("2", "Oscillating"), ("1e100", "Diverged"), ("0,001", "Still descending"):
        enter(page, "Step", step)
        says(page, status)
        assert len(data(page, "line pointer")) == 1
    enter(page, "Step", "")
    says(page, "but it is empty")
    choose(page, "Method", "Grid search")
    says(page, "of 400 points")
    says(page, "A finer grid can be worse")


def test_unstandardised_paths_and_contours_are_true(page):
    choose(page, "Feature", "rooms")
    page.get_by_label("Standardise the feature").click()
    says(page, "Diverged")
    intercepts = data(page, "segments")[:, 0]
    assert np.nanmax(np.abs(intercepts)) < 0.1 * abs(data(page, "minimum")[0, 0])
    enter(page, "Step", re.search(r"step is (\S+)\.$", page.get_by_text("Here the").inner_text())[1])
    says(page, "no step suits both coefficients")


def test_huber_descends_to_a_line_that_holds_most_rows(page):
    choose(page, "Feature", "line")
    choose(page, "Loss", "Huber")
    says(page, "δ vanishes")
    before = page.get_by_text("Here the").text_content()
    press(page, "Suggest")
    expect(page.get_by_text("Here the")).not_to_have_text(before)
    x, y = data(page, "current line").T
    assert y == pytest.approx(2 * x + 1, rel=0.05)
    assert page.evaluate(f"{MODEL}('rings').data.x.length") == 12


def test_the_status_follows_the_step_shown_and_play_skips_none(page):
    choose(page, "Loss", "MAE")
    enter(page, "Step", "50")
    page.evaluate(f"{MODEL}('iterations').value = 30")
    says(page, "after 30 iterations")
    assert figures(page) == pytest.approx([data(page, "now")[0, 1], *data(page, "here")[0]], rel=1e-3)
    page.evaluate(f"""() => {{
        const {{properties: {{value}}}} = {MODEL}("position")
        window.played = []
        value.change.connect(() => played.push(value.get_value()))
    }}""")
    press(page, "Play")
    page.wait_for_function("played.at(-1) == 30")
    assert page.evaluate("played") == list(range(31))
    page.get_by_role("slider").last.press("Home")
    says(page, "Iteration 0 of 30")
    assert figures(page) == pytest.approx([WEIGHT.mean(), 0, 0], rel=1e-4)


def test_the_start_is_clicked_or_typed_and_the_contours_follow_a_zoom(page):
    page.mouse.click(*pixels(page, "contours", 120, -40))
    page.wait_for_function(f"Math.hypot({MODEL}('path').data.x[0] - 120, {MODEL}('path').data.y[0] + 40) < 2")
    enter(page, "Start: intercept", "-1000")
    enter(page, "Start: slope", "1000")
    page.wait_for_function(f"{MODEL}('start').data.x[0] == -1000 && {MODEL}('start').data.y[0] == 1000")
    width = f"(ring => Math.max(...ring) - Math.min(...ring))({MODEL}('rings').data.x[0])"
    before = page.evaluate(width)
    page.mouse.move(*pixels(page, "contours", *data(page, "minimum")[0]))
    page.mouse.wheel(0, -480)
    page.wait_for_function(f"{width} < {before / 2} && {MODEL}('start').data.x.length == 0")


def test_dragging_adding_and_removing_points_refits(page):
    tallest, weight = HEIGHT.argmax(), WEIGHT.copy()
    drag(page, (HEIGHT[tallest], WEIGHT[tallest]), (HEIGHT[tallest], 50))
    weight[tallest] = 50
    expect_mse_slope(page, HEIGHT, weight)
    page.mouse.click(*pixels(page, "data", HEIGHT.min(), 90))
    expect_mse_slope(page, [*HEIGHT, HEIGHT.min()], [*weight, 90])
    page.get_by_label("Step").press("Delete")  # which is not meant for the point
    says(page, "41 rows, edited from 40")
    press(page, "Remove the red point")
    expect_mse_slope(page, HEIGHT, weight)
    press(page, "Reset the points")
    expect_mse_slope(page, HEIGHT, WEIGHT)


def test_the_page_fits_the_window(page):
    choose(page, "Loss", "Huber")
    choose(page, "Method", "Grid search")  # the longest status
    says(page, "A finer grid")
    for width, height in (1024, 700), (360, 640), (880, 700), (1280, 720):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_function(f"""["data", "contours", "curve"].every(name => {{
            const view = Bokeh.index.find_one({MODEL}(name))
            return Math.abs(view.canvas_view.bbox.width - view.el.getBoundingClientRect().width) < 2
        }})""")
        boxes = np.array(page.evaluate(BOXES))
        assert len(boxes) > 20
        for one, other in combinations(boxes, 2):
            assert (np.minimum(one, other)[2:] - np.maximum(one, other)[:2]).min() <= 1, (width, one, other)
        across, down = page.evaluate(
            "(page => [page.scrollWidth, page.scrollHeight])(document.documentElement)"
        )
        assert across <= width and (down <= height) == (width >= 1024)
        if width == 880:  # the wheel scrolls the page, even over a view
            page.mouse.move(*pixels(page, "data", 1.7, 80))
            page.mouse.wheel(0, 100)
            page.wait_for_function("scrollY > 0")


def test_a_point_is_picked_out_of_a_crowd_and_removed(browser, tmp_path):
    height, weight = CROWD
    with explored(browser, tmp_path, {FEATURE: height, TARGET: weight}) as page:
        drag(page, (2.1, 130), (2.1, 50))
        expect_mse_slope(page, height, [*weight[:-1], 50], 0.2)
        page.keyboard.press("Backspace")
        expect_mse_slope(page, height[:-1], weight[:-1], 1e-6)
        press(page, "Reset the points")
        says(page, ": 601 rows.")
        page.mouse.click(*pixels(page, "data", 2.1, 130))
        page.keyboard.press("Delete")
        says(page, "600 rows, edited from 601")
        expect_mse_slope(page, height[:-1], weight[:-1], 1e-6)
