"""`steadfit explore` as a user meets it: a real server, and a mouse in headless Chromium."""

import re
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from steadfit.data.simulate import people

pytest.importorskip("bokeh")
expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

HEIGHT, WEIGHT = people(40, 0).values()
CROWD = np.append(np.tile(HEIGHT, 15), 2.1), np.append(np.tile(WEIGHT, 15), 130)
FEATURE, TARGET = "$$a$$ größe", "<b>x</b>"
MODEL = "Bokeh.documents[0].get_model_by_name"
TO_PIXELS = f"""([name, x, y]) => {{
    const view = Bokeh.index.find_one({MODEL}(name)), box = view.el.getBoundingClientRect()
    return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)]
}}"""


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory, request):
    height, weight = getattr(request, "param", (HEIGHT, WEIGHT))
    file = tmp_path_factory.mktemp("explorer") / "<i>people.csv"
    pl.DataFrame({FEATURE: height, TARGET: weight}).write_csv(file)
    command = [
        sys.executable,
        "-m",
        "steadfit",
        "explore",
        file,
        "--target",
        TARGET,
        "--port=0",
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            assert (server.communicate(timeout=60)[1], server.returncode) == ("", 0)
        finally:
            server.kill()


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(viewport={"width": 1366, "height": 900}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on(
        "request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url)
    )
    page.goto(address)
    page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    yield page
    page.close()
    assert faults == []


def pixels(page, plot, x, y):
    return page.evaluate(TO_PIXELS, [plot, x, y])


def expect_mse_slope(page, x, y, within=0.5):
    """By default, to within what a pixel can say."""
    page.wait_for_function(
        f"""slope => {{
            const {{x, y}} = {MODEL}("MSE line").data
            return Math.abs((y[1] - y[0]) / (x[1] - x[0]) - slope) < {within}
        }}""",
        arg=np.polyfit(x, y, 1)[0],
    )


def test_names_stay_text_and_the_controls_drive_the_search(page):
    expect(page.get_by_text("<i>people.csv: 40 rows.")).to_be_visible()
    labels = page.evaluate(f"{MODEL}('data').left.map(axis => [axis.axis_label.type, axis.axis_label.text])")
    assert labels == [["PlainText", TARGET]]
    expect(page.get_by_label("Feature", exact=True)).to_have_text(FEATURE)
    expect(page.get_by_text("Converged")).to_be_visible()
    for step, status in ("2", "Oscillating"), ("1e100", "Diverged"), ("0.001", "Still descending"):
        page.get_by_label("Step").fill(step)
        page.keyboard.press("Enter")
        expect(page.get_by_text(status)).to_be_visible()
    page.get_by_text("Standardise the feature").click()
    expect(page.get_by_text("The largest stable step is 0.5")).to_be_visible()
    page.get_by_label("Loss").select_option("MAE")
    expect(page.get_by_text("no largest stable step")).to_be_visible()
    page.get_by_label("Method").select_option("Grid search")
    expect(page.get_by_text("of 400 points")).to_be_visible()


def test_a_click_sets_the_start_and_the_descent_plays(page):
    page.mouse.click(*pixels(page, "contours", 120, -40))
    page.wait_for_function(f"Math.hypot({MODEL}('path').data.x[0] - 120, {MODEL}('path').data.y[0] + 40) < 2")
    page.get_by_role("button", name="Play").click()
    page.wait_for_function(f"{MODEL}('path').data.x.length < 200")
    page.wait_for_function(f"{MODEL}('path').data.x.length == 201")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    page.get_by_role("slider").last.press("Home")
    page.wait_for_function(f"{MODEL}('path').data.x.length == 1")


def drag(page, start, end):
    page.mouse.move(*pixels(page, "data", *start))
    page.mouse.down()
    page.mouse.move(*pixels(page, "data", *end), steps=2)
    page.mouse.up()


def test_dragging_and_adding_points_refits(page):
    tallest, weight = HEIGHT.argmax(), WEIGHT.copy()
    drag(page, (HEIGHT[tallest], WEIGHT[tallest]), (HEIGHT[tallest], 50))
    weight[tallest] = 50
    expect_mse_slope(page, HEIGHT, weight)
    page.mouse.click(*pixels(page, "data", HEIGHT.min(), 90))
    expect_mse_slope(page, [*HEIGHT, HEIGHT.min()], [*weight, 90])
    page.get_by_role("button", name="Reset the points").click()
    expect_mse_slope(page, HEIGHT, WEIGHT)


@pytest.mark.parametrize("address", [CROWD], indirect=True)
def test_a_point_is_picked_out_of_a_crowd_and_removed(page):
    height, weight = CROWD
    drag(page, (2.1, 130), (2.1, 50))
    expect_mse_slope(page, height, [*weight[:-1], 50], 0.1)
    page.keyboard.press("Backspace")
    expect_mse_slope(page, height[:-1], weight[:-1], 1e-6)
    page.get_by_role("button", name="Reset the points").click()
    expect_mse_slope(page, height, weight, 1e-6)
