"""What a user copies from the pages works as it stands: every snippet, and every example in /docs."""

import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_shell import TOKEN, sign_in
from tests.live import serve

# With no site-packages at all, which is less than any install has.
INTERPRETERS = {"curl": ["sh"], "Python": [sys.executable, "-I", "-S"]}


@pytest.fixture(scope="module")
def service():
    with serve(token=TOKEN) as live:
        live.headers["Authorization"] = f"Bearer {TOKEN}"
        yield live


def replies_to_snippet(ui):
    for language, interpreter in INTERPRETERS.items():
        ui.page.get_by_role("radio", name=language).check()
        command = [*interpreter, "-c", ui.copied()]
        yield json.loads(subprocess.check_output(command, env=os.environ | {"GEMMTUNE_TOKEN": TOKEN}))


def test_every_snippet_runs_in_a_plain_install(ui):
    page = sign_in(ui, "try?m=3&n=16&k=8&threads=1&budget_s=0.05&run_s=0.01")
    for name, sign in {"Plan": "plans", "Run": "verified", "Tune": "id"}.items():
        page.get_by_role("radiogroup", name="Request").get_by_label(name).check()
        replies = list(replies_to_snippet(ui))
        assert all(reply.get(sign) for reply in replies), replies
    model = ui.service.ok("/v1/tune", {"shapes": [{"m": 3, "n": 16, "k": 8}], "threads": 1, "budget_s": 0.05})
    for view, accepted in (("tune", replies[0]), ("model", model)):
        job = ui.service.wait(accepted["id"])
        ui.open(f"{view}/{job['id']}")
        expect(ui.card("Request")).to_contain_text("shapes" if view == "model" else '"m":3')
        for reply in replies_to_snippet(ui):
            assert ui.service.ok(f"/v1/jobs/{reply['id']}/cancel", {})["request"] == job["request"]
    ui.open(f"history/slower?before=job:{model['id']}&after=job:{model['id']}")
    expect(ui.card("Request")).to_contain_text("v1/compare")
    assert all(reply["verdict"] for reply in replies_to_snippet(ui))
    ui.open("cpus?cpu=graviton3&threads=1")
    ui.button("Use an example").click()
    assert all(reply["cpus"] for reply in replies_to_snippet(ui))


def examples_of(operation):
    return operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("examples", {})


def test_every_example_in_the_reference_is_executed_in_the_browser(ui):
    page, document = ui.page, ui.service.ok("/openapi.json")
    posts = {path: own["post"] for path, own in document["paths"].items() if examples_of(own.get("post", {}))}
    assert posts.keys() >= {"/v1/plan", "/v1/run", "/v1/graph", "/v1/tune", "/v1/export"}
    # Swagger UI would spend most of a minute on drawing the other routes and the schemas, which it does not send.
    for operation in posts.values():
        operation["requestBody"]["content"]["application/json"]["schema"] = {"type": "object"}
    paths = {path: {"post": {"requestBody": operation["requestBody"]}} for path, operation in posts.items()}
    page.route("**/openapi.json", lambda route: route.fulfill(json=document | {"paths": paths, "components": {}}))
    page.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
    page.goto(f"{ui.service.url}/docs")
    for path, operation in posts.items():
        block = page.locator(f'.opblock:has([data-path="{path}"])')
        block.locator(".opblock-summary-control").click()
        for name, example in examples_of(operation).items():
            block.locator(".examples-select-element").select_option(name)
            with page.expect_response(f"**{path}") as sent:
                block.locator("button.execute").click()
            assert sent.value.ok, (path, name, sent.value.text())
            assert sent.value.request.post_data_json == example["value"]
            if sent.value.status == 202:
                ui.service.ok(f"/v1/jobs/{sent.value.json()['id']}/cancel", {})
        block.locator(".opblock-summary-control").click()
