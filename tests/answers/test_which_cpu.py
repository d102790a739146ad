import json
from pathlib import Path

import pytest

from gemm.cpu import preset
from gemm.plan import predict
from gemm.spec import Encoding, Problem, Workload
from gemm.tune import records
from gemmtune.schemas.host import describe_cpu
from tests.importers.files import gguf_header

GRAVITONS = ("--cpu", "graviton2", "--cpu", "graviton3", "--cpu", "graviton4")
CONFIG = {
    "model_type": "llama", "hidden_size": 1024, "intermediate_size": 2816, "num_hidden_layers": 12,
    "num_attention_heads": 16, "vocab_size": 8000, "torch_dtype": "bfloat16",
}  # fmt: skip
ROUTE = "/v1/plan/model"


def test_a_model_on_three_cpus_by_command_and_by_route(cli, service):
    Path("config.json").write_text(json.dumps(CONFIG))
    words = ("plan", "config.json", *GRAVITONS, "--threads", "1,80")
    reply, text = json.loads(cli(*words, "--json")), cli(*words)
    listing = service.post("/v1/shapes?tokens=128", json=CONFIG).json()
    body = {name: listing[name] for name in ("shapes", "not_covered")}
    answer = service.ok(ROUTE, body | {"cpus": GRAVITONS[1::2], "threads": [1, 80]})
    assert all(answer[name] == reply[name] for name in ("cpus", "shapes", "not_covered"))

    for cpu, most in zip(reply["cpus"], (64, 64, 80), strict=True):
        prompt, decoding = cpu["phases"]
        assert [each["threads"] for each in prompt["by_threads"]] == [1, most]
        assert (prompt["calls"], prompt["weights"]) == (12 * 7 + 1, "cold")
        assert (prompt["by_threads"][0]["bound"], decoding["by_threads"][0]["bound"]) == ("compute", "memory")
        assert f"{prompt['by_threads'][0]['predicted_s'] * 1e3:.4g} ms, compute" in text
    assert all(part in text for part in ("attention", "bfloat16", "has 128 tokens", "graviton2 has 64 cores"))
    assert "has 128 tokens" not in cli(*words, "--dim", "tokens=16")


def test_a_total_is_the_sum_of_the_cost_models_predictions(service):
    shape = {"m": 4, "n": 2048, "k": 2048, "types": {"b": "q4_k"}}
    shapes = [shape | {"count": 3, "phase": "fits"}, shape | {"count": 20, "phase": "does not"}]
    (cpu,) = service.ok(ROUTE, {"shapes": shapes, "cpus": ["graviton3"], "threads": [4]})["cpus"]
    for phase, count, cold in zip(cpu["phases"], (3, 20), (False, True), strict=True):
        encoding, problem = Encoding.named("Q4_K"), Problem(4, 2048, 2048)
        workload = Workload(problem, "float32", encoding, "dequantize", None, "float32", threads=4, cold=cold)
        assert phase["weight_bytes"] == count * workload.weight_bytes
        assert phase["by_threads"][0]["predicted_s"] == count * predict(workload, preset("graviton3")).seconds


def test_each_tensor_has_its_own_encoding_and_what_cannot_run_is_in_no_total(cli, service):
    Path("model.gguf").write_bytes(gguf_header(types={"blk.0.ffn_up": "Q4_0"}))
    reply = json.loads(cli("plan", "model.gguf", "--cpu", "graviton3", "--threads", 1, "--json"))
    assert {shape["types"] for shape in reply["shapes"]} == {"float32×Q4_0", "float32×Q8_0"}

    shapes = [{"m": 1, "n": 64, "k": 100, "epilogue": [{"op": "nonsense"}]}, {"m": 1, "n": 64, "k": 64, "count": 5}]
    reply = service.ok(ROUTE, {"shapes": shapes})
    assert [entry["what"] for entry in reply["not_covered"]] == ["1x64x100"]
    assert reply["cpus"][0]["phases"][0]["calls"] == 5


def test_a_run_of_the_same_work_on_the_same_cpu_stands_beside_the_prediction(service):
    sizes = {"m": 3, "n": 80, "k": 56}
    run = service.ok("/v1/run", sizes | {"threads": 1, "budget_s": 0.01})
    others = [
        sizes | {"batch": 2},
        sizes | {"epilogue": [{"op": "mulf", "rhs": 2.0}]},
        sizes | {"types": {"c": "int32"}},
    ]
    body = {"shapes": [sizes | {"count": 7}, *others], "cpus": ["host", "cortex-a53"], "threads": [1]}
    here, there = (cpu["phases"][0]["by_threads"][0] for cpu in service.ok(ROUTE, body)["cpus"])
    assert [each["measured"] and each["measured"]["id"] for each in here["products"]] == [run["id"], None, None, None]
    assert here["measured"]["seconds"] == 7 * run["timings"]["median_s"]
    assert here["measured"]["share"] == 7 * here["products"][0]["predicted_s"] / here["predicted_s"]
    assert there["measured"] is None


def test_an_imported_record_counts_for_its_cpu_and_its_threads(cli):
    exported = Path(__file__).parents[1] / "released" / "files" / "records"
    record = json.loads(min(exported.glob("*.json")).read_text())
    record["machine"] |= describe_cpu(preset("graviton3")).model_dump(include=set(record["machine"]))
    record["best"] |= {"median_s": 0.25, "plan": record["best"]["plan"] | {"threads": 2}}
    problem = {"m": 8, "n": 64, "k": 32, "batch": 1, "multi": 1}
    records.write(record | {"problem": problem, "workload": "requantize(gemmlowp)", "weights": "warm", "threads": 4})
    Path("shapes.csv").write_text("m,n,k\n8,64,32\n")
    words = ("plan", "shapes.csv", *GRAVITONS[:4], "--threads", "1,2,4,8")
    second, third = (cpu["phases"][0]["by_threads"] for cpu in json.loads(cli(*words, "--json"))["cpus"])
    assert [each["measured"] and each["measured"]["seconds"] for each in third] == [None, 0.25, 0.25, None]
    assert third[1]["products"][0]["measured"]["source"] == "record"
    assert not any(each["measured"] for each in second)
    assert "measured 250 ms" in cli(*words)


def test_one_shape_on_several_cpus(cli):
    replies = json.loads(cli("plan", "8x64x64", *GRAVITONS, "--cold", "--json"))
    assert replies == [json.loads(cli("plan", "8x64x64", "--cpu", cpu, "--cold", "--json")) for cpu in GRAVITONS[1::2]]
    lines = [line.split() for line in cli("plan", "8x64x64", *GRAVITONS, "--cold").splitlines()]
    assert ["kernel", *(reply["plans"]["model"]["kernel"] for reply in replies)] in lines


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cpus": ["gravitron3"]}, "Did you mean graviton3"),
        ({"cpus": ["host"] * 9}, "cpus"),
        ({"threads": [257]}, "GEMMTUNE_MAX_THREADS"),
        ({"shapes": [{"m": 1, "n": 1 << 25, "k": 1}]}, "shapes.0.n"),
        ({"shapes": [{"m": 1, "n": 1, "k": 1}] * 4097}, "GEMMTUNE_MAX_SHAPES"),
        ({"shapes": [{"m": 1, "n": 1, "k": 1}] * 2000, "cpus": ["graviton3"]}, "14,000 predictions"),
    ],
)
def test_refusals(service, change, cause):
    assert cause in service.refused(ROUTE, {"shapes": [{"m": 1, "n": 8, "k": 8}]} | change)


def test_no_flag_is_silently_dropped(cli):
    assert "--l2" in cli("plan", "config.json", "--l2", "1MiB", status=2)
    assert "--threads" in cli("plan", "8x8x8", "--threads", "1,2", status=2)
    assert "MxNxK" in cli("plan", "8x8", status=2)
