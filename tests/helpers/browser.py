"""A pytest plugin: a page in headless Chromium."""

import shutil

import pytest

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def chromium():
    """It can reach nothing but loopback."""
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    api.expect.set_options(timeout=120_000)
    with (
        api.sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(chromium):
    """In a new profile."""
    with chromium.new_context(viewport=LAPTOP, reduced_motion="reduce") as context:
        context.set_default_timeout(120_000)
        yield context.new_page()
