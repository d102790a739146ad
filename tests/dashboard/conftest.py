import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.browser import PATIENCE_MS, WIDE, Dashboard
from tests.support import require


@pytest.fixture(scope="module")
def context():
    """For one module only: while Playwright runs, no other test in this process can start an event loop."""
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--in-process-gpu"])
        context = browser.new_context(
            viewport=WIDE, timezone_id="UTC", permissions=["clipboard-read", "clipboard-write"]
        )
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def ui(context, service):
    """A new tab on the module's `service`. A console error or an outside request fails the test."""
    dashboard = Dashboard(context, service)
    yield dashboard
    dashboard.page.close()
    assert dashboard.faults == []
