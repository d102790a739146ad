"""Against a fleet of two kinds of worker, which differ in their instruction set."""

import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import shows
from tests.dashboard.test_model import DROP
from tests.fleet.rack import Rack
from tests.importers.files import gguf_header
from tests.live import until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Rack(tmp_path_factory.mktemp("rack")) as rack:
        rack.start_broker()
        rack.start_worker()
        rack.start_worker(GEMMTUNE_ISA="portable")
        rack.start_service()
        rack.listed(2)
        yield rack.service


def test_the_host_is_measured_on_request(ui):
    page = ui.open("machines")
    ui.button("Measure them").click()
    expect(ui.card("This host").locator(".measured").first).to_be_visible()
    shown, host = ui.values(ui.card("This host")), ui.service.ok("/v1/host")
    assert shows(shown["Peak"], host["measured"]["peak_gops"])
    assert shows(shown["Memory"], host["measured"]["memory_bytes_per_s"])
    assert shows(shown["Caches"].removeprefix("L1"), host["l1_bytes"])
    assert (shown["CPU"], shown["Features"]) == (host["cpu"], ", ".join(host["features"]))
    a53 = ui.rows("Presets")[0]
    assert (a53["CPU"], a53["L1"], a53["L3"], a53["Peak GOP/s a core"][0]) == ("Arm Cortex-A53", "32 KiB", "none", "≈")
    ui.audit()
    page.get_by_role("link", name="Arm Cortex-A53").click()
    expect(ui.card("Plans")).to_contain_text("Predicted for cortex-a53")


def test_every_kind_of_worker_tunes_and_then_has_a_peak(ui):
    page = ui.open("try?m=16&n=64&k=64&threads=1&budget_s=2")
    ui.field("Tune on").select_option("all")
    ui.button("Tune").click()
    expect(page).to_have_url(re.compile(r"#/tune/\w+$"))
    results = ui.service.wait(page.url.rpartition("/")[2])["result"]["machines"]
    assert ui.traces(ui.card("Each machine's winner"))[0]["x"] == [result["gops"] for result in results]
    page.get_by_role("radiogroup", name="Machine").get_by_role("radio").last.check()
    ui.reload()
    assert ui.values(ui.card("Verdict"))["Kernel"] == results[1]["best"]["plan"]["kernel"]
    assert "kernels/manifest.json" in zipfile.ZipFile(io.BytesIO(ui.download("Download C bundle"))).namelist()

    def measured_workers():
        workers = ui.service.ok("/v1/workers")["items"]
        return all(worker["measured"] for worker in workers) and workers

    peaks = {each["host"]["isa"]: each["measured"]["peak_gops"] for each in until(measured_workers, "the peaks")}
    ui.open("machines")
    shown = {row["Kernels"]: row["Peak GOP/s a core"] for row in ui.rows("Workers")}
    assert shown.keys() == peaks.keys() and all(shows(shown[isa], peak) for isa, peak in peaks.items())


def test_a_dropped_gguf_model_is_tuned_on_two_kinds_of_worker_and_they_are_compared(ui):
    ui.expected_statuses = {422}
    page = ui.open("model")
    ui.settle()
    page.evaluate(DROP, ["tiny.gguf", list(gguf_header(vocabulary=64))])
    ui.field("tokens").fill("1")
    ui.button("Read the shapes").click()
    ui.field("Seconds in all").fill("0.5")
    ui.field("Threads").fill("1")
    ui.field("Tune on").select_option("all")
    ui.button("Tune them all").click()
    expect(page).to_have_url(re.compile(r"#/model/\w+$"))
    results = ui.service.wait(page.url.rpartition("/")[2])["result"]["machines"]
    assert len({result["host"]["isa"] for result in results}) == 2

    first, second = (result["passes"][0]["after_s"] for result in results)
    drawn = ui.traces(ui.card("on each machine").first)[0]["x"]
    assert drawn[0] / drawn[1] == pytest.approx(first / second)
    row = ui.rows("Products on each machine")[0]
    for result in results:
        assert shows(row["{name} ({cpu}), {isa}".format(**result["host"])], result["shapes"][0]["after_s"])
    ui.audit()
