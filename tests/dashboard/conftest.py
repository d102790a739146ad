import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.browser import Dashboard
from tests.support import require


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no other test in this process can start an event loop."""
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def ui(browser, service):
    """A new tab on the module's `service`. A console error or an outside request fails the test."""
    dashboard = Dashboard(browser, service)
    yield dashboard
    dashboard.context.close()
    assert dashboard.faults == []
