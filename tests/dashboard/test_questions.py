"""Which CPU, and did it get slower. test_ship.py has what to ship."""

import json
import re

import pytest
from playwright.sync_api import expect

from gemmtune.store.database import Database
from gemmtune.store.runs import add_run
from tests.dashboard.browser import figure, shows
from tests.dashboard.history import MACHINES, MARKUP, run_result
from tests.dashboard.test_model import CONFIG, choose
from tests.live import serve

# By M: how much longer the product and its yardstick took after, and the verdict that follows.
CHANGES = {1: (1.3, 1, "slower"), 2: (1, 1, "not slower"), 3: (0.7, 1, "faster"), 5: (1.3, 1.3, "cannot tell")}


def timed(m, slowdown=1.0, load=1.0):
    result = run_result(m, MACHINES[0], slowdown)
    result["host"] |= {"arch": "aarch64", "features": []}
    result["yardstick"] = {"name": "test", "median_s": 1e-3 * load, "low_s": 0.99e-3 * load, "high_s": 1.01e-3 * load}
    return result


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("questions")
    database = Database(home / "service.sqlite3")
    for m, (slowdown, load, _) in CHANGES.items():
        add_run(database, timed(m), "v1")
        add_run(database, timed(m, slowdown, load), MARKUP)
    add_run(database, timed(4), "v1")
    database.close()
    with serve(home=home) as live:
        yield live


def test_a_model_is_laid_side_by_side_on_several_cpus(ui):
    ui.expected_statuses = {422}
    page = ui.open("cpus?cpu=Graviton-2,graviton9&threads=1,4")
    choose(ui, "config.json", json.dumps(CONFIG).encode())
    ui.field("tokens").fill("24")
    ui.button("Read the shapes").click()
    expect(ui.error_at("CPUs")).to_contain_text("There is no “graviton9”")
    ui.button("Remove graviton9").click()
    ui.field("CPUs").select_option("graviton4")
    expect(ui.card("Decode")).to_contain_text("Graviton4")
    expect(page).to_have_url(re.compile("cpu=graviton2%2Cgraviton4"))

    shapes = ui.service.post("/v1/shapes?tokens=24", content=json.dumps(CONFIG)).json()["shapes"]
    reply = ui.service.ok("/v1/plan/model", {"shapes": shapes, "cpus": ["graviton2", "graviton4"], "threads": [1, 4]})
    for place, cpu in enumerate(reply["cpus"], 1):
        for phase in cpu["phases"]:
            for row, point in zip(ui.rows(f"{phase['phase']} by threads"), phase["by_threads"], strict=True):
                cell = list(row.values())[place]
                assert cell[0] == "≈" and shows(cell, point["predicted_s"]) and cell.endswith(point["bound"])
    assert len(ui.csv(ui.card("What these times cover"))) == 8
    ui.audit()


def test_a_measured_time_stands_beside_the_predicted_one(ui):
    run = ui.service.ok("/v1/run", {"m": 8, "n": 64, "k": 64, "threads": 1, "budget_s": 0.01})
    ui.open("cpus?cpu=host&threads=1")
    choose(ui, "list.csv", b"m,n,k,count\n8,64,64,3\n")
    [row] = ui.rows("by threads")
    predicted, measured = re.split("compute|memory", list(row.values())[1])
    assert predicted[0] == "≈" and shows(measured, 3 * run["timings"]["median_s"])


def test_labelled_sets_and_ticked_runs_are_compared_by_their_yardsticks(ui):
    page = ui.open("history/slower")
    ui.field("Before").select_option("label:v1")
    ui.field("After").select_option(f"label:{MARKUP}")
    rows = {int(figure(row["Product"])): row for row in ui.rows("Products")}
    assert {m: row["Verdict"] for m, row in rows.items()} == {m: verdict for m, (*_, verdict) in CHANGES.items()}
    assert figure(rows[5]["Time after ÷ before"]) == 1
    expect(ui.card("Verdict")).to_contain_text("Only before: 4x1000x1000")
    ui.audit()
    ui.field("Tolerance, %").fill("30")
    expect(ui.card("Verdict").locator(".tag")).to_have_text("cannot tell")

    ui.open("history?m=2&order=asc")
    for index in range(2):
        page.get_by_role("checkbox", name="Tick 2×").nth(index).check()
    ui.button("Compare two").click()
    expect(ui.card("Speed").locator(".tag")).to_have_text("not slower")


def test_two_ticked_jobs_are_compared(ui):
    request = {"m": 3, "n": 16, "k": 8, "threads": 1, "budget_s": 0.05}
    before, after = (ui.service.wait(ui.service.ok("/v1/tune", request)["id"])["id"] for _ in range(2))
    ui.open("tune")
    ui.button("Tick all").click()
    expect(ui.page.get_by_text("2 ticked")).to_be_visible()
    ui.button("Compare two").click()
    reply = ui.service.ok("/v1/compare", {"before": {"job": before}, "after": {"job": after}})
    expect(ui.page.locator(".headline")).to_have_text(reply["summary"])
    expect(ui.field("Before")).to_have_value(f"job:{before}")
