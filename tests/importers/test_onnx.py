import subprocess
import sys

import numpy as np
import pytest

from gemmtune.importers import MissingDimensionsError
from tests.importers import files
from tests.importers.files import listed, onnx_model, package, sizes, steps


def listed_graph(text, dimensions=None, **weights):
    return listed(onnx_model(text, **weights).SerializeToString(), **(dimensions or {}))


def floats(*shape):
    return np.ones(shape, np.float32)


def test_sizes_pass_through_a_computed_reshape():
    with pytest.raises(MissingDimensionsError) as raised:
        listed(files.dynamic_onnx(), batch=2)
    assert raised.value.names == ["tokens"]
    listing = listed(files.dynamic_onnx(), batch=2, tokens=5)
    assert sizes(listing) == [(2, 5, 6, 8, 1)]
    [shape] = listing["shapes"]
    assert shape["types"] == {"a": "uint8", "b": "int8", "c": "float32"}
    assert shape["quant"] == {"a_zero_point": "per_call", "a_scale": "per_call", "b_scale": "per_column"}
    assert shape["epilogue"] == [{"op": "addf", "rhs": "bias"}, {"op": "gelu"}]


@pytest.mark.parametrize(("scales", "a_scale"), [((0.5, 0.5), 0.5), ((0.5, 0.25), "per_tensor")])
def test_qdq_layers_merge_and_keep_the_values_that_they_share(scales, a_scale):
    [shape] = listed(files.qdq_onnx(scales))["shapes"]
    assert (shape["count"], shape["names"], shape["bias"], steps(shape)) == (2, ["y0", "y1"], True, "relu")
    assert shape["types"] == {"a": "uint8", "b": "int8", "c": "uint8"}
    expected = {"a_zero_point": 7, "b_scale": "per_column", "c_scale": 2, "c_zero_point": 7, "rounding": "onnx"}
    assert shape["quant"] == expected | {"a_scale": a_scale}


def test_onnx_runtimes_own_ops():
    text = """g (uint8[7, 3] a) => (float[?, ?] y) {
        c = com.microsoft.QGemm<transA = 1, transB = 1>(a, s, z, w, s, wz, bias, s, z)
        d = com.microsoft.QLinearAdd(c, s, z, c, s, z, s, z)
        e = QLinearMatMul(d, s, z, w, s, wz, s, z)
        f = DequantizeLinear(e, s, z)
        y = com.microsoft.MatMulNBits<K = 7, N = 9, bits = 4, block_size = 32>(f, w, s)
    }"""
    weights = {"w": np.ones((5, 7), np.int8), "wz": np.int8(0), "bias": np.ones(5, np.int32)}
    listing = listed_graph(text, s=np.float32(0.5), z=np.uint8(1), **weights)
    assert sizes(listing) == [(1, 3, 5, 7, 1), (1, 3, 7, 5, 1), (1, 3, 9, 7, 1)]
    assert [(shape["bias"], shape["types"]["b"]) for shape in listing["shapes"]] == [
        (True, "int8"), (False, "int8"), (False, "int4 in blocks of 32"),
    ]  # fmt: skip


def test_convolutions():
    listing = listed(files.convolution_onnx())
    assert sizes(listing) == [(2, 16, 6, 36, 1), (4, 16, 2, 3, 1)]
    assert (steps(listing["shapes"][0]), listing["shapes"][1]["b_matrices"]) == ("addf+relu", 2)
    depthwise, transposed = listing["not_covered"]
    assert (depthwise["where"], depthwise["macs"], transposed["macs"]) == ("node depthwise", 2 * 16 * 6 * 9, 32 * 4)
    assert depthwise["share"] == pytest.approx(1728 / (1728 + 128 + 6912 + 384))
    assert ["im2col is not counted" in note for note in listing["notes"] if "im2col" in note] == [True, False]


def test_a_step_is_fused_once_and_only_if_nothing_else_reads_its_input():
    text = """g (float[3, 4] x) => (float[?, ?] y, float[?, ?] kept) {
        gate = MatMul(x, w)
        sigmoid = Sigmoid(gate)
        silu = Mul(gate, sigmoid)
        up = MatMul(x, w)
        both = Mul(silu, up)
        kept = MatMul(both, w)
        y = Relu(kept)
    }"""
    assert [steps(shape) for shape in listed_graph(text, w=floats(4, 4))["shapes"]] == ["silu", "mulf", ""]


def test_batches_broadcast_and_vectors_are_rows():
    text = """g (float[2, 1, 3, 4] a, float[5, 4, 6] b, float[4] v) => (float y, float z) {
        y = MatMul(a, b)
        z = MatMul(v, b)
    }"""
    listing = listed_graph(text)
    assert sizes(listing) == [(10, 3, 6, 4, 1), (5, 1, 6, 4, 1)]
    assert listing["shapes"][0]["b_matrices"] == 5


def test_the_branch_to_take_is_asked_for():
    with pytest.raises(MissingDimensionsError, match="cached"):
        listed(files.branching_onnx(), past=10, new=2)
    assert sizes(listed(files.branching_onnx(), past=10, new=2, cached=1)) == [(1, 12, 6, 4, 1)]
    assert sizes(listed(files.branching_onnx(), new=2, cached=0)) == [(1, 2, 6, 4, 1)]


def test_a_product_after_an_unknown_op_is_listed_until_rows_are_given():
    text = "g (float[3, 4] x) => (float[?, ?] y) { h = com.microsoft.Mystery(x) y = MatMul(h, w) }"
    assert [entry["where"] for entry in listed_graph(text, w=floats(4, 6))["not_covered"]] == ["node y"]
    assert sizes(listed_graph(text, {"rows": 9}, w=floats(4, 6))) == [(1, 9, 6, 4, 1)]


def test_a_huge_constant_is_sized_but_not_made():
    text = "g () => (float[?, ?] y) { h = ConstantOfShape(size) y = MatMul(h, h) }"
    assert sizes(listed_graph(text, size=[10**9, 10**9])) == [(1, 10**9, 10**9, 10**9, 1)]


def test_external_data_is_never_read(tmp_path, monkeypatch):
    onnx = package("onnx")
    model = onnx.load_from_string(files.qdq_onnx())
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="secret", size_threshold=0)
    monkeypatch.chdir(tmp_path)
    [shape] = listed((tmp_path / "model.onnx").read_bytes())["shapes"]
    assert (shape["m"], shape["n"], shape["k"]) == (3, 5, 5)
    assert {shape["quant"][key] for key in ("a_scale", "c_scale", "c_zero_point")} == {"per_tensor"}


def test_a_cut_file_is_refused():
    with pytest.raises(ValueError, match="cut short"):
        listed(files.qdq_onnx()[:100])


def test_a_missing_package_is_named():
    script = "import sys; sys.modules['onnx'] = None; from gemmtune.importers import read; read(b'\\x08\\x09\\x3a')"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).stderr
    assert "needs the package onnx: install gemmtune's extra `models`" in error
