import io
import json
import socket

import numpy as np
import pytest

from gemm import reference
from gemm.ops import Product
from gemm.spec import stage_from_keywords
from gemmtune.tasks import run_task
from gemmtune.tasks.control import Control
from tests.live import array, tensor

RANDOM = np.random.default_rng(0)
A, B = RANDOM.integers(-128, 128, (2, 5, 40), np.int8), RANDOM.integers(-128, 128, (40, 24), np.int8)
BIAS = RANDOM.integers(-999, 999, 24, np.int32)
SCALES = {"a_scale": 0.02, "b_scale": np.linspace(0.001, 0.002, 24).tolist()}
REQUANTIZE = SCALES | {"c_scale": 0.05, "a_zero_point": 3, "c_zero_point": -7}
TENSORS = {"a": tensor(A), "b": tensor(B), "bias": tensor(BIAS)}
SMALL = {"m": 5, "n": 192, "k": 40}


def expected(quant, bias=BIAS):
    return reference.matmul(A, B, stage_from_keywords(**quant), bias)


def test_a_problem_is_verified_timed_and_stored(service):
    reply = service.ok("/v1/run", SMALL | {"batch": 2, "label": "first"})
    timings, work = reply["timings"], reply["workload"]
    assert reply["verified"] and "c" not in reply
    assert 0 < timings["low_s"] <= timings["median_s"] <= timings["high_s"]
    assert reply["gops"] == pytest.approx(2 * 2 * 5 * 192 * 40 / timings["median_s"] / 1e9)
    assert (timings["weights"], reply["plan"]["source"], reply["planned_for"]) == ("warm", "model", None)
    assert reply["host"]["name"] == socket.gethostname()
    assert (work["c_dtype"], work["quant"]["b_scale"], work["bias"]) == ("int8", "per_column", True)
    stored = service.ok(f"/v1/runs/{reply['id']}")
    assert (stored["label"], stored["median_s"], stored["batch"]) == ("first", timings["median_s"], 2)


def test_the_budget_bounds_the_samples(service):
    assert service.ok("/v1/run", SMALL | {"budget_s": 1e-9})["timings"]["samples"] == 1
    assert service.refused("/v1/run", SMALL | {"budget_s": 11}).startswith("budget_s:")


def test_nested_lists_without_a_quant_give_the_sums(service):
    reply = service.ok("/v1/run", {"a": [[127, 127]], "b": [[127], [127]]})
    np.testing.assert_array_equal(array(reply["c"]), np.int32([[32258]]), strict=True)


@pytest.mark.parametrize("quant", [{"a_zero_point": 3}, SCALES, REQUANTIZE, {"multiplier": 1 << 30, "shift": -9}])
def test_the_stage_follows_from_the_quant(service, quant):
    reply = service.ok("/v1/run", TENSORS | {"quant": quant})
    np.testing.assert_array_equal(array(reply["c"]), expected(quant), strict=True)


def test_a_wrong_result_is_not_called_verified(monkeypatch):
    bind = Product.bind

    def bind_elsewhere(self, arrays, plan):
        return bind(self, arrays | {self.result: arrays[self.result].copy()}, plan)

    monkeypatch.setattr(Product, "bind", bind_elsewhere)
    assert run_task("run", SMALL, Control())["verified"] is False


def test_another_cpus_plan_does_not_pass_as_its_timing(service):
    reply, host = service.ok("/v1/run", SMALL | {"cpu": "raspberry-pi-4"}), service.ok("/v1/host")
    assert reply["host"].items() <= host.items()
    assert reply["plan"]["kernel"] in host["kernels"]
    assert reply["planned_for"]["l2_bytes"] == 1 << 20
    assert f"not a timing of {reply['planned_for']['cpu']}" in reply["notes"][0]


def test_given_caches_give_the_models_plan_for_them(service):
    problem = {"m": 8, "n": 512, "k": 512, "l1_bytes": "4 KiB", "l2_bytes": 32768}
    assert service.ok("/v1/run", problem)["plan"].items() <= service.ok("/v1/plan", problem)["plans"]["model"].items()


def test_a_returned_plan_can_be_sent_back_whole_or_in_part(service):
    planned = service.ok("/v1/plan", SMALL | {"l2_bytes": 4096})["plans"]["arm_gemm"]
    ran = service.ok("/v1/run", SMALL | {"plan": planned})["plan"]
    assert (ran["source"], ran["n_block"], ran["kernel"]) == ("caller", planned["n_block"], planned["kernel"])
    assert service.ok("/v1/run", SMALL | {"plan": ran})["plan"] == ran
    rounded = service.ok("/v1/run", SMALL | {"plan": {"n_block": 61}})["plan"]
    assert rounded["n_block"] % rounded["tile"]["out_width"] == 0
    assert "61" in rounded["warnings"][0]


def test_a_cold_timing_says_so(service):
    reply = service.ok("/v1/run", {"m": 1, "n": 1024, "k": 1024, "cold": True})
    assert (reply["timings"]["weights"], reply["verified"]) == ("cold", True)


def test_an_epilogue_sees_the_dequantized_sums(service):
    residual = RANDOM.standard_normal((5, 24), np.float32)
    steps = [{"op": "mulf", "rhs": 0.5}, {"op": "addf", "rhs": tensor(residual)}]
    reply = service.ok("/v1/run", TENSORS | {"quant": SCALES, "epilogue": steps})
    np.testing.assert_array_equal(array(reply["c"]), expected(SCALES) * np.float32(0.5) + residual, strict=True)
    assert (reply["verified"], reply["workload"]["epilogue"]) == (True, "mulf+addf")


@pytest.mark.parametrize("caches", [{}, {"l2_bytes": 4096}])
def test_with_rope_an_n_block_holds_whole_heads(service, caches):
    steps = [{"op": "rope", "head_dim": 96, "mode": "neox"}]
    reply = service.ok("/v1/run", SMALL | caches | {"epilogue": steps, "plan": {"n_block": 64}})
    assert reply["verified"]
    assert reply["plan"]["n_block"] % 96 == 0


def test_packed_weights_bring_their_bias_and_quant_and_can_take_others(service):
    packed = service.ok("/v1/pack", {"b": tensor(B), "bias": tensor(BIAS), "quant": REQUANTIZE, "label": "wq"})
    body = {"a": tensor(A), "weights": packed["id"]}
    np.testing.assert_array_equal(array(service.ok("/v1/run", body)["c"]), expected(REQUANTIZE))
    other = service.ok("/v1/run", body | {"bias": tensor(-BIAS), "quant": {}})
    np.testing.assert_array_equal(array(other["c"]), expected({}, -BIAS))
    assert service.ok("/v1/run", {"m": 3, "weights": packed["id"]})["verified"]
    assert [item["id"] for item in service.ok("/v1/weights?label=wq")["items"]] == [packed["id"]]
    assert service.delete(f"/v1/weights/{packed['id']}").status_code == 204
    assert service.refused("/v1/run", body, 404).startswith("weights:")
    assert not list(service.home.glob(f"weights/{packed['id']}*"))


def test_damaged_weights_are_refused(service):
    id = service.ok("/v1/pack", {"b": tensor(B)})["id"]
    (service.home / "weights" / f"{id}.packed").write_bytes(b"not weights")
    detail = service.refused("/v1/run", {"m": 1, "weights": id}, 409)
    assert detail.startswith("weights:") and str(service.home) not in detail


def test_the_arm_gemm_buffer(service):
    tile = {"out_height": 4, "out_width": 2, "k_unroll": 2}
    body = {"b": [[1], [2], [3]], "bias": [100], "quant": {"a_zero_point": 2, "b_zero_point": 1}, "tile": tile}
    packed = array(service.ok("/v1/pack", body | {"layout": "arm_gemm"})["packed"])
    assert packed.tolist() == [3 * 2 * 1 - 2 * 6 + 100, 0, 0, 0, 1, 2, 0, 0, 3, 0, 0, 0]


def test_tensors_travel_as_npy_and_npz(service):
    def saved(save, *arrays, **members):
        save(file := io.BytesIO(), *arrays, **members)
        return file.getvalue()

    body = saved(np.savez, a=A, b=B, bias=BIAS, **{f"quant.{name}": value for name, value in REQUANTIZE.items()})
    files = np.load(io.BytesIO(service.post("/v1/run", content=body, headers={"Accept": "application/x-npz"}).content))
    np.testing.assert_array_equal(files["c"], expected(REQUANTIZE), strict=True)
    assert json.loads(str(files["reply"]))["verified"]

    id = service.post("/v1/pack", content=saved(np.save, np.asfortranarray(B))).json()["id"]
    options = {"params": {"request": json.dumps({"weights": id})}, "headers": {"Accept": "application/x-npy"}}
    c = np.load(io.BytesIO(service.post("/v1/run", content=saved(np.save, A), **options).content))
    np.testing.assert_array_equal(c, expected({}, None), strict=True)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"n": 1, "k": 1}, "m"),
        (SMALL | {"m": 0}, "m"),
        (SMALL | {"m": "5"}, "m"),
        (SMALL | {"m": True}, "m"),
        (SMALL | {"M": 5}, "M"),
        (SMALL | {"l2_bytes": "big"}, "l2_bytes"),
        (SMALL | {"cpu": "gravitron3"}, "cpu"),
        (SMALL | {"plan": {"nblock": 64}}, "plan.nblock"),
        (SMALL | {"plan": {"kernel": "none"}}, "plan.kernel"),
        (SMALL | {"quant": {"scale": 1}}, "quant.scale"),
        (SMALL | {"quant": SCALES | {"a_scale": 0}}, "quant.a_scale"),
        (SMALL | {"quant": SCALES | {"b_scale": [1, -1]}}, "quant.b_scale"),
        (SMALL | {"quant": SCALES}, "quant.b_scale"),
        (SMALL | {"quant": {"c_scale": 1}}, "quant.a_scale"),
        (SMALL | {"epilogue": [{"op": "fly"}]}, "epilogue"),
        (SMALL | {"epilogue": [{"op": "relu"}], "quant": {"multiplier": 1, "shift": 0}}, "quant.multiplier"),
        (SMALL | {"quant": {"b_zero_point": [[1], [1, 2]]}}, "quant.b_zero_point"),
        ({"m": 1, "n": 1, "k": 1 << 23}, "k"),
        ({"a": [[1]]}, "b"),
        ({"a": [[128]], "b": [[1]]}, "a"),
        ({"a": [1], "b": [[1]]}, "a"),
        ({"a": [[1, 2]], "b": [[1]]}, "a"),
        ({"a": [[1]], "b": [[1]], "n": 2}, "b"),
        ({"a": [[1]], "b": [[]]}, "b"),
        ({"a": [[1]], "b": tensor(np.ones((1, 1), np.int32))}, "b"),
        ({"a": tensor(np.ones((1, 1), np.int32)), "b": [[1]]}, "a"),
        ({"a": [[1]], "b": [[1]], "bias": [10**10]}, "bias"),
        ({"a": [[1]], "b": [[1]], "bias": [1, 2]}, "bias"),
        ({"a": [[1]], "b": [[1]], "quant": {"a_zero_point": 200}}, "quant.a_zero_point"),
    ],
)
def test_bad_input_names_its_field(service, body, field):
    reply = service.post("/v1/run", json=body)
    assert reply.status_code == 422
    assert [error["field"] for error in reply.json()["errors"]] == [field], reply.text
    assert reply.json()["detail"].startswith(field)


def test_a_sum_that_could_overflow_is_refused(service):
    assert "int32" in service.refused("/v1/run", {"a": [[1]], "b": [[-128]], "bias": [2**31 - 1]})


def test_weights_are_an_id_and_never_a_path(service):
    service.refused("/v1/run", {"m": 1, "weights": "../service.sqlite3"}, 404)
