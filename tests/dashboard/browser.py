"""The dashboard in Chromium, as a user meets it."""

import csv
import io
import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.live import until

PATIENCE_MS = 60_000
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1, "%": 0.01, "GB/s": 1e9}
UNITS |= {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}

CUT_LABELS = """() => [...document.querySelectorAll("plotly-chart text")].filter(label => {
    const [own, chart] = [label, label.closest("plotly-chart")].map(each => each.getBoundingClientRect());
    return own.width && (own.left < chart.left - 1 || own.right > chart.right + 1 || own.top < chart.top - 4);
}).map(label => label.textContent)"""

expect.set_options(timeout=PATIENCE_MS)


def figure(text):
    """The first number in `text`, in seconds, bytes or a share if it has such a unit."""
    digits, unit = re.search(r"(\d[\d,]*(?:\.\d+)?) ?([^\s,]*)", text).groups()
    return float(digits.replace(",", "")) * UNITS.get(unit, 1)


def shows(text, value):
    """Whether `text` is `value` to three digits."""
    return abs(figure(text) - value) <= 0.00501 * value


class Dashboard:
    """One tab. `faults` collects console errors, dialogs, and requests that leave the service."""

    def __init__(self, context, service):
        self.service, self.faults, self.expected_statuses = service, [], set()
        self.page = page = context.new_page()
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", self._on_request)

    def _on_console(self, message):
        # Chromium itself logs each refused request.
        refusal = re.match(r"Failed to load resource: (?:.* status of (\d+)|net::)", message.text)
        if message.type == "error" and not (refusal and int(refusal[1] or 0) in self.expected_statuses):
            self.faults.append(f"{message.text} at {message.location['url']}")

    def _on_request(self, request):
        if not request.url.startswith((f"{self.service.url}/", "data:", "blob:")):
            self.faults.append(f"outside request: {request.url}")

    def open(self, view=""):
        self.page.goto(f"{self.service.url}/{view and '#/'}{view}")
        return self.page

    def reload(self):
        self.page.reload()
        self.settle()

    def settle(self):
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator("[aria-busy], .loading")).to_have_count(0)

    def card(self, title):
        return self.page.get_by_role("region", name=title)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def error_at(self, label):
        return self.page.locator(f"#{self.field(label).get_attribute('aria-describedby')}")

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def values(self, card):
        """A card's names and values."""
        card.locator("dt").first.wait_for()
        script = "names => names.map(name => [name.textContent, name.nextElementSibling.textContent])"
        return dict(card.locator("dt").evaluate_all(script))

    def rows(self, label):
        table = self.page.get_by_role("table", name=label)
        table.locator("td").first.wait_for()
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
        header, *rows = table.locator("tr").evaluate_all(script)
        return [dict(zip(header, row, strict=True)) for row in rows]

    def traces(self, card):
        """What Plotly has drawn in a card."""
        chart = card.locator("plotly-chart:not([aria-busy]):has(svg)")
        return chart.evaluate("chart => chart.data")

    def download(self, name, within=None):
        with self.page.expect_download() as started:
            self.button(name, within).click()
        return started.value.path().read_bytes()

    def csv(self, within=None):
        return list(csv.DictReader(io.StringIO(self.download("Download CSV", within).decode(), newline="")))

    def copied(self):
        self.button("Copy").click()
        expect(self.page.get_by_text("Copied.")).to_be_visible()
        return self.page.evaluate("navigator.clipboard.readText()")

    def serious_faults(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        found = self.page.evaluate("async () => (await axe.run({resultTypes: ['violations']})).violations")
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        return [(fault["id"], node["html"], node["failureSummary"]) for fault in serious for node in fault["nodes"]]

    def audit(self, dark_too=False):
        """No sideways scrolling, cut label or serious fault. axe is slow, so it sees the dark phone on request."""
        for size, scheme in ((PHONE, "dark"), (WIDE, "light")):
            self.page.set_viewport_size(size)
            self.page.emulate_media(color_scheme=scheme)
            self.settle()
            expect(self.page.locator("html")).to_have_css("color-scheme", scheme)
            if dark_too or scheme == "light":
                assert self.serious_faults() == []
            until(
                lambda: self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page to fit", 10
            )
            until(lambda: not self.page.evaluate(CUT_LABELS), "the charts' labels to fit", 20)
