"""`gemmtune export` and /v1/export: each source of products, and which plans count as measured."""

import copy
import io
import json
import math
import zipfile
from pathlib import Path

import pytest

from gemm.cpu import preset
from gemm.plan import choose
from gemm.spec import Problem, Workload
from gemm.tune import records
from gemmtune.cli import main
from tests.live import serve

ROPE = [{"op": "rope", "head_dim": 16}]
PROBLEM = {"m": 8, "n": 64, "k": 48}
CONFIG = {
    "model_type": "llama", "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4,
    "num_key_value_heads": 2, "num_hidden_layers": 2, "vocab_size": 100,
}  # fmt: skip


def plans(manifest):
    return [plan for kernel in manifest["kernels"] for plan in kernel.get("plans", ())]


def bases(manifest):
    return [plan["basis"] for plan in plans(manifest)]


def download(service, body):
    reply = service.post("/v1/export", json=body)
    assert (reply.status_code, reply.headers["content-type"]) == (200, "application/zip"), reply.text
    name = body.get("name", "kernels")
    manifest = json.loads(zipfile.ZipFile(io.BytesIO(reply.content)).read(f"{name}/manifest.json"))
    assert reply.headers["content-disposition"] == f'attachment; filename="{name}.zip"'
    assert int(reply.headers["x-measured-plans"]) == bases(manifest).count("measured")
    assert int(reply.headers["x-predicted-plans"]) == bases(manifest).count("predicted")
    return manifest


def is_part(plan, whole):
    return plan.items() <= whole.items()


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("GEMMTUNE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def call(*words, status=0):
        got, output = main([str(word) for word in words]), capsys.readouterr()
        assert got == status, output.err
        return output.err if status else json.loads(output.out) if "--json" in words else output.out

    return call


@pytest.fixture(scope="module")
def job(service):
    body = PROBLEM | {"budget_s": 0.5, "epilogue": ROPE, "a_dtype": "uint8", "threads": 1}
    tuned = service.wait(service.ok("/v1/tune", body)["id"])
    tuned["result"]["conclusive"] = True  # on a busy machine it may not have been
    return tuned


def moved(job, name):
    """A record as a board with that preset's CPU would have stored it, with blocks that the model does not choose."""
    cpu, record = preset(name), records.from_result(copy.deepcopy(job["result"]))
    record["machine"] |= {key: getattr(cpu, key) for key in record["machine"].keys() & vars(cpu).keys()}
    record["machine"] |= {"cpu": "board", "features": sorted(cpu.features)}
    record["best"]["plan"] = choose(Workload(Problem(**PROBLEM), threads=1), cpu, overrides={"k_block": 16}).to_dict()
    return {key: value for key, value in record.items() if key != "timed"} | {"workload": "requantize(onnx)"}


def test_a_job_gives_its_winner_with_its_steps_and_types(service, job):
    manifest = download(service, {"tuning": job, "name": "layer"})
    (kernel,), (plan,) = manifest["kernels"], plans(manifest)
    assert (kernel["steps"], kernel["a_dtype"], kernel["c_dtype"]) == ("rope(16)", "uint8", "uint8")
    assert (plan["basis"], plan["median_s"]) == ("measured", job["result"]["best"]["median_s"])
    assert is_part(plan["plan"], job["result"]["best"]["plan"])
    stored = service.ok(f"/v1/jobs/{job['id']}")
    assert download(service, {"job": job["id"]}) == download(service, {"tuning": stored})


@pytest.mark.parametrize(
    ("change", "reason"), [({"conclusive": False}, "too little time"), ({"a_dtype": None}, "kept no types")]
)
def test_a_doubtful_winner_only_lends_its_plan(service, job, change, reason):
    (plan,) = plans(download(service, {"tuning": job | {"result": job["result"] | change}}))
    assert (plan["basis"], reason in plan["reason"]) == ("predicted", True)
    assert is_part(plan["plan"], job["result"]["best"]["plan"])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"cpu": "cortex-a72"}, "measured on another CPU"),
        ({"l2_bytes": 12345 << 10}, "measured on another CPU"),
        ({"epilogue": []}, "was tuned for rope(16)+requantize"),
        ({"a_dtype": "float32"}, "tuned for uint8 A"),
        ({"cold": True}, "tuned with warm weights"),
        ({"encoding": "nbits4-16", "a_dtype": "float32"}, "winner is for int8 weights"),
        ({"plan": {"k_block": 16}}, "was given"),
    ],
)
def test_what_was_not_timed_is_predicted(service, job, change, reason):
    (plan,) = plans(download(service, {"job": job["id"]} | change))
    assert plan["basis"] == "predicted"
    assert reason in plan["reason"]
    assert "median_s" not in plan


def test_a_job_of_many_shapes(service):
    shapes = [{"m": m, "n": 96, "k": 80, "names": ["fc"]} for m in (1, 30, 31)]
    tuned = service.wait(service.ok("/v1/tune", {"shapes": shapes, "budget_s": 3, "threads": 1})["id"])
    manifest = download(service, {"job": tuned["id"]})
    assert [kernel["name"] for kernel in manifest["kernels"]] == ["fc"]
    assert "predicted" in bases(manifest)
    for plan, shape in zip(plans(manifest), tuned["result"]["shapes"], strict=True):
        cut_to_own_rows = {"m_block": plan["plan"]["m_block"]} if shape["status"] == "shared" else {}
        assert is_part(plan["plan"], shape["plan"] | cut_to_own_rows)
        assert (plan["basis"] == "measured") == (shape["status"] == "tuned" and shape["tuning"]["conclusive"])


def test_a_fleets_job_needs_the_cpu_of_one_machine(service, job):
    tuning = {"kind": "machines", "machines": [moved(job, "graviton2"), moved(job, "graviton3")]}
    assert "several machines" in service.refused("/v1/export", {"tuning": tuning})
    assert bases(download(service, {"tuning": tuning, "cpu": "graviton3"})) == ["measured"]


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        ({}, 422, "body: give m, n and k"),
        ({"m": 1, "n": 2}, 422, "k: a problem needs"),
        (PROBLEM | {"job": "x", "name": 'a"\r\n'}, 404, "job: "),
        (PROBLEM | {"name": 'a"\r\n'}, 422, "name: must be"),
        (PROBLEM | {"shapes": [PROBLEM]}, 422, "shapes: cannot be used with m"),
        (PROBLEM | {"cpu": "gravitone3"}, 422, "graviton3"),
        (PROBLEM | {"cpu": "spacemit-k1", "system": "macos"}, 422, "not for riscv64"),
        (PROBLEM | {"cpu": "hexagon-v68", "a_dtype": "float32"}, 422, "not offered on Hexagon"),
        (PROBLEM | {"plan": {"kernel": "none"}}, 422, "cannot run on"),
        (PROBLEM | {"n": 40, "epilogue": ROPE}, 422, "head_dim"),
        ({"m": 1, "n": 1 << 22, "k": 1 << 16}, 422, "past the limit"),
        ({"shapes": [PROBLEM] * 513}, 422, "GEMMTUNE_MAX_BUNDLE_PLANS"),
        ({"records": ["none"]}, 404, "records: 'none' is not among"),
        ({"tuning": {"some": 1}}, 422, "tuning: must be a tuning job"),
        ({"tuning": {"state": "failed", "result": None}}, 422, "without a winner"),
        ({"tuning": {"machine": 1, "shapes": 2}}, 422, "tuning: "),
        (PROBLEM | {"encoding": "Q3_K"}, 422, "encoding: must be one of"),
        (PROBLEM | {"encoding": "Q4_0"}, 422, "multiple of 32 for Q4_0"),
        (PROBLEM | {"encoding": "nbits4-16", "b_dtype": "int8"}, 422, "cannot be used with b_dtype"),
        (PROBLEM | {"encoding": "nbits4-16", "a_dtype": "int8"}, 422, "a_dtype"),
        (PROBLEM | {"encoding": "nbits4-16", "quant": {"b_scale": 1}}, 422, "hold their scales"),
        ({"loops": [{"steps": []}]}, 422, "at least one step"),
    ],
)
def test_refusals(service, body, status, detail):
    assert detail in service.refused("/v1/export", body, status)


@pytest.mark.parametrize(
    "change", [{"arch": "vax"}, {"features": ["amx"]}, {"vector_bits": 4096}, {"l1_bytes": 0}, {"llvm_name": 'a"b'}]
)
def test_a_machine_that_cannot_exist_is_refused(service, job, change):
    record = moved(job, "graviton3")
    record["machine"] |= change
    assert f"machine.{next(iter(change))}" in service.refused("/v1/export", {"tuning": record})


def test_a_job_must_have_ended_with_a_winner():
    with serve() as service:
        running, queued = (service.ok("/v1/tune", PROBLEM | {"m": 512, "budget_s": 60})["id"] for _ in range(2))
        assert "wait until it has ended" in service.refused("/v1/export", {"job": running}, 409)
        service.ok(f"/v1/jobs/{queued}/cancel", {})
        assert "without a winner" in service.refused("/v1/export", {"job": queued}, 409)


def test_winners_from_a_board_are_exported_here(cli, job, tmp_path):
    record = moved(job, "graviton3")
    (tmp_path / "winners.json").write_text(json.dumps({"format": 1, "records": [record]}), "utf-16")
    manifest = cli("export", "winners.json", "--json")
    (plan,) = plans(manifest)
    assert (manifest["target"]["cpu"], manifest["target"]["arch"]) == ("board", "aarch64")
    assert (plan["basis"], plan["measured_on"], plan["plan"]["k_block"]) == ("measured", "board", 16)
    assert manifest["kernels"][0]["rounding"] == "onnx"

    quant = json.dumps({"a_scale": 1, "b_scale": 1, "c_scale": 1, "rounding": "onnx"})
    by_shape = ("export", "8x64x48", "--quant", quant, "--a-dtype", "uint8", "--json", "--cpu")
    assert bases(cli(*by_shape, "graviton3")) == ["predicted"]
    cli("records", "import", "winners.json")
    assert plans(cli(*by_shape, "graviton3")) == [plan]
    (lent,) = plans(cli("export", "8x64x48", "--json", "--cpu", "graviton3"))
    assert (lent["basis"], lent["plan"]["k_block"]) == ("predicted", 16)
    assert lent["reason"] == "the plan was tuned for requantize(onnx) and tuned for uint8 A"
    assert bases(cli(*by_shape, "graviton2")) == ["predicted"]
    assert cli("export", records.id_of(record), "--json") == manifest


def test_a_winner_of_another_version_is_kept_and_not_called_measured(cli, job, tmp_path):
    record = moved(job, "graviton2")
    record["machine"]["generator"] = "older"
    (tmp_path / "old.json").write_text(json.dumps(record))
    (plan,) = plans(cli("export", "old.json", "--json"))
    assert (plan["basis"], plan["plan"]["k_block"]) == ("predicted", 16)


def test_a_result_holds_only_the_names_of_its_steps(cli, job, tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(job["result"]))
    assert "tuned with the steps rope(16): give them" in cli("export", "result.json", status=2)
    assert bases(cli("export", "result.json", "--epilogue", json.dumps(ROPE), "--json")) == ["measured"]


def test_the_flags_of_tune_find_its_winner(cli, job):
    records.write(records.from_result(job["result"]))
    assert "measured: " in cli("export", "8x64x48", "--epilogue", json.dumps(ROPE), "--a-dtype", "uint8")


def test_a_model_becomes_a_zip_whose_example_passes(cli, tmp_path, target_named):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    loop = json.dumps([{"op": "silu"}])
    assert "not covered" in cli("export", "config.json", "--dim", "tokens=4", "--loop", loop, "-o", "out/tiny.zip")
    zipfile.ZipFile(tmp_path / "out/tiny.zip").extractall(tmp_path)
    kernels = {each["name"]: each for each in json.loads((tmp_path / "kernels/manifest.json").read_text())["kernels"]}
    assert (kernels["layers_q"]["steps"], [plan["m"] for plan in kernels["layers_q"]["plans"]]) == ("rope(16)", [1, 4])
    target_named("native").build(tmp_path / "kernels", "-O0")
    assert target_named("native").run(tmp_path / "kernels", "--no-timing").stdout.endswith(b"17 right, 0 wrong\n")


def test_shapes_that_differ_in_m_share_a_kernel(cli):
    (kernel,) = cli("export", "1x32x16", "9x32x16", "--batch", 2, "--multi", 3, "--json")["kernels"]
    assert (kernel["multi"], [plan["m"] for plan in kernel["plans"]]) == (3, [2, 18])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "name what to export"),
        (("1x2x3", "a.csv"), "give one file"),
        (("1x2x3", "--dim", "m=1"), "--dim is for"),
        (("missing.json",), "is not MxNxK"),
        (("1x2x3x1x1-" + "0" * 16,), "not among the stored records"),
    ],
)
def test_the_command_refuses_and_writes_nothing(cli, tmp_path, words, message):
    assert message in cli("export", *words, status=2)
    assert not (tmp_path / "kernels").exists()


def test_the_program_in_the_manual_runs_on_arm(cli, tmp_path, target_named):
    target, manual = target_named("graviton3"), (Path(__file__).parents[2] / "docs/guides/ship-c.md").read_text()
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    cli("export", "config.json", "--dim", "tokens=1", "--cpu", "graviton3", "--name", "smol")
    (tmp_path / "smol/example.c").write_text(manual.split("```c\n")[1].partition("```")[0])
    target.build(tmp_path / "smol", "-O0")
    assert target.run(tmp_path / "smol").stdout == f"{math.cos(7):.4f}\n".encode()


def test_a_bundle_says_what_was_assumed(service):
    shape = {"m": 1, "n": 16, "k": 16, "assumed": ["The family is not known."]}
    assert download(service, {"shapes": [shape]})["warnings"] == ["Assumed: The family is not known."]


def test_each_tensor_is_exported_in_its_own_type(cli, tmp_path):
    shape = {"m": 1, "n": 16, "k": 256, "b_matrices": 1}
    shapes = [shape | {"types": {"a": "float32", "b": name, "c": "float32"}} for name in ("q4_0", "q6_K", "q2_K")]
    shapes.append(shape | {"types": {"a": "float16"}, "blocks": {"bits": 4, "size": 64, "zero_points": True}})
    (tmp_path / "shapes.json").write_text(json.dumps(shapes))
    assert "Warning: The kernels take int8 weights where the model's are in q2_K." in cli("export", "shapes.json")
    kernels = json.loads((tmp_path / "kernels/manifest.json").read_text())["kernels"]
    assert [kernel["b_dtype"] for kernel in kernels] == ["Q4_0", "Q6_K", "int8", "nbits4-64zh"]
    assert [kernel["a_dtype"] for kernel in kernels] == ["float32", "float32", "float32", "float16"]
    assert "q2_K, q4_0, q6_K." in cli("export", "shapes.json", "--b-dtype", "int8", "--json")["warnings"][0]
