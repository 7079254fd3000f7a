"""The explorer in headless Chromium, from the user's action to the painted frame."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from steadfit.simulate import people

ROWS = 10_000
# The clock starts at the action, and stops after the frame in which a plot was last painted.
WATCH = """() => {
    window.clock = {}
    window.plot = name => Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name(name))
    const stop = () => requestAnimationFrame(() => setTimeout(() => clock.stop = performance.now()))
    for (const name of ["pointerup", "input", "wheel"])
        addEventListener(name, () => clock.start = performance.now(), true)
    for (const name of ["data", "contours", "curve"]) plot(name).repainted.connect(stop)
}"""
TO_PIXELS = """([name, across, up]) => {
    const box = plot(name).el.getBoundingClientRect(), {left, bottom, width, height} = plot(name).frame.bbox
    return [box.x + left + across * width, box.y + bottom - up * height]
}"""


def jobs():
    return []


@contextmanager
def opened(chromium):
    from playwright.sync_api import sync_playwright

    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        pl.DataFrame(people(ROWS, 0)).write_csv(file := Path(folder, "people.csv"))
        options = ["explore", file, "--target=weight", "--port=0", "--no-browser"]
        with subprocess.Popen([sys.executable, "-m", "steadfit", *options], stdout=subprocess.PIPE) as server:
            try:
                flags = [f"--disable-{name}" for name in ("gpu", "background-networking", "component-update")]
                browser = playwright.chromium.launch(executable_path=chromium, args=flags)
                page = browser.new_page(viewport={"width": 1366, "height": 900})
                page.goto(re.search(r"http://\S+", server.stdout.readline().decode())[0])
                page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
                page.evaluate(WATCH)
                yield page
            finally:
                server.terminate()


def report():
    if (chromium := shutil.which("chromium")) is None:
        print("\nNot timed: chromium is not on PATH.")
        return
    print(f"\n| Action at {ROWS:,} rows (target: 100 ms) | Median ms | Worst ms |\n|---|--:|--:|")
    with opened(chromium) as page:

        def click(plot, i):
            page.mouse.click(*page.evaluate(TO_PIXELS, [plot, 0.1 + 0.03 * i, 0.9]))

        def drag(i):
            page.mouse.move(*page.evaluate(TO_PIXELS, ["data", 0.45 + 0.01 * i, 0.5]))
            page.mouse.down()
            page.mouse.move(*page.evaluate(TO_PIXELS, ["data", 0.6 + 0.03 * i, 0.1]), steps=3)
            page.wait_for_timeout(200)
            page.mouse.up()

        def zoom(i):
            page.mouse.move(*page.evaluate(TO_PIXELS, ["contours", 0.5, 0.5]))
            page.mouse.wheel(0, -120)

        actions = {
            "Set the start": lambda i: click("contours", i),
            "Drop a dragged point": drag,
            "Add a point": lambda i: click("data", i),
            "Change the loss": lambda i: page.get_by_label("Loss").select_option(index=(i + 1) % 3),
            "Zoom the contours": zoom,
        }
        for name, action in actions.items():
            times = []
            for i in range(9):
                action(i)
                page.wait_for_timeout(400)
                times.append(page.evaluate("clock.stop - clock.start"))
            print(f"| {name} | {median(times):.0f} | {max(times):.0f} |")
