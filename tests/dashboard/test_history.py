import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.history import FORMULA, MACHINES, MARKUP, RUNS, write_history
from tests.live import serve

ODD_MACHINE = MACHINES[2][0]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("history")
    write_history(home)
    with serve(home=home) as live:
        yield live


def test_ten_thousand_runs_are_paged_and_labels_stay_text(ui):
    page = ui.open("history")
    expect(ui.card("10,000 runs")).to_contain_text("1 to 25 of 10,000")
    newest, second, *_ = ui.rows("Runs")
    assert newest.items() >= {"M×N×K": "500×1000×1000", "Time": "5.00 ms", "GOP/s": "200", "Label": FORMULA}.items()
    assert (second["Label"], second["Time"], second["When"]) == (MARKUP, "20.0 ms", "2025-03-11 10:30")
    expect(page.locator("main img, main b")).to_have_count(0)
    saved = ui.csv()
    assert (len(saved), saved[0]["label"], saved[1]["label"]) == (RUNS, f"'{FORMULA}", MARKUP)
    ui.audit(dark_too=True)
    ui.button("Next").press("Enter")
    expect(page.get_by_text("26 to 50 of 10,000")).to_be_visible()
    expect(ui.button("Next")).to_be_focused()
    ui.reload()
    assert ui.rows("Runs")[0]["M×N×K"] == "75×1000×1000"


def test_filters_and_the_sort_are_kept_in_the_url(ui):
    page = ui.open("history?sort=nonsense&offset=99999")
    ui.field("Machine").select_option("graviton")
    ui.field("M").fill("7")
    expect(ui.card("33 runs")).to_be_visible()
    ui.button("GOP/s").click()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("GOP/s")
    ui.reload()
    rows = ui.rows("Runs")
    speeds = [float(row["GOP/s"]) for row in rows]
    assert speeds == sorted(speeds, reverse=True) and (rows[0]["Time"], rows[0]["Label"]) == ("70.0 µs", "lap 0")
    assert [(row["m"], row["machine"]) for row in ui.csv()] == [("7", "graviton")] * 33
    ui.field("Fastest of each").check()
    expect(ui.card("1 run")).to_contain_text("70.0 µs")
    ui.field("N").fill("x")
    expect(ui.error_at("N")).to_have_text("Enter a whole number from 1.")
    ui.field("N").fill("3")
    ui.button("Clear the filters").click()
    expect(ui.card("10,000 runs")).to_be_visible()


def test_two_runs_are_compared(ui):
    page = ui.open("history?m=500")
    boxes = page.get_by_role("checkbox", name="Tick 500")
    boxes.first.check()
    ui.button("Compare two").click()
    expect(page.get_by_text("Tick two runs; 1 is ticked.")).to_be_visible()
    boxes.last.check()
    ui.button("Compare two").click()
    expect(page.locator(".headline")).to_have_text("A is 4.00× as fast as B")
    assert ui.traces(ui.card("Speed"))[0]["x"] == pytest.approx([200, 50])
    sides = {row["Field"]: (row["A"], row["B"]) for row in ui.rows("Side by side")}
    assert (sides["Label"], sides["Spread"]) == ((FORMULA, MARKUP), ("95%: 4.90 to 5.10 ms", "95%: 19.6 to 20.4 ms"))
    assert {"field": "Label", "a": f"'{FORMULA}", "b": MARKUP} in ui.csv()
    ui.audit()


def test_two_machines_are_compared_by_their_fastest_runs(ui):
    page = ui.open("history")
    page.get_by_role("link", name="Compare machines").click()
    ui.field("Machine B").select_option("pi (Cortex-A76)")
    expect(page).to_have_url(re.compile("b=pi"))
    ui.reload()
    expect(page.locator(".headline")).to_have_text(f"pi (Cortex-A76) is 5.00× as fast as {ODD_MACHINE} (Cortex-A53)")
    expect(ui.card("Speed")).to_contain_text("over 100 products")
    expect(page.locator(".xtitle")).to_have_text(f"A: {ODD_MACHINE} (Cortex-A53), GOP/s")
    first = ui.rows("Products")[0]
    assert (first["M×N×K"], first["Time on A"], first["Time on B"]) == ("100×1000×1000", "20.0 ms", "4.00 ms")
    assert [float(row["b_speedup"]) for row in ui.csv()] == pytest.approx([5] * 100)
    ui.audit()


def test_a_shape_is_drawn_over_time(ui):
    page = ui.open("history?m=64")
    page.get_by_role("link", name="64×1000×1000").first.click()
    assert ui.values(ui.card("Speed")) == {"Latest": "40.0 GOP/s", "Fastest": "200 GOP/s"}
    series = ui.traces(ui.card("Speed"))
    assert [len(each["y"]) for each in series] == [34, 33, 33]
    assert [each["y"][0] for each in series] == pytest.approx([speed for *_, speed in MACHINES])
    assert all(each["x"] == sorted(each["x"]) for each in series)
    expect(page.locator(".legendtext").last).to_have_text(f"{ODD_MACHINE} (Cortex-A53)")
    ui.audit()
    page.locator(".scatterlayer .trace").nth(1).locator(".point").first.click(force=True)
    assert (
        ui.values(ui.card("Timing")).items() >= {"Time a call": "640 µs", "Machine": "graviton (Neoverse V1)"}.items()
    )
    assert ui.serious_faults() == []
