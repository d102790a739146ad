"""A page says only what was shown."""

import re

from playwright.sync_api import expect

from gemm.tune import records


def test_run_times_the_plan_whose_card_is_chosen(ui):
    request = {"m": 7, "n": 256, "k": 128, "threads": 1}
    job = ui.service.wait(ui.service.ok("/v1/tune", request | {"budget_s": 0.05})["id"])
    record = records.from_result(job["result"])
    record["best"]["plan"] |= {"k_block": 64, "n_block": 64}
    ui.service.ok("/v1/records/import", {"format": record["format"], "records": [record]})

    page = ui.open("try?m=7&n=256&k=128&threads=1&run_s=0.01")
    expect(page.get_by_role("radio", name="Stored winner")).to_be_checked()
    expect(page.locator("[data-rule=tuned]")).to_contain_text("k 64, ")
    for rule, source in (("tuned", "a tuning"), ("model", "the cost model")):
        page.locator(f"[data-rule={rule}] input").check()
        ui.button("Run").click()
        expect(ui.card("Run of 7×")).to_contain_text(source)
        expect(page.locator(f"[data-rule={rule}]")).to_contain_text(ui.values(ui.card("Run of 7×"))["Blocks"])


def test_a_partial_sweep_says_so_and_its_axes_hide_nothing(ui):
    request = {"m": 64, "n": 1024, "k": 1024, "threads": 1, "sweep": True, "budget_s": 0.01}
    job = ui.service.wait(ui.service.ok("/v1/tune", request)["id"])
    timed, cells = re.search(r"timed only (\d+) of (\d+) cells", job["result"]["verdict"]).groups()
    page = ui.open(f"tune/{job['id']}")
    expect(page.locator(".page .tag")).to_have_text("partly swept")
    expect(ui.card("Blocks")).to_contain_text(f"The sweep timed {timed} of {cells} cells")
    heat = ui.traces(ui.card("Blocks"))[0]
    assert len(heat["x"]) * len(heat["y"]) >= int(cells) > int(timed)


def test_a_model_whose_plans_did_not_change_claims_no_gain(ui):
    shape = {"m": 64, "n": 256, "k": 256, "assumed": ["Its family is unknown."]}
    request = {"shapes": [shape], "budget_s": 1e-6, "threads": 1, "model": "tiny.csv"}
    page = ui.open(f"model/{ui.service.ok('/v1/tune', request)['id']}")
    assert ui.values(ui.card("One pass"))["Speed-up"] == "none"
    [row] = ui.rows("Products")
    assert row["Status"] == "kept there was too little time to tell plans apart" and row["Before"] == row["After"]
    assert row["M×N×K"] == "64×256×256 assumed"
    expect(page.get_by_role("heading", level=1)).to_have_text("Tuning tiny.csv, 1 shape")
