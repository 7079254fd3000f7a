import shutil

import pytest

# Without these, Chromium tries to reach its makers.
QUIET = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if (program := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET.split())]
        yield playwright.chromium.launch(executable_path=program, args=flags)
