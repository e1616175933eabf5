import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rejoinder.console.server import NO_PAGE, PAGE
from tests.console.running import Console
from tests.kafka.conftest import brokers, deploy  # noqa: F401

PATIENCE = 90_000  # milliseconds; it only keeps a failure from hanging
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")  # while Playwright runs, its event loop is in the way of other tests' own
def browser():
    program = os.environ.get("REJOINDER_TEST_BROWSER") or next(filter(None, map(shutil.which, _BROWSERS)), None)
    if not program:
        pytest.fail("install Chromium, or name a browser in REJOINDER_TEST_BROWSER", pytrace=False)
    if not (PAGE / "index.html").exists():
        pytest.fail(NO_PAGE, pytrace=False)
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def console():
    """Starts `rejoinder console`, and gives its URL."""
    started = []

    def start(app, *arguments, **env):
        started.append(Console(app, arguments, env))
        return started[-1].url

    yield start
    for each in started:
        assert "Traceback" not in (log := each.stop()), log


@pytest.fixture
def locale():
    """The browser's language. A test that needs another one has a parameter of this name."""
    return "en-US"


@pytest.fixture
def page(browser, console, locale, tmp_path):
    """The test fails if the page throws, breaks its security policy, or asks any other host for anything."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, locale=locale)
    context.set_default_timeout(PATIENCE)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.screenshot(path=tmp_path / "last.png")
    print(f"the page ended as in {tmp_path / 'last.png'}")
    context.close()
    assert not faults
