"""What all views share, on a new service that has a token."""

import pytest
from playwright.sync_api import expect

from tests.live import serve

TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def service():
    with serve(token=TOKEN) as live:
        yield live


def sign_in(ui, view):
    ui.expected_statuses = {401}
    page = ui.open(view)
    page.get_by_role("dialog").get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    ui.settle()
    return page


def test_the_token_is_asked_for_and_never_shown(ui):
    ui.expected_statuses = {401}
    page = ui.open()
    token = page.get_by_role("dialog").get_by_label("Token")
    expect(token).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("The service refused this token.")).to_be_visible()
    assert ui.serious_faults() == []
    page.keyboard.press("Escape")
    ui.button("Try again").click()
    token.fill(TOKEN)
    ui.button("Continue").click()
    expect(ui.card("Request")).to_contain_text("Bearer $GEMMTUNE_TOKEN")
    ui.reload()
    expect(ui.card("Plans")).to_be_visible()
    assert TOKEN not in page.content() + page.url
    ui.button("Forget token").click()
    expect(token).to_be_visible()


def test_empty_and_failed_views_say_what_to_do(ui):
    page = sign_in(ui, "machines")
    expect(ui.card("Fleet")).to_contain_text("gemmtune serve --broker URL")
    ui.expected_statuses = {404, 0}
    for view, advice in {
        "tune": "Enter one in Try, and press Tune.",
        "history": "Run or tune a shape",
        "history/machines": "Add a worker to the fleet",
        "history/compare": "Tick two runs in the history",
        "history/shape?m=1&n=2&k=3": "Enter it in Try, and press Run.",
        "tune/0123": "It may have been deleted.",
        "tune/..%2Fhost": "No view has this address.",
    }.items():
        ui.open(view)
        expect(page.locator("main")).to_contain_text(advice)
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that gemmtune serve is running")
    ui.audit()
    page.unroute("**/v1/**")
    ui.button("Try again").click()
    expect(page.locator("main")).to_contain_text("Nothing has been timed yet")


def test_the_keyboard_reaches_the_views_and_the_theme(ui):
    page = sign_in(ui, "try")
    ui.reload()
    for _ in ("skip", "brand", "Try", "Tune", "Model"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Model", exact=True)).to_be_focused()
    expect(page).to_have_title("Model · gemmtune")
    page.keyboard.press("Tab")
    expect(ui.button("Choose a file")).to_be_focused()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 247)")
    ui.button("Dark theme").press("Space")
    ui.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 23)")
    ui.button("Light theme").click()
    assert page.evaluate("localStorage.length") == 0  # it follows the system again


def test_the_api_reference_works_offline(ui):
    page = ui.page
    page.goto(f"{ui.service.url}/docs")
    page.get_by_text("/healthz").click()
    ui.button("Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
    assert ui.serious_faults() == []


def test_only_the_pages_files_are_served_and_under_a_policy(service):
    for path in ("/", "/docs", "/assets/icon.svg", "/assets/js/main.js", "/vendor/plotly.js"):
        reply = service.get(path)
        policy = dict(part.split(" ", 1) for part in reply.headers["content-security-policy"].split("; "))
        assert (reply.status_code, policy["default-src"], policy["script-src"]) == (200, "'none'", "'self'")
        assert "'unsafe-inline'" not in policy["style-src"]
        assert service.get(path, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    for path in ("/assets/", "/assets/%2e%2e/policy.py", "/vendor/widgetbundle.js"):
        service.refused(path, status=404)
    service.refused("/", {}, status=405)
