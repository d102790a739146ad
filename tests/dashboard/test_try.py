import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import figure, shows

RULES = ("model", "arm_gemm", "arm_gemm_l1")


def blocks(plan):
    return f"k {plan['k_block']}, n {plan['n_block']}, m {plan['m_block']}"


def assert_shows_plans(ui, request, chosen="model"):
    ui.page.get_by_role("radiogroup", name="Request").get_by_label("Plan").check()
    reply = ui.service.ok("/v1/plan", request)
    plan, rows = reply["plans"][chosen], request["m"] * request.get("batch", 1)
    expect(ui.card("Blocks")).to_contain_text(f"A {rows} × {request['k']}")
    expect(ui.card("Plans")).to_contain_text(f"Predicted for {reply['cpu']['cpu']}")
    for level, shown in zip(("l1_bytes", "l2_bytes"), ui.card("Working sets").locator("li").all(), strict=False):
        needed, size = plan["working_set"][level], reply["cpu"][level]
        expect(shown).to_contain_text(f" of {size >> 10} KiB" if size < 1 << 20 else " MiB")
        expect(shown).to_contain_text("fits" if needed <= size else "spills")
        assert shows(shown.locator("p span").first.inner_text(), needed)
    for rule in RULES:
        option = ui.page.locator(f"[data-rule={rule}]")
        expect(option).to_contain_text(blocks(reply["plans"][rule]))
        assert shows(option.locator(".predicted").inner_text(), reply["plans"][rule]["predicted_s"])
    assert ui.values(ui.card("Plans"))["Kernel"] == plan["kernel"]
    down, across = -(-request["k"] // plan["k_block"]), -(-request["n"] // plan["n_block"])
    assert figure(ui.card("Blocks").locator("li.is-b").inner_text()) == down * across
    cuts = ui.card("Blocks").locator(".is-b .cuts").get_attribute("d")
    assert (cuts.count("H"), cuts.count("V")) == (down - 1, across - 1)


def test_plans_follow_the_form_and_the_url_keeps_them(ui):
    page = ui.open()
    assert_shows_plans(ui, {"m": 128, "n": 768, "k": 768})
    ui.field("Example").select_option("BERT-base, feed-forward")
    ui.field("CPU").select_option("raspberry-pi-5")
    ui.field("L2").fill("256 KiB")
    ui.field("Batch").fill("2")
    ui.button("Add RoPE").click()
    page.get_by_role("radio", name="arm_gemm, L1").check()
    request = {"m": 128, "n": 768, "k": 3072, "batch": 2, "cpu": "raspberry-pi-5", "l2_bytes": "256 KiB"}
    request["epilogue"] = [{"op": "rope", "head_dim": 64, "mode": "neox"}]
    expect(page).to_have_url(re.compile("steps=.*plan=arm_gemm_l1"))
    ui.reload()
    assert_shows_plans(ui, request, "arm_gemm_l1")
    assert json.loads(ui.copied().split("'")[3]) == request


def test_a_run_by_keyboard_shows_what_was_stored(ui):
    page = ui.open("try?m=8&n=128&k=64&threads=1&plan=arm_gemm")
    ui.field("M").focus()
    for keys in ("Control+a", "9", "Tab", "1", "9", "2", "Enter"):
        page.keyboard.press(keys)
    card = ui.card("Run of 9×192×64")
    shown = ui.values(card)
    run = ui.service.ok("/v1/runs?m=9&n=192&k=64")["items"][0]
    assert shows(shown["Time a call"], run["median_s"]) and shows(shown["Speed"], run["gops"])
    assert (shown["Result"], shown["Plan from"], shown["Kernel"]) == ("exact", "arm_gemm's rule", run["kernel"])
    expect(page.locator("[data-rule=arm_gemm]")).to_contain_text(shown["Blocks"])

    look = "e => [getComputedStyle(e).color, getComputedStyle(e).fontStyle, e.textContent[0] === '≈']"
    measured, predicted = (page.locator(kind).first.evaluate(look) for kind in (".measured", ".predicted"))
    assert all(one != other for one, other in zip(measured, predicted, strict=True))
    ui.audit(dark_too=True)

    card.get_by_role("link", name="Details").click()
    assert ui.values(ui.card("Timing"))["Time a call"] == shown["Time a call"]
    page.get_by_role("link", name="Try", exact=True).click()
    expect(ui.field("N")).to_have_value("192")


def test_errors_stand_beside_their_field(ui):
    ui.expected_statuses = {422}
    page = ui.open("try?m=4&n=128&k=64&steps=[null")
    ui.button("Add elementwise").click()
    ui.button("Add RoPE").click()
    for label, wrong, message, right in [
        ("N", "12.5", "Enter a whole number from 1.", "128"),
        ("K", "20,000,000", "20,000,000 is past the limit", "64"),
        ("L1", "big", "'64 KiB'", ""),
        ("Number or name", "0,5", "Enter a number, or a name", "residual"),
        ("RoPE head", "63", "must be even", "64"),
        ("RoPE head", "48", "RoPE head (48) must divide N", "64"),
    ]:
        ui.field(label).fill(wrong)
        expect(ui.error_at(label)).to_contain_text(message)
        expect(ui.field(label)).to_have_attribute("aria-invalid", "true")
        expect(page.locator("[inert]")).to_contain_text("Plans")
        ui.field(label).fill(right)
        expect(page.locator("[inert], [aria-invalid]")).to_have_count(0)
    ui.field("K").fill("8000000")  # it can be planned, and not run
    for name in ("Run", "Tune"):
        ui.button(name).click()
        expect(ui.field("K")).to_be_focused()
        expect(ui.error_at("K")).to_contain_text("4,194,304")
    assert ui.serious_faults() == []


@pytest.mark.parametrize(
    ("language", "interpreter"), [("curl", "sh"), ("Python", sys.executable)], ids=["curl", "Python"]
)
def test_a_copied_request_works_as_it_stands(ui, language, interpreter):
    label = f"""it's "$HOME" `id` \\n {language} é"""
    page = ui.open("try?m=3&n=16&k=8&threads=1&budget_s=1")
    ui.field("Label").fill(label)
    page.get_by_role("radio", name=language).check()
    expect(ui.card("Request")).to_contain_text("$HOME")
    output = subprocess.run([interpreter, "-c", ui.copied()], capture_output=True, check=True).stdout
    run = ui.service.ok(f"/v1/runs/{json.loads(output)['id']}")
    assert (run["label"], run["m"], run["n"], run["k"]) == (label, 3, 16, 8)
