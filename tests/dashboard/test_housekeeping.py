"""Deleting, resuming, searching, and keeping one's place."""

import re

import pytest
from playwright.sync_api import expect

from gemm.tune import records
from gemmtune.store.database import Database
from gemmtune.store.runs import add_run
from tests.dashboard.browser import PHONE, Dashboard
from tests.dashboard.history import MACHINES, run_result
from tests.live import serve

RUNS = 60


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("house")
    database = Database(home / "service.sqlite3")
    for index in range(RUNS):
        result = run_result(1 + index, MACHINES[0])
        result["timings"]["samples"] = 1 + index
        add_run(database, result, f"seeded {'odd' if index % 2 else 'even'}")
    database.execute("UPDATE runs SET created_at = '2025-01-31T23:30:00.000Z'")
    database.close()
    with serve(home=home) as live:
        yield live


def answer(ui, title, button):
    ui.button(button, ui.page.get_by_role("dialog", name=title)).click()


def test_a_phone_keeps_its_place_and_times_name_their_zone(context, service):
    phone = context.browser.new_context(viewport=PHONE, timezone_id="Asia/Tokyo")
    ui = Dashboard(phone, service)
    page = ui.open("history?label=seeded")
    assert ui.rows("Runs")[0]["When"] == "2025-02-01 08:30"
    expect(ui.card(f"{RUNS} runs")).to_contain_text("Asia/Tokyo")
    ui.button("Next").click()
    expect(page.get_by_role("link", name="35×1000×1000")).to_be_in_viewport()
    row = page.get_by_role("row").filter(has_text="15×1000×1000")
    row.get_by_role("link").first.click()
    expect(page.locator(".page")).to_contain_text("2025-02-01 08:30 Asia/Tokyo")
    page.go_back()
    expect(row).to_be_in_viewport()
    phone.close()


def test_too_few_samples_give_no_interval(ui):
    for m, said in ((1, "1 sample, so no interval"), (5, "in 5 samples, too few for an interval"), (6, "95%")):
        ui.open(f"history/run/{ui.service.ok(f'/v1/runs?m={m}&n=1000')['items'][0]['id']}")
        expect(ui.card("Timing")).to_contain_text(said)
        expect(ui.card("Timing").get_by_text("95%")).to_have_count(int(m == 6))


def test_runs_are_ticked_across_searches_and_deleted_after_a_confirmation(ui):
    page = ui.open("history?label=even")
    page.get_by_role("checkbox", name="Tick 59×").check()
    ui.field("Label contains").fill("odd")
    expect(page.get_by_role("checkbox", name="Tick 60×")).to_be_visible()
    ui.button("Tick all").click()
    expect(page.get_by_text("31 ticked")).to_be_visible()
    ui.button("Delete").click()
    answer(ui, "Delete 31 runs?", "Cancel")
    assert ui.service.ok("/v1/runs?label=seeded")["total"] == RUNS
    ui.button("Delete").click()
    answer(ui, "Delete 31 runs?", "Delete")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    assert [run["m"] for run in ui.service.ok("/v1/runs?label=seeded&order=asc")["items"]] == list(range(1, 59, 2))


def test_a_model_is_resumed_and_then_deleted_with_its_runs_and_winners(ui):
    endless = {"m": 64, "n": 512, "k": 512, "threads": 1, "budget_s": 600, "sweep": True}
    blocker = ui.service.ok("/v1/tune", endless)["id"]
    request = {"shapes": [{"m": 2, "n": 32, "k": 16, "names": ["up"]}], "budget_s": 0.05, "threads": 1}
    cancelled = ui.service.ok("/v1/tune", request)["id"]
    for id in (cancelled, blocker):
        ui.service.ok(f"/v1/jobs/{id}/cancel", {})
    page = ui.open(f"model/{cancelled}")
    ui.button("Resume").click()
    expect(page).to_have_url(re.compile(f"#/model/(?!{cancelled})"))
    resumed = ui.service.wait(page.url.rpartition("/")[2])
    assert (resumed["state"], resumed["request"]) == ("done", request)

    ui.button("Delete").click()
    page.get_by_label("Also delete 1 run").check()
    answer(ui, "Delete 1 job?", "Delete")
    expect(page).to_have_url(re.compile("#/model$"))
    assert [row["State"] for row in ui.rows("Tuned models")] == ["cancelled"]
    assert ui.service.ok("/v1/runs?m=2&n=32")["total"] == 0

    # A search as short as that one need not have stored its winner.
    ui.service.ok("/v1/records/import", records.from_result(resumed["result"]["shapes"][0]["tuning"]))
    ui.open("history/winners")
    page.get_by_role("checkbox", name="Tick 2×32×16").check()
    ui.button("Delete").click()
    answer(ui, "Delete 1 winner?", "Delete")
    expect(page.get_by_role("checkbox", name="Tick 2×32×16")).to_have_count(0)
    assert ui.service.ok("/v1/records?n=32")["total"] == 0


def test_presets_are_searched(ui):
    ui.open("machines?search=GRAVITON i8mm")
    wanted = [
        cpu for cpu in ui.service.ok("/v1/cpus")["items"] if "graviton" in cpu["name"] and "i8mm" in cpu["features"]
    ]
    assert wanted and {cpu["title"] for cpu in wanted} <= {row["CPU"] for row in ui.rows("Presets")}
    assert all("i8mm" in row["Features"] for row in ui.rows("Presets"))
    ui.field("Search presets").fill("abacus")
    expect(ui.card("Presets")).to_contain_text("No preset matches.")
