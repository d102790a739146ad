import io
import json

import numpy as np
import pytest

import gemm
from tests.live import array, serve, tensor

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((3, 8), np.float32), RNG.integers(-128, 128, (8, 16), np.int8)
PRODUCT = {"op": "matmul", "a": "x", "b": "w", "quant": {"b_scale": 0.01}}
BODY = {
    "tensors": {"x": X.tolist(), "w": W.tolist(), "positions": [4, 5, 6]},
    "nodes": [
        {"name": "k", "op": "rope", "lhs": "k0", "head_dim": 8},
        {"name": "k0", **PRODUCT},
        {"name": "v0", **PRODUCT},
        {"name": "v", "op": "addf", "lhs": "v0", "rhs": tensor(np.arange(16, dtype=np.float32))},
    ],
}
PLAIN = gemm.MatMul(W, gemm.Dequantize(b_scale=0.01))(X)
K = gemm.Rope()(PLAIN.reshape(1, 3, 2, 8), np.arange(4, 7)).reshape(3, 16)


def with_tensors(**tensors):
    return BODY | {"tensors": BODY["tensors"] | tensors}


def with_node(**node):
    return BODY | {"nodes": [*BODY["nodes"], {"name": "bad", **node}]}


def test_a_stack_is_verified_timed_and_written_into_a_cache(service):
    into = {"k": {"tensor": "cache", "at": [1, 4, 16]}}
    reply = service.ok("/v1/graph", with_tensors(cache=np.ones((2, 8, 32)).tolist()) | {"into": into, "compare": True})
    cache = np.ones((2, 8, 32), np.float32)
    cache[1, 4:7, 16:] = K
    assert np.array_equal(array(reply["outputs"]["cache"]), cache)
    assert np.array_equal(array(reply["outputs"]["v"]), PLAIN + np.arange(16, dtype=np.float32))
    (line,) = reply["log"]
    assert line["text"].startswith("MUL_MAT+ROPE+MUL_MAT+ADD|") and line["outputs"][0]["strides"] == [128, 4]
    assert reply["verified"] and reply["comparison"]["equal"]
    assert line["median_s"] > 0 and reply["timings"]["median_s"] > 0


def test_a_dry_run_and_the_cap(service):
    reply = service.ok("/v1/graph", BODY | {"dry_run": True, "fuse": False})
    assert [line["median_s"] for line in reply["log"]] == [None] * 4
    assert (reply["outputs"], reply["verified"], reply["timings"]) == ({}, None, None)
    capped = BODY | {"fuse": False, "max_scratch_bytes": reply["scratch_bytes"] - 1}
    assert "max_scratch_bytes" in service.refused("/v1/graph", capped)


def test_random_tensors_are_verified_and_not_returned(service):
    reply = service.ok("/v1/graph", with_tensors(x={"dtype": "float32", "shape": [3, 8]}))
    assert reply["verified"] and reply["outputs"] == {}


def test_stored_weights_and_scales_by_row(service):
    id = service.ok("/v1/pack", {"b": tensor(W), "bias": [3] * 16, "quant": {"b_scale": 0.5}})["id"]
    node = {"name": "c", "op": "matmul", "a": "a", "weights": id, "a_scale": "s", "a_zero_point": "z"}
    reply = service.ok("/v1/graph", {"tensors": {"a": [[2] * 8] * 2, "s": [1, 2], "z": 1}, "nodes": [node]})
    assert np.array_equal(array(reply["outputs"]["c"]), (W.sum(0) + 3) * [[0.5], [1]])


def test_npz_in_and_out(service):
    file = io.BytesIO()
    np.savez(
        file,
        request=json.dumps({"nodes": BODY["nodes"]}),
        **{"tensors.x": X, "tensors.w": W, "tensors.positions": [4, 5, 6]},
    )
    reply = service.post("/v1/graph", content=file.getvalue(), headers={"Accept": "application/x-npz"})
    assert np.array_equal(np.load(io.BytesIO(reply.content))["outputs.k"], K)


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (with_node(op="negf", lhs="bad"), "nodes.4: node 'bad': is in a cycle"),
        (with_node(op="negf", lhs="y"), "nodes.4: node 'bad': lhs is the unknown tensor 'y'"),
        (with_node(op="rope", lhs="v", head_dim=8, n_dims=3), "nodes.4: node 'bad': n_dims must be even"),
        (with_node(**PRODUCT | {"a": "v"}), "nodes.4: node 'bad': a must be [M, 8]"),
        (with_node(**PRODUCT | {"b": "v"}), "nodes.4: node 'bad': b is the unknown tensor 'v'"),
        (with_node(**PRODUCT | {"b": "positions"}), "nodes.4: node 'bad': b must be [K, N]"),
        (with_node(**PRODUCT | {"b": None}), "nodes.4: node 'bad': give b or weights"),
        (with_node(**PRODUCT | {"quant": {"b_scale": [1, 2]}}), "nodes.4: node 'bad': b_scale must be"),
        (with_node(**PRODUCT | {"lhs": "x"}), "nodes.4.lhs: unknown field"),
        (with_node(name="a b", op="negf", lhs="x"), "nodes.4.name: must be"),
        (BODY | {"nodes": [7]}, "nodes.0:"),
        (with_tensors(w=[[300]]), "tensors.w: a value is out of range"),
        (with_tensors(x={"dtype": "float64", "shape": [1]}), "tensors.x"),
        (with_tensors(spare=[1]), "tensors: no node reads 'spare'"),
        (BODY | {"outputs": ["y"]}, "outputs: no node is named 'y'"),
        (BODY | {"into": {"k": {"tensor": "y", "at": [0, 0]}}}, "into.k.tensor: unknown tensor"),
        (with_tensors(c=K.tolist()) | {"into": {"k": {"tensor": "c", "at": [1, 0]}}}, "into.k: node 'k' is [3, 16]"),
        (BODY | {"dry_run": True, "compare": True}, "compare:"),
    ],
)
def test_refusals(service, body, detail):
    assert service.refused("/v1/graph", body).startswith(detail)


def test_limits():
    def random(dtype, *shape):
        return {"dtype": dtype, "shape": shape}

    outer = {"nodes": [{"name": "sum", "op": "addf", "lhs": "x", "rhs": "y"}]}
    with serve(max_graph_nodes=4, max_threads=2, max_macs=2**25, max_memory_bytes="64 MiB") as service:
        for body, limit in [
            (with_node(op="negf", lhs="x"), "GRAPH_NODES"),
            (BODY | {"threads": 3}, "THREADS"),
            (BODY | {"nodes": [{"name": "c", **PRODUCT, "plan": {"threads": 3}}]}, "THREADS"),
            (with_tensors(x=random("float32", 2**20, 2**20)), "MEMORY_BYTES"),
            (with_tensors(x={"dtype": "float32", "shape": [0, 2**40, 8], "data": []}), "DIMENSION"),
            (outer | {"tensors": {"x": random("float32", 2**10, 1), "y": random("float32", 2**10)}}, "MEMORY_BYTES"),
            (outer | {"tensors": {"x": random("float32", 2**20, 1), "y": random("float32", 2**20)}}, "MACS"),
        ]:
            assert f"GEMMTUNE_MAX_{limit}" in service.refused("/v1/graph", body)
