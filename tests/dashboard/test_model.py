import csv
import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import figure, shows
from tests.dashboard.history import FORMULA, MARKUP
from tests.importers.files import gguf_header

SHAPES = {MARKUP: (16, 256, 64, 4), FORMULA: (16, 64, 128, 2)}
CONFIG = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
CONFIG |= {"num_attention_heads": 2, "vocab_size": 256}
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def choose(ui, name, content):
    with ui.page.expect_file_chooser() as chooser:
        ui.button("Choose a file").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_a_dropped_list_is_shared_out_tuned_and_downloaded(ui):
    text = io.StringIO()
    csv.writer(text).writerows([("name", "m", "n", "k", "count"), *((name, *row) for name, row in SHAPES.items())])
    page = ui.open("model")
    ui.settle()
    page.evaluate(DROP, ["layers.csv", list(text.getvalue().encode())])
    costs = {
        name: count * ui.service.ok("/v1/plan", {"m": m, "n": n, "k": k})["plans"]["model"]["predicted_s"]
        for name, (m, n, k, count) in SHAPES.items()
    }
    shares = {row["Name"]: figure(row["Share of the time"]) for row in ui.rows("Products")}
    assert shares == pytest.approx({name: cost / sum(costs.values()) for name, cost in costs.items()}, abs=0.005)
    assert [row["name"] for row in ui.csv(ui.card("layers.csv"))] == [MARKUP, f"'{FORMULA}"]
    ui.audit()

    ui.field("Seconds in all").fill("1.5")
    ui.field("Threads").fill("1")
    ui.button("Tune them all").click()
    expect(page).to_have_url(re.compile(r"#/model/\w+$"))
    result = ui.service.wait(page.url.rpartition("/")[2])["result"]
    [timed] = result["passes"]
    assert shows(ui.values(ui.card("One pass"))["Time a pass"], timed["after_s"])
    after, before, *_ = ui.traces(ui.card("One pass"))[0]["x"]
    assert before / after == pytest.approx(timed["before_s"] / timed["after_s"])
    rows = {row["Name"]: row for row in ui.rows("Products")}
    for shape in result["shapes"]:
        row = rows[shape["shape"]["names"][0]]
        assert shows(row["Before"], shape["before_s"]) and shows(row["After"], shape["after_s"])
        assert figure(row["Share of the time"]) == pytest.approx(shape["share"], abs=0.005)
    saved = {row["name"]: float(row["after_s"]) for row in ui.csv()}
    assert saved == {MARKUP: result["shapes"][0]["after_s"], f"'{FORMULA}": result["shapes"][1]["after_s"]}
    assert json.loads(ui.download("Download JSON")) == result
    assert "kernels/kernels.h" in zipfile.ZipFile(io.BytesIO(ui.download("Download C bundle"))).namelist()
    expect(page.get_by_text(re.compile(r"Saved, with \d measured plan"))).to_be_visible()
    ui.audit()


def test_a_bad_file_is_named_and_open_sizes_are_asked_for(ui):
    ui.expected_statuses = {422}
    page = ui.open("model")
    choose(ui, "model.onnx", b"version https://git-lfs.github.com/spec/v1\n")
    expect(page.get_by_role("alert")).to_contain_text("model.onnx: the file is a Git LFS pointer")
    choose(ui, "config.json", json.dumps(CONFIG).encode())
    expect(ui.field("tokens")).to_be_focused()
    page.keyboard.press("Enter")
    expect(ui.error_at("tokens")).to_contain_text("Enter whole numbers")
    page.keyboard.type("24\n")
    rows = ui.rows("Products")
    assert {(row["Phase"], row["M×N×K"], row["Calls"]) for row in rows if row["Steps"] == "silu"} == {
        ("prompt 24", "24×128×64", "2"),
        ("decode", "1×128×64", "2"),
    }
    assert sum(figure(row["Share of the time"]) for row in rows if row["Phase"] == "decode") == pytest.approx(
        1, abs=0.04
    )
    ui.field("Seconds in all").fill("1e9")
    ui.button("Tune them all").click()
    expect(ui.error_at("Seconds in all")).to_contain_text("past the limit")


def test_a_long_pasted_list_is_shared_out_by_its_multiply_adds(ui):
    page = ui.open("model")
    ui.button("Use an example").click()
    assert len(ui.rows("Products")) == 4
    page.get_by_text("Or paste text").click()
    page.get_by_label("A table with").fill("m,n,k\n" + "".join(f"{m},8,8\n" for m in [*range(1, 400), 79_800]))
    ui.button("Read the text").click()
    expect(ui.card("pasted text: 400 shapes")).to_contain_text("1 to 25 of 400")
    assert ui.rows("Products")[0] == {"M×N×K": "79800×8×8", "Calls": "1", "Share of the multiply-adds": "≈\xa050%"}


def test_a_gguf_model_past_the_limit_on_a_body_is_read_from_its_header(ui, tmp_path):
    ui.expected_statuses = {422}
    with (tmp_path / "large.gguf").open("wb") as file:
        file.write(gguf_header())
        file.truncate(2 << 30)
    page = ui.open("model")
    page.locator("input[type=file]").set_input_files(tmp_path / "large.gguf")
    ui.field("tokens").fill("8")
    ui.button("Read the shapes").click()
    shapes = ui.service.post("/v1/shapes?tokens=8", content=gguf_header()).json()["shapes"]
    assert sorted(row["M×N×K"] for row in ui.rows("Products")) == sorted("{m}×{n}×{k}".format(**s) for s in shapes)
