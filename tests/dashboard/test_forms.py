"""Each kind of fault that a form can have."""

import json

from playwright.sync_api import expect

from tests.dashboard.test_model import CONFIG, choose

SMALL = "try?m=4&n=64&k=64&threads=1&run_s=0.01"
PARSE = """async cases => {
    const parse = await import("./assets/js/forms/parse.js");
    const attempt = ([reader, text]) => {
        try { return parse[reader](text); } catch (fault) { if (!(fault instanceof parse.Invalid)) throw fault; }
    };
    return cases.map(attempt);
}"""


def stale(ui):
    return ui.page.locator(".is-stale")


def test_text_is_read_as_it_was_meant_or_not_at_all(ui):
    readings = {
        "whole": {"4,096": 4096, "12": 12} | dict.fromkeys(["0", "1 2", "1,28", "0,128", "1e3", "0x10", "9" * 10]),
        "wholes": {"32, 64": [32, 64], "1,128": [1, 128]} | dict.fromkeys(["32 64", "1,000", "32,", ""]),
        "positive": {"0.5": 0.5, "1e1": 10} | dict.fromkeys(["0", "0,5", "0x10", "1e999", "5 s"]),
        "cacheSize": {"1.25 MiB": "1.25 MiB", "2048": 2048} | dict.fromkeys(["0", "0 KiB", "64", "64 bytes", "big"]),
        "label": {"x" * 200: "x" * 200, "x" * 201: None},
    }  # fmt: skip
    cases = {(reader, text): value for reader, own in readings.items() for text, value in own.items()}
    got = ui.open("tune").evaluate(PARSE, [list(case) for case in cases])
    assert dict(zip(cases, got, strict=True)) == cases


def test_an_address_is_taken_as_it_stands_or_said_not_to_be(ui):
    page = ui.open(f"{SMALL}&cpu=graviton9&cold=false&sweep=maybe&colour=red&steps=[null")
    expect(ui.error_at("CPU")).to_contain_text("There is no “graviton9”")
    expect(page.get_by_label("Cold")).not_to_be_checked()
    expect(page.get_by_text("“maybe” is neither true nor false")).to_be_visible()
    expect(page.get_by_role("note")).to_contain_text("left them out: colour=red, steps=[null")
    expect(ui.card("Plans")).to_have_count(0)
    ui.open(f"{SMALL}&cpu=Graviton-3&cold=1")
    expect(ui.card("Plans")).to_contain_text("Predicted for graviton3, with cold weights")
    expect(page.get_by_role("note")).to_have_count(0)


def test_a_refusal_stands_at_its_field_and_nothing_stale_looks_current(ui):
    ui.expected_statuses = {422, 0}
    page = ui.open(SMALL)
    expect(ui.card("Plans")).to_contain_text("with warm weights")
    page.route("**/v1/**", lambda route: route.abort())
    ui.field("M").fill("5")
    expect(page.get_by_role("alert")).to_contain_text("The service did not answer")
    expect(stale(ui)).to_contain_text("Plans")
    page.unroute("**/v1/**")
    ui.button("Run").click()
    expect(ui.card("Run of 5×64×64")).to_be_visible()
    expect(page.locator("[role=alert], .is-stale")).to_have_count(0)

    ui.field("K").fill("768")
    ui.field("N").fill("10000000")
    for name in ("Run", "Tune"):
        ui.button(name).click()
        expect(ui.field("N")).to_be_focused()
        expect(ui.error_at("N")).to_contain_text("GiB of memory, and the service allows")
    expect(page.locator("main")).not_to_contain_text("GEMMTUNE_")
    expect(stale(ui)).to_contain_text("Run of 5×64×64")

    ui.field("N").fill("x")
    expect(page.locator("[inert]").get_by_text("Copy")).to_have_count(1)
    ui.field("N").fill("64")
    ui.field("K").fill("64")
    expect(page.locator("[aria-invalid], .is-stale")).to_have_count(0)


def test_a_listing_is_stale_while_its_sizes_are_edited_and_outlasts_a_bad_file(ui):
    ui.expected_statuses = {422}
    page = ui.open("model")
    choose(ui, "config.json", json.dumps(CONFIG).encode())
    ui.field("tokens").fill("32 64")
    ui.button("Read the shapes").click()
    expect(ui.error_at("tokens")).to_contain_text("with commas between")
    ui.field("tokens").fill("32")
    ui.button("Read the shapes").click()
    expect(ui.card("config.json")).to_contain_text("prompt 32")
    ui.field("tokens").fill("64")
    expect(page.locator("[inert]").get_by_text("Tune them all")).to_have_count(1)
    ui.button("Read the shapes").click()
    expect(ui.card("config.json")).to_contain_text("prompt 64")
    choose(ui, "net.tflite", b"\x1c\0\0\0TFL3" + bytes(64))
    expect(page.get_by_role("alert")).to_contain_text("net.tflite: ")
    expect(ui.card("config.json")).to_contain_text("prompt 64")
    expect(stale(ui)).to_have_count(0)


def test_a_result_leads_back_to_try_with_all_its_settings(ui):
    request = {"m": 3, "n": 64, "k": 32, "batch": 2, "threads": 1, "a_dtype": "uint8", "cpu": "graviton2"}
    request |= {"l2_bytes": 65536, "label": "back", "budget_s": 0.01, "plan": {"rule": "arm_gemm_l1", "m_block": 3}}
    request |= {"quant": {"a_scale": 0.5, "b_scale": 0.25}}
    request["epilogue"] = [{"op": "rope", "head_dim": 16, "mode": "neox", "n_dims": 8}, {"op": "mulf", "rhs": "up"}]
    first = ui.service.ok("/v1/run", request)["id"]
    page = ui.open(f"history/run/{first}")
    page.get_by_role("link", name="Open in Try").click()
    ui.button("Run").click()
    second = ui.card("Run of 3×64×32").get_by_role("link").get_attribute("href").rpartition("/")[2]
    assert first != second and ui.service.ok(f"/v1/runs/{second}")["request"] == request


def test_the_steps_are_those_that_the_service_describes(ui):
    ui.expected_statuses = {422}
    kinds = ui.service.ok("/v1/steps")["items"]
    made_up = {
        "op": "sing",
        "title": "Sing",
        "fields": [{"name": "pitch", "title": "Pitch", "kind": "integer", "required": True}],
    }
    ui.page.route("**/v1/steps", lambda route: route.fulfill(json={"items": [*kinds, made_up]}))
    page = ui.open("try?m=4&n=64&k=256&threads=1&run_s=0.01")
    ui.field("Weights").select_option("Q4_K")
    ui.field("Type of A").select_option("float16")
    ui.button("Add elementwise").click()
    expect(ui.field("Step").locator("option")).to_have_text([kind["title"] for kind in (*kinds, made_up)])
    ui.field("Step").select_option("sing")
    ui.field("Pitch").fill("440")
    expect(ui.error_at("Step")).to_contain_text("not 'sing'")
    ui.field("Step").select_option("tanh")
    ui.button("Run").click()
    expect(ui.card("Run of 4×64×256 with tanh")).to_contain_text("exact")
    assert ui.service.ok("/v1/runs?limit=1")["items"][0]["types"] == "float16×Q4_K"
    ui.field("K").fill("96")
    ui.button("Tune").click()
    expect(ui.error_at("K")).to_contain_text("multiple of 256 for Q4_K")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_k_too_long_to_sum_is_refused_at_k_by_run_and_tune(ui):
    ui.expected_statuses = {422}
    ui.open("try?m=1&n=16&k=1000000")
    for name in ("Run", "Tune"):
        ui.button(name).click()
        expect(ui.field("K")).to_be_focused()
        expect(ui.error_at("K")).to_contain_text("a sum of random values could overflow")
