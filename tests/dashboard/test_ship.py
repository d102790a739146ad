import io
import json
import re
import zipfile

from playwright.sync_api import expect

from tests.dashboard.test_model import choose
from tests.importers.files import dynamic_onnx, package

ELF_MACHINES = {62: "x86_64", 183: "aarch64"}


def shipped(ui):
    """The download's name, the target in its manifest, and the architectures of its object files."""
    with ui.page.expect_download() as started:
        ui.button("Download C bundle").click()
    bundle = zipfile.ZipFile(io.BytesIO(started.value.path().read_bytes()))
    machines = {ELF_MACHINES[bundle.read(name)[18]] for name in bundle.namelist() if name.endswith(".o")}
    return started.value.suggested_filename, json.loads(bundle.read("kernels/manifest.json"))["target"], machines


def test_a_download_is_for_the_chosen_target_and_names_it(ui):
    page = ui.open("try?m=5&n=32&k=16&threads=1&budget_s=0.1&cpu=graviton3")
    expect(page.locator("form.problem")).to_contain_text("Run and Tune do not time AWS Graviton3")
    expect(ui.card("Ship")).to_contain_text("aarch64 code for AWS Graviton3")
    ui.button("Tune").click()
    expect(ui.card("Verdict")).to_be_visible()
    expect(ui.card("Ship")).to_contain_text(
        re.compile("aarch64 code for AWS Graviton3.*For any other, the plans are predicted")
    )
    ui.field("System").select_option("android")
    name, target, machines = shipped(ui)
    assert (name, target["cpu"], machines) == ("kernels-graviton3-aarch64-android.zip", "graviton3", {"aarch64"})
    expect(ui.card("Ship")).to_contain_text("0 measured plans and 1 predicted, for graviton3 (aarch64, Android)")

    host = ui.service.ok("/v1/host")
    ui.field("Target CPU").select_option("")
    ui.field("System").select_option("linux")
    name, target, machines = shipped(ui)
    assert (target["cpu"], machines) == (host["cpu"], {host["arch"]}) and name.endswith(f"{host['arch']}-linux.zip")
    expect(ui.card("Ship")).to_contain_text(f"1 measured plan, for {host['cpu']}")


def test_an_onnx_model_is_optimized_from_its_result(ui):
    ui.expected_statuses = {422}
    package("onnxruntime")
    page = ui.open("model")
    choose(ui, "tiny.onnx", dynamic_onnx())
    for name, length in (("batch", "1"), ("tokens", "4")):
        ui.field(name).fill(length)
    ui.button("Read the shapes").click()
    ui.field("Seconds in all").fill("0.05")
    ui.button("Tune them all").click()
    expect(ui.card("Summary")).to_be_visible()
    expect(ui.field("Lengths to time")).to_have_value("batch=1, tokens=4")
    ui.field("Build for").select_option("graviton3")
    ui.field("Seconds").fill("0")
    ui.button("Optimize for ONNX Runtime").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Optimizing tiny.onnx")
    expect(ui.card("Ship")).to_contain_text("Code for graviton3")
    files = zipfile.ZipFile(io.BytesIO(ui.download("Download the model and its library")))
    assert ELF_MACHINES[files.read("libgemmtune_ops.so")[18]] == "aarch64"
