import os
import shutil
from pathlib import Path

import pytest
from browsers import CHROMIUM_FLAGS, Chromium, Firefox
from playwright.sync_api import sync_playwright


def executable(variable, *names):
    """Without the browser a test skips, except in CI."""
    if path := os.environ.get(variable) or next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"install {names[0]}, or set {variable}")


@pytest.fixture(scope="module")
def chromium():
    path = executable("CHROMIUM", "chromium", "chromium-browser")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def running_browser(request, tmp_path_factory):
    if request.param == "chromium":
        opened = Chromium(request.getfixturevalue("chromium"))
    else:
        opened = Firefox(executable("FIREFOX", "firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox"))
    yield opened
    opened.close()


@pytest.fixture
def browser(running_browser):
    """Each of the two in turn. The test fails if a page throws."""
    running_browser.errors.clear()
    yield running_browser
    running_browser.evaluate("localStorage.clear()")
    assert not running_browser.errors


@pytest.fixture
def open_page(chromium):
    """Opens a file offline, in Chromium. The test fails if the page throws, or asks for anything."""
    faults, contexts = [], []

    def opened(path, **options):
        contexts.append(chromium.new_context(offline=True, **options))
        page, address = contexts[-1].new_page(), Path(path).resolve().as_uri()
        page.set_default_timeout(10_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("#charts[aria-busy=false]")
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults
