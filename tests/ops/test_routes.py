import numpy as np
import pytest

import gemm
from tests.live import array, tensor

X = np.linspace(-1, 1, 2 * 3 * 2 * 8, dtype=np.float16).reshape(2, 3, 2, 8)
CONFIG = {"head_dim": 8, "rope_scaling": {"type": "linear", "factor": 2}}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"mode": "normal", "n_dims": 4}, lambda: gemm.Rope(mode="normal", n_dims=4)(X, [0, 1, 2])),
        ({"hf_config": CONFIG, "positions": [9, 4, 7]}, lambda: gemm.Rope(freq_scale=0.5)(X, [9, 4, 7])),
        ({"mode": "mrope", "sections": [2, 1, 1, 0]}, lambda: gemm.Rope()(X, [0, 1, 2])),
        ({"weights": tensor(X[0, :, 0])}, lambda: gemm.rope_with_weights(X, X[0, :, 0])),
    ],
)
def test_rope_returns_the_library_s_result(service, fields, expected):
    reply = service.ok("/v1/rope", {"x": tensor(X)} | fields)
    assert reply["verified"]
    np.testing.assert_array_equal(array(reply["out"]), expected(), strict=True)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"op": "divsi", "lhs": [[7, -7], [9, 1]], "rhs": [2, 0]}, np.int32([[3, 0], [4, 0]])),
        ({"op": "subf", "lhs": 1, "rhs": [0.5]}, np.float32([0.5])),
        ({"op": "quantize", "lhs": [1, 999], "scale": 0.5, "zero_point": 3, "dtype": "uint8"}, np.uint8([5, 255])),
        ({"op": "dequantize", "lhs": [200], "scale": 0.5}, np.float32([100])),
        ({"op": "absf", "lhs": []}, np.float32([])),
    ],
)
def test_elementwise_reads_lists_in_the_op_s_type(service, body, expected):
    reply = service.ok("/v1/elementwise", body)
    assert reply["verified"]
    np.testing.assert_array_equal(array(reply["out"]), expected, strict=True)


@pytest.mark.parametrize(("path", "fields"), [("/v1/rope", {}), ("/v1/elementwise", {"op": "divui"})])
def test_a_shape_is_timed_on_random_data(service, path, fields):
    reply = service.ok(path, {"shape": [1, 16, 4, 64], "threads": 1} | fields)
    timings = reply["timings"]
    assert reply["verified"] and "out" not in reply and reply["host"]["isa"] in reply["kernel"]
    assert 0 < timings["low_s"] <= timings["median_s"] <= timings["high_s"]


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/v1/rope", {}, "x"),
        ("/v1/rope", {"shape": [8]}, "shape"),
        ("/v1/rope", {"shape": [10**6] * 4}, "shape"),
        ("/v1/rope", {"x": tensor(X), "n_dims": 3}, "n_dims"),
        ("/v1/rope", {"x": tensor(X), "positions": [1]}, "positions"),
        ("/v1/rope", {"x": tensor(X), "hf_config": CONFIG, "mode": "normal"}, "mode"),
        ("/v1/rope", {"x": tensor(X), "hf_config": {"head_dim": 4}}, "hf_config"),
        ("/v1/rope", {"x": tensor(X), "weights": tensor(X[0, :, 0]), "positions": [0, 1, 2]}, "positions"),
        ("/v1/elementwise", {"op": "powf", "lhs": [1]}, "op"),
        ("/v1/elementwise", {"op": "addf", "lhs": [1]}, "rhs"),
        ("/v1/elementwise", {"op": "negf", "lhs": [1], "rhs": [1]}, "rhs"),
        ("/v1/elementwise", {"op": "addi", "lhs": [1], "rhs": 0.5}, "rhs"),
        ("/v1/elementwise", {"op": "addf", "lhs": [1, 2], "rhs": [1, 2, 3]}, "rhs"),
        ("/v1/elementwise", {"op": "addf", "lhs": [[1]] * 20000, "rhs": [1] * 20000}, "memory"),
    ],
)
def test_refusals_name_the_field(service, path, body, field):
    assert field in service.refused(path, body)
