"""Weights with group scales through /v1/pack, and then /v1/run and /v1/graph."""

import numpy as np
import pytest

import gemm
from gemm.pack import sources
from gemm.spec import Encoding
from gemmtune.schemas.tensor import decode, encode

RANDOM = np.random.default_rng(0)
N, K = 20, 64
A, FLOATS, BIAS = (RANDOM.standard_normal(shape, np.float32) for shape in ((3, K), (K, N), N))
GGUF, NBITS = (sources.random(Encoding.named(name), K, N, RANDOM) for name in ("Q4_0", "nbits4-32z"))
GGUF_BODY = {"encoding": "q4_0", "b": encode(GGUF.arrays["b"])}
NBITS_BODY = {"encoding": "nbits4-32"} | {name: encode(array) for name, array in NBITS.arrays.items()}


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        (GGUF_BODY, lambda: gemm.GroupedWeights.from_source(GGUF)),
        (NBITS_BODY, lambda: gemm.GroupedWeights.from_source(NBITS)),
        ({"encoding": "nbits4-32z", "b": encode(FLOATS)}, lambda: gemm.GroupedWeights.quantize(FLOATS)),
    ],
    ids=["gguf", "nbits", "floats"],
)
def test_packed_weights_give_what_the_library_gives(service, body, weights):
    stored, expected = service.ok("/v1/pack", body | {"bias": encode(BIAS)}), gemm.MatMul(weights(), bias=BIAS)(A)
    assert (stored["dtype"], stored["k"], stored["n"]) == (weights().encoding.name, K, N)
    run = service.ok("/v1/run", {"weights": stored["id"], "a": encode(A), "budget_s": 0.001})
    assert run["verified"] and np.array_equal(decode(run["c"], "float32"), expected)


def test_they_serve_a_random_a_and_a_graph_but_take_no_quant(service):
    id = service.ok("/v1/pack", GGUF_BODY)["id"]
    assert service.ok("/v1/run", {"weights": id, "m": 3, "budget_s": 0.001})["workload"]["a_dtype"] == "float32"
    node = {"name": "y", "op": "matmul", "a": "x", "weights": id}
    assert service.ok("/v1/graph", {"nodes": [node], "tensors": {"x": encode(A)}})["verified"]
    assert service.refused("/v1/run", {"weights": id, "m": 3, "quant": {"b_scale": 2}}).startswith("quant:")
    assert service.refused("/v1/run", {"weights": id, "a": [[1] * K]}).startswith("a")


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (GGUF_BODY | {"encoding": "Q2_K"}, "encoding"),
        (GGUF_BODY | {"encoding": "Q8_0"}, "b"),
        (GGUF_BODY | {"b": encode(np.full((1, 18), 255, np.uint8))}, "b"),  # its scale is a NaN
        (GGUF_BODY | {"quant": {"b_scale": 1}}, "quant"),
        (GGUF_BODY | {"layout": "arm_gemm"}, "layout"),
        (GGUF_BODY | {"scales": [1]}, "scales"),
        (NBITS_BODY | {"scales": None}, "scales"),
        (NBITS_BODY | {"scales": [1]}, "scales"),
        (NBITS_BODY | {"encoding": "nbits4-64"}, "encoding"),
        (NBITS_BODY | {"k": 65}, "b"),
    ],
)
def test_what_does_not_fit_is_refused_by_its_field(service, body, field):
    assert service.refused("/v1/pack", body).startswith(f"{field}:")


def test_one_shape_is_tuned_and_logged_in_its_encoding(service):
    body = {"m": 1, "n": N, "k": K, "encoding": "Q4_0", "budget_s": 0.05, "threads": 1}
    job = service.wait(service.ok("/v1/tune", body)["id"])
    assert job["state"] == "done", job["error"]
    assert "Q4_0" in job["result"]["log"][0]["text"]
