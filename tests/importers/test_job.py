import dataclasses
import json
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import gemm
from gemm.cpu import host
from gemm.tune import records
from gemmtune import memory
from gemmtune.cli import main
from gemmtune.settings import Settings
from gemmtune.tasks import run_task
from gemmtune.tasks.control import Control
from gemmtune.tasks.model import allowance, onnx_runtime, outline, passes, sampling
from gemmtune.tasks.model.allowance import Allowance
from gemmtune.tasks.model.layer import Layer
from gemmtune.tasks.model.outline import Outline, affordable, next_budget_s
from tests.importers import files
from tests.importers.files import LLAMA, listed, package


def shape(m, n, k, count=1, **fields):
    return {"m": m, "n": n, "k": k, "count": count, **fields}


def outline_of(*shapes, **fields):
    return Outline({"shapes": list(shapes), "threads": 1, **fields})


@pytest.fixture(autouse=True)
def _time_to_compile_however_busy_the_machine(monkeypatch):
    monkeypatch.setattr(allowance, "LEAST_LIMIT_S", 120)
    monkeypatch.setattr(sys.modules["gemmtune.tasks.model.search"], "LEAST_LIMIT_S", 120)


def test_the_budget_goes_where_the_time_is():
    groups = outline_of(shape(8, 64, 64), shape(128, 256, 256, 10), shape(128, 256, 512, 50)).groups()
    assert [group.entries[0].index for group in groups] == [2, 1, 0]
    idle = Allowance(20, time.perf_counter)
    first = next_budget_s(groups, 20, idle)
    second = next_budget_s(groups[1:], 20 - first, idle)
    assert first > 5 * second > 5 * (20 - first - second) >= 5 * outline.LEAST_SEARCH_S
    assert affordable(groups, 0.8, idle) == groups[:2]


def test_each_phase_counts_alike_and_close_m_share_a_search():
    prompts = [shape(m, 256, 256, phase="prompt") for m in (100, 128, 129)]
    groups = outline_of(*prompts, shape(1, 256, 256, phase="decode")).groups()
    assert [[entry.index for entry in group.entries] for group in groups] == [[3], [1, 0], [2]]
    assert groups[0].weight == pytest.approx(0.5)


def test_a_phase_goes_cold_when_its_weights_exceed_the_last_cache(monkeypatch):
    monkeypatch.setattr(outline, "host", lambda: dataclasses.replace(host(), l3_bytes=8 << 20))
    entries = outline_of(shape(1, 1024, 1024, 8, phase="fits"), shape(1, 1024, 1024, 9, phase="not")).entries
    assert [entry.cold for entry in entries] == [False, True]


def test_a_pass_keeps_the_files_order_or_spreads_the_calls():
    given = outline_of(shape(1, 8, 8, 2, order=[1, 2]), shape(1, 8, 9, 2, order=[0, 3])).entries
    assert sampling.call_order(given, {0: 2, 1: 2}) == [1, 0, 0, 1]
    spread = outline_of(shape(1, 8, 8, 3), shape(1, 8, 9, 3), shape(1, 99, 8)).entries
    assert sampling.call_order(spread, {0: 3, 1: 3, 2: 1}) == [0, 1, 0, 1, 0, 1, 2]


def test_a_large_model_is_sampled_but_stays_cold():
    entries = outline_of(shape(1, 4096, 4096, 1000), shape(1, 8, 8, 10**9)).entries
    assert host().l3_bytes < sampling.sample(entries[:1], 100, 8 << 30)[0] * 4096 * 4096 < sampling.MOST_BYTES
    assert sampling.sample(entries[1:], 100, 8 << 30)[1] <= sampling.MOST_CALLS + 1


def test_a_small_board_samples_fewer_layers(monkeypatch):
    monkeypatch.setenv("GEMMTUNE_MAX_MEMORY_BYTES", str(memory.of_sweep() + (128 << 20)))
    job = outline_of(shape(1, 2048, 2048, 500), shape(1, 512, 2048, 500), budget_s=600)
    calls = passes.sampled_calls(job, job.entries)
    assert calls[0] == calls[1] and 60 < 5 * calls[0] < 96  # MiB of weights
    job.request.check(Settings(max_memory_bytes="1.5 GiB"))


@pytest.mark.parametrize(
    ("fields", "request_fields", "stage", "steps"),
    [
        ({}, {}, gemm.Requantize, ""),
        ({"types": {"c": "int32"}}, {}, gemm.Accumulate, ""),
        ({"types": {"c": "float16"}, "epilogue": [{"op": "relu"}]}, {}, gemm.Dequantize, "relu"),
        ({"types": {"c": "float16"}, "epilogue": [{"op": "relu"}]}, {"epilogue": []}, gemm.Dequantize, ""),
        ({"epilogue": [{"op": "relu"}]}, {"quant": {"a_zero_point": 200}}, gemm.Accumulate, ""),
    ],
)
def test_the_request_overrides_the_file(fields, request_fields, stage, steps):
    [entry] = outline_of(shape(2, 8, 8, **fields), **request_fields).entries
    op = Layer(entry.shape, entry.form, 1).op
    assert (type(op.stage), str(op.epilogue)) == (stage, steps)


@pytest.mark.parametrize(
    "content", [files.BENCHDNN, files.qdq_onnx, files.dynamic_onnx], ids=["benchdnn", "qdq", "dynamic"]
)
def test_what_an_importer_gives_runs_with_the_files_types(content):
    first = listed(content() if callable(content) else content, batch=2, tokens=3)["shapes"][0]
    [entry] = outline_of(first).entries
    layer = Layer(entry.shape, entry.form, 1)
    c = layer.arrays[layer.op.result]
    assert {"a": layer.a.dtype.name, "b": layer.op.layer.weights.dtype.name, "c": c.dtype.name} == first["types"]


@pytest.mark.parametrize("c_type", ["int8", "int32", "float32"])
def test_onnx_runtimes_result_is_checked(c_type):
    package("onnxruntime")
    [entry] = outline_of(shape(5, 24, 40, batch=6, b_matrices=3, types={"c": c_type})).entries
    layer = Layer(entry.shape, entry.form, 1)
    graph = onnx_runtime.RuntimeGraph([layer, layer], "uint8", 1)
    assert graph.exact
    graph._results[layer].flat[0] += 2
    assert not graph._products[layer].is_exact(graph._results[layer])


class CancelsAtSecondShape(Control):
    reached = False

    def report(self, progress, result=None):
        self.reached |= "2 of" in result()["activity"]
        return self.reached

    def is_cancelled(self):
        return self.reached


def test_a_cancelled_job_keeps_its_winners_and_is_resumed():
    payload = {"shapes": [shape(16, 64, 128, 3), shape(16, 64, 64, 2)], "budget_s": 1.2, "threads": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys.modules["gemmtune.tasks.model.search"], "next_budget_s", lambda *_: 0.1)
        first = run_task("tune_model", payload | {"budget_s": 1000}, CancelsAtSecondShape())
    assert (first["cancelled"], first["passes"], first["shapes"][0]["status"]) == (True, [], "tuned")
    second = run_task("tune_model", payload, Control())
    assert (second["cancelled"], second["resumed"]) == (False, 1)
    assert second["shapes"][0]["tuning"] == first["shapes"][0]["tuning"]
    assert run_task("tune_model", payload | {"budget_s": 0.1}, Control())["resumed"] == 0


def test_a_winner_that_loses_in_a_cold_pass_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path))
    monkeypatch.setattr(outline, "host", lambda: dataclasses.replace(host(), l3_bytes=1024))
    monkeypatch.setattr(passes, "host", outline.host)
    payload = {"shapes": [shape(4, 32, 256, 2), shape(4, 32, 128, 2)], "budget_s": 1, "threads": 1}
    searched = [run_task("tune_model", payload | {"share": [index, 2]}, Control()) for index in range(2)]
    slow, fast = (part["found"][str(index)]["tuning"] for index, part in enumerate(searched))
    slow["best"]["plan"]["prefetch"], fast["best"]["plan"]["prefetch"] = 448, 320

    def made_up_seconds(contenders, *_, **__):
        seconds = {448: 2.0, 320: 0.5}
        turns = [[seconds.get(hasattr(run, "plan") and run.plan.prefetch, 1) for run in runs] for runs in contenders]
        return [np.array([turn] * 6) * 1e-6 for turn in turns]

    monkeypatch.setattr(passes, "in_turns", made_up_seconds)
    result = run_task("tune_model", payload | {"searched": searched}, Control())
    lost, held = result["shapes"]
    assert (lost["status"], lost["reason"], lost["plan"]["source"]) == ("model", passes.LOST_IN_THE_PASS, "model")
    assert (held["status"], held["plan"]["prefetch"]) == ("tuned", 320)
    assert (result["passes"][0]["before_s"], result["passes"][0]["after_s"]) == pytest.approx((4e-6, 3e-6))
    assert [record["id"] for record in records.list_records()] == [fast["record_id"]]


def test_shares_of_the_search_make_one_result():
    payload = {"shapes": [shape(4, 32, 48, 2), shape(4, 32, 16), shape(1, 8, 600_000)], "budget_s": 0.4, "threads": 1}
    searched = [
        json.loads(json.dumps(run_task("tune_model", payload | {"share": [i, 3]}, Control()))) for i in range(3)
    ]
    assert [list(part["found"]) for part in searched] == [["2"], ["0"], ["1"]]
    result = run_task("tune_model", payload | {"searched": searched}, Control())
    assert [each["status"] for each in result["shapes"]] == ["tuned", "tuned", "failed"]
    assert "overflow" in result["shapes"][2]["reason"]
    assert result["passes"][0]["timed_share"] < 0.5


def test_a_config_is_tuned_through_the_service(service):
    package("onnxruntime")
    shapes = service.post("/v1/shapes?tokens=1", content=json.dumps(LLAMA)).json()["shapes"]
    job = service.wait(service.ok("/v1/tune", {"shapes": shapes, "budget_s": 1, "threads": 1})["id"])
    assert job["state"] == "done", job["error"]
    result = job["result"]
    [decode] = result["passes"]
    assert (decode["phase"], decode["calls"], decode["weights"]) == ("decode", 22, "warm")
    left_out = " ".join(result["left_out"])  # as a busy machine makes it
    assert (decode["timed_calls"] == 22) != ("of the calls" in left_out)
    assert "ONNX Runtime" in left_out or (decode["onnxruntime"][-1]["exact"] and "ONNX Runtime" in result["summary"][0])
    assert [each["shape"] for each in result["shapes"]] == shapes
    assert sum(each["share"] or 0 for each in result["shapes"]) == pytest.approx(1)
    assert result["shapes"][0]["plan"]["n_block"] % 16 == 0  # whole heads, for its RoPE


def test_a_bad_shape_is_refused_by_its_place(service):
    def refusal(second, **fields):
        return service.refused("/v1/tune", {"shapes": [shape(1, 2, 3), second], **fields})

    assert refusal(shape(1, 0, 3)).startswith("shapes.1.n:")
    assert refusal(shape(1, 2, 3, epilogue=[{"op": "sing"}])).startswith("shapes.1.epilogue:")
    assert "past the limit" in refusal(shape(10**6, 10**6, 10**6))
    assert refusal(shape(1, 3, 3), quant={"a_scale": 1, "b_scale": [1, 2]}).startswith("shapes.1: 1x3x3: quant.b_scale")
    assert refusal(shape(1, 2, 3), m=4) == "m: unknown field"


def test_the_command_lists_and_tunes_a_file(tmp_path, capsys):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    assert main(["tune", str(tmp_path)]) == 2
    assert "--dim tokens=N" in capsys.readouterr().err
    assert main(["tune", str(tmp_path), "--dim", "tokens=7", "--list"]) == 0
    assert "layers.*.gate" in capsys.readouterr().out
    (tmp_path / "list").write_text("name,m,n,k\n[red]first,4,32,16\nempty,0,1,1")
    assert main(["tune", str(tmp_path / "list"), "--budget", "0.3", "--threads", "1"]) == 0
    output = capsys.readouterr().out
    assert all(text in output for text in ("before tuning", "[red]first", "line 3"))


def test_only_a_models_name_is_sent_to_the_hub(tmp_path, monkeypatch, capsys):
    (config := tmp_path / "config.json").write_text(json.dumps(LLAMA))
    asked = []
    monkeypatch.setattr(package("huggingface_hub"), "hf_hub_download", lambda *names: asked.append(names) or config)
    no_checkpoint = SimpleNamespace(files_metadata={})
    monkeypatch.setattr(package("huggingface_hub"), "get_safetensors_metadata", lambda name: no_checkpoint)
    assert main(["tune", "models/missing.onnx"]) == main(["tune", "12x34"]) == 2
    assert main(["tune", "owner/model-1.5", "--dim", "tokens=1", "--list", "--json"]) == 0
    assert asked == [("owner/model-1.5", "config.json")]
    assert len(json.loads(capsys.readouterr().out)["shapes"]) == 8
