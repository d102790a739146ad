"""ONNX Runtime's own ops and its profile, held against what it computes."""

import json
from pathlib import Path

import numpy as np
import pytest

from gemm.spec import BadValueError
from tests.importers.files import listed, onnx_model, package, sizes, steps


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def model_of(x_shape, body, **weights):
    text = f"g (float{list(x_shape)} x) => (float y) {{ {body.replace('ms.', 'com.microsoft.')} }}"
    model = onnx_model(text, 21, **weights)
    model.ir_version = 10
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model.SerializeToString()


def run(model, x_shape):
    return package("onnxruntime").InferenceSession(model).run(None, {"x": ones(*x_shape)})[0]


LENGTHS = {"last": np.int32([2]), "total": np.int32(3)}
BNB4 = {"w": ones(16 * 24, dtype=np.uint8), "s": ones(48)}
NBITS = {"w": np.full((6, 2, 8), 0x88, np.uint8), "s": ones(6, 2)}
QUANTIZE = {"s": np.float32(1), "z": np.uint8(0)}
OPS = {
    "stacked QKV": (
        (1, 3, 80),
        'h, k, v = ms.GroupQueryAttention<num_heads=3, kv_num_heads=1>(x, "", "", "", "", last, total)',
        LENGTHS,
    ),
    "wider V": ((1, 3, 8), "h = ms.MultiHeadAttention<num_heads=2>(x, x, v)", {"v": ones(1, 3, 12)}),
    "V by heads": ((1, 3, 8), "h = ms.MultiHeadAttention<num_heads=2>(x, v, v)", {"v": ones(1, 2, 5, 4)}),
    "pruned heads": ((1, 3, 8), "h = ms.Attention<num_heads=2>(x, w, b)", {"w": ones(8, 12), "b": ones(12)}),
    "unequal QKV": (
        (1, 3, 8),
        "h = ms.Attention<num_heads=2, qkv_hidden_sizes=[4, 4, 10]>(x, w, b)",
        {"w": ones(8, 18), "b": ones(18)},
    ),
    "4-bit table": (
        (3,),
        "i = Cast<to=7>(x) h = ms.GatherBlockQuantized<block_size=16>(t, i, s)",
        {"t": ones(9, 16, dtype=np.uint8), "s": ones(9, 2)},
    ),
    "8-bit table": (
        (3,),
        "i = Cast<to=7>(x) h = ms.GatherBlockQuantized<bits=8, block_size=16>(t, i, s)",
        {"t": ones(9, 16, dtype=np.uint8), "s": ones(9, 1)},
    ),
    "bnb4": ((3, 32), "h = ms.MatMulBnb4<K=32, N=24, block_size=16, quant_type=1>(x, w, s)", BNB4),
    "bnb4, transB": ((3, 32), "h = ms.MatMulBnb4<K=32, N=24, block_size=16, quant_type=0, transB=1>(x, w, s)", BNB4),
    "bnb4, no transB": ((3, 24), "h = ms.MatMulBnb4<K=32, N=24, block_size=16, quant_type=1, transB=0>(x, w, s)", BNB4),
    "batch moved": (
        (3, 2, 4),
        "h = ms.FusedMatMul<transBatchA=1, transBatchB=1, transB=1>(x, w)",
        {"w": ones(7, 2, 4)},
    ),
    "transposed": ((4, 3), "h = ms.TransposeMatMul<transA=1>(x, w)", {"w": ones(4, 7)}),
    "channels last": (
        (1, 6, 5, 3),
        "q = QuantizeLinear(x, s, z) c = ms.QLinearConv<channels_last=1>(q, s, z, w, s, z, s, z) "
        "p = ms.NhwcMaxPool<kernel_shape=[2, 2]>(c) h = DequantizeLinear(p, s, z)",
        QUANTIZE | {"w": ones(7, 3, 2, 2, dtype=np.uint8)},
    ),
}


@pytest.mark.parametrize("case", OPS)
def test_the_product_after_an_op_has_the_size_that_onnx_runtime_gives(case):
    x_shape, body, weights = OPS[case]
    *batch, m, k = run(model_of(x_shape, f"{body} y = Identity(h)", **weights), x_shape).shape
    listing = listed(model_of(x_shape, f"{body} y = MatMul(h, after)", after=ones(k, 11), **weights))
    assert sizes(listing)[-1] == (np.prod(batch), m, 11, k, 1)
    assert not any("fit" in entry["reason"] for entry in listing["not_covered"])


@pytest.mark.parametrize("zero_points", [False, True, "float"])
def test_matmul_nbits_keeps_its_bias_and_its_blocks(zero_points):
    body = f"""y = ms.MatMulNBits<K=32, N=6, bits=4, block_size=16>(x, w, s, {"z" if zero_points else '""'}, "", b)"""
    z = 8 * ones(6, 2) if zero_points == "float" else np.full((6, 1), 0x88, np.uint8)
    model = model_of((3, 32), body, z=z, b=5 * ones(6), **NBITS)
    assert (run(model, (3, 32)) == 5).all()
    [shape] = listed(model)["shapes"]
    assert shape["epilogue"] == [{"op": "addf", "rhs": "bias"}]
    assert shape["blocks"] == {"bits": 4, "size": 16, "zero_points": zero_points}


@pytest.mark.parametrize(
    ("beta", "c", "addends", "result"),
    [(0.0, ones(6), [], 4), (2.0, ones(6), ["bias"], 6), (3.0, ones(1), [3], 7), (1.0, ones(3, 6), ["residual"], 5)],
)
def test_gemm_adds_beta_times_c(beta, c, addends, result):
    model = model_of((3, 4), f"y = Gemm<beta={beta}>(x, w, c)", w=ones(4, 6), c=c)
    assert (run(model, (3, 4)) == result).all()
    assert [step["rhs"] for step in listed(model)["shapes"][0]["epilogue"]] == addends


def test_a_fused_activation_is_a_step_or_is_named():
    body = 'h = ms.FusedGemm<activation="Tanh">(x, w) e = Exp(h) y = ms.GemmFastGelu(e, w, b)'
    listing = listed(model_of((3, 4), body, w=ones(4, 4), b=ones(4)))
    assert [steps(shape) for shape in listing["shapes"]] == ["", "addf+gelu_tanh"]
    assert any("Tanh" in note for note in listing["notes"])


@pytest.mark.parametrize(
    ("axis", "product", "per_column"),
    [
        (1, "y = MatMul(x, d)", True),
        (0, "y = MatMul(x, d)", False),
        (-2, "y = Gemm<transB=1>(x, d)", True),
        (1, "y = Gemm<transB=1>(x, d)", False),
        (0, "t = Transpose(d) y = MatMul(x, t)", True),
        (1, "t = Transpose(d) y = MatMul(x, t)", False),
        (1, "t = Reshape(d, size) y = MatMul(x, t)", True),
        (0, "t = Reshape(d, size) y = MatMul(x, t)", False),
    ],
)
def test_scales_are_for_columns_only_along_n(axis, product, per_column):
    weights = {"w": ones(4, 4, dtype=np.int8), "s": ones(4), "size": [1, 4, 4]}
    [shape] = listed(model_of((3, 4), f"d = DequantizeLinear<axis={axis}>(w, s) {product}", **weights))["shapes"]
    expected = ({"b_scale": "per_column"}, "int8") if per_column else (None, "int8 with scales along K")
    assert (shape["quant"], shape["types"]["b"]) == expected


@pytest.mark.parametrize(("axis", "blocks"), [(0, {"bits": 8, "size": 2, "zero_points": False}), (1, None)])
def test_blocks_are_kept_only_along_k(axis, blocks):
    body = f"d = DequantizeLinear<axis={axis}, block_size=2>(w, s) y = MatMul(x, d)"
    scales = ones(2, 6) if axis == 0 else ones(4, 3)
    [shape] = listed(model_of((3, 4), body, w=ones(4, 6, dtype=np.int8), s=scales))["shapes"]
    assert (shape["blocks"], shape["quant"]) == (blocks, None)


@pytest.fixture
def profile(tmp_path):
    body = """a = Gemm<transA=1>(x, w4, b)
        n = ms.MatMulNBits<K=32, N=6, bits=4, block_size=16>(a, w, s)
        q, scale, zero = DynamicQuantizeLinear(n)
        i = MatMulInteger(q, w8, zero)
        f = Cast<to=1>(i)
        batched = MatMul(f, w3)
        y = Conv<group=2>(batched, kernel)"""
    weights = {"w4": ones(4, 32), "b": ones(32), "w8": ones(6, 7, dtype=np.int8), "w3": ones(1, 2, 7, 5)}
    model = model_of((4, 3), body, kernel=ones(6, 1, 2, 2), **weights, **NBITS)
    runtime = package("onnxruntime")
    options = runtime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    runner = runtime.InferenceSession(model, options)
    for _ in range(2):
        runner.run(None, {"x": ones(4, 3)})
    return model, Path(runner.end_profiling()).read_text()


def test_a_profile_has_the_models_shapes_and_its_own_times(profile):
    model, text = profile
    listing = listed(text)
    assert sizes(listing) == [(*shape[:4], 2) for shape in sizes(listed(model))]
    assert [shape["b_matrices"] for shape in listing["shapes"]] == [1, 1, 1, 2]
    assert [(entry["count"], entry["macs"]) for entry in listing["not_covered"]] == [(2, 2 * 192)]
    times = [event["dur"] for event in json.loads(text) if event["args"].get("op_name") == "Gemm"]
    assert listing["shapes"][0]["logged_s"] == pytest.approx(sum(times) / 1e6)
    assert sizes(listed(json.dumps(json.loads(text), indent=2))) == sizes(listing)


def test_a_damaged_profile_says_where(profile):
    _, text = profile
    assert "cut short at line" in listed(text[: text.rindex("model_run")])["not_covered"][-1]["reason"]
    with pytest.raises(BadValueError, match=r"line \d+: args.input_type_shape"):
        listed(text.replace("[4,3]", '["four",3]'))
