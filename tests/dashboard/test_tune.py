import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import figure, shows
from tests.dashboard.history import MARKUP


def followed_job(ui):
    expect(ui.page).to_have_url(re.compile(r"#/tune/\w+$"))
    return ui.page.url.rpartition("/")[2]


def test_a_tuning_shows_the_numbers_of_its_job(ui):
    ui.service.ok("/v1/host?measure=true")
    page = ui.open("try?m=24&n=320&k=256&threads=1&budget_s=2")
    ui.field("Label").fill(MARKUP)
    ui.button("Add RoPE").click()
    ui.button("Tune").click()
    result = ui.service.wait(followed_job(ui))["result"]
    best, trials = result["best"], result["trials"]

    shown = ui.values(ui.card("Verdict"))
    assert shows(shown["Time a call"], best["median_s"]) and shows(shown["Speed"], result["gops"])
    assert (shown["Kernel"], shown["Fused steps"]) == (best["plan"]["kernel"], "rope(64)")
    expect(ui.card("Verdict")).to_contain_text(result["verdict"])
    expect(page.locator(".page")).to_contain_text(MARKUP)

    [bars] = ui.traces(ui.card("Winner and baselines"))
    timed = [best, *sorted(result["baselines"].values(), key=lambda each: each["median_s"])]
    unit_s = best["median_s"] / bars["x"][0]
    assert [x * unit_s for x in bars["x"]] == pytest.approx([each["median_s"] for each in timed])
    for side, bound in (("array", "high_s"), ("arrayminus", "low_s")):
        lengths = [abs(each[bound] - each["median_s"]) for each in timed]
        assert [length * unit_s for length in bars["error_x"][side]] == pytest.approx(lengths)

    heat, ties, winner = ui.traces(ui.card("Blocks"))
    for marks, marked in ((winner, [best]), (ties, result["ties"])):
        places = [(str(each["plan"]["k_block"]), str(each["plan"]["n_block"])) for each in marked]
        assert list(zip(marks["y"], marks["x"], strict=True)) == places
    assert heat["z"][heat["y"].index(*winner["y"])][heat["x"].index(*winner["x"])] == pytest.approx(result["gops"])
    cells = {(trial["plan"]["k_block"], trial["plan"]["n_block"]) for trial in trials if trial["median_s"]}
    assert sum(cell is not None for row in heat["z"] for cell in row) == len(cells)

    roof, point = ui.traces(ui.card("Roofline"))
    assert (roof["y"][-1], point["y"]) == (result["roof"]["peak_gops"], [result["gops"]])
    assert figure(ui.card("Roofline").locator(".note").inner_text()) == pytest.approx(
        result["roofline"]["share"], abs=0.005
    )
    assert ui.values(ui.card("Op log"))["Op"] == "MUL_MAT+ROPE"
    expect(ui.card("Op log")).to_contain_text(result["log"][0]["text"])

    first = ui.rows("Trials")[0]
    assert (first["Status"], first["Measured"]) == ("winner", shown["Time a call"])
    assert shows(first["Predicted"], trials[0]["predicted_s"])
    ui.button("Predicted").click()
    assert shows(ui.rows("Trials")[0]["Predicted"], max(trial["predicted_s"] for trial in trials))
    saved = ui.csv(ui.card("Trials"))
    assert [float(row["predicted_s"]) for row in saved] == [trial["predicted_s"] for trial in trials]
    assert [row["status"] for row in saved].count("tie") == len(result["ties"])
    assert "kernels/manifest.json" in zipfile.ZipFile(io.BytesIO(ui.download("Download C bundle"))).namelist()
    ui.audit(dark_too=True)

    page.get_by_role("link", name="Tune", exact=True).click()
    newest = ui.rows("Tunings")[0]
    assert (newest["Shape"], newest["Label"], newest["State"]) == ("24×320×256, rope", MARKUP, "done")
    assert ui.serious_faults() == []


def test_a_tuning_is_live_and_can_be_cancelled(ui):
    request = {"m": 67, "n": 512, "k": 512, "budget_s": 600, "sweep": True}
    running, queued = (ui.service.ok("/v1/tune", request)["id"] for _ in range(2))
    try:
        page = ui.open(f"tune/{queued}")
        expect(ui.card("Progress")).to_contain_text("Queued")
        ui.button("Cancel").click()
        expect(page.get_by_text("cancelled before it had a result")).to_be_visible()

        ui.expected_statuses = {0}
        page.route("**/events", lambda route: route.abort())
        ui.open(f"tune/{running}")
        expect(ui.card("Progress")).to_contain_text("The connection was lost")
        page.unroute("**/events")
        expect(ui.card("Progress")).to_contain_text("% done")
        expect(ui.card("Progress").locator(".measured")).to_be_visible()
        bar = page.get_by_role("progressbar")
        expect(bar).not_to_have_attribute("value", bar.get_attribute("value"))
        assert figure(ui.values(ui.card("Progress"))["Plans tried"]) >= 1
        assert ui.serious_faults() == []
        ui.button("Cancel").click()
        shown = ui.values(ui.card("Verdict"))
        job = ui.service.ok(f"/v1/jobs/{running}")
        assert job["state"] == "cancelled" and shows(shown["Time a call"], job["result"]["best"]["median_s"])
        expect(page.locator(".page .tag")).to_have_text("cancelled")
    finally:
        for id in (queued, running):
            ui.service.ok(f"/v1/jobs/{id}/cancel", {})


def test_the_headline_claims_only_what_is_significant(ui):
    page = ui.open("tune")

    def headline(median, low, high, significant, conclusive=True):
        rival = {"speedup": {"median": median, "low": low, "high": high}, "significant": significant}
        result = {"baselines": {"arm_gemm": rival}, "conclusive": conclusive, "verdict": "Too little time."}
        return page.evaluate("async r => (await import('./assets/js/views/tune/verdict.js')).headline(r)", result)

    assert headline(1.4, 1.35, 1.46, True) == "1.40× faster than with arm_gemm's blocks, 1.35 to 1.46"
    assert headline(0.8, 0.7, 0.9, True) == "0.80× as fast as with arm_gemm's blocks, 0.70 to 0.90"
    assert headline(1.1, 0.9, 1.3, False) == "No clear difference from arm_gemm's blocks: 1.10×, 0.90 to 1.30"
    assert headline(1, 1, 1, False) == "arm_gemm's blocks are the best found"
    assert headline(1.4, 1.35, 1.46, False, conclusive=False) == "Too little time."
